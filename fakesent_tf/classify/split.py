"""Divides a classifier's rows between training and validation."""

import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.tables.labels import Example, class_key, is_multilabel, sorted_classes, text_key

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


def divide(examples: Sequence[Example], seed: int, earlier: Sequence[Example] = ()) -> Labelled:
    """Holds out some labelled rows, unless rows are marked as validation.

    The `earlier` rows, from a run that this one continues, stay in the parts that they were in.
    """
    training, validation = _parts(examples, seed)
    validation = [row for row in validation if row.is_labelled]
    if not validation:
        training, validation = _without(training, _stratified_share(training))
        validation = [row for row in validation if row.is_labelled]
    if earlier:
        training, validation = _parts([*training, *earlier], seed, validation)
    if not validation:
        raise InputError(
            "There are too few labelled rows to hold any out. "
            f"Label at least {FEWEST_ROWS} different texts, with several in each class."
        )
    multilabel = is_multilabel([*examples, *earlier])
    taught, scored = (
        {x for row in part for x in row.all_labels} for part in (training, validation)
    )
    if unseen := sorted(scored - taught):
        warn(
            f"No training row has these validation labels, so they count as errors: {unseen[:10]}."
        )
    classes = sorted_classes(taught | scored if multilabel else taught)
    numbers = {label: number for number, label in enumerate(classes)}
    return _numbered(classes, numbers, training, validation, multilabel)


def divide_for_teacher(
    examples: Sequence[Example],
    seed: int,
    earlier: Sequence[Example],
    classes: list[Any],
    multilabel: bool,
) -> Labelled:
    """As `divide`, where a teacher will label the rows. Any with true labels validate."""
    numbers = class_numbers(classes)
    for label in sorted({x for row in [*examples, *earlier] for x in row.all_labels} - {*numbers}):
        if loose_key(label) not in numbers:
            raise InputError(
                f"The label {label!r:.60} is none of the teacher's classes, {classes!r:.300}. "
                "Spell the labels so, or leave them out, or name a --teacher that is an encoder."
            )
        numbers[label] = numbers[loose_key(label)]
    if not multilabel and any(len(row.all_labels) > 1 for row in examples):
        raise InputError("Some rows have several labels, and this teacher gives one a text.")
    training, validation = _parts(examples, seed)
    validation = [row for row in validation if row.is_labelled] or validation
    if not validation:
        labelled = [*dict.fromkeys(text_key(row.text) for row in training if row.is_labelled)]
        if len(labelled) >= FEWEST_ROWS:
            held = labelled[: int(max(min(len(labelled) / 2, _ENOUGH), _share_of(len(labelled))))]
        else:
            others = {text_key(row.text): None for row in training}.keys() - set(labelled)
            held = [key for row in training if (key := text_key(row.text)) in others]
            held = held[: int(_share_of(len(others)))]
        training, validation = _without(training, set(held))
        validation = [row for row in validation if row.is_labelled] or validation
    training += [row for row in earlier if row.part == "train"]
    training.sort(key=lambda row: not row.is_labelled)
    return _numbered(classes, numbers, training, validation, multilabel)


def class_numbers(classes: Sequence[Any]) -> dict[str, int]:
    """Each class's place, by its own text and by its `loose_key`."""
    names = {str(label): number for number, label in enumerate(classes)}
    return {loose_key(name): number for name, number in names.items()} | names


def loose_key(label: str) -> str:
    """A language model may answer "Positive." for the class "positive"."""
    return class_key(label.strip().rstrip(".")).casefold()


def _parts(
    examples: Sequence[Example], seed: int, held: Sequence[Example] = ()
) -> tuple[list[Example], list[Example]]:
    training = [row for row in examples if row.part == "train"]
    random.Random(seed).shuffle(training)
    training.sort(key=lambda row: not row.is_labelled)
    return training, [*held, *(row for row in examples if row.part == "validation")]


def _without(rows: list[Example], held: set[str]) -> tuple[list[Example], list[Example]]:
    others = [row for row in rows if text_key(row.text) not in held]
    return others, [row for row in rows if text_key(row.text) in held]


def _numbered(
    classes: list[Any],
    numbers: dict[str, int],
    training: list[Example],
    validation: list[Example],
    multilabel: bool,
) -> Labelled:
    own = [
        [numbers.get(label, len(classes)) for label in row.all_labels] if row.is_labelled else None
        for row in training + validation
    ]
    texts = [row.text for row in training], [row.text for row in validation]
    return Labelled(classes, *texts, label_array(own, multilabel))


def label_array(rows: Sequence[Sequence[int] | None], multilabel: bool) -> np.ndarray:
    """Each row's classes, or None if it is unlabelled, as `Labelled.labels` has them."""
    filled = [[UNLABELLED] if row is None else row for row in rows]
    labels = np.full((len(rows), max([1, *map(len, filled)])), _PADDING, np.int32)
    for place, row in enumerate(filled):
        labels[place, : len(row)] = row
    return labels if multilabel else np.maximum(labels[:, 0], UNLABELLED)


def label_lists(labels: np.ndarray) -> list[list[int] | None]:
    """The reverse of `label_array`."""
    rows = labels.reshape(len(labels), -1).tolist() if len(labels) else []
    return [None if row[0] == UNLABELLED else [n for n in row if n >= 0] for row in rows]


def is_labelled(labels: np.ndarray) -> np.ndarray:
    return (labels[:, 0] if labels.ndim == 2 else labels) != UNLABELLED


def truth_of(labels: np.ndarray, classes: int) -> np.ndarray:
    """Labelled rows as classifiers take them: classes [rows], or bool [rows, classes]."""
    if labels.ndim == 1:
        return labels
    truth = np.zeros((len(labels), classes), bool)
    rows, places = np.nonzero(labels >= 0)
    truth[rows, labels[rows, places]] = True
    return truth


def _share_of(rows: int) -> float:
    return min(rows / 10, max(_ENOUGH, rows / 20), _MOST)


def _stratified_share(rows: list[Example]) -> set[str]:
    """The texts to hold out. Copies of a text stay together, and each class keeps one to train."""
    labelled = [(text_key(row.text), row.all_labels) for row in rows if row.is_labelled]
    uses = Counter(key for key, _ in labelled)
    left = Counter(label for _, labels in labelled for label in labels)
    classes: dict[str, set[str]] = {}
    for key, labels in labelled:
        classes.setdefault(key, set()).update(labels)
    count = len(classes)
    wanted = _share_of(count)
    by_class = sorted(classes, key=lambda key: min(classes[key], default=""))
    held = set()
    for place in np.arange(0.5, int(wanted)):
        key = by_class[int(place * count / int(wanted))]
        if all(left[label] > uses[key] for label in classes[key]):
            held.add(key)
            left.subtract(dict.fromkeys(classes[key], uses[key]))
    return held
