"""The contrastive and joint objectives, and what they make of a corpus's order."""

import json
import random

import numpy as np
import pytest
import tensorflow as tf
from corpora import Corpus, PreparedFolder
from samples import PARTS, TINY, jiggle, new_network, write_lines
from scipy.special import log_softmax

import fakesent_tf
from fakesent_tf.core.errors import FakesentError
from fakesent_tf.nn.objective import Batch, encode_roles
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.papers.contrastive import pick_neighbors


def stories(count, names=500):
    """Each ten sentences are about one name."""
    choose = random.Random(0).choice
    return [
        f"{choose(PARTS[0])} {choose(PARTS[1])} name{n // 10 % names} {choose(PARTS[3])} "
        f"{choose(PARTS[4])} {choose(PARTS[5])}."
        for n in range(count)
    ]


def means(measures):
    return {
        name: float(total / count) for name, (total, count) in measures.items() if not total.ndim
    }


def picked(vectors, present, ids=None):
    ids = np.arange(present.size).reshape(present.shape) if ids is None else np.array(ids)
    batch = Batch(tf.constant(ids[..., None], tf.int32), tf.constant(present), None)
    return means(pick_neighbors(tf.constant(vectors, tf.float32), batch, 0.25))


def test_the_loss_against_numpy():
    vectors = np.random.default_rng(0).normal(1, 1, (7, 3, 4)).astype("f4")
    present = np.ones((7, 3), bool)
    present[6], present[2, 1:], present[4, 2] = False, False, False
    units = vectors - vectors[present].mean(axis=0)
    units /= np.linalg.norm(units, axis=2, keepdims=True)
    losses, hits = [], []
    for role in 1, 2:
        rows = present[:, role]
        logits = units[rows, 0] @ units[rows, role].T / 0.25
        losses += list(-np.diag(log_softmax(logits, 0) + log_softmax(logits, 1)) / 2)
        hits += list(logits.argmax(1) == np.arange(rows.sum()))
    assert picked(vectors, present) == pytest.approx(
        {
            "neighbor_loss": np.mean(losses),
            "neighbor_accuracy": 100 * np.mean(hits),
            "neighbor_chance": 100 * 2 / 9,
        }
    )


def test_equal_vectors_score_chance():
    scores = picked(np.ones([5, 2, 3]), np.ones([5, 2], bool))
    assert scores["neighbor_accuracy"] == pytest.approx(20) == scores["neighbor_chance"]


def test_a_source_is_no_candidate_for_its_own_neighbour():
    sentences, pairs = np.array([[1, 0], [0, 3], [2, -1]]), np.array([[0, 1], [2, 0]])
    scores = picked(sentences[pairs], np.ones([2, 2], bool), pairs)
    assert scores["neighbor_accuracy"] == 100 and scores["neighbor_chance"] == 75


def test_the_joint_loss_is_the_weighted_sum_of_the_two():
    network = jiggle(
        new_network(objective="joint", detection_weight=3.0, rank_weight=0.5, window=2)
    )
    ids = tf.constant(np.random.default_rng(0).integers(4, 30, (5, 4, 6)), tf.int32)
    batch = Batch(ids, tf.ones([5, 4], bool), tf.constant([0, 0], tf.int64))
    scores = means(network.objective.measure(network.encoder, batch, Engine.SCAN, False))
    vectors = encode_roles(network.encoder, batch, Engine.SCAN)
    real, fake = (network.objective.log_odds(vectors[:, role]).numpy() for role in (0, 3))
    detection = np.mean([np.logaddexp(0, -real), np.logaddexp(0, fake)])
    detection += 0.5 * np.logaddexp(0, 3 * (fake - real)).mean()
    assert scores["loss"] == pytest.approx(scores["neighbor_loss"] + 3 * detection, rel=1e-5)


def test_length_does_not_give_the_neighbour_away(tmp_path):
    """Here all of a document's sentences are as long as each other, and unlike the rest's."""
    lines = [f"{n} {'word ' * (n // 250)}" * bool(n % 250) for n in range(2_000)]
    corpus = Corpus(tmp_path, lines, objective="contrastive")
    lengths = np.array([[len(text.split()) for text in row] for row in corpus.epoch()[:1_600]])
    hits = []
    for source, neighbor in lengths.reshape(-1, 16, 2).transpose(0, 2, 1):
        hits += list(np.abs(source[:, None] - neighbor).argmin(axis=1) == np.arange(16))
    assert np.mean(hits) < 1.5 / 16  # In random batches it would be 7 in 16.


