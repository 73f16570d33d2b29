"""Which words count for a text's label: those whose deletion moves its log-odds most."""

from collections.abc import Collection, Iterator

import numpy as np

from fakesent_tf.core.arrays import batched
from fakesent_tf.inference.classifier import Classifier
from fakesent_tf.inference.logits import logits_of
from fakesent_tf.inference.words import Word, word_spans

USUAL_WORDS = 5
_MOST_DELETIONS = 64  # For a text with more different words, groups of them are deleted first.
_TEXTS_AT_ONCE, _MOST_CHARACTERS = 16, 50_000

_Span = tuple[int, int]
_Uses = list[_Span]  # Everywhere that one word stands.


def explain(classifier: Classifier, texts: list[str], top_k: int) -> Iterator[list[Word]]:
    for batch in batched(texts, _TEXTS_AT_ONCE):
        starts = [text[:_MOST_CHARACTERS] for text in batch]
        labels = classifier.predict(batch, counted=False).probabilities.argmax(axis=1)
        deleter = _Deleter(classifier, starts, labels)
        words = [_distinct_words(text) for text in starts]
        while any(len(some) > _MOST_DELETIONS for some in words):
            words = _likeliest_to_count(deleter, words)
        for text, some, scores in zip(starts, words, deleter.losses(words), strict=True):
            found = []
            for number in np.argsort(-np.abs(scores), kind="stable")[:top_k]:
                start, end = some[number][0]
                found.append(Word(start, end, text[start:end], float(scores[number])))
            yield sorted(found, key=lambda word: -word.score)


class _Deleter:
    def __init__(self, classifier: Classifier, texts: list[str], labels: np.ndarray) -> None:
        self._classifier, self._texts, self._labels = classifier, texts, labels
        self._whole = self._log_odds(texts, labels)

    def losses(self, deletions: list[list[_Uses]]) -> list[np.ndarray]:
        """For each text, what each of its deletions takes from the log-odds of its label."""
        counts = [len(some) for some in deletions]
        owners = np.repeat(np.arange(len(counts)), counts)
        rest = [
            _without(text, spans)
            for text, some in zip(self._texts, deletions, strict=True)
            for spans in some
        ]
        losses = self._whole[owners] - self._log_odds(rest, self._labels[owners])
        return np.split(losses, np.cumsum(counts)[:-1])

    def _log_odds(self, texts: list[str], labels: np.ndarray) -> np.ndarray:
        """A probability near 1 hardly moves, but these do."""
        found = self._classifier.predict(texts, counted=False).probabilities
        logits, rows = logits_of(found, self._classifier.multilabel), np.arange(len(texts))
        own = logits[rows, labels]
        if self._classifier.multilabel:
            return own
        logits[rows, labels] = -np.inf
        return own - np.logaddexp.reduce(logits, axis=1)


def _distinct_words(text: str) -> list[_Uses]:
    """A word that repeats would otherwise stand in for itself. Letter case is ignored."""
    uses: dict[str, _Uses] = {}
    for start, end in word_spans(text):
        uses.setdefault(text[start:end].casefold(), []).append((start, end))
    return list(uses.values())


def _likeliest_to_count(deleter: _Deleter, words: list[list[_Uses]]) -> list[list[_Uses]]:
    """Of each text that has too many, the words in the quarter of its groups that count most."""
    groups = [
        np.array_split(np.arange(len(some)), _MOST_DELETIONS) if len(some) > _MOST_DELETIONS else []
        for some in words
    ]
    deletions = [
        [[span for number in group for span in some[number]] for group in grouped]
        for some, grouped in zip(words, groups, strict=True)
    ]
    kept = []
    for some, grouped, losses in zip(words, groups, deleter.losses(deletions), strict=True):
        best = np.sort(np.argsort(-np.abs(losses))[: _MOST_DELETIONS // 4])
        kept.append([some[number] for group in best for number in grouped[group]] or some)
    return kept


def _without(text: str, spans: Collection[_Span]) -> str:
    """Spaces take the words' places, so that the text is as long as it was."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        pieces += text[done:start], " " * (end - start)
        done = end
    return "".join([*pieces, text[done:]])
