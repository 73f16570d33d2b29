"""Searching stored vectors, and finding duplicates, against NumPy."""

import numpy as np
import pytest
from samples import jiggle, model_of, new_network, sentences, write_lines

from fakesent_tf import FakesentError
from fakesent_tf.cli.main import execute

pytestmark = pytest.mark.usefixtures("eager", "unchecked_exports")

TEXTS = [*sentences(150), "", *sentences(20)]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("fakesent_tf.support.arrays._CHUNK_ROWS", 40)
    monkeypatch.setattr("fakesent_tf.inference.search._QUERIES_AT_ONCE", 2)
    monkeypatch.setattr("fakesent_tf.inference.duplicates._BLOCK", 7)


def test_many_queries_over_stored_vectors(drop_model, tmp_path):
    queries = sentences(5, seed=4)
    np.save(tmp_path / "stored.npy", drop_model.encode(TEXTS))
    cosines = drop_model.similarity(queries, TEXTS)
    for stored in None, tmp_path / "stored.npy":
        found = drop_model.search(queries, iter(TEXTS), top_k=50, vectors=stored)
        for hits, row in zip(found, cosines, strict=True):
            np.testing.assert_allclose([hit.score for hit in hits], -np.sort(-row)[:50], atol=1e-5)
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
