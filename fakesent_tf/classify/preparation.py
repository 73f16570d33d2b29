"""A classifier's preparation: a student's, and then its two rivals, which become parts of it."""

import base64
import math
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from fakesent_tf.classify.centres import centre_count
from fakesent_tf.classify.mix import Prior, best_mix, stacked
from fakesent_tf.classify.rows import epochs_for
from fakesent_tf.classify.split import is_labelled, truth_of
from fakesent_tf.core import files
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say
from fakesent_tf.core.objective_table import Settings
from fakesent_tf.core.storage import layout
from fakesent_tf.distill.preparation import Budget, StudentPreparation
from fakesent_tf.distill.teacher_vectors import COLUMN
from fakesent_tf.inference.spans import Spans
from fakesent_tf.nn.network import Network
from fakesent_tf.tables.labels import text_hashes
from fakesent_tf.teachers.label_thresholds import decided, quality
from fakesent_tf.teachers.ngram_svm import NgramSvm, Weights
from fakesent_tf.teachers.unit_logistic import tuned_logistic
from fakesent_tf.training.data import columns
from fakesent_tf.training.data.prepared import open_texts, open_values
from fakesent_tf.training.data.statistics import CorpusStatistics

MOST_TEACHER_WEIGHT = 10.0
_EPOCHS = 4
# Labels that the rivals often miss are noisy, and dropping tokens keeps them from being memorised.
# With clean labels it only hides words that matter, such as "not".
_DROPOUT_AN_ERROR, _MOST_DROPOUT = 0.8, 0.25
_MOST_LOGITS = 20_000_000  # Rows times classes, for the classifier on the teacher's vectors.
_MOST_NBSVM_CLASSES = 32  # Its counts need many rows a class.


class ClassifierPreparation(StudentPreparation):
    budgets = {"small": Budget(700_000, 3_000_000), "base": Budget(6_000_000, 22_000_000)}
    validation_share = math.inf  # The rivals are compared on all the validation rows.

    def plan(self, statistics: CorpusStatistics) -> tuple[Settings, int]:
        """Whatever the budget, the teacher and training each see every labelled row."""
        assert statistics.split
        rows, budget = len(statistics.split.training), self.budgets[self.asked.preset]
        labels = statistics.split.values["labels"]
        labelled = int(is_labelled(labels[:rows]).sum())
        epochs = max(_EPOCHS, epochs_for(rows, multilabel=labels.ndim == 2))
        sentences = max(labelled, int(budget.teacher_words / statistics.mean_words))
        affordable = max(labelled, budget.training_words / statistics.mean_words)
        batch_size = self.asked.batch_size
        per_epoch = math.ceil(min(rows, sentences) / batch_size)
        steps = min(epochs * per_epoch, math.ceil(affordable / batch_size))
        return {"epochs": epochs, "max_steps": steps}, sentences

    def finish(self, network: Network, folder: Path, index: columns.ColumnIndex) -> Network:
        labels = open_values(folder, "labels")
        if not len(labels["validation"]):
            raise InputError(
                "Every validation row repeats a training row, so none can score the classifier. "
                "Name a --validation file of other texts, and add --overwrite."
            )
        if network.settings.is_student:
            network = super().finish(network, folder, index)
        elif unlabelled := int((~is_labelled(labels["training"])).sum()):
            say(f"The other {unlabelled:,} unlabelled rows are left out, with no teacher.")
        return _fit_linear_parts(network, folder, index)


