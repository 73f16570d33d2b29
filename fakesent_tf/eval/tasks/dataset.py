"""Labelled sentences, in the one form that every classification and relatedness task takes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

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

    @classmethod
    def of(
        cls,
        examples: Iterable[Example],
        scale: tuple[int, int] | None = None,
        f1: bool = False,
        own: bool = False,
    ) -> "Dataset":
        # SentEval sorts by length and label before it draws folds, so the same folds need this.
        def order(example: Example) -> tuple[int, int, int, str]:
            lengths = len(example.text.split()), len((example.other or "").split())
            return PARTS.index(example.part), *lengths, example.label

        return cls(sorted(examples, key=order), scale, f1, own)

    def __len__(self) -> int:
        return len(self.examples)

    @property
    def sentences(self) -> list[str]:
        """Every first sentence, then every second one."""
        others = [example.other for example in self.examples if example.other is not None]
        return [example.text for example in self.examples] + others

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
