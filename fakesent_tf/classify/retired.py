"""Runs a classifier of format 2 or 3, as it was stored. It can't be trained or made light."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from fakesent_tf.classify.objective import predict_description
from fakesent_tf.classify.retired_ngrams import Ngrams, character_ngrams, word_ngrams
from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.settings import ObjectiveOptions
from fakesent_tf.inference import retired_classifier as retired
from fakesent_tf.inference.backend import ModelInfo
from fakesent_tf.inference.logits import LEAST_PROBABILITY, MOST_PROBABILITY
from fakesent_tf.inference.retired_classifier import RetiredCalibration
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import LightOutput, Objective, Run, Signature, Tensors
from fakesent_tf.nn.onnx.encoding import Encoded
from fakesent_tf.nn.onnx.graph import Graph
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.student import STATES_LENGTH, StudentEncoder
from fakesent_tf.nn.text import ragged
from fakesent_tf.nn.text.tokenizer import Tokens

_MEANING_SCALE = 10.0
_UNCALIBRATED = RetiredCalibration(None, None, None)


class Classify(Objective):
    """The logits mix those of a head on the encoder with the scores of a classifier on n-grams.

    Stored weights are found by the names of this class and its attributes, and by their order.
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
        self.classes, self.multilabel = tuple(classes), multilabel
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

    def signatures(self) -> dict[str, Signature]:
        description = predict_description(self.multilabel)
        signatures = {"predict": Signature(self._predict, description, around=_served_predict)}
        if self.centres is not None:
            signatures["familiarity"] = Signature(
                self._predict, "`familiarity`: float32 [batch]", around=_served_familiarity
            )
        return signatures

    def light_outputs(self, graph: Graph, encoded: Encoded) -> list[LightOutput]:
        raise FakesentError(
            "This classifier has an earlier design, from which no new light model can be made. "
            "Let it teach a new one: `train --objective=classify --corpus=TEXTS --teacher=THIS`."
        )

    def _predict(self, encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> Tensors:
        outputs = self._parts(encoder, tokens, engine)
        logits = tf.reduce_sum(outputs.pop("logits") * self.mix.value, axis=2)
        probabilities = tf.sigmoid(logits) if self.multilabel else tf.nn.softmax(logits)
        return outputs | {"probabilities": probabilities}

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


def _served_predict(run: Run, texts: tf.Tensor, info: ModelInfo) -> Tensors:
    calibration, names = (
        RetiredCalibration.of(info) or _UNCALIBRATED,
        [str(label) for label in info.classes],
    )
    probabilities = _pooled(run, texts, calibration)["probabilities"]
    best = tf.argmax(probabilities, axis=1)
    if not (thresholds := calibration.thresholds):
        return {"labels": tf.gather(names, best), "probabilities": probabilities}
    chosen = probabilities >= tf.constant(thresholds.values, tf.float32)
    if thresholds.at_least_one:
        has_none = ~tf.reduce_any(chosen, axis=1, keepdims=True)
        chosen |= has_none & tf.one_hot(best, len(names), True, False)
    chosen &= ~_is_blank(texts)[:, None]
    return {"labels": tf.where(chosen, [names], ""), "probabilities": probabilities}


def _served_familiarity(run: Run, texts: tf.Tensor, info: ModelInfo) -> Tensors:
    calibration = RetiredCalibration.of(info) or _UNCALIBRATED
    assert calibration.spans
    outputs, spread = _pooled(run, texts, calibration), calibration.spans.spread
    logs = tf.math.log(tf.maximum(outputs["probabilities"], LEAST_PROBABILITY))
    confidence = tf.reduce_max(logs, axis=1) - tf.reduce_mean(logs, axis=1)
    score = outputs["similarity"] + retired.CONFIDENCE_WEIGHT * spread * confidence
    leads = score[:, None] - tf.constant(calibration.quantiles, tf.float32)
    shares = tf.reduce_mean(tf.clip_by_value(leads / (retired.RAMP * spread) + 0.5, 0, 1), axis=1)
    return {"familiarity": tf.where(_is_blank(texts), 0.0, shares)}


def _pooled(run: Run, texts: tf.Tensor, calibration: RetiredCalibration) -> Tensors:
    if not calibration.spans:
        return run(texts)
    outputs, weights, owners = _with_spans(run, texts, calibration.spans)
    probabilities, count = tf.maximum(outputs["probabilities"], LEAST_PROBABILITY), tf.size(texts)
    logits = tf.math.log(probabilities)
    if calibration.thresholds:
        logits -= tf.math.log1p(-tf.minimum(probabilities, MOST_PROBABILITY))
    logits = tf.math.unsorted_segment_sum(weights[:, None] * logits, owners, count)
    return {
        "probabilities": tf.sigmoid(logits) if calibration.thresholds else tf.nn.softmax(logits),
        "similarity": tf.math.unsorted_segment_sum(weights * outputs["similarity"], owners, count),
    }


def _with_spans(
    run: Run, texts: tf.Tensor, options: retired.Spans
) -> tuple[Tensors, tf.Tensor, tf.Tensor]:
    """The outputs for the texts and then their spans, with each one's weight and text."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", errors="replace")
    count = tf.size(texts)
    candidates, owners = [texts], [tf.range(count)]
    is_long = tf.strings.length(texts, unit="UTF8_CHAR") > options.long_text
    clauses = _clauses(tf.where(is_long, texts, ""))
    for width in options.widths:
        runs = tf.strings.ngrams(clauses, width, " ")
        rows = tf.cast(ragged.owners(runs), tf.int32)
        is_part = tf.gather(clauses.row_lengths(), rows) > width
        candidates.append(runs.values[is_part])
        owners.append(rows[is_part])
    outputs, rows = run(tf.concat(candidates, 0)), tf.concat(owners, 0)
    is_whole = tf.cast(tf.range(tf.size(rows)) < count, tf.float32)
    logits = 2 * outputs["similarity"] / options.spread + retired.HEAD_START * is_whole
    weights = tf.exp(logits - tf.gather(tf.math.unsorted_segment_max(logits, rows, count), rows))
    totals = tf.math.unsorted_segment_sum(weights, rows, count)
    return outputs, weights / tf.gather(totals, rows), rows


def _clauses(texts: tf.Tensor) -> tf.RaggedTensor:
    broken = tf.strings.regex_replace(texts, retired.CLAUSE_END, retired.BREAK)
    parts = tf.strings.split(tf.strings.regex_replace(broken, retired.CLAUSE_GAP, "\n"), "\n")
    parts = tf.ragged.boolean_mask(parts, parts.with_values(parts.values != ""))
    return ragged.leading(retired.MOST_CLAUSES, parts)


def _is_blank(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(texts, r"[\t-\r\x1c-\x1f\x{85}\pZ]*")
