"""The Keras layers that own the recurrent weights, and the choice of how to run them."""

import enum
import warnings
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.nn.gpus import visible_gpus

# `initialize` fills the weights from a seed; loading a model needs no QR decomposition.
_BLANK = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}
_OPTIONS = _BLANK | {"return_sequences": True, "dtype": "float32"}
UNIFORM_RANGE = 0.1


class Engine(enum.Enum):
    KERAS = enum.auto()  # The layers' own code, which is cuDNN on a GPU.
    SCAN = enum.auto()  # The fast CPU path, in ops that any runtime can run and differentiate.
    SCAN_OR_FUSED = enum.auto()  # The same, with a way of fewer ops for a few short rows.
    TUNED_SCAN = enum.auto()  # The same with a hand-written gradient.
    FUSED = enum.auto()  # One op for a whole LSTM, which trains a narrow one twice as fast.

    @staticmethod
    def choose(training: bool = False, fused: bool = False) -> "Engine":
        if visible_gpus():
            return Engine.KERAS
        return Engine.TUNED_SCAN if training else Engine.SCAN_OR_FUSED if fused else Engine.SCAN


def lstm(units: int, **options: Any) -> keras.layers.LSTM:
    return keras.layers.LSTM(units, **_OPTIONS, **options)


def gru(units: int, equations: str, **options: Any) -> keras.layers.GRU:
    cudnn = equations == "cudnn"  # The paper's GRU has no bias.
    return keras.layers.GRU(units, reset_after=cudnn, use_bias=cudnn, **_OPTIONS, **options)


class Bidirectional(keras.Layer):
    """Like Keras's own, which copies its layer by serializing it.

    While a file loads, Keras knows serialized layers by their `id()`, and Python reuses the id of
    a freed object. A model with two of Keras's could therefore get the wrong layer.
    """

    def __init__(self, new_layer: Callable[..., keras.layers.RNN]) -> None:
        super().__init__(dtype="float32")
        self.forward_layer = new_layer(zero_output_for_mask=True)
        self.backward_layer = new_layer(zero_output_for_mask=True, go_backwards=True)

    def build(self, shape: tuple[int | None, ...]) -> None:
        self.forward_layer.build(shape)
        self.backward_layer.build(shape)

    def call(self, inputs: tf.Tensor, mask: tf.Tensor | None = None) -> tf.Tensor:
        backward = tf.reverse(self.backward_layer(inputs, mask=mask), [1])
        return tf.concat([self.forward_layer(inputs, mask=mask), backward], axis=2)


def run_padded(layer: keras.Layer, rows: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Keras's own outputs [batch, time, units] for rows [batch, (time), size], and their mask."""
    # `to_tensor` has no GPU kernel. The padding here repeats a vector, which the mask hides.
    mask = tf.sequence_mask(rows.row_lengths())
    starts = tf.cast(rows.row_starts(), tf.int32)[:, None]
    inputs = tf.gather(rows.values, tf.where(mask, starts + tf.range(tf.shape(mask)[1]), 0))
    with warnings.catch_warnings():  # Keras warns of a lost mask, though the layer does use it.
        warnings.filterwarnings("ignore", ".*does not support masking")
        return tf.cast(layer(inputs, mask=mask), tf.float32), mask


def set_precision(layer: keras.Layer, precision: str) -> None:
    """Sets the type of a recurrent layer's products. Its weights stay float32."""
    parts = directions(layer)
    for part in layer, *parts, *(part.cell for part in parts):
        part.dtype_policy = precision if precision == "float32" else f"mixed_{precision}"


def directions(layer: keras.Layer) -> list[keras.layers.RNN]:
    if isinstance(layer, Bidirectional):
        return [layer.forward_layer, layer.backward_layer]
    return [layer]


def initialize(layer: keras.Layer, random: np.random.Generator) -> None:
    """Orthogonal recurrent matrices. The paper's GRU takes its input matrix from skip-thought."""
    for cell in (part.cell for part in directions(layer)):
        units, width = cell.recurrent_kernel.shape
        shape = cell.kernel.shape
        cell.kernel.assign(glorot(shape, random) if cell.use_bias else uniform(shape, random))
        gates = [orthogonal(units, random) for _ in range(width // units)]
        cell.recurrent_kernel.assign(np.concatenate(gates, axis=1))
        if cell.use_bias:  # Keras would start an LSTM's forget gate open, which slows detection.
            cell.bias.assign(np.zeros(cell.bias.shape, np.float32))


def uniform(
    shape: tuple[int, ...], random: np.random.Generator, limit: float = UNIFORM_RANGE
) -> np.ndarray:
    return (2 * random.random(shape, np.float32) - 1) * np.float32(limit)


def glorot(shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    return uniform(shape, random, (6 / sum(shape)) ** 0.5)


def orthogonal(size: int, random: np.random.Generator) -> np.ndarray:
    q, r = np.linalg.qr(random.standard_normal((size, size), np.float32))
    return q * np.sign(np.diag(r))
