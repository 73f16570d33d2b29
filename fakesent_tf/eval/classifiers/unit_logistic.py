"""The other rival: logistic regression on unit vectors as they are, not standardised. Internal."""

import warnings

import numpy as np
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

_COSTS = 1.0, 3.0, 10.0, 30.0, 100.0, 300.0  # scikit-learn's `C`.
_ABSENT = -20.0  # The logit of a class that the training rows lack.


def tuned_logistic(
    vectors: np.ndarray, labels: np.ndarray, classes: int, held: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Weights [dim + 1, classes], with the bias last, at the cost of least loss on `held`."""
    present = np.unique(labels)
    best, least = np.zeros((vectors.shape[1] + 1, classes), np.float32), np.inf
    best[-1] = np.where(np.isin(np.arange(classes), present), 0, _ABSENT)
    model, known = LogisticRegression(warm_start=True), np.isin(truth, present)
    shares = np.array([-0.5, 0.5] if len(present) == 2 else 1)  # Two classes share one logit.
    for cost in _COSTS if len(present) > 1 else ():
        with warnings.catch_warnings(), threadpool_limits(1):  # More threads only wait.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model.set_params(C=cost).fit(vectors, labels)
        weights = best.copy()
        weights[:, present] = np.vstack([model.coef_.T, model.intercept_]) * shares
        logs = log_softmax(held[known] @ weights[:-1] + weights[-1], axis=1)
        loss = -logs[np.arange(len(logs)), truth[known]].sum()
        if loss >= least:
            break
        best, least = weights, loss
    return best
