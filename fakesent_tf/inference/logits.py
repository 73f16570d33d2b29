"""Between a classifier's logits and its probabilities, both [texts, classes]."""

import numpy as np

LEAST_PROBABILITY, MOST_PROBABILITY = 1e-30, 1 - 1e-6  # Between these, logits are finite.


def probabilities_of(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    if multilabel:
        return np.exp(-np.logaddexp(0, -logits))
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def logits_of(probabilities: np.ndarray, multilabel: bool) -> np.ndarray:
    bounded = np.maximum(probabilities.astype(float), LEAST_PROBABILITY)
    if multilabel:
        return np.log(bounded) - np.log1p(-np.minimum(bounded, MOST_PROBABILITY))
    return np.log(bounded)
