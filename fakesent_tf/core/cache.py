"""The user's cache, for what is slow to get and safe to lose. Internal."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.files import atomic


def cache_path(name: str) -> Path:
    usual = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "fakesent_tf")
    return Path(os.path.expanduser(os.environ.get("FAKESENT_CACHE") or usual), name)


def store(path: Path, write: Callable[[Path], object]) -> None:
    """Calls `write` with a path that then becomes `path`. A cache that is full is no error."""
    with suppress(FakesentError, OSError), atomic(path) as partial:
        write(partial)
