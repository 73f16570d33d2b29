"""The words of a text as it was given, and a model's score for each."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from fakesent_tf.core.arrays import chunked
from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.objective_table import those_that
from fakesent_tf.inference.backend import Backend

SCORE_WORDS = "score_words"  # The signature of the models that have such scores.
DOUBTFUL = 0.5  # A word that scores less is more likely wrong than right.

# A long text is read in windows of tokens. Their margins are only context, since a window's edge
# looks like a sentence that was cut off.
_WINDOW, _MARGIN = 128, 24

# `text.tokenizer` finds words after it has normalised the text, which loses their places. Here
# each character becomes one that stands for its kind. ASCII letters and .,'`- stand for themselves.
_LETTER, _DIGIT, _MARK, _JOINER, _SKIN_TONE, _FLAG, _DOTS, _SIGN, _HIDDEN = "L0MJTFDSH"
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA ", "THAI", "LAO", "KHMER", "MYANMAR", "IDEOGRAPHIC")
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*m")
_SOFT_HYPHEN = "\xad"  # It is hidden, and so can stand for a colour code.
_CLITIC = re.compile(r"(?<! ) +(?:n *'t|'(?:t|s|d|m|re|ve|ll))(?![a-z0](?!M))")
_WORD = re.compile(
    r"0+(?:[.,]0+)+|[a-zL0MJ]+(?:'[a-zL0MJ]+)*|[.D]{2,}|--+|(?:QQ|FF|[^ ])(?:J[SF]|[MJT])*"
)


@dataclass(frozen=True)
class Word:
    """`text[start:end]` of the text as it was given, and the probability that it is right."""

    start: int
    end: int
    text: str
    score: float


class TokenScorer(Backend, Protocol):
    """What a backend can also do if it has the signature `SCORE_WORDS`."""

    def spell(self, words: list[str]) -> list[list[int]]:
        """Each word's token ids."""

    def score_tokens(self, rows: list[list[int]]) -> list[np.ndarray]:
        """The probability that each token is right. No row is empty."""


def word_spans(text: str) -> list[tuple[int, int]]:
    """The (start, end) of each word and punctuation mark, as a model divides the text.

    A clitic belongs to the word before it, even after a space, and an emoji is one word.

    >>> word_spans("We do n't.")
    [(0, 2), (3, 9), (9, 10)]
    """
    plain = _COLOUR_CODE.sub(lambda code: _SOFT_HYPHEN * len(code[0]), text)
    kinds, places = _without_hidden("".join(map(_kind, plain)), range(len(text)))
    kinds = re.sub("``|''", "QQ", kinds).replace("`", "'").replace("’", "'")
    kinds = _CLITIC.sub(lambda clitic: clitic[0].replace(" ", _HIDDEN), kinds)
    kinds, places = _without_hidden(kinds, places)
    return [(places[word.start()], places[word.end() - 1] + 1) for word in _WORD.finditer(kinds)]


def score_words(backend: Any, texts: list[str]) -> list[list[Word]]:
    """All of each text, however long. A word's score is the mean of its tokens'."""
    if SCORE_WORDS not in backend.info.signatures:
        objectives = those_that(lambda row: "word_scores" in row.settings)
        raise FakesentError(
            "This model has no scores for words. Use one model that was trained with "
            f"--word_scores and --objective={objectives}."
        )
    return [words for chunk in chunked(texts) for words in _scored(backend, chunk)]


def _scored(backend: TokenScorer, texts: list[str]) -> Iterator[list[Word]]:
    spans = [word_spans(text) for text in texts]
    words = [[text[slice(*span)] for span in row] for text, row in zip(texts, spans, strict=True)]
    distinct = list(dict.fromkeys(itertools.chain.from_iterable(words)))
    spellings = dict(zip(distinct, backend.spell(distinct), strict=True))
    rows = [[token for word in row for token in spellings[word]] for row in words]
    for places, row, scores in zip(spans, words, _token_scores(backend, rows), strict=True):
        found, remaining = [], iter(scores)
        for (start, end), word in zip(places, row, strict=True):
            if count := len(spellings[word]):  # The model can't see a stray accent, for one.
                score = sum(itertools.islice(remaining, count)) / count
                found.append(Word(start, end, word, score))
        yield found


def _token_scores(backend: TokenScorer, rows: list[list[int]]) -> list[list[float]]:
    windows = [(number, *cut) for number, row in enumerate(rows) for cut in _windows(len(row))]
    results = backend.score_tokens([rows[number][read] for number, read, _ in windows])
    scores: list[list[float]] = [[] for _ in rows]
    for (number, _, kept), result in zip(windows, results, strict=True):
        scores[number] += result[kept].tolist()
    return scores


def _windows(length: int) -> Iterator[tuple[slice, slice]]:
    """The tokens to read together, and which of those to keep."""
    done = 0
    while done < length:
        start = max(0, min(done - _MARGIN, length - _WINDOW))
        end = min(start + _WINDOW, length)
        stop = end if end == length else end - _MARGIN
        yield slice(start, end), slice(done - start, stop - start)
        done = stop


def _without_hidden(kinds: str, places: Sequence[int]) -> tuple[str, Sequence[int]]:
    if _HIDDEN not in kinds:
        return kinds, places
    shown = [place for place, kind in zip(places, kinds, strict=True) if kind != _HIDDEN]
    return kinds.replace(_HIDDEN, ""), shown


@functools.cache
def _kind(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] == "Z" or category == "Cc" or character in "\u200b\ufeff":
        return " "
    if character in "‘’ʼ´＇":
        return "’"  # Unlike two straight ones, two of these are no quotation mark.
    if character == "\u200d":
        return _JOINER
    if category == "Cf":
        return _HIDDEN
    if "\U0001f3fb" <= character <= "\U0001f3ff":
        return _SKIN_TONE
    if "\U0001f1e6" <= character <= "\U0001f1ff":
        return _FLAG
    if category[0] == "M":
        return _MARK
    normal = unicodedata.normalize("NFKC", character).casefold()
    if normal in ("..", "..."):
        return _DOTS
    if re.fullmatch("[a-z.,'`-]", normal):
        return normal
    if re.fullmatch("[0-9]+", normal):
        return _DIGIT
    is_spaced = not unicodedata.name(normal[0], "").startswith(_UNSPACED)
    if is_spaced and all(unicodedata.category(part)[0] in "LNM" for part in normal):
        return "x" if normal[0].isascii() else _LETTER  # A clitic ends before any but ASCII.
    return _SIGN
