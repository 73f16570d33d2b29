"""How well scores single out the words, and the sentences, that are marked as wrong. Internal."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fakesent_tf.eval.scoring.intervals import Result, bootstrap
from fakesent_tf.tables.marked_words import MarkedSentence


def score(sentences: list[MarkedSentence], scorer: Any) -> Result:
    """`scorer` has a model's `score_words` and `score`, which are low for what is wrong.

    Whole sentences are resampled, since the errors of one sentence go together.
    """
    texts = [sentence.text for sentence in sentences]
    by_sentence = [*map(_token_scores, sentences, scorer.score_words(texts))]
    owners = np.repeat(np.arange(len(texts)), [*map(len, by_sentence)])
    wrong = np.concatenate([sentence.wrong for sentence in sentences])
    has_error = np.array([any(sentence.wrong) for sentence in sentences])
    tokens = _Ranking(np.concatenate(by_sentence), wrong)
    wholes = {
        "sentence_auroc": _Ranking(np.asarray(scorer.score(texts)), has_error),
        "worst_word_auroc": _Ranking(np.array([*map(np.min, by_sentence)]), has_error),
    }

    def measure(rows: np.ndarray) -> dict[str, float]:
        times_drawn = np.bincount(rows, minlength=len(texts))
        weights = times_drawn[owners]
        precision = tokens.average_precision(weights)
        chance = max(1, weights[wrong].sum()) / weights.sum()
        scores = {"average_precision": 100 * precision, "times_chance": precision / chance}
        if has_error.all():
            return scores
        return scores | {name: 100 * each.auroc(times_drawn) for name, each in wholes.items()}

    return bootstrap(measure, len(texts)) | {
        "chance": 100 * float(wrong.mean()),
        "test_examples": len(texts),
        "tokens": len(wrong),
        "unscored_tokens": sum(int(np.isposinf(scores).sum()) for scores in by_sentence),
    }


def length_auroc(sentences: list[MarkedSentence]) -> float:
    """What taking the longer sentences for the wrong ones would score."""
    lengths = np.array([len(sentence.tokens) for sentence in sentences])
    has_error = np.array([any(sentence.wrong) for sentence in sentences])
    return 100 * _Ranking(-lengths, has_error).auroc(np.ones(len(sentences)))


def _token_scores(sentence: MarkedSentence, words: Sequence[Any]) -> np.ndarray:
    """The least score of the words that each token overlaps. With none, it is the least suspect."""
    by_character = np.full(len(sentence.text), np.inf)
    for word in words:
        span = by_character[word.start : word.end]
        np.minimum(span, word.score, out=span)
    lengths = np.array([*map(len, sentence.tokens)])
    starts = np.cumsum(lengths + 1) - lengths - 1
    return np.array(
        [by_character[start : start + n].min() for start, n in zip(starts, lengths, strict=True)]
    )


class _Ranking:
    """Sorts once, so that each resample only counts. Equal scores share a place."""

    def __init__(self, scores: np.ndarray, wrong: np.ndarray) -> None:
        self._places, self._wrong = np.unique(scores, return_inverse=True)[1], wrong

    def average_precision(self, weights: np.ndarray) -> float:
        wrong, right = self._counts(weights)
        precision = np.cumsum(wrong) / np.maximum(1, np.cumsum(wrong + right))
        return float((wrong * precision).sum() / max(1, wrong.sum()))

    def auroc(self, weights: np.ndarray) -> float:
        wrong, right = self._counts(weights)
        pairs = wrong.sum() * right.sum()
        return float((right * (np.cumsum(wrong) - wrong / 2)).sum() / pairs) if pairs else 0.5

    def _counts(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        wrong = np.bincount(self._places, weights * self._wrong)
        return wrong, np.bincount(self._places, weights) - wrong
