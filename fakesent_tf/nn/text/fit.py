"""How well a table of tokens fits a text. Coverage can't tell, since pieces spell anything."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.nn.text.tokenizer import UNSPACED_BLOCKS, Tokenizer
from fakesent_tf.nn.text.vocabulary import count_parts

_POOR = 70  # In English, the default table keeps 90 percent or more of the words whole.
# These are a fifth or more of English prose or requests, and a few percent of other languages.
_ENGLISH = "the and of to is that with for you your my it was are this what how have not can i"
_LEAST_ENGLISH, _LEAST_TURKISH = 0.07, 0.05


class Fit(NamedTuple):
    pieces_a_word: float
    percent_whole: float  # The words that are one token, with all their marks.

    @property
    def is_poor(self) -> bool:
        return self.percent_whole < _POOR

    def __str__(self) -> str:
        return (
            f"{self.pieces_a_word:.2f} pieces a word, with {self.percent_whole:.0f}% of words whole"
        )


def looks_english(words: Mapping[str, int]) -> bool:
    """Whether the counted words are English, by a guess that needs no table."""
    uses = sum(words.get(word, 0) for word in _ENGLISH.split())
    return uses > _LEAST_ENGLISH * sum(words.values())


def looks_turkish(words: Mapping[str, int]) -> bool:
    uses = sum(count for word, count in words.items() if "ı" in word)
    return uses > _LEAST_TURKISH * sum(words.values())


def measure_fit(
    tokens: Sequence[str],
    subwords: bool,
    strip_accents: bool,
    english: bool,
    words: Mapping[str, int],
) -> Fit:
    """Measures the fit over the uses of the words that are made of letters.

    An `english` table has some characters of unspaced scripts, but they are no words to it.
    """
    counts = count_parts(words, subwords, strip_accents=False)
    spelled = [w for w in counts if any(map(str.isalpha, w)) and not any(map(str.isdigit, w))]
    if not spelled:
        return Fit(1.0, 100.0)
    known = dict.fromkeys([*SPECIAL_TOKENS, *tokens])
    tokenizer = Tokenizer(
        list(known), lowercase=False, subwords=subwords, strip_accents=strip_accents, max_tokens=1
    )
    pieces = tokenizer.word_ids(tf.constant(spelled)).row_lengths().numpy()
    whole = [w in known and not (english and re.match(UNSPACED_BLOCKS, w)) for w in spelled]
    uses = [counts[word] for word in spelled]
    return Fit(
        float(np.average(pieces, weights=uses)), 100 * float(np.average(whole, weights=uses))
    )
