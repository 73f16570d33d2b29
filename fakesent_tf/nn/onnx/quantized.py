"""Weights in few bits. A table stays packed in memory, and only the rows in use are unpacked."""

import math

import numpy as np
import onnx

from fakesent_tf.nn.onnx.graph import FLOAT, Graph, Value
from fakesent_tf.nn.recurrent import orthogonal

# For each number of bits, how many levels a number has, and how many numbers share a 16-bit word.
_PACKINGS = {4: (16, 4), 5: (40, 3), 8: (256, 2)}
# Clipping a row's few largest numbers gives the rest finer steps. Each of these shares is tried.
_CLIPS = 1.0, 0.9, 0.8, 0.7
_SLICE_ROWS = 1_024
_DAMPING = 0.1  # With less, the rows themselves would suffer more for their products' sake.
# Without VNNI, x86 adds two products of bytes in 16 bits, which larger weights would overflow.
_LARGEST_FACTOR = 63


class Rows:
    """The rows of a table [tokens, size] for ids [n].

    Args:
      least_bits: The table is stored in the graph's number of bits, or in this if it is more.
      reader: The kernel [size, units] that the rows are mainly for. They are then rounded so as to
        spare its products, and in a random basis. That spreads the few huge numbers of a
        transformer's commonest tokens, which would make their steps coarse.
    """

    def __init__(
        self,
        graph: Graph,
        table: np.ndarray,
        ids: Value,
        least_bits: int = 4,
        reader: np.ndarray | None = None,
    ) -> None:
        self._graph, self._steps, self._basis = graph, None, None
        bits = max(graph.bits, least_bits)
        if bits not in _PACKINGS:
            self._levels = graph.Gather(table, ids)
            return
        carry = None
        if reader is not None:
            self._basis = orthogonal(table.shape[1], np.random.default_rng(0))
            table, carry = table @ self._basis, _carry(self._basis.T @ reader)
        base, count = _PACKINGS[bits]
        starts = range(0, len(table), _SLICE_ROWS)
        slices = [_rounded(table[start : start + _SLICE_ROWS], base, carry) for start in starts]
        levels, steps = (np.concatenate(parts) for parts in zip(*slices, strict=True))
        words = graph.Gather(_packed(levels, base, count), ids)
        self._levels = _unpacked(graph, words, base, count, table.shape[1])
        self._steps, self._zero = graph.Gather(steps, ids), base // 2

    def vectors(self) -> Value:
        """[n, size]"""
        return self._in_own_basis(self._as_stored())

    def weighted_sums(self, slots: Value, weights: Value) -> Value:
        """[batch, size], from places among these rows and their weights, both [batch, time]."""
        graph = self._graph
        sums = graph.MatMul(graph.Unsqueeze(weights, [1]), graph.Gather(self._as_stored(), slots))
        return self._in_own_basis(graph.Squeeze(sums, [1]))

    def times(self, kernel: np.ndarray) -> Value:
        """[n, units], from a kernel [size, units].

        The product is of whole numbers, and each row keeps its own step. So it is quick, and no
        row's result depends on another's.
        """
        graph = self._graph
        if self._steps is None:
            return graph.MatMul(self._levels, kernel)
        if self._basis is not None:
            kernel = self._basis.T @ kernel
        factors, scales = _columns(kernel, _LARGEST_FACTOR)
        levels = graph.Cast(self._levels, to=onnx.TensorProto.UINT8)
        sums = graph.Cast(graph.MatMulInteger(levels, factors, np.uint8(self._zero)), to=FLOAT)
        return graph.Mul(graph.Mul(sums, scales), self._steps)

    def _as_stored(self) -> Value:
        if self._steps is None:
            return self._levels
        return self._graph.Mul(self._graph.Sub(self._levels, float(self._zero)), self._steps)

    def _in_own_basis(self, vectors: Value) -> Value:
        if self._basis is None:
            return vectors
        return self._graph.MatMul(vectors, matrix(self._graph, self._basis.T))


