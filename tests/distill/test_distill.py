"""The student: what it computes, what it learns, and everything that works on it."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest
import tensorflow as tf
from samples import ROOT, TEXTS, TINY, WORDS, as_flags, network_of, sentences, write_lines
from tiny_teachers import DIM, bag_teacher, write_transformer

import fakesent_tf
from fakesent_tf import FakesentError
from fakesent_tf.cli.main import execute
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.distill.preparation import Budget, DistillPreparation
from fakesent_tf.distill.teacher_vectors import is_student_of
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.training import prepared_folder
from fakesent_tf.training.data import columns
from fakesent_tf.training.data.prepared import Prepared
from fakesent_tf.training.report import report

pytestmark = pytest.mark.usefixtures("eager")

UNSEEN = sentences(100, seed=5)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def cosine_with_teacher(model):
    return (unit(model.encode(UNSEEN)[:, :DIM]) * unit(bag_teacher(UNSEEN))).sum(axis=1).mean()


@pytest.fixture(scope="module")
def settings(student_settings):
    """For the runs that needn't equal the shared one. Word scores would only slow them."""
    return student_settings | {"word_scores": False}


@pytest.fixture(scope="module")
def run(student_run):
    return student_run


@pytest.fixture(scope="module")
def student(run):
    return fakesent_tf.load(run)


def test_it_learns_the_teachers_vectors_and_to_detect_fakes(run, student):
    assert (student.teacher_dim, student.dim) == (DIM, DIM + 3 * 16 + 6)
    assert 0.7 < cosine_with_teacher(student.untrained_twin()) < 0.98 < cosine_with_teacher(student)
    metrics = json.loads((run / "metrics.json").read_text())
    assert metrics["validation_teacher_cosine"] > 0.98 and metrics["validation_accuracy"] > 70
    network = network_of(student)  # Its `score` is the word scorer's, and not the detector's.
    texts = tf.constant(["The old owl sees two hills.", "The owl old two sees hills."])
    states = network.encoder.encode_tokens(network.encoder.tokenizer(texts), Engine.SCAN)
    real, fake = network.objective.log_odds(states).numpy()
    assert real > fake


@pytest.mark.parametrize("engine", [Engine.SCAN, Engine.KERAS])
def test_the_vector_follows_the_documented_formula(student, engine):
    encoder, texts = network_of(student).encoder, ["the owl sees the old owl", "two boats ."]
    tokens, (table, *dense) = encoder.tokens.split("\n"), encoder.meaning.get_weights()
    gate, gate_bias, hidden, hidden_bias, out, out_bias = dense
    for text, vector in zip(texts, encoder.embed(tf.constant(texts), engine), strict=True):
        ids = [*map(tokens.index, f"<s> {text} </s>".split())]
        inputs = encoder.embedding.lookup(tf.constant(ids)).numpy()
        states = encoder.rnn(inputs[None])[0].numpy()
        weights = 2 / (1 + np.exp(-(states @ gate + gate_bias))) / [[ids.count(i)] for i in ids]
        bag = unit((weights * table[ids]).sum(axis=0))
        both = np.concatenate(
            [np.maximum(2.25 * bag @ hidden + hidden_bias, 0), states.max(axis=0)]
        )
        parts = [
            unit(bag + 0.006 * (both @ out + out_bias)),
            0.2 * unit(states.max(axis=0)),
            0.2 * unit(states.mean(axis=0)),
            0.2 * unit(np.concatenate([states[-1, :8], states[0, 8:]])),
            0.4 * unit(np.unique(inputs[1:-1], axis=0).sum(axis=0)),
        ]
        np.testing.assert_allclose(vector, np.concatenate(parts), atol=1e-5)


def test_a_finished_run_keeps_only_what_going_on_needs(run):
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["step-0000000250.npz"]
    kept = {path.name for path in (run / "prepared").iterdir()}
    assert "training-teacher.column" in kept
    assert not kept & {"tokens-teacher.column", "training-00000.texts"}


