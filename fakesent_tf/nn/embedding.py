"""Token vectors: a frozen table, and trainable rows that are added to it."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import PAD
from fakesent_tf.nn.recurrent import uniform
from fakesent_tf.nn.token_tables import gather_rows

_SLICE_ROWS = 16_384


class Embedding(keras.Layer):
    """The first `learned` tokens have only trainable rows; the rest have a row of the table.

    With `tune_table`, those get a trainable offset too. The table itself never changes, so
    checkpoints leave it out, and the untrained model can always be made again.
    """

    def __init__(self, tokens: int, learned: int, size: int, tune_table: bool) -> None:
        super().__init__(name="embedding", dtype="float32")
        self.learned, self.size = learned, size
        rows = tokens if tune_table else learned
        self.offsets = self.add_weight(shape=(rows, size), initializer="zeros", name="offsets")
        # Row 0 is the zeros of the learned tokens.
        self.table = self.add_weight(
            shape=(1 + tokens - learned, size), initializer="zeros", trainable=False, name="table"
        )
        self.built = True

    def initialize(self, random: np.random.Generator) -> None:
        offsets = np.zeros(self.offsets.shape, np.float32)
        offsets[: self.learned] = uniform((self.learned, self.size), random)
        self.offsets.assign(offsets)

    def fill_table(self, rows: np.ndarray) -> None:
        """In slices, since assigning the whole would copy it twice more."""
        if rows.shape != (self.table.shape[0] - 1, self.size):
            raise ValueError(f"rows of shape {rows.shape} don't fit a table of {self.table.shape}")
        for replica in getattr(self.table.value, "values", [self.table.value]):
            for start in range(0, len(rows), _SLICE_ROWS):
                part = rows[start : start + _SLICE_ROWS]
                replica[1 + start : 1 + start + len(part)].assign(part)

    def load_own_variables(self, store: Any) -> None:
        self.offsets.assign(store["0"])
        self.fill_table(store["1"][1:])

    def lookup(self, ids: tf.Tensor) -> tf.Tensor:
        """Ids [n] to vectors [n, size]."""
        trained = ids < self.offsets.shape[0]
        offsets = gather_rows(self.offsets, tf.where(trained, ids, PAD))
        frozen = gather_rows(self.table, tf.maximum(ids - self.learned + 1, 0))
        return tf.stop_gradient(frozen) + offsets * tf.cast(trained, tf.float32)[:, None]
