"""A small BiLSTM that says whether each token is right, an error or junk, and so scores a text."""

from collections.abc import Callable
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import END, START
from fakesent_tf.nn import recurrent
from fakesent_tf.nn.cpu.scan import distinct, multiplier
from fakesent_tf.nn.encoder import run_recurrent
from fakesent_tf.nn.recurrent import Engine, glorot, uniform
from fakesent_tf.nn.text.ragged import between, leading, owners

WIDEST_ODDS = 16.0  # Log odds are clipped to this before they are pooled.
FAULT_WEIGHTS = 1.0, 4.0  # Of an error and of junk, in a text's score.
_MOST_UNITS, _WIDEST_LAYER = 192, 128
_PROJECTION_RANGE = 5.0  # Its results start with a deviation of about 1. Smaller ones learn slowly.
_FIRST_ODDS = -3.0  # About one token in twenty has each fault.
_ROW_MULTIPLE = 128  # oneDNN compiles a kernel for each new shape of product.

Lookup = Callable[[tf.Tensor], tf.Tensor]  # Ids [n] to the encoder's input vectors [n, size].


class WordScorer(keras.Layer):
    """It shares only its input vectors with the encoder, so encoding never runs it.

    Each calibration is the slope and the intercept that turn log odds into a probability's.
    """

    def __init__(self, input_size: int, encoder_units: int, max_tokens: int) -> None:
        super().__init__(name="word_scorer", dtype="float32")
        self.max_tokens = max_tokens
        units = min(2 * encoder_units, _MOST_UNITS)
        width = min(units, _WIDEST_LAYER)
        self.projection = self.add_weight(shape=(input_size, width), initializer="zeros")
        self.rnn = recurrent.Bidirectional(partial(recurrent.lstm, units))
        self.rnn.build((None, None, width))
        self.kernel = self.add_weight(shape=(4 * units + width, width), initializer="zeros")
        self.bias = self.add_weight(shape=(width,), initializer="zeros")
        self.last_kernel = self.add_weight(shape=(width, 2), initializer="zeros")
        self.last_bias = self.add_weight(shape=(2,), initializer="zeros")
        self.word_calibration = self.add_weight(shape=(2,), initializer="zeros", trainable=False)
        self.text_calibration = self.add_weight(shape=(2,), initializer="zeros", trainable=False)
        self.built = True

    def initialize(self, random: np.random.Generator) -> None:
        recurrent.initialize(self.rnn, random)
        limit = _PROJECTION_RANGE / self.projection.shape[0] ** 0.5
        self.projection.assign(uniform(self.projection.shape, random, limit))
        for kernel in self.kernel, self.last_kernel:
            kernel.assign(glorot(kernel.shape, random))
        self.bias.assign(tf.zeros(self.bias.shape))
        self.last_bias.assign([_FIRST_ODDS] * 2)
        self.word_calibration.assign([1.0, 0.0])
        self.text_calibration.assign([1.0, 0.0])

    def faults(self, lookup: Lookup, ids: tf.RaggedTensor, engine: Engine) -> tf.RaggedTensor:
        """Each token's log odds of being an error and junk, against right [batch, (time), 2]."""

        def projected(tokens: tf.Tensor) -> tf.Tensor:
            return self._times(lookup(tokens), self.projection)

        rows, count = between(START, ids, END), tf.size(ids.values)
        ahead, back = run_recurrent(self.rnn, projected, rows, engine)
        places = tf.range(count) + 2 * tf.cast(owners(ids), tf.int32) + 1
        places = tf.pad(places, [[0, -count % _ROW_MULTIPLE]], constant_values=1)
        tokens, symbols = distinct(tf.gather(rows.values, places))
        # The states before and after a token say what belongs there, whatever is there.
        states = ahead.at(places), back.at(places), ahead.at(places - 1), back.at(places + 1)
        features = tf.concat([*states, tf.gather(projected(tokens), symbols)], axis=1)
        hidden = tf.nn.relu(self._times(features, self.kernel) + self.bias.value)
        odds = hidden @ self.last_kernel.value + self.last_bias.value
        return ids.with_values(odds[:count])

    def token_scores(self, faults: tf.RaggedTensor) -> tf.RaggedTensor:
        return faults.with_values(_probabilities(token_odds(faults), self.word_calibration))

    def text_odds(self, faults: tf.RaggedTensor) -> tf.Tensor:
        """The log odds that each text is right [batch], from the mean of its tokens' odds against.

        That mean is Bayes's rule for one fault at any place. One sure fault dominates it, while
        more words of the same quality leave it as it is. At `max_tokens` the last token is left
        out, since there the cut is the model's own.
        """
        odds = tf.exp(tf.minimum(faults.values, WIDEST_ODDS))
        against = faults.with_values(tf.reduce_sum(odds * FAULT_WEIGHTS, axis=1))
        against = leading(self.max_tokens - 1, against)
        means = tf.math.unsorted_segment_mean(against.values, owners(against), against.nrows())
        return -tf.math.log(tf.maximum(means, np.exp(-WIDEST_ODDS)))

    def text_scores(self, faults: tf.RaggedTensor) -> tf.Tensor:
        """[batch], and 0 for a text with no token."""
        scores = _probabilities(self.text_odds(faults), self.text_calibration)
        return tf.where(faults.row_lengths() > 0, scores, 0.0)

    def _times(self, rows: tf.Tensor, kernel: keras.Variable) -> tf.Tensor:
        dtype = self.rnn.forward_layer.cell.compute_dtype
        return multiplier([tf.transpose(kernel.value)], dtype)(0, rows)


def token_odds(faults: tf.RaggedTensor) -> tf.Tensor:
    """The log odds that each token is right [all the tokens]."""
    return -tf.reduce_logsumexp(faults.values, axis=1)


def _probabilities(odds: tf.Tensor, calibration: keras.Variable) -> tf.Tensor:
    slope, intercept = tf.unstack(calibration.value)
    return tf.sigmoid(slope * odds + intercept)
