import unicodedata

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.nn.text.tokenizer import Tokenizer, detokenize, split_words

WORD_TOKENS = ["i", "do", "n't", "café", "паром", "世", "界", ".", "3.5", "I"]
PIECES = ["i", "don", "'", "t", "cafe", "walk", "##ing", "."]


def spell(text, subwords=False, lowercase=True, max_tokens=50):
    tokens = [*SPECIAL_TOKENS, *(PIECES if subwords else WORD_TOKENS)]
    tokenizer = Tokenizer(
        tokens,
        lowercase=lowercase,
        subwords=subwords,
        strip_accents=subwords,
        max_tokens=max_tokens,
    )
    return [tokens[token] for token in tokenizer(tf.constant([text])).to_list()[0]]


def words(text):
    return [word.decode() for word in split_words(tf.constant([text]), True, 100).to_list()[0]]


@pytest.mark.parametrize("spelling", ["don't", "don’t", "do n't", "don 't", "DON'T"])
def test_every_spelling_of_a_contraction_gives_the_same_ids(spelling):
    assert spell(f"I {spelling}.") == ["i", "do", "n't", "."]
    assert spell(f"I {spelling}.", subwords=True) == ["i", "don", "'", "t", "."]


def test_other_scripts_and_accents():
    assert spell("CAFE\u0301 Паром世界 3.5 zebra") == ["café", "паром", "世", "界", "3.5", "<unk>"]
    assert spell("Café walking", subwords=True) == ["cafe", "walk", "##ing"]
    assert spell("I i", lowercase=False) == ["I", "i"]


def test_colour_codes_are_not_text():
    assert spell("\x1b[1;32mI\x1b[0m do") == ["i", "do"]


def test_nul_and_invalid_utf8_cut_nothing_short():
    assert spell(b"i\0do \xff i.") == ["i", "do", "<unk>", "i", "."]


def test_clipping_and_empty_text():
    assert spell("walking " * 100_000, subwords=True, max_tokens=3) == ["walk", "##ing", "walk"]
    assert spell("") == spell(" \t\0") == []


@given(st.text(st.characters(max_codepoint=0x24F) | st.sampled_from("ёЖ世の’"), max_size=30))
def test_composition_and_surrounding_controls_change_nothing(text):
    assert words(f"\0{unicodedata.normalize('NFD', text)}\n end") == [*words(text), "end"]


@given(st.text("abéж世19 .,-!\t\0", max_size=30))
def test_no_character_is_lost(text):
    assert "".join(words(text)) == "".join(text.replace("\0", " ").split())


def test_detokenized_text_is_readable():
    tokens = ["i", "do", "n't", "say", '"', "walk", "##ing", '"', "(", "yet", ")", ",", "世", "界"]
    assert detokenize(tokens) == 'i don\'t say "walking" (yet),世界'
