"""How much a text looks like a classifier's training rows, which a few centres sum up."""

import math
import warnings

import keras
import numpy as np
import tensorflow as tf
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS, UNKNOWN
from fakesent_tf.nn.onnx.encoding import Text
from fakesent_tf.nn.onnx.graph import Graph, Value
from fakesent_tf.nn.onnx.quantized import matrix

_A_CLASS, _FEWEST, _MOST = 2, 256, 2_048  # More centres tell off-topic text no better.
FEWEST_ROWS, MOST_ROWS = 4, 48  # For each centre.
_QUANTILES, _LEAST_SPREAD = 200, 0.02
# Both are in standard deviations of held-out rows' similarities. A row whose score is within the
# ramp of a text's counts in part, so that rounding moves the familiarity little.
_CONFIDENCE_WEIGHT, _RAMP = 0.3, 0.25


def centre_count(rows: int, classes: int) -> int:
    return max(1, min(max(_A_CLASS * classes, _FEWEST), _MOST, rows // FEWEST_ROWS))


def mostly_known(ids: tf.RaggedTensor) -> tf.Tensor:
    """1 where over half of a text's tokens are known, and else 0 [batch].

    Training shows a student few unknown tokens, so their vectors could lie near any centre.
    """
    known = tf.reduce_sum(tf.cast(tf.not_equal(ids, UNKNOWN), tf.int64), axis=1)
    return tf.cast(2 * known > ids.row_lengths(), tf.float32)


def mostly_known_in_graph(graph: Graph, text: Text) -> Value:
    """As `mostly_known`. A known token has one vote for, and an unknown one has one against."""
    votes = [-1.0 if token == UNKNOWN else 0.0 for token in range(len(SPECIAL_TOKENS))] + [1.0]
    of_tokens = graph.Gather(votes, graph.Min(text.ids, len(SPECIAL_TOKENS)))
    return graph.Clip(graph.ReduceSum(of_tokens, [1], keepdims=0), 0.0, 1.0)


class Familiarity(keras.Layer):
    """The share of held-out rows whose score is lower than a text's.

    The score is the cosine with the nearest centre, plus some of the best logit's lead over the
    mean logit. Unlike a probability, that lead doesn't saturate. It counts for more among many
    classes, since an off-topic text seldom fits one of those well.
    """

    def __init__(self, centres: int, size: int, classes: int) -> None:
        super().__init__(dtype="float32")
        self._lead_weight = _CONFIDENCE_WEIGHT * math.log2(classes)
        frozen = {"initializer": "ones", "trainable": False}
        self.centres = self.add_weight(shape=(centres, size), name="centres", **frozen)
        self.quantiles = self.add_weight(shape=(_QUANTILES,), name="quantiles", **frozen)
        self.spread = self.add_weight(shape=(), name="spread", **frozen)
        self.built = True

    def fit_centres(self, vectors: np.ndarray) -> None:
        """From the unit vectors of training rows."""
        means = KMeans(self.centres.shape[0], init="random", n_init=1, max_iter=15, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Rows may repeat.
            self.centres.assign(unit_length(means.fit(vectors).cluster_centers_))

    def calibrate(self, similarity: np.ndarray, logits: np.ndarray) -> None:
        """From the results for held-out rows."""
        self.spread.assign(max(similarity.std(), _LEAST_SPREAD))
        scores = self._scores(tf.constant(similarity), tf.constant(logits, tf.float32))
        self.quantiles.assign(np.quantile(scores, np.arange(0.5, _QUANTILES) / _QUANTILES))

    def similarity(self, vectors: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(tf.matmul(vectors, self.centres.value, transpose_b=True), axis=1)

    def shares(self, similarity: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        leads = self._scores(similarity, logits)[:, None] - self.quantiles.value
        return tf.reduce_mean(tf.clip_by_value(leads / _RAMP + 0.5, 0, 1), axis=1)

    def in_graph(self, graph: Graph, vectors: Value, logits: Value) -> Value:
        """The `shares` of unit vectors [batch, size] and their logits."""
        centres = self.centres.numpy().T / self.spread.numpy()
        nearest = graph.ReduceMax(graph.MatMul(vectors, matrix(graph, centres)), [1])
        lead = graph.Sub(graph.ReduceMax(logits, [1]), graph.ReduceMean(logits, [1]))
        scores = graph.Add(nearest, graph.Mul(lead, self._lead_weight))
        ramps = graph.HardSigmoid(graph.Sub(scores, self.quantiles.numpy()), alpha=1 / _RAMP)
        return graph.ReduceMean(ramps, [1], keepdims=0)

    def _scores(self, similarity: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
        lead = tf.reduce_max(logits, axis=1) - tf.reduce_mean(logits, axis=1)
        return similarity / self.spread.value + self._lead_weight * lead
