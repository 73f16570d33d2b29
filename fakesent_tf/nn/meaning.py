"""The part of a student's vector that lies in its teacher's space."""

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.nn.encoder import States
from fakesent_tf.nn.recurrent import uniform
from fakesent_tf.nn.text.ragged import distinct_pairs, owners
from fakesent_tf.nn.token_tables import gather_rows
from fakesent_tf.nn.weights import copy_rows, copy_weights

# Adam moves every weight at one rate, so these scales set how fast each part learns.
ROW_LENGTH = 6.0  # The table's rows start with this mean length.
INPUT_SCALE, OUTPUT_SCALE = 2.25, 0.006
_HIDDEN_UNITS, _HIDDEN_RANGE = 512, 0.44


class Meaning(keras.Layer):
    """The sum of the tokens' rows, each gated by its state, plus a learned correction of that sum.

    The gate and the correction start at nothing, so an untrained student is its table alone.
    """

    def __init__(self, tokens: int, state_size: int, size: int) -> None:
        super().__init__(name="meaning", dtype="float32")
        self.size = size
        self.table = self.add_weight(shape=(tokens, size), initializer="zeros", name="table")
        self.gate = _dense(state_size, 1)
        self.hidden = _dense(size, _HIDDEN_UNITS)
        self.correction = _dense(_HIDDEN_UNITS + state_size, size)
        self.built = True

    def initialize(self, random: np.random.Generator) -> None:
        for weight in self.weights:
            weight.assign(tf.zeros(weight.shape))
        self.table.assign(uniform(self.table.shape, random))
        self.hidden.kernel.assign(uniform(self.hidden.kernel.shape, random, _HIDDEN_RANGE))

    def copy_from(self, other: "Meaning", other_tokens: np.ndarray, tokens: np.ndarray) -> None:
        """Tokens that `other` lacks get rows of zeros."""
        self.table.assign(np.zeros(self.table.shape, np.float32))
        copy_rows(other.table, other_tokens, self.table, tokens)
        copy_weights(other.gate, self.gate)
        copy_weights(other.hidden, self.hidden)
        copy_weights(other.correction, self.correction)

    def gates(self, states: list[States]) -> tf.Tensor:
        """Each token's state times the gate's kernel [all the tokens]."""
        halves = zip(states, tf.split(self.gate.kernel.value, len(states)), strict=True)
        return tf.add_n([half.of_tokens(kernel) for half, kernel in halves])[:, 0]

    def vectors(self, ids: tf.RaggedTensor, gates: tf.Tensor, pooled: tf.Tensor) -> tf.Tensor:
        """Unit vectors [batch, size].

        Args:
          ids: [batch, (time)], with no empty row.
          gates: Those tokens' `gates` [all the tokens].
          pooled: [batch, state size]
        """
        weights = 2 * tf.sigmoid(gates + self.gate.bias.value)
        bag = _sum_once_each(ids, weights, self.table)
        bag = tf.math.l2_normalize(bag, axis=1)
        # Scaling each product before its bias keeps oneDNN from fusing the two, which takes about
        # twice as long for one row.
        hidden = tf.nn.relu(INPUT_SCALE * (bag @ self.hidden.kernel.value) + self.hidden.bias.value)
        change = OUTPUT_SCALE * (tf.concat([hidden, pooled], axis=1) @ self.correction.kernel.value)
        return tf.math.l2_normalize(
            bag + change + OUTPUT_SCALE * self.correction.bias.value, axis=1
        )


def _sum_once_each(ids: tf.RaggedTensor, weights: tf.Tensor, table: keras.Variable) -> tf.Tensor:
    """Each row's weighted sum of its tokens' vectors, where a token that repeats counts once."""
    distinct, symbols = tf.unique(ids.values)
    _, places, counts = distinct_pairs(ids, symbols)
    uses = tf.SparseTensor(
        tf.stack([tf.cast(owners(ids), tf.int64), tf.cast(symbols, tf.int64)], axis=1),
        weights / tf.cast(tf.gather(counts, places), tf.float32),
        tf.stack([ids.nrows(tf.int64), tf.size(distinct, tf.int64)]),
    )
    return tf.sparse.sparse_dense_matmul(uses, gather_rows(table, distinct))


def _dense(inputs: int, units: int) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, kernel_initializer="zeros", dtype="float32")
    layer.build((None, inputs))
    return layer
