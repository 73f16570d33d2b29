"""Scores with 95% intervals, which reflect the choice of test examples and not of seeds."""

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
    return {name: 100 * float(hits.mean()), "intervals": {name: interval}}


def bootstrap(measure: Callable[[np.ndarray], dict[str, float]], count: int) -> Result:
    """Measures rows 0 to `count`, and resamples them for percentile intervals."""
    random = np.random.default_rng(0)
    samples = [measure(random.integers(count, size=count)) for _ in range(_RESAMPLES)]
    scores = {name: float(value) for name, value in measure(np.arange(count)).items()}
    intervals = {
        name: np.percentile([sample[name] for sample in samples], [2.5, 97.5]).tolist()
        for name in scores
    }
    return {**scores, "intervals": intervals}


def merge(*results: Result) -> Result:
    merged = {name: value for result in results for name, value in result.items()}
    merged["intervals"] = {
        name: ends for result in results for name, ends in result.get("intervals", {}).items()
    }
    return merged
