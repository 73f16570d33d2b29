"""Labels a table's unlabelled rows with a classifier or with the user's function."""

from collections.abc import Callable

import numpy as np

from fakesent_tf.classify.split import label_array, label_lists
from fakesent_tf.teachers.classifiers import Logits, TeachingClassifier
from fakesent_tf.teachers.teacher import in_chunks

Labeller = Callable[[list[str]], list[list[int] | None]]  # Each text's classes, or None.


def labeller_of(classifier: TeachingClassifier, texts: list[str]) -> tuple[Labeller, Logits]:
    """Its labels and its logits. The logits of `texts` are computed now, and only once."""
    run = classifier.load()
    known = dict(zip(texts, in_chunks(run, texts, "Running the teacher"), strict=True))

    def logits(some: list[str]) -> np.ndarray:
        new = [text for text in some if text not in known]
        found = dict(zip(new, run(new), strict=True)) if new else {}
        return np.array([known[text] if text in known else found[text] for text in some])

    def labels(some: list[str]) -> list[list[int] | None]:
        if classifier.labels:
            return [*classifier.labels(some)]
        if classifier.multilabel:
            return [np.flatnonzero(row > 0).tolist() for row in logits(some)]
        return logits(some).argmax(axis=1)[:, None].tolist()

    return labels, logits


def filled(labels: np.ndarray, texts: list[str], labeller: Labeller) -> np.ndarray:
    """Gives `labels` with the gaps filled in the first rows, whose `texts` these are."""
    rows = label_lists(labels)
    missing = [number for number in range(len(texts)) if rows[number] is None]
    if missing:
        for number, own in zip(missing, labeller([texts[n] for n in missing]), strict=True):
            rows[number] = own
    return label_array(rows, labels.ndim == 2)
