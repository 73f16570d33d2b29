"""Trains a narrow LSTM, whose time goes to starting ops rather than to arithmetic."""

import keras
import tensorflow as tf

from fakesent_tf.nn.text.ragged import owners


def scan_narrow(
    cell: keras.Layer, rows: tf.RaggedTensor, vectors: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """As `scan_rows`, in one op. That is `BlockLSTM`, since `BlockLSTMV2` has a wrong gradient."""
    parts = [cell.bias.value[None], cell.kernel.value, cell.recurrent_kernel.value]
    admit, keep, new, emit = tf.split(tf.concat(parts, axis=0), 4, axis=1)
    weights = tf.concat([admit, new, keep, emit], axis=1)
    symbols = tf.transpose(rows.to_tensor())
    start, unused = tf.zeros([tf.shape(symbols)[1], cell.units]), tf.zeros([cell.units])
    states = tf.raw_ops.BlockLSTM(
        seq_len_max=tf.shape(symbols, tf.int64)[0],
        x=tf.gather(vectors, symbols),
        cs_prev=start,
        h_prev=start,
        w=weights[1:],
        b=weights[0],
        **dict.fromkeys(("wci", "wcf", "wco"), unused),
        forget_bias=0.0,
        cell_clip=-1.0,
    ).h
    row_of = owners(rows)
    steps = tf.range(tf.size(row_of)) - tf.gather(rows.row_splits, row_of)
    return tf.reshape(states, [-1, cell.units]), steps * rows.nrows() + row_of