def test_the_next_commands_name_the_light_model(run, student):
    printed = report(student, json.loads((run / "metrics.json").read_text()), RunFolder(run))
    for command in "score", "encode", "serve":
        assert f" {command} --model={run / 'light'}" in printed.split("Try next:")[1]


def test_the_export_and_the_layer_need_no_teacher_and_can_be_fine_tuned(run, student):
    card = (run / "export/1/README.md").read_text()
    assert "<Python bag_teacher>" in card and "inherit this teacher's licence" in card
    exported, layer = tf.saved_model.load(str(run / "export/1")), student.as_layer(trainable=True)
    for encoder in exported, layer:
        with tf.GradientTape() as tape:
            vectors = encoder(tf.constant(TEXTS), training=True)
            loss = tf.reduce_sum(vectors[:, 0])
        np.testing.assert_allclose(vectors, student.encode(TEXTS), atol=1e-5)
        gradients = tape.gradient(loss, encoder.trainable_variables)
        assert len(gradients) == 14 and all(np.any(tf.convert_to_tensor(g)) for g in gradients)


def test_an_interrupted_teacher_goes_on_and_the_run_ends_the_same(
    student_settings, student, tmp_path, monkeypatch, no_export
):
    seen, failures = [], [RuntimeError("out of credit")]

    def flaky(texts):
        if len(seen) > 600 and failures:
            raise failures.pop()
        seen.extend(texts)
        return bag_teacher(texts)

    monkeypatch.setattr(columns, "_CHUNK", 200)
    settings = student_settings | {"teacher": flaky, "run_dir": tmp_path}
    with pytest.raises(FakesentError, match="teacher <Python flaky> raised .*out of credit"):
        fakesent_tf.train(**settings)
    with (tmp_path / "prepared/training-teacher.column").open("ab") as file:
        file.write(b"what a killed process left")
    with pytest.raises(FakesentError, match="began with teacher=<Python flaky>"):
        fakesent_tf.train(run_dir=tmp_path)

    def impostor(texts):
        return -bag_teacher(texts)

    impostor.__name__ = "flaky"
    with pytest.raises(FakesentError, match="doesn't give the vectors that this run began with"):
        fakesent_tf.train(**settings | {"teacher": impostor})
    fakesent_tf.train(callbacks=lambda row: True, **settings)
    resumed = fakesent_tf.train(run_dir=tmp_path)  # Now it needs neither teacher nor corpus.
    np.testing.assert_array_equal(resumed.encode(TEXTS), student.encode(TEXTS))
    data = Prepared.open(tmp_path / "prepared")
    sizes = len(data.training), len(data.validation)
    checks = 3 + min(64, len(data.validation))
    assert len(seen) == checks + len(WORDS) + sum(sizes)  # Each text is run once.


