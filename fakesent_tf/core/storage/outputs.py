"""The one rule for where results may be written."""

import json
import os
import re
import sys
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from fakesent_tf.core import files
from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.core.storage import index_folder, layout, light_folder

RESULT_SHEET = "Results"

_OF_A_RUN = (*layout.TRAINED, layout.RECORD, layout.LOCK)


def checked_output(target: files.PathLike, inputs: Iterable[files.PathLike | None] = ()) -> Path:
    """Refuses to replace an input, a part of a run or an export, a user's sheets or a device.

    Args:
        target: The path that the user gave.
        inputs: What the command reads.

    Returns:
        The file to write, which is known to be writable.
    """
    path = Path(target).expanduser()
    if path.is_dir():
        raise FakesentError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():
        raise SettingsError(f"{path} is a pipe or a device. Name a regular file to write.")
    if path.is_symlink():  # The link stays a link, as it would with a shell's `>`.
        path = Path(os.path.realpath(path))
    if path.exists():
        if source := find_among(path, inputs):
            raise SettingsError(f"Writing {path} would replace the input, {source}. Name another.")
        if owner := owner_of(path.resolve()):
            raise SettingsError(f"{path} is part of {owner}. Name another file to write.")
        if sheets := _other_sheets(path):
            raise SettingsError(
                f"Writing {path} would erase its sheet(s) {', '.join(sheets[:10])}. "
                "Name a new file."
            )
    files.check_writable(path)
    return path


def _other_sheets(path: Path) -> list[str]:
    """The names of a workbook's sheets, without the one that --output writes."""
    with suppress(OSError, KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as book:
        contents = book.read("xl/workbook.xml").decode(errors="replace")
        names = re.findall(r'<(?:\w+:)?sheet\s[^>]*?\bname="([^"]*)"', contents)
        return [name for name in names if name != RESULT_SHEET]
    return []


def find_among(path: Path, inputs: Iterable[files.PathLike | None]) -> files.PathLike | None:
    """The input that is this file, lies in it as in an archive, or has it as a Parquet part."""
    for source in filter(None, inputs):
        with suppress(OSError):
            if source == "-" and os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno())):
                return "standard input"
        given = Path(source).expanduser()
        if any(place.is_file() and place.samefile(path) for place in (given, *given.parents)):
            return source
        if path.suffix == ".parquet" and given.resolve() in path.resolve().parents:
            return source
    return None


def owner_of(path: Path) -> str | None:
    """The run, the export or the index that wrote a file, in words."""
    if path.match(layout.named(layout.ARCHIVE, "[0-9]*")):
        path = path.with_name(path.name.partition(".")[0]) / layout.SAVED_MODEL
    if index := index_folder.holding(path):
        return f"the index {index}"
    if path in light_folder.own_files(path.parent):
        return f"the light model {path.parent}"
    for folder in path.parents[:2]:
        inner = path.relative_to(folder)
        if (folder / layout.SAVED_MODEL).is_file():
            return f"the export {folder}"
        if any(map(Path("/", inner).match, (f"/{name}" for name in _OF_A_RUN))) and is_run(folder):
            return f"the run {folder}"
    return None


def is_run(folder: files.PathLike) -> bool:
    try:
        return {"format_version", "settings"} <= json.loads(
            Path(folder, layout.RECORD).read_bytes()
        ).keys()
    except (OSError, ValueError, AttributeError):
        return False
