"""Fakes whose wrong words are marked, on a made-up language."""

import itertools
import re
import string
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.nn.objective import Batch
from fakesent_tf.nn.text.tokenizer import Tokenizer
from fakesent_tf.scoring import likely_edits
from fakesent_tf.scoring.edit_tables import make_tables
from fakesent_tf.scoring.likely_edits import ERROR, JUNK, RIGHT, Edit, Fault, LikelyEdits
from fakesent_tf.scoring.marked import MARKED_IDS, MARKS, MarkedRows

NAMES = ["", "ka", "mo", "talo", "talot", "talvi", "vene", "veneen", "sininen", "."]
COUNTS = np.array([0, 900, 500, 50, 40, 30, 20, 20, 10, 400])
SIGNS = string.ascii_lowercase + string.digits + string.punctuation.replace(".", "")
TOKENS = [*SPECIAL_TOKENS, *NAMES[1:], *SIGNS, *(f"##{sign}" for sign in SIGNS)]
ROW = [1, 3, 8, 2, 6, 5, 9]


@pytest.fixture(scope="module")
def tables():
    vectors = np.random.default_rng(0).normal(size=(len(TOKENS), 50))
    for word, form in ("talo", "talot"), ("vene", "veneen"), ("talo", "sininen"):
        vectors[TOKENS.index(form)] += 2 * vectors[TOKENS.index(word)]
    options = {"lowercase": True, "subwords": True, "strip_accents": True, "max_tokens": 50}
    tokenizer = Tokenizer(TOKENS, **options)
    return make_tables(tokenizer(tf.constant(NAMES)), COUNTS, TOKENS, vectors, tokenizer, 0)


def spelled(tables, words):
    rows = tf.gather(tables.spellings, words).to_list()
    return ["".join(TOKENS[token].removeprefix("##") for token in row) for row in rows]


def fakes(tables, rows, seed=0, focus=()):
    """Each as its (word, mark)."""
    words = tf.ragged.constant(rows).to_tensor()
    made = LikelyEdits(tables, focus)(words, tf.constant([seed, 0], tf.int64))
    both = zip(made.words.numpy().tolist(), made.marks.numpy().tolist(), strict=True)
    return [[pair for pair in zip(*row, strict=True) if pair[0]] for row in both]


@pytest.fixture
def only(monkeypatch):
    def choose(fault, edit=Edit.FORM):
        shares = {other: int(other is fault) for other in Fault}
        monkeypatch.setattr(likely_edits, "FAULT_SHARES", shares)
        monkeypatch.setattr(likely_edits, "EDIT_SHARES", {e: int(e is edit) for e in Edit})
        monkeypatch.setattr(likely_edits, "_FURTHER_EDITS", 0.0)

    return choose


def test_a_form_shares_a_stem_and_has_a_near_vector(tables):
    forms = {NAMES[word]: set(spelled(tables, others)) for word, others in tables.forms.items()}
    assert forms == {"talo": {"talot"}, "talot": {"talo"}, "vene": {"veneen"}, "veneen": {"vene"}}


def test_a_misspelling_is_one_slip_away(tables):
    assert {NAMES[word] for word in tables.misspellings} == set(NAMES[3:-1])
    for word, variants in tables.misspellings.items():
        for variant in spelled(tables, variants):
            right, wrong = Counter(NAMES[word]), Counter(variant)
            assert (
                variant != NAMES[word] and (right - wrong).total() <= 1 >= (wrong - right).total()
            )


def test_junk_has_markup_menus_and_the_corpuss_letters_at_random(tables):
    lines = spelled(tables, tables.lines)
    assert any("</" in line for line in lines) and any(re.match(r"\w+\|\w+\|", x) for x in lines)
    strange = [
        line for line in lines if line.isalpha() and not re.search("|".join(NAMES[1:-1]), line)
    ]
    assert np.mean([set(line) <= set("".join(NAMES)) for line in strange]) > 0.5


@pytest.mark.parametrize("names", [["", "世", "界", "。"], ["", "unknown"]], ids=["han", "unknown"])
def test_a_corpus_with_nothing_to_misspell_still_has_fakes(names):
    tokens = [*SPECIAL_TOKENS, *"世界。"]
    tokenizer = Tokenizer(tokens, lowercase=True, subwords=False, strip_accents=False, max_tokens=9)
    spellings, vectors = tokenizer(tf.constant(names)), np.zeros((len(tokens), 3))
    tables = make_tables(spellings, np.arange(len(names)), tokens, vectors, tokenizer, 0)
    assert not tables.misspellings
    assert any(mark for fake in fakes(tables, [[1]] * 20) for _, mark in fake)