@pytest.fixture
def slow(settings, tmp_path, monkeypatch):
    """The settings of a run with no limit named, whose teacher takes 0.1 s a text."""
    clock = [0.0]

    def teacher(texts):
        clock[0] += len(texts) / 10
        return bag_teacher(texts)

    monkeypatch.setattr(columns, "_CHUNK", 100)
    for module in columns, prepared_folder:
        monkeypatch.setattr(module, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    corpus = write_lines(tmp_path / "sorted.txt", sorted(sentences(1200)))
    return settings | {"max_steps": None, "teacher": teacher, "corpus": corpus}


def test_a_presets_work_follows_from_the_corpus_and_not_from_the_clock(
    slow, tmp_path, monkeypatch, capsys, no_export
):
    words = np.mean([len(text.split()) + 1 for text in sentences(1200)])
    budget = Budget(teacher_words=int(500.5 * words), training_words=int(19.5 * 16 * words))
    monkeypatch.setitem(DistillPreparation.budgets, "small", budget)
    fakesent_tf.train(run_dir=tmp_path, **slow)
    assert len(Prepared.open(tmp_path / "prepared").training) == 500
    assert json.loads((tmp_path / "metrics.json").read_text())["steps"] == 20
    assert json.loads((tmp_path / "config.json").read_text())["settings"]["max_minutes"] is None
    assert "--max_minutes" not in capsys.readouterr().err


def test_a_named_time_limit_covers_a_slow_teacher_and_says_what_was_lost(
    slow, tmp_path, capsys, no_export
):
    fakesent_tf.train(run_dir=tmp_path, max_minutes=0.25, **slow)
    data, messages = Prepared.open(tmp_path / "prepared"), capsys.readouterr().err
    assert len(data.training) == 64
    assert "Warning: --max_minutes=0.25 stopped the teacher at 64 of 1,140 (training)" in messages
    assert "Warning: --max_minutes ended training after 1 of the 600 steps" in messages
    windows, _ = data.training.read(np.arange(64), [0])
    assert len({window[0][1][:4] for window in windows}) == 4  # Every first word, though sorted.


def test_init_from_keeps_a_student_on_two_replicas(run, student, settings, tmp_path, no_export):
    more = {"init_from": run, "max_steps": 3, "learning_rate": 1e-4, "replicas": 2, "batch_size": 7}
    adapted = fakesent_tf.train(run_dir=tmp_path, **settings | more)
    np.testing.assert_array_equal(adapted.untrained_twin().encode(TEXTS), student.encode(TEXTS))
    assert 0 < np.abs(adapted.encode(UNSEEN) - student.encode(UNSEEN)).max() < 0.01


def test_a_teacher_is_known_by_its_vectors_and_not_by_its_name(student):
    def knows(function):
        return is_student_of(network_of(student), Teacher("any", function), UNSEEN)

    assert knows(lambda texts: 2 * bag_teacher(texts)) and not knows(lambda t: -bag_teacher(t))


def test_the_walk_through_runs_on_a_teachers_pieces_with_word_vectors(
    vectors, tmp_path, monkeypatch, capsys, no_export
):
    monkeypatch.chdir(tmp_path)
    texts = list(dict.fromkeys(sentences(200)))
    write_lines(tmp_path / "tickets.csv", ["id,text", *(f"7,{t}" for t in [*texts, texts[0]])])
    write_lines(tmp_path / "questions.txt", texts[:2])
    teacher = write_transformer(tmp_path / "teacher")
    tiny = as_flags(TINY | {"teacher": teacher, "word_vectors": vectors, "max_steps": 2})
    page = (ROOT / "docs/rows.md").read_text().replace("384", str(DIM))
    for command in re.findall(r"(?m)^fakesent (.*?)(?: +#.*)?$", page):
        if "teacher.npy" in command:  # The page has the user make this with their own library.
            np.save(
                "teacher.npy", fakesent_tf.load("runs/distill").encode([*texts, texts[0]])[:, :DIM]
            )
        assert execute(shlex.split(command) + tiny * command.startswith("train")) == 0, command
    assert f"1\t{len(texts) + 1}\t{texts[0]}" in capsys.readouterr().out
    shutil.rmtree(teacher)
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)

    model = names["model"]
    assert "##s" in network_of(model).encoder.tokens
    table = {row.split()[0]: np.array(row.split()[1:], float) for row in vectors.open()}
    means = model.encode(["The owls see a fox", "zebra"])[:, -6:]
    expected = [0.2 * unit(table["the"] + table["a"] + table["fox"]), np.zeros(6)]
    np.testing.assert_allclose(means, expected, atol=1e-5)


def test_search_takes_the_teachers_index_with_dim(run, student):
    index, short = bag_teacher(UNSEEN), fakesent_tf.load(run, dim=DIM)
    assert short.search(UNSEEN[7], UNSEEN, vectors=index)[0].sentence == UNSEEN[7]
    with pytest.raises(FakesentError, match=f"add --dim={DIM}"):
        student.search(UNSEEN[7], UNSEEN, vectors=index)
    with pytest.raises(FakesentError, match="made by another model"):
        short.search(UNSEEN[7], UNSEEN, vectors=index[:, ::-1])


def test_the_run_ends_with_a_light_model(run, student):
    texts = sentences(20, seed=5)
    found = fakesent_tf.load(run / "light").encode(texts)
    np.testing.assert_allclose(found, student.encode(texts), atol=0.01)
