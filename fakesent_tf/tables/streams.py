"""A file as bytes or as lines, whatever its compression, encoding and line ends."""

import bz2
import gzip
import io
import itertools
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import warn

MAX_RECORD_CHARACTERS = 16_000_000
SAMPLE_SIZE = 256 * 1024  # Guesses are made from the start of a file.
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_UNPACKERS = {rb"\x1f\x8b": gzip, rb"BZh\d(1AY&SY|\x17rE8P)": bz2, rb"\xfd7zXZ\x00": lzma}
_LEAST_CONFIDENCE = 0.15  # Below this, chardet is wrong more often than Windows-1252 is.
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_STRAY = re.compile("[\udc80-\udcff]")  # How "surrogateescape" spells a byte that doesn't decode.
_AS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}

Item = TypeVar("Item")


class Altered(str):
    """A line, a cell or a column's name as it is read, with what the file has in its place."""

    stored: Any


def altered(text: str, as_stored: Any) -> str:
    if text == as_stored:
        return text
    result = Altered(text)
    result.stored = as_stored
    return result


def stored(value: Any) -> Any:
    return value.stored if isinstance(value, Altered) else value


@contextmanager
def open_bytes(path: PathLike) -> Iterator[tuple[str, io.BufferedReader]]:
    """The name and unpacked bytes of a file, `archive.zip/member`, or "-" for standard input."""
    try:
        with ExitStack() as stack:
            name, raw = _open(path, stack)
            stream = io.BufferedReader(raw, SAMPLE_SIZE)  # `peek` gives this much, even of a pipe.
            for magic, module in _UNPACKERS.items():
                if re.match(magic, stream.peek()):
                    stream = io.BufferedReader(module.open(stream), SAMPLE_SIZE)
            yield name, stream
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError) as error:
        message = f"{path} is cut short or damaged ({error}). Download or copy it again."
        raise InputError(message) from error


def _open(given: PathLike, stack: ExitStack) -> tuple[str, Any]:
    if given == "-":
        return "standard input", sys.stdin.buffer
    path = Path(os.path.expanduser(given))
    file = next(filter(os.path.isfile, path.parents), path)
    try:
        if file.suffix.lower() in WORKBOOK_SUFFIXES:  # The rest of the path names a sheet.
            return str(path), stack.enter_context(file.open("rb"))
        if file.suffix.lower() != ".zip":
            return str(path), stack.enter_context(path.open("rb"))
        archive = stack.enter_context(zipfile.ZipFile(file))
        members = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
        wanted = members if file == path else [path.relative_to(file).as_posix()]
        if len(wanted) == 1 and wanted[0] in members:
            return f"{file}/{wanted[0]}", stack.enter_context(archive.open(wanted[0]))
    except (OSError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Can't read {path}: {cause}. Name a readable file.") from error
    listed = ", ".join(members[:10]) or "nothing"
    raise InputError(f"{file} holds {listed}. Name one file in it, as {file}/NAME.")


class Lines:
    """The decoded lines of a stream, without their line ends. `sample` holds the first ones.

    With `exact`, each line also keeps its `stored` form, line end and all.
    """

    def __init__(
        self, name: str, stream: io.BufferedReader, encoding: str = "auto", exact: bool = False
    ) -> None:
        self.exact = exact
        self.name, self.encoding = name, _detect(stream.peek()) if encoding == "auto" else encoding
        try:
            head = stream.peek().decode(self.encoding, "replace")
        except (LookupError, UnicodeError) as error:
            raise SettingsError(
                f"--encoding={encoding} is unknown. Try utf-8 or cp1252."
            ) from error
        if len(_CONTROLS.findall(head)) > max(8, len(head) / 20) or head.startswith("%PDF-"):
            raise InputError(f"{name} is a binary file. Save it as text, CSV, JSON or .xlsx.")
        if head.count("\ufffd") > max(20, len(head) / 3):
            raise InputError(f"{name} is not {self.encoding}. Name it, as in --encoding=cp1251.")
        # A stray carriage return must not add a row, so it ends lines only where nothing else does.
        end = "" if head.count("\r") > 2 * head.count("\n") else "\n"
        text = io.TextIOWrapper(stream, self.encoding, "surrogateescape", end)
        self.sample, lines = peek(self._read(text), len, SAMPLE_SIZE)
        self.numbered = enumerate(lines, 1)

    def _read(self, text: io.TextIOWrapper) -> Iterator[str]:
        number = strays = 0
        try:
            while line := text.readline(MAX_RECORD_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_RECORD_CHARACTERS:
                    raise InputError(
                        f"{self.name}, line {number}: longer than the limit of "
                        f"{MAX_RECORD_CHARACTERS:,} characters. Break it into lines."
                    )
                if not line.isascii() and (found := _STRAY.findall(line)):
                    line, strays = line.translate(_AS_1252), strays + len(found)
                line = line.removeprefix("\ufeff")
                plain = line.rstrip("\r\n").replace("\r", " ")
                yield altered(plain, line) if self.exact else plain
        except UnicodeError as error:
            raise InputError(f"{self.name} is not {self.encoding}. Name its --encoding.") from error
        finally:
            if strays:
                warn(
                    f"{self.name}: {strays:,} byte(s) that are not {self.encoding} were read as "
                    "Windows-1252. If that is wrong, save it as UTF-8 or name its --encoding."
                )


def _detect(head: bytes) -> str:
    # UTF-16 and ISO-2022 can be all ASCII too, but then have NULs or escapes.
    if head.isascii() and b"\0" not in head and b"\x1b" not in head:
        return "utf-8"
    # One stray byte makes chardet rule out UTF-8, which other encodings form only by chance.
    text = head.decode("utf-8", "ignore")
    valid, strays = len(text) - len(text.encode("ascii", "ignore")), len(head) - len(text.encode())
    if strays < min(3 * valid, len(head) / 5) and head[0] < 0xFE:  # Not UTF-16's first byte
        return "utf-8"
    import chardet  # Most files never need it, and it is slow to start.

    found = chardet.detect(head, max_bytes=SAMPLE_SIZE, prefer_superset=not head.isascii())
    name = (found["encoding"] or "ascii").lower()
    return "utf-8" if name == "ascii" or found["confidence"] < _LEAST_CONFIDENCE else name


def peek(
    items: Iterator[Item], size: Callable[[Item], int], limit: int
) -> tuple[list[Item], Iterator[Item]]:
    """The first items, until there are a few and their sizes reach `limit`; then all the items."""
    first = []
    for item in items:
        first.append(item)
        if (limit := limit - size(item) - 1) <= 0 and len(first) > 2:
            break
    return first, itertools.chain(first, items)
