"""Token vectors: a frozen table, and trainable rows that are added to it."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import PAD
from fakesent_tf.nn.recurrent import uniform
from fakesent_tf.nn.token_tables import gather_rows

_SLICE_ROWS = 16_384
_PROJECTION_RANGE = 0.3  # It gives rows of about unit length the spread of word vectors.


class Embedding(keras.Layer):
    """The first `learned` tokens have only trainable rows; the rest have a row of the table.

    With `tune_table`, those get a trainable offset too. The table itself never changes, so
    checkpoints leave it out, and the untrained model can always be made again.

    With `table_size`, the table is that wide, and a trainable projection narrows its rows. So what
    training learns of some tokens reaches those that the corpus lacks.
    """

    def __init__(
        self, tokens: int, learned: int, size: int, tune_table: bool, table_size: int | None = None
    ) -> None:
        super().__init__(name="embedding", dtype="float32")
        self.learned, self.size = learned, size
        rows = tokens if tune_table else learned
        self.offsets = self.add_weight(shape=(rows, size), initializer="zeros", name="offsets")
        self.table_size, self.projection = table_size, None
        if table_size:
            shape = table_size, size
            self.projection = self.add_weight(shape=shape, initializer="zeros", name="projection")
        shape = 1 + tokens - learned, table_size or size  # Row 0 is the learned tokens' zeros.
        self.table = self.add_weight(
            shape=shape, initializer="zeros", trainable=False, name="table"
        )
        self.built = True

    def initialize(self, random: np.random.Generator) -> None:
        offsets = np.zeros(self.offsets.shape, np.float32)
        offsets[: self.learned] = uniform((self.learned, self.size), random)
        self.offsets.assign(offsets)
        if self.projection is not None:
            self.projection.assign(uniform(self.projection.shape, random, _PROJECTION_RANGE))

    def fill_table(self, rows: np.ndarray) -> None:
        """Fills it in slices, since assigning the whole would copy it twice more."""
        if rows.shape != (self.table.shape[0] - 1, self.table.shape[1]):
            raise ValueError(f"rows of shape {rows.shape} don't fit a table of {self.table.shape}")
        for replica in getattr(self.table.value, "values", [self.table.value]):
            for start in range(0, len(rows), _SLICE_ROWS):
                part = rows[start : start + _SLICE_ROWS]
                replica[1 + start : 1 + start + len(part)].assign(part)

    def load_own_variables(self, store: Any) -> None:
        self.offsets.assign(store["0"])
        if self.projection is None:
            self.fill_table(store["1"][1:])
        else:
            self.projection.assign(store["1"])
            self.fill_table(store["2"][1:])

    def all_vectors(self) -> np.ndarray:
        """The vector of each token [tokens, size]."""
        return self.lookup(tf.range(self.learned + self.table.shape[0] - 1)).numpy()

    def lookup(self, ids: tf.Tensor) -> tf.Tensor:
        """Ids [n] to vectors [n, size]."""
        trained = ids < self.offsets.shape[0]
        offsets = gather_rows(self.offsets, tf.where(trained, ids, PAD))
        frozen = gather_rows(self.table, tf.maximum(ids - self.learned + 1, 0))
        frozen = tf.stop_gradient(frozen)
        if self.projection is not None:
            frozen = frozen @ self.projection.value
        return frozen + offsets * tf.cast(trained, tf.float32)[:, None]
