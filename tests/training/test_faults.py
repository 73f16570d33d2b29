"""Runs that are killed, stopped, damaged or out of space, on one worker and on two."""

import errno
import json
import os
import shlex
import shutil
import signal
import socket
from types import SimpleNamespace

import filelock
import numpy as np
import pytest
import tensorflow as tf
from doomed import Training
from samples import TEXTS, as_flags, network_of

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.cli.main import execute
from fakesent_tf.training import checkpoints
from fakesent_tf.training.schedule import State
from fakesent_tf.training.steps import Steps

pytestmark = pytest.mark.usefixtures("eager")


def metrics(run):
    return json.loads((run / "metrics.json").read_text())


def assert_same_weights(run, model, tolerance=0):
    pairs = zip(*(network_of(m).get_weights() for m in (fakesent_tf.load(run), model)), strict=True)
    for actual, expected in pairs:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


def before_step(monkeypatch, number, action):
    def train(self, batch, rate, step, news, train=Steps.train):
        if step == number:
            action(self)
        return train(self, batch, rate, step, news)

    monkeypatch.setattr(Steps, "train", train)


def test_a_run_killed_at_each_stage_ends_as_an_unbroken_one(drop_settings, drop_model, tmp_path):
    for name in "index.json", "step-0000000150.npz", "model.keras", "1":
        status, printed = Training(drop_settings | {"run_dir": tmp_path}, kill_at=name).result()
        assert status == -signal.SIGKILL, printed
        assert list(tmp_path.rglob(".fakesent-partial-*")) and not (tmp_path / "export/1").exists()
        assert ("Resuming from step 100" in printed) == (name == "model.keras")
    fakesent_tf.train(run_dir=tmp_path, **drop_settings)
    assert_same_weights(tmp_path, drop_model)
    assert [path.name for path in (tmp_path / "export").iterdir()] == ["1"]
    assert not list(tmp_path.rglob(".fakesent-partial-*"))


