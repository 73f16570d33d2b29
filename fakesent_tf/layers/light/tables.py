"""Weights in few bits. A table stays packed in memory, and only the rows in use are unpacked."""

import math
from typing import NamedTuple

import numpy as np
import onnx

from fakesent_tf.layers.light.graph import FLOAT, Graph, Value

# For each number of bits, how many levels a number has, and how many numbers share a 16-bit word.
_PACKINGS = {4: (16, 4), 5: (40, 3), 8: (256, 2)}
# Clipping a row's few largest numbers gives the rest finer steps. Each of these shares is tried.
_CLIPS = 1.0, 0.9, 0.8, 0.7
_SLICE_ROWS = 1_024
# Without VNNI, x86 adds two products of bytes in 16 bits, which larger weights would overflow.
_LARGEST_FACTOR = 63


class Rows(NamedTuple):
    """Some rows of a table, which are `(levels - zero) * steps`, or `levels` if it is float32."""

    levels: Value  # float32 [n, size]
    steps: Value | None = None  # [n, 1]
    zero: int = 0

    def vectors(self, graph: Graph) -> Value:
        """[n, size]"""
        if self.steps is None:
            return self.levels
        return graph.Mul(graph.Sub(self.levels, float(self.zero)), self.steps)

    def times(self, graph: Graph, kernel: np.ndarray) -> Value:
        """[n, units], from a kernel [size, units].

        The product is of whole numbers, and each row keeps its own step. So it is quick, and no
        row's result depends on another's.
        """
        if self.steps is None:
            return graph.MatMul(self.levels, kernel)
        factors, scales = _columns(kernel, _LARGEST_FACTOR)
        levels = graph.Cast(self.levels, to=onnx.TensorProto.UINT8)
        sums = graph.Cast(graph.MatMulInteger(levels, factors, np.uint8(self.zero)), to=FLOAT)
        return graph.Mul(graph.Mul(sums, scales), self.steps)


def lookup(graph: Graph, table: np.ndarray, ids: Value, least_bits: int = 4) -> Value:
    """The float32 rows [n, size] of a table, for ids [n]."""
    return rows_of(graph, table, ids, least_bits).vectors(graph)


def rows_of(graph: Graph, table: np.ndarray, ids: Value, least_bits: int = 4) -> Rows:
    """The table is stored in the graph's number of bits, or in `least_bits` if that is more."""
    bits = max(graph.bits, least_bits)
    if bits not in _PACKINGS:
        return Rows(graph.Gather(table, ids))
    base, count = _PACKINGS[bits]
    starts = range(0, len(table), _SLICE_ROWS)
    slices = [_rounded(table[start : start + _SLICE_ROWS], base) for start in starts]
    levels, steps = (np.concatenate(parts) for parts in zip(*slices, strict=True))

    # ONNX Runtime divides floats much sooner than it shifts bits, and words this small are exact.
    rest, digits = graph.Cast(graph.Gather(_packed(levels, base, count), ids), to=FLOAT), []
    for _ in range(count - 1):
        higher = graph.Floor(graph.Div(rest, float(base)))
        digits.append(graph.Sub(rest, graph.Mul(higher, float(base))))
        rest = higher
    unpacked = graph.Concat(*digits, rest, axis=1)
    if table.shape[1] % count:
        unpacked = graph.Slice(unpacked, [0], [table.shape[1]], [1])
    return Rows(unpacked, graph.Gather(steps, ids), base // 2)


def matrix(graph: Graph, kernel: np.ndarray) -> Value:
    """A kernel [inputs, units]. It is stored in bytes, which a runtime widens once, as it loads."""
    if graph.bits not in _PACKINGS:
        return graph.constant(kernel)
    factors, scales = _columns(kernel, 127)
    return graph.Mul(graph.Cast(factors, to=FLOAT), scales)


def _columns(kernel: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers up to `largest`, and the scale of each column."""
    scales = _nonzero(np.abs(kernel).max(axis=0) / largest)
    return np.rint(kernel / scales).astype(np.int8), scales


def _rounded(rows: np.ndarray, base: int) -> tuple[np.ndarray, np.ndarray]:
    """Each number's level, from 0 to `base`, and each row's step [n, 1]."""
    zero = base // 2
    # One level more lies below zero than above, so a step's sign puts the largest number there.
    largest = np.take_along_axis(rows, np.abs(rows).argmax(axis=1, keepdims=True), axis=1)
    steps = np.stack([_nonzero(-clip * largest / zero) for clip in _CLIPS])
    levels = np.clip(np.rint(rows / steps), -zero, zero - 1)
    best = np.square(levels * steps - rows).sum(axis=2).argmin(axis=0), np.arange(len(rows))
    return (levels[best] + zero).astype(np.uint16), steps[best]


def _packed(levels: np.ndarray, base: int, count: int) -> np.ndarray:
    """A row is cut into `count` runs. The first makes each word's lowest digit, and so on."""
    width = math.ceil(levels.shape[1] / count)
    padded = np.pad(levels, [(0, 0), (0, width * count - levels.shape[1])])
    words = np.zeros((len(levels), width), np.uint16)
    for place, run in enumerate(np.split(padded, count, axis=1)):
        words += run * base**place
    return words


def _nonzero(scales: np.ndarray) -> np.ndarray:
    return np.where(scales == 0, 1, scales).astype(np.float32)
