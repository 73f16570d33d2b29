"""A file as bytes or as lines, whatever its compression, encoding and line ends."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from fakesent_tf.support.errors import InputError, SettingsError
from fakesent_tf.support.files import PathLike

MAX_RECORD_CHARACTERS = 16_000_000
SAMPLE_BYTES = 256 * 1024  # Guesses are made from the start of a file.

_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, OSError)
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# Stray bytes in UTF-8 are nearly always Windows-1252, in files that were pasted together.
_MEND = "fakesent_windows_1252"
codecs.register_error(_MEND, _as_windows_1252)


class Source(io.RawIOBase):
    """Unpacked bytes whose `head` can be looked at first, even on a pipe."""

    def __init__(self, path: PathLike, stream: IO[bytes]) -> None:
        self.name = "standard input" if path == "-" else str(path)
        self._stream = stream
        self.head = self._unread = self._take(SAMPLE_BYTES)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._unread[: len(buffer)] or self._take(len(buffer))
        self._unread = self._unread[len(data) :]
        buffer[: len(data)] = data
        return len(data)

    def _take(self, size: int) -> bytes:
        try:
            return self._stream.read(size)
        except _DAMAGE as error:
            raise _damaged(self.name, error) from error


@contextmanager
def open_source(path: PathLike) -> Iterator[Source]:
    """Opens a file, `archive.zip/member`, or "-" for standard input."""
    with ExitStack() as stack:
        source = Source(path, sys.stdin.buffer if path == "-" else _open_file(Path(path), stack))
        for magic, unpack in _UNPACKERS.items():
            if re.match(magic, source.head):
                source = Source(path, stack.enter_context(unpack(io.BufferedReader(source))))
        yield source


def _open_file(path: Path, stack: ExitStack) -> IO[bytes]:
    archive = next((parent for parent in path.parents if parent.is_file()), None)
    try:
        if archive and archive.suffix.lower() == ".zip":
            return _open_member(archive, path.relative_to(archive).as_posix(), stack)
        if path.suffix.lower() == ".zip":
            return _open_member(path, None, stack)
        return stack.enter_context(path.open("rb"))
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise _damaged(str(path), error) from error
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Name a readable file.") from error


def _open_member(path: Path, member: str | None, stack: ExitStack) -> IO[bytes]:
    archive = stack.enter_context(zipfile.ZipFile(path))
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/", name)]
    if member is None and len(names) == 1:
        member = names[0]
    if member is None or member not in names:
        listed = ", ".join(names[:10]) or "nothing"
        raise InputError(f"{path} holds {listed}. Name one file in it, as {path}/NAME.")
    return stack.enter_context(archive.open(member))


def _damaged(name: str, error: Exception) -> InputError:
    return InputError(f"{name} is cut short or damaged ({error}). Download or copy it again.")


class Lines:
    """The decoded lines of a source, without their line ends. `sample` holds the first ones."""

    def __init__(self, source: Source, encoding: str = "auto") -> None:
        self.name = source.name
        self.encoding = _guess_encoding(source.head) if encoding == "auto" else encoding
        errors = _MEND if self.encoding == "utf-8" else "replace"
        try:
            head = source.head.decode(self.encoding, errors).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise SettingsError(
                f"--encoding={encoding} is not a text encoding. Try utf-8, utf-16 or cp1252."
            ) from error
        _check_is_text(self.name, head, guessed_1252=encoding != self.encoding == "cp1252")
        # A stray carriage return must not add a row, so it ends lines only where nothing else does.
        self._end = "\r" if head.count("\r") > 2 * head.count("\n") else "\n"
        self.sample = [_bare(line) for line in head.split(self._end)]
        if len(self.sample) > 1 and (len(source.head) == SAMPLE_BYTES or not self.sample[-1]):
            self.sample.pop()
        self._text = io.TextIOWrapper(
            io.BufferedReader(source), self.encoding, errors, None if self._end == "\r" else "\n"
        )

    def __iter__(self) -> Iterator[str]:
        number = 0
        try:
            while line := self._text.readline(MAX_RECORD_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_RECORD_CHARACTERS:
                    raise InputError(
                        f"{self.name}, line {number}: longer than the limit of "
                        f"{MAX_RECORD_CHARACTERS:,} characters. Break it into lines."
                    )
                yield _bare(line.removeprefix("\ufeff"))
        except UnicodeError as error:
            raise InputError(
                f"{self.name} is not {self.encoding} ({error}). Name its --encoding."
            ) from error


def _bare(line: str) -> str:
    return line.rstrip("\r\n").replace("\r", " ")


def _guess_encoding(head: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(3, len(head) / 20, 10 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(head)
    invalid = len(re.findall("[\udc80-\udcff]", text))
    valid = len(re.findall("[^\x00-\x7f]", text)) - invalid
    # Other encodings form valid UTF-8 only now and then, by chance.
    return "cp1252" if invalid > 3 * valid and (invalid > 100 or not valid) else "utf-8"


def _check_is_text(name: str, head: str, guessed_1252: bool) -> None:
    if len(_CONTROLS.findall(head)) > max(8, len(head) / 20) or head.startswith("%PDF-"):
        raise InputError(f"{name} is a binary file. Save it as plain text, CSV or JSON Lines.")
    if guessed_1252 and len(re.findall("[^\x00-\x7f]", head)) > max(20, len(head) / 3):
        raise InputError(
            f"{name} is not in UTF-8, UTF-16 or Windows-1252. "
            "Name its encoding, as in --encoding=cp1251 or --encoding=gb18030."
        )
