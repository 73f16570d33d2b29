"""Fakes with the errors that people make, or with junk, whose wrong words are marked."""

import enum
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.nn.corruption import Corruption, pick, shuffle
from fakesent_tf.scoring.edit_tables import Choices, EditTables, aptness_to_garble

RIGHT, ERROR, JUNK = range(3)  # A word's marks.


class Edit(enum.IntEnum):
    """What can happen to one word."""

    FORM, SMALL_WORD, MISSPELLING, GARBLING = range(4)  # These four take its choices in a table.
    SUBSTITUTE, LOSS, ADDITION, SCRAP, SWAP = range(4, 9)


class Fault(enum.IntEnum):
    """What is wrong with a whole fake."""

    EDITS, SCRAMBLE, CUT_OFF, JUNK = range(4)


EDIT_SHARES = {
    Edit.FORM: 16,
    Edit.SMALL_WORD: 17,
    Edit.MISSPELLING: 14,
    Edit.GARBLING: 4,
    Edit.SUBSTITUTE: 5,
    Edit.LOSS: 22,
    Edit.ADDITION: 14,
    Edit.SCRAP: 2,
    Edit.SWAP: 9,
}
FAULT_SHARES = {Fault.EDITS: 75, Fault.SCRAMBLE: 3, Fault.CUT_OFF: 15, Fault.JUNK: 7}
_FURTHER_EDITS = 0.1  # The share of the words that are edited, beside the one that always is.
_OFTEN_LOST = 60  # The commonest words are the ones that get lost or added.


class Marked(NamedTuple):
    """Rows [batch, time] of word ids, among which 0 is no word, and each word's mark."""

    words: tf.Tensor
    marks: tf.Tensor


