"""One update: the optimizer's arithmetic, the schedules, and any number of replicas."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from samples import new_network

from fakesent_tf.core.presets import resolve
from fakesent_tf.nn.objective import Batch
from fakesent_tf.scoring.marked import MARKED_IDS, MARKS
from fakesent_tf.training.devices import make_strategy
from fakesent_tf.training.optimizer import Optimizer
from fakesent_tf.training.schedule import Schedule, State
from fakesent_tf.training.steps import Steps


def updated(replicas, sizes=(5, 1), **settings):
    """The change in each weight after batches of these sizes. The last leaves a replica idle."""
    strategy, random = make_strategy(replicas), np.random.default_rng(0)
    with strategy.scope():
        network = new_network(**settings)
    marked = (MARKED_IDS, MARKS) if network.settings.word_scores else ()
    columns = dict.fromkeys(marked, tf.TensorSpec([None, None], tf.int32))
    steps, before = (
        Steps(strategy, network, columns),
        [w.numpy() for w in network.trainable_weights],
    )
    for step, size in enumerate(sizes, 1):
        fakes = bool(network.settings.row.fakes)
        shape = size, len(network.objective.offsets) + fakes, 6
        ids = random.integers(4, 30, shape) * (
            np.arange(6) < random.integers(1, 7, (*shape[:2], 1))
        )
        batch = Batch(
            tf.constant(ids, tf.int32), tf.ones(shape[:2], bool), tf.constant([0, step], "int64")
        )
        columns = dict(zip(marked, (batch.ids[:, 0], batch.ids[:, 0] % 3), strict=False))
        batch = batch._replace(columns=columns)
        assert np.isfinite(steps.train(batch, 0.1, step, [0.0])[0])
    for weight in network.trainable_weights:
        copies = strategy.experimental_local_results(weight.value)
        assert len(copies) == replicas and np.array_equal(copies[0], copies[-1])
    return [w.numpy() - old for w, old in zip(network.trainable_weights, before, strict=True)]


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "mixed", "word_scores": True, "clip_norm": 0.05, "train_vectors": True},
        {"objective": "neighbor", "clip_value": 0.02, "softmax_samples": 5},
        {"objective": "contrastive", "clip_norm": 0.05, "window": 2},
        {"objective": "joint", "clip_norm": 0.05},
    ],
    ids=str,
)
def test_one_and_two_replicas_make_the_same_clipped_update(settings):
    one, two = (updated(replicas, optimizer="sgd", **settings) for replicas in (1, 2))
    for single, double in zip(one, two, strict=True):
        np.testing.assert_allclose(single, double, atol=1e-6)
    flat = np.concatenate([change.ravel() for change in two])
    if "clip_norm" in settings:
        assert 0.002 < np.linalg.norm(flat) <= 2 * 0.1 * 0.05 + 1e-6
    else:
        assert np.abs(flat).max() == pytest.approx(2 * 0.1 * 0.02, rel=1e-3)


@pytest.mark.parametrize(
    ("objective", "autoencoder", "encoder"),
    [
        ("neighbor", False, "uni_gru"),
        ("skip_thought", False, "bi_gru"),
        ("neighbor", True, "bi_gru"),
        ("skip_thought", True, "uni_gru"),
        ("next", False, "uni_gru"),
    ],
)
def test_each_model_of_the_second_paper_trains_on_two_replicas(objective, autoencoder, encoder):
    settings = {"objective": objective, "autoencoder": autoencoder, "encoder": encoder}
    changes = updated(2, (4, 4, 3), preset="paper", **settings)
    assert all(np.abs(change).max() > 1e-3 for change in changes)


@pytest.mark.parametrize("sparse", [False, True])
def test_adam_with_clipping_against_numpy(sparse):
    variable = tf.Variable(np.ones((3, 2), "f4"))
    optimizer = Optimizer(resolve({"clip_norm": 1.0}), [variable])
    expected, mean, square = np.ones((3, 2)), 0, 0
    for step in 1, 2, 3:
        rows = np.random.default_rng(step).normal(size=(3, 2)).astype("f4") * step
        dense = np.stack([rows[0] + rows[2], rows[1], [0, 0]]).astype("f4")
        given = tf.IndexedSlices(tf.constant(rows), tf.constant([0, 1, 0])) if sparse else dense
        optimizer.apply([given], 2.0, 0.1, float(step))
        gradient = dense / 2 / max(1, np.linalg.norm(dense / 2))
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        expected -= 0.1 * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
    np.testing.assert_allclose(variable, expected, atol=1e-4)


def test_weight_decay_is_kerass_adamw_on_matrices_but_not_on_biases_or_word_rows():
    random = np.random.default_rng(0)
    start = [random.normal(size=shape).astype("f4") for shape in [(3, 2), (2,), (4, 2)]]
    ours = [tf.Variable(value) for value in start]
    theirs = [keras.Variable(value) for value in start]
    optimizer = Optimizer(resolve({"weight_decay": 0.5, "clip_norm": 0}), ours)
    adamw = keras.optimizers.AdamW(0.1, weight_decay=0.5, epsilon=1e-8)
    adamw.exclude_from_weight_decay(theirs[1:])
    for step in 1, 2, 3:
        *dense, rows = (tf.constant(random.normal(size=x.shape), "float32") for x in start)
        optimizer.apply([*dense, tf.IndexedSlices(rows, tf.range(4))], 1.0, 0.1, float(step))
        adamw.apply([*dense, rows], theirs)
    for variable, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(variable, expected.numpy(), atol=1e-4)


def test_the_linear_schedule_fits_whichever_limit_is_nearer():
    schedule = Schedule(resolve({"epochs": 10, "max_minutes": 1, "learning_rate": 1.0}), 100)
    assert schedule.rate(State(step=0)) == pytest.approx(0.02)
    assert schedule.rate(State(step=500, seconds=6)) == pytest.approx(0.5)
    assert schedule.rate(State(step=500, seconds=45)) == pytest.approx(0.25)
    assert schedule.finished(State(step=1000)) and schedule.finished(State(seconds=60))
    assert not schedule.finished(State(step=999, seconds=59))


def test_infersents_schedule():
    schedule = Schedule(resolve({"preset": "paper", "word_vectors": "glove.txt"}), 100)
    assert schedule.rate(State(step=250, setbacks=1)) == pytest.approx(0.1 * 0.99**2 / 5)
    assert not schedule.finished(State(step=900, setbacks=5))
    assert schedule.finished(State(step=900, setbacks=6))
