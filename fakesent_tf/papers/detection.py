"""Fake sentence detection: tell each real sentence from corrupted copies of it."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.core.settings import Config, ObjectiveOptions
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import (
    Batch,
    LightOutput,
    Measures,
    Objective,
    Signature,
    encode_roles,
)
from fakesent_tf.nn.onnx.encoding import Encoded
from fakesent_tf.nn.onnx.graph import Graph
from fakesent_tf.nn.recurrent import Engine, glorot
from fakesent_tf.nn.text.tokenizer import Tokens
from fakesent_tf.nn.weights import copy_weights
from fakesent_tf.scoring import loops, word_detection
from fakesent_tf.scoring.edit_tables import make_tables
from fakesent_tf.scoring.marked import MarkedRows
from fakesent_tf.scoring.odds import histogram, thresholds
from fakesent_tf.scoring.word_scorer import WordScorer

# Ranking is far surer than classing. On one scale, it would make the probabilities overconfident.
_RANK_SCALE = 3
_WORD_WEIGHT = 0.1  # The scorer's gradients must stay small, since all are clipped by one norm.


class Detection(Objective):
    """With --word_scores, a `word_scorer` gives the scores, and the head only shapes the vectors.

    Models that were stored without `rejects_blank` give a blank text whatever their head does.
    """

    def __init__(
        self, config: Config, encoder: SentenceEncoder, rejects_blank: bool = False
    ) -> None:
        super().__init__(config, encoder)
        self._rejects_blank = rejects_blank
        self._rank_weight, self._seed = config.rank_weight, config.seed
        sizes = encoder.state_size, config.head_size, config.head_size // 2, 2
        self.head = [
            keras.layers.Dense(size, kernel_initializer="zeros", dtype="float32")
            for size in sizes[1:]
        ]
        for layer, inputs in zip(self.head, sizes, strict=False):
            layer.build((None, inputs))
        self.word_scorer = None
        if config.word_scores:
            self.word_scorer = WordScorer(
                encoder.embedding.size, config.hidden_size, config.max_tokens
            )

    @staticmethod
    def options(config: ObjectiveOptions, token_counts: np.ndarray) -> dict[str, Any]:
        return {"rejects_blank": True}

    def initialize(self, random: np.random.Generator) -> None:
        for layer in self.head:
            layer.set_weights([glorot(layer.kernel.shape, random), np.zeros(layer.units)])
        if self.word_scorer:
            self.word_scorer.initialize(random)

    def keep(self, source: Objective, tokens: np.ndarray, source_tokens: np.ndarray) -> bool:
        if not isinstance(source, Detection):
            return False
        if self.word_scorer and source.word_scorer:
            copy_weights(source.word_scorer, self.word_scorer)
        if fits := self.head[0].units == source.head[0].units:
            for old, new in zip(source.head, self.head, strict=True):
                copy_weights(old, new)
        return fits

    def recurrent_layers(self) -> list[keras.Layer]:
        return [self.word_scorer.rnn] if self.word_scorer else []

    def batch_columns(
        self,
        encoder: SentenceEncoder,
        spellings: tf.RaggedTensor,
        word_counts: np.ndarray,
        focus: list[int],
    ) -> MarkedRows | None:
        """Only frozen vectors shape the tables of edits, so a resumed run has the same ones."""
        if not self.word_scorer:
            return None
        embedding = encoder.embedding
        vectors = np.pad(embedding.table.numpy()[1:], [(embedding.learned, 0), (0, 0)])
        vocabulary = encoder.tokens.split("\n"), vectors, encoder.tokenizer
        return MarkedRows(make_tables(spellings, word_counts, *vocabulary, self._seed), focus)

    def log_odds(self, vectors: tf.Tensor) -> tf.Tensor:
        """Of being real [batch]. The hidden layers are linear, as in the paper."""
        for layer in self.head:
            vectors = layer(vectors)
        return vectors[:, 1] - vectors[:, 0]

    def signatures(self) -> dict[str, Signature]:
        if self.word_scorer:
            return word_detection.signatures(self.word_scorer)

        def score(encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> dict[str, tf.Tensor]:
            scores = tf.sigmoid(self.log_odds(encoder.encode_tokens(tokens.ids, engine)))
            if self._rejects_blank:
                scores = tf.where(tokens.ids.row_lengths() > 0, scores, 0.0)
            return {"probabilities": scores * loops.factors(tokens.ids)}

        description = "`probabilities`: float32 [batch], that each sentence is real"
        return {"score": Signature(score, description)}

    def light_outputs(self, graph: Graph, encoded: Encoded) -> list[LightOutput]:
        if self.word_scorer:
            return word_detection.light_outputs(self.word_scorer, graph, encoded)
        weights, bias = np.array([-1.0, 1.0]), 0.0  # The linear layers fold into one vector.
        for layer in reversed(self.head):
            bias += layer.bias.numpy() @ weights
            weights = layer.kernel.numpy() @ weights
        score = graph.Sigmoid(graph.Add(graph.MatMul(encoded.pooled, weights), bias))
        if self._rejects_blank:  # A blank text has only its start and end tokens.
            score = graph.Where(graph.Greater(encoded.text.lengths, 2), score, 0.0)
        assert encoded.reading
        score = graph.Mul(score, loops.light_factors(graph, encoded.reading))
        description = "The probability that the sentence is real"
        return [LightOutput("score", score, [], description, "score", "probabilities")]

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        measures = self.detect(encode_roles(encoder, batch, engine), batch, training)
        return self.with_words(measures, encoder, batch, engine, training)

    def with_words(
        self,
        measures: Measures,
        encoder: SentenceEncoder,
        batch: Batch,
        engine: Engine,
        training: bool,
    ) -> Measures:
        """Adds the word scorer's measures, if there is one, and its loss to the "loss"."""
        if not self.word_scorer:
            return measures
        words = word_detection.measure(self.word_scorer, encoder, batch, engine, training)
        total, count = measures["loss"]
        return measures | words | {"loss": (total + _WORD_WEIGHT * words["word_loss"][0], count)}

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        if "word_loss" in measures:
            return -measures["word_loss"]
        return measures.get("accuracy")

    def findings(self, measures: dict[str, Any]) -> dict[str, Any]:
        if "fake_odds" not in measures:
            return {}
        if self.word_scorer:
            return word_detection.findings(measures)
        return {"thresholds": thresholds(measures["real_odds"], measures["fake_odds"])}

    def detect(self, vectors: tf.Tensor, batch: Batch, training: bool) -> Measures:
        """Measures the vectors [batch, roles, dim] of the sources and their fakes."""
        odds = self.log_odds(tf.reshape(vectors, [-1, vectors.shape[2]]))
        odds, first_fake = tf.reshape(odds, tf.shape(batch.present)), len(self.offsets)
        margins = tf.concat([odds[:, :1], -odds[:, first_fake:]], axis=1)

        # Different words can spell the same tokens, as "." and "..." do; such a swap is no fake.
        changed = tf.reduce_any(batch.ids[:, first_fake:] != batch.ids[:, :1], axis=2)
        fakes = tf.cast(changed, tf.float32) / tf.cast(tf.shape(changed)[1], tf.float32)
        weights = tf.concat([tf.reduce_sum(fakes, axis=1, keepdims=True), fakes], axis=1)
        count, loss = tf.reduce_sum(weights), tf.reduce_sum(weights * tf.nn.softplus(-margins))
        if self._rank_weight:  # A sentence's own oddness cancels here, and leaves the edit's.
            leads = _RANK_SCALE * (margins[:, :1] + margins[:, 1:])
            loss += 2 * self._rank_weight * tf.reduce_sum(fakes * tf.nn.softplus(-leads))
        hits = tf.reduce_sum(weights * tf.cast(margins > 0, tf.float32))
        measures = {"loss": (loss, count), "accuracy": (100 * hits, count)}
        if not training:
            measures["real_odds"] = histogram(odds[:, 0], tf.cast(batch.present[:, 0], tf.float32))
            measures["fake_odds"] = histogram(odds[:, first_fake:], fakes)
        return measures
