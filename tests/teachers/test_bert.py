"""BERT in TensorFlow, against the same equations in NumPy."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import erf, softmax
from tiny_teachers import DIM, PIECES, write_bert

from fakesent_tf import FakesentError
from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.hub import Repository
from fakesent_tf.teachers.bert import Bert
from fakesent_tf.teachers.bert_int8 import int8_vectors
from fakesent_tf.teachers.classifiers import find_classifier


def in_numpy(weights, ids):
    """The last states of one text, and its classifier's logits."""

    def dense(name, inputs):
        return inputs @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(name, inputs):
        normal = (inputs - inputs.mean(1, keepdims=True)) / inputs.std(1, keepdims=True)
        return normal * weights[f"{name}LayerNorm.weight"] + weights[f"{name}LayerNorm.bias"]

    words, places, kinds = (
        weights[f"embeddings.{name}_embeddings.weight"]
        for name in ("word", "position", "token_type")
    )
    states, layer = (
        norm("embeddings.", words[ids] + places[: len(ids)] + kinds[0]),
        "encoder.layer.0.",
    )
    heads = (
        np.split(dense(f"{layer}attention.self.{name}", states), 2, axis=1)
        for name in ("query", "key", "value")
    )
    mixed = np.hstack(
        [softmax(q @ k.T / (DIM / 2) ** 0.5, axis=1) @ v for q, k, v in zip(*heads, strict=True)]
    )
    states = norm(
        f"{layer}attention.output.", states + dense(f"{layer}attention.output.dense", mixed)
    )
    wide = dense(f"{layer}intermediate.dense", states)
    wide *= (1 + erf(wide / 2**0.5)) / 2
    states = norm(f"{layer}output.", states + dense(f"{layer}output.dense", wide))
    return states, dense("classifier", np.tanh(dense("pooler.dense", states[0])))


def test_vectors_and_logits_follow_the_equations_whatever_the_padding(tmp_path):
    weights = write_bert(tmp_path / "bert", ["no", "yes"])
    rows = [[1, 5, 9, 4, 2], [1, 7, 2]]
    states, logits = zip(*(in_numpy(weights, ids) for ids in rows), strict=True)
    means = np.array([each.mean(axis=0) for each in states])
    padded = (tf.ragged.constant(rows) + 1).to_tensor()
    bert = Bert(Repository(str(tmp_path / "bert")))
    for pooling, expected in ("mean", means), ("cls", np.array([each[0] for each in states])):
        expected = unit_length(expected)
        np.testing.assert_allclose(bert.vectors(padded, pooling), expected, atol=1e-5)
        in_int8 = unit_length(int8_vectors(bert, pooling)(padded.numpy()))
        np.testing.assert_allclose(in_int8, expected, atol=0.02)

    teacher = find_classifier(str(tmp_path / "bert"))
    assert (teacher.classes, teacher.multilabel) == (["no", "yes"], False)
    texts = [" ".join(PIECES[token] for token in ids[1:-1]) for ids in rows]
    np.testing.assert_allclose(teacher.load()(texts), logits, atol=1e-5)


def test_a_classifiers_files_say_what_it_gives(tmp_path):
    write_bert(tmp_path / "tags", "abc", problem_type="multi_label_classification")
    write_bert(tmp_path / "encoder"), write_bert(tmp_path / "score", ["relevance"])
    assert find_classifier(str(tmp_path / "tags")).multilabel
    assert find_classifier(str(tmp_path / "encoder")) is None
    with pytest.raises(FakesentError, match="gives a score"):
        find_classifier(str(tmp_path / "score"))
