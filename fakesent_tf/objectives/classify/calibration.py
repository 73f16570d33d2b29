"""After a classifier trains: weighs its two parts on the validation rows, and scores it there."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from fakesent_tf.data.prepared import open_texts, open_values
from fakesent_tf.eval.scoring import predictions
from fakesent_tf.eval.scoring.intervals import compared, stored
from fakesent_tf.modeling.backend import KerasBackend
from fakesent_tf.modeling.network import Network
from fakesent_tf.storage import layout

# The usual weights of the head and of the n-grams, and how far they may stray without evidence.
_USUAL, _SPREAD = np.array([0.7, 1.5]), np.array([0.3, 1.0])
_THRESHOLDS = 0.5, 0.7, 0.9


def calibrate(network: Network, folder: Path) -> dict[str, Any]:
    """Returns metrics."""
    truth = open_values(folder, "labels")["validation"]
    fitted = json.loads((folder / layout.RIVALS).read_bytes())
    texts = open_texts(folder, "validation").texts(np.arange(len(truth)))
    parts = KerasBackend([network]).run("parts", texts)[0]["logits"].astype(float)
    known = truth < parts.shape[1]
    mix = best_mix(parts[known], truth[known])
    network.objective.mix.assign(mix)
    network.store_findings({"seen": fitted["seen"]})

    chances = softmax(parts @ mix, axis=1)
    confidence, hits = chances.max(axis=1), chances.argmax(axis=1) == truth
    scores = predictions.accuracy_and_f1(truth, chances.argmax(axis=1))
    comparison = {"this model": stored(scores)}
    for name, rival in fitted["rivals"].items():
        theirs = predictions.accuracy_and_f1(truth, np.array(rival["predicted"]))
        if rival["rows"] < fitted["labelled"]:  # A lead over it would be no fair one.
            comparison[name] = stored(theirs) | {"fitted_rows": rival["rows"]}
        else:
            comparison[name] = compared(scores, theirs)
    return {
        "classes": list(network.objective.classes),
        "validation_accuracy": scores["accuracy"],
        "validation_macro_f1": scores["macro_f1"],
        "validation_calibration_error": predictions.calibration_error(confidence, hits),
        "validation_commonest_class": 100 * np.bincount(truth).max() / len(truth),
        "comparison": comparison,
        "confidence": [
            {"threshold": least, "share": 100 * sure.mean(), "accuracy": 100 * hits[sure].mean()}
            for least in _THRESHOLDS
            if (sure := confidence >= least).any()
        ],
        "mix": mix.tolist(),
    }


def best_mix(parts: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The likeliest weights [2] for logits [rows, classes, 2], which also set the temperature."""
    rows = np.arange(len(truth))

    def loss(mix: np.ndarray) -> tuple[float, np.ndarray]:
        logs, strays = log_softmax(parts @ mix, axis=1), (mix - _USUAL) / _SPREAD
        slopes = np.einsum("nc,ncp->p", np.exp(logs), parts) - parts[rows, truth].sum(axis=0)
        return (strays**2).sum() / 2 - logs[rows, truth].sum(), slopes + strays / _SPREAD

    return minimize(loss, _USUAL, jac=True, bounds=[(0, None)] * 2).x
