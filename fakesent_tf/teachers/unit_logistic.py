"""Logistic regression on unit vectors as they are, not standardised."""

import warnings

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

_C_VALUES = 1.0, 3.0, 10.0, 30.0, 100.0, 300.0
_ABSENT = -20.0  # The logit of a class that the training rows lack.


def tuned_logistic(
    vectors: np.ndarray, labels: np.ndarray, classes: int, held: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Weights [dim + 1, classes], with the bias last, at the C of least loss on `held`.

    `labels` and `truth` are classes [rows], or for several labels a row bool [rows, classes].
    """
    if labels.ndim == 2:
        return _one_against_the_rest(vectors, labels, held, truth)
    present = np.unique(labels)
    best, least = np.zeros((vectors.shape[1] + 1, classes), np.float32), np.inf
    best[-1] = np.where(np.isin(np.arange(classes), present), 0, _ABSENT)
    model, known = LogisticRegression(warm_start=True), np.isin(truth, present)
    shares = np.array([-0.5, 0.5] if len(present) == 2 else 1)  # Two classes share one logit.
    for c in _C_VALUES if len(present) > 1 else ():
        with warnings.catch_warnings(), threadpool_limits(1):  # More threads only wait.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.set_params(C=c).fit(vectors, labels)
        weights = best.copy()
        weights[:, present] = np.vstack([model.coef_.T, model.intercept_]) * shares
        logs = log_softmax(held[known] @ weights[:-1] + weights[-1], axis=1)
        loss = -logs[np.arange(len(logs)), truth[known]].sum()
        if loss >= least:
            break
        best, least = weights, loss
    return best


def _one_against_the_rest(
    vectors: np.ndarray, labels: np.ndarray, held: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """All the labels' regressions share each pass over the vectors, which is many times quicker."""
    mean, shape = vectors.mean(axis=0), (vectors.shape[1] + 1, labels.shape[1])
    # L-BFGS needs few steps once the features are centred and the bias is on their scale.
    scale = float(vectors.std(axis=0).mean()) * 3 or 1.0
    features = np.pad(vectors - mean, [(0, 0), (0, 1)], constant_values=scale).astype(np.float32)

    def penalised_loss(flat: np.ndarray, c: float) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)
        logits = features @ weights.astype(np.float32)
        decay = np.pad(weights[:-1], [(0, 1), (0, 0)]) / c
        loss = sigmoid_loss(logits, labels) + (decay * weights).sum() / 2
        return loss, (features.T @ (expit(logits) - labels) + decay).ravel()

    flat, best, least = np.zeros(shape).ravel(), np.zeros(shape), np.inf
    for c in _C_VALUES:
        options = {"maxiter": 100, "ftol": 1e-6}
        with threadpool_limits(1):
            flat = minimize(penalised_loss, flat, (c,), "L-BFGS-B", True, options=options).x
        kernel, bias = np.split(flat.reshape(shape), [-1])
        weights = np.vstack([kernel, scale * bias - mean @ kernel])
        loss = sigmoid_loss(held @ weights[:-1] + weights[-1], truth)
        if loss >= least:
            break
        best, least = weights, loss
    return best.astype(np.float32)


def sigmoid_loss(logits: np.ndarray, truth: np.ndarray) -> float:
    """The summed cross-entropy of labels that each may or may not apply."""
    softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
    return float((softplus - logits * truth).sum(dtype=float))