def test_signals_a_full_disk_and_a_damaged_checkpoint_lose_nothing(
    drop_settings, drop_model, tmp_path, monkeypatch, capsys, no_export
):
    def train():
        fakesent_tf.train(run_dir=tmp_path, **drop_settings)

    def steps_saved():
        return sorted(int(path.stem[5:]) for path in (tmp_path / "checkpoints").iterdir())

    for step, number, ending in (
        (33, signal.SIGINT, KeyboardInterrupt),
        (77, signal.SIGTERM, SystemExit),
    ):
        with monkeypatch.context() as patch, pytest.raises(ending):
            before_step(patch, step, lambda _, number=number: signal.raise_signal(number))
            train()
        assert steps_saved()[-1] in (step, step + 1)

    def full_disk(path, **arrays):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    saved = steps_saved()
    with monkeypatch.context() as patch, pytest.raises(FakesentError, match="No space left.*Free"):
        patch.setattr(np, "savez", full_disk)
        train()
    assert steps_saved() == saved

    newest = max((tmp_path / "checkpoints").iterdir())
    damaged = bytearray(newest.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    newest.write_bytes(damaged)
    train()
    assert f"Can't use {newest}" in capsys.readouterr().err
    assert metrics(tmp_path)["resumed_from_step"] == 50
    assert_same_weights(tmp_path, drop_model)


def test_a_loss_that_is_not_finite_keeps_the_last_good_state(drop_settings, tmp_path, monkeypatch):
    def poison(steps):
        weight = steps.optimizer.variables[-1]
        weight.assign(np.full(weight.shape, np.nan, "f4"))

    before_step(monkeypatch, 60, poison)
    with pytest.raises(FakesentError, match="diverged near step 60.*--learning_rate"):
        fakesent_tf.train(run_dir=tmp_path, **drop_settings)
    (checkpoint,) = (tmp_path / "checkpoints").iterdir()
    with np.load(checkpoint) as arrays:
        assert all(np.isfinite(array).all() for array in arrays.values())
    assert not (tmp_path / "model.keras").exists()


def test_two_trainings_cannot_share_a_folder(drop_settings, tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(FakesentError, match="Another train"):
        fakesent_tf.train(run_dir=tmp_path, **drop_settings)


def test_a_folder_that_cannot_be_written_is_named(drop_settings, corpus):
    with pytest.raises(FakesentError, match=f"Can't write in {corpus}/run"):
        fakesent_tf.train(run_dir=corpus / "run", **drop_settings)


def test_a_damaged_model_is_rebuilt_from_the_checkpoints(
    drop_run, drop_settings, drop_model, tmp_path, no_export
):
    run = shutil.copytree(drop_run, tmp_path / "run")
    model = run / "model.keras"
    model.write_bytes(model.read_bytes()[:-200])
    with pytest.raises(FakesentError, match="model.keras is damaged.*delete it"):
        fakesent_tf.load(run)
    model.unlink()
    rebuilt = fakesent_tf.train(run_dir=run, **drop_settings)
    np.testing.assert_array_equal(rebuilt.encode(TEXTS), drop_model.encode(TEXTS))


def run_workers(settings, kill_at=None):
    """Only the second worker is ever killed."""
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        cluster = {"worker": [f"127.0.0.1:{probe.getsockname()[1]}" for probe in (one, two)]}
    workers = []
    for index, moment in enumerate([None, kill_at]):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        workers.append(Training(settings, moment, {"TF_CONFIG": config}))
    return [worker.result() for worker in workers]


def test_two_workers_match_one_and_resume_after_one_is_killed(drop_settings, tmp_path, no_export):
    settings = drop_settings | {"max_steps": 30, "checkpoint_steps": 10, "optimizer": "sgd"}
    alone = fakesent_tf.train(run_dir=tmp_path / "alone", **settings)
    settings["run_dir"] = run = tmp_path / "together"

    chief, other = run_workers(settings, kill_at=25)
    assert (chief[0], other[0]) == (1, -signal.SIGKILL)
    assert "Lost touch with another worker" in chief[1]

    chief, other = run_workers(settings)
    assert (chief[0], other[0]) == (0, 0), chief
    assert "Held-out accuracy" in chief[1] and "Held-out accuracy" not in other[1]
    assert (metrics(run)["resumed_from_step"], metrics(run)["replicas"]) == (20, 2)
    assert [path.name for path in (run / "export").iterdir()] == ["1"]
    assert_same_weights(run, alone, tolerance=1e-5)


def test_a_time_limit_stops_both_workers_at_one_step(drop_settings, tmp_path):
    settings = {name: value for name, value in drop_settings.items() if name != "max_steps"}
    results = run_workers(settings | {"run_dir": tmp_path, "max_minutes": 0.05})
    # A worker that went on alone would wait for the other, and then fail.
    assert [status for status, _ in results] == [0, 0], results
    assert metrics(tmp_path)["seconds"] >= 3


def test_a_signal_does_not_wait_for_a_validation_and_loses_no_step(
    drop_settings, drop_run, drop_model, tmp_path, monkeypatch, capsys, no_export
):
    def interrupted(self, batches):
        signal.raise_signal(signal.SIGTERM)
        pytest.fail("The validation went on.")

    run = shutil.copytree(drop_run, tmp_path / "my run")
    with monkeypatch.context() as patch:
        patch.setattr(Steps, "validate", interrupted)
        with pytest.raises(SystemExit, match="143"):
            execute([*as_flags(drop_settings), f"--run_dir={run}", "--overwrite"])
    command = capsys.readouterr().err.split("To go on: ")[1]
    assert execute(shlex.split(command)[1:]) == 0
    first_validation = metrics(drop_run)["history"][0]["step"]
    assert (
        metrics(run)["resumed_from_step"] == metrics(run)["history"][0]["step"] == first_validation
    )
    assert_same_weights(run, drop_model)


@pytest.mark.parametrize(
    "stage", ["training.data.statistics.CorpusStatistics.read", "training.runner.publish_model"]
)
def test_sigterm_ends_preparation_and_export_at_once(drop_settings, tmp_path, monkeypatch, stage):
    def interrupted(*_):
        signal.raise_signal(signal.SIGTERM)
        pytest.fail("It went on.")

    monkeypatch.setattr(f"fakesent_tf.{stage}", interrupted)
    with pytest.raises(SystemExit, match="143"):
        fakesent_tf.train(run_dir=tmp_path, **drop_settings | {"max_steps": 0})
    assert not list(tmp_path.rglob(".fakesent-partial-*"))


def test_checkpoints_go_by_the_clock_unless_steps_are_named(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: now[0]))
    by_time, by_steps = (checkpoints.Checkpoints(tmp_path, [], steps) for steps in (None, 7))
    assert not by_time.is_due(200) and by_steps.is_due(14)
    now[0] = 61
    assert by_time.is_due(201) and not by_steps.is_due(201)
    by_time.save(State(step=201), [])
    assert not by_time.is_due(202)


def test_a_model_too_large_for_memory_is_refused(drop_settings, tmp_path, monkeypatch):
    monkeypatch.setattr("fakesent_tf.nn.sizing.memory_bytes", lambda: 16e9)
    with pytest.raises(FakesentError, match="needs at least 51.6 GB.*16.0. Lower --hidden_size"):
        fakesent_tf.train(run_dir=tmp_path / "run", **drop_settings | {"hidden_size": 16_384})
    assert not list(tmp_path.iterdir())


def test_a_checkpoint_stores_no_row_of_zeros_and_no_second_copy_of_the_best(tmp_path):
    table = np.zeros((10_000, 8), "f4")
    table[[3, 700]] = np.arange(16).reshape(2, 8)
    variable = tf.Variable(table)
    store = checkpoints.Checkpoints(tmp_path, [variable], None)
    for step, best in (5, []), (6, [table + 1]):
        store.save(State(step=step, best_step=5), [table + 1])
        variable.assign(table - 1)
        np.testing.assert_array_equal(store.restore()[1], best)
        np.testing.assert_array_equal(variable, table)
    assert min(tmp_path.iterdir()).stat().st_size < table.nbytes / 10
