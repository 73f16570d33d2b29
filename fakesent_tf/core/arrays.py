"""Sentences in and arrays out, in chunks, so that inputs of any size stream. Internal."""

import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from fakesent_tf.core import files

Sentences = Iterable[str | bytes]
_Item = TypeVar("_Item")
_MISSING = {"None", "nan", "np.float64(nan)", "<NA>"}
_CHUNK_ROWS = 4_096
_CHUNK_CHARACTERS = 8_000_000


def each_text(sentences: Sentences, missing: str | None = None) -> Iterator[str]:
    """The sentences as valid Unicode, lazily. `missing` stands for None and NaN, if it is given."""
    if isinstance(sentences, str | bytes):
        raise TypeError("Expected several sentences but got one string. Wrap it: [sentence].")
    if hasattr(sentences, "columns"):  # Iterating over a table would give its column names.
        raise TypeError("Expected sentences but got a table. Pass one column of it.")
    if isinstance(sentences, Mapping):  # Iterating over a dict would give its keys.
        raise TypeError('Expected sentences but got a dict. Pass one list in it, as rows["text"].')
    items = sentences.numpy() if hasattr(sentences, "numpy") else sentences
    if missing is not None:
        items = (missing if is_missing(item) else item for item in items)
    return itertools.starmap(_as_text, enumerate(items))


def is_missing(item: object) -> bool:
    return repr(item) in _MISSING  # pandas has its own NA, which can't be compared.


def as_texts(sentences: Sentences) -> list[str]:
    return list(each_text(sentences))


def _as_text(place: int, item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode("utf-8", "replace")
    if isinstance(item, str):
        return item.encode("utf-8", "replace").decode()  # Lone surrogates can't reach TensorFlow.
    raise TypeError(
        f"Each sentence must be str or bytes, but number {place} is {type(item).__name__}: "
        f"{item!r:.60}. Replace missing values with ''."
    )


def copy_key(text: str) -> str:
    """Equal for texts that differ only in letter case, spacing or Unicode's form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def batched(items: Iterable[_Item], size: int) -> Iterator[list[_Item]]:
    iterator = iter(items)
    while batch := list(itertools.islice(iterator, size)):
        yield batch


def chunked(texts: Iterable[str]) -> Iterator[list[str]]:
    """Lists that are bounded in rows and in characters."""
    chunk: list[str] = []
    size = 0
    for text in texts:
        chunk.append(text)
        size += len(text)
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def write_rows(path: files.PathLike, chunks: Iterable[np.ndarray]) -> int:
    """Writes float32 chunks [n, ...] as one .npy file, atomically, and returns the row count."""
    count, inner = 0, (0,)
    with files.atomic(path) as partial, partial.open("wb") as stream:

        def write_header() -> None:  # NumPy pads it, so that the row count can grow in place.
            header = {"descr": "<f4", "fortran_order": False, "shape": (count, *inner)}
            np.lib.format.write_array_header_1_0(stream, header)

        write_header()
        for chunk in chunks:
            count, inner = count + len(chunk), chunk.shape[1:]
            stream.write(np.ascontiguousarray(chunk, "<f4").tobytes())
        stream.seek(0)
        write_header()
    return count


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """Rows of zeros stay zeros."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
