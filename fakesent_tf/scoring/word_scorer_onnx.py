"""The scores of tokens and of texts. A runtime can be told to skip them."""

import numpy as np

from fakesent_tf.inference.light_inputs import WITH_SCORES
from fakesent_tf.nn import recurrent
from fakesent_tf.nn.onnx.encoding import Reading
from fakesent_tf.nn.onnx.graph import Graph, Value
from fakesent_tf.nn.onnx.quantized import matrix
from fakesent_tf.nn.onnx.recurrence import all_states
from fakesent_tf.scoring.loops import light_factors
from fakesent_tf.scoring.word_scorer import FAULT_WEIGHTS, WIDEST_ODDS, WordScorer

_LAST = np.iinfo(np.int64).max


def scores(graph: Graph, layer: WordScorer, reading: Reading) -> list[Value]:
    """Each text's [batch], and each token's [batch, time - 2], which is 1 for padding."""

    def scored() -> list[Value]:
        faults = _faults(graph, layer, reading)
        odds = graph.Neg(graph.ReduceLogSumExp(faults, [2], keepdims=0))
        is_token = graph.Slice(reading.present, [2], [_LAST], [1])
        doubts = graph.Sub(1.0, _probabilities(graph, odds, layer.word_calibration.numpy()))
        tokens = graph.Sub(1.0, graph.Mul(doubts, is_token))
        texts = _text_scores(graph, layer, faults, is_token)
        return [graph.Mul(texts, light_factors(graph, reading)), tokens]

    def skipped() -> list[Value]:
        zeros = graph.Mul(reading.present, 0.0)
        return [graph.ReduceSum(zeros, [1], keepdims=0), graph.Slice(zeros, [2], [_LAST], [1])]

    branches = {"then_branch": graph.body(scored), "else_branch": graph.body(skipped)}
    return graph.If(graph.switch(WITH_SCORES), results=2, **branches)


def _faults(graph: Graph, layer: WordScorer, reading: Reading) -> Value:
    """[batch, time - 2, 2]"""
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


def _text_scores(graph: Graph, layer: WordScorer, faults: Value, is_token: Value) -> Value:
    against = graph.MatMul(graph.Exp(graph.Min(faults, WIDEST_ODDS)), FAULT_WEIGHTS)
    against, is_token = (
        graph.Slice(values, [0], [layer.max_tokens - 1], [1]) for values in (against, is_token)
    )
    totals = graph.ReduceSum(graph.Mul(against, is_token), [1], keepdims=0)
    counts = graph.ReduceSum(is_token, [1], keepdims=0)
    means = graph.Max(graph.Div(totals, graph.Max(counts, 1.0)), np.exp(-WIDEST_ODDS))
    found = _probabilities(graph, graph.Neg(graph.Log(means)), layer.text_calibration.numpy())
    return graph.Mul(found, graph.Sign(counts))


def _probabilities(graph: Graph, odds: Value, calibration: np.ndarray) -> Value:
    slope, intercept = calibration
    return graph.Sigmoid(graph.Add(graph.Mul(odds, slope), intercept))
