"""A batch of sequences as a tree of its distinct prefixes.

A recurrent state depends only on the prefix that it has read, so one state a node is all the work
there is: none on padding, and none twice for rows that start alike, as a sentence and its fake do.
"""

from typing import NamedTuple

import tensorflow as tf


class PrefixTree(NamedTuple):
    """Nodes are numbered level by level; level `t` holds the prefixes of length `t + 1`."""

    symbols: tf.Tensor  # [nodes] the last symbol of each prefix
    parents: tf.Tensor  # [nodes] each node's parent, counted from the start of the parent's level
    splits: tf.Tensor  # [depth + 1] where each level starts
    paths: tf.Tensor  # [positions] the node of each position of the rows, in their flat order

    @property
    def depth(self) -> tf.Tensor:
        return tf.size(self.splits) - 1

    def level(self, values: tf.Tensor, step: tf.Tensor) -> tf.Tensor:
        """The rows of `values` [nodes, ...] that belong to one level."""
        return values[self.splits[step] : self.splits[step + 1]]


def growing_array(dtype: tf.DType, size: tf.Tensor, *inner: int) -> tf.TensorArray:
    """Holds one tensor a level; their first dimensions differ."""
    return tf.TensorArray(dtype, size, infer_shape=False, element_shape=[None, *inner])


def prefix_tree(rows: tf.RaggedTensor) -> PrefixTree:
    """Builds the tree of `rows` [batch, (time)], which hold symbols from 0 up."""
    symbols = tf.cast(rows.flat_values, tf.int64)
    radix = tf.reduce_max(symbols) + 1
    lengths = tf.cast(rows.row_lengths(), tf.int32)
    depth = tf.maximum(tf.reduce_max(lengths), 0)

    # With the longest rows first, those that reach a level are always the leading ones.
    order = tf.argsort(lengths, direction="DESCENDING", stable=True)
    starts = tf.gather(tf.cast(rows.row_starts(), tf.int32), order)
    reaching = tf.math.cumsum(tf.math.bincount(lengths, minlength=depth + 1), reverse=True)[1:]

    def grow(step, count, nodes, keys, sizes, positions, paths):  # type: ignore[no-untyped-def]
        here = starts[: reaching[step]] + step
        pairs = tf.cast(nodes[: reaching[step]], tf.int64) * radix + tf.gather(symbols, here)
        distinct, nodes = tf.unique(pairs)
        count_after = count + tf.size(distinct)
        return (
            step + 1,
            count_after,
            nodes,
            keys.write(step, distinct),
            sizes.write(step, count_after),
            positions.write(step, here),
            paths.write(step, nodes + count),
        )

    *_, keys, ends, positions, paths = tf.while_loop(
        lambda step, *_: step < depth,
        grow,
        (
            0,
            0,
            tf.zeros_like(lengths),
            growing_array(tf.int64, depth),
            tf.TensorArray(tf.int32, depth, element_shape=[]),
            growing_array(tf.int32, depth),
            growing_array(tf.int32, depth),
        ),
        shape_invariants=(*[tf.TensorShape([])] * 2, tf.TensorShape([None]), *[None] * 4),
    )
    keys = keys.concat()
    return PrefixTree(
        symbols=tf.cast(keys % radix, tf.int32),
        parents=tf.cast(keys // radix, tf.int32),
        splits=tf.concat([[0], ends.stack()], axis=0),
        paths=tf.gather(paths.concat(), tf.math.invert_permutation(positions.concat())),
    )
