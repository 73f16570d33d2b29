"""Rows of token ids."""

import tensorflow as tf


def between(first: int | None, rows: tf.RaggedTensor, last: int | None) -> tf.RaggedTensor:
    """Adds an id before and an id after each row, in far fewer ops than a ragged `tf.concat`."""
    before, added = int(first is not None), (first is not None) + (last is not None)
    old_splits = tf.cast(rows.row_splits, tf.int32)
    splits = old_splits + added * tf.range(tf.size(old_splits))
    moved = tf.range(tf.size(rows.values)) + added * tf.cast(rows.value_rowids(), tf.int32) + before
    places, ids = [moved], [rows.values]
    for token, edges in (first, splits[:-1]), (last, splits[1:] - 1):
        if token is not None:
            places.append(edges)
            ids.append(tf.fill(tf.shape(edges), token))
    return tf.RaggedTensor.from_row_splits(tf.dynamic_stitch(places, ids), splits, validate=False)
