"""Learn the labels of a table, and a teacher's vectors as far as those help."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.classify import served
from fakesent_tf.classify.preparation import MOST_TEACHER_WEIGHT
from fakesent_tf.classify.split import UNLABELLED
from fakesent_tf.core.settings import ObjectiveOptions
from fakesent_tf.distill.objective import teacher_cosines
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.ngrams import Ngrams, character_ngrams, word_ngrams
from fakesent_tf.nn.objective import (
    Batch,
    LightOutput,
    Measures,
    Objective,
    Signature,
    Tensors,
    unpadded,
)
from fakesent_tf.nn.onnx.encoding import Encoded, unit_length
from fakesent_tf.nn.onnx.graph import Graph
from fakesent_tf.nn.onnx.ngrams import ngram_scores
from fakesent_tf.nn.onnx.quantized import matrix
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.student import STATES_LENGTH, StudentEncoder
from fakesent_tf.nn.text.tokenizer import Tokens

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
      multilabel: Whether a text has any number of the classes, in place of exactly one.
      centres: How many centres sum up the training rows. An early release's models have none.
    """

    def __init__(
        self,
        config: ObjectiveOptions,
        encoder: SentenceEncoder,
        classes: Sequence[Any] = (0, 1),
        ngrams: Sequence[int] = (1, 1),
        teacher_weight: float = 0.0,
        token_dropout: float = 0.0,
        multilabel: bool = False,
        centres: int = 0,
    ) -> None:
        super().__init__(config, encoder)
        self.classes, self._teacher_weight = tuple(classes), teacher_weight
        self._token_dropout, self.multilabel = token_dropout, multilabel
        count, dim = len(classes), encoder.teacher_dim or 0
        self.head = keras.layers.Dense(count, kernel_initializer="zeros", dtype="float32")
        self.head.build((None, dim + encoder.state_size))
        self.words, self.characters = (Ngrams(size, count) for size in ngrams)
        frozen = {"initializer": "zeros", "trainable": False}
        self.ngram_bias = self.add_weight(shape=(count,), name="ngram_bias", **frozen)
        # Logistic regression on the teacher's vectors, with its bias last.
        self.teacher_logistic = self.add_weight(shape=(dim + 1, count), name="logistic", **frozen)
        parts = 3 if multilabel else 2  # Unlike a softmax, a sigmoid needs an intercept.
        self.mix = self.add_weight(shape=(parts,), initializer="ones", trainable=False, name="mix")
        self.centres = None
        if centres:
            shape = centres, dim + encoder.state_size
            self.centres = self.add_weight(shape=shape, name="centres", **frozen)

    def initialize(self, random: np.random.Generator) -> None:
        for weight in self.head.weights:
            weight.assign(tf.zeros(weight.shape))

    def keep(self, source: Objective, tokens: np.ndarray, source_tokens: np.ndarray) -> bool:
        fits = (
            isinstance(source, Classify)
            and (source.classes, source.multilabel) == (self.classes, self.multilabel)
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
        ids = batch.ids[:, 0]
        labels = tf.reshape(batch.columns["label"], [tf.shape(ids)[0], -1])
        if training:
            ids *= tf.cast(_kept(ids, self._token_dropout, batch, 0), ids.dtype)
        meanings, pooled = _encoded(encoder, unpadded(ids), engine)
        features = _features(meanings, pooled)
        if training:
            features *= _kept(features, _DROPOUT, batch, 1) / (1 - _DROPOUT)
        logits = self.head(features)
        present = tf.cast(batch.present[:, 0], tf.float32)
        labelled = present * tf.cast(labels[:, 0] != UNLABELLED, tf.float32)
        truth = tf.reduce_sum(tf.one_hot(labels, len(self.classes)), axis=1)
        targets, weights, count, loss = truth, labelled, tf.reduce_sum(present), 0.0
        if meanings is not None:
            # The teacher's classifier labels the other rows, which count as far as it is trusted.
            vectors = tf.cast(batch.columns["teacher"], tf.float32)
            logistic = self.teacher_logistic.value
            guessed = vectors @ logistic[:-1] + logistic[-1]
            if self.multilabel:
                guessed = tf.sigmoid(guessed)
            else:
                guessed = tf.nn.softmax(_PSEUDO_LABEL_SHARPNESS * guessed)
            targets = tf.where(labelled[:, None] > 0, truth, guessed)
            weights += self._teacher_weight / MOST_TEACHER_WEIGHT * (present - labelled)
            loss = self._teacher_weight * (count - teacher_cosines(meanings, batch)[0])
        targets += _SMOOTHING * (tf.reduce_mean(targets, axis=1, keepdims=True) - targets)
        if self.multilabel:
            losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, logits)
        else:
            losses = -targets * tf.nn.log_softmax(logits)
        hits = tf.reduce_sum(truth * tf.one_hot(tf.argmax(logits, 1), len(self.classes)), axis=1)
        return {
            "loss": (loss + tf.reduce_sum(weights[:, None] * losses), count),
            "head_accuracy": (100 * tf.reduce_sum(labelled * hits), tf.reduce_sum(labelled)),
        }

    def selection_metric(self, measures: dict[str, float]) -> float | None:
        """The last weights, where the learning rate has fallen. A few hundred rows can't tell."""
        return None

    def signatures(self) -> dict[str, Signature]:
        labels = (
            "string [batch, classes], each class or else ''"
            if self.multilabel
            else "string [batch]"
        )
        description = f"`labels`: {labels}; `probabilities`: float32 [batch, classes]"
        signatures = {
            "predict": Signature(self._predict, description, around=served.predict),
            "parts": Signature(self._parts, None),
        }
        if self.centres is not None:
            signatures["familiarity"] = Signature(
                self._predict, "`familiarity`: float32 [batch]", around=served.familiarity
            )
        return signatures

    def light_outputs(self, graph: Graph, encoded: Encoded) -> list[LightOutput]:
        features = encoded.pooled
        if encoded.meaning:
            features = graph.Concat(graph.Mul(encoded.meaning, _MEANING_SCALE), features, axis=1)
        head = graph.Gemm(features, *self.head.get_weights())
        ngrams = ngram_scores(graph, self.words, self.characters)
        ngrams = graph.Add(ngrams, self.ngram_bias.numpy())
        of_head, of_ngrams, *intercept = self.mix.numpy()
        logits = graph.Add(graph.Mul(head, of_head), graph.Mul(ngrams, of_ngrams))
        if self.multilabel:  # ONNX Runtime's Sigmoid rounds small probabilities to zero.
            odds_against = graph.Exp(graph.Neg(graph.Add(logits, *intercept)))
            chances = graph.Reciprocal(graph.Add(odds_against, 1.0))
        else:
            chances = graph.Softmax(logits)
        name, description = "probabilities", "The probability of each class"
        outputs = [LightOutput(name, chances, [len(self.classes)], description, "predict", name)]
        if self.centres is not None:
            places = graph.Mul(unit_length(graph, encoded.pooled), STATES_LENGTH)
            if encoded.meaning:
                places = graph.Concat(encoded.meaning, places, axis=1)
            cosines = graph.MatMul(
                unit_length(graph, places), matrix(graph, self.centres.numpy().T)
            )
            best = graph.ReduceMax(cosines, [1], keepdims=0)
            name, description = "similarity", "The cosine with the nearest centre of training rows"
            outputs.append(LightOutput(name, best, [], description, "predict", name))
        return outputs

    def places(self, encoder: SentenceEncoder, ids: tf.RaggedTensor, engine: Engine) -> tf.Tensor:
        """Unit vectors in the space of the centres."""
        return _places(*_encoded(encoder, ids, engine))

    def _predict(self, encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> Tensors:
        outputs = self._parts(encoder, tokens, engine)
        logits = tf.reduce_sum(outputs.pop("logits") * self.mix.value, axis=2)
        chances = tf.sigmoid(logits) if self.multilabel else tf.nn.softmax(logits)
        return outputs | {"probabilities": chances}

    def _parts(self, encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> Tensors:
        """The "logits" that `mix` weighs [batch, classes, parts], and any "similarity"."""
        count = tf.size(tokens.texts)
        ngrams = (
            self.words.scores(*word_ngrams(tokens), count)
            + self.characters.scores(*character_ngrams(tokens), count)
            + self.ngram_bias.value
        )
        encoded = _encoded(encoder, tokens.ids, engine)
        parts = [self.head(_features(*encoded)), ngrams]
        if self.multilabel:
            parts.append(tf.ones_like(ngrams))
        outputs = {"logits": tf.stack(parts, axis=2)}
        if self.centres is not None:
            cosines = tf.matmul(_places(*encoded), self.centres.value, transpose_b=True)
            outputs["similarity"] = tf.reduce_max(cosines, axis=1)
        return outputs


def _encoded(
    encoder: SentenceEncoder, ids: tf.RaggedTensor, engine: Engine
) -> tuple[tf.Tensor | None, tf.Tensor]:
    """A student's meaning, and the pooled states."""
    if not isinstance(encoder, StudentEncoder):
        return None, encoder.encode_tokens(ids, engine)
    pooled, meanings = encoder.encode_with_meaning(ids, engine)
    return meanings, pooled


def _features(meanings: tf.Tensor | None, pooled: tf.Tensor) -> tf.Tensor:
    """What the head reads."""
    if meanings is None:
        return pooled
    return tf.concat([_MEANING_SCALE * meanings, pooled], axis=1)


def _places(meanings: tf.Tensor | None, pooled: tf.Tensor) -> tf.Tensor:
    places = STATES_LENGTH * tf.math.l2_normalize(pooled, axis=1)
    if meanings is not None:
        places = tf.concat([meanings, places], axis=1)
    return tf.math.l2_normalize(places, axis=1)


def _kept(values: tf.Tensor, rate: float, batch: Batch, stream: int) -> tf.Tensor:
    """A dropout mask, which follows from the batch's seed and differs on each replica."""
    replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int64)
    seed = batch.seed + tf.stack([(1 + stream + 2 * replica) * 2**40, 0])
    return tf.cast(tf.random.stateless_uniform(tf.shape(values), seed) >= rate, tf.float32)
