"""Scores of predicted classes and of their probabilities. Internal."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import precision_recall_fscore_support

from fakesent_tf.eval.scoring.intervals import Result, bootstrap, centred, merge, percentage

_BINS, _CONFUSIONS, _EXAMPLES = 10, 10, 3


def accuracy_and_f1(truth: np.ndarray, predicted: np.ndarray) -> Result:
    """Macro-F1 is the mean over the classes that are true of some row."""
    classes, numbers = _numbered(truth, predicted)

    def macro_f1(rows: np.ndarray) -> dict[str, float]:
        return {"macro_f1": _macro_f1(*_counts(numbers[:, rows], len(classes)))}

    # Resampling unbalances a stratified set, which lowers the F1 of its rare classes.
    f1 = centred(bootstrap(macro_f1, len(truth)))
    return merge(percentage("accuracy", truth == predicted), f1)


def micro_and_macro_f1(truth: np.ndarray, predicted: np.ndarray) -> Result:
    """Both are boolean `[rows, classes]`. Macro-F1 is over the classes that some row has."""
    marks = [
        sparse.csr_array(each.T, dtype=float) for each in (truth, predicted, truth & predicted)
    ]

    def counts(rows: np.ndarray) -> list[np.ndarray]:
        times_drawn = np.bincount(rows, minlength=len(truth))
        return [each @ times_drawn for each in marks]

    def micro_f1(rows: np.ndarray) -> dict[str, float]:
        true, found, hits = counts(rows)
        return {"micro_f1": 200 * hits.sum() / max(1, true.sum() + found.sum())}

    def macro_f1(rows: np.ndarray) -> dict[str, float]:
        return {"macro_f1": _macro_f1(*counts(rows))}

    return merge(bootstrap(micro_f1, len(truth)), centred(bootstrap(macro_f1, len(truth))))


def by_class(truth: np.ndarray, predicted: np.ndarray) -> dict[str, dict[str, float]]:
    classes = np.unique(truth)
    return _by_name(truth, predicted, classes, classes.tolist())


def by_label(
    truth: np.ndarray, predicted: np.ndarray, classes: Sequence[str]
) -> dict[str, dict[str, float]]:
    """As `by_class`, for boolean `[rows, classes]`."""
    present = np.flatnonzero(truth.any(axis=0))
    return _by_name(truth, predicted, present, [classes[column] for column in present.tolist()])


def _by_name(
    truth: np.ndarray, predicted: np.ndarray, labels: np.ndarray, names: list[str]
) -> dict[str, dict[str, float]]:
    *shares, counts = precision_recall_fscore_support(
        truth, predicted, labels=labels, zero_division=0
    )
    rows = zip(names, counts.tolist(), *(100 * np.array(shares)).tolist(), strict=True)
    return {
        label: {"examples": int(count), "precision": precision, "recall": recall, "f1": f1}
        for label, count, precision, recall, f1 in rows
    }


def confusions(
    truth: np.ndarray, predicted: np.ndarray, texts: Sequence[str]
) -> list[dict[str, Any]]:
    """The commonest mistakes, each with a few of its texts."""
    wrong = truth != predicted
    pairs = Counter(zip(truth[wrong].tolist(), predicted[wrong].tolist(), strict=True))
    found = []
    for (label, guess), count in pairs.most_common(_CONFUSIONS):
        rows = np.flatnonzero((truth == label) & (predicted == guess))
        shown = rows[np.arange(min(count, _EXAMPLES)) * count // min(count, _EXAMPLES)]
        examples = [texts[row] for row in shown]
        found.append({"label": label, "predicted": guess, "count": count, "examples": examples})
    return found


def calibration_error(confidence: np.ndarray, hits: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum((confidence * _BINS).astype(int), _BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - hits)).sum() / len(hits))


def _macro_f1(true: np.ndarray, found: np.ndarray, hits: np.ndarray) -> float:
    if not true.any():
        return 0.0
    return float(np.mean(200 * hits[true > 0] / (true + found)[true > 0]))


def _numbered(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    classes, numbers = np.unique(np.concatenate([truth, predicted]), return_inverse=True)
    return classes, numbers.reshape(2, -1)


def _counts(numbers: np.ndarray, classes: int) -> list[np.ndarray]:
    """For each class: the rows that have it, those that are given it, and those that are both."""
    truth, predicted = numbers
    both = truth[truth == predicted]
    return [np.bincount(rows, minlength=classes) for rows in (truth, predicted, both)]
