"""Weighs the logits of several classifiers, so that held-out labels are likeliest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax

from fakesent_tf.teachers.unit_logistic import sigmoid_loss

_INTERCEPT_SPREAD, _CLASS_SPREAD = 3.0, 0.15


class Prior(NamedTuple):
    """The usual weight of each part, and how far it may stray without evidence."""

    usual: Sequence[float]
    spread: Sequence[float]


def best_mix(parts: np.ndarray, truth: np.ndarray, prior: Prior) -> np.ndarray:
    """The weights [parts] for logits [rows, classes, parts], which also set the temperature.

    For several labels a row, `truth` is bool [rows, classes], and the last part is all ones.
    """
    usual, spread = prior
    bounds: list[tuple[float | None, None]] = [(0, None)] * len(usual)
    if truth.ndim == 2:
        usual, spread, bounds = [*usual, 0], [*spread, _INTERCEPT_SPREAD], [*bounds, (None, None)]

    def loss(mix: np.ndarray) -> tuple[float, np.ndarray]:
        (misfit, slopes), strays = _cross_entropy(parts @ mix, truth), (mix - usual) / spread
        return misfit + (strays**2).sum() / 2, np.tensordot(slopes, parts, 2) + strays / spread

    return minimize(loss, usual, jac=True, bounds=bounds).x


def best_intercepts(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What to add to each class's logit [classes]. It stays near zero without evidence."""

    def loss(added: np.ndarray) -> tuple[float, np.ndarray]:
        (misfit, slopes), strays = _cross_entropy(logits + added, truth), added / _CLASS_SPREAD
        return misfit + (strays**2).sum() / 2, slopes.sum(axis=0) + strays / _CLASS_SPREAD

    return minimize(loss, np.zeros(logits.shape[1]), jac=True, method="L-BFGS-B").x


def stacked(logits: Sequence[np.ndarray], multilabel: bool) -> np.ndarray:
    """As `best_mix` takes them."""
    return np.stack([*logits, np.ones_like(logits[0])] if multilabel else logits, axis=2)


def _cross_entropy(logits: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """Its sum, and its gradient for each logit. A row of an unknown class counts for nothing."""
    if truth.ndim == 2:
        return sigmoid_loss(logits, truth), expit(logits) - truth
    logs, targets = log_softmax(logits, axis=1), truth[:, None] == np.arange(logits.shape[1])
    return -logs[targets].sum(), np.exp(logs) * targets.any(axis=1, keepdims=True) - targets
