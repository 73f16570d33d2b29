"""BERT and its relatives in plain TensorFlow, from their safetensors, so that they can be tuned."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import keras
import numpy as np
import safetensors
import safetensors.numpy
import tensorflow as tf

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.hub import Repository
from fakesent_tf.core.machine import usable_cores
from fakesent_tf.nn.gpus import visible_gpus

WEIGHTS = "model.safetensors"
_FAMILIES = "bert", "distilbert", "roberta", "xlm-roberta", "camembert"
# Each family's names for its weights, and ours. The first pattern that matches is used.
_NAMES = {
    r"embeddings\.(word|position|token_type)_embeddings": r"\1s",
    r"embeddings\.LayerNorm": "input_norm",
    r"layer\.(\d+)\.attention\.(?:self\.)?([qkv])(?:uery|ey|alue|_lin)": r"\1.\2",
    r"layer\.(\d+)\.attention\.(?:output\.dense|out_lin)": r"\1.attended",
    r"layer\.(\d+)\.(?:attention\.output\.LayerNorm|sa_layer_norm)": r"\1.attended_norm",
    r"layer\.(\d+)\.(?:intermediate\.dense|ffn\.lin1)": r"\1.wide",
    r"layer\.(\d+)\.(?:output\.dense|ffn\.lin2)": r"\1.output",
    r"layer\.(\d+)\.(?:output\.LayerNorm|output_layer_norm)": r"\1.output_norm",
    r"pooler\.dense|pre_classifier|classifier\.dense": "pooler",
    r"classifier(?:\.out_proj)?": "classifier",
}
_TABLES = "words", "positions", "token_types"
_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 512, 8_192  # A CPU's batch stays in its cache.
MASKED = -1e9


def is_bert(model: Repository) -> bool:
    """Whether `Bert` computes what the model's own library would."""
    config = model.settings("config.json")
    return (
        config.get("model_type") in _FAMILIES
        and config.get("hidden_act", config.get("activation", "gelu")) == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
        and bool(model.matching(WEIGHTS))
    )


