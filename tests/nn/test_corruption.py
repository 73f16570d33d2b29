from collections import Counter
from itertools import combinations

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from fakesent_tf.nn.corruption import (
    FOCUS_WEIGHT,
    Corruption,
    corrupt_texts,
    drop,
    insert,
    mixed,
    replace,
    shuffle,
    swap_adjacent,
)

BATCHES = st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=9), min_size=1, max_size=6)
SEEDS = st.integers(0, 2**40)
COUNTS = np.arange(20)


def fakes(rows, edit, seed=0, counts=COUNTS, focus=()):
    width = max(map(len, rows))
    words = tf.constant([row + [0] * (width - len(row)) for row in rows])
    result = Corruption(edit, counts, focus)(words, tf.constant([seed, 1], tf.int64)).numpy()
    return [np.trim_zeros(row, "b").tolist() for row in result]


@given(BATCHES, SEEDS)
def test_drop_removes_one_word(rows, seed):
    for row, fake in zip(rows, fakes(rows, drop, seed), strict=True):
        assert fake in ([row[:i] + row[i + 1 :] for i in range(len(row))] if row[1:] else [row])


@given(BATCHES, SEEDS)
def test_shuffle_swaps_two_different_words(rows, seed):
    for row, fake in zip(rows, fakes(rows, shuffle, seed), strict=True):
        assert sorted(fake) == sorted(row)
        assert sum(np.not_equal(fake, row)) == (2 if len(set(row)) > 1 else 0)


@given(BATCHES, SEEDS)
def test_adjacent_words_are_swapped_only_if_they_differ(rows, seed):
    for row, fake in zip(rows, fakes(rows, swap_adjacent, seed), strict=True):
        swaps = [[*row[:i], row[i + 1], row[i], *row[i + 2 :]] for i in range(len(row) - 1)]
        assert fake in ([swap for swap in swaps if swap != row] or [row])


@given(BATCHES, SEEDS)
def test_replace_changes_one_word(rows, seed):
    for row, fake in zip(rows, fakes(rows, replace, seed), strict=True):
        assert sum(np.not_equal(fake, row)) == 1 and 0 not in fake


@given(BATCHES, SEEDS)
def test_insert_adds_one_word_and_never_after_the_last(rows, seed):
    for row, fake in zip(rows, fakes(rows, insert, seed), strict=True):
        assert row in [fake[:i] + fake[i + 1 :] for i in range(len(row))] and 0 not in fake


def test_substitutes_are_of_like_frequency():
    counts = np.array([0, *np.random.default_rng(0).permutation(1000)])  # A count is 999 - rank.
    for rank, ranks in (0, range(1, 11)), (500, range(450, 551)), (999, range(900, 999)):
        word = 1 + counts[1:].tolist().index(999 - rank)
        made = fakes([[word]] * 3000, replace, counts=counts)
        assert {999 - counts[fake] for (fake,) in made} == set(ranks) - {rank}


def test_mixed_fakes_are_of_every_kind_and_no_longer_on_average():
    row = list(range(1, 20))

    def kind(fake):
        if len(fake) != len(row):
            return len(fake)
        changed = np.flatnonzero(np.not_equal(fake, row))
        return "replaced" if len(changed) == 1 else ("adjacent", "far")[int(np.ptp(changed) > 1)]

    counts = Counter(map(kind, fakes([row] * 5000, mixed)))
    near = 1000 * 2 / 19  # The share of all pairs that happen to be adjacent.
    expected = {18: 1000, 20: 1000, "replaced": 1000, "adjacent": 1000 + near, "far": 1000 - near}
    assert chisquare([counts[name] for name in expected], list(expected.values())).pvalue > 1e-4


@pytest.mark.parametrize("edit", [drop, shuffle, swap_adjacent, replace, insert])
def test_focus_words_take_most_edits(edit):
    row = list(range(1, 20))
    made = fakes([row] * 2000, edit, focus=[7])
    touched = np.mean([f"{fake}".count(" 6, 7, 8,") == 0 for fake in made])
    assert touched > FOCUS_WEIGHT / (FOCUS_WEIGHT + 18) - 0.05 and touched < 1


def test_dropped_places_are_even():
    made = fakes([[1, 2, 3, 4, 5]] * 5000 + [[1] * 9], drop)[:-1]
    counts = Counter(15 - sum(fake) for fake in made)
    assert len(counts) == 5 and chisquare(list(counts.values())).pvalue > 1e-4


def test_swapped_pairs_are_even_when_words_repeat():
    row = [1, 1, 1, 2, 3]
    made = fakes([row] * 7000 + [[1] * 9], shuffle)[:-1]
    counts = Counter(tuple(np.flatnonzero(np.not_equal(fake, row))) for fake in made)
    assert set(counts) == {(i, j) for i, j in combinations(range(5), 2) if row[i] != row[j]}
    assert chisquare(list(counts.values())).pvalue > 1e-4


@pytest.mark.parametrize("corruption", [drop, shuffle, swap_adjacent, replace, insert, mixed])
def test_the_seed_alone_decides(corruption):
    rows = [list(range(1, 20))] * 10
    assert fakes(rows, corruption, 1) == fakes(rows, corruption, 1) != fakes(rows, corruption, 2)


def test_fakes_as_text():
    texts = ["Don't go", "Ha ha", "One", ""]
    assert corrupt_texts(texts, "shuffle", 0) == ["go Don't", "", "", ""]
    assert corrupt_texts(texts, "drop", 0)[0] in ("Don't", "go")


def test_mixed_fakes_as_text_keep_the_case_and_borrow_from_other_sentences():
    made = corrupt_texts(["Anna met Bo", "in Rome"] * 200, "mixed", 0)[::2]
    assert {"Anna Bo", "met Anna Bo", "Anna rome Bo", "Anna in met Bo"} <= set(made)
    assert corrupt_texts(["", ""], "mixed", 0) == ["", ""]
