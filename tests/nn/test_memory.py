"""Memory follows the size of the input, and not its number of rows times the longest of them."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_callbacks

from fakesent_tf.classify.retired_ngrams import Ngrams, character_ngrams, word_ngrams
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.nn.student import WordMean
from fakesent_tf.nn.text.tokenizer import CORE_OPS, LIBRARY_OPS, Tokenizer
from fakesent_tf.nn.text.vocabulary import count_parts

TOKENS = [*SPECIAL_TOKENS, "a", "##a", "1", ","]
LONG = {
    "word": "a" * 3_000,
    "number": "1," * 1_500 + "1",
    "marks": "é" + "\u0301\u0316" * 750,
    "unspaced script": "世" * 1_000,
}


def largest_tensor(compute):
    sizes = []

    def note(kind, inputs, attributes, outputs, *_, **__):
        sizes.extend(np.prod(output.shape) for output in outputs)

    op_callbacks.add_op_callback(note)
    try:
        compute()
    finally:
        op_callbacks.remove_op_callback(note)
    return max(sizes)


@pytest.mark.parametrize("ops", [LIBRARY_OPS, CORE_OPS], ids=["library", "export"])
@pytest.mark.parametrize("kind", LONG)
def test_one_long_string_among_many_short_ones(kind, ops):
    texts = [f"a {number}" for number in range(1_000)] + [LONG[kind]]
    tokenizer = Tokenizer(
        TOKENS, lowercase=True, subwords=True, strip_accents=True, max_tokens=5_000
    )
    ngrams, word_mean = Ngrams(8, 2), WordMean("\n".join(TOKENS), 2)
    tokenizer.read(tf.constant(["é"]), ops)  # The tables of Unicode are made once.

    def compute():
        tokens = tokenizer.read(tf.constant(texts), ops)
        for windows in word_ngrams, character_ngrams:
            ngrams.scores(*windows(tokens), len(texts))
        word_mean.vectors(tokens.words)
        count_parts(dict.fromkeys(texts, 1), subwords=True, strip_accents=False)

    assert largest_tensor(compute) < 10 * len("".join(texts).encode())
