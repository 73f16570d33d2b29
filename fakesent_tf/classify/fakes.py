"""Made-up texts for the teachers to label, so that a student sees more than the table's rows.

The idea is from Tang et al. (2019), "Distilling Task-Specific Knowledge from BERT into Simple
Neural Networks".
"""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from fakesent_tf.core.arrays import batched, unit_length
from fakesent_tf.nn.corruption import corrupt_texts
from fakesent_tf.nn.text.tokenizer import detokenize, split_words
from fakesent_tf.tables.reading import corpus_files

LONGEST = 64  # Words. A fake of a longer row is made from a part of it.
_JOINS, _SPANS, _SPLICES = 0.35, 0.2, 0.1  # The other fakes begin as whole rows.
_CORRUPTED = 0.15
_REPLACED, _DROPPED = (0.1, 0.2, 0.3), (0.0, 0.1)  # Each fake takes one of each of these rates.
_NEAR_WORDS, _COMMONEST_WORDS = 12, 8_000
_MOST_WORDS = 2_000  # Of a row.
_PARAGRAPHS = 4_000
_MOST_DECOYS, _DECOY_PASSAGE = 0.25, 50  # Each passage of this many tokens has a rate of its own.


def make_fakes(
    texts: list[str], count: int, tokens: Sequence[str], table: np.ndarray, seed: int
) -> list[str]:
    """Spans, splices and corruptions of the texts, with some words dropped or replaced.

    Args:
      texts: The real rows.
      count: How many fakes to make.
      tokens: Those that may replace a word which is near them in `table`.
      table: Their vectors [tokens, size]. With a size of 0, no word is replaced.
      seed: The same seed gives the same fakes.
    """
    rows, chance = _words(texts[: max(count, 1)]), random.Random(seed)
    near, places = _near_words(rows, tokens, table), _places(rows)
    fakes = []
    for number in range(count if rows else 0):
        words, kind = _window(rows[number % len(rows)], chance), chance.random()
        if kind < _JOINS:  # With no noise, most of these read as real texts do.
            fakes.append(detokenize(_joined(words, rows, places, chance)))
            continue
        if kind < _JOINS + _SPANS:
            words = _span(words, chance.randint(min(2, len(words)), len(words)), chance)
        elif kind < _JOINS + _SPANS + _SPLICES:
            other = _window(chance.choice(rows), chance)
            words = words[: chance.randint(1, len(words))] + other[chance.randrange(len(other)) :]
        fakes.append(detokenize(_with_noise(words, near, chance)))
    chosen = chance.sample(range(len(fakes)), int(_CORRUPTED * len(fakes)))
    corrupted = corrupt_texts([fakes[number] for number in chosen], "mixed", seed)
    for number, text in zip(chosen, corrupted, strict=True):
        fakes[number] = text or fakes[number]
    return fakes


def unrelated_prose(tokens: Sequence[str], seed: int) -> list[str]:
    """Paragraphs from the speeches of the default corpus, in which some words become `tokens`.

    The speeches alone would teach a student to ignore only a politician's words.
    """
    chance, words = random.Random(seed), [token for token in tokens if token.isalpha()]
    speeches = sorted(map(Path, corpus_files([])))[-80:]  # The latest have today's language.
    lines = [line for path in speeches for line in path.read_text("utf-8").splitlines() if line]
    paragraphs = []
    for line in chance.sample(lines, min(_PARAGRAPHS, len(lines))):
        rate = chance.choice((0.0, 0.2, 0.5)) if words else 0.0
        mixed = [chance.choice(words) if chance.random() < rate else x for x in line.split()]
        paragraphs.append(" ".join(mixed))
    return paragraphs


def with_decoys(
    prose: np.ndarray, rows: list[np.ndarray], random: np.random.Generator
) -> np.ndarray:
    """Token ids of prose, with some of the rows' tokens among them.

    A footer shares words with the requests, and a student must learn that those alone say nothing.
    """
    passages = np.arange(len(prose)) // _DECOY_PASSAGE
    rates = random.uniform(0, _MOST_DECOYS, passages[-1] + 1)[passages]
    weights = np.sqrt(np.bincount(np.concatenate(rows)))
    decoys = random.choice(len(weights), len(prose), p=weights / weights.sum())
    return np.where(random.random(len(prose)) < rates, decoys.astype(prose.dtype), prose)


def wrapped(ids: np.ndarray, prose: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A row's token ids between two runs of `prose`, as a request stands in an email."""
    lengths = np.minimum(random.exponential((20, 30)), 150).astype(int)
    starts = random.integers(len(prose), size=2)
    before, after = (prose[start : start + n] for start, n in zip(starts, lengths, strict=True))
    return np.concatenate([before, ids, after])


def _words(texts: list[str]) -> list[list[str]]:
    parts = (split_words(tf.constant(some), False, _MOST_WORDS) for some in batched(texts, 2_000))
    return [[word.decode() for word in row] for part in parts for row in part.to_list() if row]


def _window(words: list[str], chance: random.Random) -> list[str]:
    return words if len(words) <= LONGEST else _span(words, LONGEST, chance)


def _span(words: list[str], length: int, chance: random.Random) -> list[str]:
    start = chance.randint(0, len(words) - length)
    return words[start : start + length]


def _places(rows: list[list[str]]) -> dict[str, list[tuple[int, int]]]:
    """Each word's rows, and its place in each."""
    places = defaultdict(list)
    for number, row in enumerate(rows):
        for place, word in enumerate(row):
            places[word].append((number, place))
    return places


def _joined(
    words: list[str],
    rows: list[list[str]],
    places: Mapping[str, list[tuple[int, int]]],
    chance: random.Random,
) -> list[str]:
    """The start of a row and the end of another, which meet at a word that they share."""
    shared = [place for place, word in enumerate(words[:-1]) if place and len(places[word]) > 1]
    if not shared:
        return words
    cut = chance.choice(shared)
    row, place = chance.choice(places[words[cut]])
    return (words[:cut] + rows[row][place : place + LONGEST])[:LONGEST]


def _with_noise(
    words: list[str], near: Mapping[str, list[str]], chance: random.Random
) -> list[str]:
    replaced, dropped = chance.choice(_REPLACED), chance.choice(_DROPPED)
    noisy = []
    for word in words:
        draw = chance.random()
        if draw < replaced:
            noisy.append(chance.choice(near.get(word.lower(), [word])))
        elif draw >= replaced + dropped:
            noisy.append(word)
    return noisy or words


def _near_words(
    rows: list[list[str]], tokens: Sequence[str], table: np.ndarray
) -> dict[str, list[str]]:
    places = {token: place for place, token in enumerate(tokens) if token.isalpha()}
    if not table.shape[1] or len(places) <= _NEAR_WORDS + 1:
        return {}
    counts = Counter(word.lower() for row in rows for word in row)
    common = [word for word, _ in counts.most_common() if word in places][:_COMMONEST_WORDS]
    words, vectors = list(places), unit_length(table[list(places.values())])
    near = {}
    for some in batched(common, 500):
        cosines = table[[places[word] for word in some]] @ vectors.T
        nearest = np.argpartition(-cosines, _NEAR_WORDS, axis=1)[:, : _NEAR_WORDS + 1]
        for word, found in zip(some, nearest, strict=True):
            near[word] = [words[place] for place in np.sort(found) if words[place] != word]
    return near
