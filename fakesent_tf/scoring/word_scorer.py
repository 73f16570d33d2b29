"""A small BiLSTM that says whether each token is right, an error or junk, and so scores a text."""

from collections.abc import Callable
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import END, START
from fakesent_tf.inference.light_inputs import WITH_SCORES
from fakesent_tf.nn import recurrent
from fakesent_tf.nn.cpu.scan import distinct, multiplier
from fakesent_tf.nn.encoder import run_recurrent
from fakesent_tf.nn.onnx.encoding import Reading
from fakesent_tf.nn.onnx.graph import Graph, Value
from fakesent_tf.nn.onnx.quantized import matrix
from fakesent_tf.nn.onnx.recurrence import all_states
from fakesent_tf.nn.recurrent import Engine, glorot, uniform
from fakesent_tf.nn.text.ragged import between, leading, owners
from fakesent_tf.scoring.loops import light_factors

_WIDEST_ODDS = 16.0  # Log odds are clipped to this before they are pooled.
_FAULT_WEIGHTS = 1.0, 4.0  # How much an error and junk count in a text's score.
_MOST_UNITS, _WIDEST_LAYER = 192, 128
_PROJECTION_RANGE = 5.0  # Its results start with a deviation of about 1. Smaller ones learn slowly.
_FIRST_ODDS = -3.0  # About one token in twenty has each fault.
_ROW_MULTIPLE = 128  # oneDNN compiles a kernel for each new shape of product.
_LAST = np.iinfo(np.int64).max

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
        out, since the model itself has cut the text off there.
        """
        odds = tf.exp(tf.minimum(faults.values, _WIDEST_ODDS))
        against = faults.with_values(tf.reduce_sum(odds * _FAULT_WEIGHTS, axis=1))
        against = leading(self.max_tokens - 1, against)
        means = tf.math.unsorted_segment_mean(against.values, owners(against), against.nrows())
        return -tf.math.log(tf.maximum(means, np.exp(-_WIDEST_ODDS)))

    def text_scores(self, faults: tf.RaggedTensor) -> tf.Tensor:
        """The probability that each text is right [batch], which is 0 if it has no token."""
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


def light_scores(graph: Graph, layer: WordScorer, reading: Reading) -> list[Value]:
    """In an ONNX graph, each text's score [batch] and each token's [batch, time - 2].

    Padding scores 1. A runtime can be told to skip all this.
    """

    def scored() -> list[Value]:
        faults = _light_faults(graph, layer, reading)
        odds = graph.Neg(graph.ReduceLogSumExp(faults, [2], keepdims=0))
        is_token = graph.Slice(reading.present, [2], [_LAST], [1])
        doubts = graph.Sub(1.0, _light_probabilities(graph, odds, layer.word_calibration.numpy()))
        tokens = graph.Sub(1.0, graph.Mul(doubts, is_token))
        texts = _light_text_scores(graph, layer, faults, is_token)
        return [graph.Mul(texts, light_factors(graph, reading)), tokens]

    def skipped() -> list[Value]:
        zeros = graph.Mul(reading.present, 0.0)
        return [graph.ReduceSum(zeros, [1], keepdims=0), graph.Slice(zeros, [2], [_LAST], [1])]

    branches = {"then_branch": graph.body(scored), "else_branch": graph.body(skipped)}
    return graph.If(graph.switch(WITH_SCORES), results=2, **branches)


def _light_faults(graph: Graph, layer: WordScorer, reading: Reading) -> Value:
    """The same as `WordScorer.faults`, but padded [batch, time - 2, 2]."""
    projected = reading.rows.times(layer.projection.numpy())
    inputs = graph.Gather(projected, graph.Transpose(reading.tokens.slots))  # [time, batch, width]
    cells = [direction.cell for direction in recurrent.directions(layer.rnn)]
    states, _ = all_states(graph, cells, inputs, reading.lengths)
    ahead, back = (graph.Gather(states, direction, axis=1) for direction in (0, 1))
    spans = (ahead, 1, -1), (back, 1, -1), (ahead, 0, -2), (back, 2, _LAST), (inputs, 1, -1)
    features = graph.Concat(
        *(graph.Slice(part, [start], [end]) for part, start, end in spans), axis=2
    )
    sums = graph.Add(
        graph.MatMul(features, matrix(graph, layer.kernel.numpy())), layer.bias.numpy()
    )
    odds = graph.MatMul(graph.Relu(sums), layer.last_kernel.numpy())
    return graph.Transpose(graph.Add(odds, layer.last_bias.numpy()), perm=[1, 0, 2])


def _light_text_scores(graph: Graph, layer: WordScorer, faults: Value, is_token: Value) -> Value:
    against = graph.MatMul(graph.Exp(graph.Min(faults, _WIDEST_ODDS)), _FAULT_WEIGHTS)
    against, is_token = (
        graph.Slice(values, [0], [layer.max_tokens - 1], [1]) for values in (against, is_token)
    )
    totals = graph.ReduceSum(graph.Mul(against, is_token), [1], keepdims=0)
    counts = graph.ReduceSum(is_token, [1], keepdims=0)
    means = graph.Max(graph.Div(totals, graph.Max(counts, 1.0)), np.exp(-_WIDEST_ODDS))
    found = _light_probabilities(graph, graph.Neg(graph.Log(means)), layer.text_calibration.numpy())
    return graph.Mul(found, graph.Sign(counts))


def _light_probabilities(graph: Graph, odds: Value, calibration: np.ndarray) -> Value:
    slope, intercept = calibration
    return graph.Sigmoid(graph.Add(graph.Mul(odds, slope), intercept))
