"""The recurrence in few ops, for a few short rows or a narrow LSTM, where ops take the time."""

import keras
import tensorflow as tf

from fakesent_tf.nn.cpu.cells import equations, with_biases
from fakesent_tf.nn.text.ragged import owners

_FEW_TOKENS = 256  # From about this many tokens, padding included, `scan` is as fast.
_GATE_PLACES = [0, 2, 1, 3]  # Where `BlockLSTM` wants each of Keras's gates.


def are_few(rows: tf.RaggedTensor) -> tf.Tensor:
    return rows.nrows() * tf.reduce_max(rows.row_lengths()) <= _FEW_TOKENS


def scan_few_rows(
    cell: keras.Layer, rows: tf.RaggedTensor, vectors: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """As `scan_rows`, always in float32."""
    # This drops most of `distinct`'s padding.
    used = vectors[: tf.reduce_max(rows.values) // 4 * 4 + 4]
    return _numbered(cell, rows, _padded_scan(cell, used, tf.transpose(rows.to_tensor())))


def scan_narrow_lstm(
    cell: keras.Layer, rows: tf.RaggedTensor, vectors: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """As `scan_rows`, always in float32. It projects every token's vector anew."""
    inputs = tf.gather(vectors, tf.transpose(rows.to_tensor()))
    return _numbered(cell, rows, _fused_lstm(cell, inputs, cell.kernel.value))


def _numbered(
    cell: keras.Layer, rows: tf.RaggedTensor, states: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """States [time, batch, units] as `scan_rows` gives them."""
    row_of = owners(rows)
    steps = tf.range(tf.size(row_of)) - tf.gather(rows.row_splits, row_of)
    return tf.reshape(states, [-1, cell.units]), steps * rows.nrows() + row_of


def _padded_scan(cell: keras.Layer, vectors: tf.Tensor, symbols: tf.Tensor) -> tf.Tensor:
    """Outputs [time, batch, units] for `symbols` [time, batch], which number the `vectors`."""
    projections = tf.matmul(vectors, cell.kernel.value)
    if isinstance(cell, keras.layers.LSTMCell):
        # With one-hot inputs, no step projects a vector again.
        return _fused_lstm(cell, tf.one_hot(symbols, tf.shape(projections)[0]), projections)
    math, gates = equations(cell), tf.split(cell.recurrent_kernel.value, 3, axis=1)
    inputs = [tf.gather(part, symbols) for part in with_biases(cell, tf.split(projections, 3, 1))]

    def advance(hidden: tf.Tensor, step: list[tf.Tensor]) -> tf.Tensor:
        return math.forward(step, [hidden], lambda gate, rows: rows @ gates[gate]).state[0]

    return tf.scan(advance, inputs, tf.zeros([tf.shape(symbols)[1], cell.units]))


def _fused_lstm(cell: keras.Layer, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """One op for all the steps of `inputs` [time, batch, size], which `kernel` projects.

    It must be `BlockLSTM`, since `BlockLSTMV2` has a wrong gradient.
    """
    units, parts = cell.units, [cell.bias.value, kernel, cell.recurrent_kernel.value]
    blocks = [tf.reshape(part, [-1, units]) for part in parts]
    counts = [tf.shape(block)[0] for block in blocks]
    places = tf.reshape(tf.range(0, sum(counts), 4)[:, None] + _GATE_PLACES, [-1])
    # One op joins and reorders them, and unlike `tf.concat` it wakes no other thread.
    weights = tf.reshape(tf.dynamic_stitch(tf.split(places, counts), blocks), [-1, 4 * units])
    start, unused = tf.zeros([tf.shape(inputs)[1], units]), tf.zeros([units])
    return tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(inputs, tf.int64)[0],
        x=inputs,
        cs_prev=start,
        h_prev=start,
        w=weights[1:],
        b=weights[0],
        **dict.fromkeys(("wci", "wcf", "wco"), unused),
        forget_bias=0.0,
        cell_clip=-1.0,
    ).h
