"""A scikit-learn transformer from sentences to their vectors."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from fakesent_tf.model import Model, load


class SentenceVectorizer(TransformerMixin, BaseEstimator):
    """`model` is a `Model`, or what `load` takes. Fitting only loads it: the encoder stays frozen.

    A fitted vectorizer pickles with its weights, so it no longer needs the model's files.

    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.pipeline import make_pipeline
    >>> pipeline = make_pipeline(fakesent_tf.SentenceVectorizer("runs/drop"), LogisticRegression())
    >>> pipeline.fit(["An old fox.", "Two boats."], ["animal", "thing"]).predict(["Two boats."])
    array(['thing'], dtype='<U6')
    """

    def __init__(self, model: Any, normalize: bool = False) -> None:
        self.model = model
        self.normalize = normalize

    def fit(self, X: Any = None, y: Any = None) -> "SentenceVectorizer":
        self.model_ = self.model if isinstance(self.model, Model) else load(self.model)
        return self

    def transform(self, X: Any) -> np.ndarray:
        if getattr(X, "ndim", 1) == 2 and X.shape[1] == 1:  # As a ColumnTransformer passes it.
            X = np.asarray(X)[:, 0]
        return self._fitted().encode(X, self.normalize)

    def set_params(self, **params: Any) -> "SentenceVectorizer":
        if "model" in params and hasattr(self, "model_"):
            del self.model_
        return super().set_params(**params)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"sentence{place}" for place in range(self._fitted().dim)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _fitted(self) -> Model:
        return self.model_ if hasattr(self, "model_") else self.fit().model_
