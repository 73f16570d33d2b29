"""--word_scores: find the wrong words of a fake. `Detection` takes these steps beside its own."""

from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.inference.words import SCORE_WORDS
from fakesent_tf.nn.encoder import SentenceEncoder
from fakesent_tf.nn.objective import Batch, LightOutput, Measures, Signature, unpadded
from fakesent_tf.nn.onnx.encoding import Encoded
from fakesent_tf.nn.onnx.graph import Graph
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.ragged import leading, owners
from fakesent_tf.nn.text.tokenizer import Tokens
from fakesent_tf.scoring import loops
from fakesent_tf.scoring.likely_edits import RIGHT
from fakesent_tf.scoring.marked import MARKED_IDS, MARKS
from fakesent_tf.scoring.odds import MIDDLES, calibrated, histogram, thresholds
from fakesent_tf.scoring.word_scorer import WordScorer, light_scores, token_odds


def measure(
    scorer: WordScorer, encoder: SentenceEncoder, batch: Batch, engine: Engine, training: bool
) -> Measures:
    ids = batch.columns[MARKED_IDS]
    faults = scorer.faults(encoder.embedding.lookup, unpadded(ids), engine)
    marks = batch.columns[MARKS][ids > 0]
    logits = tf.pad(faults.values, [[0, 0], [1, 0]])  # In the order of the marks.
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(marks, logits)
    count = tf.cast(tf.size(marks), tf.float32)
    measures = {"word_loss": (tf.reduce_sum(losses), count)}
    if training:
        return measures
    odds, wrong = token_odds(faults), tf.cast(marks != RIGHT, tf.float32)
    pooled, is_text = scorer.text_odds(faults), tf.cast(faults.row_lengths() > 0, tf.float32)
    is_fake = tf.cast(tf.reduce_any(batch.columns[MARKS] != RIGHT, axis=1), tf.float32)
    return measures | {
        "right_word_odds": (histogram(odds, 1 - wrong)[0], count),
        "wrong_word_odds": (histogram(odds, wrong)[0], count),
        "real_odds": histogram(pooled, is_text - is_fake),
        "fake_odds": histogram(pooled, is_fake),
    }


def findings(measures: dict[str, Any]) -> dict[str, Any]:
    names = "right_word_odds", "wrong_word_odds", "real_odds", "fake_odds"
    right, wrong, real, fake = (np.array(measures[name]) for name in names)
    of_words, of_texts = calibrated(right, wrong), calibrated(real, fake)
    is_doubted, is_rejected = (slope * MIDDLES + bias < 0 for slope, bias in (of_words, of_texts))
    found = wrong[is_doubted].sum()
    return {
        "thresholds": thresholds(measures["real_odds"], measures["fake_odds"], of_texts),
        "word_calibration": of_words,
        "text_calibration": of_texts,
        "score_accuracy": 50 * float(real[~is_rejected].sum() + fake[is_rejected].sum()),
        "word_recall": 100 * float(found / wrong.sum()),
        "word_precision": 100 * float(found / max((right + wrong)[is_doubted].sum(), 1e-9)),
    }


def signatures(scorer: WordScorer) -> dict[str, Signature]:
    def score(encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> dict[str, tf.Tensor]:
        faults = scorer.faults(encoder.embedding.lookup, tokens.ids, engine)
        return {"probabilities": scorer.text_scores(faults) * loops.factors(tokens.ids)}

    def words(encoder: SentenceEncoder, tokens: Tokens, engine: Engine) -> dict[str, tf.Tensor]:
        faults = scorer.faults(encoder.embedding.lookup, tokens.ids, engine)
        return _by_word(scorer.token_scores(faults), tokens, scorer.max_tokens)

    return {
        "score": Signature(score, "`probabilities`: float32 [batch], that each text is real"),
        SCORE_WORDS: Signature(
            words,
            f"`words`: string [batch, {scorer.max_tokens}], normalised and padded with empty ones. "
            "`probabilities`: float32 of that shape, that each is right, padded with 1",
        ),
    }


def light_outputs(scorer: WordScorer, graph: Graph, encoded: Encoded) -> list[LightOutput]:
    assert encoded.reading
    texts, tokens = light_scores(graph, scorer, encoded.reading)
    shape: list[Any] = ["tokens"]
    description = "The probability that each token after the first is right, and 1 from the last on"
    return [
        LightOutput(
            "score", texts, [], "The probability that the text is real", "score", "probabilities"
        ),
        LightOutput("token_scores", tokens, shape, description, SCORE_WORDS, "probabilities"),
    ]


def _by_word(scores: tf.RaggedTensor, tokens: Tokens, max_tokens: int) -> dict[str, tf.Tensor]:
    """The words that have a token within the limit, with the mean of those tokens' scores.

    The width is fixed, since TF-Serving joins the batches of a request without checking shapes.
    """
    spellings, words = tokens.spellings, tokens.words
    word_of = words.with_values(spellings.with_values(owners(spellings))).merge_dims(1, 2)
    read, places = tf.unique(leading(max_tokens, word_of).values)
    means = tf.math.unsorted_segment_mean(scores.values, places, tf.size(read))
    rows = tf.RaggedTensor.from_value_rowids(
        means, tf.gather(owners(words), read), words.nrows(), validate=False
    )
    shape = [None, max_tokens]
    return {
        "words": rows.with_values(tf.gather(words.values, read)).to_tensor("", shape=shape),
        "probabilities": rows.to_tensor(1.0, shape=shape),
    }
