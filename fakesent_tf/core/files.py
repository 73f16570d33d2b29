"""Atomic writes: a reader sees the old file or the whole new one, never a part. Internal."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fakesent_tf.core.errors import FakesentError

PathLike = str | os.PathLike[str]

_PARTIAL = ".fakesent-partial-"


@contextmanager
def scratch_path(folder: Path, suffix: str = "") -> Iterator[Path]:
    """Yields an unused hidden path in `folder`, and removes what is still there afterwards."""
    path = folder / f"{_PARTIAL}{uuid.uuid4().hex[:12]}{suffix}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield path
    except OSError as error:
        if isinstance(error, BrokenPipeError):
            raise
        raise cannot_write(folder, error) from error
    finally:
        remove(path)


@contextmanager
def atomic(target: PathLike) -> Iterator[Path]:
    """Yields a path to write a file or folder at, which becomes `target` if the block succeeds."""
    target = Path(target)
    with scratch_path(target.parent, target.suffix) as partial:
        yield partial
        publish(partial, target)


def publish(partial: Path, target: Path) -> None:
    """Flushes a file or folder to the disk, then renames it."""
    for path in [*partial.rglob("*"), partial]:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    os.replace(partial, target)


@contextmanager
def without_wildcards(folder: Path) -> Iterator[Path]:
    """A path to `folder` that TensorFlow can use. It reads `run[1]` as a pattern."""
    if not set(str(folder)) & set("[]*?\\"):
        yield folder
        return
    with tempfile.TemporaryDirectory() as elsewhere:
        link = Path(elsewhere, "link")
        link.symlink_to(folder.absolute())
        yield link


def write_text(target: PathLike, text: str) -> None:
    with atomic(target) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(target: PathLike, value: Any) -> None:
    write_text(target, json.dumps(value, indent=2) + "\n")


def check_writable(target: PathLike) -> None:
    """Fails now, rather than after long work, if the file `target` can't be written."""
    with scratch_path(Path(target).parent) as probe:
        probe.touch()


def cannot_write(place: Path, error: Exception) -> FakesentError:
    cause = getattr(error, "strerror", None) or f"{error!s:.300}"
    return FakesentError(
        f"Can't write in {place}: {cause}. "
        "Free some space, or choose a folder that you can write to."
    )


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def remove_partials(folder: Path) -> None:
    """Clears what a killed process left half-written. The caller must own the folder."""
    for path in folder.glob(f"{_PARTIAL}*"):
        remove(path)
