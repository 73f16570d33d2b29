"""A linear classifier on tokens and pairs of tokens, for what a narrow network can't memorise.

Each token and each pair of neighbours is hashed to a bucket. A text's scores are the sum of its
buckets' rows, over the square root of its length. The start and end tokens count too.
"""

from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf
from scipy import sparse

from fakesent_tf.core.special_tokens import END, START
from fakesent_tf.nn.onnx.encoding import Text
from fakesent_tf.nn.onnx.graph import FLOAT, Graph, Value
from fakesent_tf.nn.text.ragged import between, owners

MOST_CLASSES = 32
_MOST_BUCKETS, _MOST_WEIGHTS = 2**20, 2_000_000
_MULTIPLIER = 2_654_435_761  # Knuth's prime, which spreads pairs evenly over the buckets.
_FEWEST_USES = 2


def bucket_count(classes: int, characters: int) -> int:
    """For a corpus of this length. It is odd, so that every bit of a hash counts."""
    return min(_MOST_BUCKETS, _MOST_WEIGHTS // classes, characters) | 1


class TokenPairs(keras.Layer):
    """Its weights are fitted before training, and then stay as they are."""

    def __init__(self, buckets: int, classes: int) -> None:
        super().__init__(dtype="float32")
        frozen = {"initializer": "zeros", "trainable": False}
        self.table = self.add_weight(shape=(buckets or 1, classes), name="table", **frozen)
        self.bias = self.add_weight(shape=(classes,), name="bias", **frozen)
        self.buckets, self.built = buckets, True

    def scores(self, ids: tf.RaggedTensor) -> tf.Tensor:
        """[batch, classes], from token ids [batch, (time)]."""
        rows = between(START, ids, END)
        places = _buckets(rows, self.buckets)
        weights = tf.reduce_sum(tf.gather(self.table.value, places), axis=1)
        lengths = tf.cast(rows.row_lengths(), tf.float32)[:, None]
        return tf.math.segment_sum(weights, owners(rows)) / tf.sqrt(lengths) + self.bias.value

    def in_graph(self, graph: Graph, text: Text, scale: float) -> Value:
        """The `scores` times `scale`."""
        table, ids = self.table.numpy(), text.ids
        step = np.float32(np.abs(table).max() / 127 or 1)
        if graph.bits > 8:
            step = np.float32(1)
        else:
            table = np.rint(table / step).astype(np.int8)
        before = graph.Pad(graph.Slice(ids, [0], [-1], [1]), [0, 1, 0, 0])
        pairs = graph.Add(graph.Mul(graph.Add(before, 1), _MULTIPLIER), ids)
        places = graph.Mod(graph.Concat(ids, pairs, axis=1), len(table))
        present = graph.Unsqueeze(graph.Concat(text.present, text.present, axis=1), [1])
        sums = graph.MatMul(present, graph.Cast(graph.Gather(table, places), to=FLOAT))
        lengths = graph.Unsqueeze(graph.Cast(text.lengths, to=FLOAT), [1])
        scores = graph.Div(graph.Squeeze(sums, [1]), graph.Sqrt(lengths))
        return graph.Add(graph.Mul(scores, float(scale * step)), scale * self.bias.numpy())


class PairFeatures:
    """The features that `TokenPairs` weighs, with the interface of a scikit-learn vectorizer."""

    def __init__(self, tokenize: Callable[[list[str]], tf.RaggedTensor], buckets: int) -> None:
        self._tokenize, self._buckets = tokenize, buckets

    def fit_transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        counts = self._counts(texts)
        uses = np.bincount(counts.indices, minlength=self._buckets)
        self._used = np.flatnonzero(uses >= _FEWEST_USES)
        self._idf = np.log((1 + len(texts)) / uses[self._used])
        self._idf /= np.sqrt(counts[:, self._used].power(2).dot(self._idf**2).mean())
        return counts[:, self._used] @ sparse.diags(self._idf)

    def transform(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return self._counts(texts)[:, self._used] @ sparse.diags(self._idf)

    def table(self, kernel: np.ndarray) -> np.ndarray:
        """A kernel [features, classes] as the table of a `TokenPairs`."""
        table = np.zeros((self._buckets, kernel.shape[1]), np.float32)
        table[self._used] = self._idf[:, None] * kernel
        return table

    def _counts(self, texts: Sequence[str]) -> sparse.csr_matrix:
        rows = between(START, self._tokenize(list(texts)), END)
        row_of = np.repeat(owners(rows), 2)
        values = rows.row_lengths().numpy()[row_of] ** -0.5
        places = _buckets(rows, self._buckets).numpy().ravel()
        return sparse.csr_matrix((values, (row_of, places)), (len(texts), self._buckets))


def _buckets(rows: tf.RaggedTensor, count: int) -> tf.Tensor:
    """Those of each token, and of its pair with the one before [all the tokens, 2]."""
    ids = tf.cast(rows.values, tf.int64)
    before = tf.roll(ids, 1, axis=0) * tf.cast(ids != START, tf.int64)
    return tf.stack([ids, (before + 1) * _MULTIPLIER + ids], axis=1) % count
