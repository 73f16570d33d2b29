"""Scores for words from counts in a corpus, in the form of a model's. Lower is more suspect."""

import functools
import itertools
import math
import sys
from collections import Counter

import numpy as np

from fakesent_tf.inference.words import Word, word_spans

_START, _END = "<s>", "</s>"
_UNSEEN = -20.0  # It puts a word that the corpus lacks, often a misspelling, below the rest.


class Chance:
    """Gives every word the same score."""

    def score_words(self, texts: list[str]) -> list[list[Word]]:
        found = []
        for text in texts:
            pairs = zip(word_spans(text), self._scores(words_of(text)), strict=True)
            found.append([Word(a, b, text[a:b], score) for (a, b), score in pairs])
        return found

    def score(self, texts: list[str]) -> np.ndarray:
        """The mean over a text's words, which doesn't fall with its length."""
        return np.array([np.mean(self._scores(words_of(text)) or [0]) for text in texts])

    def _scores(self, words: list[str]) -> list[float]:
        return [0.0] * len(words)


class Frequency(Chance):
    """The rarer a word, the more suspect."""

    def __init__(self, sentences: list[list[str]]) -> None:
        self._counts = Counter(itertools.chain.from_iterable(sentences))
        self._counts[_END] = len(sentences)
        self._total = self._counts.total()

    def _share(self, word: str) -> float:
        return (self._counts[word] + 1) / self._total

    def _scores(self, words: list[str]) -> list[float]:
        return [math.log(self._share(word)) for word in words]


class Bigrams(Frequency):
    """NLTK's bigram model with absolute discounting.

    A word's plain probability mostly says that it is rare. So its score is how much likelier the
    word before makes it, and it makes the word after: their pointwise mutual information.
    """

    def __init__(self, sentences: list[list[str]]) -> None:
        from nltk.lm import NgramCounter
        from nltk.lm.smoothing import AbsoluteDiscounting

        super().__init__(sentences)
        self._bigrams = NgramCounter(itertools.pairwise([_START, *x, _END]) for x in sentences)
        self._alpha_gamma = functools.cache(AbsoluteDiscounting(None, self._bigrams).alpha_gamma)

    def _scores(self, words: list[str]) -> list[float]:
        pairs = itertools.starmap(self._information, itertools.pairwise([_START, *words, _END]))
        return [
            before + after + (0 if word in self._counts else _UNSEEN)
            for word, (before, after) in zip(words, itertools.pairwise(pairs), strict=True)
        ]

    def _information(self, first: str, second: str) -> float:
        if not self._bigrams[(first,)]:
            return 0.0
        discounted, left_over = self._alpha_gamma(second, (first,))
        return math.log(discounted / self._share(second) + left_over)


def words_of(text: str) -> list[str]:
    """As a model divides it, so that "did n't" and "Didn’t" are one word."""
    words = (text[start:end] for start, end in word_spans(text))
    return [sys.intern(word.lower().replace(" ", "").replace("’", "'")) for word in words]
