"""What each word of a corpus may wrongly become. Nothing here knows any one language."""

import itertools
import os
import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.special_tokens import UNKNOWN
from fakesent_tf.nn.text.tokenizer import Tokenizer
from fakesent_tf.scoring.junk import SMILEYS, Junk

SMALL_WORDS = 150  # The small words are the commonest ones, punctuation included.
_MOST_WORDS = 30_000  # Rarer words are only moved, lost or replaced at random.
_MOST_MISSPELLINGS, _MOST_GARBLED, _MOST_STUMPS, _MOST_LINES = 100_000, 12_000, 12_000, 10_000
_CHOICES = 12  # Draws for each word, among its near words.
_STEM, _ENDING = 3, 4  # Two forms share at least so many letters, and differ in at most so many.
_LEAST_COSINE = 0.4  # Two forms of a word have at least this cosine.
_NEAREST, _SHARED_DIRECTIONS = 8, 2
_LONGEST_JUNK = 32  # tokens

Choices = dict[int, list[int]]  # A word's id, to the ids of what it may become.


@dataclass(frozen=True)
class EditTables:
    """Misspellings and junk get word ids of their own, after the corpus's."""

    spellings: tf.RaggedTensor  # [all the words, (tokens)]
    counts: np.ndarray  # [the corpus's words]
    names: list[str]  # How the corpus's words are written.
    forms: Choices
    near_small_words: Choices
    misspellings: Choices
    garbled: Choices
    stumps: Choices  # What is left of a word that was cut off.
    scraps: list[int]
    lines: list[int]
    smileys: list[int]