class Bert(keras.Layer):
    """It takes ids [batch, time] that are one higher than the tokenizer's, and 0 for padding.

    The tables of tokens and positions are frozen. With `head`, it also has the model's classifier.
    """

    def __init__(self, model: Repository, head: bool = False) -> None:
        super().__init__(dtype="float32")
        config = model.settings("config.json")
        self._family, self.epsilon = config["model_type"], config.get("layer_norm_eps", 1e-12)
        self.heads = config.get("num_attention_heads") or config["n_heads"]
        self.depth = config.get("num_hidden_layers") or config["n_layers"]
        arrays = _read(model)
        self.words = tf.constant(arrays["words.weight"])
        self.size = self.words.shape[1]
        positions = arrays["positions.weight"] + arrays.get("token_types.weight", [0])[0]
        if self._family not in ("bert", "distilbert"):  # RoBERTa counts on from its padding's id.
            positions = positions[config.get("pad_token_id", 1) + 1 :]
        self.positions, self.longest = tf.constant(positions), len(positions)
        unused = _TABLES if head else (*_TABLES, "pooler", "classifier")
        self._named = {}
        for name, array in sorted(arrays.items()):
            if not name.startswith(unused):
                self._named[name] = self.add_weight(shape=array.T.shape, initializer="zeros")
                self._named[name].assign(array.T)
        self.built = True

    def states(self, ids: tf.Tensor) -> tf.Tensor:
        """[batch, time, size]"""
        count, time = tf.shape(ids)[0], tf.shape(ids)[1]
        inputs = tf.gather(self.words, tf.maximum(ids - 1, 0)) + self.positions[:time]
        states = self._normed("input_norm", tf.reshape(inputs, [-1, self.size]))
        mask = tf.where(ids > 0, 0.0, MASKED)[:, None, None]
        for layer in range(self.depth):
            attended = self._dense(f"{layer}.attended", self._attend(layer, states, mask))
            states = self._normed(f"{layer}.attended_norm", states + attended)
            wide = _gelu(self._dense(f"{layer}.wide", states))
            output = self._dense(f"{layer}.output", wide)
            states = self._normed(f"{layer}.output_norm", states + output)
        return tf.reshape(states, [count, time, self.size])

    def vectors(self, ids: tf.Tensor, pooling: str) -> tf.Tensor:
        """Unit vectors [batch, size]. `pooling` is "cls" or "mean"."""
        states = self.states(ids)
        if pooling == "cls":
            return tf.math.l2_normalize(states[:, 0], axis=1)
        present = tf.cast(ids > 0, tf.float32)[..., None]
        return tf.math.l2_normalize(tf.reduce_sum(states * present, axis=1), axis=1)

    def logits(self, ids: tf.Tensor) -> tf.Tensor:
        """Of the model's own classifier [batch, classes]."""
        activation = tf.nn.relu if self._family == "distilbert" else tf.tanh
        return self._dense("classifier", activation(self._dense("pooler", self.states(ids)[:, 0])))

    def layer(self, name: str) -> tuple[keras.Variable, keras.Variable]:
        return self._named[f"{name}.weight"], self._named[f"{name}.bias"]

    def _attend(self, layer: int, states: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        width = self.size // self.heads
        shape = [tf.shape(mask)[0], -1, self.heads, width]
        queries, keys, values = (
            tf.transpose(tf.reshape(self._dense(f"{layer}.{part}", states), shape), [0, 2, 1, 3])
            for part in "qkv"
        )
        scores = tf.matmul(queries, keys, transpose_b=True) / math.sqrt(width)
        mixed = tf.transpose(tf.nn.softmax(scores + mask) @ values, [0, 2, 1, 3])
        return tf.reshape(mixed, [-1, self.size])

    def _dense(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        kernel, bias = self.layer(name)
        return tf.nn.bias_add(inputs @ kernel.value, bias.value)

    def _normed(self, name: str, inputs: tf.Tensor) -> tf.Tensor:
        centred = inputs - tf.reduce_mean(inputs, axis=1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), axis=1, keepdims=True)
        scale, bias = self.layer(name)
        return tf.nn.bias_add(centred * tf.math.rsqrt(variance + self.epsilon) * scale, bias.value)


def traced(function: Callable[[tf.Tensor], tf.Tensor]) -> Callable[[np.ndarray], np.ndarray]:
    """A function of a `Bert`'s ids, as a graph that takes and gives arrays."""
    spec = tf.TensorSpec([None, None], tf.int32)
    graph = tf.function(function, input_signature=[spec], autograph=False).get_concrete_function()
    return lambda ids: graph(tf.constant(ids)).numpy()


def over_texts(
    function: Callable[[np.ndarray], np.ndarray], tokenize: Callable[[str], Sequence[int]]
) -> Callable[[list[str]], np.ndarray]:
    """Makes a function of a `Bert`'s ids into one of texts, which it runs in batches."""
    tokens = _GPU_BATCH_TOKENS if visible_gpus() else _CPU_BATCH_TOKENS

    def run_batch(rows: list[Sequence[int]], numbers: np.ndarray) -> np.ndarray:
        ids = np.zeros((len(numbers), len(rows[numbers[0]])), np.int32)
        for place, number in enumerate(numbers):
            ids[place, : len(rows[number])] = np.add(rows[number], 1)
        return function(ids)

    def run(texts: list[str]) -> np.ndarray:
        rows = [*map(tokenize, texts)]
        order = np.argsort([-len(row) for row in rows], kind="stable")
        batches, left = [], order
        while len(left):
            batch, left = np.split(left, [max(1, tokens // len(rows[left[0]]))])
            batches.append(batch)
        # Much of a batch's work uses only one core, so batches run side by side.
        with ThreadPoolExecutor(min(usable_cores(), 4)) as pool:
            results = list(pool.map(functools.partial(run_batch, rows), batches))
        return np.concatenate(results)[np.argsort(order)]

    return run


@tf.custom_gradient
def _gelu(inputs: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """TensorFlow's own gradient takes twice as many passes over the widest tensor of a layer."""
    below = 0.5 + 0.5 * tf.math.erf(inputs * math.sqrt(0.5))

    def gradient(upstream: tf.Tensor) -> tf.Tensor:
        density = tf.exp(-0.5 * (tf.square(inputs) + math.log(2 * math.pi)))
        return upstream * (below + inputs * density)

    return inputs * below, gradient


def _read(model: Repository) -> dict[str, np.ndarray]:
    """The weights that `Bert` knows, by our names."""
    try:
        stored = safetensors.numpy.load_file(str(model.file(WEIGHTS)))
    except safetensors.SafetensorError as error:
        raise InputError(f"The weights of {model.name} are damaged. Fetch them again.") from error
    arrays = {}
    for name, array in stored.items():
        layer, _, kind = name.rpartition(".")
        kind = {"gamma": "weight", "beta": "bias"}.get(kind, kind)  # The first BERTs' names.
        for pattern, ours in _NAMES.items():
            if match := re.fullmatch(rf"(?:.*\.)?(?:{pattern})", layer):
                arrays[f"{match.expand(ours)}.{kind}"] = array.astype(np.float32)
                break
    return arrays
