"""Runs a backend, and tells the user once what it couldn't read."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.messages import warn
from fakesent_tf.inference.backend import EMBED, Backend, Coverage, Outputs
from fakesent_tf.inference.long_texts import whole_scores, whole_vectors

_UNREADABLE = 0.2  # From this share of unknown tokens, a vector says little about its text.
_MANY = 0.1  # Of the texts.


class Predictor:
    def __init__(self, backend: Backend) -> None:
        self.backend, self.info = backend, backend.info
        self._counts: Counter[str] = Counter()
        self._warned: set[str] = set()
        self._open_jobs = 0

    def run(self, signature: str, texts: list[str]) -> Outputs:
        outputs, coverage = self.backend.run(signature, texts)
        self._count(coverage)
        return outputs

    def vectors(self, texts: list[str]) -> np.ndarray:
        """[texts, dim], each of a whole text, however long."""
        vectors, coverage = whole_vectors(self.backend, EMBED, texts)
        self._count(coverage)
        return vectors

    def scores(self, texts: list[str]) -> np.ndarray:
        """[texts], each of a whole text, however long."""
        scores, coverage = whole_scores(self.backend, texts)
        self._count(coverage)
        return scores

    def unit_vectors(self, texts: list[str], counted: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """[texts, dim], and whether the model can read each text."""
        vectors, coverage = whole_vectors(self.backend, EMBED, texts)
        if counted:
            self._count(coverage)
        return unit_length(vectors), coverage.unknown < _UNREADABLE

    @contextmanager
    def one_job(self) -> Iterator[None]:
        """Holds the warnings back until the block ends, so that they count all its texts."""
        self._open_jobs += 1
        try:
            yield
        finally:
            self._open_jobs -= 1
        self._warn()

    def _count(self, coverage: Coverage) -> None:
        self._counts["texts"] += len(coverage.clipped)
        self._counts["clipped"] += int(np.count_nonzero(coverage.clipped))
        self._counts["unreadable"] += int(np.count_nonzero(coverage.unknown >= _UNREADABLE))
        self._warn()

    def _warn(self) -> None:
        if self._open_jobs:
            return
        counts = self._counts
        if counts["clipped"] and "clipped" not in self._warned:
            self._warned.add("clipped")
            warn(
                f"{counts['clipped']:,} text(s) were clipped to their first "
                f"{self.info.max_tokens:,} tokens. Split long texts, or train a model with a "
                "higher --max_tokens."
            )
        if counts["unreadable"] > _MANY * counts["texts"] and "unreadable" not in self._warned:
            self._warned.add("unreadable")
            warn(
                f"In {counts['unreadable']:,} of {counts['texts']:,} text(s), a fifth or more of "
                "the tokens are unknown to this model, so their results say little. Train a "
                "model on text like theirs."
            )
