"""Every kind of teacher gives unit vectors, or says why it can't."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from samples import TEXTS
from tiny_teachers import PIECES, TABLE, bag_teacher, write_transformer

from fakesent_tf import FakesentError
from fakesent_tf.config.presets import resolve
from fakesent_tf.teachers.names import open_teacher


def assert_directions(vectors, expected):
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(vectors, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ("mean_tokens", lambda rows: rows.mean(axis=0)),
        ("max_tokens", lambda rows: rows.max(axis=0)),
        ("cls_token", lambda rows: rows[0]),
    ],
)
def test_an_onnx_model_follows_its_pooling_and_its_length(tmp_path, pooling, pool):
    teacher = open_teacher(str(write_transformer(tmp_path, pooling, longest=5)), None)
    read = {"The red fox sees": "the red fox", "owls": "owl ##s", "zebra": "[UNK]", "": ""}
    ids = [[*map(PIECES.index, f"[CLS] {pieces} [SEP]".split())] for pieces in read.values()]
    assert_directions(teacher(list(read)), np.array([pool(TABLE[row]) for row in ids]))


def test_what_onnx_cannot_give_goes_to_sentence_transformers(tmp_path, monkeypatch):
    folder = write_transformer(tmp_path)
    (folder / "modules.json").write_text(json.dumps([{"path": "2", "type": "models.Dense"}]))
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(FakesentError, match="pip install sentence-transformers"):
        open_teacher(str(folder), None)
    model = SimpleNamespace(encode=lambda texts, **_: bag_teacher(texts))
    library = SimpleNamespace(SentenceTransformer={str(folder): model}.get)
    monkeypatch.setitem(sys.modules, "sentence_transformers", library)
    assert_directions(open_teacher(str(folder), None)(TEXTS), bag_teacher(TEXTS))


@pytest.mark.parametrize("part", ["", "export/1"])
def test_a_run_or_a_saved_model(drop_run, drop_model, part):
    assert_directions(open_teacher(str(drop_run / part), None)(TEXTS), drop_model.encode(TEXTS))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: 1 / 0, "raised ZeroDivisionError"),
        (lambda texts: None, "gave None for 5 sentences"),
        (lambda texts: [[1, 2], [3]], "must give an array"),
        (lambda texts: np.ones((4, 3)), r"gave shape \[4, 3\] for 5 sentences"),
        (lambda texts: np.ones((5, 7, 3)), r"gave shape \[5, 7, 3\]"),
        (lambda texts: [[1, np.nan if t == "owl" else 0] for t in texts], "NaN .* for 'owl'"),
    ],
)
def test_a_faulty_function(function, message):
    with pytest.raises(FakesentError, match=message):
        open_teacher("mine", function)(TEXTS)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nobody/nothing", "can't be fetched from Hugging Face"),
        ("./nothing", "no teacher at ./nothing"),
    ],
)
def test_a_teacher_that_is_not_there(name, message):
    with pytest.raises(FakesentError, match=message):
        open_teacher(name, None)


def test_distill_needs_a_teacher():
    with pytest.raises(FakesentError, match="Try --teacher=corpus, or --objective=joint"):
        resolve({"objective": "distill", "teacher": "none"})
