"""Scores classification and relatedness tasks from their sentences' vectors. Internal."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from fakesent_tf.eval.classifiers import selection
from fakesent_tf.eval.classifiers.mlp import perceptron
from fakesent_tf.eval.classifiers.selection import Outcome, Trial
from fakesent_tf.eval.scoring import predictions
from fakesent_tf.eval.scoring.intervals import Result, bootstrap, merge, percentage
from fakesent_tf.eval.tasks.dataset import PARTS, Dataset

Report = Callable[[str], None]
_LENGTH_EDGES = (0, 5, 10, 15, 20, 25, 30, 40, np.inf)


def score(
    data: Dataset, vectors: np.ndarray, folds: int, report: Report, mlp: bool = False
) -> Result:
    """Test scores, given a vector for each of `data.sentences`."""
    labels, rows = numbered_labels(data), data.scored_rows()
    trials = trials_of(data, labels, folds)
    outcomes = _fit(data, vectors, labels, trials, report, mlp)
    probabilities = in_row_order(trials, [outcome.probabilities for outcome in outcomes])
    if data.scale:
        these, those = normalize(vectors[rows]), normalize(vectors[len(data) + rows])
        result = _relatedness(
            labels[rows], _expected(probabilities, data.scale), (these * those).sum(1)
        )
    else:
        result = classification(data, classes_of(data)[probabilities.argmax(axis=1)])
    return result | {
        "validation": float(np.mean([outcome.validation for outcome in outcomes])),
        "penalties": [outcome.penalty for outcome in outcomes],
        "test_examples": len(rows),
    }


def validate(data: Dataset, vectors: np.ndarray, folds: int, report: Report) -> float:
    """The best validation accuracy, or 100 times Pearson's r."""
    labels = numbered_labels(data)
    return _fit(data, vectors, labels, [_trial(data, labels, folds)], report)[0].validation


def classes_of(data: Dataset) -> np.ndarray:
    """Only training rows define the classes."""
    return np.unique([data.examples[row].label for row in data.rows("train")])


def numbered_labels(data: Dataset) -> np.ndarray:
    labels = np.array([example.label for example in data.examples])
    if data.scale:
        return labels.astype(float)
    classes = {label: i for i, label in enumerate(classes_of(data))}
    return np.array([classes.get(label, -1) for label in labels])  # -1 is never predicted.


def trials_of(data: Dataset, labels: np.ndarray, folds: int) -> list[Trial]:
    return (
        [_trial(data, labels, folds)] if len(data.rows("test")) else selection.nested(labels, folds)
    )


def in_row_order(trials: list[Trial], values: list[np.ndarray]) -> np.ndarray:
    """Joins what each trial gave for its test rows."""
    return np.concatenate(values)[np.argsort(np.concatenate([trial.test for trial in trials]))]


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
    def quality(probabilities: np.ndarray, rows: np.ndarray) -> float:
        if data.scale:
            return 100 * _pearson(_expected(probabilities, data.scale), labels[rows])
        return 100 * float(np.mean(probabilities.argmax(axis=1) == labels[rows]))

    if len(vectors) > len(data):
        these, those = np.split(vectors, 2)
        vectors = np.hstack([np.abs(these - those), these * those])
    if mlp:
        return [perceptron(vectors, labels, trials[0], quality, report)]
    if data.scale:  # A score is shared between the two integers around it.
        grades = np.arange(data.scale[0], data.scale[1] + 1)
        targets = np.maximum(0, 1 - np.abs(labels[:, None] - grades)).astype(np.float32)
    else:  # As booleans, which matters with many classes.
        targets = labels[:, None] == np.arange(max(2, labels.max() + 1))
    return selection.logistic_regression(vectors, targets, trials, quality, report)


def classification(data: Dataset, predicted: np.ndarray) -> Result:
    """Scores a label for each of `data.scored_rows`."""
    examples = [data.examples[row] for row in data.scored_rows()]
    truth = np.array([example.label for example in examples])
    hits, result = truth == predicted, percentage("accuracy", truth == predicted)

    def f1(sample: np.ndarray) -> dict[str, float]:
        found, true = predicted[sample] == positive, truth[sample] == positive
        return {"f1": 200 * (found & true).sum() / max(1, found.sum() + true.sum())}

    if data.f1:
        positive = classes_of(data)[-1]
        result = merge(result, bootstrap(f1, len(examples)))
    if data.own:
        texts = [" | ".join(filter(None, (row.text, row.other))) for row in examples]
        result = predictions.accuracy_and_f1(truth, predicted) | {
            "by_class": predictions.by_class(truth, predicted),
            "confusions": predictions.confusions(truth, predicted, texts),
        }
    if not data.has_pairs:
        lengths = np.array([max(1, len(example.text.split())) for example in examples])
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


def _expected(probabilities: np.ndarray, scale: tuple[int, int]) -> np.ndarray:
    return probabilities @ np.arange(scale[0], scale[1] + 1, dtype=float)


def _pearson(these: np.ndarray, those: np.ndarray) -> float:
    """Zero, where the textbook's is undefined, if either side is constant."""
    if min(np.ptp(these), np.ptp(those)) < 1e-6:
        return 0.0
    return float(np.corrcoef(these, those)[0, 1])
