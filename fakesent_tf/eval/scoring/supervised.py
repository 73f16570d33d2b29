"""Scores classification and relatedness tasks from their sentences' vectors. Internal."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from fakesent_tf.eval.classifiers import selection
from fakesent_tf.eval.classifiers.mlp import perceptron
from fakesent_tf.eval.classifiers.selection import Outcome, Trial
from fakesent_tf.eval.scoring.intervals import Result, bootstrap, merge, percentage
from fakesent_tf.eval.tasks.dataset import PARTS, Dataset

Report = Callable[[str], None]
_LENGTH_EDGES = (0, 5, 10, 15, 20, 25, 30, 40, np.inf)


def score(
    data: Dataset, vectors: np.ndarray, folds: int, report: Report, mlp: bool = False
) -> Result:
    """Test scores, given a vector for each of `data.sentences`."""
    labels = _labels(data)
    test = data.rows("test")
    trials = [_trial(data, labels, folds)] if len(test) else selection.nested(labels, folds)
    outcomes = _fit(data, vectors, labels, trials, report, mlp)
    rows = np.concatenate([trial.test for trial in trials])
    chances = np.concatenate([outcome.probabilities for outcome in outcomes])
    if data.scale:
        these, those = normalize(vectors[rows]), normalize(vectors[len(data) + rows])
        result = _relatedness(labels[rows], _expected(chances, data.scale), (these * those).sum(1))
    else:
        result = _classification(data, rows, labels[rows], chances.argmax(axis=1))
    return result | {
        "validation": float(np.mean([outcome.validation for outcome in outcomes])),
        "penalties": [outcome.penalty for outcome in outcomes],
        "test_examples": len(rows),
    }


def validate(data: Dataset, vectors: np.ndarray, folds: int, report: Report) -> float:
    """The best validation accuracy, or 100 times Pearson's r."""
    labels = _labels(data)
    return _fit(data, vectors, labels, [_trial(data, labels, folds)], report)[0].validation


def _labels(data: Dataset) -> np.ndarray:
    labels = np.array([example.label for example in data.examples])
    if data.scale:
        return labels.astype(float)
    # Only training rows define the classes. Any other label is -1, and never predicted.
    classes = {label: i for i, label in enumerate(np.unique(labels[data.rows("train")]))}
    return np.array([classes.get(label, -1) for label in labels])


def _trial(data: Dataset, labels: np.ndarray, folds: int) -> Trial:
    train, held, test = map(data.rows, PARTS)
    splits = [(train, held)] if len(held) else selection.stratified(train, labels, folds)
    return Trial(train, test, splits)


def _fit(
    data: Dataset,
    vectors: np.ndarray,
    labels: np.ndarray,
    trials: list[Trial],
    report: Report,
    mlp: bool = False,
) -> list[Outcome]:
    def quality(chances: np.ndarray, rows: np.ndarray) -> float:
        if data.scale:
            return 100 * _pearson(_expected(chances, data.scale), labels[rows])
        return 100 * float(np.mean(chances.argmax(axis=1) == labels[rows]))

    if len(vectors) > len(data):
        these, those = np.split(vectors, 2)
        vectors = np.hstack([np.abs(these - those), these * those])
    if mlp:
        return [perceptron(vectors, labels, trials[0], quality, report)]
    if data.scale:  # A score is shared between the two integers around it.
        grades = np.arange(data.scale[0], data.scale[1] + 1)
        targets = np.maximum(0, 1 - np.abs(labels[:, None] - grades))
    else:
        targets = labels[:, None] == np.arange(max(2, labels.max() + 1))
    targets = targets.astype(np.float32)
    return selection.logistic_regression(vectors, targets, trials, quality, report)


def _classification(
    data: Dataset, rows: np.ndarray, truth: np.ndarray, predicted: np.ndarray
) -> Result:
    hits = truth == predicted

    def f1(sample: np.ndarray) -> dict[str, float]:
        found, true = predicted[sample] == 1, truth[sample] == 1
        return {"f1": 200 * (found & true).sum() / max(1, found.sum() + true.sum())}

    result = merge(percentage("accuracy", hits), bootstrap(f1, len(rows)) if data.f1 else {})
    if data.examples[0].other is None:
        lengths = np.array([max(1, len(data.examples[row].text.split())) for row in rows])
        result["by_length"] = [
            {
                "words": f"{low + 1}-{high}" if high < np.inf else f"{low + 1}+",
                "examples": int(within.sum()),
                "accuracy": 100 * float(hits[within].mean()),
            }
            for low, high in pairwise(_LENGTH_EDGES)
            if (within := (low < lengths) & (lengths <= high)).any()
        ]
    return result


def _relatedness(truth: np.ndarray, predicted: np.ndarray, cosines: np.ndarray) -> Result:
    def measure(sample: np.ndarray) -> dict[str, float]:
        columns = np.stack([truth[sample], predicted[sample], cosines[sample]])
        ranks = rankdata(columns, axis=1)
        return {
            "pearson": _pearson(columns[0], columns[1]),
            "spearman": _pearson(ranks[0], ranks[1]),
            "mse": np.mean((columns[0] - columns[1]) ** 2),
            "cosine_pearson": _pearson(columns[0], columns[2]),
            "cosine_spearman": _pearson(ranks[0], ranks[2]),
        }

    return bootstrap(measure, len(truth))


def _expected(chances: np.ndarray, scale: tuple[int, int]) -> np.ndarray:
    return chances @ np.arange(scale[0], scale[1] + 1, dtype=float)


def _pearson(these: np.ndarray, those: np.ndarray) -> float:
    """Zero, where the textbook's is undefined, if either side is constant."""
    if min(np.ptp(these), np.ptp(those)) < 1e-6:
        return 0.0
    return float(np.corrcoef(these, those)[0, 1])
