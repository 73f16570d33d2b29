"""A search index's folder: a record, and the folder of data that the record names.

Data never changes once it is written. An update writes a new folder of it, and then replaces the
record in one step. So a reader, or whoever comes after a crash, finds one whole index.
"""

import json
import os
import re
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import filelock

from fakesent_tf.core import files
from fakesent_tf.core.errors import FakesentError, InputError, NewerReleaseError, SettingsError
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.migrations import check_version

INDEX_FORMAT_VERSION = 2

_FORMAT = "fakesent-index"
_DATA = re.compile(layout.named(layout.SEARCH_DATA, "[0-9a-f]{12}"))
_QUICK_TO_CHECK = 256 * 2**20  # Bytes. Of a larger index, opening checks only the files' sizes.

Record = dict[str, Any]
_Opened = TypeVar("_Opened")


def is_index(folder: Path) -> bool:
    """Whether it has an index's record, which may still be damaged."""
    return os.path.isfile(folder / layout.SEARCH_RECORD)


def holding(path: Path) -> Path | None:
    """The index that wrote a file, if one did."""
    for inner in path, *path.parents[:2]:
        is_ours = inner.name == layout.SEARCH_RECORD or _is_our_data(inner)
        if is_ours and is_index(inner.parent):
            return inner.parent
    return None


def reading_of(folder: Path) -> Record:
    """The flags that an index's input was read with. Damage to its data doesn't lose them."""
    with suppress(InputError):
        return _read_record(folder).get("reading", {})
    return {}


def read(
    folder: Path, open_data: Callable[[Path, Record], _Opened], thoroughly: bool = False
) -> _Opened:
    """Checks the data, and opens it. `open_data` must keep hold of every file that it will need."""
    while True:
        record = _read_record(folder)
        try:
            data = folder / record["data"]
            _check(data, record["files"], thoroughly)
            opened = open_data(data, record)
            if _read_record(folder) == record:  # A library may pass over a file that has just gone.
                return opened
        except Exception as error:  # The libraries that open it have no one class for their errors.
            if _read_record(folder) != record:
                continue  # An update has just taken that data away.
            if isinstance(error, NewerReleaseError | ImportError):
                raise
            raise damaged(folder, error) from error


def damaged(folder: Path, error: Exception) -> InputError:
    if isinstance(error, PermissionError):
        return InputError(f"Can't read the index {folder} ({error}). Check its permissions.")
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return InputError(
        f"The index {folder} is damaged ({cause:.200}). Copy it again, or run `fakesent index` "
        "with --model to build it anew."
    )


@contextmanager
def updating(folder: Path) -> Iterator[Path]:
    """Keeps other writers out, and yields an empty folder for data. Fill it, and `commit` it."""
    _check_replaceable(folder)
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = filelock.FileLock(folder / layout.LOCK, blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout as error:
        raise FakesentError(
            f"Another process is writing {folder}. Wait for it, and then try again."
        ) from error
    except OSError as error:
        raise files.cannot_write(folder, error) from error
    data = folder / layout.named(layout.SEARCH_DATA, uuid.uuid4().hex[:12])
    try:
        _remove_unused(folder)
        data.mkdir()
        _mark(data)
        yield data
    except OSError as error:
        raise files.cannot_write(folder, error) from error
    finally:
        _remove_unused(folder, data)
        if not is_index(folder):  # A first build that failed leaves nothing behind.
            Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()
        for path in created:
            with suppress(OSError):
                path.rmdir()


def commit(data: Path, facts: Record) -> None:
    """Makes `data` its folder's index."""
    files.publish(data, data)  # It must be on the disk before a record names it.
    # Only a writer needs the hidden files, and a copy may leave them out.
    paths = sorted(path for path in data.rglob("[!.]*") if path.is_file())
    listed = {
        path.relative_to(data).as_posix(): [path.stat().st_size, _checksum(path)] for path in paths
    }
    fixed = {"format": _FORMAT, "format_version": INDEX_FORMAT_VERSION}
    record = fixed | facts | {"data": data.name, "files": listed}
    with suppress(InputError, OSError):  # A copy of an index may have lost its hidden mark.
        _mark(data.parent / _read_record(data.parent)["data"])
    files.write_json(data.parent / layout.SEARCH_RECORD, record)
    descriptor = os.open(data.parent, os.O_RDONLY)
    try:
        os.fsync(descriptor)  # The record must be on the disk before the older data is deleted.
    finally:
        os.close(descriptor)


def _read_record(folder: Path) -> Record:
    if not is_index(folder):
        raise InputError(
            f"There is no index at {folder}. Name a folder that `fakesent index` has written."
        )
    try:
        record = json.loads((folder / layout.SEARCH_RECORD).read_bytes())
        check_version(str(folder), record["format_version"], INDEX_FORMAT_VERSION)
        if record["format"] != _FORMAT or not _DATA.fullmatch(record["data"]):
            raise ValueError(f"`fakesent index` didn't write its {layout.SEARCH_RECORD}")
    except NewerReleaseError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise damaged(folder, error) from error
    return record


def _check(data: Path, listed: dict[str, list[int]], thoroughly: bool) -> None:
    thoroughly = thoroughly or sum(size for size, _ in listed.values()) <= _QUICK_TO_CHECK
    for name, (size, checksum) in listed.items():
        if not (path := data / name).is_file():
            raise ValueError(f"it has no file {name}")
        if path.stat().st_size != size or (thoroughly and _checksum(path) != checksum):
            raise ValueError(f"{name} is not as it was written")


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as stream:
        while block := stream.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _check_replaceable(folder: Path) -> None:
    if is_index(folder):
        try:
            _read_record(folder)
        except NewerReleaseError:
            raise
        except InputError:
            pass  # A damaged one is built anew.
    elif folder.exists() and not (folder.is_dir() and all(map(_is_left_over, folder.iterdir()))):
        raise SettingsError(f"{folder} exists, and is not an index. Name a new folder for it.")


def _is_left_over(path: Path) -> bool:
    is_unfilled = _DATA.fullmatch(path.name) and path.is_dir() and not any(path.iterdir())
    return path.name.startswith(".") or bool(is_unfilled) or _is_our_data(path)


def _mark(data: Path) -> None:
    """The mark holds the folder's name, so a user's copy under another name isn't deleted."""
    (data / layout.SEARCH_MARK).write_text(data.name)


def _is_our_data(path: Path) -> bool:
    """A name is no proof: a user's folder may well be called data-202612291200."""
    if _DATA.fullmatch(path.name):
        with suppress(OSError):
            return (path / layout.SEARCH_MARK).read_bytes() == path.name.encode()
        with suppress(InputError):
            return _read_record(path.parent)["data"] == path.name
    return False


def _remove_unused(folder: Path, own: Path | None = None) -> None:
    """Deletes older data, and what killed updates left. A user's other files stay."""
    unused = [path for path in folder.iterdir() if path == own or _is_our_data(path)]
    if is_index(folder):
        try:
            current = _read_record(folder)["data"]
            unused = [path for path in unused if path.name != current]
        except InputError:  # Until a new record is written, the user may yet restore this one.
            unused = [own] if own else []
    with suppress(OSError):  # The next update tries again.
        files.remove_partials(folder)
        for path in unused:
            files.remove(path)