def make_tables(
    spellings: tf.RaggedTensor,
    counts: np.ndarray,
    tokens: Sequence[str],
    vectors: np.ndarray,
    tokenizer: Tokenizer,
    seed: int,
) -> EditTables:
    """The same arguments always give the same tables.

    Args:
      spellings: The token ids of each of the corpus's words [words, (tokens)].
      counts: Each word's uses [words].
      vectors: Each token's input vector [tokens, size], or zeros if it has yet to be learned.
    """
    spelled = spellings.to_list()
    names = ["".join(tokens[token].removeprefix("##") for token in ids) for ids in spelled]
    by_rank = [word for word in np.argsort(-counts, kind="stable").tolist() if spelled[word]]
    words = [word for word in by_rank if UNKNOWN not in spelled[word]][:_MOST_WORDS] or by_rank
    points = unit_length(np.array([vectors[spelled[word]].mean(axis=0) for word in words]))
    points = unit_length(points - points.mean(axis=0)) * points.any(axis=1, keepdims=True)
    common = _Words(words, [names[word] for word in words], counts[words] + 1, points, seed)
    junk = Junk(common.names, common.counts.tolist(), seed)
    parts = [spellings]

    def added(texts: list[str]) -> list[int]:
        first = sum(int(part.nrows()) for part in parts)
        ids = tokenizer(tf.constant(texts, tf.string))[:, :_LONGEST_JUNK]
        parts.append(ids.with_row_splits_dtype(spellings.row_splits.dtype))
        return list(range(first, first + len(texts)))

    def variants(change: Callable[[str], str], sizes: np.ndarray) -> Choices:
        sources = np.repeat(words, sizes).tolist()
        new = added([change(names[word]) for word in sources])
        choices = defaultdict(list)
        for word, variant, ids in zip(sources, new, parts[-1].to_list(), strict=True):
            if ids and ids != spelled[word]:
                choices[word].append(variant)
        return dict(choices)

    lines = min(_MOST_LINES, int(counts.sum()) // 20 + 1)
    misspellings = variants(common.misspelt, common.shares(_MOST_MISSPELLINGS, _can_be_misspelt))
    garbled = variants(junk.garbled, common.shares(_MOST_GARBLED, aptness_to_garble))
    stumps = variants(common.cut_short, common.shares(_MOST_STUMPS, _can_be_misspelt))
    scraps = added([junk.scrap() for _ in range(lines // 4 + 1)])
    whole = added([junk.line() for _ in range(lines)])
    smileys = added(SMILEYS)
    return EditTables(
        spellings=tf.concat(parts, axis=0),
        counts=counts,
        names=names,
        forms=common.forms(),
        near_small_words=common.near_small_words(),
        misspellings=misspellings,
        garbled=garbled,
        stumps=stumps,
        scraps=scraps,
        lines=whole,
        smileys=smileys,
    )


def aptness_to_garble(name: str) -> int:
    """In mostly ASCII text, quotes and dashes are what a wrong encoding shows in."""
    return 1 if name.isalnum() or name in ".,?!" else 30


def _can_be_misspelt(name: str) -> bool:
    return len(name) > 2 and name.isalpha()


class _Words:
    """The commonest words, in that order. `points` are their unit vectors, or zeros."""

    def __init__(
        self, ids: list[int], names: list[str], counts: np.ndarray, points: np.ndarray, seed: int
    ) -> None:
        self.ids, self.names, self.counts, self._points = ids, names, counts, points
        self._random = random.Random(seed)
        self._letters_between: dict[str, list[str]] = defaultdict(list)
        for name in filter(str.isalpha, names):
            framed = f" {name} "
            for before, letter, after in zip(framed, name, framed[2:], strict=False):
                self._letters_between[before + after].append(letter)

    def shares(self, most: int, suits: Callable[[str], int]) -> np.ndarray:
        """How many variants to make of each word: more of a common one, and `most` in all."""
        sizes = np.sqrt(self.counts) * [suits(name) for name in self.names]
        totals = np.cumsum(sizes * min(1, most / max(sizes.sum(), 1)))
        return np.diff(totals.astype(int), prepend=0)

    def misspelt(self, name: str) -> str:
        """A letter is lost, doubled, moved, changed or added. A new one suits its neighbours."""
        place = self._random.randrange(1, len(name))
        head, letter, tail = name[:place], name[place], name[place + 1 :]

        def between(after: str) -> str:
            return self._random.choice(self._letters_between[head[-1] + (after or " ")] or name)

        match self._random.randrange(8):
            case 0 | 1:
                return head + tail
            case 2:
                return head + 2 * letter + tail
            case 3:
                return head[:-1] + letter + head[-1] + tail
            case 4:
                return head + between(letter) + letter + tail
            case _:
                return head + between(tail[:1]) + tail

    def cut_short(self, name: str) -> str:
        return name[: self._random.randrange(1, len(name))]

    def forms(self) -> Choices:
        """Words that differ only in their endings, and whose vectors are near if they have any."""
        stems = defaultdict(list)
        for rank, name in enumerate(self.names):
            if len(name) >= _STEM and name[:_STEM].isalpha():
                stems[name[:_STEM]].append(rank)
        found = {}
        for ranks in stems.values():
            points = self._points[ranks]
            is_blank = np.count_nonzero(points, axis=1) == 0
            near = (points @ points.T >= _LEAST_COSINE) | is_blank | is_blank[:, None]
            for rank, row in zip(ranks, near, strict=True):
                others = {
                    other: self._ending(rank, other) for other in itertools.compress(ranks, row)
                }
                others = {other: size for other, size in others.items() if 0 < size <= _ENDING}
                if others:
                    weights = np.sqrt(self.counts[list(others)]) / list(others.values())
                    found[self.ids[rank]] = self._draws(list(others), weights)
        return found

    def near_small_words(self) -> Choices:
        # The commonest words share a few directions, in which all are near to each other.
        points = self._points[:SMALL_WORDS] - self._points[:SMALL_WORDS].mean(axis=0)
        shared = np.linalg.svd(points, full_matrices=False).Vh[:_SHARED_DIRECTIONS]
        points = unit_length(points - points @ shared.T @ shared)
        cosines, found = points @ points.T, {}
        for rank, row in enumerate(cosines):
            nearest = np.argsort(-row, kind="stable")
            nearest = nearest[nearest != rank][:_NEAREST]
            if len(nearest):
                weights = np.sqrt(self.counts[nearest]) * np.exp(6 * row[nearest])
                found[self.ids[rank]] = self._draws(nearest.tolist(), weights, 4 * _CHOICES)
        return found

    def _ending(self, rank: int, other: int) -> int:
        """The most letters that either word has after the start that they share."""
        pair = self.names[rank], self.names[other]
        return max(map(len, pair)) - len(os.path.commonprefix(pair))

    def _draws(self, ranks: list[int], weights: np.ndarray, count: int = _CHOICES) -> list[int]:
        return [self.ids[rank] for rank in self._random.choices(ranks, weights.tolist(), k=count)]
