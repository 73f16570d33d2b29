"""Atomic writes: a reader sees the old file or the whole new one, never a part. Internal."""

import json
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fakesent_tf.core.errors import FakesentError

PathLike = str | os.PathLike[str]

_PARTIAL, _LOCK, _CONTENT = ".fakesent-partial-", "lock", "content"


@contextmanager
def scratch_path(folder: Path, suffix: str = "") -> Iterator[Path]:
    """Gives a place for unfinished work, and clears what killed processes left in `folder`.

    Args:
        folder: Where the work will be published. It is made if it is missing.
        suffix: The ending of the path's name.

    Yields:
        An unused path in a hidden folder that only the user can read. Both go afterwards.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(folder)
        with ExitStack() as stack:
            private = folder / Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=folder)).name
            # Once the lock is released, another writer may be clearing the folder too.
            stack.callback(shutil.rmtree, private, ignore_errors=True)
            _lock(private, stack)
            yield private / f"{_CONTENT}{suffix}"
    except BrokenPipeError:
        raise
    except OSError as error:
        raise cannot_write(folder, error) from error


def _lock(private: Path, stack: ExitStack) -> bool:
    """Whether it got the lock, which lasts until `stack` closes or the process is killed."""
    import filelock  # It is slow to import, and most programs write nothing.

    with suppress(OSError, NotImplementedError):  # Another has it, or the disk has no locks.
        stack.enter_context(filelock.FileLock(private / _LOCK, blocking=False))
        return True
    return False


def _remove_abandoned(folder: Path) -> None:
    for private in folder.glob(f"{_PARTIAL}*"):
        with suppress(OSError), ExitStack() as stack:
            # A folder with no content yet may be one whose writer is about to lock it.
            has_content = not private.is_symlink() and any(private.glob(f"{_CONTENT}*"))
            if has_content and _lock(private, stack):
                stack.close()  # Windows can't delete an open file.
                remove(private)


@contextmanager
def atomic(target: PathLike) -> Iterator[Path]:
    """Yields a path to write a file or folder at, which becomes `target` if the block succeeds."""
    target = Path(target)
    with scratch_path(target.parent, target.suffix) as partial:
        yield partial
        publish(partial, target)


def publish(partial: Path, target: Path) -> None:
    """Flushes a file or folder to the disk, then renames it.

    Args:
        partial: The finished file or folder.
        target: Its new name. What it replaces there passes on its group and permissions.
    """
    for path in [*partial.rglob("*"), partial]:
        _flush(path)
    if target != partial and target.exists() and target.is_dir() == partial.is_dir():
        _copy_permissions(target, partial)
    os.replace(partial, target)


def _flush(path: Path) -> None:
    """Windows flushes only a file that is open for writing, and can't open a folder."""
    is_file = path.is_file() and os.access(path, os.W_OK)
    if not path.is_symlink() and (is_file or os.name == "posix"):
        descriptor = os.open(path, os.O_RDWR if is_file else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _copy_permissions(old: Path, new: Path) -> None:
    before = old.stat()
    with suppress(OSError):  # Some disks keep no permissions, and a user may not be in that group.
        shutil.copystat(old, new)  # This copies an access control list too.
        os.utime(new)
        if new.stat().st_gid != before.st_gid:
            new.chmod(before.st_mode & ~stat.S_IRWXG)  # Another group mustn't inherit the access.
            os.chown(new, -1, before.st_gid)
            new.chmod(before.st_mode)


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
