"""Searching stored vectors, and finding duplicates, against NumPy."""

import numpy as np
import pytest
from samples import jiggle, model_of, network_of, new_network, sentences, write_lines

from fakesent_tf import FakesentError, Model
from fakesent_tf.cli.main import execute
from fakesent_tf.core.settings import Config
from fakesent_tf.inference.backend import EMBED, Coverage, ModelInfo

pytestmark = pytest.mark.usefixtures("eager")

TEXTS = [*sentences(150), "", *sentences(20)]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("fakesent_tf.core.arrays._CHUNK_ROWS", 40)
    monkeypatch.setattr("fakesent_tf.inference.nearest._QUERIES_AT_ONCE", 2)
    monkeypatch.setattr("fakesent_tf.inference.duplicates._BLOCK", 7)


def test_many_queries_over_stored_vectors(drop_model, tmp_path):
    queries = sentences(5, seed=4)
    np.save(tmp_path / "stored.npy", drop_model.encode(TEXTS))
    cosines = drop_model.similarity(queries, TEXTS)
    filled = np.flatnonzero([bool(text) for text in TEXTS])
    for stored in None, tmp_path / "stored.npy":
        found = drop_model.search(queries, iter(TEXTS), top_k=50, vectors=stored)
        for hits, row in zip(found, cosines, strict=True):
            np.testing.assert_allclose(
                [hit.score for hit in hits], -np.sort(-row[filled])[:50], atol=1e-5
            )
            np.testing.assert_allclose([h.score - row[h.index] for h in hits], 0, atol=1e-5)
            assert all(hit.sentence == TEXTS[hit.index] for hit in hits)


def test_vectors_of_another_model_or_of_other_texts_are_refused(drop_model, tmp_path):
    own = drop_model.encode(TEXTS)
    other = model_of(jiggle(new_network(hidden_size=12))).encode(TEXTS)
    for stored, message in [
        (other, "made by another model"),
        (np.vstack([own[:100], own[101:], own[:1]]), "or from other texts"),
        (own[:-1], "170 vectors, but there are 171 texts"),
        (np.vstack([own, own]), "342 vectors, but there are 171 texts"),
        (own[:, :5], "vectors of 5 numbers"),
        (own * np.nan, "NaN"),
        (write_lines(tmp_path / "texts.npy", TEXTS), "Can't use .*texts.npy"),
    ]:
        with pytest.raises(FakesentError, match=message):
            drop_model.search("owl", TEXTS, vectors=stored)


def test_the_command_names_each_query_and_skips_blank_rows(drop_run, drop_model, tmp_path, capsys):
    np.save(tmp_path / "stored.npy", drop_model.encode(["owl", "", "fox"]))
    texts = write_lines(tmp_path / "texts.txt", ["owl", "", "fox"])
    flags = f"--model={drop_run}", f"--input={texts}", f"--vectors={tmp_path}/stored.npy"
    assert execute(["search", *flags, "--query=Fox", "--query=Owl"]) == 0
    rows = [row.split("\t")[::2] for row in capsys.readouterr().out.splitlines()]
    assert rows == [["Fox", "fox"], ["Fox", "owl"], ["Owl", "owl"], ["Owl", "fox"]]


@pytest.mark.parametrize("threshold", [0.9, 1])
def test_duplicates_against_a_plain_loop(drop_model, threshold):
    cosines, groups = drop_model.similarity(TEXTS, TEXTS), {}
    for row in filter(TEXTS.__getitem__, range(len(TEXTS))):
        near = [first for first in groups if cosines[row, first] >= threshold - 1e-5]
        groups.setdefault(max(near, key=cosines[row].__getitem__, default=row), []).append(row)
    expected = [rows for rows in groups.values() if len(rows) > 1]
    assert drop_model.duplicates(iter(TEXTS), threshold) == expected and len(expected) >= 20
    assert drop_model.duplicates([]) == drop_model.duplicates(["", " "]) == []


@pytest.mark.parametrize("threshold", [0.99, 1])
@pytest.mark.parametrize("length", [8, 300], ids=["a banner that fits", "a longer banner"])
@pytest.mark.parametrize("form", ["{0} {1}", "{1} {0}", "{0} {1} {0}"])
def test_what_texts_share_does_not_make_them_duplicates(drop_model, threshold, length, form):
    banner = " ".join(sentences(length, seed=5))
    requests = ["One tall goat paints many lamps today.", "A clever child helps those friends."]
    texts = [form.format(banner, request) for request in [*requests, *requests]]
    assert drop_model.duplicates([*texts, texts[0].upper()], threshold) == [[0, 2, 4], [1, 3]]


