"""What every kind of teacher becomes."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core.arrays import batched, unit_length
from fakesent_tf.core.cache import cache_path, store
from fakesent_tf.core.errors import FakesentError, InputError
from fakesent_tf.core.messages import Progress, duration

Embed = Callable[[list[str]], Any]  # To anything that NumPy reads as [sentences, dim].
_SAMPLES = ["A first sentence.", "Another one, which is longer than that.", "word"]
_CHUNK = 1_024


@dataclass(frozen=True)
class Teacher:
    name: str
    embed: Embed
    pieces: str | None = None  # A --word_vectors that gives its own WordPiece table, if it has one.
    vocabulary: Sequence[str] = field(default=(), repr=False)  # The word pieces of that table.
    files: Sequence[Path] = ()  # Those that it runs from, which hold its weights.

    def __call__(self, texts: list[str]) -> np.ndarray:
        """Vectors of unit length [texts, dim], in the float16 that they are stored in."""
        try:
            answer = self.embed(texts)
        except FakesentError:
            raise
        except Exception as error:
            raise InputError(
                f"The teacher {self.name} raised {error!r:.300}. Mend that, and train again: the "
                "vectors that it has given are kept."
            ) from error
        try:
            vectors = np.asarray(answer, np.float64)
        except (TypeError, ValueError, RuntimeError):
            vectors = np.zeros(())
        if vectors.ndim != 2 or len(vectors) != len(texts) or vectors.shape[1] < 2:
            gave = f"shape {list(vectors.shape)}" if vectors.ndim else f"{answer!r:.80}"
            raise InputError(
                f"The teacher {self.name} gave {gave} for {len(texts):,} sentences. It must give "
                f"an array of numbers [{len(texts)}, dim], with a dim of 2 or more. A function "
                "that gives labels goes with objective='classify' and classes=."
            )
        if not (finite := np.isfinite(vectors).all(axis=1)).all():
            raise InputError(
                f"The teacher {self.name} gave NaN or infinity for {texts[finite.argmin()]!r:.80}. "
                "It must give finite numbers for any text or word: zeros, if it knows none of it."
            )
        return unit_length(vectors).astype(np.float16)

    def with_progress(self, texts: list[str]) -> np.ndarray:
        """As a call, for many texts."""
        return in_chunks(self, texts, "Running the teacher")

    @cached_property
    def dim(self) -> int:
        return self(list(_SAMPLES)).shape[1]

    def caches(self, tokens: list[str]) -> bool:
        """Whether they are most of its own. For a few, filling the cache would be a waste."""
        own = self._own_tokens
        return bool(self.files) and 2 * len(set(own).intersection(tokens)) > len(own)

    def of_tokens(self, tokens: list[str], seconds: float = math.inf) -> np.ndarray:
        """As a call, for tokens that it `caches`. Those that are its own come from the cache.

        It keeps the whole vocabulary and nothing else, so it tells nothing of a corpus.
        Raises `TimeoutError` as soon as filling it looks set to take more than `seconds`.
        """
        own = self._own_tokens
        rows = {token: row for row, token in enumerate(dict.fromkeys([*own, *tokens]))}
        others = batched(list(rows)[len(own) :], _CHUNK)
        table = np.concatenate([*self._own_vectors(seconds), *map(self, others)])
        return table[[rows[token] for token in tokens]]

    def of_documents(self, texts: list[str]) -> np.ndarray:
        """As a call, but kept in the cache, since every evaluation on a corpus needs the same."""
        if not self.files:
            return self(texts)
        digest = hashlib.sha256(repr((self._fingerprint, texts)).encode())
        return self._cached(texts, cache_path(f"documents/{digest.hexdigest()}.npz"))

    @cached_property
    def _own_tokens(self) -> list[str]:
        return list(dict.fromkeys(piece.removeprefix("##") for piece in self.vocabulary))

    def _own_vectors(self, seconds: float) -> Iterator[np.ndarray]:
        """An int8 model's numbers depend on the rest of the batch, so the chunks never vary."""
        own, folder = self._own_tokens, cache_path(f"tokens/{self._fingerprint}")
        began = time.monotonic()
        with Progress() as progress:
            for done in range(0, len(own), _CHUNK):
                if done:
                    spent = time.monotonic() - began
                    left = spent * (len(own) - done) / done
                    if spent + left > seconds:
                        raise TimeoutError
                    status = f"{done:,} of {len(own):,} (tokens)  {duration(left)} left"
                    progress.show(f"Running the teacher: {status}", done / len(own))
                yield self._cached(own[done : done + _CHUNK], folder / f"{done}.npz")

    def _cached(self, texts: list[str], path: Path) -> np.ndarray:
        # The archive has a checksum, and reading a damaged one can raise nearly anything.
        with suppress(Exception), np.load(path) as archive:
            vectors = archive["vectors"]
            if vectors.shape == (len(texts), self.dim) and vectors.dtype == np.float16:
                return vectors
        vectors = self(texts)
        store(path, lambda partial: np.savez(partial, vectors=vectors))
        return vectors

    @cached_property
    def _fingerprint(self) -> str:
        """A few answers stand for what the files don't show: settings, runtime and hardware."""
        digest = hashlib.sha256(repr((_CHUNK, self._own_tokens)).encode())
        digest.update(self([*_SAMPLES, *self._own_tokens[::500]]).tobytes())
        for path in self.files:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def in_chunks(run: Callable[[list[str]], np.ndarray], texts: list[str], stage: str) -> np.ndarray:
    """The results of `run` for all the texts, while the time left for this `stage` is shown."""
    results, began = [], time.monotonic()
    with Progress() as progress:
        for start in range(0, len(texts), _CHUNK):
            results.append(run(texts[start : start + _CHUNK]))
            done = min(start + _CHUNK, len(texts))
            left = duration((time.monotonic() - began) * (len(texts) - done) / done)
            progress.show(f"{stage}: {done:,} of {len(texts):,}  {left} left", done / len(texts))
    return np.concatenate(results)
