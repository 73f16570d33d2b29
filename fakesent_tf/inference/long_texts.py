"""A graph reads only a text's first `max_tokens` tokens, so a longer text is run in passages."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fakesent_tf.core.arrays import batched
from fakesent_tf.inference.backend import Backend, Coverage

_CHARACTERS_PER_TOKEN = 8  # Few texts have more, so a longer passage is halved without a try.
_AT_ONCE = 1_024  # Passages.
_BOUNDARIES = re.compile(r"""[.!?]["'”’)]*\s+|[。！？।؟\n]\s*"""), re.compile(r"\s+")
_LEAST_SCORE = 1e-9


class Passage(NamedTuple):
    """`texts[row][start:end]`."""

    row: int
    start: int
    end: int


def whole_vectors(
    backend: Backend, signature: str, texts: list[str]
) -> tuple[np.ndarray, Coverage]:
    """[texts, dim]. A long text has the mean of its passages' vectors, weighted by their lengths.

    `signature` has one output. Nothing in the coverage is clipped.
    """
    outputs, coverage = backend.run(signature, texts)
    [vectors], unknown = outputs.values(), coverage.unknown
    if coverage.clipped.any():
        means = _Means((len(texts), vectors.shape[1] + 1))
        for passages, found, shares in _passages(backend, signature, texts, coverage.clipped):
            means.add(passages, np.column_stack([found, shares]))
        rows, values = means.result()
        vectors[rows], unknown[rows] = values[:, :-1], values[:, -1]
    return vectors, Coverage(np.zeros(len(texts), bool), unknown)


def whole_scores(backend: Backend, texts: list[str]) -> tuple[np.ndarray, Coverage]:
    """[texts]. A long text's odds of being damaged are the mean of its passages' odds.

    One passage of junk then dominates, and more passages of the same quality change nothing.
    """
    outputs, coverage = backend.run("score", texts)
    scores = outputs["probabilities"]
    if coverage.clipped.any():
        means, more = _Means((len(texts), 1)), _CHARACTERS_PER_TOKEN * backend.info.max_tokens
        for passages, alone, _ in _passages(backend, "score", texts, coverage.clipped):
            # Halving can make a passage look cut off, so it is also read with what follows it.
            windows = [texts[row][start : end + more] for row, start, end in passages]
            found = np.maximum(alone, backend.run("score", windows)[0]["probabilities"])
            means.add(passages, 1 / np.maximum(found[:, None], _LEAST_SCORE))  # 1 + the odds
        rows, values = means.result()
        scores[rows] = 1 / values[:, 0]
    return scores, Coverage(np.zeros(len(texts), bool), coverage.unknown)


class _Means:
    """For each text, the mean of its passages' values, weighted by their lengths."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self._sums, self._lengths = np.zeros(shape), np.zeros(shape[0])

    def add(self, passages: list[Passage], values: np.ndarray) -> None:
        rows, starts, ends = np.transpose(passages)
        np.add.at(self._sums, rows, values * (ends - starts)[:, None])
        np.add.at(self._lengths, rows, ends - starts)

    def result(self) -> tuple[np.ndarray, np.ndarray]:
        rows = np.flatnonzero(self._lengths)
        return rows, self._sums[rows] / self._lengths[rows, None]


def _passages(
    backend: Backend, signature: str, texts: list[str], clipped: np.ndarray
) -> Iterator[tuple[list[Passage], np.ndarray, np.ndarray]]:
    """Batches of passages that fit, with each one's output and its share of unknown tokens."""
    longest = _CHARACTERS_PER_TOKEN * backend.info.max_tokens
    too_long = [Passage(row, 0, len(texts[row])) for row in np.flatnonzero(clipped).tolist()]
    while too_long:
        parts = [part for whole in too_long for part in _halved(texts[whole.row], whole, longest)]
        too_long = []
        for batch in batched(parts, _AT_ONCE):
            outputs, coverage = backend.run(signature, [texts[row][a:b] for row, a, b in batch])
            fits = ~coverage.clipped | [end - start == 1 for _, start, end in batch]
            too_long += [batch[place] for place in np.flatnonzero(~fits)]
            if fits.any():
                [values], kept = outputs.values(), [batch[place] for place in np.flatnonzero(fits)]
                yield kept, values[fits], coverage.unknown[fits]


def _halved(text: str, passage: Passage, longest: int) -> Iterator[Passage]:
    """Halves it once or more, between sentences or words if it can. Blank parts are left out."""
    row, start, end = passage
    first, last = start + (end - start) * 9 // 20, start + (end - start) * 4 // 5
    found = (boundary.search(text, first, last) for boundary in _BOUNDARIES)
    middle = next((match.end() for match in found if match), (start + end) // 2)
    for half in Passage(row, start, middle), Passage(row, middle, end):
        if half.end - half.start > longest:
            yield from _halved(text, half, longest)
        elif text[half.start : half.end].strip():
            yield half
