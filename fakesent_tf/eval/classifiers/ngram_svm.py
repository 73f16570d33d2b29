"""The rival that a careful user would build: TF-IDF and a linear SVM. Internal."""

import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from fakesent_tf.config.settings import Casing
from fakesent_tf.text.tfidf import Tfidf, affordable

COSTS = 0.03, 0.1, 0.3, 1.0, 3.0, 10.0  # scikit-learn's `C`.
_FIRST_COST = 2
_FEATURES, _WEIGHTS = (20_000, 400_000), 16_000_000  # Many classes get fewer features.


class NgramSvm:
    """`kernel` is [features, classes]. It is fitted to the first `rows` texts: all, or many."""

    def __init__(
        self,
        texts: Sequence[str],
        labels: np.ndarray,
        classes: int,
        casing: Casing,
        max_tokens: int,
    ) -> None:
        self.tfidf = Tfidf(casing, max_tokens, int(np.clip(_WEIGHTS // classes, *_FEATURES)))
        self.rows, self._classes = affordable(texts), classes
        self._features = self.tfidf.fit_transform(texts[: self.rows]).astype(float)
        self._labels = labels[: self.rows]

    def fit(self, cost: float) -> None:
        self.cost, (self.kernel, self.bias) = cost, self._weights(cost)

    def tune(self, texts: Sequence[str], labels: np.ndarray) -> np.ndarray:
        """Follows the costs for as long as accuracy on these rises, and returns its predictions."""
        features = self.tfidf.transform(texts)
        self.fit(COSTS[_FIRST_COST])
        best = self.predict(features)
        for costs in COSTS[_FIRST_COST + 1 :], COSTS[_FIRST_COST - 1 :: -1]:
            for cost in costs if self.cost == COSTS[_FIRST_COST] else ():
                kernel, bias = self._weights(cost)
                predicted = (features @ kernel + bias).argmax(axis=1)
                if (predicted == labels).sum() <= (best == labels).sum():
                    break
                self.cost, self.kernel, self.bias, best = cost, kernel, bias, predicted
        return best

    def predict(self, features: sparse.csr_matrix) -> np.ndarray:
        return (features @ self.kernel + self.bias).argmax(axis=1)

    def _weights(self, cost: float) -> tuple[np.ndarray, np.ndarray]:
        kernel = np.zeros((self._features.shape[1], self._classes), np.float32)
        bias = np.full(self._classes, -2, np.float32)  # For a class that these rows lack.
        if len(present := np.unique(self._labels)) == 1:
            bias[present] = 1
            return kernel, bias
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            svm = LinearSVC(C=cost, dual=True, tol=0.05, random_state=0)
            svm.fit(self._features, self._labels)
        signs = np.array([-1, 1] if len(present) == 2 else 1, "f4")  # Two classes share one score.
        kernel[:, present], bias[present] = svm.coef_.T.astype("f4") * signs, svm.intercept_ * signs
        return kernel, bias
