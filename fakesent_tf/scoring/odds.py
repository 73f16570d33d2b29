"""Histograms of held-out log odds, and the thresholds and calibrations that follow from them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.optimize import minimize
from scipy.special import expit

_KEPT = 90, 95, 99  # Percentages of the real sentences.
_WIDEST_ODDS, _BINS = 16.0, 6_400
_EDGES = np.linspace(-_WIDEST_ODDS, _WIDEST_ODDS, _BINS + 1)
MIDDLES = (_EDGES[1:] + _EDGES[:-1]) / 2
_SLOPES = 0.05, 5.0  # Above 0, so that order is kept; bounded, for a corpus that is too easy.

Calibration = Sequence[float]  # A slope and an intercept.


def histogram(odds: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A measure, whose mean is each bin's share."""
    bins = tf.histogram_fixed_width_bins(odds, [-_WIDEST_ODDS, _WIDEST_ODDS], _BINS)
    return tf.math.unsorted_segment_sum(weights, bins, _BINS), tf.reduce_sum(weights)


def thresholds(
    real: Sequence[float], fake: Sequence[float], calibration: Calibration = (1, 0)
) -> list[dict[str, Any]]:
    """For each share of real sentences to keep, the score to reject below, and its catch."""
    real_below, fake_below = np.cumsum([0, *real]), np.cumsum([0, *fake])
    edges = expit(calibration[0] * _EDGES + calibration[1])
    places = {kept: np.searchsorted(real_below, 1 - kept / 100 + 1e-6) - 1 for kept in _KEPT}
    return [
        {
            "real_kept": kept,
            "threshold": float(edges[place]) if place else 0.0,
            "fakes_caught": 100 * float(fake_below[place]),
        }
        for kept, place in places.items()
    ]


def calibrated(right: np.ndarray, wrong: np.ndarray) -> list[float]:
    """Platt's scaling, from the mass of each class in each bin."""

    def loss(calibration: np.ndarray) -> float:
        odds = calibration[0] * MIDDLES + calibration[1]
        return right @ np.logaddexp(0, -odds) + wrong @ np.logaddexp(0, odds)

    return minimize(loss, [1, 0], bounds=[_SLOPES, (-_WIDEST_ODDS, _WIDEST_ODDS)]).x.tolist()
