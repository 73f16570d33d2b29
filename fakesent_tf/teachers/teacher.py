"""What every kind of teacher becomes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fakesent_tf.support.arrays import unit_length
from fakesent_tf.support.errors import FakesentError, InputError

Embed = Callable[[list[str]], Any]  # To anything that NumPy reads as [sentences, dim].
_SAMPLES = ["A first sentence.", "Another one, which is longer than that.", "word"]


@dataclass(frozen=True)
class Teacher:
    name: str
    embed: Embed
    pieces: str | None = None  # A --word_vectors that gives its own WordPiece table, if it has one.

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
                f"an array of numbers [{len(texts)}, dim], with a dim of 2 or more."
            )
        if not (finite := np.isfinite(vectors).all(axis=1)).all():
            raise InputError(
                f"The teacher {self.name} gave NaN or infinity for {texts[finite.argmin()]!r:.80}. "
                "It must give finite numbers for any text or word: zeros, if it knows none of it."
            )
        return unit_length(vectors).astype(np.float16)

    @cached_property
    def dim(self) -> int:
        return self(list(_SAMPLES)).shape[1]