@pytest.mark.parametrize("objective", ["contrastive", "joint"])
def test_only_neighbours_are_clipped(tmp_path, objective):
    lines = [f"{n} {'long ' * 39}" for n in range(100)]
    for source, neighbor, *fakes in Corpus(tmp_path, lines, objective=objective).epoch():
        assert len(source.split()) == 40 and len(neighbor.split()) in (0, 32)
        assert all(len(fake.split()) >= 39 for fake in fakes)


@pytest.mark.parametrize("objective", ["contrastive", "joint"])
def test_it_learns_which_sentences_belong_together(tmp_path, objective, eager):
    model = fakesent_tf.train(
        **TINY | {"hidden_size": 16},
        objective=objective,
        corpus=write_lines(tmp_path / "corpus.txt", stories(2_000, names=20)),
        layout="lines",
        word_vectors="none",
        embedding_size=12,
        learning_rate=0.03,
        max_steps=300,
        run_dir=tmp_path / "run",
    )
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert metrics["validation_neighbor_accuracy"] > 4 * metrics["validation_neighbor_chance"]
    others = ["a red name4 sees two boats.", "the old name3 helps many lamps."]
    assert model.search("a red name3 sees two boats.", others)[0].index == 1
    export = tf.saved_model.load(str(tmp_path / "run/export/1"))
    if objective == "contrastive":
        assert "score" not in export.signatures
        with pytest.raises(FakesentError, match="needs a detector.*joint"):
            model.score(others)
        return
    texts = [others[0], "a red sees name4 two boats."]
    real, fake = model.score(texts)
    assert real > fake and metrics["validation_accuracy"] > 60
    served = export.signatures["score"](tf.constant(texts))["probabilities"]
    np.testing.assert_allclose(served, [real, fake], atol=1e-5)


def test_joint_trains_on_fakes_alone_where_sentences_stand_alone(tmp_path, capsys, no_export):
    lines = [text for line in stories(300) for text in (line, "")]
    settings = TINY | {"word_vectors": "none", "layout": "lines", "max_steps": 3}
    corpus = write_lines(tmp_path / "corpus.txt", lines)
    fakesent_tf.train(objective="joint", corpus=corpus, run_dir=tmp_path / "run", **settings)
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())
    assert "no sentence order, so joint learns from fakes" in capsys.readouterr().err
    assert "validation_accuracy" in metrics and "validation_neighbor_accuracy" not in metrics


@pytest.mark.parametrize("objective", ["joint", "contrastive"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_shuffled_lines_are_noticed(tmp_path, capsys, objective, shuffled):
    noise = random.Random(0)
    lines = [
        " ".join([f"name{n // 5} name{n // 7}", *(f"w{noise.randrange(1500)}" for _ in range(20))])
        for n in range(2_000)
    ]
    if shuffled:
        noise.shuffle(lines)
    corpus = Corpus(tmp_path, lines, objective=objective, layout="lines")
    assert ("no sentence order" in capsys.readouterr().err) == shuffled
    assert any(row[1] for row in corpus.validation()) != (shuffled and objective == "joint")


def test_focus_words_are_read_reported_and_fixed_for_a_run(tmp_path, capsys, no_export):
    focus = write_lines(tmp_path / "focus.txt", ["Doesn’t, NEVER", "", "nowhere"])
    lines = [f"The owl {n} doesn't see the old boats." for n in range(200)]
    corpus = write_lines(tmp_path / "corpus.txt", lines)
    settings = TINY | {"corpus": corpus, "word_vectors": "none", "focus_words": focus}
    fakesent_tf.train(run_dir=tmp_path / "run", max_steps=0, **settings)
    assert "1 found, 11.1% of the text; 2 not found" in capsys.readouterr().err
    prepared = PreparedFolder(tmp_path / "run/prepared")
    assert np.mean(["n't" not in fake for _, fake in prepared.epoch()]) > 0.75
    shown = fakesent_tf.preview(corpus, "drop", 0, focus_words=focus)
    assert np.mean(["n't" not in fake for _, fake in shown]) > 0.75

    write_lines(focus, ["absent"])
    with pytest.raises(FakesentError, match="text of --focus_words is not the same"):
        fakesent_tf.train(run_dir=tmp_path / "run", max_steps=1, **settings)
    with pytest.raises(FakesentError, match="None of the 1 words"):
        fakesent_tf.train(run_dir=tmp_path / "other", **settings)
    focus.unlink()
    with pytest.raises(FakesentError, match="Can't read --focus_words"):
        fakesent_tf.train(run_dir=tmp_path / "other", **settings)
