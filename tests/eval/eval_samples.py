"""Tiny made-up data sets in SentEval's formats, and encoders that can solve them."""

import os
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

FILLER = [f"w{number}" for number in range(30)]


def bag(sentences):
    """The sum of a fixed random vector for each word."""
    vectors = np.zeros((len(sentences), 64), np.float32)
    for vector, sentence in zip(vectors, sentences, strict=True):
        for word in sentence.split():
            vector += np.random.default_rng(zlib.crc32(word.encode())).normal(size=64)
    return vectors


class BagModel:
    """Has what `evaluate` uses of a model. Its twin knows nothing."""

    def __init__(self, run_dirs=(), gain=1.0):
        self.run_dirs, self.gain = list(run_dirs), gain

    def encode(self, sentences, normalize=False):
        return self.gain * bag(sentences)

    def untrained_twin(self):
        return BagModel(gain=0.0)

    def mean_word_vectors(self, sentences):
        return bag(sentences)


def use_simple_fakes(monkeypatch):
    """Replaces the in-graph corruption, which has its own tests and loads TensorFlow."""

    def corrupt_texts(texts, kind, seed):
        rows = (text.split() for text in texts)
        return [" ".join(words[1:] if kind == "drop" else words[::-1]) for words in rows]

    module = SimpleNamespace(corrupt_texts=corrupt_texts)
    monkeypatch.setitem(sys.modules, "fakesent_tf.nn.corruption", module)


def real_data(name):
    root = os.environ.get("FAKESENT_TEST_DATA")
    if not root or not Path(root, "data", name).exists():
        pytest.skip(f"Set FAKESENT_TEST_DATA to a folder that holds data/{name}.")
    return Path(root, "data", name)


def sentences(cue, count, seed=0):
    random = np.random.default_rng(seed)
    return [" ".join([cue, *random.choice(FILLER, random.integers(2, 8))]) for _ in range(count)]


def write(path, lines, end="\n", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes("".join(line + end for line in lines).encode(encoding))
    return path


def write_mr(folder, count=60):
    write(folder / "downstream/MR/rt-polarity.pos", sentences("good", count, 1))
    write(folder / "downstream/MR/rt-polarity.neg", sentences("bad", count, 2))


def write_sst2(folder, flip_test=False):
    for seed, part in enumerate(["train", "dev", "test"]):
        flip = flip_test and part == "test"
        lines = [
            f"{text}\t{label ^ flip}"
            for label, cue in enumerate(["bad", "good"])
            for text in sentences(cue, 60, 10 + 2 * seed + label)
        ]
        write(folder / f"downstream/SST/binary/sentiment-{part}", lines)


def write_sick(folder):
    """The more words a pair shares, the more related it is."""
    random = np.random.default_rng(0)
    for name in ["train", "trial", "test_annotated"]:
        lines = ["pair_ID\tsentence_A\tsentence_B\trelatedness_score\tentailment_judgment"]
        for row in range(200):
            words, shared = list(random.permutation(FILLER)[:8]), row % 5
            pair = " ".join(words[:4]), " ".join(words[:shared] + words[4 + shared :])
            judgment = "ENTAILMENT" if shared == 4 else "NEUTRAL"
            lines.append("\t".join([str(row), *pair, f"{1 + shared}.0", judgment]))
        write(folder / f"downstream/SICK/SICK_{name}.txt", lines, "\r\n")
