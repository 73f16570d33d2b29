"""What earlier releases wrote still opens. An archive is named for its format version."""

import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from samples import ROOT

import fakesent_tf
from fakesent_tf.exporting.saved_model import unservable_ops
from fakesent_tf.serving.servable import Servable

pytestmark = pytest.mark.usefixtures("eager")


def unpacked(name, folder, monkeypatch):
    """Unpacks an archive in the working folder, and gives what its own release computed."""
    with zipfile.ZipFile(ROOT / "tests" / "formats" / name) as archive:
        archive.extractall(folder)
    monkeypatch.chdir(folder)
    return json.loads((folder / "expected.json").read_text())


@pytest.fixture
def expected(tmp_path, monkeypatch):
    return unpacked("1.zip", tmp_path, monkeypatch)


def test_models_and_exports_give_the_same_results(expected):
    texts, detector, decoder = expected["texts"], *map(fakesent_tf.load, ["drop", "next.keras"])
    exported = tf.saved_model.load("drop/export/1")(tf.constant(texts))
    for vectors in detector.encode(texts), exported:
        np.testing.assert_allclose(vectors, expected["drop"], atol=1e-5)
    np.testing.assert_allclose(detector.score(texts), expected["scores"], atol=1e-5)
    np.testing.assert_allclose(decoder.encode(texts), expected["next"], atol=1e-5)
    assert decoder.generate(texts) == expected["generated"]


def test_a_run_continues(expected, tmp_path, no_export):
    steps = expected["settings"]["max_steps"]
    fakesent_tf.train(**expected["settings"] | {"max_steps": steps + 1})
    assert json.loads((tmp_path / "drop/metrics.json").read_text())["resumed_from_step"] == steps


@pytest.fixture
def pieces(tmp_path, monkeypatch):
    return unpacked("1-pieces.zip", tmp_path, monkeypatch)


def test_a_joint_run_on_word_pieces_and_its_export(pieces):
    model, texts = fakesent_tf.load("joint"), pieces["texts"]
    np.testing.assert_allclose(model.encode(texts), pieces["joint"], atol=1e-5)
    np.testing.assert_allclose(model.score(texts), pieces["scores"], atol=1e-5)
    for version in Path("joint/export/1"), fakesent_tf.export(model):
        served = Servable(version).run("serving_default", [text.encode() for text in texts])
        np.testing.assert_allclose(served["embeddings"], pieces["joint"], atol=1e-5)
    assert unservable_ops(Path("joint/export/1")) and not unservable_ops(version)


def test_an_unfinished_run_ends_as_it_would_have(pieces, no_export):
    os.mkdir("books")  # That release left the README of a folder out.
    shutil.move("corpus.txt", "books")
    with open("books/README.md", "w") as readme:
        readme.write("These are my books.")
    model = fakesent_tf.train(**pieces["unfinished_settings"] | {"corpus": "books"})
    assert json.loads((model.run_dirs[0] / "metrics.json").read_text())["resumed_from_step"] == 6
    np.testing.assert_allclose(model.encode(pieces["texts"]), pieces["finished"], atol=1e-4)


def test_the_same_seed_still_trains_the_same_weights(pieces, no_export):
    model = fakesent_tf.train(**pieces["joint_settings"] | {"run_dir": "again"})
    np.testing.assert_allclose(model.encode(pieces["texts"]), pieces["joint"], atol=1e-4)


@pytest.mark.parametrize("archive", ["1-pieces.zip", "2-layers.zip", "3.zip"])
@pytest.mark.parametrize("name", ["single", "combined"])
def test_keras_models_round_a_layer(archive, name, tmp_path, monkeypatch):
    expected = unpacked(archive, tmp_path, monkeypatch)
    keras.saving.load_model(f"{name}.keras").save("again.keras")
    model = keras.saving.load_model("again.keras")
    np.testing.assert_allclose(model(tf.constant(expected["texts"])), expected[name], atol=1e-5)


@pytest.mark.parametrize("archive", ["2-layers.zip", "3.zip"])
@pytest.mark.parametrize("name", ["vectorizer", "layer"])
def test_a_students_pickles(archive, name, tmp_path, monkeypatch):
    expected = unpacked(archive, tmp_path, monkeypatch)
    loaded = pickle.loads(pickle.dumps(pickle.loads(Path(f"{name}.pickle").read_bytes())))
    vectors = getattr(loaded, "transform", loaded)(expected["texts"])
    np.testing.assert_allclose(vectors, expected["student"], atol=1e-5)


@pytest.mark.parametrize("name", ["vectorizer", "layer", "network"])
def test_pickles(pieces, name, tmp_path):
    shutil.rmtree("joint")
    loaded = pickle.loads((tmp_path / f"{name}.pickle").read_bytes())
    vectors = getattr(loaded, "transform", loaded)(pieces["texts"])
    np.testing.assert_allclose(vectors, pieces["joint"], atol=1e-5)


@pytest.mark.parametrize("archive", ["2.zip", "3.zip"])
def test_a_student_gives_the_same_results_and_continues(archive, tmp_path, monkeypatch, no_export):
    expected, model = unpacked(archive, tmp_path, monkeypatch), fakesent_tf.load("distill")
    np.testing.assert_allclose(model.encode(expected["texts"]), expected["vectors"], atol=1e-5)
    np.testing.assert_allclose(model.score(expected["texts"]), expected["scores"], atol=1e-5)
    assert model.thresholds == dict(expected["thresholds"])
    fakesent_tf.train(run_dir="distill", max_steps=11)
    assert json.loads(Path("distill/metrics.json").read_text())["resumed_from_step"] == 10


def test_a_classifier_on_its_own_pieces_predicts_the_same(tmp_path, monkeypatch):
    expected = unpacked("2-classify.zip", tmp_path, monkeypatch)
    model, texts = fakesent_tf.load("classify"), expected["texts"]
    assert list(model.predict(texts)) == expected["labels"]
    np.testing.assert_allclose(model.predict_proba(texts), expected["chances"], atol=1e-5)
    np.testing.assert_allclose(model.encode(texts), expected["vectors"], atol=1e-5)
    with pytest.raises(fakesent_tf.FakesentError, match="--teacher=classify"):
        fakesent_tf.train(run_dir="classify", max_steps=11)


@pytest.mark.parametrize("archive", ["3-classify.zip", "4-classify.zip"])
@pytest.mark.parametrize("name", ["one", "several", "several/light"])
def test_a_classifier_predicts_the_same(archive, name, tmp_path, monkeypatch):
    expected, model = unpacked(archive, tmp_path, monkeypatch), fakesent_tf.load(name)
    texts, own = expected["texts"], expected[name]
    assert list(model.predict(texts)) == own["labels"]
    np.testing.assert_allclose(model.predict_proba(texts), own["probabilities"], atol=1e-4)
    np.testing.assert_allclose(model.familiarity(texts), own["familiarity"], atol=1e-3)
    np.testing.assert_allclose(model.encode(texts), own["vectors"], atol=1e-4)
