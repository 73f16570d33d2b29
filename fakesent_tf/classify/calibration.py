"""After a classifier trains: fits what it takes from the validation rows, and scores it there."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.classify.mix import Prior, best_mix
from fakesent_tf.classify.split import truth_of
from fakesent_tf.core.storage import layout
from fakesent_tf.eval.scoring import predictions
from fakesent_tf.eval.scoring.intervals import Result, compared, stored
from fakesent_tf.inference.backend import Outputs
from fakesent_tf.inference.classifier import Calibration, Cuts, Judged, likeness, probabilities
from fakesent_tf.inference.spans import Spans
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.network import Network
from fakesent_tf.teachers.label_thresholds import best_thresholds, quality
from fakesent_tf.training.data.prepared import open_texts, open_values

# Of the head and of the n-grams.
_PRIOR, _MULTILABEL_PRIOR = Prior((0.7, 1.5), (0.3, 1.0)), Prior((0.6, 1.5), (0.1, 0.3))
_PROBABILITIES, _FAMILIARITIES = (0.5, 0.7, 0.9), (0.01, 0.05, 0.1)
_QUANTILES, _LEAST_SPREAD = 200, 0.02


def calibrate(network: Network, folder: Path) -> dict[str, Any]:
    """Returns metrics."""
    objective, backend = network.objective, KerasBackend([network])
    classes = len(objective.classes)
    truth = truth_of(open_values(folder, "labels")["validation"], classes)
    fitted = json.loads((folder / layout.RIVALS).read_bytes())
    texts = open_texts(folder, "validation").texts(np.arange(len(truth)))

    def run(some: list[str]) -> Outputs:
        return backend.run("parts", some)[0]

    outputs, spans = run(texts), None
    if "similarity" in outputs:
        spread = max(float(outputs["similarity"].std()), _LEAST_SPREAD)
        spans = Spans(**fitted["spans"])._replace(spread=spread)
        outputs = spans.pooled(texts, outputs, run)
    parts = outputs["logits"].astype(float)
    mix = best_mix(parts, truth, _MULTILABEL_PRIOR if objective.multilabel else _PRIOR)
    objective.mix.assign(mix)
    judged = Judged(parts @ mix, probabilities(parts @ mix, objective.multilabel), None)
    calibration = Calibration(spans)
    if spans:
        alike = likeness(outputs["similarity"], judged.probabilities, spans)
        quantiles = np.quantile(alike, np.arange(0.5, _QUANTILES) / _QUANTILES)
        calibration = calibration._replace(likenesses=quantiles.round(5).tolist())
        judged = judged._replace(familiarity=calibration.familiarity(alike, texts))
    if objective.multilabel:
        calibration = calibration._replace(thresholds=best_thresholds(judged.probabilities, truth))
    network.store_findings({"seen": fitted["seen"]} | calibration.findings())

    if thresholds := calibration.thresholds:
        predicted = thresholds.apply(judged.probabilities)
        metrics = _of_several_labels(truth)
    else:
        predicted = judged.probabilities.argmax(axis=1)
        metrics = _of_one_label(truth, predicted, judged.probabilities.max(axis=1))
    scores = _scores(truth, predicted)
    return {
        "classes": list(objective.classes),
        **{f"validation_{name}": scores[name] for name in scores["intervals"]},
        **metrics,
        "comparison": _comparison(scores, truth, fitted, classes),
        "abstention": _abstention(judged, truth, predicted),
        "mix": mix.tolist(),
    }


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
    scores: Result, truth: np.ndarray, fitted: dict[str, Any], classes: int
) -> dict[str, Result]:
    comparison = {"this model": stored(scores)}
    for name, rival in fitted["rivals"].items():
        predicted = np.array(rival["predicted"], int)
        if truth.ndim == 2:  # Only the places of the labels given are stored.
            predicted = np.isin(np.arange(truth.size), predicted).reshape(-1, classes)
        theirs = _scores(truth, predicted)
        if rival["rows"] < fitted["labelled"]:  # A lead over it would be no fair one.
            comparison[name] = stored(theirs) | {"fitted_rows": rival["rows"]}
        else:
            comparison[name] = compared(scores, theirs)
    return comparison


def _abstention(judged: Judged, truth: np.ndarray, predicted: np.ndarray) -> list[dict[str, float]]:
    """For some cuts, the percentages of rows and of mistakes that go, and the score of the rest."""
    tried = [Cuts(least, 0) for least in _PROBABILITIES]
    if judged.familiarity is not None:
        tried = [*(Cuts(0, least) for least in _FAMILIARITIES), *tried, *map(Cuts, _PROBABILITIES)]
    is_wrong = (predicted != truth).reshape(len(truth), -1).any(axis=1)
    return [
        cuts._asdict()
        | {
            "rows_left": 100 * float(np.mean(~kept)),
            "mistakes_left": 100 * float(is_wrong[~kept].sum() / max(is_wrong.sum(), 1)),
            "score": 100 * quality(predicted[kept], truth[kept]),
        }
        for cuts in tried
        if (kept := judged.passes(cuts)).any()
    ]
