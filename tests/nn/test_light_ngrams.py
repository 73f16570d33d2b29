"""The ONNX twins of the n-grams and of a word mean's ids."""

import functools
import json

import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from hypothesis import example, given
from hypothesis import strategies as st

from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.exporting.light.tokenizer import byte_tokenizer, token_tokenizer, word_tokenizer
from fakesent_tf.inference.light_inputs import Reader
from fakesent_tf.nn.ngrams import Ngrams
from fakesent_tf.nn.onnx.farmhash import fingerprints
from fakesent_tf.nn.onnx.graph import FLOAT, INT64, Graph
from fakesent_tf.nn.onnx.ngrams import ngram_scores
from fakesent_tf.nn.onnx.word_ids import word_ids
from fakesent_tf.nn.text.tokenizer import Tokenizer
from fakesent_tf.nn.word_mean import WordMean
from fakesent_tf.teachers.tfidf import Tfidf

MAX_TOKENS, CLASSES = 4, 3
WORDS = ["a", "card", "Don't", "isn't", "it's", "we'll", "пароль", "世界", "𐐀𐐀𐐀𐐀𐐀", "3.5", "é", "?"]
WORDS += ["x" * 40, "y" * 150]
TEXTS = st.lists(st.lists(st.sampled_from([*WORDS, " ", " ", "\n"])).map("".join), min_size=1)


def session(graph):
    model = graph.model()
    onnx.checker.check_model(model)
    assert [opset.domain for opset in model.opset_import] == [""]
    return onnxruntime.InferenceSession(model.SerializeToString())


def reader_with(name, file_name, file):
    tokenizer = Tokenizer(
        SPECIAL_TOKENS, lowercase=True, subwords=False, strip_accents=False, max_tokens=MAX_TOKENS
    )
    files = {"tokenizer.json": token_tokenizer(SPECIAL_TOKENS, tokenizer), file_name: file}
    files = {key: json.dumps(content).encode() for key, content in files.items()}
    return tokenizer, Reader(files, {"inputs": ["input_ids", name], "max_tokens": [MAX_TOKENS]})


def padded(values, lengths):
    return tf.RaggedTensor.from_row_lengths(values, lengths).to_tensor().numpy()


def test_fingerprints_of_every_length_are_tensorflows():
    graph = Graph(bits=32)
    spans = [graph.input(name, INT64, [name]) for name in ("data", "starts", "lengths")]
    hashes = graph.BitwiseAnd(fingerprints(graph, *spans), 2**62 - 1)
    graph.input("expected", INT64, ["starts"])
    graph.output("same", graph.Cast(graph.Equal(hashes, "expected"), to=FLOAT), ["starts"])
    random = np.random.default_rng(0)
    data, lengths = random.integers(256, size=1_000), np.r_[1:400, 1_000]
    starts = random.integers(1_001 - lengths)
    strings = [bytes(data[a : a + n].tolist()) for a, n in zip(starts, lengths, strict=True)]
    expected = tf.strings.to_hash_bucket_fast(strings, 2**62).numpy()
    inputs = {"data": data, "starts": starts, "lengths": lengths, "expected": expected}
    assert session(graph).run(None, inputs)[0].all()


@functools.cache
def classifier():
    random = np.random.default_rng(0)
    tfidf = Tfidf(True, MAX_TOKENS, 100_000)
    tfidf.fit_transform(["".join(random.choice([*WORDS, *" " * 9], 6)) for _ in range(300)])
    kernels = [random.normal(size=(len(kind.idf_), CLASSES)) for kind in tfidf.kinds]
    layers = [Ngrams(len(kernel), CLASSES) for kernel in kernels]
    for layer, kind, kernel in zip(layers, tfidf.kinds, kernels, strict=True):
        layer.fill(kind, kernel)
    graph = Graph(bits=32)
    graph.output("scores", ngram_scores(graph, *layers), ["batch", CLASSES])
    reader = reader_with("text_bytes", "byte_tokenizer.json", byte_tokenizer(True))[1]
    return tfidf, np.concatenate(kernels), reader, session(graph)


@given(TEXTS)
@example(["", " "])
@example([""])
@example(["a", "", "card a", "y" * 150 + " a", "世界" * 500])
def test_scores_are_scikit_learns(texts):
    tfidf, kernel, reader, light = classifier()
    (scores,) = light.run(None, {"text_bytes": padded(*reader.read(texts).inputs["text_bytes"])})
    assert scores == pytest.approx(tfidf.transform(texts) @ kernel, abs=1e-4)


def test_no_texts_have_no_scores():
    (scores,) = classifier()[-1].run(None, {"text_bytes": np.zeros((0, 1), np.int64)})
    assert scores.shape == (0, CLASSES)


@functools.cache
def word_mean():
    words = [*SPECIAL_TOKENS, "do", "n't", "it", "'s", "card", "世", "?"]
    layer, graph = WordMean("\n".join(words), 2), Graph(bits=32)
    rows = word_ids(graph, "word_ids", layer, MAX_TOKENS)
    graph.output("rows", graph.Cast(rows, to=FLOAT), ["batch", "width"])
    readers = reader_with("word_ids", "word_tokenizer.json", word_tokenizer(words, True))
    return layer, *readers, session(graph)


@given(TEXTS)
@example(["Don't we'll it's isn't card card", ""])
def test_a_word_mean_reads_the_first_words(texts):
    layer, tokenizer, reader, light = word_mean()
    words = tokenizer.read(tf.constant(texts)).words[:, :MAX_TOKENS]
    expected = words.with_values(layer.tokenizer.word_ids(words.values)).merge_dims(1, 2)
    (rows,) = light.run(None, {"word_ids": padded(*reader.read(texts).inputs["word_ids"])})
    assert [row[row > 0].tolist() for row in rows] == expected.to_list()
