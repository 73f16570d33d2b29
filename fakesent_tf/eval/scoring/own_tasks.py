"""Scores a user's task by search, by a classifier's own predictions, and by TF-IDF. Internal."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from fakesent_tf.core.settings import EncoderOptions
from fakesent_tf.eval.classifiers.selection import SEED
from fakesent_tf.eval.scoring import predictions, supervised
from fakesent_tf.eval.scoring.intervals import Result, bootstrap, merge
from fakesent_tf.eval.tasks.dataset import Dataset
from fakesent_tf.tables.labels import class_key

if TYPE_CHECKING:
    from fakesent_tf.teachers.ngram_svm import NgramSvm

_NEAREST, _QUERIES, _COSINES = 10, 5_000, 5_000_000
_WHOLE_TEXTS = 100_000  # Tokens. The baseline mustn't stop where the model does.


def search_quality(data: Dataset, vectors: np.ndarray | sparse.csr_matrix) -> Result:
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


def knows_labels(model: Any, data: Dataset) -> bool:
    """Whether it is a classifier with the labels of most of the task's rows."""
    known = {class_key(str(label)) for label in getattr(model, "classes", ())}
    labels = [label for example in data.examples for label in example.all_labels]
    hits = sum(class_key(label) in known for label in labels)
    return not data.has_pairs and hits > len(labels) / 2


def own_predictions(data: Dataset, model: Any) -> Result:
    examples = [data.examples[row] for row in data.scored_rows()]
    probabilities = model.predict_proba([example.text for example in examples])
    spellings = {class_key(example.label): example.label for example in data.examples}
    classes = [spellings.get(class_key(str(label)), str(label)) for label in model.classes]
    predicted = np.array(classes)[probabilities.argmax(axis=1)]
    hits = predicted == [example.label for example in examples]
    return supervised.classification(data, predicted) | {
        "calibration_error": predictions.calibration_error(probabilities.max(axis=1), hits),
        "own_predictions": True,
        "test_examples": len(examples),
    }


def tfidf(
    data: Dataset, reading: EncoderOptions, folds: int, report: Callable[[str], None]
) -> Result:
    """In cross-validation, the C that the first fold chose serves them all."""
    labels, classes = supervised.numbered_labels(data), supervised.classes_of(data)
    trials, texts = supervised.trials_of(data, labels, folds), partial(texts_of, data)
    report("choosing C")
    tuned_on, held = trials[0].splits[0]
    svm = unfitted_svm(data, tuned_on, labels, len(classes), reading)
    validation = 100 * float(np.mean(svm.tune(texts(held), labels[held]) == labels[held]))
    cost, predicted = svm.cost, []
    for number, trial in enumerate(trials, 1):
        if trial.train is not tuned_on:
            report(f"fitting {number} of {len(trials)}")
            svm = unfitted_svm(data, trial.train, labels, len(classes), reading)
            svm.fit(cost)
        predicted.append(svm.predict(svm.tfidf.transform(texts(trial.test))))
    rows = data.scored_rows()
    return merge(
        supervised.classification(data, classes[supervised.in_row_order(trials, predicted)]),
        search_quality(data, svm.tfidf.transform(texts(rows))),
        {"validation": validation, "cost": cost, "fitted_rows": min(svm.rows, len(trial.train))},
        {"training_rows": len(trial.train), "test_examples": len(rows)},
    )


def unfitted_svm(
    data: Dataset, rows: np.ndarray, labels: np.ndarray, classes: int, reading: EncoderOptions
) -> "NgramSvm":
    from fakesent_tf.teachers.ngram_svm import NgramSvm, tfidf_for  # It loads TensorFlow.

    rows = np.random.default_rng(SEED).permutation(rows)  # It may take only the first.
    tfidf = tfidf_for(classes, reading.casing, _WHOLE_TEXTS)
    return NgramSvm(texts_of(data, rows), labels[rows], classes, tfidf)


def texts_of(data: Dataset, rows: np.ndarray) -> list[str]:
    return [data.examples[row].text for row in rows]
