"""Labels as a program gives them: one for each text, or a list for each."""

import enum
import itertools
import numbers
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

import numpy as np

from fakesent_tf.core.arrays import as_texts, is_missing
from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.tables.label_lists import NO_SEPARATOR, check_not_joined, listed_labels
from fakesent_tf.tables.labels import Example

Label = str | int | float | bool
Labels = Label | list[Label] | None  # Of one text. None is unlabelled, and [] is "none applies".


def label_values(given: Iterable[Any], separator: str | None = None) -> list[Labels]:
    """As JSON can hold them, and equal to those given wherever it can."""
    if isinstance(given, str | bytes | Mapping | Set):
        raise _not_a_column()
    if hasattr(given, "columns"):
        return _of_flags(np.asarray(given), [*map(_plain, given.columns)])
    if hasattr(given, "toarray"):  # scikit-learn's binarizers may give a sparse matrix.
        given = given.toarray()
    values = [*map(_of_a_text, given.numpy() if hasattr(given, "numpy") else given)]
    if _are_flags(values):
        flags = np.array(values)
        return _of_flags(flags, range(flags.shape[1]))
    if separator is None:
        check_not_joined("labels=", (value for value in values if isinstance(value, str)))
    elif separator not in ("", NO_SEPARATOR):
        values = [
            _of_a_text(listed_labels(x, separator)) if isinstance(x, str) else x for x in values
        ]
    if any(isinstance(value, list) for value in values):
        values = [x if x is None or isinstance(x, list) else [x] for x in values]
    return _of_one_numeric_type(values)


def as_examples(
    texts: Sequence[str], labels: Sequence[Labels]
) -> tuple[list[Example], dict[str, Label]]:
    """The rows, whose labels are strings, and the label that each of those stands for."""
    every = {label for own in labels for label in _each(own)}
    given = {str(label): label for label in every}
    if twice := [label for label in every if given[str(label)] != label]:
        raise InputError(f"labels= has {twice[0]} both as a string and not. Give it one type.")
    rows = []
    for text, own in zip(texts, labels, strict=True):
        if isinstance(own, list):
            rows.append(Example("train", "", text, labels=tuple(dict.fromkeys(map(str, own)))))
        else:
            rows.append(Example("train", "" if own is None else str(own), text))
    return rows, given


def _of_a_text(labels: Any) -> Labels:
    if isinstance(labels, Set):
        labels = sorted(labels, key=str)
    if isinstance(labels, list | tuple) or np.ndim(labels):
        return [label for label in map(_plain, labels) if label is not None]
    return _plain(labels)


def _plain(label: Any) -> Label | None:
    if isinstance(label, list | tuple | Set | Mapping) or np.ndim(label):
        raise SettingsError(
            f"Each sentence takes a label, or a flat list of them. Received: {label!r:.60}."
        )
    label = label.item() if hasattr(label, "item") else label
    if isinstance(label, enum.Enum) and isinstance(label, str | int):
        label = label.value
    if is_missing(label):
        return None
    if isinstance(label, numbers.Real):
        return label if isinstance(label, int) else float(label)
    [text] = as_texts([label if isinstance(label, bytes) else str(label)])
    return text if text.strip() else None


def _are_flags(values: list[Labels]) -> bool:
    """Whether they are the rows of a matrix of 0 and 1."""
    widths = {len(value) if isinstance(value, list) else 0 for value in values}
    return len(widths) == 1 and min(widths) > 1 and {x for v in values for x in _each(v)} <= {0, 1}


def _of_flags(flags: np.ndarray, names: Sequence[Any]) -> list[Labels]:
    """As in a file, rows that never have two labels have one each, or are unlabelled."""
    if len(names) < 2 or not np.isin(flags, (0, 1)).all():
        raise _not_a_column()
    rows: list[Any] = [list(itertools.compress(names, row)) for row in flags]
    if any(len(row) > 1 for row in rows):
        return rows
    return [row[0] if row else None for row in rows]


def _of_one_numeric_type(values: list[Labels]) -> list[Labels]:
    """Equal numbers are one class. pandas makes floats of whole numbers."""
    numeric = [x for value in values for x in _each(value) if isinstance(x, int | float)]
    if all(isinstance(number, bool) for number in numeric):
        return values
    kind = int if all(number % 1 == 0 for number in numeric) else float

    def converted(value: Any) -> Any:
        if isinstance(value, list):
            return [*map(converted, value)]
        return kind(value) if isinstance(value, int | float) else value

    return [*map(converted, values)]


def _each(labels: Labels) -> list[Label]:
    if labels is None:
        return []
    return labels if isinstance(labels, list) else [labels]


def _not_a_column() -> SettingsError:
    return SettingsError(
        "labels= takes a label for each sentence, such as one column of a table. For several "
        "labels a sentence, it takes a list for each, or a table with a column of 0 and 1 a class."
    )


def checked_classes(given: Iterable[Any]) -> list[Any]:
    """The `classes` of `train`, as plain values that JSON can hold."""
    classes = [] if isinstance(given, str) else [np.asarray(label).tolist() for label in given]
    is_plain = all(isinstance(label, str | int | float) and label != "" for label in classes)
    if not is_plain or len(classes) < 2 or len({*map(str, classes)}) < len(classes):
        raise InputError(
            "classes= takes two or more different labels, as strings or numbers. "
            f"Received: {given!r:.200}."
        )
    return classes