def lookup(graph: Graph, table: np.ndarray, ids: Value, least_bits: int = 4) -> Value:
    """The float32 rows [n, size] of a table, for ids [n]."""
    return Rows(graph, table, ids, least_bits).vectors()


def matrix(graph: Graph, kernel: np.ndarray) -> Value:
    """A kernel [inputs, units]. It is stored in bytes, which a runtime widens once, as it loads."""
    if graph.bits not in _PACKINGS:
        return graph.constant(kernel)
    factors, scales = _columns(kernel, 127)
    return graph.Mul(graph.Cast(factors, to=FLOAT), scales)


def int8_product(graph: Graph, inputs: Value, kernel: np.ndarray) -> Value:
    """`inputs @ kernel`. The whole batch shares one step, so a row's result depends on the rest."""
    levels, step, zero = graph.DynamicQuantizeLinear(inputs, results=3)
    factors, scales = _columns(kernel, _LARGEST_FACTOR)
    sums = graph.Cast(graph.MatMulInteger(levels, factors, zero), to=FLOAT)
    return graph.Mul(sums, graph.Mul(step, scales))


def _columns(kernel: np.ndarray, largest: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers up to `largest`, and the scale of each column."""
    scales = _nonzero(np.abs(kernel).max(axis=0) / largest)
    return np.rint(kernel / scales).astype(np.int8), scales


def _rounded(rows: np.ndarray, base: int, carry: np.ndarray | None) -> tuple[np.ndarray, ...]:
    """Each number's level, from 0 to `base`, and each row's step [n, 1]."""
    zero = base // 2

    def nearest(numbers: np.ndarray) -> np.ndarray:
        return np.rint(numbers).clip(-zero, zero - 1)

    # One level more lies below zero than above, so a step's sign puts the largest number there.
    largest = np.take_along_axis(rows, np.abs(rows).argmax(axis=1, keepdims=True), axis=1)
    tried = np.stack([_nonzero(-clip * largest / zero) for clip in _CLIPS])
    errors = np.square(nearest(rows / tried) * tried - rows).sum(axis=2)
    steps = tried[errors.argmin(axis=0), np.arange(len(rows))]
    columns = (rows / steps).T.copy()
    if carry is not None:
        lost = np.zeros_like(columns)
        for place, column in enumerate(columns):
            column -= carry[:place, place] @ lost[:place]
            lost[place] = column - nearest(column)
    return (nearest(columns.T) + zero).astype(np.uint16), steps


def _carry(kernel: np.ndarray) -> np.ndarray:
    """How much of each column's rounding error each later column makes up for, as in GPTQ."""
    products = kernel @ kernel.T
    products += _nonzero(_DAMPING * products.diagonal().mean()) * np.eye(len(kernel))
    factor = np.linalg.cholesky(np.linalg.inv(products), upper=True)
    return factor / factor.diagonal()[:, None]


def _packed(levels: np.ndarray, base: int, count: int) -> np.ndarray:
    """A row is cut into `count` runs. The first makes each word's lowest digit, and so on."""
    width = math.ceil(levels.shape[1] / count)
    padded = np.pad(levels, [(0, 0), (0, width * count - levels.shape[1])])
    words = np.zeros((len(levels), width), np.uint16)
    for place, run in enumerate(np.split(padded, count, axis=1)):
        words += run * base**place
    return words


def _unpacked(graph: Graph, words: Value, base: int, count: int, size: int) -> Value:
    """ONNX Runtime divides floats much sooner than it shifts bits, and these are exact."""
    rest, digits = graph.Cast(words, to=FLOAT), []
    for _ in range(count - 1):
        higher = graph.Floor(graph.Div(rest, float(base)))
        digits.append(graph.Sub(rest, graph.Mul(higher, float(base))))
        rest = higher
    levels = graph.Concat(*digits, rest, axis=1)
    return graph.Slice(levels, [0], [size], [1]) if size % count else levels


def _nonzero(scales: np.ndarray) -> np.ndarray:
    return np.where(scales == 0, 1, scales).astype(np.float32)
