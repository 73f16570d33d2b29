"""Divides a classifier's rows between training and validation."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.tables.labels import Example, is_multilabel, sorted_classes, text_key

UNLABELLED, _PADDING = -1, -2
FEWEST_ROWS = 40  # No run starts with fewer.
_ENOUGH, _MOST = 500, 4_000  # Validation rows.


class Labelled(NamedTuple):
    classes: list[Any]  # Strings, unless a program gave numbers or booleans.
    training: list[str]  # In random order, but with the labelled ones first.
    validation: list[str]
    # Of both [rows]. A class that training lacks is `len(classes)`. For several labels a text,
    # it is [rows, most labels] with padding, and the classes are those of either part.
    labels: np.ndarray
    text_column: str | None = None  # None if the input has no named columns.


def divide(examples: Sequence[Example], seed: int) -> Labelled:
    training = [row for row in examples if row.part == "train"]
    random.Random(seed).shuffle(training)
    training.sort(key=lambda row: not row.is_labelled)
    validation = [row for row in examples if row.part == "validation" and row.is_labelled]
    if not validation:
        held = _stratified_share(training)
        validation = [row for row in training if row.is_labelled and text_key(row.text) in held]
        training = [row for row in training if text_key(row.text) not in held]
    if not validation:
        raise InputError(
            "There are too few labelled rows to hold any out. "
            f"Label at least {FEWEST_ROWS} different texts, with several in each class."
        )
    texts = [row.text for row in training], [row.text for row in validation]
    rows, multilabel = training + validation, is_multilabel(examples)
    taught, scored = (
        {x for row in part for x in row.all_labels} for part in (training, validation)
    )
    if unseen := sorted(scored - taught):
        warn(
            f"No training row has these validation labels, so they count as errors: {unseen[:10]}."
        )
    classes = sorted_classes(taught | scored if multilabel else taught)
    numbers = {label: number for number, label in enumerate(classes)} | {"": UNLABELLED}
    if not multilabel:
        labels = np.array([numbers.get(row.label, len(classes)) for row in rows], np.int32)
        return Labelled(classes, *texts, labels)
    labels = np.full((len(rows), max(len(row.all_labels) for row in rows)), _PADDING, np.int32)
    for place, row in enumerate(rows):
        own = row.all_labels if row.is_labelled else [""]
        labels[place, : len(own)] = [numbers[label] for label in own]
    return Labelled(classes, *texts, labels)


def is_labelled(labels: np.ndarray) -> np.ndarray:
    return labels.reshape(len(labels), -1)[:, 0] != UNLABELLED


def truth_of(labels: np.ndarray, classes: int) -> np.ndarray:
    """Labelled rows as classifiers take them: classes [rows], or bool [rows, classes]."""
    if labels.ndim == 1:
        return labels
    truth = np.zeros((len(labels), classes), bool)
    rows, places = np.nonzero(labels >= 0)
    truth[rows, labels[rows, places]] = True
    return truth


def _stratified_share(rows: list[Example]) -> set[str]:
    """The texts to hold out. Copies of a text stay together, and each class keeps one to train."""
    labelled = [(text_key(row.text), row.all_labels) for row in rows if row.is_labelled]
    uses = Counter(key for key, _ in labelled)
    left = Counter(label for _, labels in labelled for label in labels)
    classes: dict[str, set[str]] = {}
    for key, labels in labelled:
        classes.setdefault(key, set()).update(labels)
    count = len(classes)
    wanted = min(count / 10, max(_ENOUGH, count / 20), _MOST)
    by_class = sorted(classes, key=lambda key: min(classes[key], default=""))
    held = set()
    for place in np.arange(0.5, int(wanted)):
        key = by_class[int(place * count / int(wanted))]
        if all(left[label] > uses[key] for label in classes[key]):
            held.add(key)
            left.subtract(dict.fromkeys(classes[key], uses[key]))
    return held
