"""Tiny made-up corpora, vectors and models."""

import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from fakesent_tf.core.presets import resolve
from fakesent_tf.model import Model, keras_backend

ROOT = Path(__file__).parent.parent
PARTS = [
    ["the", "a", "one", "that"],
    ["red", "old", "tall", "quiet", "clever", "small"],
    ["fox", "miller", "goat", "sailor", "owl", "baker", "child"],
    ["sees", "follows", "greets", "paints", "helps"],
    ["some", "many", "two", "those"],
    ["boats", "hills", "lamps", "horses", "friends", "towers"],
]
ENDINGS = ["", "", " today", " at dawn", " by the river at dawn"]
WORDS = [word for part in PARTS for word in part] + ["today", "at", "dawn", "by", "river", "."]
TEXTS = ["The red fox sees two boats.", "", "owl", "A zebra doesn't paint. " * 3, "Ünïcode 世界"]
TINY = {"hidden_size": 8, "batch_size": 16, "precision": "float32"}


def skip_graph_optimizer():
    """A tiny graph takes longer to optimize than to run. Tests of whole commands still have it."""
    import tensorflow as tf

    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})


def sentences(count, seed=0):
    choose = random.Random(seed).choice
    return [" ".join(map(choose, PARTS)).capitalize() + choose(ENDINGS) + "." for _ in range(count)]


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def write_vectors(path, words=WORDS, size=6):
    table = np.random.default_rng(0).normal(size=(len(words), size)).round(3)
    return write_lines(
        path, [f"{word} {' '.join(map(str, row))}" for word, row in zip(words, table, strict=True)]
    )


def new_network(teacher_dim=None, **settings):
    """An initialised network on WORDS, the first three learned, with no corpus and no training."""
    from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
    from fakesent_tf.nn.network import Network, new_encoder
    from fakesent_tf.nn.text.vocabulary import Vocabulary

    config = resolve({"hidden_size": 4, "word_vectors": "some.txt", **settings})
    table = np.random.default_rng(1).normal(size=(len(WORDS) - 3, 5)).astype(np.float32)
    encoder = new_encoder(config, Vocabulary([*SPECIAL_TOKENS, *WORDS], table))
    encoder |= {"teacher_dim": teacher_dim, "attention": config.objective == "classify"}
    classes = [3, 1, *range(4, 24)]
    decodes = "generate" in config.row.gives
    network = Network(config.to_record(), encoder, {"classes": len(classes)} if decodes else {})
    network.initialize()
    network.encoder.embedding.fill_table(table)
    if decodes:
        network.objective.softmax.tokens.assign(classes)
    return network


def network_of(model):
    return backend_of(model).networks[0]


def backend_of(model):
    return keras_backend(model, "test")


def model_of(*networks, run_dirs=()):
    from fakesent_tf.nn.keras_backend import KerasBackend

    return Model(KerasBackend(networks), run_dirs)


def jiggle(network):
    """Moves every weight, so that a bias left out of a formula would show."""
    noise = np.random.default_rng(2)
    for weight in network.trainable_weights:
        weight.assign_add(noise.normal(0, 0.3, weight.shape))
    return network


def python(*arguments, env=None, **options):
    """Starts a new process that can import the package."""
    variables = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def assert_the_example_learnt(output, model):
    """Checks what a fine-tuning example of the kit printed."""
    assert f"Vectors: (4, {model.dim})" in output
    before, after = map(float, re.search(r"Loss: (\S+) -> (\S+)", output).groups())
    assert after < before


def output_of(process):
    out, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return out


def as_flags(settings):
    return [f"--{name}={value}" for name, value in settings.items()]
