"""Scores classification and relatedness tasks from their sentences' vectors. Internal."""

from itertools import pairwise

import numpy as np
from scipy.stats import rankdata
from sklearn.preprocessing import normalize

from fakesent_tf.eval.classifiers import selection
from fakesent_tf.eval.classifiers.selection import Outcome, Trial
from fakesent_tf.eval.encoding import Report
from fakesent_tf.eval.scoring import predictions
from fakesent_tf.eval.scoring.intervals import Result, bootstrap, merge, percentage
from fakesent_tf.eval.tasks.dataset import PARTS, Dataset

_LENGTH_EDGES = (0, 5, 10, 15, 20, 25, 30, 40, np.inf)


def score(
    data: Dataset, vectors: np.ndarray, folds: int, report: Report, mlp: bool = False
) -> Result:
    """Test scores, given a vector for each of `data.sentences`."""
    trials, rows = trials_of(data, folds), data.scored_rows()
    outcomes = _fit(data, vectors, trials, report, mlp)
    probabilities = in_row_order(trials, [outcome.probabilities for outcome in outcomes])
    if data.scale:
        these, those = normalize(vectors[rows]), normalize(vectors[len(data) + rows])
        predicted = _expected(probabilities, data.scale)
        result = _relatedness(data.labels[rows], predicted, (these * those).sum(1))
    else:
        result = classification(data, np.array(data.classes)[probabilities.argmax(axis=1)])
    return result | {
        "validation": float(np.mean([outcome.validation for outcome in outcomes])),
        "penalties": [outcome.penalty for outcome in outcomes],
        "test_examples": len(rows),
    }


def validate(data: Dataset, vectors: np.ndarray, folds: int, report: Report) -> float:
    """The best validation accuracy, or 100 times Pearson's r."""
    return _fit(data, vectors, [_trial(data, data.labels, folds)], report)[0].validation


def trials_of(data: Dataset, folds: int) -> list[Trial]:
    """Rows with several labels belong to no one stratum, so their folds are drawn at random."""
    strata = np.zeros(len(data), int) if data.multilabel else data.labels
    if len(data.rows("test")):
        return [_trial(data, strata, folds)]
    return selection.nested(strata, folds)


def in_row_order(trials: list[Trial], values: list[np.ndarray]) -> np.ndarray:
    """Joins what each trial gave for its test rows."""
    return np.concatenate(values)[np.argsort(np.concatenate([trial.test for trial in trials]))]


def _trial(data: Dataset, labels: np.ndarray, folds: int) -> Trial:
    train, held, test = map(data.rows, PARTS)
    splits = [(train, held)] if len(held) else selection.stratified(train, labels, folds)
    return Trial(train, test, splits)


def _fit(
    data: Dataset, vectors: np.ndarray, trials: list[Trial], report: Report, mlp: bool = False
) -> list[Outcome]:
    labels = data.labels

    def quality(probabilities: np.ndarray, rows: np.ndarray) -> float:
        if data.scale:
            return 100 * _pearson(_expected(probabilities, data.scale), labels[rows])
        return 100 * float(np.mean(probabilities.argmax(axis=1) == labels[rows]))

    if data.has_pairs:
        these, those = np.split(vectors, 2)
        vectors = np.hstack([np.abs(these - those), these * those])
    if mlp:
        return [selection.perceptron(vectors, labels, trials[0], quality, report)]
    if data.scale:  # A score is shared between the two integers around it.
        grades = np.arange(data.scale[0], data.scale[1] + 1)
        targets = np.maximum(0, 1 - np.abs(labels[:, None] - grades)).astype(np.float32)
    else:  # Booleans save memory where there are many classes.
        targets = labels[:, None] == np.arange(max(2, labels.max() + 1))
    return selection.logistic_regression(vectors, targets, trials, quality, report)


def classification(data: Dataset, predicted: np.ndarray) -> Result:
    """Scores a label for each of `data.scored_rows`."""
    examples = [data.examples[row] for row in data.scored_rows()]
    truth = np.array([example.label for example in examples])
    hits, result = truth == predicted, percentage("accuracy", truth == predicted)

    def f1(sample: np.ndarray) -> dict[str, float]:
        found, true = predicted[sample] == data.classes[-1], truth[sample] == data.classes[-1]
        return {"f1": 200 * (found & true).sum() / max(1, found.sum() + true.sum())}

    if data.f1:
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
