"""What `train` takes only from Python: sentences in memory, callbacks, and a way to make fakes."""

import json
import logging
import re

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from samples import ROOT, TEXTS, sentences

import fakesent_tf
from fakesent_tf import FakesentError

pytestmark = pytest.mark.usefixtures("eager")


@pytest.fixture
def settings(drop_settings, tmp_path, no_export):
    return drop_settings | {"corpus": None, "run_dir": tmp_path / "run"}


def metrics(settings):
    return json.loads((settings["run_dir"] / "metrics.json").read_text())


def test_sentences_and_a_callback_that_ends_the_run_match_a_file(settings, drop_model):
    seen = []
    callbacks = [seen.append, lambda row: row["epoch"] == 2]
    fakesent_tf.train(sentences=iter(sentences(1200)), callbacks=callbacks, **settings)
    assert seen == metrics(settings)["history"] and [row["epoch"] for row in seen] == [1, 2]
    with pytest.raises(FakesentError, match="the text of --corpus is not the same"):
        fakesent_tf.train(sentences=sentences(1199), **settings)
    model = fakesent_tf.train(sentences=pd.Series(sentences(1200)), **settings)
    np.testing.assert_array_equal(model.encode(TEXTS), drop_model.encode(TEXTS))


def test_missing_values_are_blank_and_a_failing_callback_loses_nothing(settings):
    column = pd.Series([None, *sentences(99), np.nan], dtype="string")
    with pytest.raises(ZeroDivisionError):
        fakesent_tf.train(sentences=column, callbacks=lambda row: 1 / 0, **settings)
    assert (
        json.loads((settings["run_dir"] / "config.json").read_text())["corpus"]["sentences"] == 99
    )
    assert (settings["run_dir"] / "checkpoints/step-0000000005.npz").exists()
    with pytest.raises(FakesentError, match="either corpus= a path, or sentences="):
        fakesent_tf.train(sentences="corpus.txt", **settings)


def foxless(words, seed):
    return words.with_values(tf.where(words.values == "fox", "Owl", words.values))


def test_own_fakes_are_learned_and_needed_only_to_resume(settings):
    texts = [text for text in sentences(3000) if "fox" in text]
    model = fakesent_tf.train(sentences=texts, corruption=foxless, **settings | {"max_steps": 60})
    real, fake = model.score(["The red fox sees two boats.", "The red owl sees two boats."])
    assert real > 0.9 and fake < 0.1 and metrics(settings)["validation_accuracy"] == 100
    assert fakesent_tf.train(run_dir=settings["run_dir"]).dim == model.dim
    with pytest.raises(
        FakesentError, match="began with corruption=<Python foxless>.*pass it again"
    ):
        fakesent_tf.train(run_dir=settings["run_dir"], max_steps=61)


@pytest.mark.parametrize(
    ("corruption", "message"),
    [
        (lambda words, seed: words.to_list(), "raised"),
        (lambda words, seed: words.to_tensor(), "returned"),
        (lambda words, seed: words[:1], "gave 1 fakes for 2"),
        ("drop", "takes a function"),
    ],
)
def test_a_corruption_that_cannot_work_is_explained(settings, corruption, message):
    with pytest.raises(FakesentError, match=f"corruption= {message}"):
        fakesent_tf.train(sentences=sentences(99), corruption=corruption, **settings)
    assert not settings["run_dir"].exists()


def test_messages_go_to_the_logger(corpus, monkeypatch, tmp_path, capsys):
    handler = logging.FileHandler(tmp_path / "log")
    monkeypatch.setattr(logging.getLogger("fakesent_tf"), "handlers", [handler])
    next(fakesent_tf.preview(corpus))
    handler.close()
    assert "Reading" in (tmp_path / "log").read_text() and not capsys.readouterr().err


def test_the_training_pages_example_runs(settings, monkeypatch):
    train, tiny = fakesent_tf.train, settings | {"max_steps": 2}
    monkeypatch.setattr(fakesent_tf, "train", lambda **given: train(**given | tiny), raising=False)
    (snippet,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/training.md").read_text(), re.DOTALL
    )
    exec(snippet, names := {"texts": sentences(60)})
    assert (
        names["model"].thresholds == {}
    )  # No sentence here has "is" or "are", so none has a fake.
