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
    classes, numbers = np.unique([truth, predicted], return_inverse=True)

    def macro_f1(rows: np.ndarray) -> dict[str, float]:
        true, found = numbers.reshape(2, -1)[:, rows]
        counts = (
            np.bincount(x, minlength=len(classes)) for x in (true, found, true[true == found])
        )
        return _macro_f1(*counts)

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

    macro_f1 = centred(bootstrap(lambda rows: _macro_f1(*counts(rows)), len(truth)))
    return merge(bootstrap(micro_f1, len(truth)), macro_f1)


def by_class(
    truth: np.ndarray, predicted: np.ndarray, names: Sequence[str] = ()
) -> dict[str, dict[str, float]]:
    """Scores each class that some row has. Boolean `[rows, classes]` need their columns' names."""
    present = np.flatnonzero(truth.any(axis=0)) if names else np.unique(truth)
    *shares, counts = precision_recall_fscore_support(
        truth, predicted, labels=present, zero_division=0
    )
    labels = [names[column] for column in present.tolist()] if names else present.tolist()
    rows = zip(labels, counts.tolist(), *(100 * np.array(shares)).tolist(), strict=True)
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


def _macro_f1(true: np.ndarray, found: np.ndarray, hits: np.ndarray) -> dict[str, float]:
    """The arguments count each class's rows: those that have it, are given it, and are both."""
    scores = 200 * hits[true > 0] / (true + found)[true > 0]
    return {"macro_f1": float(scores.mean()) if len(scores) else 0.0}
