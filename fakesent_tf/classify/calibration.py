"""After a classifier trains: fits what it takes from the validation rows, and scores it there."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.classify.familiarity import MOST_ROWS
from fakesent_tf.classify.mix import Prior, best_intercepts, best_mix, stacked
from fakesent_tf.classify.objective import TARGETS
from fakesent_tf.classify.split import is_labelled, truth_of
from fakesent_tf.classify.stored import final_labels, read_notes
from fakesent_tf.eval.scoring import predictions
from fakesent_tf.eval.scoring.intervals import Result, compared, stored
from fakesent_tf.inference.classifier import PREDICT, Abstention, Predictions
from fakesent_tf.inference.logits import probabilities_of
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.objective import unpadded
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.teachers.label_thresholds import best_thresholds, quality
from fakesent_tf.training.data import pipeline
from fakesent_tf.training.data.examples import Examples
from fakesent_tf.training.data.prepared import Prepared, open_texts

_PRIOR = Prior((1.0, 0.5), (0.3, 0.7))  # Of the head and of the token pairs.
_PROBABILITIES, _FAMILIARITIES = (0.5, 0.7, 0.9), (0.01, 0.05, 0.1)
_BATCH_SIZE = 128


def calibrate(network: Network, folder: Path) -> dict[str, Any]:
    """Fits the centres, the temperature, the familiarity and any thresholds. Returns metrics."""
    objective, backend, notes = network.objective, KerasBackend([network]), read_notes(folder)
    classes, labels = len(objective.classes), final_labels(folder)["validation"]
    rows = np.flatnonzero(is_labelled(labels))
    texts, truth = open_texts(folder, "validation").texts(rows), truth_of(labels[rows], classes)
    _fit_centres(network, folder, notes["real_rows"])
    outputs = backend.run("parts", texts)[0]
    parts = outputs["logits"].astype(float)
    mix = best_mix(stacked([*parts.transpose(2, 0, 1)], objective.multilabel), truth, _PRIOR)
    logits = parts @ mix[:2]
    intercepts = (
        np.full(classes, mix[2]) if objective.multilabel else best_intercepts(logits, truth)
    )
    objective.mix.assign(mix[:2])
    objective.intercepts.assign(intercepts)
    objective.familiarity.calibrate(outputs["similarity"], logits + intercepts)
    if objective.multilabel:
        thresholds = best_thresholds(probabilities_of(logits + intercepts, multilabel=True), truth)
        objective.thresholds.assign(thresholds.values)
        objective.at_least_one.assign(float(thresholds.at_least_one))
    kept = {name: notes[name] for name in ("seen", "text_column", "labelled_by")}
    network.store_findings(kept | {"multilabel": objective.multilabel})

    found = Predictions(**KerasBackend([network]).run(PREDICT, texts)[0])
    if found.chosen is not None:
        predicted, metrics = found.chosen > 0, _of_several_labels(truth)
    else:
        predicted = found.probabilities.argmax(axis=1)
        metrics = _of_one_label(truth, predicted, found.probabilities.max(axis=1))
    scores = _scores(truth, predicted)
    return {
        "classes": list(objective.classes),
        "labelled_by": notes["labelled_by"],
        "validation_rows": len(truth),
        **{f"validation_{name}": scores[name] for name in scores["intervals"]},
        **metrics,
        "comparison": _comparison(scores, truth, notes, classes),
        "abstention": _abstention(found, texts, truth, predicted),
        "mix": mix.tolist(),
    }


def _fit_centres(network: Network, folder: Path, real_rows: int) -> None:
    """From the prepared tokens, since a finished run that goes on has no training texts."""
    objective, data = network.objective, Prepared.for_training(folder)
    rows = min(real_rows, MOST_ROWS * objective.familiarity.centres.shape[0])
    column = data.training.columns[TARGETS]  # The real rows come first, and in random order.
    sample = Examples(
        data.training.shards, {TARGETS: replace(column, shape=(rows, *column.shape[1:]))}
    )
    batches = pipeline.validation_windows(sample, (0,), _BATCH_SIZE, 0, rows)

    @tf.function(input_signature=[batches.element_spec], autograph=False)
    def vectors(words: pipeline.Batch) -> tf.Tensor:
        ids = unpadded(pipeline.spell(data.spellings)(words).ids)
        return objective.logits_and_vectors(network.encoder, ids, Engine.choose())[1]

    objective.familiarity.fit_centres(np.concatenate([vectors(batch).numpy() for batch in batches]))


def _scores(truth: np.ndarray, predicted: np.ndarray) -> Result:
    if truth.ndim == 2:
        return predictions.micro_and_macro_f1(truth, predicted)
    return predictions.accuracy_and_f1(truth, predicted)


def _of_one_label(
    truth: np.ndarray, predicted: np.ndarray, confidence: np.ndarray
) -> dict[str, Any]:
    hits = predicted == truth
    return {
        "validation_calibration_error": predictions.calibration_error(confidence, hits),
        "validation_commonest_class": 100 * np.bincount(truth).max() / len(truth),
        "confidence": [
            {"threshold": least, "share": 100 * sure.mean(), "accuracy": 100 * hits[sure].mean()}
            for least in _PROBABILITIES
            if (sure := confidence >= least).any()
        ],
    }


def _of_several_labels(truth: np.ndarray) -> dict[str, Any]:
    """The micro-F1 of giving every text the same few labels, as many as is best."""
    hits = np.cumsum(np.sort(truth.sum(axis=0))[::-1])
    given = len(truth) * np.arange(1, len(hits) + 1)
    return {"validation_commonest_class": float((200 * hits / (given + truth.sum())).max())}


def _comparison(
    scores: Result, truth: np.ndarray, notes: dict[str, Any], classes: int
) -> dict[str, Result]:
    comparison = {"this model": stored(scores)}
    for name, baseline in notes["baselines"].items():
        predicted = np.array(baseline["predicted"], int)
        if truth.ndim == 2:  # Only the places of the labels given are stored.
            predicted = np.isin(np.arange(truth.size), predicted).reshape(-1, classes)
        theirs = _scores(truth, predicted)
        if baseline["rows"] < notes["labelled"]:  # A lead over it would be no fair one.
            comparison[name] = stored(theirs) | {"fitted_rows": baseline["rows"]}
        else:
            comparison[name] = compared(scores, theirs)
    return comparison


def _abstention(
    found: Predictions, texts: list[str], truth: np.ndarray, predicted: np.ndarray
) -> list[dict[str, float]]:
    """For some thresholds, the shares of rows and of mistakes that go, and the rest's score."""
    tried = [
        *(Abstention(0, least) for least in _FAMILIARITIES),
        *(Abstention(least, 0) for least in _PROBABILITIES),
        *map(Abstention, _PROBABILITIES),
    ]
    is_wrong, rows = (predicted != truth).reshape(len(truth), -1).any(axis=1), []
    for least in tried:
        kept = np.array([not why for why in found.reasons_to_abstain(texts, least)])
        if kept.any():
            shares = {
                "rows_left": 100 * float(np.mean(~kept)),
                "mistakes_left": 100 * float(is_wrong[~kept].sum() / max(is_wrong.sum(), 1)),
                "score": 100 * quality(predicted[kept], truth[kept]),
            }
            rows.append(least._asdict() | shares)
    return rows
