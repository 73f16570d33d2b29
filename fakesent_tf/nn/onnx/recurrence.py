"""An encoder's LSTM or GRU, on padded rows.

Padding comes last in the order of reading, so it changes no state before it.
"""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import onnx

from fakesent_tf.nn.onnx.graph import FLOAT, INT64, Graph, Value
from fakesent_tf.nn.onnx.quantized import Rows, matrix

_FEW_TOKENS = 112  # Up to this many distinct tokens, the LSTM operator is quicker than a Scan.


def gru_states(graph: Graph, cells: list[Any], rows: Rows, orders: list[Value]) -> Value:
    """Each cell's states, side by side [time, batch, cells * units].

    A cell's order [time, batch] has the places in `rows` that it reads.
    """
    vectors, halves = rows.vectors(), []
    for cell, slots in zip(cells, orders, strict=True):
        states, _ = all_states(graph, [cell], graph.Gather(vectors, slots), None)
        halves.append(graph.Squeeze(states, [1]))
    return graph.Concat(*halves, axis=2)


def lstm_states(graph: Graph, cells: list[Any], rows: Rows, orders: list[Value]) -> Value:
    """As `gru_states`. A row meets the input kernel once, however often its token occurs."""
    directions = []
    for cell, slots in zip(cells, orders, strict=True):
        kernel, recurrent, bias = map(_in_onnx_order, cell.get_weights())
        inputs = graph.Add(rows.times(kernel), bias)
        directions.append((cell.units, inputs, matrix(graph, recurrent), slots))

    def both(run: Callable[..., Value]) -> Any:
        return graph.body(lambda: [graph.Concat(*(run(graph, *d) for d in directions), axis=2)])

    are_few = graph.LessOrEqual(graph.Shape(inputs, end=1), [_FEW_TOKENS])
    return graph.If(are_few, then_branch=both(_fused), else_branch=both(_scanned))


def all_states(graph: Graph, cells: list[Any], inputs: Value, lengths: Value | None) -> list[Value]:
    """The states [time, cells, batch, units] in the text's order, and each cell's last ones.

    It reads vectors [time, batch, size], and suits narrow ones, since it projects every token's.
    Without `lengths`, it reads the padding too.
    """
    is_lstm = isinstance(cells[0], keras.layers.LSTMCell)
    weights = [cell.get_weights() for cell in cells]
    if is_lstm:
        weights = [[*map(_in_onnx_order, own)] for own in weights]
    kernels, recurrents, *biases = zip(*weights, strict=True)
    matrices = [
        graph.Concat(*(_for_operator(graph, matrix(graph, kernel)) for kernel in pair), axis=0)
        for pair in (kernels, recurrents)
    ]
    if lengths is not None:
        lengths = graph.Cast(lengths, to=onnx.TensorProto.INT32)
    direction = "bidirectional" if len(cells) == 2 else "forward"
    shared = {"hidden_size": cells[0].units, "direction": direction, "results": 2}
    if is_lstm:
        bias = np.hstack([biases[0], np.zeros_like(biases[0])])  # The operator adds two a gate.
        return graph.LSTM(inputs, *matrices, bias, lengths, **shared)
    both = np.reshape(biases, (len(cells), -1)) if biases else None
    reset_after = int(cells[0].reset_after)
    return graph.GRU(inputs, *matrices, both, lengths, linear_before_reset=reset_after, **shared)


def _fused(graph: Graph, units: int, inputs: Value, recurrent: Value, slots: Value) -> Value:
    """The operator insists on an input kernel. With one-hot inputs, the products can be that."""
    one_hot = graph.OneHot(slots, graph.Shape(inputs, end=1), [0.0, 1.0])
    kernels = _for_operator(graph, inputs), _for_operator(graph, recurrent)
    return graph.Squeeze(graph.LSTM(one_hot, *kernels, hidden_size=units), [1])


def _scanned(graph: Graph, units: int, inputs: Value, recurrent: Value, slots: Value) -> Value:
    def step(state: Value, memory: Value, tokens: Value) -> list[Value]:
        sums = graph.Gemm(state, recurrent, graph.Gather(inputs, tokens))
        entry, release, forget, candidate = graph.Split(sums, axis=1, num_outputs=4, results=4)
        kept = graph.Mul(graph.Sigmoid(forget), memory)
        memory = graph.Add(kept, graph.Mul(graph.Sigmoid(entry), graph.Tanh(candidate)))
        state = graph.Mul(graph.Sigmoid(release), graph.Tanh(memory))
        return [state, memory, graph.Identity(state)]

    zeros = graph.ConstantOfShape(graph.Concat(graph.Shape(slots, start=1), [units], axis=0))
    body = graph.body(step, FLOAT, FLOAT, INT64)
    return graph.Scan(zeros, zeros, slots, body=body, num_scan_inputs=1, results=3)[2]


def _in_onnx_order(weight: np.ndarray) -> np.ndarray:
    entry, forget, candidate, release = np.split(weight, 4, axis=-1)
    return np.concatenate([entry, release, forget, candidate], axis=-1)


def _for_operator(graph: Graph, kernel: Value) -> Value:
    """[inputs, gates] as [1 direction, gates, inputs]."""
    return graph.Unsqueeze(graph.Transpose(kernel), [0])
