"""What keeps a classifier good when few of its rows have labels."""

import numpy as np
import pytest
import tensorflow as tf
from samples import jiggle, new_network, sentences
from scipy.special import log_softmax, softmax
from tiny_teachers import DIM, write_tunable

from fakesent_tf.classify import ensemble, fine_tuning
from fakesent_tf.classify.ensemble import Ensemble, LabelledRows
from fakesent_tf.classify.plan import plan_for
from fakesent_tf.core.presets import resolve
from fakesent_tf.nn.objective import Batch, unpadded
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.teachers.names import open_teacher

TEXTS = list(dict.fromkeys(sentences(200)))
LABELS = np.array(["dawn" in text for text in TEXTS], np.int32)
CONFIG = resolve({"objective": "classify", "max_steps": 5})


@pytest.fixture
def teacher(tmp_path):
    return open_teacher(str(write_tunable(tmp_path / "teacher")))


def test_a_teacher_that_had_few_rows_a_class_goes_halfway_back(teacher, tmp_path, monkeypatch):
    start, parts = np.zeros((DIM + 1, 2), np.float32), [(TEXTS[:20], LABELS[:20])] * 2
    arguments = teacher, start + 1, parts, CONFIG, 2_000, tmp_path / "tuning"
    _, halfway, _ = fine_tuning.fine_tuned(*arguments)
    monkeypatch.setattr(fine_tuning, "_FEW_ROWS_A_CLASS", 10)
    _, tuned, _ = fine_tuning.fine_tuned(*arguments)  # It goes on from its last checkpoint.
    assert np.abs(tuned - 1).max() > 1e-3
    np.testing.assert_allclose(halfway, (1 + tuned) / 2, atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_teacher_that_tuning_made_worse_stays_frozen(sign, teacher, tmp_path, monkeypatch):
    monkeypatch.setattr(ensemble, "fine_tuned", lambda same, head, *_: (same, sign * head, 100))
    parts = LabelledRows(TEXTS[:100], LABELS[:100]), LabelledRows(TEXTS[100:], LABELS[100:])
    teachers = Ensemble(*parts, 2, teacher)
    assert teachers.fit_encoder(CONFIG, plan_for(CONFIG, 100, 8, 2), tmp_path) == (sign == 1)
    predicted = teachers(TEXTS[100:])[0].argmax(axis=1)
    assert predicted.tolist() == teachers.baselines["frozen teacher"]["predicted"]


def test_a_noisy_student_has_unsoftened_targets_and_loses_tokens_only_in_training():
    network = jiggle(new_network(objective="classify")).with_options(noisy=True)
    objective, encoder, random = network.objective, network.encoder, np.random.default_rng(0)
    ids, targets = random.integers(4, 20, (8, 1, 9), np.int32), random.normal(size=(8, 2))
    seed = tf.constant([0, 0], tf.int64)
    batch = Batch(tf.constant(ids), tf.ones([8, 1], bool), seed, {"targets": targets})
    clean, noisy = (
        objective.measure(encoder, batch, Engine.SCAN, training)["loss"][0].numpy()
        for training in (False, True)
    )
    logits, _ = objective.logits_and_vectors(encoder, unpadded(batch.ids), Engine.SCAN)
    expected = -4 * (softmax(targets, axis=1) * log_softmax(logits, axis=1)).sum()
    assert clean == pytest.approx(expected, rel=1e-5) and abs(noisy - clean) > 1e-3
