"""Sentences as word ids, in memory and in shards on disk."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fakesent_tf.core.errors import InputError

Window = list[tuple[int, bytes]]  # The passage and the words of each of an example's sentences.


@dataclass(frozen=True)
class Rows:
    """Sentences in corpus order. Neighbours are consecutive rows of one passage."""

    words: np.ndarray  # int32 [all the words], from 1 up
    lengths: np.ndarray  # int32 [sentences]
    passages: np.ndarray  # int32 [sentences]

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths

    def sums(self, values: np.ndarray) -> np.ndarray:
        """Adds up `values` [all the words] for each sentence."""
        totals = np.concatenate([np.zeros(1, values.dtype), np.cumsum(values)])
        return totals[self.starts + self.lengths] - totals[self.starts]

    def with_words(self, keep: np.ndarray) -> "Rows":
        return Rows(self.words[keep], self.sums(keep).astype(np.int32), self.passages)

    def with_sentences(self, keep: np.ndarray) -> "Rows":
        """A sentence that is left out ends its passage."""
        breaks = np.cumsum(~keep | (np.diff(self.passages, prepend=-1) != 0), dtype=np.int32)
        return Rows(self.words[np.repeat(keep, self.lengths)], self.lengths[keep], breaks[keep])

    @staticmethod
    def of_texts(texts: Sequence[str]) -> "Rows":
        """UTF-8 in place of word ids, four bytes to a word, so that a shard can hold texts too."""
        padded = [data + b"\0" * (-len(data) % 4) for data in map(str.encode, texts)]
        lengths = np.array([len(data) // 4 for data in padded], np.int32)
        return Rows(np.frombuffer(b"".join(padded), "<i4"), lengths, np.zeros_like(lengths))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        fields = zip(*((part.words, part.lengths, part.passages) for part in parts), strict=True)
        return Rows(*(np.concatenate(field).astype(np.int32) for field in fields))


def write_shard(path: Path, rows: Rows) -> None:
    """int32 throughout: a (start, length, passage) for each sentence, then the words."""
    index = np.column_stack([rows.starts + 3 * len(rows), rows.lengths, rows.passages])
    path.write_bytes(np.concatenate([index.ravel(), rows.words]).astype("<i4").tobytes())


class Shards:
    """Reads any sentence with two small reads, so that memory doesn't grow with the corpus."""

    def __init__(self, folder: Path, sizes: dict[str, int], in_order: bool = False) -> None:
        self.in_order = in_order  # Whether they were written in the order to use them in.
        self._paths = [folder / name for name in sizes]
        self._ends = np.cumsum([0, *sizes.values()])
        # Reading each shard's last sentence shows now, not in training, if one was cut short.
        self.read(self._ends[1:][np.diff(self._ends) > 0] - 1, [0])

    def __len__(self) -> int:
        return int(self._ends[-1])

    def read(self, numbers: np.ndarray, offsets: Sequence[int]) -> list[Window]:
        """For each sentence, the (passage, words) of those at `offsets` from it.

        Beyond the end of a shard there is no passage, which is -1, and no words.
        """
        windows: list[Window] = [[] for _ in numbers]
        shards = np.searchsorted(self._ends, numbers, side="right") - 1
        for shard in np.unique(shards):
            first, size = int(self._ends[shard]), int(self._ends[shard + 1] - self._ends[shard])
            try:
                with self._paths[shard].open("rb", buffering=0) as file:
                    for place in np.flatnonzero(shards == shard).tolist():
                        rows = [int(numbers[place]) - first + offset for offset in offsets]
                        windows[place] = [
                            _read(file.fileno(), row) if 0 <= row < size else (-1, b"")
                            for row in rows
                        ]
            except (OSError, ValueError, TypeError) as error:
                raise damaged(self._paths[shard]) from error
        return windows

    def texts(self, numbers: np.ndarray) -> list[str]:
        """Reads shards that were made by `Rows.of_texts`."""
        return [data.rstrip(b"\0").decode() for ((_, data),) in self.read(numbers, [0])]


def damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is missing or damaged. Delete its folder, and `train` will prepare the corpus "
        "again."
    )


def _read(descriptor: int, row: int) -> tuple[int, bytes]:
    start, length, passage = memoryview(os.pread(descriptor, 12, 12 * row)).cast("i")
    words = os.pread(descriptor, 4 * length, 4 * start)
    if len(words) < 4 * length:
        raise ValueError("cut short")
    return passage, words
