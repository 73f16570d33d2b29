"""Messages go to the `fakesent_tf` logger and progress to tqdm, never to standard output."""

import logging
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

_LOGGER = logging.getLogger("fakesent_tf")
_LOG_SECONDS = 15.0
# These are the controls but tab and line feed, the marks that reverse text, and undecoded bytes.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(message: str) -> str:
    """Escapes the characters by which a file's name or text could command a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], message)


def say(message: str) -> None:
    _LOGGER.info(printable(message))


def warn(message: str) -> None:
    """For what the user may need to act on. Python shows it even if logging isn't set up."""
    _LOGGER.warning(printable(message))


class _AboveProgress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        start = "Warning: " if record.levelno == logging.WARNING else ""
        tqdm.write(start + record.getMessage(), sys.stderr)


@contextmanager
def on_standard_error() -> Iterator[None]:
    """Prints every message, as the command line does."""
    before = _LOGGER.handlers, _LOGGER.propagate, _LOGGER.level
    _LOGGER.handlers, _LOGGER.propagate = [_AboveProgress()], False
    _LOGGER.setLevel(logging.INFO)
    try:
        yield
    finally:
        _LOGGER.handlers, _LOGGER.propagate, level = before
        _LOGGER.setLevel(level)


@contextmanager
def silenced() -> Iterator[None]:
    """For work that would only repeat what has been said."""
    before, _LOGGER.disabled = _LOGGER.disabled, True
    try:
        yield
    finally:
        _LOGGER.disabled = before


def one_line(text: str) -> str:
    """Makes spaces of what would add a row or a column to the output, or command the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def duration(seconds: float) -> str:
    return tqdm.format_interval(round(seconds)).removeprefix("0")


class Progress:
    """A status line in a terminal or a notebook. Elsewhere it is a message now and then."""

    def __init__(self, in_place: bool = True) -> None:
        watched = in_place and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        # The delay keeps quick jobs silent.
        self._line = tqdm(total=1, delay=1, miniters=0, leave=False, disable=not watched)
        self._due = time.monotonic() + _LOG_SECONDS

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._line.close()

    def show(self, status: str, done: float | None = None) -> None:
        """`done` is the share of the work that is done, if that is known."""
        if not self._line.disable:
            self._line.bar_format = (
                "{desc}" if done is None else "{percentage:3.0f}%|{bar:10}| {desc}"
            )
            self._line.set_description_str(printable(status), refresh=False)
            self._line.update(min(done or 0, 1) - self._line.n)
        elif time.monotonic() >= self._due:
            self._due = time.monotonic() + _LOG_SECONDS
            say(status)


def program() -> str:
    """The command line's name, as the user would type it."""
    script = sys.argv[0]
    if os.path.basename(script) != "absl_main.py":
        return "fakesent"
    on_path = os.path.dirname(sys.executable) in os.get_exec_path()
    shortest = min(sys.executable, os.path.relpath(sys.executable), key=len)
    return shlex.join(["python" if on_path else shortest, script])
