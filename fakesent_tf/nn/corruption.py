"""Ways to make a fake of a sentence, on a whole batch at once.

An edit takes word ids [batch, time] that end in at least one column of padding (0), a weight for
each word, and a stateless seed. It returns the place in the source of each word of the fake
[batch, time], padded with -1. Place `time + i` stands for a substitute for word `i`. A sentence
that an edit can't change comes back as it was.
"""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import tensorflow as tf

from fakesent_tf.core.arrays import batched
from fakesent_tf.nn.text.tokenizer import detokenize, split_words

Edit = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
FOCUS_WEIGHT = 50  # One focus word among twenty takes about three quarters of the edits.
_NEAREST_RANKS = 10  # A substitute's rank by frequency is within this many, or within a tenth.
_LONGEST_TEXT = 1_000  # words


def drop(words: tf.Tensor, weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Leaves out one word."""
    places, lengths = _places(words), _lengths(words)
    dropped = tf.where(lengths > 1, pick(weights, seed), lengths)
    places += tf.cast(places >= dropped, tf.int32)
    return tf.where(places < lengths, places, -1)


def shuffle(words: tf.Tensor, weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Swaps two different words. With even weights, each such pair is as likely as any other."""
    first_seed, second_seed = tf.unstack(tf.random.split(seed))
    first = pick(weights * (_lengths(words) - _repeats(words)), first_seed)
    differs = tf.cast(words != tf.gather(words, first, batch_dims=1), tf.int32)
    return _swapped(words, first, pick(tf.sign(words) * differs, second_seed))


def swap_adjacent(words: tf.Tensor, weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Swaps a word with a different one that follows it."""
    possible = (words[:, 1:] > 0) & (words[:, 1:] != words[:, :-1])
    first = pick(tf.where(possible, tf.maximum(weights[:, 1:], weights[:, :-1]), 0), seed)
    return _swapped(words, first, tf.where(tf.reduce_any(possible, 1, True), first + 1, first))


def replace(words: tf.Tensor, weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Puts a word's substitute in its place."""
    places = _places(words)
    places = tf.where(places == pick(weights, seed), places + tf.size(places), places)
    return tf.where(words > 0, places, -1)


def insert(words: tf.Tensor, weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Puts the substitute of any word before a word, so new words are as common as real ones."""
    places, lengths = _places(words), _lengths(words)
    gap_seed, word_seed = tf.unstack(tf.random.split(seed))
    gap, new = pick(weights, gap_seed), tf.size(places) + pick(tf.sign(words), word_seed)
    moved = tf.where(places == gap, new, places - tf.cast(places > gap, tf.int32))
    return tf.where(places < lengths + tf.sign(lengths), moved, -1)


def mixed(words: tf.Tensor, weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """Any one of the five. A fake is as often longer as shorter, so length tells nothing."""
    edits = drop, shuffle, swap_adjacent, replace, insert
    choice_seed, *seeds = tf.unstack(tf.random.split(seed, 1 + len(edits)))
    fakes = [edit(words, weights, seed) for edit, seed in zip(edits, seeds, strict=True)]
    choice = tf.random.stateless_uniform(tf.shape(words)[:1], choice_seed, 0, len(edits), tf.int32)
    return tf.gather(tf.stack(fakes, axis=1), choice, batch_dims=1)


EDITS: dict[str, Edit] = {"drop": drop, "shuffle": shuffle, "mixed": mixed}


class Corruption:
    """An edit on the words of one corpus. `counts` has an entry for each word id."""

    def __init__(self, edit: Edit, counts: np.ndarray, focus: Sequence[int] = ()) -> None:
        self._edit = edit
        by_rank = 1 + np.argsort(-counts[1:], kind="stable")
        self._by_rank = tf.constant(by_rank, tf.int32)
        self._ranks = tf.constant([0, *np.argsort(by_rank)], tf.int32)
        weights = np.where(np.isin(np.arange(len(counts)), focus), FOCUS_WEIGHT, 1)
        self._weights = tf.constant([0, *weights[1:]], tf.int32)

    def __call__(self, words: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Word ids [batch, time] to those of their fakes [batch, time + 1]."""
        choices, places = self.plan(words, seed)
        return tf.where(places >= 0, tf.gather(choices, tf.maximum(places, 0), batch_dims=1), 0)

    def plan(self, words: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The words and then their substitutes [batch, 2 * (time + 1)], and the edit's places."""
        words = tf.pad(words, [[0, 0], [0, 1]])
        substitutes = self.substitutes(words, tf.random.fold_in(seed, 1))
        places = self._edit(words, self.weights(words), seed)
        return tf.concat([words, substitutes], axis=1), places

    def weights(self, words: tf.Tensor) -> tf.Tensor:
        """How apt each word is to be edited."""
        return tf.gather(self._weights, words)

    def substitutes(self, words: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """Another word for each, of like frequency so that a rare word doesn't give a fake away."""
        ranks, last = tf.gather(self._ranks, words), tf.size(self._by_rank) - 1
        reach = tf.maximum(_NEAREST_RANKS, ranks // 10)
        low, high = tf.maximum(ranks - reach, 0), tf.minimum(ranks + reach, last)
        draws = tf.random.stateless_uniform(tf.shape(words), seed, 0, 2**31 - 1, tf.int32)
        others = low + draws % tf.maximum(high - low, 1)
        others += tf.cast(others >= ranks, tf.int32)
        return tf.gather(self._by_rank, tf.minimum(others, last))


def corrupt_texts(
    sentences: Sequence[str], kind: str, seed: int, focus: Collection[str] = ()
) -> list[str]:
    """A fake of each sentence as text, or "" where there can be none. `focus` is in lower case."""
    fakes = []
    for number, batch in enumerate(batched(sentences, 1_000)):
        words = split_words(tf.constant(batch), False, _LONGEST_TEXT)[:, :_LONGEST_TEXT]
        # The empty string takes id 0, which is padding. With the stop, there is always a word.
        lowered = tf.concat([["", "."], tf.strings.lower(words.values, "utf-8")], axis=0)
        names, ids, counts = tf.unique_with_counts(lowered)
        padded = tf.pad(words.with_values(ids[2:]).to_tensor(), [[0, 0], [0, 1]])
        chosen = [word for word, name in enumerate(names.numpy()) if name.decode() in focus]
        corruption = Corruption(EDITS[kind], counts.numpy(), chosen)
        choices, orders = corruption.plan(padded, tf.constant([seed, number], tf.int64))
        rows = zip(words.to_list(), tf.gather(names, choices).numpy(), orders.numpy(), strict=True)
        for source, lowercase, order in rows:
            cased = [*source, *lowercase[len(source) :]]
            fake = [cased[place] for place in order if place >= 0]
            fakes.append(detokenize(map(bytes.decode, fake)) if fake != source else "")
    return fakes


def _places(words: tf.Tensor) -> tf.Tensor:
    return tf.range(tf.shape(words)[1])


def _lengths(words: tf.Tensor) -> tf.Tensor:
    return tf.math.count_nonzero(words, axis=1, keepdims=True, dtype=tf.int32)


def _swapped(words: tf.Tensor, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    places = _places(words)
    places = tf.where(places == first, second, tf.where(places == second, first, places))
    return tf.where(words > 0, places, -1)


def pick(weights: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """A place [batch, 1] in each row, drawn in proportion to `weights`; 0 if they are all zero."""
    totals = tf.cumsum(tf.cast(weights, tf.float64), axis=1)
    draws = tf.random.stateless_uniform(tf.shape(totals[:, -1:]), seed, dtype=tf.float64)
    return tf.argmax(totals > draws * totals[:, -1:], axis=1, output_type=tf.int32)[:, None]


def _repeats(words: tf.Tensor) -> tf.Tensor:
    """How often each word occurs in its row [batch, time]."""
    rows = tf.range(tf.shape(words, tf.int64)[0])[:, None]
    keys = tf.reshape(rows * 2**32 + tf.cast(words, tf.int64), [-1])
    _, places, counts = tf.unique_with_counts(keys)
    return tf.reshape(tf.gather(counts, places), tf.shape(words))
