"""Finds the rows whose labels are probably wrong, and those that are most worth labelling."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fakesent_tf.classify.given_labels import as_examples, label_values
from fakesent_tf.classify.out_of_fold import out_of_fold
from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.inference.backend import EMBED
from fakesent_tf.inference.classifier import Classifier, Reviewed, is_blank
from fakesent_tf.tables.labels import Example, class_key, text_hashes
from fakesent_tf.teachers.label_thresholds import needs_a_label

WRONG, UNSURE = "doubtful label", "worth labelling"
_SUGGESTIONS, _CANDIDATES = 100, 2_000  # Unlabelled rows.
_FEWEST_ROWS = 20
_CLEARLY = 2  # Another label must be this many times as likely as the row's own.
_KEEP = 0.2  # The probability from which one of several labels is left as it is.


def review_given(model: Classifier, texts: list[str], labels: Iterable[Any]) -> list[Reviewed]:
    values = label_values(labels, "none")
    if len(values) != len(texts):
        raise InputError(
            f"There are {len(texts):,} sentences and {len(values):,} labels. Give one label for "
            "each sentence, and None where there is none."
        )
    return review(model, *as_examples(texts, values))


def review(model: Classifier, rows: Sequence[Example], given: dict[str, Any]) -> list[Reviewed]:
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


def _doubtful(model: Classifier, rows: list[Example], given: dict[str, Any]) -> list[Reviewed]:
    classes, truth = _truth(model, rows, given)
    texts = [row.text for row in rows]
    probabilities = _fair_probabilities(model, texts, truth)
    if model.multilabel:
        doubt = np.abs(probabilities - truth).max(axis=1)
        # A label changes only where that is clearly right.
        predicted = np.where(truth, probabilities > _KEEP, probabilities > 0.5)
        if needs_a_label(truth):
            predicted[np.arange(len(rows)), probabilities.argmax(axis=1)] |= ~predicted.any(axis=1)
    else:
        doubt = np.log(probabilities.max(axis=1)) - np.log(probabilities[truth] + 1e-30)
        best = np.where(
            doubt > np.log(_CLEARLY), probabilities.argmax(axis=1), truth.argmax(axis=1)
        )
        predicted = best[:, None] == np.arange(len(classes))
    order = np.argsort(-doubt, kind="stable")
    return [
        _reviewed(model, classes, row, np.flatnonzero(predicted[row]), probabilities[row], WRONG)
        for row in order[(predicted != truth).any(axis=1)[order]]
    ]


def _truth(
    model: Classifier, rows: list[Example], given: dict[str, Any]
) -> tuple[list[Any], np.ndarray]:
    """The model's classes and then any new ones, and which each row has [rows, classes]."""
    classes = list(model.classes)
    numbers = {class_key(str(label)): number for number, label in enumerate(classes)}
    numbers |= {str(label): number for number, label in enumerate(classes)}
    for label in sorted({label for row in rows for label in row.all_labels} - numbers.keys()):
        numbers[label] = numbers.get(class_key(label), len(classes))
        if numbers[label] == len(classes):
            classes.append(given.get(label, label))
    if new := classes[len(model.classes) :]:
        warn(f"The model lacks these labels, so only the other rows can check them: {new[:10]}.")
    truth = np.zeros((len(rows), len(classes)), bool)
    for place, row in enumerate(rows):
        truth[place, [numbers[label] for label in row.all_labels]] = True
    return classes, truth


def _fair_probabilities(model: Classifier, texts: list[str], truth: np.ndarray) -> np.ndarray:
    """The model's own, but for the rows that it was trained on, whose labels it would repeat."""
    trained_on = np.frombuffer(base64.b64decode(model.info.findings[0].get("seen", "")), "<u8")
    is_seen = np.isin(text_hashes(texts), trained_on)
    if truth.shape[1] > len(model.classes):
        is_seen[:] = True
    probabilities = np.zeros(truth.shape)
    if is_seen.any():
        if len(texts) < _FEWEST_ROWS:
            raise InputError(
                f"Such rows are checked against each other, and {len(texts):,} are too few for "
                "that. Review the whole table that the model was trained on."
            )
        if 2 * len(texts) < len(trained_on):
            warn(
                f"The model was trained on {len(trained_on):,} texts, and only {len(texts):,} are "
                "here to check each other. Reviewing the whole table would find more."
            )
        say(f"Checking {len(texts):,} labelled rows with classifiers that haven't seen them.")
        probabilities = out_of_fold(model, texts, truth)
    if len(new := np.flatnonzero(~is_seen)):
        probabilities[new] = model.predict([texts[row] for row in new]).probabilities
    return probabilities


def _worth_labelling(model: Classifier, rows: list[Example], _: dict[str, Any]) -> list[Reviewed]:
    """Each next row is the one that is most unsure, and least like those before it."""
    texts = [row.text for row in rows]
    predictions = model.predict(texts)
    probabilities, chosen = predictions.probabilities, predictions.labels()
    if model.multilabel:
        unsure = np.minimum(probabilities, 1 - probabilities).sum(axis=1)
    else:
        second, first = np.sort(probabilities, axis=1)[:, -2:].T
        unsure = 1 - (first - second)
    candidates = np.argsort(-unsure, kind="stable")[:_CANDIDATES]
    vectors = unit_length(model.predictor.run(EMBED, [texts[x] for x in candidates])["embeddings"])
    distance = np.ones(len(candidates))
    found: list[Reviewed] = []
    while len(found) < _SUGGESTIONS and (worth := unsure[candidates] * distance).max() > 1e-4:
        row = candidates[best := worth.argmax()]
        found.append(_reviewed(model, model.classes, row, chosen[row], probabilities[row], UNSURE))
        distance = np.minimum(distance, 1 - vectors @ vectors[best])
    return found


def _reviewed(
    model: Classifier,
    classes: Sequence[Any],
    row: int,
    chosen: Any,
    probabilities: np.ndarray,
    reason: str,
) -> Reviewed:
    chosen = sorted(chosen, key=lambda number: -probabilities[number])
    labels, shares = (
        [classes[n] for n in chosen],
        [round(float(probabilities[n]), 6) for n in chosen],
    )
    if model.multilabel:
        return Reviewed(int(row), labels, shares, reason)
    return Reviewed(int(row), labels[0], shares[0], reason)
