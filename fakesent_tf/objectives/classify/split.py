"""Divides a classifier's rows between training and validation."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.readers.labels import Example, sorted_classes, text_key
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import warn

UNLABELLED = -1
FEWEST_ROWS = 40  # No run starts with fewer.
_ENOUGH, _MOST = 500, 4_000  # Validation rows.


class Labelled(NamedTuple):
    classes: list[Any]  # Strings, unless a program gave numbers or booleans.
    training: list[str]  # In random order, but with the labelled ones first.
    validation: list[str]
    labels: np.ndarray  # Of both. A class that training lacks is `len(classes)`.


def divide(examples: Sequence[Example], seed: int) -> Labelled:
    training = [row for row in examples if row.part == "train"]
    random.Random(seed).shuffle(training)
    training.sort(key=lambda row: not row.label)
    validation = [row for row in examples if row.part == "validation" and row.label]
    if not validation:
        held = _stratified_share(training)
        validation = [row for row in training if row.label and text_key(row.text) in held]
        training = [row for row in training if text_key(row.text) not in held]
    if not validation:
        raise InputError(
            "There are too few labelled rows to hold any out. "
            f"Label at least {FEWEST_ROWS} different texts, with several in each class."
        )
    classes = sorted_classes({row.label for row in training} - {""})
    numbers = {label: number for number, label in enumerate(classes)} | {"": UNLABELLED}
    if unseen := sorted({row.label for row in validation} - numbers.keys()):
        warn(
            f"No training row has these validation labels, so they count as errors: {unseen[:10]}."
        )
    labels = [numbers.get(row.label, len(classes)) for row in training + validation]
    texts = [row.text for row in training], [row.text for row in validation]
    return Labelled(classes, *texts, np.array(labels, np.int32))


def _stratified_share(rows: list[Example]) -> set[str]:
    """The texts to hold out. Copies of a text stay together, and each class keeps one to train."""
    labelled = [(text_key(row.text), row.label) for row in rows if row.label]
    uses, left = Counter(key for key, _ in labelled), Counter(label for _, label in labelled)
    classes: dict[str, set[str]] = {}
    for key, label in labelled:
        classes.setdefault(key, set()).add(label)
    count = len(classes)
    wanted = min(count / 10, max(_ENOUGH, count / 20), _MOST)
    by_class = sorted(classes, key=lambda key: min(classes[key]))
    held = set()
    for place in np.arange(0.5, int(wanted)):
        key = by_class[int(place * count / int(wanted))]
        if all(left[label] > uses[key] for label in classes[key]):
            held.add(key)
            left.subtract(dict.fromkeys(classes[key], uses[key]))
    return held