class _Variants:
    """A table of choices, in the graph. A word that has none stays as it is."""

    def __init__(self, choices: Choices, words: int) -> None:
        rows = [choices.get(word, [word]) for word in range(words)]
        sizes = np.array([len(row) for row in rows], np.int32)
        self._sizes = tf.constant(sizes)
        self._starts = tf.constant(np.cumsum(sizes) - sizes, tf.int32)
        self._choices = tf.constant(np.fromiter(itertools.chain.from_iterable(rows), np.int32))

    def __call__(self, words: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
        places = tf.gather(self._starts, words) + draws % tf.gather(self._sizes, words)
        return tf.gather(self._choices, places)


class LikelyEdits:
    """Makes a fake of each row of word ids. `focus` are the words to edit most."""

    def __init__(self, tables: EditTables, focus: Sequence[int] = ()) -> None:
        counts = tables.counts
        self._plain = Corruption(shuffle, counts, focus)
        by_edit = tables.forms, tables.near_small_words, tables.misspellings, tables.garbled
        self._listed = [_Variants(choices, len(counts)) for choices in by_edit]
        self._stumps = _Variants(tables.stumps, len(counts))
        self._scraps, self._lines = tf.constant(tables.scraps), tf.constant(tables.lines)

        small = np.zeros(len(counts))  # How apt each word is to be lost.
        commonest = np.argsort(-counts, kind="stable")[:_OFTEN_LOST]
        small[commonest] = np.sqrt(counts[commonest] / counts.max())
        self._added = tf.constant(np.cumsum(small * counts) / (small @ counts), tf.float32)
        self._rates = tf.constant(_rates(tables, by_edit, small), tf.float32)

    def __call__(self, words: tf.Tensor, seed: tf.Tensor) -> Marked:
        """Ids [batch, time] to their fakes [batch, 2 * time]. A row too short may be unchanged."""
        seeds = tf.unstack(tf.random.split(seed, 5))
        shares = tf.tile([[FAULT_SHARES[fault] for fault in Fault]], [tf.shape(words)[0], 1])
        fakes = {
            Fault.EDITS: self._edited(words, seeds[0]),
            Fault.SCRAMBLE: _scrambled(words, seeds[1]),
            Fault.CUT_OFF: self._cut_off(words, seeds[2]),
            Fault.JUNK: self._junk(words, seeds[3]),
        }
        faults, width = pick(shares, seeds[4])[:, 0], 2 * tf.shape(words)[1]

        def chosen(*kinds: tf.Tensor) -> tf.Tensor:
            padded = [tf.pad(kind, [[0, 0], [0, width - tf.shape(kind)[1]]]) for kind in kinds]
            return tf.gather(tf.stack(padded, axis=1), faults, batch_dims=1)

        return tf.nest.map_structure(chosen, *(fakes[fault] for fault in Fault))

    def _edited(self, words: tf.Tensor, seed: tf.Tensor) -> Marked:
        """Each word has two places: one for a word added before it, and its own."""
        seeds = tf.unstack(tf.random.split(seed, 5))
        edits = self._plan(words, seeds[0])
        own, draws = words, _draws(words, seeds[1])
        for edit, variants in enumerate(self._listed):
            own = tf.where(edits == edit, variants(words, draws), own)
        own = tf.where(edits == int(Edit.SUBSTITUTE), self._plain.substitutes(words, seeds[2]), own)
        own = tf.where(edits == int(Edit.LOSS), 0, own)
        own = tf.where(edits == int(Edit.SWAP), _next(words), own)
        own = tf.where(_previous(edits == int(Edit.SWAP)), _previous(words), own)
        wrong = (own != words) | _previous(edits == int(Edit.LOSS))

        uniform = tf.random.stateless_uniform([tf.size(words)], seeds[3])
        small = tf.reshape(tf.searchsorted(self._added, uniform, "right"), tf.shape(words))
        small = tf.minimum(small, tf.size(self._added) - 1)
        added = tf.where(edits == int(Edit.ADDITION), small, 0)
        added = tf.where(edits == int(Edit.SCRAP), _any_of(self._scraps, draws), added)
        marks = tf.where(edits == int(Edit.GARBLING), JUNK, tf.where(wrong, ERROR, RIGHT))
        of_added = tf.where(edits == int(Edit.SCRAP), JUNK, ERROR)
        words = _interleaved(added, own)
        return Marked(words, tf.where(words > 0, _interleaved(of_added, marks), RIGHT))

    def _plan(self, words: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Each word's `Edit`, or -1 [batch, time]. No two neighbours both have one."""
        seeds = tf.unstack(tf.random.split(seed, 3))
        rates = tf.gather(self._rates, words)
        # A lost word's mark goes to the next one, and a swap needs that one too.
        needs_next = [edit in (Edit.LOSS, Edit.SWAP) for edit in Edit]
        has_next = (_next(words) > 0) & (_next(words) != words)
        rates = tf.where(needs_next & ~has_next[..., None], 0.0, rates)
        weights = tf.reduce_sum(rates, axis=2) * tf.cast(self._plain.weights(words), tf.float32)
        is_first = tf.range(tf.shape(words)[1]) == pick(weights, seeds[0])
        probabilities = _FURTHER_EDITS * tf.reduce_sum(rates, axis=2)
        further = tf.random.stateless_uniform(tf.shape(words), seeds[1]) < probabilities
        further &= ~(_previous(further | is_first) | _next(is_first))
        edits = tf.reshape(pick(tf.reshape(rates, [-1, len(Edit)]), seeds[2]), tf.shape(words))
        return tf.where((is_first | further) & (words > 0), edits, -1)

    def _cut_off(self, words: tf.Tensor, seed: tf.Tensor) -> Marked:
        """Two words or more go, since a lost stop alone is no fault. The last one left is junk."""
        seeds = tf.unstack(tf.random.split(seed, 3))
        places, can_end = tf.range(tf.shape(words)[1]), _next(_next(words)) > 0
        last = pick(can_end, seeds[0])
        last = tf.where(tf.reduce_any(can_end, axis=1, keepdims=True), last, tf.size(places))
        is_stump = (places == last) & (_draws(words, seeds[1]) % 3 == 0)
        words = tf.where(is_stump, self._stumps(words, _draws(words, seeds[2])), words)
        return Marked(tf.where(places > last, 0, words), tf.where(places == last, JUNK, RIGHT))

    def _junk(self, words: tf.Tensor, seed: tf.Tensor) -> Marked:
        draws = _draws(words[:, :1], seed)
        return Marked(_any_of(self._lines, draws), tf.fill(tf.shape(draws), JUNK))


def _rates(tables: EditTables, listed: Sequence[Choices], small: np.ndarray) -> np.ndarray:
    """How apt each word is to each edit [words, edits]. Over the corpus, they give the shares."""
    counts = tables.counts
    rates = np.ones((len(counts), len(Edit)))
    for edit, choices in enumerate(listed):
        rates[:, edit] = np.isin(np.arange(len(counts)), list(choices))
    # People slip most on the commonest small words, and misspell long words most.
    rates[:, Edit.SMALL_WORD] *= (counts / counts.max()) ** 0.25
    rates[:, Edit.MISSPELLING] *= np.array([min(len(name), 10) for name in tables.names]) ** 2
    rates[:, Edit.GARBLING] *= [aptness_to_garble(name) for name in tables.names]
    rates[:, Edit.LOSS] = small + 0.02
    rates[0] = 0
    means = counts @ rates / counts.sum()
    shares = np.array([EDIT_SHARES[edit] for edit in Edit]) / sum(EDIT_SHARES.values())
    # An edit that suits few words gets less than its share, so that it doesn't swamp them.
    return rates * shares / np.maximum(means, 0.02 * rates.max(axis=0) + 1e-9)


def _scrambled(words: tf.Tensor, seed: tf.Tensor) -> Marked:
    """Marks each word that has moved and no longer follows the same word."""
    keys = tf.where(words > 0, tf.random.stateless_uniform(tf.shape(words), seed), 1.0)
    order = tf.argsort(keys, stable=True)
    moved, before = (tf.gather(rows, order, batch_dims=1) for rows in (words, _previous(words)))
    return Marked(moved, tf.where((moved != words) & (_previous(moved) != before), JUNK, RIGHT))


def _draws(words: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    return tf.random.stateless_uniform(tf.shape(words), seed, 0, 2**31 - 1, tf.int32)


def _any_of(words: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    return tf.gather(words, draws % tf.size(words))


def _previous(rows: tf.Tensor) -> tf.Tensor:
    return tf.pad(rows, [[0, 0], [1, 0]])[:, :-1]


def _next(rows: tf.Tensor) -> tf.Tensor:
    return tf.pad(rows, [[0, 0], [0, 1]])[:, 1:]


def _interleaved(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.stack([first, second], axis=2), [tf.shape(first)[0], -1])
