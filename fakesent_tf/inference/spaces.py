"""Tells whether two encoders' vectors can be compared with each other."""

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.forks import dot_products

_LEAST_COSINE = 0.3  # Unrelated spaces have about 0. It decides where the texts are few or alike.
_LEAST_WINS = 0.9  # Chance is a half.


def same_space(these: np.ndarray, those: np.ndarray) -> bool:
    """Whether two sets of vectors [texts, dim] are of the same texts, in one space.

    A text's two vectors must be nearer than those of different texts. No fixed cosine can tell,
    since some models give 0.7 to any two texts.
    """
    if these.shape != those.shape:
        return False
    cosines = dot_products(*(unit_length(side.astype(np.float32)) for side in (these, those)))
    matched = cosines.diagonal()
    wins = matched[:, None] >= cosines - 1e-4
    return bool(matched.mean() > _LEAST_COSINE and wins.mean() >= _LEAST_WINS)
