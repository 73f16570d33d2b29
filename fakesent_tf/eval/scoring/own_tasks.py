"""Scores a user's labelled task, with one label a text or several. Internal."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.settings import Casing
from fakesent_tf.eval.classifiers.selection import SEED
from fakesent_tf.eval.encoding import Report
from fakesent_tf.eval.scoring import predictions, supervised
from fakesent_tf.eval.scoring.intervals import Result, bootstrap, merge
from fakesent_tf.eval.tasks.dataset import Dataset, label_matrix
from fakesent_tf.tables.labels import class_key
from fakesent_tf.teachers.label_thresholds import best_thresholds
from fakesent_tf.teachers.unit_logistic import tuned_logistic

_NEAREST, _QUERIES, _COSINES = 10, 5_000, 5_000_000
_WHOLE_TEXTS = 100_000  # Tokens. The baseline mustn't stop where the model does.


def score(
    data: Dataset,
    name: str,
    model: Any,
    encode: Callable[[], np.ndarray],
    folds: int,
    report: Report,
) -> Result:
    """A classifier that knows the labels is scored by its predictions, and others by vectors."""
    knows = knows_labels(model, data)
    if data.multilabel:
        return _own_labels(data, model, name) if knows else _probe(data, encode(), folds, report)
    vectors = encode()
    result = _own_label(data, model) if knows else supervised.score(data, vectors, folds, report)
    return merge(result, _search_quality(data, vectors[data.scored_rows()]))


def knows_labels(model: Any, data: Dataset) -> bool:
    """Whether it is a classifier with the labels of most of the task's rows."""
    known = {class_key(str(label)) for label in getattr(model, "classes", ())}
    labels = [label for example in data.examples for label in example.all_labels]
    hits = sum(class_key(label) in known for label in labels)
    return not data.has_pairs and hits > len(labels) / 2


def tfidf(data: Dataset, casing: Casing, folds: int, report: Report) -> Result:
    """Scores a linear SVM on TF-IDF features.

    With one label a text, the C that the first fold chose serves them all. With several, each fold
    keeps the fit that it was tuned with, since thresholds suit no other.
    """
    from fakesent_tf.teachers.ngram_svm import NgramSvm, tfidf_for  # It loads TensorFlow.

    labels, classes, trials = data.labels, len(data.classes), supervised.trials_of(data, folds)

    def unfitted(rows: np.ndarray) -> NgramSvm:
        rows = np.random.default_rng(SEED).permutation(rows)  # It may take only the first.
        features = tfidf_for(classes, casing, _WHOLE_TEXTS)
        return NgramSvm(data.texts(rows), labels[rows], classes, features)

    found = []
    for number, trial in enumerate(trials, 1):
        report(f"fitting {number} of {len(trials)}")
        if data.multilabel or number == 1:
            train, held = trial.splits[0]
            svm = unfitted(train)
            validation = svm.tune(data.texts(held), labels[held]) == labels[held]
        if not data.multilabel and train is not trial.train:
            train, cost = trial.train, svm.cost
            svm = unfitted(train)
            svm.fit(cost)
        found.append(svm.predict(svm.tfidf.transform(data.texts(trial.test))))
    predicted, rows = supervised.in_row_order(trials, found), data.scored_rows()
    fit = {"cost": svm.cost, "fitted_rows": min(svm.rows, len(train)), "training_rows": len(train)}
    if data.multilabel:
        return _multilabel_scores(data, data.classes, predicted) | fit
    return merge(
        supervised.classification(data, np.array(data.classes)[predicted]),
        _search_quality(data, svm.tfidf.transform(data.texts(rows))),
        fit | {"validation": 100 * float(validation.mean()), "test_examples": len(rows)},
    )


def _search_quality(data: Dataset, vectors: np.ndarray | sparse.csr_matrix) -> Result:
    """The share of each scored row's nearest others that have its label. `vectors` are theirs."""
    labels = np.array([data.examples[row].label for row in data.scored_rows()])
    if data.has_pairs or len(labels) <= _NEAREST:
        return {}
    # Rows are sorted by label, which mustn't be what breaks a tie.
    order = np.random.default_rng(SEED).permutation(len(labels))
    vectors, labels = normalize(vectors[order]), np.unique(labels, return_inverse=True)[1][order]
    queries, found = np.arange(min(len(labels), _QUERIES)), []
    for rows in np.array_split(queries, 1 + len(queries) * len(labels) // _COSINES):
        cosines = safe_sparse_dot(vectors[rows], vectors.T, dense_output=True)
        cosines[np.arange(len(rows)), rows] = -np.inf
        nearest = np.argpartition(-cosines, _NEAREST - 1, axis=1)[:, :_NEAREST]
        found.append(100 * (labels[nearest] == labels[rows, None]).mean(axis=1))
    shares = np.concatenate(found)
    return bootstrap(lambda rows: {"precision_at_10": shares[rows].mean()}, len(shares))


def _own_label(data: Dataset, model: Any) -> Result:
    rows, spellings = data.scored_rows(), _spellings(data)
    probabilities = model.predict_proba(data.texts(rows))
    classes = [spellings.get(class_key(str(label)), str(label)) for label in model.classes]
    predicted = np.array(classes)[probabilities.argmax(axis=1)]
    hits = predicted == [data.examples[row].label for row in rows]
    return supervised.classification(data, predicted) | {
        "calibration_error": predictions.calibration_error(probabilities.max(axis=1), hits),
        "own_predictions": True,
        "test_examples": len(rows),
    }


def _own_labels(data: Dataset, model: Any, name: str) -> Result:
    """A label that the task lacks counts as a wrong one."""
    predicted, spellings = model.predict(data.texts(data.scored_rows())), _spellings(data)
    rows = predicted if getattr(model, "multilabel", False) else ([label] for label in predicted)
    given = [[spellings.get(class_key(str(x)), str(x)) for x in labels] for labels in rows]
    classes = sorted(set(data.classes).union(*given))
    return _multilabel_scores(data, classes, label_matrix(given, classes)) | {
        "own_predictions": True,
        "notes": [f"{name} is scored by its own predictions."],
    }


def _spellings(data: Dataset) -> dict[str, str]:
    """How the task spells each label, since a model may know `1.0` as `1`."""
    return {class_key(label): label for row in data.examples for label in row.all_labels}


def _probe(data: Dataset, vectors: np.ndarray, folds: int, report: Report) -> Result:
    """A logistic regression for each of several labels, on vectors of unit length.

    Thresholds suit only the fit that they were chosen for, so a trial is fitted to its first split.
    """
    truth, vectors, trials = data.labels, unit_length(vectors), supervised.trials_of(data, folds)
    predicted = []
    for number, trial in enumerate(trials, 1):
        report(f"fitting {number} of {len(trials)}")
        train, held = trial.splits[0]
        weights = tuned_logistic(
            vectors[train], truth[train], len(data.classes), vectors[held], truth[held]
        )
        logits = vectors @ weights[:-1] + weights[-1]
        predicted.append(best_thresholds(logits[held], truth[held]).apply(logits[trial.test]))
    return _multilabel_scores(data, data.classes, supervised.in_row_order(trials, predicted))


def _multilabel_scores(data: Dataset, classes: list[str], predicted: np.ndarray) -> Result:
    truth = label_matrix([data.examples[row].all_labels for row in data.scored_rows()], classes)
    return predictions.micro_and_macro_f1(truth, predicted) | {
        "by_class": predictions.by_class(truth, predicted, classes),
        "test_examples": len(truth),
    }