def test_long_texts_that_differ_in_a_word_are_near(drop_model):
    text = " ".join(sentences(30, seed=5))
    texts = [f"{text} The {size} owl sees two hills. {text}" for size in ("tall", "small")]
    assert drop_model.duplicates(texts, 0.9) == [[0, 1]] and drop_model.duplicates(texts, 1) == []


def test_a_long_text_has_the_mean_vector_of_its_passages(drop_model, capsys):
    halves = "old owl sees a fox " * 20 + ". ", "a fox sees two boats " * 15
    texts = ["".join(halves), " " * 20_000 + "owl", " " * 20_000]
    weights = np.array([len(half) for half in halves])
    expected = weights @ drop_model.encode(halves) / weights.sum(), *drop_model.encode(["owl", ""])
    np.testing.assert_allclose(drop_model.encode(texts), expected, atol=1e-5)
    assert "clipped" not in capsys.readouterr().err


def test_search_finds_what_follows_a_long_banner(drop_model):
    banner, ends = "The red fox sees two boats. " * 30, ["old owl " * 60, "tall goat " * 60]
    texts = [banner + end for end in ends]
    for stored in None, drop_model.encode(texts):
        assert [hits[0].index for hits in drop_model.search(ends, texts, vectors=stored)] == [0, 1]


def test_blank_rows_are_never_found(drop_model):
    assert [hit.index for hit in drop_model.search("", ["", "owl", " "])] == [1]


class Table:
    """A backend that looks each text up. Those that it lacks are unknown, and all alike."""

    def __init__(self, texts, vectors, teacher_dim=None):
        self.rows, self.seen = dict(zip(texts, vectors, strict=True)), 0
        self.info = ModelInfo(vectors.shape[1], (EMBED,), (Config(),), ({},), teacher_dim)

    def run(self, signature, texts):
        self.seen += len(texts)
        vectors = [self.rows.get(text, np.ones(self.info.dim)) for text in texts]
        unknown = np.array([float(text not in self.rows) for text in texts])
        return {"embeddings": np.float32(vectors)}, Coverage(np.zeros(len(texts), bool), unknown)


ROWS = [f"row {number}" for number in range(3_000)]
OWN, NOISE = np.random.default_rng(0).normal(size=(2, len(ROWS), 96))
EDITS = {
    "moved": lambda rows: [*rows[:100], *rows[101:180], rows[100], *rows[180:]],
    "swapped": lambda rows: [*rows[:150], rows[2_000], *rows[151:2_000], rows[150], *rows[2_001:]],
    "half shifted": lambda rows: [*rows[1:1_500], rows[0], *rows[1_500:]],
    "all shifted": lambda rows: [*rows[1:], rows[0]],
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("shared", [0, 3], ids=["wide cosines", "narrow cosines"])
@pytest.mark.parametrize("noise", [0, 0.08, 0.6], ids=["its own", "quantized", "its teacher's"])
def test_no_hit_is_the_wrong_text(edit, noise, shared):
    backend = Table(ROWS, OWN + shared, teacher_dim=96)
    model, stored = Model(backend), OWN + shared + noise * NOISE
    assert model.search(ROWS[150], ROWS, vectors=stored)[0].sentence == ROWS[150]
    assert backend.seen < 60
    with pytest.raises(FakesentError, match="from other texts"):
        model.search(ROWS[150], edit(ROWS), vectors=stored)


def test_unreadable_texts_are_duplicates_only_if_equal(drop_model, capsys):
    texts = ["密码错误", "账户被冻结", "👍", "👎", "A fox.", "👍 ", "a fox ."]
    model = model_of(network_of(drop_model))
    assert model.duplicates(texts) == [[2, 5], [4, 6]]
    assert "In 5 of 7 text(s), a fifth or more of the tokens are unknown" in capsys.readouterr().err


def test_a_few_unreadable_texts_get_no_warning_and_many_get_one(capsys):
    model = Model(Table(ROWS, OWN))
    model.encode([*ROWS[:20], "👍"])
    assert not capsys.readouterr().err
    for _ in range(2):
        model.encode(["👍"] * 5)
    assert capsys.readouterr().err.count("unknown to this model") == 1