def _fit_linear_parts(network: Network, folder: Path, index: columns.ColumnIndex) -> Network:
    """Returns the network with them. Also adds the column of labels to `index`, unsaved."""
    config, classes = network.settings, len(network.objective.classes)
    labels = open_values(folder, "labels")
    count = int(is_labelled(labels["training"]).sum())
    known, truth = (
        truth_of(x, classes) for x in (labels["training"][:count], labels["validation"])
    )
    texts = open_texts(folder, "training").texts(np.arange(count))
    held = open_texts(folder, "validation").texts(np.arange(len(truth)))
    say(f"Fitting TF-IDF to {count:,} labelled rows of {classes:,} classes.")
    svm = NgramSvm(texts, known, classes, config.casing, config.max_tokens)
    predicted = svm.tune(held, truth)
    rivals = {"TF-IDF + SVM": _rival(predicted, svm.rows)}
    logistic, weight, taught = None, 0.0, index.rows.get("training", 0)
    best = quality(predicted, truth)
    if taught:
        rows = min(taught, count, _MOST_LOGITS // classes)
        logistic, guessed = _teachers_classifier(folder, index, known[:rows], truth, classes)
        rivals["teacher + logistic"] = _rival(guessed, rows)
        weight = teacher_weight(100 * (quality(guessed, truth) - best), count / classes)
        best = max(best, quality(guessed, truth))
        say(f"The teacher's loss gets a weight of {weight:.2g}.")

    sizes = [len(kind.idf_) for kind in svm.tfidf.kinds]
    network = network.with_options(
        ngrams=sizes,
        teacher_weight=weight,
        token_dropout=min(_DROPOUT_AN_ERROR * (1 - best), _MOST_DROPOUT),
        centres=0 if network.objective.centres is None else centre_count(count, classes),
    )
    objective, (kernel, bias) = network.objective, _ngram_weights(svm, held, truth)
    layers = objective.words, objective.characters
    for layer, *fitted in zip(layers, svm.tfidf.kinds, np.split(kernel, sizes[:1]), strict=True):
        layer.fill(*fitted)
    objective.ngram_bias.assign(bias)
    if logistic is not None:
        objective.start_from(logistic)
    seen = base64.b64encode(np.unique(text_hashes(texts)).tobytes()).decode()
    spans = Spans.like(texts, objective.multilabel)._asdict()
    files.write_json(
        folder / layout.RIVALS, {"rivals": rivals, "labelled": count, "seen": seen, "spans": spans}
    )
    labels["training"] = labels["training"][: max(count, taught)]
    columns.append(folder, index, "label", labels)
    return network


def teacher_weight(lead: float, rows_a_class: float) -> float:
    """High where labels are few, or where the teacher leads TF-IDF by some points of accuracy."""
    return float(MOST_TEACHER_WEIGHT * expit(lead / 2 - np.log(rows_a_class / 200)))


def _rival(predicted: np.ndarray, rows: int) -> dict[str, Any]:
    stored = np.flatnonzero(predicted) if predicted.ndim == 2 else predicted
    return {"predicted": stored.tolist(), "rows": rows}


def _ngram_weights(svm: NgramSvm, held: list[str], truth: np.ndarray) -> Weights:
    """The rival's, mixed with an NBSVM's as far as the validation rows bear that out."""
    if len(svm.bias) > _MOST_NBSVM_CLASSES:
        return svm.kernel, svm.bias
    both = (svm.kernel, svm.bias), svm.with_naive_bayes()
    features = svm.tfidf.transform(held)
    parts = stacked([features @ kernel + bias for kernel, bias in both], truth.ndim == 2)
    plain, scaled = best_mix(parts, truth, Prior((1.5, 1.5), (1, 1)))[:2]
    share = np.float32(scaled / (plain + scaled) if scaled else 0)
    kernel, bias = ((1 - share) * one + share * other for one, other in zip(*both, strict=True))
    return kernel, bias


def _teachers_classifier(
    folder: Path, index: columns.ColumnIndex, labels: np.ndarray, truth: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Its weights [dim + 1, classes] from the first rows, and its validation predictions."""
    training, held = (
        index.columns(folder, part)[COLUMN].read(np.arange(len(rows))).astype(np.float32)
        for part, rows in {"training": labels, "validation": truth}.items()
    )
    weights = tuned_logistic(training, labels, classes, held, truth)
    return weights, decided(held @ weights[:-1] + weights[-1], truth)
