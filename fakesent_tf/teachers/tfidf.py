"""scikit-learn's TF-IDF of word and character n-grams, on text as our tokenizer spells it."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from fakesent_tf.core.arrays import batched
from fakesent_tf.core.settings import Casing
from fakesent_tf.nn.text.tokenizer import (
    CHARACTER_WIDTHS,
    WORD_WIDTHS,
    normalize_start,
    space_words,
)

_MOST_CHARACTERS = 10_000_000  # Fitting a classifier to these takes about 2 GB.


def affordable(texts: Sequence[str]) -> int:
    """How many of the first texts to fit to."""
    return max(1, int(np.searchsorted(np.cumsum([*map(len, texts)]), _MOST_CHARACTERS)))


class Tfidf:
    """Each of the two kinds has unit length, and at most half of `most_features`."""

    def __init__(self, casing: Casing, max_tokens: int, most_features: int) -> None:
        self._reading = casing, max_tokens
        shared = {
            "lowercase": False,
            "sublinear_tf": True,
            "max_features": most_features // 2,
            "dtype": np.float32,
        }
        self.kinds = (
            TfidfVectorizer(token_pattern=r"\S+", ngram_range=WORD_WIDTHS, **shared),
            TfidfVectorizer(analyzer="char_wb", ngram_range=CHARACTER_WIDTHS, **shared),
        )

    def fit_transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        pairs = zip(self.kinds, self._spellings(texts), strict=True)
        return sparse.hstack([kind.fit_transform(spelled) for kind, spelled in pairs], "csr")

    def transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        pairs = zip(self.kinds, self._spellings(texts), strict=True)
        return sparse.hstack([kind.transform(spelled) for kind, spelled in pairs], "csr")

    def _spellings(self, texts: Sequence[str]) -> tuple[list[str], list[str]]:
        """Characters come from the text as it is spaced, so that they span Thai's letters too."""
        words: list[str] = []
        characters: list[str] = []
        for batch in batched(texts, 4_096):
            normal = normalize_start(tf.constant(batch), *self._reading)
            words += map(bytes.decode, space_words(normal).numpy())
            characters += map(bytes.decode, normal.numpy())
        return words, characters
