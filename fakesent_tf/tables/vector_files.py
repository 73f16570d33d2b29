"""The rows of a GloVe, fastText or word2vec file, one at a time."""

import codecs
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.tables.streams import Lines, open_bytes

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)? *(\d+)[ \t]+([1-9]\d*)[ \t]*(?:\r\n?|\n)")
_TEXT_ROW = re.compile(rb"\s*.*([ \t]+[-+.\deE]+){2}[ \t\r]*\n")
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x1f]")
_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
_DECIMAL = re.compile(r"[-+]?\d*\.\d+(e[-+]?\d+)?")
_NUMBER = re.compile(r"[-+]?[\d.][\d.eE+-]*")
_LONGEST_KEY = 10_000
_OTHER_FILE = "Name a GloVe, fastText or word2vec file."
_REMEDY = "Download the file again, or mend or remove that line."


class Row(NamedTuple):
    place: str
    key: str
    numbers: str | bytes  # Parsed only on request, since most rows of a large file are not kept.

    def vector(self) -> np.ndarray:
        try:
            if isinstance(self.numbers, bytes):
                vector = np.frombuffer(self.numbers, "<f4")
            else:
                vector = np.array(self.numbers.split(" "), np.float32)
        except ValueError as error:
            raise InputError(f"{self.place}: {error}. {_REMEDY}") from error
        if not np.isfinite(vector).all():
            raise InputError(f"{self.place}: a value is NaN or infinite. {_REMEDY}")
        return vector


def vector_rows(path: PathLike) -> Iterator[Row]:
    with open_bytes(path) as (name, stream):
        if (head := stream.peek()[:65536]).startswith(_FASTTEXT_MODEL):
            raise InputError(f"{path} is a whole fastText model. Use its .vec file instead.")
        header = _HEADER.match(head)
        promised, size = map(int, header.groups()) if header else (0, 0)
        # A key of a text file can be a control character too.
        binary = header and _CONTROL.search(head) and not _TEXT_ROW.match(head, header.end())
        if binary:
            rows = _binary_rows(name, stream, size)
        else:  # word2vec shortens long keys inside a character. Such a key matches no word.
            encoding = "utf-16" if head.startswith(codecs.BOM_UTF16) else "utf-8"
            rows = _text_rows(Lines(name, stream, encoding, "replace"), size)
        count = 0
        for row in rows:
            count += 1
            yield row
    if count < promised:
        raise InputError(f"{path} ends after {count:,} of line 1's {promised:,} rows. {_REMEDY}")
    if not count:
        raise InputError(f"{path} holds no vectors. {_OTHER_FILE}")


def _text_rows(lines: Lines, size: int) -> Iterator[Row]:
    for number, line in itertools.islice(lines.numbered, bool(size), None):
        if not (line := line.replace("\t", " ").rstrip(" ")):
            continue
        line = re.sub(" +", " ", line) if "  " in line else line
        place = f"{lines.name}, line {number}"
        size = size or len([*itertools.takewhile(_NUMBER.fullmatch, line.split(" ")[:0:-1])])
        if not size:
            raise InputError(f"{place}: expected a word and its numbers. {_OTHER_FILE}")
        spaces = line.count(" ")
        *key, numbers = line.split(" ", max(spaces - size, 0) + 1)
        # A key may hold spaces, so extra fields are wrong only if they look like values.
        if spaces < size or (spaces > size and _DECIMAL.fullmatch(key[-1])):
            raise InputError(f"{place}: {spaces} values, but the vectors have {size}. {_REMEDY}")
        yield Row(place, " ".join(key).lstrip(" "), numbers)


def _binary_rows(name: str, stream: io.BufferedReader, size: int) -> Iterator[Row]:
    stream.readline()
    for number in itertools.count(1):
        key = bytearray()
        while (byte := stream.read(1)) not in (b" ", b"") and len(key) < _LONGEST_KEY:
            key += byte
        numbers = stream.read(min(4 * size, 1 << 24))
        if byte != b" " or len(numbers) < 4 * size:
            return
        yield Row(f"{name}, vector {number}", key.decode(errors="replace").strip(), numbers)
