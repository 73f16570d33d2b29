"""Tasks with any number of labels a text."""

import numpy as np
import pytest
from sklearn.metrics import f1_score

from fakesent_tf.eval.scoring.intervals import compared
from fakesent_tf.eval.scoring.predictions import micro_and_macro_f1


def test_micro_and_macro_f1_agree_with_scikit_learn_and_can_be_paired():
    random = np.random.default_rng(0)
    truth = random.random((300, 5)) < [0.5, 0.3, 0.1, 0.05, 0]
    good, poor = (truth ^ (random.random(truth.shape) < noise) for noise in (0.05, 0.2))
    result = micro_and_macro_f1(truth, good)
    assert result["micro_f1"] == pytest.approx(100 * f1_score(truth, good, average="micro"))
    macro = f1_score(truth, good, labels=range(4), average="macro")  # No row has the last.
    assert result["macro_f1"] == pytest.approx(100 * macro)
    for name, lead in compared(result, micro_and_macro_f1(truth, poor))["differences"].items():
        assert 0 < lead["interval"][0] < lead["difference"] < lead["interval"][1]
        assert result["intervals"][name][0] < result[name] < result["intervals"][name][1]
