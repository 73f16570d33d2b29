"""The decoders' output layer, with a sampled loss for training."""

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import END, UNKNOWN
from fakesent_tf.nn.recurrent import uniform
from fakesent_tf.nn.token_tables import gather_rows

_OTHER = 1  # The unknown token's class.


class TokenSoftmax(keras.Layer):
    """Predicts the corpus's commonest tokens.

    The classes are the end token, the unknown token, and then the rest by falling frequency. The
    unknown token stands for all the tokens that have no class.
    """

    def __init__(self, classes: int, units: int) -> None:
        super().__init__(dtype="float32")
        self.classes = classes
        # A row a class, so that the gradient of a sampled loss is sparse.
        self.kernel = self.add_weight(shape=(classes, units), initializer="zeros", name="kernel")
        self.bias = self.add_weight(shape=(classes,), initializer="zeros", name="bias")
        self.tokens = self.add_weight(
            shape=(classes,), initializer="zeros", dtype="int64", trainable=False, name="tokens"
        )
        self.built = True

    def initialize(self, random: np.random.Generator) -> None:
        self.kernel.assign(uniform(self.kernel.shape, random))
        self.bias.assign(self._log_zipf(tf.range(self.classes), 0))

    def losses(self, states: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        """The exact cross-entropy [n] of token ids [n], from `states` [n, units]."""
        return tf.nn.sparse_softmax_cross_entropy_with_logits(
            self._classes_of(targets), self._logits(states)
        )

    def sampled_losses(
        self, states: tf.Tensor, targets: tf.Tensor, count: int, seed: tf.Tensor
    ) -> tf.Tensor:
        """An estimate from `count` classes, weighted by importance (Jean et al., 2015)."""
        sampled, log_expected = self._sample(count, seed)
        true = self._classes_of(targets)
        true_logits = tf.reduce_sum(states * gather_rows(self.kernel, true), axis=1)
        true_logits += gather_rows(self.bias, true)
        others = tf.matmul(states, gather_rows(self.kernel, sampled), transpose_b=True)
        others += gather_rows(self.bias, sampled) - log_expected
        others = tf.where(true[:, None] == sampled, -1e9, others)
        logits = tf.concat([true_logits[:, None], others], axis=1)
        return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.zeros_like(true), logits)

    def likeliest(self, states: tf.Tensor) -> tf.Tensor:
        """The most probable token ids [n], the unknown token aside."""
        best = tf.argmax(self._logits(states) - 1e9 * tf.one_hot(_OTHER, self.classes), axis=1)
        return tf.cast(tf.gather(self.tokens.value, best), tf.int32)

    def _logits(self, states: tf.Tensor) -> tf.Tensor:
        return tf.matmul(states, self.kernel.value, transpose_b=True) + self.bias.value

    def _classes_of(self, ids: tf.Tensor) -> tf.Tensor:
        # `unique` numbers values by first appearance, so an id with a class gets that class.
        _, places = tf.unique(tf.concat([tf.cast(self.tokens.value, tf.int32), ids], axis=0))
        return tf.where(places < self.classes, places, _OTHER)[self.classes :]

    def _sample(self, count: int, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Classes [count], and the log of how often each is expected among them.

        Half are simply the commonest: a class that is often a target but seldom drawn would
        only ever rise. The rest are drawn by Zipf's law. TensorFlow's own sampler is stateful, so
        replicas and resumed runs would draw other classes.
        """
        sure = min(count, self.classes) // 2
        drawn = count - sure
        shares = (
            tf.range(drawn, dtype=tf.float32) + tf.random.stateless_uniform([drawn], seed)
        ) / drawn
        ranks = (sure + 1) * ((self.classes + 1) / (sure + 1)) ** shares
        rare = tf.minimum(tf.cast(ranks, tf.int32), self.classes) - 1
        return (
            tf.concat([tf.range(sure), rare], axis=0),
            tf.pad(self._log_zipf(rare, sure) + np.log(drawn), [[sure, 0]]),
        )

    def _log_zipf(self, classes: tf.Tensor, first: int) -> tf.Tensor:
        """Log probabilities under Zipf's law over the classes from `first` on."""
        ranks = tf.cast(classes + 1, tf.float32)
        return tf.math.log(tf.math.log1p(1 / ranks) / np.log((self.classes + 1) / (first + 1)))


def choose_classes(token_counts: np.ndarray, most: int) -> np.ndarray:
    """The token id of each class."""
    ranked = np.argsort(-token_counts, kind="stable")[: np.count_nonzero(token_counts)]
    return np.array([END, UNKNOWN, *ranked[ranked != UNKNOWN][:most]])
