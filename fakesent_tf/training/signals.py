"""Ctrl-C and SIGTERM end a run at once, except in a step, which they let finish."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

ENDINGS = KeyboardInterrupt, SystemExit


def end(number: int, _: object = None) -> NoReturn:
    """Ends the program as the signal would have, but lets it tidy up."""
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + signal.SIGTERM)


@contextmanager
def handled_by(handler: Callable[[int, object], None]) -> Iterator[None]:
    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, signal.SIG_DFL if earlier is None else earlier)


class StopRequest:
    """A handler that only takes note of the first signal."""

    def __init__(self) -> None:
        self.signal = 0

    def __call__(self, number: int, _: object) -> None:
        if self.signal:
            end(number)
        self.signal = number

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Lets a signal end long work that can be done again, since a scheduler won't wait."""
        with handled_by(end):
            if self.signal:
                end(self.signal)
            yield
