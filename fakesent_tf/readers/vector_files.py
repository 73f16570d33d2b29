"""The rows of a GloVe, fastText or word2vec file, one at a time."""

import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fakesent_tf.readers.streams import Lines, Source, open_source
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.files import PathLike

_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(\d+) +([1-9]\d*) *\r?\n")
_FASTTEXT_MODEL = (793712314).to_bytes(4, "little")
_DECIMAL = re.compile(r"[-+]?\d*\.\d+(e[-+]?\d+)?")
_LONGEST_KEY = 10_000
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
    with open_source(path) as source:
        if source.head.startswith(_FASTTEXT_MODEL):
            raise InputError(f"{path} is a whole fastText model. Use its .vec file instead.")
        header = _HEADER.match(source.head)
        promised, size = map(int, header.groups()) if header else (0, 0)
        if header and re.search(rb"[\x00-\x08\x0e-\x1f]", source.head[:4096]):
            rows = _binary_rows(source, promised, size)
        else:
            rows = _text_rows(Lines(source), size)
        count = 0
        for row in rows:
            count += 1
            yield row
    if count < promised:
        raise InputError(
            f"{path} ends after {count:,} of the {promised:,} vectors that line 1 promises. "
            "Download it again, or correct line 1."
        )
    if not count:
        raise InputError(f"{path} holds no vectors. Name a GloVe, fastText or word2vec file.")


def _text_rows(lines: Lines, size: int) -> Iterator[Row]:
    for number, line in itertools.islice(enumerate(lines, 1), bool(size), None):
        if not (line := line.replace("\t", " ").rstrip(" ")):
            continue
        place = f"{lines.name}, line {number}"
        size = size or _count_numbers(place, line)
        spaces = line.count(" ")
        *key, numbers = line.split(" ", max(spaces - size, 0) + 1)
        # A key may hold spaces, so extra fields are wrong only if they look like values.
        if spaces < size or (spaces > size and _DECIMAL.fullmatch(key[-1])):
            raise InputError(f"{place}: {spaces} values, but the vectors have {size}. {_REMEDY}")
        yield Row(place, " ".join(key), numbers)


def _count_numbers(place: str, line: str) -> int:
    fields = reversed(line.split(" ")[1:])
    count = len(list(itertools.takewhile(re.compile(r"[-+]?[\d.][\d.eE+-]*").fullmatch, fields)))
    if not count:
        raise InputError(
            f"{place}: expected a word and its numbers. Name a GloVe, fastText or word2vec file."
        )
    return count


def _binary_rows(source: Source, count: int, size: int) -> Iterator[Row]:
    stream = io.BufferedReader(source)
    stream.readline()
    for number in range(1, count + 1):
        key = bytearray()
        while (byte := stream.read(1)) not in (b" ", b"") and len(key) < _LONGEST_KEY:
            key += byte
        numbers = stream.read(min(4 * size, 1 << 24))
        if byte != b" " or len(numbers) < 4 * size:
            return
        yield Row(f"{source.name}, vector {number}", key.decode(errors="replace").strip(), numbers)
