"""Scores with 95% intervals, which reflect the choice of test examples and not of seeds.

A result keeps the "draws" behind each interval until it is stored, so that two can be paired.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.stats import binomtest

Result = dict[str, Any]
_RESAMPLES = 500


def percentage(name: str, hits: np.ndarray) -> Result:
    """The share of true values, with Wilson's interval, which holds near 0 and 100 too."""
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")
    interval = [100 * float(low), 100 * float(high)]
    return {name: 100 * float(hits.mean()), "intervals": {name: interval}, "draws": {name: hits}}


def bootstrap(measure: Callable[[np.ndarray], dict[str, float]], count: int) -> Result:
    """Measures rows 0 to `count`, and resamples them, alike in each call, for their intervals."""
    random = np.random.default_rng(0)
    samples = [measure(random.integers(count, size=count)) for _ in range(_RESAMPLES)]
    scores = {name: float(value) for name, value in measure(np.arange(count)).items()}
    draws = {name: np.array([sample[name] for sample in samples], float) for name in scores}
    intervals = {name: _middle(values) for name, values in draws.items()}
    return {**scores, "intervals": intervals, "draws": draws}


def centred(result: Result) -> Result:
    """Moves bootstrapped percentages onto their scores, for a measure that resampling biases."""
    draws = {
        name: np.clip(values - np.median(values) + result[name], 0, 100)
        for name, values in result["draws"].items()
    }
    return result | {"intervals": {name: _middle(x) for name, x in draws.items()}, "draws": draws}


def merge(*results: Result) -> Result:
    merged = {name: value for result in results for name, value in result.items()}
    for key in "intervals", "draws":
        merged[key] = {name: x for result in results for name, x in result.get(key, {}).items()}
    return merged


def stored(result: Result) -> Result:
    return {name: value for name, value in result.items() if name != "draws"}


def compared(ours: Result, theirs: Result) -> Result:
    """`theirs` to store, with ours minus theirs for each score. Both must be of the same rows."""
    differences = {}
    for name in filter(theirs["draws"].__contains__, ours["draws"]):
        these, those = ours["draws"][name], theirs["draws"][name]
        low, high = _of_hits(these, those) if these.dtype == bool else _middle(these - those)
        differences[name] = {
            "difference": ours[name] - theirs[name],
            "interval": [low, high],
            "within_noise": low <= 0 <= high,
        }
    return stored(theirs) | {"differences": differences}


def _middle(draws: np.ndarray) -> list[float]:
    return np.percentile(draws, [2.5, 97.5]).tolist()


def _of_hits(ours: np.ndarray, theirs: np.ndarray) -> list[float]:
    """Agresti and Min's interval for paired proportions, in points."""
    count = len(ours) + 2
    wins, losses = (ours & ~theirs).sum() + 0.5, (theirs & ~ours).sum() + 0.5
    centre = (wins - losses) / count
    margin = 1.96 * np.sqrt(((wins + losses) / count - centre**2) / count)
    return [100 * float(centre - margin), 100 * float(centre + margin)]
