"""The baseline that a careful user would build: TF-IDF and a linear SVM. Internal."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from fakesent_tf.core.settings import Casing
from fakesent_tf.inference.thresholds import Thresholds
from fakesent_tf.teachers.label_thresholds import best_thresholds, decided, quality
from fakesent_tf.teachers.tfidf import Tfidf, affordable

COSTS = 0.03, 0.1, 0.3, 1.0, 3.0, 10.0  # scikit-learn's `C`.
_FIRST_COST = 2
_FEATURES, _WEIGHTS = (20_000, 400_000), 16_000_000  # Many classes get fewer features.
_ABSENT = -2.0  # The score of a class that the rows lack.

Weights = tuple[np.ndarray, np.ndarray]  # A kernel [features, classes], and a bias [classes].


class NgramSvm:
    """It is fitted to the first `rows` texts: all, or many. `tfidf` makes their features.

    Labels, and so predictions, are classes [texts], or for several a text bool [texts, classes].
    Those need the `thresholds` that `tune` chooses.
    """

    def __init__(self, texts: Sequence[str], labels: np.ndarray, classes: int, tfidf: Any) -> None:
        self.tfidf = tfidf
        self.rows = affordable(texts)
        self._features = self.tfidf.fit_transform(texts[: self.rows]).astype(float)
        self.thresholds: Thresholds | None = None
        self._truth = one_against_the_rest(labels[: self.rows], classes)

    def fit(self, cost: float) -> None:
        self.cost, (self.kernel, self.bias) = cost, svm_weights(self._features, self._truth, cost)

    def tune(self, texts: Sequence[str], labels: np.ndarray) -> np.ndarray:
        """Follows the costs for as long as it does better on these, and returns its predictions."""
        features = self.tfidf.transform(texts)
        self.fit(COSTS[_FIRST_COST])
        best = decided(features @ self.kernel + self.bias, labels)
        for costs in COSTS[_FIRST_COST + 1 :], COSTS[_FIRST_COST - 1 :: -1]:
            for cost in costs if self.cost == COSTS[_FIRST_COST] else ():
                kernel, bias = svm_weights(self._features, self._truth, cost)
                predicted = decided(features @ kernel + bias, labels)
                if quality(predicted, labels) <= quality(best, labels):
                    break
                self.cost, self.kernel, self.bias, best = cost, kernel, bias, predicted
        if labels.ndim == 2:
            self.thresholds = best_thresholds(features @ self.kernel + self.bias, labels)
        return best

    def with_naive_bayes(self) -> Weights:
        """Other weights, of Wang and Manning's NBSVM (2012), which favours telling n-grams."""
        has = (self._features > 0).astype(np.float32)
        everywhere = np.asarray(has.sum(axis=0)).ravel()
        kernel, bias = self.kernel.copy(), self.bias.copy()
        for label, column in enumerate(self._truth.T):
            inside = has.T @ column.astype(np.float32)
            counts = np.stack([inside, everywhere - inside]) + 1
            scales = np.abs(np.subtract(*np.log(counts / counts.sum(axis=1, keepdims=True))))
            scales /= np.sqrt(np.average(scales**2, weights=everywhere)) or 1
            scaled = self._features.copy()
            scaled.data *= scales[scaled.indices]
            slopes, intercept = svm_weights(scaled, column[:, None], self.cost / 3)
            kernel[:, label], bias[label] = slopes[:, 0] * scales, intercept[0]
        return kernel, bias

    def predict(self, features: sparse.csr_matrix) -> np.ndarray:
        scores = features @ self.kernel + self.bias
        return self.thresholds.apply(scores) if self.thresholds else scores.argmax(axis=1)


def tfidf_for(classes: int, casing: Casing, max_tokens: int) -> Tfidf:
    return Tfidf(casing, max_tokens, int(np.clip(_WEIGHTS // classes, *_FEATURES)))


def one_against_the_rest(labels: np.ndarray, classes: int) -> np.ndarray:
    """bool [rows, classes], from labels in either form."""
    return labels if labels.ndim == 2 else labels[:, None] == np.arange(classes)


def svm_weights(features: sparse.csr_matrix, truth: np.ndarray, cost: float) -> Weights:
    """An SVM for each column of `truth`, which is bool [rows, classes]."""
    kernel = np.zeros((features.shape[1], truth.shape[1]), np.float32)
    bias = np.where(truth.all(axis=0), 1, _ABSENT).astype(np.float32)
    for label, column in enumerate(truth.T):
        if label and np.array_equal(column, ~truth[:, 0]):  # Two classes share one score.
            kernel[:, label], bias[label] = -kernel[:, 0], -bias[0]
        elif column.any() and not column.all():
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                svm = LinearSVC(C=cost, dual=True, tol=0.05, random_state=0).fit(features, column)
            kernel[:, label], bias[label] = svm.coef_[0], svm.intercept_[0]
    return kernel, bias
