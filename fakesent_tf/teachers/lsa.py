"""A teacher that needs only the corpus: latent semantic analysis of its n-grams."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import orthogonal_procrustes
from sklearn.utils.extmath import randomized_svd

from fakesent_tf.core.settings import Casing
from fakesent_tf.teachers.tfidf import Tfidf, affordable

DIM = 256
_FEATURES = 100_000


class Lsa:
    """The same texts always give the same teacher, so a run that resumes fits it again."""

    def __init__(self, texts: Sequence[str], casing: Casing, max_tokens: int) -> None:
        self._tfidf = Tfidf(casing, max_tokens, _FEATURES)
        features = self._tfidf.fit_transform(texts[: affordable(texts)])
        rank = min(DIM + 1, *features.shape)
        _, sizes, axes = randomized_svd(features, rank, n_iter=2, random_state=0)
        # The first axis is what all texts share. Beyond their rank, the axes are arbitrary.
        axes = axes[1:][sizes[1:] > 1e-4 * sizes[0]]
        self._axes = np.ascontiguousarray(np.pad(axes, [(0, DIM - len(axes)), (0, 0)]).T)

    def __call__(self, texts: list[str]) -> np.ndarray:
        return self._tfidf.transform(texts) @ self._axes

    def turn_towards(self, texts: list[str], vectors: np.ndarray) -> None:
        """Rotates this space onto another's, which changes none of its cosines."""
        self._axes = self._axes @ orthogonal_procrustes(self(texts), vectors)[0]
