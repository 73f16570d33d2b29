"""Chooses a multi-label classifier's thresholds on validation rows. Internal."""

import numpy as np

from fakesent_tf.inference.thresholds import Thresholds

_CANDIDATES = 40
_HALF_TRUST = 200  # With this many rows, a label goes halfway to its own best threshold.


def best_thresholds(scores: np.ndarray, truth: np.ndarray) -> Thresholds:
    """For micro-F1, from scores of any scale and true labels, both [rows, classes].

    A few rows can't choose a threshold for each label, so each stays near the best shared one.
    """
    at_least_one = needs_a_label(truth)
    # They give from a quarter as many labels as there are to twice as many.
    shares = np.minimum(np.geomspace(0.25, 2, _CANDIDATES) * truth.mean(), 1)
    candidates = np.quantile(scores, 1 - shares)
    hits, given = np.zeros((2, _CANDIDATES, truth.shape[1]))
    for number, candidate in enumerate(candidates):
        chosen = Thresholds([candidate] * truth.shape[1], at_least_one).apply(scores)
        hits[number], given[number] = (chosen & truth).sum(axis=0), chosen.sum(axis=0)
    f1 = 2 * hits.sum(axis=1) / np.maximum(given.sum(axis=1) + truth.sum(), 1)
    shared = _middle_of_best(candidates, f1)
    # Giving a label raises micro-F1 if its probability is above half of that F1.
    own = np.array([_middle_of_best(candidates, gain) for gain in (hits - given * f1.max() / 2).T])
    trust = truth.sum(axis=0) / (truth.sum(axis=0) + _HALF_TRUST)
    return Thresholds((shared + trust * (own - shared)).tolist(), at_least_one)


def needs_a_label(truth: np.ndarray) -> bool:
    """Whether nearly every row has one, so that no label is never the answer."""
    return bool(truth.any(axis=1).mean() >= 0.99)


def decided(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Predictions in the form of `truth`: classes [rows], or labels [rows, classes]."""
    if truth.ndim == 1:
        return scores.argmax(axis=1)
    return best_thresholds(scores, truth).apply(scores)


def quality(predicted: np.ndarray, truth: np.ndarray) -> float:
    """Accuracy, or for several labels micro-F1, from 0 to 1."""
    if truth.ndim == 1:
        return float(np.mean(predicted == truth))
    return float(2 * (predicted & truth).sum() / max(predicted.sum() + truth.sum(), 1))


def _middle_of_best(candidates: np.ndarray, gains: np.ndarray) -> float:
    best = candidates[gains == gains.max()]
    return float(best[len(best) // 2])
