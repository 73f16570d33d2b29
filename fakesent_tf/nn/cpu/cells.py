"""One step of an LSTM or a GRU, forward and backward, on the weights of a Keras cell.

Each gate has tensors and a matrix product of its own, which saves slicing and joining them. The
first inputs are added to the recurrent products, one each, so that an input's gradient is also its
product's. `backward` gives the gradients of the inputs and of the earlier state, and its `times`
multiplies by the transposed matrices.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

Tensors = Sequence[tf.Tensor]
Times = Callable[[int, tf.Tensor], tf.Tensor]  # (gate, rows) to rows times that gate's matrix


class Step(NamedTuple):
    state: Tensors  # The first is the output.
    operands: Tensors  # What the recurrent matrices multiplied.
    memo: Tensors  # What else the backward step needs.


def _d_sigmoid(output: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.SigmoidGrad(y=output, dy=gradient)


def _d_tanh(output: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.TanhGrad(y=output, dy=gradient)


class Lstm:
    states, memos = 2, 6
    operand_of_gate = (0, 0, 0, 0)

    def gates(self, inputs: Tensors, hidden: tf.Tensor, times: Times) -> Tensors:
        return [x + times(gate, hidden) for gate, x in enumerate(inputs)]

    def forward(self, inputs: Tensors, state: Tensors, times: Times) -> Step:
        hidden, memory = state
        admit, keep, new, emit = self.gates(inputs, hidden, times)
        admit, keep, new, emit = tf.sigmoid(admit), tf.sigmoid(keep), tf.tanh(new), tf.sigmoid(emit)
        new_memory = keep * memory + admit * new
        squashed = tf.tanh(new_memory)
        memo = memory, admit, keep, new, emit, squashed
        return Step((emit * squashed, new_memory), (hidden,), memo)

    def backward(
        self, d_state: Tensors, operands: Tensors, memo: Tensors, times: Times
    ) -> tuple[Tensors, Tensors]:
        d_hidden, d_memory = d_state
        memory, admit, keep, new, emit, squashed = memo
        d_memory += _d_tanh(squashed, d_hidden * emit)
        d_gates = (
            _d_sigmoid(admit, d_memory * new),
            _d_sigmoid(keep, d_memory * memory),
            _d_tanh(new, d_memory * admit),
            _d_sigmoid(emit, d_hidden * squashed),
        )
        return d_gates, (tf.add_n([times(*pair) for pair in enumerate(d_gates)]), d_memory * keep)


class JoinedLstm(Lstm):
    """Forward only, where one product for all the gates is faster, since it takes fewer ops."""

    def gates(self, inputs: Tensors, hidden: tf.Tensor, times: Times) -> Tensors:
        return tf.split(inputs[0] + times(0, hidden), 4, axis=1)


class CudnnGru:
    """Resets after the product. The third input is that product's bias."""

    states, memos = 1, 4
    operand_of_gate = (0, 0, 0)

    def forward(self, inputs: Tensors, state: Tensors, times: Times) -> Step:
        (hidden,) = state
        keep, reset, recalled = (x + times(gate, hidden) for gate, x in enumerate(inputs[:3]))
        keep, reset = tf.sigmoid(keep), tf.sigmoid(reset)
        new = tf.tanh(inputs[3] + reset * recalled)
        return Step((new + keep * (hidden - new),), (hidden,), (keep, reset, recalled, new))

    def backward(
        self, d_state: Tensors, operands: Tensors, memo: Tensors, times: Times
    ) -> tuple[Tensors, Tensors]:
        (d_hidden,), (hidden,), (keep, reset, recalled, new) = d_state, operands, memo
        d_kept = d_hidden * keep
        d_new = _d_tanh(new, d_hidden - d_kept)
        d_gates = (
            _d_sigmoid(keep, d_hidden * (hidden - new)),
            _d_sigmoid(reset, d_new * recalled),
            d_new * reset,
        )
        d_earlier = tf.add_n([d_kept, *(times(*pair) for pair in enumerate(d_gates))])
        return (*d_gates, d_new), (d_earlier,)


class PaperGru:
    """Resets before the product. Keras's `keep` gate is one minus the paper's update gate."""

    states, memos = 1, 3
    operand_of_gate = (0, 0, 1)

    def forward(self, inputs: Tensors, state: Tensors, times: Times) -> Step:
        (hidden,) = state
        keep, reset = (tf.sigmoid(x + times(gate, hidden)) for gate, x in enumerate(inputs[:2]))
        recalled = reset * hidden
        new = tf.tanh(inputs[2] + times(2, recalled))
        return Step((new + keep * (hidden - new),), (hidden, recalled), (keep, reset, new))

    def backward(
        self, d_state: Tensors, operands: Tensors, memo: Tensors, times: Times
    ) -> tuple[Tensors, Tensors]:
        (d_hidden,), (hidden, _), (keep, reset, new) = d_state, operands, memo
        d_kept = d_hidden * keep
        d_new = _d_tanh(new, d_hidden - d_kept)
        d_recalled = times(2, d_new)
        d_keep = _d_sigmoid(keep, d_hidden * (hidden - new))
        d_reset = _d_sigmoid(reset, d_recalled * hidden)
        d_earlier = tf.add_n([d_kept, d_recalled * reset, times(0, d_keep), times(1, d_reset)])
        return (d_keep, d_reset, d_new), (d_earlier,)


Cell = Lstm | CudnnGru | PaperGru


def equations(cell: keras.Layer) -> Cell:
    if isinstance(cell, keras.layers.LSTMCell):
        return Lstm()
    return CudnnGru() if cell.reset_after else PaperGru()


def with_biases(cell: keras.Layer, projections: Tensors) -> Tensors:
    """The inputs of `forward`, from each gate's input projection [rows, units]."""
    if not cell.use_bias:
        return projections
    biases = tf.unstack(
        tf.reshape(cell.bias.value, [-1, cell.units]), len(projections) * cell.bias.ndim
    )
    if cell.bias.ndim == 1:
        return [projection + bias for projection, bias in zip(projections, biases, strict=True)]
    keep, reset, new = projections
    return (
        keep + (biases[0] + biases[3]),
        reset + (biases[1] + biases[4]),
        tf.broadcast_to(biases[5], tf.shape(new)),
        new + biases[2],
    )
