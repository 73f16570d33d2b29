"""The second paper's models, trained whole."""

import json
import random

import numpy as np
import pytest
import tensorflow as tf
from samples import PARTS, write_lines, write_vectors

import fakesent_tf

ANIMALS = PARTS[2]


def line(number):
    """Each sentence names the subject of the next."""
    who, whom = ANIMALS[number % 7], ANIMALS[(number + 1) % 7]
    return f"The {who} doesn't see the {whom}."


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, noise = tmp_path_factory.mktemp("next"), random.Random(0)
    # Numbers keep the held-out sentences from also being training ones.
    lines = [f"{noise.randrange(20)} {noise.randrange(20)} {line(n)}" for n in range(700)]
    fakesent_tf.train(
        objective="next",
        corpus=write_lines(folder / "corpus.txt", lines),
        layout="lines",
        run_dir=folder / "run",
        word_vectors="none",
        expand_vectors=write_vectors(folder / "outside.txt", [*ANIMALS, "the", "wolf"], size=3),
        embedding_size=12,
        hidden_size=24,
        softmax_samples=16,
        batch_size=16,
        learning_rate=0.03,
        max_steps=400,
        precision="float32",
    )
    return folder / "run"


def test_it_learns_to_generate_the_next_sentence(run):
    generated = fakesent_tf.load(run).generate([f"1 2 {line(n)}" for n in range(7)])
    assert [text.split(" ", 2)[2] for text in generated] == [line(n + 1).lower() for n in range(7)]
    assert fakesent_tf.load(run).generate([]) == []


def test_the_decoder_does_worse_on_other_sentences_vectors(run):
    metrics = json.loads((run / "metrics.json").read_text())
    assert (
        metrics["validation_perplexity_from_other_sentences"]
        > 1.2 * metrics["validation_perplexity"]
    )


def test_the_expanded_vocabulary_is_saved_and_exported(run):
    texts = ["wolf", "zebra", "yak"]
    expanded, unknown, other = vectors = fakesent_tf.load(run).encode(texts)
    assert np.array_equal(unknown, other) and np.abs(expanded - unknown).max() > 0.01
    exported = tf.saved_model.load(str(run / "export/1"))(tf.constant(texts))
    np.testing.assert_allclose(exported, vectors, atol=1e-6)
