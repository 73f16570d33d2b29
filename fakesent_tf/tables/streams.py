"""A file as bytes or as lines, whatever its compression, encoding and line ends."""

import bz2
import codecs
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

MAX_RECORD_CHARACTERS = 16_000_000
SAMPLE_SIZE = 256 * 1024  # The encoding and the header are found in the start of a file.
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")

_UNPACKERS = {rb"\x1f\x8b": gzip, rb"BZh\d(1AY&SY|\x17rE8P)": bz2, rb"\xfd7zXZ\x00": lzma}
_LEAST_CONFIDENCE = 0.05  # On short files, chardet's right answers had 0.08 or more.
# One stray byte makes chardet sure that English in UTF-8 is Windows-1252, which garbles these.
_UTF8_QUOTE_OR_ACCENT = re.compile(rb"\xe2\x80[\x93-\x9d][ -~]|[a-z]\xc3[\xa0-\xbf][a-z .,]")
_UNDECODED = re.compile("[\udc80-\udcff]")  # "surrogateescape" spells a bad byte so.

Item = TypeVar("Item")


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
    """The decoded lines of a stream. Read either `raw` or `numbered`.

    A byte that doesn't decode is an error, unless `errors` is "replace".

    Attributes:
        raw: Each line as the file has it, with its line end.
        numbered: Each line's number, and the line without its end.
        sample: The first of the raw lines.
        is_plain_utf8: Whether the file is UTF-8 with no byte order mark.
    """

    def __init__(
        self,
        name: str,
        stream: io.BufferedReader,
        encoding: str = "auto",
        errors: str = "surrogateescape",
    ) -> None:
        head = stream.peek()
        self.name, self.encoding = name, _detect(name, head) if encoding == "auto" else encoding
        try:
            start = head.decode(self.encoding, "replace")
        except (LookupError, UnicodeError) as error:
            message = f"--encoding={encoding} is unknown. Try utf-8 or cp1252."
            raise SettingsError(message) from error
        is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
        self.is_plain_utf8 = is_utf8 and not head.startswith(codecs.BOM_UTF8)
        # A stray carriage return must not add a row, so it ends lines only where nothing else does.
        end = "" if start.count("\r") > 2 * start.count("\n") else "\n"
        text = io.TextIOWrapper(stream, self.encoding, errors, end)
        self.sample, self.raw = peek(self._read(text), len, SAMPLE_SIZE)
        self.numbered = enumerate((line.rstrip("\r\n").replace("\r", " ") for line in self.raw), 1)

    def _read(self, text: io.TextIOWrapper) -> Iterator[str]:
        for number in itertools.count(1):
            try:
                line = text.readline(MAX_RECORD_CHARACTERS + 1)
            except UnicodeError:  # UTF-16 has faults that can't be escaped.
                line = "\udcff"
            if not line:
                return
            if len(line) > MAX_RECORD_CHARACTERS:
                raise InputError(
                    f"{self.name}, line {number}: longer than the limit of "
                    f"{MAX_RECORD_CHARACTERS:,} characters. Break it into lines."
                )
            if not line.isascii() and _UNDECODED.search(line):
                raise InputError(
                    f"{self.name}, line {number}: a byte is not {self.encoding}. Mend it, or name "
                    "the file's encoding, as in --encoding=cp1252."
                )
            yield line.removeprefix("\ufeff")


def _detect(name: str, head: bytes) -> str:
    import chardet  # It is slow to import, and Parquet files and workbooks don't need it.

    head = re.sub(rb"\x1b\[[\d;]*m|\a", b"", head)  # A terminal's colours and bell look binary.
    # ASCII text can look like these two escape schemes, which no editor saves.
    found = chardet.detect(head, max_bytes=len(head) + 1, exclude_encodings=["utf-7", "hz"])
    encoding = (found["encoding"] or "").lower()
    is_mixed = not encoding.startswith("utf") and _UTF8_QUOTE_OR_ACCENT.search(head)
    if head and (not encoding or found["confidence"] < _LEAST_CONFIDENCE or is_mixed):
        raise InputError(
            f"Can't tell the encoding of {name}. If it is text, name it, as in --encoding=utf-8 or "
            "--encoding=cp1252. If it is a binary file, save it as text, CSV, JSON or .xlsx."
        )
    return "utf-8" if encoding == "ascii" else encoding  # An accent may come after the sample.


def peek(
    items: Iterator[Item], size: Callable[[Item], int], limit: int
) -> tuple[list[Item], Iterator[Item]]:
    """A sample of at least three first items whose sizes reach `limit`, and then all the items."""
    first = []
    for item in items:
        first.append(item)
        if (limit := limit - size(item) - 1) <= 0 and len(first) > 2:
            break
    return first, itertools.chain(first, items)
