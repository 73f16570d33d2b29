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
        targets = truth
    else:
        known = truth < parts.shape[1]
        parts, targets = parts[known], truth[known, None] == np.arange(parts.shape[1])

    def loss(mix: np.ndarray) -> tuple[float, np.ndarray]:
        logits, strays = parts @ mix, (mix - usual) / spread
        if truth.ndim == 2:
            misfit, probabilities = sigmoid_loss(logits, targets), expit(logits)
        else:
            logs = log_softmax(logits, axis=1)
            misfit, probabilities = -logs[targets].sum(), np.exp(logs)
        slopes = np.einsum("nc,ncp->p", probabilities - targets, parts)
        return misfit + (strays**2).sum() / 2, slopes + strays / spread

    return minimize(loss, usual, jac=True, bounds=bounds).x


def best_intercepts(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """What to add to each class's logit [classes]. It stays near zero without evidence."""
    known = truth < logits.shape[1]
    logits, targets = logits[known], truth[known, None] == np.arange(logits.shape[1])

    def loss(intercepts: np.ndarray) -> tuple[float, np.ndarray]:
        logs, strays = log_softmax(logits + intercepts, axis=1), intercepts / _CLASS_SPREAD
        slopes = (np.exp(logs) - targets).sum(axis=0)
        return (strays**2).sum() / 2 - logs[targets].sum(), slopes + strays / _CLASS_SPREAD

    return minimize(loss, np.zeros(logits.shape[1]), jac=True, method="L-BFGS-B").x


def stacked(logits: Sequence[np.ndarray], multilabel: bool) -> np.ndarray:
    """As `best_mix` takes them."""
    return np.stack([*logits, np.ones_like(logits[0])] if multilabel else logits, axis=2)
