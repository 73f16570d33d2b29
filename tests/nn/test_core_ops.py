"""The export's core ops give what tensorflow-text gives."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.nn.text.tokenizer import CORE_OPS, LIBRARY_OPS, Tokenizer, normalize

STRINGS = [tf.TensorSpec([None], tf.string)]
PIECES = ["a", "ab", "abc", "e", "é", "ᄒ", "##b", "##bc", "##c", "##a", "##é", "##ᅡ", "'", "世"]
# Letters and marks that compose, reorder, fold or vanish, from many scripts.
TRICKY = (
    "aAeEoOuIİıßẞΣςΑΩᾳᾈｶﾞかﬁ½Å한하\u1112\u1161\u11ab\u0300\u0301\u0302\u0308\u031b\u0323\u0327\u0334"
    "\u0344\u0345\u034f\u00ad\u200d\u3099क\u093c\u094dে\u09be\u09d7\u0dd9\u0dcf\u0dca\u0f71\u0f72"
    "\u0f73\u0e48\u0e33\u0627\u0653\u0651\ufdfa\U00016d63\U00016d67\uffff "
)


def both(function):
    return tf.function(
        lambda texts: [function(texts, ops) for ops in (LIBRARY_OPS, CORE_OPS)], STRINGS
    )


FORMS = {
    "fold": both(lambda texts, ops: normalize(texts, True, ops)),
    "NFKC": both(lambda texts, ops: normalize(texts, False, ops)),
    "NFD": both(lambda texts, ops: ops.normalize(normalize(texts, False), "NFD")),
}


def assert_alike(function, texts):
    theirs, ours = (result.numpy() for result in function(tf.constant(texts, tf.string)))
    assert not [(texts[row], theirs[row], ours[row]) for row in np.flatnonzero(theirs != ours)[:5]]


@pytest.mark.parametrize("form", FORMS)
def test_every_code_point(form):
    characters = [chr(code) for code in [*range(0xD800), *range(0xE000, 0x110000)]]
    # Between two marks, each also shows where it sorts and whether it lets the second compose.
    texts = [f"{c} a\u0316{c}\u0301" if c < "\U00020000" else c for c in characters]
    assert_alike(FORMS[form], [" ".join(texts[n : n + 16]) for n in range(0, len(texts), 16)])


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=150)
@given(st.lists(st.text(TRICKY, max_size=12) | st.text(max_size=6), max_size=8))
def test_any_text(form, texts):
    assert_alike(FORMS[form], texts)


@pytest.fixture(scope="module", params=[False, True])
def tokenize(request):
    options = {"lowercase": True, "subwords": True, "max_tokens": 200}
    tokenizer = Tokenizer([*SPECIAL_TOKENS, *PIECES], strip_accents=request.param, **options)
    return both(lambda texts, ops: tokenizer.read(texts, ops).ids)


@settings(max_examples=150)
@given(st.lists(st.text("aaabbccéÉxz하 '#世\u0301", max_size=14), max_size=6))
@example(["a" * 100, "a" * 101, "aé" * 33, "aé" * 34])
def test_word_pieces(tokenize, texts):
    theirs, ours = tokenize(tf.constant(texts, tf.string))
    assert ours.to_list() == theirs.to_list()
