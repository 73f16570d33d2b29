"""Reads the rows of a table of token vectors, which an export may hold in bytes."""

import keras
import numpy as np
import tensorflow as tf


class ByteTable(tf.Module):
    """A frozen table [rows, size] with a byte for each number, and a scale for each row."""

    def __init__(self, table: np.ndarray) -> None:
        super().__init__()
        scales = np.abs(table).max(axis=1, keepdims=True) / 127
        levels = np.rint(table / np.maximum(scales, 1e-30)).astype(np.int8)
        self.levels = tf.Variable(levels, trainable=False)
        self.scales = tf.Variable(scales, trainable=False)


def shrink_tables(encoder: keras.Layer) -> list[ByteTable]:
    """Puts a `ByteTable` in place of each inner layer's `table`. Then it can only be exported."""
    tables = []
    for name in "embedding", "meaning", "word_mean":
        if layer := getattr(encoder, name, None):
            tables.append(ByteTable(layer.table.numpy()))
            del layer.table  # So that Keras no longer lists it among the weights.
            layer.table = tables[-1]
    return tables


def gather_rows(table: keras.Variable | ByteTable, ids: tf.Tensor) -> tf.Tensor:
    """Reads this replica's copy. `tf.gather` on a mirrored variable would copy all its rows."""
    if isinstance(table, ByteTable):
        return tf.cast(tf.gather(table.levels, ids), tf.float32) * tf.gather(table.scales, ids)
    variable = table.value
    copies = getattr(variable, "values", [variable])
    return tf.gather(next(copy for copy in copies if copy.handle is variable.handle), ids)
