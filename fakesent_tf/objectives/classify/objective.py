"""Learn the labels of a table, and a teacher's vectors as far as those help."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.config.settings import ObjectiveOptions
from fakesent_tf.data.pipeline import Batch
from fakesent_tf.layers.encoder import SentenceEncoder
from fakesent_tf.layers.light.encoder import Encoded
from fakesent_tf.layers.light.graph import Graph
from fakesent_tf.layers.light.ngrams import ngram_scores
from fakesent_tf.layers.ngrams import Ngrams, character_ngrams, word_ngrams
from fakesent_tf.layers.recurrent import Engine
from fakesent_tf.layers.student import StudentEncoder
from fakesent_tf.model import Model
from fakesent_tf.modeling.network import Network
from fakesent_tf.objectives.base import (
    LightOutput,
    Measures,
    Objective,
    Signature,
    near_chance,
    unpadded,
)
from fakesent_tf.objectives.classify import report
from fakesent_tf.objectives.classify.calibration import calibrate
from fakesent_tf.objectives.classify.preparation import MOST_TEACHER_WEIGHT, ClassifierPreparation
from fakesent_tf.objectives.classify.split import UNLABELLED
from fakesent_tf.objectives.distill.objective import teacher_cosines
from fakesent_tf.text.tokenizer import Tokens

_SMOOTHING, _DROPOUT = 0.05, 0.3
_MEANING_SCALE = 10.0  # So that its numbers are about as large as the states'.
_PSEUDO_LABEL_SHARPNESS = 2.0


class Classify(Objective):
    """The logits mix those of a head on the encoder with the scores of a classifier on n-grams.

    Args:
      classes: The labels, in the order of the probabilities.
      ngrams: The numbers of word and of character n-grams.
      teacher_weight: Of the teacher's loss, beside the labels'.
      token_dropout: The share of tokens that training drops.
    """

    preparation = ClassifierPreparation

    def __init__(
        self,
        config: ObjectiveOptions,
        encoder: SentenceEncoder,
        classes: Sequence[Any] = (0, 1),
        ngrams: Sequence[int] = (1, 1),
        teacher_weight: float = 0.0,
        token_dropout: float = 0.0,
    ) -> None:
        super().__init__(config, encoder)
        self.classes, self._teacher_weight = tuple(classes), teacher_weight
        self._token_dropout = token_dropout
        count, dim = len(classes), encoder.teacher_dim or 0
        self.head = keras.layers.Dense(count, kernel_initializer="zeros", dtype="float32")
        self.head.build((None, dim + encoder.state_size))
        self.words, self.characters = (Ngrams(size, count) for size in ngrams)
        frozen = {"initializer": "zeros", "trainable": False}
        self.ngram_bias = self.add_weight(shape=(count,), name="ngram_bias", **frozen)
        # Logistic regression on the teacher's vectors, with its bias last.
        self.teacher_logistic = self.add_weight(shape=(dim + 1, count), name="logistic", **frozen)
        self.mix = self.add_weight(shape=(2,), initializer="ones", trainable=False, name="mix")

    def initialize(self, random: np.random.Generator) -> None:
        for weight in self.head.weights:
            weight.assign(tf.zeros(weight.shape))

    def keep(self, source: Objective, tokens: np.ndarray, source_tokens: np.ndarray) -> bool:
        fits = (
            isinstance(source, Classify)
            and source.classes == self.classes
            and source.head.kernel.shape == self.head.kernel.shape
        )
        if fits:
            self.head.set_weights(source.head.get_weights())
        return fits

    def start_from(self, logistic: np.ndarray) -> None:
        """A new head starts as the teacher's classifier, since the meaning is in its space."""
        self.teacher_logistic.assign(logistic)
        if not np.any(self.head.kernel.numpy()):
            rest = [(0, self.head.kernel.shape[0] + 1 - len(logistic)), (0, 0)]
            self.head.set_weights([np.pad(logistic[:-1] / _MEANING_SCALE, rest), logistic[-1]])

    def measure(
        self, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
    ) -> Measures:
        ids, labels = batch.ids[:, 0], batch.columns["label"]
        if training:
            ids *= tf.cast(_kept(ids, self._token_dropout, batch, 0), ids.dtype)
        features, meanings = _features(encoder, unpadded(ids), engine)
        if training:
            features *= _kept(features, _DROPOUT, batch, 1) / (1 - _DROPOUT)
        chances = tf.nn.log_softmax(self.head(features))
        present = tf.cast(batch.present[:, 0], tf.float32)
        labelled = present * tf.cast(labels != UNLABELLED, tf.float32)
        truth = tf.one_hot(labels, len(self.classes))
        targets, count, loss = labelled[:, None] * truth, tf.reduce_sum(present), 0.0
        if meanings is not None:
            # The teacher's classifier labels the other rows, which count as far as it is trusted.
            vectors = tf.cast(batch.columns["teacher"], tf.float32)
            logistic = self.teacher_logistic.value
            guessed = tf.nn.softmax(
                _PSEUDO_LABEL_SHARPNESS * (vectors @ logistic[:-1] + logistic[-1])
            )
            trust = self._teacher_weight / MOST_TEACHER_WEIGHT
            targets += trust * (present - labelled)[:, None] * guessed
            loss = self._teacher_weight * (count - teacher_cosines(meanings, batch)[0])
        targets += _SMOOTHING * (tf.reduce_mean(targets, axis=1, keepdims=True) - targets)
        hits = tf.reduce_sum(truth * tf.one_hot(tf.argmax(chances, 1), len(self.classes)), axis=1)
        return {
            "loss": (loss - tf.reduce_sum(targets * chances), count),
            "head_accuracy": (100 * tf.reduce_sum(labelled * hits), tf.reduce_sum(labelled)),
        }

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        """The last weights, where the learning rate has fallen. A few hundred rows can't tell."""
        return None

    def after_training(self, network: Network, folder: Path) -> dict[str, Any]:
        return calibrate(network, folder)

    def report(self, metrics: dict[str, Any]) -> list[str]:
        return report.scores(metrics)

    def examples(self, model: Model, texts: list[str]) -> list[str]:
        return report.predictions(model, texts)

    def at_chance(self, metrics: dict[str, Any]) -> list[str]:
        guess = metrics["validation_commonest_class"]
        if not near_chance(metrics["validation_accuracy"], guess, metrics["heldout_sentences"]):
            return []
        return [
            f"The classifier can't be told from always naming the commonest class ({guess:.1f}%). "
            "Check --text_column and --label_column, or add labelled rows."
        ]

    def signatures(self) -> dict[str, Signature]:
        description = "`labels`: string [batch]; `probabilities`: float32 [batch, classes]"
        return {
            "predict": Signature(self._predict, description),
            "parts": Signature(self._parts, None),
        }

    def light_outputs(self, graph: Graph, encoded: Encoded) -> list[LightOutput]:
        features = encoded.pooled
        if encoded.meaning:
            features = graph.Concat(graph.Mul(encoded.meaning, _MEANING_SCALE), features, axis=1)
        head = graph.Gemm(features, *self.head.get_weights())
        ngrams = ngram_scores(graph, self.words, self.characters)
        ngrams = graph.Add(ngrams, self.ngram_bias.numpy())
        of_head, of_ngrams = self.mix.numpy()
        chances = graph.Softmax(graph.Add(graph.Mul(head, of_head), graph.Mul(ngrams, of_ngrams)))
        name, description = "probabilities", "The probability of each class"
        return [LightOutput(name, chances, [len(self.classes)], description, "predict", name)]

    def _predict(
        self, encoder: SentenceEncoder, tokens: Tokens, engine: Engine
    ) -> dict[str, tf.Tensor]:
        parts = self._parts(encoder, tokens, engine)["logits"]
        chances = tf.nn.softmax(tf.reduce_sum(parts * self.mix.value, axis=2))
        labels = tf.gather([str(label) for label in self.classes], tf.argmax(chances, axis=1))
        return {"labels": labels, "probabilities": chances}

    def _parts(
        self, encoder: SentenceEncoder, tokens: Tokens, engine: Engine
    ) -> dict[str, tf.Tensor]:
        """What `mix` weighs [batch, classes, 2]."""
        count = tf.size(tokens.texts)
        ngrams = (
            self.words.scores(*word_ngrams(tokens), count)
            + self.characters.scores(*character_ngrams(tokens), count)
            + self.ngram_bias.value
        )
        head = self.head(_features(encoder, tokens.ids, engine)[0])
        return {"logits": tf.stack([head, ngrams], axis=2)}


def _features(
    encoder: SentenceEncoder, ids: tf.RaggedTensor, engine: Engine
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """What the head reads, and a student's meaning."""
    if not isinstance(encoder, StudentEncoder):
        return encoder.encode_tokens(ids, engine), None
    pooled, meanings = encoder.encode_with_meaning(ids, engine)
    return tf.concat([_MEANING_SCALE * meanings, pooled], axis=1), meanings


def _kept(values: tf.Tensor, rate: float, batch: Batch, stream: int) -> tf.Tensor:
    """A dropout mask, which follows from the batch's seed and differs on each replica."""
    replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
    seed = batch.seed + tf.stack([(1 + stream + 2 * replica) * 2**40, 0])
    return tf.cast(tf.random.stateless_uniform(tf.shape(values), seed) >= rate, tf.float32)
