"""Labelled sentences, in the one form that every classification and relatedness task takes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer

from fakesent_tf.tables.labels import Example
from fakesent_tf.tables.marks import PARTS


@dataclass(frozen=True)
class Dataset:
    """Examples in the order of `PARTS`. The parts that are present decide the protocol.

    With training rows alone, the task is scored by nested cross-validation. Without validation
    rows, folds of the training rows stand in for them.
    """

    examples: list[Example]
    scale: tuple[int, int] | None = None  # For relatedness: the lowest and highest score.
    f1: bool = False
    own: bool = False  # A user's task, which gets results for each class too.

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def sentences(self) -> list[str]:
        """Every first sentence, then every second one."""
        others = [example.other for example in self.examples if example.other is not None]
        return [example.text for example in self.examples] + others

    @cached_property
    def classes(self) -> list[str]:
        """Only training rows define them, unless a text may have several."""
        rows = (row for row in self.examples if self.multilabel or row.part == "train")
        return sorted({label for row in rows for label in row.all_labels})

    @cached_property
    def labels(self) -> np.ndarray:
        """Each row's relatedness, its class's number, or for several labels `[rows, classes]`."""
        if self.scale:
            return np.array([float(row.label) for row in self.examples])
        if self.multilabel:
            return label_matrix([row.all_labels for row in self.examples], self.classes)
        numbers = {label: number for number, label in enumerate(self.classes)}
        # A class that training lacks gets -1, which is never predicted.
        return np.array([numbers.get(row.label, -1) for row in self.examples])

    def texts(self, rows: np.ndarray) -> list[str]:
        return [self.examples[row].text for row in rows]

    def rows(self, part: str) -> np.ndarray:
        return np.flatnonzero([example.part == part for example in self.examples])

    def scored_rows(self) -> np.ndarray:
        return test if len(test := self.rows("test")) else np.arange(len(self))

    @property
    def has_pairs(self) -> bool:
        return self.examples[0].other is not None

    @property
    def multilabel(self) -> bool:
        return self.examples[0].labels is not None

    def without_test(self) -> "Dataset":
        kept = [example for example in self.examples if example.part != "test"]
        return replace(self, examples=kept)


def in_senteval_order(examples: Iterable[Example]) -> list[Example]:
    """SentEval sorts by length and label before it draws folds, so the same folds need this."""

    def order(example: Example) -> tuple[int, int, int, str]:
        lengths = len(example.text.split()), len((example.other or "").split())
        return PARTS.index(example.part), *lengths, example.label

    return sorted(examples, key=order)


def label_matrix(rows: Sequence[Iterable[str]], classes: list[str]) -> np.ndarray:
    return MultiLabelBinarizer(classes=classes).fit_transform(rows).astype(bool)
