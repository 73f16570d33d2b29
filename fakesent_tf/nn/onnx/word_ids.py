"""The ids that a `WordMean` averages, from those that its tokenizer file gives."""

import itertools
from collections.abc import Sequence

import numpy as np

from fakesent_tf.core.special_tokens import PAD, UNKNOWN
from fakesent_tf.nn.onnx.graph import INT64, Graph, Value
from fakesent_tf.nn.student import WordMean
from fakesent_tf.nn.text.tokenizer import CLITICS


def clitic_ids(words: Sequence[str]) -> dict[str, int]:
    """Every spelling of a clitic has an id. Those that the table lacks follow its last row."""
    spellings = [
        "".join(letters)
        for clitic in ["n't", *(f"'{ending}" for ending in CLITICS.split("|"))]
        for letters in itertools.product(*(sorted({sign, sign.upper()}) for sign in clitic))
    ]
    ids = {word: number for number, word in enumerate(words)}
    for spelling in spellings:
        ids.setdefault(spelling, len(ids))
    return {spelling: ids[spelling] for spelling in spellings}


def word_ids(graph: Graph, name: str, word_mean: WordMean, max_words: int) -> Value:
    """Declares the input `name`, and gives the table's rows [batch, ids], or 0 past the limit.

    A clitic has an id of its own but is part of the word before, so the limit doesn't count it.
    """
    words = word_mean.tokens.split("\n")
    ids = graph.input(name, INT64, ["batch", f"{name}_width"])
    clitics = list(clitic_ids(words).values())
    counts = np.ones(max(len(words), max(clitics) + 1), np.int8)
    counts[clitics] = 0
    numbers = graph.CumSum(graph.Cast(graph.Gather(counts, ids), to=INT64), 1)
    rows = graph.Where(graph.Less(ids, len(words)), ids, UNKNOWN)
    return graph.Where(graph.LessOrEqual(numbers, max_words), rows, PAD)
