"""--word_scores: what a run learns, and that each runtime gives the same."""

import itertools
import json

import numpy as np
import pytest
import tensorflow as tf
from corpora import PreparedFolder
from samples import TEXTS, jiggle, model_of, network_of, new_network, sentences
from scipy.special import expit

import fakesent_tf
from fakesent_tf import FakesentError, Model
from fakesent_tf.core.presets import resolve
from fakesent_tf.exporting.light.assembly import assemble
from fakesent_tf.inference.light_backend import LightBackend
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.scoring import loops
from fakesent_tf.scoring.marked import MARKED_IDS, MARKS
from fakesent_tf.scoring.odds import MIDDLES, calibrated
from fakesent_tf.training.batches import batch_columns, training_batches

pytestmark = pytest.mark.usefixtures("eager")

UNSEEN = sentences(12, seed=7)
LONG = " ".join(sentences(40, seed=8))
LOOPS = ["The old owl sees two hills. " * 4, "The old owl sees two hills. " * 12]


@pytest.fixture(scope="module")
def run(student_run):
    return student_run


@pytest.fixture(scope="module")
def model(run):
    return fakesent_tf.load(run)


def test_it_finds_the_word_at_fault(model):
    texts = ["The old owl sees two hlils.", "The old owl sees two", "The old owl sees two hills."]
    misspelt, cut_off, sound = model.score_words(texts)
    assert [(word.text, word.start) for word in misspelt if word.score < 0.5] == [("hlils", 21)]
    assert cut_off[-1].score < min(word.score for word in sound) > 0.5


def test_junk_and_blanks_are_rejected(model):
    assert model.score(["", " \n"]).tolist() == [0, 0] and min(model.thresholds.values()) > 0
    junk = ["xq zzt vrk", "<p>owl</p>", "owl | boats | hills", "The old owl sees two"]
    assert model.score(junk).max() < model.thresholds[95] < np.median(model.score(UNSEEN))


def test_junk_counts_wherever_it_stands_in_a_long_text(model):
    markup = "<td><p>owl</p></td> " * 100
    clean, *damaged = model.score([LONG, f"{LONG} {markup}", f"{LONG} {markup} {LONG}"])
    assert max(damaged) < model.thresholds[95] < clean


@pytest.mark.parametrize("detector", ["model", "drop_model"])
def test_a_phrase_that_loops_is_rejected(detector, request):
    model, phrase = request.getfixturevalue(detector), "The old owl sees two hills. "
    texts = [phrase * 12, phrase * 99, "old owl " * 12, "owl " * 12, f"{UNSEEN[0]} {phrase * 6}"]
    assert model.score([*texts, f"{LONG} {phrase * 12}"]).max() < 1e-6


def test_lists_and_a_few_repeats_are_no_loops():
    commas = [token for word in range(10, 40) for token in (word, 5)]
    rows = [commas, [*range(10, 30)] * 3, [7] * 8, [1] * 50, [], [*range(10, 17)] * 4, [7] * 12]
    assert loops.factors(tf.ragged.constant(rows)).numpy().tolist() == [1, 1, 1, 1, 1, 0.5, 0]


def test_the_thresholds_keep_their_share_of_the_calibrated_scores(run, model):
    scores = model.score((run / "heldout.txt").read_text().splitlines() * 2)
    assert network_of(model).objective.word_scorer.text_calibration.numpy().tolist() != [1, 0]
    for kept, threshold in model.thresholds.items():
        assert np.mean(scores >= threshold) >= kept / 100 > np.mean(scores > threshold + 0.01)
    assert json.loads((run / "metrics.json").read_text())["score_accuracy"] > 60


def test_calibration_recovers_the_true_odds():
    mass, right = np.exp(-(MIDDLES**2) / 18), expit(0.6 * MIDDLES - 1)
    found = calibrated(mass * right / mass.sum(), mass * (1 - right) / mass.sum())
    np.testing.assert_allclose(found, [0.6, -1], atol=0.01)


