"""A narrow classifier, which learns its teachers' logits and vectors."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.classify.familiarity import Familiarity, mostly_known, mostly_known_in_graph
from fakesent_tf.classify.losses import distillation_losses
from fakesent_tf.classify.token_pairs import TokenPairs
from fakesent_tf.core.settings import ObjectiveOptions
from fakesent_tf.core.special_tokens import PAD
from fakesent_tf.inference.backend import ModelInfo
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import (
    Batch,
    LightOutput,
    Measures,
    Objective,
    Run,
    Signature,
    Tensors,
    unpadded,
)
from fakesent_tf.nn.onnx.encoding import Encoded, unit_length
from fakesent_tf.nn.onnx.graph import FLOAT, Graph, Value
from fakesent_tf.nn.onnx.quantized import matrix
from fakesent_tf.nn.recurrent import Engine, uniform
from fakesent_tf.nn.text.tokenizer import Tokens

TARGETS = "targets"  # The column of the teachers' logits, followed by a teacher's vector.
_HIDDEN_UNITS, _VECTOR_WEIGHT = 128, 2.0
_NOISY_DROPOUT, _NOISY_SHARPNESS = 0.2, 2.0


class NarrowClassifier(Objective):
    """A head reads the encoder's vector, directly and through one hidden layer.

    Args:
      classes: The labels, in the order of the probabilities.
      multilabel: Whether a text has any number of the classes, in place of exactly one.
      vector_size: That of the teacher's vectors in the targets, or 0 if there are none.
      centres: How many centres sum up the training rows.
      buckets: The rows of a linear classifier on pairs of tokens, or 0 to do without one.
      noisy: Whether it trains as the noisy student of Xie et al. (2020), with tokens dropped and
        on sharper targets. That lets it pass teachers that had few labels.
    """

    validation_size = 1_000  # It only shows how training goes. Calibration reads every row.

    def __init__(
        self,
        config: ObjectiveOptions,
        encoder: SentenceEncoder,
        classes: Sequence[Any] = (0, 1),
        multilabel: bool = False,
        vector_size: int = 0,
        centres: int = 1,
        buckets: int = 0,
        noisy: bool = False,
    ) -> None:
        super().__init__(config, encoder)
        self.classes, self.multilabel, self.vector_size = tuple(classes), multilabel, vector_size
        self._noisy = noisy
        count, size = len(classes), encoder.full_dim
        self.hidden = _dense(size, _HIDDEN_UNITS, "relu")
        self.head = _dense(size + _HIDDEN_UNITS, count + vector_size)
        self.pairs = TokenPairs(buckets, count)
        self.familiarity = Familiarity(centres, vector_size or size, count)
        frozen = {"initializer": "zeros", "trainable": False}
        # The logits are the head's and the pairs' scores, as `mix` weighs them, plus `intercepts`.
        self.mix = self.add_weight(shape=(2,), name="mix", **frozen)
        self.mix.assign([1, 0])
        self.intercepts = self.add_weight(shape=(count,), name="intercepts", **frozen)
        # For several labels: each one's least probability, and 1 if every text gets a label.
        self.thresholds = self.add_weight(shape=(count,), name="thresholds", **frozen)
        self.at_least_one = self.add_weight(shape=(), name="at_least_one", **frozen)

    def initialize(self, random: np.random.Generator) -> None:
        for layer in self.hidden, self.head:
            shape = layer.kernel.shape
            layer.set_weights([uniform(shape, random, shape[0] ** -0.5), np.zeros(shape[1])])

    def keep(self, source: Objective, tokens: np.ndarray, source_tokens: np.ndarray) -> bool:
        fits = (
            isinstance(source, NarrowClassifier)
            and (source.classes, source.multilabel) == (self.classes, self.multilabel)
            and source.head.kernel.shape == self.head.kernel.shape
        )
        if fits:
            self.hidden.set_weights(source.hidden.get_weights())
            self.head.set_weights(source.head.get_weights())
        return fits

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        ids = batch.ids[:, 0]
        if training and self._noisy:
            is_dropped = tf.random.stateless_uniform(tf.shape(ids), batch.seed) < _NOISY_DROPOUT
            ids = tf.where(is_dropped, PAD, ids)
        logits, vectors = self.logits_and_vectors(encoder, unpadded(ids), engine)
        targets, count = tf.cast(batch.columns[TARGETS], tf.float32), len(self.classes)
        scale = _NOISY_SHARPNESS if self._noisy else 1.0
        losses = distillation_losses(scale * logits, scale * targets[:, :count], self.multilabel)
        if self.vector_size:
            losses += _VECTOR_WEIGHT * (1 - tf.reduce_sum(vectors * targets[:, count:], axis=1))
        agrees = tf.cast(tf.argmax(logits, 1) == tf.argmax(targets[:, :count], 1), tf.float32)
        present = tf.cast(batch.present[:, 0], tf.float32)
        return {
            "loss": (tf.reduce_sum(present * losses), tf.reduce_sum(present)),
            "agreement": (100 * tf.reduce_sum(present * agrees), tf.reduce_sum(present)),
        }

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        """The last weights, where the learning rate has fallen. A few hundred rows can't tell."""
        return None

    def logits_and_vectors(
        self, encoder: SentenceEncoder, ids: tf.RaggedTensor, engine: Engine
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """The head's logits, and unit vectors in the space of the centres."""
        features, count = encoder.attended(ids, engine), len(self.classes)
        outputs = self.head(tf.concat([features, self.hidden(features)], axis=1))
        vectors = outputs[:, count:] if self.vector_size else features
        return outputs[:, :count], tf.math.l2_normalize(vectors, axis=1)

    def signatures(self) -> dict[str, Signature]:
        return {
            "predict": Signature(
                self._predict, predict_description(self.multilabel), around=_named
            ),
            "familiarity": Signature(
                self._predict, "`familiarity`: float32 [batch]", around=_only_familiarity
            ),
            "parts": Signature(self._parts, None),
        }

    def _parts(self, encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> Tensors:
        """The "logits" that `mix` weighs [batch, classes, 2], and the "similarity" [batch]."""
        logits, vectors = self.logits_and_vectors(encoder, tokens.ids, engine)
        pairs = self.pairs.scores(tokens.ids) if self.pairs.buckets else tf.zeros_like(logits)
        return {
            "logits": tf.stack([logits, pairs], axis=2),
            "similarity": self.familiarity.similarity(vectors),
        }

    def _predict(self, encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> Tensors:
        parts = self._parts(encoder, tokens, engine)
        logits = tf.reduce_sum(parts["logits"] * self.mix.value, axis=2) + self.intercepts.value
        has_tokens = tf.cast(tokens.ids.row_lengths() > 0, tf.float32)
        shares = self.familiarity.shares(parts["similarity"], logits)
        outputs = {"familiarity": shares * mostly_known(tokens.ids)}
        if not self.multilabel:
            return outputs | {"probabilities": tf.nn.softmax(logits)}
        probabilities = tf.sigmoid(logits)
        chosen = tf.cast(probabilities >= self.thresholds.value, tf.float32)
        needs_one = self.at_least_one.value * (1 - tf.reduce_max(chosen, axis=1, keepdims=True))
        chosen += needs_one * tf.one_hot(tf.argmax(logits, axis=1), len(self.classes))
        return outputs | {"probabilities": probabilities, "chosen": has_tokens[:, None] * chosen}

    def light_outputs(self, graph: Graph, encoded: Encoded) -> list[LightOutput]:
        logits, vectors = self._light_head(graph, encoded)
        shares = self.familiarity.in_graph(graph, vectors, logits)
        shares = graph.Mul(shares, mostly_known_in_graph(graph, encoded.text))
        if self.multilabel:  # ONNX Runtime's Sigmoid rounds small probabilities to zero.
            probabilities = graph.Reciprocal(graph.Add(graph.Exp(graph.Neg(logits)), 1.0))
        else:
            probabilities = graph.Softmax(logits)
        each_class = [len(self.classes)]
        outputs = [
            ("probabilities", probabilities, each_class, "The probability of each class"),
            ("familiarity", shares, [], "The share of held-out rows that look less familiar"),
        ]
        if self.multilabel:
            chosen = graph.Cast(
                graph.GreaterOrEqual(probabilities, self.thresholds.numpy()), to=FLOAT
            )
            if self.at_least_one.numpy():
                needs_one = graph.Sub(1.0, graph.ReduceMax(chosen, [1]))
                chosen = graph.Add(chosen, graph.Mul(needs_one, graph.Hardmax(logits)))
            has_tokens = graph.Cast(graph.Greater(encoded.text.lengths, 2), to=FLOAT)
            chosen = graph.Mul(chosen, graph.Unsqueeze(has_tokens, [1]))
            outputs.append(("chosen", chosen, each_class, "1 for each label of the text, else 0"))
        return [LightOutput(*output, "predict", output[0]) for output in outputs]

    def _light_head(self, graph: Graph, encoded: Encoded) -> tuple[Value, Value]:
        kernel, bias = self.hidden.get_weights()
        hidden = graph.Relu(graph.Gemm(encoded.vectors, matrix(graph, kernel), bias))
        both, count = graph.Concat(encoded.vectors, hidden, axis=1), len(self.classes)
        (kernel, bias), (of_head, of_pairs) = self.head.get_weights(), self.mix.numpy()
        intercepts = of_head * bias[:count] + self.intercepts.numpy()
        logits = graph.Gemm(both, matrix(graph, of_head * kernel[:, :count]), intercepts)
        if self.pairs.buckets:
            logits = graph.Add(logits, self.pairs.in_graph(graph, encoded.text, of_pairs))
        vectors = encoded.vectors
        if self.vector_size:
            vectors = graph.Gemm(both, matrix(graph, kernel[:, count:]), bias[count:])
        return logits, unit_length(graph, vectors)


def predict_description(multilabel: bool) -> str:
    labels = "string [batch, classes], each class or else ''" if multilabel else "string [batch]"
    return f"`labels`: {labels}; `probabilities`: float32 [batch, classes]"


def _dense(inputs: int, units: int, activation: str | None = None) -> keras.layers.Dense:
    layer = keras.layers.Dense(units, activation, kernel_initializer="zeros", dtype="float32")
    layer.build((None, inputs))
    return layer


def _named(run: Run, texts: tf.Tensor, info: ModelInfo) -> Tensors:
    outputs, names = run(texts), [str(label) for label in info.classes]
    if "chosen" in outputs:
        labels = tf.where(outputs["chosen"] > 0, [names], "")
    else:
        labels = tf.gather(names, tf.argmax(outputs["probabilities"], axis=1))
    return {"labels": labels, "probabilities": outputs["probabilities"]}


def _only_familiarity(run: Run, texts: tf.Tensor, info: ModelInfo) -> Tensors:
    return {"familiarity": run(texts)["familiarity"]}
