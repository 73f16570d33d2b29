"""The passages' vectors, in 16 bits, and their signs, which are quick to search."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fakesent_tf.core.storage import layout

MOST_FOR_EXACT_SEARCH = 30_000  # Passages.
SHORTLIST = 2_000  # Passages whose signs agree best with a query's, which are then scored exactly.

_BLOCK = 32_768  # Passages whose signs stay in a core's cache.
_HEEDED_SHARE = 0.6  # Of a query's numbers. The signs of its smallest would only add noise.


def write_vectors(data: Path, count: int, chunks: Iterable[np.ndarray]) -> None:
    """`chunks` are unit vectors [n, dim], with `count` rows in all."""
    # Writing through a memory map would turn a full disk into a crash.
    with (data / layout.SEARCH_VECTORS).open("wb") as stream:
        for chunk in chunks:
            if not stream.tell():
                header = {"descr": "<f2", "fortran_order": False, "shape": (count, chunk.shape[1])}
                np.lib.format.write_array_header_1_0(stream, header)
            stream.write(chunk.astype("<f2", copy=False).tobytes())
    rows = np.load(data / layout.SEARCH_VECTORS, "r")
    # Signs are taken about the mean, so that each bit divides the passages in two.
    mean = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    signs = np.empty((math.ceil(len(mean) / 64), count), "<u8")
    for first in range(0, count, _BLOCK):
        signs[:, first : first + _BLOCK] = _packed(rows[first : first + _BLOCK] > mean).T
    np.save(data / layout.SEARCH_SIGNS, signs)


def _packed(bits: np.ndarray) -> np.ndarray:
    """bool [n, dim] as uint64 [n, words]."""
    return np.packbits(np.pad(bits, [(0, 0), (0, -bits.shape[1] % 64)]), axis=1).view("<u8")


class Vectors:
    def __init__(self, data: Path) -> None:
        self.rows = np.asarray(np.load(data / layout.SEARCH_VECTORS, "r"))
        self._signs = np.asarray(np.load(data / layout.SEARCH_SIGNS, "r"))
        self._is_exact = len(self.rows) <= MOST_FOR_EXACT_SEARCH
        self._quick_rows = self.rows.astype(np.float32) if self._is_exact else self.rows

    def cosines(self, query: np.ndarray, passages: np.ndarray | slice) -> np.ndarray:
        # Unlike a matrix product, this gives equal vectors equal scores wherever they stand.
        return np.vecdot(self._quick_rows[passages].astype(np.float32, copy=False), query)

    def nearest(self, query: np.ndarray, count: int, among: np.ndarray | None = None) -> np.ndarray:
        """Up to that many passages, in no order. `among` are the only ones to search."""
        if among is None and self._is_exact:
            return _least(-self.cosines(query, slice(None)), count)
        size = max(SHORTLIST, 4 * count)
        if among is None:
            disagreements = self._disagreements(query)
            # A passage that `size` of the first ones beat can't make the shortlist.
            first = disagreements[: 32 * size]
            hopeful = np.flatnonzero(disagreements <= first[_least(first, size)].max())
            among = hopeful[_least(disagreements[hopeful], size)]
        elif len(among) > MOST_FOR_EXACT_SEARCH:
            among = among[_least(self._disagreements(query)[among], size)]
        return among[_least(-self.cosines(query, among), count)]

    def _disagreements(self, query: np.ndarray) -> np.ndarray:
        is_heeded = abs(query) >= np.quantile(abs(query), 1 - _HEEDED_SHARE)
        signs, heeded = _packed(np.stack([query > 0, is_heeded]))
        counts = np.zeros(len(self.rows), np.uint16)
        for first in range(0, len(counts), _BLOCK):
            block = slice(first, first + _BLOCK)
            for word, bits in enumerate(self._signs[:, block]):
                differing = bits ^ signs[word]
                differing &= heeded[word]
                counts[block] += np.bitwise_count(differing)
        return counts


def _least(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the least values. Of equal ones, the earlier are taken."""
    if count >= len(values):
        return np.arange(len(values))
    limit = np.partition(values, count - 1)[count - 1]
    return np.concatenate([np.flatnonzero(values < limit), np.flatnonzero(values == limit)])[:count]
