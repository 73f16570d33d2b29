"""FarmHash's Fingerprint64 in ONNX operators, since a classifier knows its n-grams only by that.

The names follow `farmhashna::Hash64` in Google's reference code.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import onnx

from fakesent_tf.nn.onnx.graph import INT64, Graph, Value

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_SEED, _BLOCK = 81, 64


@dataclass(frozen=True)
class _Numbers:
    """Unsigned 64-bit numbers. They are held as int64, for which runtimes have more operators."""

    graph: Graph
    value: Value

    def __add__(self, other: Self | int) -> "_Numbers":
        return self._apply("Add", other)

    def __mul__(self, other: Self | int) -> "_Numbers":
        return self._apply("Mul", other)

    def __xor__(self, other: Self | int) -> "_Numbers":
        return self._apply("BitwiseXor", other)

    def __and__(self, other: Self | int) -> "_Numbers":
        return self._apply("BitwiseAnd", other)

    def __rshift__(self, bits: int) -> "_Numbers":
        unsigned = self.graph.Cast(self.value, to=onnx.TensorProto.UINT64)
        shifted = self.graph.BitShift(unsigned, np.uint64(bits), direction="RIGHT")
        return _Numbers(self.graph, self.graph.Cast(shifted, to=INT64))

    def rotated(self, bits: int) -> "_Numbers":
        return (self >> bits) + self * 2 ** (64 - bits)

    def mixed(self) -> "_Numbers":
        return self ^ (self >> 47)

    def _apply(self, operator: str, other: Self | int) -> "_Numbers":
        operand = np.uint64(other % 2**64).view(np.int64) if isinstance(other, int) else other.value
        return _Numbers(self.graph, self.graph.node(operator, self.value, operand))


@dataclass(frozen=True)
class _Strings:
    """`words[size]` holds, for each place of the bytes, the number that `size` of them spell."""

    words: dict[int, Value]
    start: _Numbers
    length: _Numbers

    def fetch(self, offset: _Numbers | int, size: int = 8) -> _Numbers:
        graph, places = self.start.graph, self.start if offset == 0 else self.start + offset
        return _Numbers(graph, graph.GatherElements(self.words[size], places.value))

    def from_end(self, offset: int, size: int = 8) -> _Numbers:
        return self.fetch(self.length + -offset, size)

    def at(self, offset: _Numbers) -> "_Strings":
        return _Strings(self.words, self.start + offset, self.length)


def fingerprints(graph: Graph, data: Value, starts: Value, lengths: Value) -> Value:
    """The int64 hashes [n] of n strings, none empty, that lie anywhere in the bytes `data`."""
    words = {1: data}
    for size in 1, 2, 4:
        following = graph.Pad(words[size], [-size, size])
        words[2 * size] = graph.Add(words[size], graph.Mul(following, 256**size))
    cases = {1: _hash_1_to_3, 4: _hash_4_to_7, 8: _hash_8_to_16, 17: _hash_17_to_32}
    cases |= {33: _hash_33_to_64, 65: _hash_longer}
    case_of_length = np.searchsorted([*cases], np.arange(max(cases) + 1), side="right") - 1
    case_of_string = graph.GatherElements(case_of_length, graph.Min(lengths, max(cases)))
    hashes = lengths  # Each is replaced.
    for number, case in enumerate(cases.values()):
        places = graph.places(graph.Equal(case_of_string, number))
        hashes = _with_case(graph, hashes, places, case, words, starts, lengths)
    return hashes


def _with_case(
    graph: Graph,
    hashes: Value,
    places: Value,
    case: Callable[[_Strings], _Numbers],
    words: dict[int, Value],
    *spans: Value,
) -> Value:
    """Most texts have no string of the longer cases, and then skip their many operators."""

    def filled() -> list[Value]:
        chosen = (_Numbers(graph, graph.GatherElements(part, places)) for part in spans)
        return [graph.ScatterElements(hashes, places, case(_Strings(words, *chosen)).value)]

    return graph.If(
        graph.Greater(graph.Size(places), 0),
        then_branch=graph.body(filled, gives=INT64),
        else_branch=graph.body(lambda: [graph.Identity(hashes)], gives=INT64),
    )


def _hash_1_to_3(s: _Strings) -> _Numbers:
    y = s.fetch(0, size=1) + s.fetch(s.length >> 1, size=1) * 256
    z = s.length + s.from_end(1, size=1) * 4
    return (y * _K2 ^ z * _K0).mixed() * _K2


def _hash_4_to_7(s: _Strings) -> _Numbers:
    return _hash_pair(s.length + s.fetch(0, size=4) * 8, s.from_end(4, size=4), s.length * 2 + _K2)


def _hash_8_to_16(s: _Strings) -> _Numbers:
    mul = s.length * 2 + _K2
    a, b = s.fetch(0) + _K2, s.from_end(8)
    return _hash_pair(b.rotated(37) * mul + a, (a.rotated(25) + b) * mul, mul)


def _hash_17_to_32(s: _Strings) -> _Numbers:
    mul = s.length * 2 + _K2
    a, b, c, d = s.fetch(0) * _K1, s.fetch(8), s.from_end(8) * mul, s.from_end(16) * _K2
    return _hash_pair((a + b).rotated(43) + c.rotated(30) + d, a + (b + _K2).rotated(18) + c, mul)


def _hash_33_to_64(s: _Strings) -> _Numbers:
    mul = s.length * 2 + _K2
    a, b, c, d = s.fetch(0) * _K2, s.fetch(8), s.from_end(8) * mul, s.from_end(16) * _K2
    y = (a + b).rotated(43) + c.rotated(30) + d
    z = _hash_pair(y, a + (b + _K2).rotated(18) + c, mul)
    e, f = s.fetch(16) * mul, s.fetch(24)
    g, h = (y + s.from_end(32)) * mul, (z + s.from_end(24)) * mul
    return _hash_pair((e + f).rotated(43) + g.rotated(30) + h, e + (f + a).rotated(18) + g, mul)


def _hash_longer(s: _Strings) -> _Numbers:
    graph, zero = s.start.graph, s.length * 0
    whole_blocks = (s.length + -1) & -_BLOCK  # In bytes. The last block is taken from the end.

    def take_a_block(*values: Value) -> list[Value]:
        *old, offset = values
        is_inside = graph.Less(offset, whole_blocks.value)
        block = s.at(_Numbers(graph, graph.Where(is_inside, offset, 0)))
        new = _round(block, [_Numbers(graph, value) for value in old], _K1, 1)
        return [graph.Where(is_inside, now.value, then) for now, then in zip(new, old, strict=True)]

    y = zero + (_SEED * _K1 + 113)
    first = [s.fetch(0) + _SEED * _K2, y, (y * _K2 + 113).mixed() * _K2, zero, zero, zero, zero]
    state = graph.Scan(
        *(part.value for part in first),
        graph.Range(0, graph.ReduceMax(whole_blocks.value, keepdims=0), _BLOCK),
        body=graph.body(take_a_block, *[INT64] * (len(first) + 1), gives=INT64),
        num_scan_inputs=1,
        results=len(first),
    )
    x, y, z, v1, v2, w1, w2 = (_Numbers(graph, value) for value in state)
    mul = (z & 0xFF) * 2 + _K1
    w1 += (s.length + -1) & (_BLOCK - 1)
    v1 += w1
    w1 += v1
    x, y, z, v1, v2, w1, w2 = _round(s.at(s.length + -_BLOCK), [x, y, z, v1, v2, w1, w2], mul, 9)
    left = _hash_pair(v1, w1, mul) + y.mixed() * _K0 + z
    return _hash_pair(left, _hash_pair(v2, w2, mul) + x, mul)


def _round(s: _Strings, state: list[_Numbers], mul: _Numbers | int, weight: int) -> list[_Numbers]:
    x, y, z, v1, v2, w1, w2 = state
    words = [s.fetch(offset) for offset in range(0, _BLOCK, 8)]
    x = (x + y + v1 + words[1]).rotated(37) * mul ^ w2 * weight
    y = (y + v2 + words[6]).rotated(42) * mul + v1 * weight + words[5]
    z = (z + w1).rotated(33) * mul
    v = _weak_hash(words[:4], v2 * mul, x + w1)
    w = _weak_hash(words[4:], z + w2, y + words[2])
    return [z, y, x, *v, *w]


def _weak_hash(words: list[_Numbers], a: _Numbers, b: _Numbers) -> tuple[_Numbers, _Numbers]:
    w, x, y, z = words
    c = a + w
    a = c + x + y
    return a + z, (b + c + z).rotated(21) + a.rotated(44) + c


def _hash_pair(u: _Numbers, v: _Numbers, mul: _Numbers) -> _Numbers:
    a = ((u ^ v) * mul).mixed()
    return ((v ^ a) * mul).mixed() * mul
