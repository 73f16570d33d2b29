"""Which of its labels a multi-label classifier gives a text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Thresholds(NamedTuple):
    values: Sequence[float]  # One for each class.
    at_least_one: bool  # Whether a text that reaches none of them still gets its best label.

    def apply(self, scores: np.ndarray) -> np.ndarray:
        """From scores [texts, classes] to whether each text has each label."""
        chosen = scores >= np.asarray(self.values, scores.dtype)
        if self.at_least_one:
            chosen[np.arange(len(scores)), scores.argmax(axis=1)] |= ~chosen.any(axis=1)
        return chosen
