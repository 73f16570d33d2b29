"""Scores a task whose texts each have any number of labels. Internal."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.settings import EncoderOptions
from fakesent_tf.eval.classifiers.selection import Trial
from fakesent_tf.eval.scoring import own_tasks, predictions, supervised
from fakesent_tf.eval.scoring.intervals import Result
from fakesent_tf.eval.tasks.dataset import Dataset
from fakesent_tf.tables.labels import class_key
from fakesent_tf.teachers.label_thresholds import best_thresholds
from fakesent_tf.teachers.unit_logistic import tuned_logistic

Report = Callable[[str], None]


def own_predictions(data: Dataset, model: Any, name: str) -> Result:
    """A label that the task lacks counts as a wrong one."""
    spellings = {class_key(label): label for label in _classes(data)}
    predicted = model.predict(own_tasks.texts_of(data, data.scored_rows()))
    rows = predicted if getattr(model, "multilabel", False) else ([label] for label in predicted)
    given = [[spellings.get(class_key(str(x)), str(x)) for x in labels] for labels in rows]
    classes = sorted(set(spellings.values()).union(*given))
    return _scores(data, classes, _matrix(given, classes)) | {
        "own_predictions": True,
        "notes": [f"{name} is scored by its own predictions."],
    }


def probe(data: Dataset, vectors: np.ndarray, folds: int, report: Report) -> Result:
    """A logistic regression for each label, on vectors of unit length."""
    classes, vectors = _classes(data), unit_length(vectors)
    truth, trials, predicted = _truth(data, classes), _trials(data, folds), []
    for number, trial in enumerate(trials, 1):
        report(f"fitting {number} of {len(trials)}")
        train, held = trial.splits[0]
        weights = tuned_logistic(
            vectors[train], truth[train], len(classes), vectors[held], truth[held]
        )
        logits = vectors @ weights[:-1] + weights[-1]
        predicted.append(best_thresholds(logits[held], truth[held]).apply(logits[trial.test]))
    return _scores(data, classes, supervised.in_row_order(trials, predicted))


def tfidf(data: Dataset, reading: EncoderOptions, folds: int, report: Report) -> Result:
    classes = _classes(data)
    truth, trials, predicted = _truth(data, classes), _trials(data, folds), []
    for number, trial in enumerate(trials, 1):
        report(f"fitting {number} of {len(trials)}")
        train, held = trial.splits[0]
        svm = own_tasks.unfitted_svm(data, train, truth, len(classes), reading)
        svm.tune(own_tasks.texts_of(data, held), truth[held])
        predicted.append(svm.predict(svm.tfidf.transform(own_tasks.texts_of(data, trial.test))))
    return _scores(data, classes, supervised.in_row_order(trials, predicted)) | {
        "cost": svm.cost,
        "fitted_rows": min(svm.rows, len(train)),
        "training_rows": len(train),
    }


def _trials(data: Dataset, folds: int) -> list[Trial]:
    """Rows with several labels belong to no one stratum, so the folds are drawn at random.

    Thresholds suit only the fit that they were chosen for. So a trial is fitted to its first split.
    """
    return supervised.trials_of(data, np.zeros(len(data), int), folds)


def _scores(data: Dataset, classes: list[str], predicted: np.ndarray) -> Result:
    truth = _truth(data, classes)[data.scored_rows()]
    return predictions.micro_and_macro_f1(truth, predicted) | {
        "by_class": predictions.by_label(truth, predicted, classes),
        "test_examples": len(truth),
    }


def _classes(data: Dataset) -> list[str]:
    return sorted({label for example in data.examples for label in example.all_labels})


def _truth(data: Dataset, classes: list[str]) -> np.ndarray:
    return _matrix([example.all_labels for example in data.examples], classes)


def _matrix(rows: Sequence[Iterable[str]], classes: list[str]) -> np.ndarray:
    return MultiLabelBinarizer(classes=classes).fit_transform(rows).astype(bool)
