"""A classifier's signatures in a SavedModel: the twin of `inference.classifier` and its spans."""

import tensorflow as tf

from fakesent_tf.inference import spans
from fakesent_tf.inference.backend import ModelInfo
from fakesent_tf.inference.classifier import (
    CONFIDENCE_WEIGHT,
    LEAST_PROBABILITY,
    MOST_PROBABILITY,
    RAMP,
    Calibration,
)
from fakesent_tf.nn.objective import Run, Tensors
from fakesent_tf.nn.text import ragged


def predict(run: Run, texts: tf.Tensor, info: ModelInfo) -> Tensors:
    calibration, names = Calibration.of(info), [str(label) for label in info.classes]
    chances = _pooled(run, texts, calibration)["probabilities"]
    best = tf.argmax(chances, axis=1)
    if not (thresholds := calibration.thresholds):
        return {"labels": tf.gather(names, best), "probabilities": chances}
    chosen = chances >= tf.constant(thresholds.values, tf.float32)
    if thresholds.at_least_one:
        has_none = ~tf.reduce_any(chosen, axis=1, keepdims=True)
        chosen |= has_none & tf.one_hot(best, len(names), True, False)
    chosen &= ~_is_blank(texts)[:, None]
    return {"labels": tf.where(chosen, [names], ""), "probabilities": chances}


def familiarity(run: Run, texts: tf.Tensor, info: ModelInfo) -> Tensors:
    calibration = Calibration.of(info)
    assert calibration.spans
    outputs, spread = _pooled(run, texts, calibration), calibration.spans.spread
    logs = tf.math.log(tf.maximum(outputs["probabilities"], LEAST_PROBABILITY))
    confidence = tf.reduce_max(logs, axis=1) - tf.reduce_mean(logs, axis=1)
    likeness = outputs["similarity"] + CONFIDENCE_WEIGHT * spread * confidence
    leads = likeness[:, None] - tf.constant(calibration.likenesses, tf.float32)
    shares = tf.reduce_mean(tf.clip_by_value(leads / (RAMP * spread) + 0.5, 0, 1), axis=1)
    return {"familiarity": tf.where(_is_blank(texts), 0.0, shares)}


def _pooled(run: Run, texts: tf.Tensor, calibration: Calibration) -> Tensors:
    if not calibration.spans:
        return run(texts)
    outputs, weights, owners = _with_spans(run, texts, calibration.spans)
    chances, count = tf.maximum(outputs["probabilities"], LEAST_PROBABILITY), tf.size(texts)
    logits = tf.math.log(chances)
    if calibration.thresholds:
        logits -= tf.math.log1p(-tf.minimum(chances, MOST_PROBABILITY))
    logits = tf.math.unsorted_segment_sum(weights[:, None] * logits, owners, count)
    return {
        "probabilities": tf.sigmoid(logits) if calibration.thresholds else tf.nn.softmax(logits),
        "similarity": tf.math.unsorted_segment_sum(weights * outputs["similarity"], owners, count),
    }


def _with_spans(
    run: Run, texts: tf.Tensor, options: spans.Spans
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
    logits = 2 * outputs["similarity"] / options.spread + spans.HEAD_START * is_whole
    weights = tf.exp(logits - tf.gather(tf.math.unsorted_segment_max(logits, rows, count), rows))
    totals = tf.math.unsorted_segment_sum(weights, rows, count)
    return outputs, weights / tf.gather(totals, rows), rows


def _clauses(texts: tf.Tensor) -> tf.RaggedTensor:
    broken = tf.strings.regex_replace(texts, spans.CLAUSE_END, spans.BREAK)
    parts = tf.strings.split(tf.strings.regex_replace(broken, spans.CLAUSE_GAP, "\n"), "\n")
    parts = tf.ragged.boolean_mask(parts, parts.with_values(parts.values != ""))
    return ragged.leading(spans.MOST_CLAUSES, parts)


def _is_blank(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(texts, r"[\t-\r\x1c-\x1f\x{85}\pZ]*")