def one_edit_away(edit, tables):
    """Every fake of ROW that this edit can make, worked out apart from the graph."""
    listed = tables.forms, tables.near_small_words, tables.misspellings, tables.garbled
    mark = JUNK if edit in (Edit.GARBLING, Edit.SCRAP) else ERROR
    right = [(word, RIGHT) for word in ROW]
    for place, word in enumerate(ROW):
        before, after, following = right[:place], right[place + 1 :], ROW[place + 1 : place + 2]
        if edit <= Edit.SUBSTITUTE:
            others = listed[edit].get(word, []) if edit < len(listed) else {*range(1, 10)} - {word}
            yield from ([*before, (other, mark), *after] for other in others)
        elif edit in (Edit.ADDITION, Edit.SCRAP):
            added = tables.scraps if edit is Edit.SCRAP else range(1, 10)
            yield from ([*before, (other, mark), *right[place:]] for other in added)
        elif following:
            moved = [(word, mark)] if edit is Edit.SWAP else []
            yield [*before, (following[0], mark), *moved, *after[1:]]


@pytest.mark.parametrize("edit", Edit, ids=lambda edit: edit.name)
def test_each_edit_marks_what_it_changed(tables, only, edit):
    only(Fault.EDITS, edit)
    made = {*map(tuple, fakes(tables, [ROW] * 60 + [ROW * 2])[:-1])}
    assert len(made) > 1 and made <= {*map(tuple, one_edit_away(edit, tables))}


def test_a_cut_loses_two_words_or_more_and_marks_the_last_one_left(tables, only):
    only(Fault.CUT_OFF)
    *made, short = fakes(tables, [ROW] * 100 + [[1, 9]])
    right = [(word, RIGHT) for word in ROW]
    assert {len(fake) for fake in made} == {1, 2, 3, 4, 5}
    for *kept, (last, wrong) in made:
        assert kept == right[: len(kept)] and wrong == JUNK
        assert NAMES[ROW[len(kept)]].startswith(*spelled(tables, [last]))
    assert {fake[-1][0] in ROW for fake in made} == {True, False}
    assert short == [(1, RIGHT), (9, RIGHT)]


def test_a_scrambled_word_is_right_if_it_stayed_or_follows_the_same_word(tables, only):
    only(Fault.SCRAMBLE)
    pairs = {*itertools.pairwise([0, *ROW])}
    for fake in fakes(tables, [ROW] * 50 + [ROW * 2])[:-1]:
        words = [word for word, _ in fake]
        assert sorted(words) == sorted(ROW)
        for (word, wrong), old, before in zip(fake, ROW, [0, *words], strict=False):
            assert wrong == JUNK * (word != old and (before, word) not in pairs)


def test_the_words_that_are_not_marked_are_the_sources_in_its_order(tables, monkeypatch):
    monkeypatch.setitem(likely_edits.FAULT_SHARES, Fault.SCRAMBLE, 0)
    made = fakes(tables, [ROW * 3] * 400)
    for fake in made:
        source = iter(ROW * 3)
        assert all(word in source for word, wrong in fake if not wrong)
    counts = Counter(sum(wrong != RIGHT for _, wrong in fake) for fake in made)
    assert counts[0] == 0 and counts[1] > 50 and counts[4] > 10


def test_focus_words_take_most_edits(tables, only):
    only(Fault.EDITS, Edit.SUBSTITUTE)
    assert np.mean([fake[2][1] for fake in fakes(tables, [ROW] * 200, focus=[8])]) > 0.8


def test_the_seed_alone_decides(tables):
    assert fakes(tables, [ROW] * 9, 1) == fakes(tables, [ROW] * 9, 1) != fakes(tables, [ROW] * 9, 2)


def test_every_token_has_its_words_mark_and_sentences_are_joined_only_after_a_stop(
    tables, only, monkeypatch
):
    only(Fault.EDITS, Edit.MISSPELLING)
    monkeypatch.setattr("fakesent_tf.scoring.marked._JOINED", (1, 2))
    monkeypatch.setattr("fakesent_tf.scoring.marked._SMILEY_SHARE", 0.0)
    rows, words = MarkedRows(tables, []), tf.constant([[[1, 8, 9]], [[1, 8, 9]], [[2, 8, 0]]] * 4)
    shapes = set()
    for step in range(8):
        columns = rows.for_training(Batch(words, None, tf.constant([0, step], tf.int64)))
        for ids, marks in zip(columns[MARKED_IDS].numpy(), columns[MARKS].numpy(), strict=True):
            runs = itertools.groupby(zip(ids[ids > 0], marks, strict=False), lambda pair: pair[1])
            right = ("X" if wrong else " ".join(TOKENS[i] for i, _ in run) for wrong, run in runs)
            shapes.add(" ".join(right))
    sentence = "(ka (X|sininen) \\.|mo (X|sininen)$)"
    assert all(re.fullmatch(f"{sentence}( {sentence})*", shape) for shape in shapes)
    assert {"ka sininen .", "mo X", "ka X . ka X ."} <= shapes
