"""Ragged rows in few ops. For one sentence, the number of ops is much of the time."""

import tensorflow as tf


def owners(rows: tf.RaggedTensor) -> tf.Tensor:
    """As `rows.value_rowids()`, which needs memory for the rows times the longest of them."""
    limits = rows.row_limits()
    places = tf.range(tf.size(rows.values, limits.dtype))
    return tf.raw_ops.UpperBound(
        sorted_inputs=limits[None], values=places[None], out_type=limits.dtype
    )[0]


def leading(count: int, rows: tf.RaggedTensor) -> tf.RaggedTensor:
    """As `rows[:, :count]`."""
    starts = rows.row_starts()
    places = tf.ragged.range(starts, tf.minimum(rows.row_limits(), starts + count))
    return places.with_values(tf.gather(rows.values, places.values))


def distinct_pairs(rows: tf.RaggedTensor, symbols: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """`tf.unique_with_counts` of each value's row, shifted by 32 bits, plus its symbol."""
    pairs = tf.cast(owners(rows), tf.int64) * 2**32 + tf.cast(symbols, tf.int64)
    return tf.unique_with_counts(pairs)


def between(first: int | None, rows: tf.RaggedTensor, last: int | None) -> tf.RaggedTensor:
    """Adds an id before and an id after each row, in far fewer ops than a ragged `tf.concat`."""
    before = 0 if first is None else 1
    added = before if last is None else before + 1
    old_splits = tf.cast(rows.row_splits, tf.int32)
    splits = old_splits + added * tf.range(tf.size(old_splits))
    moved = tf.range(tf.size(rows.values)) + added * tf.cast(owners(rows), tf.int32) + before
    places, ids = [moved], [rows.values]
    for token, edges in (first, splits[:-1]), (last, splits[1:] - 1):
        if token is not None:
            places.append(edges)
            ids.append(tf.fill(tf.shape(edges), token))
    return tf.RaggedTensor.from_row_splits(tf.dynamic_stitch(places, ids), splits, validate=False)
