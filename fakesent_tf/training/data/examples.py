"""Prepared sentences with their columns: numbers for each one, such as a teacher's vector."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import tensorflow as tf

from fakesent_tf.training.data.shards import Shards, Window, damaged


@dataclass(frozen=True)
class Column:
    """A file of bare rows, which can grow a chunk at a time."""

    path: Path
    dtype: str
    shape: tuple[int, ...]  # With the number of rows first.

    def read(self, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.zeros((0, *self.shape[1:]), self.dtype)
        try:  # It is mapped anew each time, so that the pages read don't add up in memory.
            return np.array(np.memmap(self.path, self.dtype, "r", shape=self.shape)[rows])
        except (OSError, ValueError) as error:
            raise damaged(self.path) from error


@dataclass(frozen=True)
class Examples:
    """With columns, only the sentences that have a row in them are examples."""

    shards: Shards
    columns: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return min((column.shape[0] for column in self.columns.values()), default=len(self.shards))

    def specs(self) -> dict[str, tf.TensorSpec]:
        return {
            name: tf.TensorSpec([None, *column.shape[1:]], column.dtype)
            for name, column in self.columns.items()
        }

    def read(
        self, numbers: np.ndarray, offsets: Sequence[int]
    ) -> tuple[list[Window], list[np.ndarray]]:
        """Each example's sentences at `offsets` from its source, and the rows of each column."""
        sources = sentences_of(numbers, self.shards) if self.columns else numbers
        rows = [column.read(numbers) for column in self.columns.values()]
        return self.shards.read(sources, offsets), rows


def sentences_of(rows: np.ndarray, shards: Shards) -> np.ndarray:
    """The sentence of each row of a column. A column that ends early covers a fair sample."""
    return rows if shards.in_order else shuffled(rows, len(shards), np.zeros(2, np.int64))


def shuffled(places: np.ndarray, size: int, key: np.ndarray) -> np.ndarray:
    """Part of a random permutation of `size` numbers, without making the whole."""
    if size <= 2**16:  # The cipher below has no smaller block, and is slow far under it.
        return np.random.default_rng(key).permutation(size)[places]
    seed = np.random.SeedSequence(key).generate_state(3).astype(np.int64)
    return tf.raw_ops.RandomIndexShuffle(
        index=places, seed=seed, max_index=np.int64(size - 1), rounds=16
    ).numpy()
