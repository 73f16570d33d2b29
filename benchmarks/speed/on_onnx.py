"""ONNX Runtime and the rivals that need no network, for frameworks.py.

The BiLSTM gets token ids that are already in memory, padded and unmasked, as PyTorch's does.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnxruntime.quantization import quantize_dynamic

from benchmarks.machine import each_timed
from benchmarks.quality.word_vectors import pool, read_vectors, tfidf_vectorizer
from fakesent_tf.core.hub import Repository
from fakesent_tf.core.objective_table import MINILM
from fakesent_tf.inference.pretrained import OnnxModel
from fakesent_tf.inference.pretrained_settings import read_settings

BATCH = 64


def minilm_on_onnx(int8):
    file = "onnx/model_quantized.onnx" if int8 else "onnx/model.onnx"
    model, graph = Repository(MINILM), Repository("Xenova/all-MiniLM-L6-v2").file(file)
    return OnnxModel(graph, model.file("tokenizer.json"), read_settings(model))


def minilm(inputs, int8, one_by_one):
    """From raw strings. In a batch, texts of one length go together, so nothing is padded."""
    model = minilm_on_onnx(int8)
    if not one_by_one:
        return _on_texts(model, inputs)
    texts, tokenizer = np.load(inputs)["texts"].tolist(), model._tokenizer
    return lambda: each_timed(
        lambda text: model._run(np.array([tokenizer.encode(text).ids])), texts
    )


def bilstm(inputs, size, int8):
    arrays, random = dict(np.load(inputs)), np.random.default_rng(0)
    ids, width = np.pad(arrays["ids"], [(0, 0), (1, 1)]), int(arrays["inputs"])
    table = random.normal(size=(ids.max() + 1, width)).astype(np.float32)
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]>
        bilstm_max (float[t, b, {width}] x) => (float[2, b, {size}] y) {{
            states = LSTM <direction = "bidirectional", hidden_size = {size}> (x, W, R, B)
            y = ReduceMax <axes = [0], keepdims = 0> (states)
        }}"""
    )
    shapes = {"W": (2, 4 * size, width), "R": (2, 4 * size, size), "B": (2, 8 * size)}
    for name, shape in shapes.items():
        values = random.normal(0, size**-0.5, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := f"{folder}/bilstm.onnx")
        if int8:
            quantize_dynamic(path, path)
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    lengths = np.count_nonzero(arrays["ids"], axis=1) + 2

    def work():
        for rows in np.split(np.argsort(lengths), range(BATCH, len(lengths), BATCH)):
            session.run(None, {"x": table[ids[rows, : lengths[rows].max()].T]})
        return int(arrays["tokens"])

    return work


def tfidf(inputs):
    return _on_texts(tfidf_vectorizer().fit(np.load(inputs)["texts"]).transform, inputs)


def word_means(inputs, path):
    index, table = read_vectors(Path(path))
    return _on_texts(lambda texts: pool(texts, index, table, np.mean), inputs)


def _on_texts(encode, inputs):
    with np.load(inputs) as arrays:
        texts, tokens = arrays["texts"].tolist(), int(arrays["tokens"])

    def work():
        encode(texts)
        return tokens

    return work
