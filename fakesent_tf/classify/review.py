"""Finds the rows whose labels are probably wrong, and those that are most worth labelling."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fakesent_tf.classify.given_labels import as_examples, label_values
from fakesent_tf.classify.out_of_fold import out_of_fold
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.inference.classifier import is_blank
from fakesent_tf.model import Model, classifier_of, info_of
from fakesent_tf.tables.labels import Example, class_key, text_hashes
from fakesent_tf.teachers.label_thresholds import needs_a_label

WRONG, UNSURE = "doubtful label", "worth labelling"
_SUGGESTIONS, _CANDIDATES = 100, 2_000  # Unlabelled rows.
_FEWEST_ROWS = 20
_CLEARLY = 2  # Another label must be this many times as likely as the row's own.
_KEEP = 0.2  # The probability from which one of several labels is left as it is.


@dataclass(frozen=True)
class Reviewed:
    """For several labels a text, `predicted_label` and `probability` are lists."""

    index: int
    predicted_label: Any
    probability: Any
    reason: str


def review_given(model: Model, texts: list[str], labels: Iterable[Any]) -> list[Reviewed]:
    values = label_values(labels, "none")
    if len(values) != len(texts):
        raise InputError(
            f"There are {len(texts):,} sentences and {len(values):,} labels. Give one label for "
            "each sentence, and None where there is none."
        )
    return review(model, *as_examples(texts, values))


def review(model: Model, rows: Sequence[Example], given: dict[str, Any]) -> list[Reviewed]:
    """`given` has what to call a label that the model lacks, if not its text."""
    if not model.multilabel and any(len(row.all_labels) > 1 for row in rows):
        raise InputError(
            "Some rows have several labels, and this model gives one. Train a model on them first."
        )
    worded = np.flatnonzero(~is_blank(row.text for row in rows)).tolist()
    labelled = [number for number in worded if rows[number].is_labelled]
    unlabelled = [number for number in worded if not rows[number].is_labelled]
    found = []
    for numbers, find in (labelled, _doubtful), (unlabelled, _worth_labelling):
        if numbers:
            some = find(model, [rows[number] for number in numbers], given)
            found += [replace(row, index=numbers[row.index]) for row in some]
    return found


def _doubtful(model: Model, rows: list[Example], given: dict[str, Any]) -> list[Reviewed]:
    classes, truth = _truth(model, rows, given)
    texts = [row.text for row in rows]
    chances = _fair_probabilities(model, texts, truth)
    if model.multilabel:
        doubt = np.abs(chances - truth).max(axis=1)
        # A label changes only where that is clearly right.
        predicted = np.where(truth, chances > _KEEP, chances > 0.5)
        if needs_a_label(truth):
            predicted[np.arange(len(rows)), chances.argmax(axis=1)] |= ~predicted.any(axis=1)
    else:
        doubt = np.log(chances.max(axis=1)) - np.log(chances[truth] + 1e-30)
        best = np.where(doubt > np.log(_CLEARLY), chances.argmax(axis=1), truth.argmax(axis=1))
        predicted = best[:, None] == np.arange(len(classes))
    order = np.argsort(-doubt, kind="stable")
    return [
        _reviewed(model, classes, row, np.flatnonzero(predicted[row]), chances[row], WRONG)
        for row in order[(predicted != truth).any(axis=1)[order]]
    ]


def _truth(
    model: Model, rows: list[Example], given: dict[str, Any]
) -> tuple[list[Any], np.ndarray]:
    """The model's classes and then any new ones, and which each row has [rows, classes]."""
    classes = model.classes
    numbers = {class_key(str(label)): number for number, label in enumerate(classes)}
    numbers |= {str(label): number for number, label in enumerate(classes)}
    for label in sorted({label for row in rows for label in row.all_labels} - numbers.keys()):
        numbers[label] = numbers.get(class_key(label), len(classes))
        if numbers[label] == len(classes):
            classes.append(given.get(label, label))
    if new := classes[len(model.classes) :]:
        warn(
            f"The model lacks these labels, so the rows are judged only by each other: {new[:10]}."
        )
    truth = np.zeros((len(rows), len(classes)), bool)
    for place, row in enumerate(rows):
        truth[place, [numbers[label] for label in row.all_labels]] = True
    return classes, truth


def _fair_probabilities(model: Model, texts: list[str], truth: np.ndarray) -> np.ndarray:
    """The model's own, but for the rows that it was trained on, whose labels it would repeat."""
    trained_on = np.frombuffer(base64.b64decode(info_of(model).findings[0].get("seen", "")), "<u8")
    is_seen = np.isin(text_hashes(texts), trained_on)
    if truth.shape[1] > len(model.classes):
        is_seen[:] = True
    chances = np.zeros(truth.shape)
    if is_seen.any():
        if len(texts) < _FEWEST_ROWS:
            raise InputError(
                f"Rows like these are judged by the others, and {len(texts):,} are too few for "
                "that. Review the whole table that the model was trained on."
            )
        if 2 * len(texts) < len(trained_on):
            warn(
                f"The model was trained on {len(trained_on):,} texts, and only {len(texts):,} are "
                "here to judge each other. Reviewing the whole table would find more."
            )
        say(f"Judging {len(texts):,} labelled rows by classifiers that haven't seen them.")
        chances = out_of_fold(model, texts, truth)
    if len(new := np.flatnonzero(~is_seen)):
        chances[new] = model.predict_proba([texts[row] for row in new])
    return chances


def _worth_labelling(model: Model, rows: list[Example], _: dict[str, Any]) -> list[Reviewed]:
    """Each next row is the one that is most unsure, and least like those before it."""
    texts, classifier = [row.text for row in rows], classifier_of(model)
    judged = classifier.judge(texts)
    chances, chosen = judged.probabilities, classifier.choose(texts, judged, None)
    if model.multilabel:
        unsure = np.minimum(chances, 1 - chances).sum(axis=1)
    else:
        second, first = np.sort(chances, axis=1)[:, -2:].T
        unsure = 1 - (first - second)
    candidates = np.argsort(-unsure, kind="stable")[:_CANDIDATES]
    vectors = model.encode([texts[row] for row in candidates], normalize=True)
    distance = np.ones(len(candidates))
    found: list[Reviewed] = []
    while len(found) < _SUGGESTIONS and (worth := unsure[candidates] * distance).max() > 1e-4:
        row = candidates[best := worth.argmax()]
        found.append(_reviewed(model, model.classes, row, chosen[row], chances[row], UNSURE))
        distance = np.minimum(distance, 1 - vectors @ vectors[best])
    return found


def _reviewed(
    model: Model, classes: list[Any], row: int, chosen: Any, chances: np.ndarray, reason: str
) -> Reviewed:
    chosen = sorted(chosen, key=lambda number: -chances[number])
    labels, shares = [classes[n] for n in chosen], [round(float(chances[n]), 6) for n in chosen]
    if model.multilabel:
        return Reviewed(int(row), labels, shares, reason)
    return Reviewed(int(row), labels[0], shares[0], reason)