@pytest.mark.parametrize("engine", [Engine.SCAN, Engine.KERAS])
def test_the_scores_follow_the_documented_formula(engine):
    network = jiggle(new_network(objective="mixed", word_scores=True, max_tokens=4))
    scorer, lookup = network.objective.word_scorer, network.encoder.embedding.lookup
    scorer.text_calibration.assign([0.7, 0.2])
    rows = [[5, 9, 5, 20], [7], [8, 6, 11]]
    faults = scorer.faults(lookup, tf.ragged.constant(rows), engine)
    found = scorer.token_scores(faults).to_list(), scorer.text_scores(faults).numpy()
    for row, of_tokens, of_text in zip(rows, *found, strict=True):
        inputs = lookup(tf.constant([2, *row, 3])).numpy() @ scorer.projection.numpy()
        ahead, back = np.split(scorer.rnn(inputs[None])[0].numpy(), 2, axis=1)
        features = np.hstack([ahead[1:-1], back[1:-1], ahead[:-2], back[2:], inputs[1:-1]])
        hidden = np.maximum(features @ scorer.kernel.numpy() + scorer.bias.numpy(), 0)
        error, junk = np.exp(hidden @ scorer.last_kernel.numpy() + scorer.last_bias.numpy()).T
        np.testing.assert_allclose(of_tokens, 1 / (1 + error + junk), atol=1e-5)
        mean = (error + 4 * junk)[:3].mean()  # At --max_tokens, the last token is left out.
        assert of_text == pytest.approx(expit(0.2 - 0.7 * np.log(mean)), 1e-4)


def test_the_light_model_gives_the_same_scores(model):
    config, contents, _ = assemble(KerasBackend([network_of(model)]), 32)
    light, texts = Model(LightBackend(config, contents)), [*TEXTS, *LOOPS, *UNSEEN[:3], LONG]
    np.testing.assert_allclose(light.score(texts), model.score(texts), atol=1e-4)
    assert light.score([""]).tolist() == [0] and light.score_words([""]) == [[]]
    np.testing.assert_allclose(light.encode(texts), model.encode(texts), atol=1e-5)
    for these, those in zip(light.score_words(texts), model.score_words(texts), strict=True):
        assert [(word.start, word.end) for word in these] == [(x.start, x.end) for x in those]
        np.testing.assert_allclose([x.score for x in these], [x.score for x in those], atol=1e-4)
    assert these[-1].end == len(LONG) and len(these) > 2 * 128


def test_the_saved_model_gives_the_same_scores(run, model):
    export, texts = tf.saved_model.load(str(run / "export/1")), [*TEXTS, *LOOPS, LONG]
    scores = export.signatures["score"](tf.constant(texts))["probabilities"]
    np.testing.assert_allclose(scores[:-1], model.score(texts[:-1]), atol=1e-5)
    served = export.signatures["score_words"](tf.constant(texts))
    assert served["words"].shape == (len(texts), 128)  # It stops at --max_tokens.
    short = export.signatures["score_words"](tf.constant(["An owl."]))
    assert short["words"].shape == short["probabilities"].shape == (1, 128)
    rows = served["words"].numpy(), served["probabilities"].numpy(), model.score_words(TEXTS)
    for names, found, words in zip(*rows, strict=False):
        assert [name.decode() for name in names if name] == [word.text.lower() for word in words]
        padded = [word.score for word in words] + [1] * (128 - len(words))
        np.testing.assert_allclose(found, padded, atol=1e-5)


def test_a_resumed_run_gets_the_same_marked_rows(run):
    folder = PreparedFolder(run / "prepared")

    def rows(first, skipped):
        given = folder.network, folder.data
        batches = training_batches(*given, first, more=batch_columns(*given))
        chosen = itertools.islice(batches, skipped, skipped + 3)
        return [
            batch.columns[name].numpy().tolist() for batch in chosen for name in (MARKED_IDS, MARKS)
        ]

    assert rows(0, 5) == rows(5, 0)


def test_init_from_keeps_the_word_scorer():
    source = jiggle(new_network(objective="mixed", word_scores=True))
    target = new_network(objective="mixed", word_scores=True, head_size=4)
    assert not target.objective.keep(source.objective, None, None)
    target.encoder.embedding.offsets.assign(source.encoder.embedding.offsets.value)
    assert model_of(target).score(TEXTS).tolist() == model_of(source).score(TEXTS).tolist()


def test_who_has_word_scores():
    assert resolve({"objective": "distill"}).word_scores
    assert not resolve({"objective": "distill", "corruption": "<Python f>"}).word_scores
    with pytest.raises(FakesentError, match="mixed or distill"):
        resolve({"objective": "drop", "word_scores": True})
    with pytest.raises(FakesentError, match="corruption="):
        resolve({"objective": "mixed", "word_scores": True, "corruption": "<Python f>"})


def test_a_new_model_without_them_rejects_a_blank_text_too(drop_model):
    assert drop_model.score(["", " ", "owl"]).astype(bool).tolist() == [False, False, True]
