import itertools
import json
import re

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from corpora import Corpus
from samples import sentences

from fakesent_tf import FakesentError
from fakesent_tf.training.batches import training_batches
from fakesent_tf.training.data import pipeline
from fakesent_tf.training.data.prepared import NO_FAKE, NO_NEIGHBOR, NO_WORDS


@pytest.fixture(scope="module")
def repetitive(tmp_path_factory):
    lines = sentences(1000)
    lines[::4] = ["The same line again."] * 250
    return Corpus(tmp_path_factory.mktemp("repetitive"), lines, objective="shuffle", fakes=2)


def test_each_epoch_has_every_sentence_once_with_new_fakes(repetitive):
    first, second = repetitive.epoch(0), repetitive.epoch(1)
    assert len(first) == repetitive.report["training"] == 960
    assert sorted(row[0] for row in first) == sorted(row[0] for row in second)
    assert [row[0] for row in first] != [row[0] for row in second]
    assert len({*map(tuple, first)} & {*map(tuple, second)}) < 100
    assert all(real != fake for real, *fakes in first for fake in fakes)


def test_a_resumed_pipeline_gives_the_same_batches(repetitive):
    whole = itertools.islice(training_batches(repetitive.network, repetitive.data, 0), 37, 67)
    resumed = itertools.islice(training_batches(repetitive.network, repetitive.data, 37), 30)
    assert repetitive.examples(whole) == repetitive.examples(resumed)


def test_validation_has_fixed_fakes_and_nothing_from_training(repetitive):
    examples = repetitive.validation()
    assert examples == repetitive.validation() and 25 <= len(examples) <= 30
    assert not {row[0] for row in examples} & {row[0] for row in repetitive.epoch()}


def test_unknown_words_are_one_word_and_sentences_are_accounted_for(tmp_path, vectors):
    lines = ["Zork fox blip", "Zork blip", "* * *", "owl " * 9 + "fox " * 9] * 100
    corpus = Corpus(
        tmp_path, lines, objective="shuffle", word_vectors=str(vectors), new_words=0, max_tokens=10
    )
    assert corpus.report["clipped"] == 100
    assert [corpus.report["skipped"][reason] for reason in (NO_FAKE, NO_WORDS)] == [100, 100]
    fakes = {fake for real, fake in corpus.epoch() if real == "<unk> fox <unk>"}
    assert fakes == {"fox <unk> <unk>", "<unk> <unk> fox"}


def test_fakes_never_split_a_word(tmp_path):
    (tmp_path / "vocab.txt").write_text("walk\n##ing\n##ed\nfar\n")
    (tmp_path / "tokenizer_config.json").write_text(json.dumps({}))
    weights = {"word_embeddings.weight": np.eye(4, dtype="f4")}
    safetensors.numpy.save_file(weights, tmp_path / "model.safetensors")
    corpus = Corpus(tmp_path, ["Walking walked far"] * 200, word_vectors=str(tmp_path))
    fakes = {fake for _, fake in corpus.epoch()}
    assert fakes == {"walk ##ed far", "walk ##ing far", "walk ##ing walk ##ed"}


def test_windows_respect_documents_gaps_and_shards(tmp_path, monkeypatch):
    monkeypatch.setattr("fakesent_tf.training.data.statistics.SHARD_SENTENCES", 2_000)
    # Every 7th line ends a document, and every 31st is skipped for having no words.
    lines = ["" if n % 7 == 0 else "* * *" if n % 31 == 0 else f"line {n}" for n in range(2_600)]
    corpus = Corpus(tmp_path, lines, objective="neighbor", window=2, batch_size=64)
    examples = [[int(text[5:] or 0) for text in row] for row in corpus.epoch()]
    sources, lost = {row[0] for row in examples}, 0
    assert len(sources) == len(examples) > 1_900 and corpus.report["skipped"][NO_NEIGHBOR] > 0
    for source, *targets in examples:
        for offset, target in zip((1, -1, 2, -2), targets, strict=True):
            reachable = {source + offset, source + np.sign(offset)} <= sources
            assert target in (0, source + offset) and (reachable or not target)
            lost += reachable and not target
    assert lost <= 6  # Only at the one edge between shards.

    heldout = [int(text[5:]) for text in corpus.data.heldout]
    assert not sources & {*heldout} and np.mean(np.diff(heldout) <= 3) > 0.9


def test_a_corpus_without_neighbours_or_too_small_is_refused(tmp_path):
    alone = itertools.chain.from_iterable((line, "") for line in sentences(100))
    with pytest.raises(FakesentError, match="have a neighbour.*--objective=drop"):
        Corpus(tmp_path, alone, objective="next")
    with pytest.raises(FakesentError, match="at least 40 sentences.*corpus.txt gave 5"):
        Corpus(tmp_path, sentences(5))


@pytest.mark.parametrize(
    ("line", "spelled"),
    [("Паром ушёл в {}.", r"паром ушёл в \S+ \."), ("船在{}点离开。", r"船 在 \S+ 点 离 开 。")],
)
def test_other_scripts_get_a_vocabulary(tmp_path, line, spelled):
    corpus = Corpus(tmp_path, [line.format(n) for n in range(60)])
    assert all(re.fullmatch(spelled, real) and real != fake for real, fake in corpus.epoch())


@pytest.mark.parametrize("size", [1_000, 70_001])
def test_the_order_is_a_permutation_that_mixes_the_whole_corpus(size):
    order = pipeline.shuffled(np.arange(size), size, np.array([3, 4]))
    assert sorted(order) == list(range(size))
    assert np.bincount(order[:500] * 10 // size).min() > 25
    assert abs(np.corrcoef(order[:-1], order[1:])[0, 1]) < 0.1


def test_the_second_papers_limit_of_30_tokens_is_for_training_only(tmp_path):
    lines = [" ".join(sentences(8, seed)) for seed in range(60)]
    small = {"objective": "next", "preset": "paper", "embedding_size": 4, "layout": "lines"}
    corpus = Corpus(tmp_path, lines, **small)
    assert {len(text.split()) for example in corpus.epoch() for text in example} <= {0, 30}
    assert corpus.network.encoder.tokenizer(tf.constant(lines)).row_lengths().numpy().min() > 50


@pytest.mark.parametrize("line", ["the owl sees {}", "the old owl sees two boats today {}"])
def test_only_a_copy_of_a_training_sentence_leaves_validation(tmp_path, vectors, line):
    """The numbers are unknown words, or lie past the limit, so the model reads these all alike."""
    settings = {"word_vectors": str(vectors), "max_tokens": 4}
    distinct = [line.format(number) for number in range(400)]
    assert Corpus(tmp_path, distinct, **settings).report["validation"] == 20
    copies = [*distinct[:200], *(f"{text.upper()} " for text in distinct[:200])]
    assert Corpus(tmp_path, copies, **settings).report["validation"] == 0
