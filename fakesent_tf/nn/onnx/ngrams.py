"""The twin of `layers.ngrams` in ONNX operators.

Its input is the normalised text's bytes, with `ENDS_A_WORD` added to the last of each word and to
each space. Every window of the right width is hashed. Those that are no n-grams, such as a window
across two texts, have spaces where no n-gram has any, so they are simply not found.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import maximum_bipartite_matching

from fakesent_tf.inference.light_inputs import BYTES
from fakesent_tf.nn.ngrams import KEYS, Ngrams
from fakesent_tf.nn.onnx import quantized
from fakesent_tf.nn.onnx.farmhash import fingerprints
from fakesent_tf.nn.onnx.graph import FLOAT, INT64, Graph, Value
from fakesent_tf.nn.text.tokenizer import CHARACTER_WIDTHS, WORD_WIDTHS

ENDS_A_WORD = 256
_SPACE = ENDS_A_WORD + ord(" ")
_NEW_TEXT = 2 * ENDS_A_WORD + ord(" ")  # To characters it is a space, and to words it is a word.


class _Windows(NamedTuple):
    """All the windows of one kind, in the order of the texts."""

    starts: Value  # In the bytes [windows].
    lengths: Value  # [windows]
    edges: Value  # Each text's first window, and then the end of the last text's [batch + 1].


def ngram_scores(graph: Graph, words: Ngrams, characters: Ngrams) -> Value:
    """Declares the input `BYTES`, and gives the sum of the two layers' scores [batch, classes]."""
    ids = graph.input(BYTES, INT64, ["batch", "bytes"])
    zeros_shape = graph.Concat(graph.Shape(ids, end=1), [words.kernel.shape[1]], axis=0)
    return graph.If(
        graph.Greater(graph.Size(ids), 0),  # A caller who wants only vectors gives no bytes.
        then_branch=graph.body(lambda: [_scores(graph, ids, words, characters)]),
        else_branch=graph.body(lambda: [graph.ConstantOfShape(zeros_shape)]),
    )


def _scores(graph: Graph, ids: Value, words: Ngrams, characters: Ngrams) -> Value:
    padded = graph.Reshape(graph.Pad(ids, [0, 1, 0, 0], _NEW_TEXT), [-1])
    texts = graph.Compress(padded, graph.Greater(padded, 0))
    spaced = _word_by_word(graph, texts)
    # The n-grams of characters come second, both among the bytes and among the windows.
    word_bytes, of_words = _word_windows(graph, spaced)
    character_bytes, of_characters = _character_windows(graph, texts)
    hashes = fingerprints(
        graph,
        graph.Concat(word_bytes, character_bytes, axis=0),
        graph.Concat(
            of_words.starts, graph.Add(of_characters.starts, graph.Size(word_bytes)), axis=0
        ),
        graph.Concat(of_words.lengths, of_characters.lengths, axis=0),
    )
    sizes = graph.Concat(graph.Shape(of_words.starts), graph.Shape(of_characters.starts), axis=0)
    word_keys, character_keys = graph.Split(graph.BitwiseAnd(hashes, KEYS - 1), sizes, results=2)

    # Row 0 stands for every unknown n-gram, and has no weight.
    count = words.keys.shape[0]
    word_rows = _find(graph, words.keys.numpy(), word_keys, first_row=1)
    character_rows = _find(graph, characters.keys.numpy(), character_keys, first_row=1 + count)
    kernel = np.concatenate([words.kernel.numpy(), characters.kernel.numpy()])
    kernel = np.pad(kernel, [(1, 0), (0, 0)])
    rarity = np.zeros((2, len(kernel)), np.float32)
    rarity[0, 1 : 1 + count], rarity[1, 1 + count :] = words.rarity, characters.rarity

    def score_a_text(*edges: Value) -> list[Value]:
        """One at a time, so that no more rows are ever unpacked than the kernel has."""
        found = graph.Slice(word_rows, *edges[:2]), graph.Slice(character_rows, *edges[2:])
        rows, _, _, uses = graph.Unique(graph.Concat(*found, axis=0), results=4)
        weights = graph.Add(graph.Log(graph.Cast(uses, to=FLOAT)), 1.0)
        by_kind = graph.Mul(graph.Gather(rarity, rows, axis=1), weights)
        features = graph.ReduceSum(graph.LpNormalization(by_kind, axis=1), [0], keepdims=0)
        return [graph.MatMul(features, quantized.lookup(graph, kernel, rows, least_bits=8))]

    columns = [graph.Unsqueeze(kind.edges, [1]) for kind in (of_words, of_characters)]
    spans = [part for edges in columns for part in _pairs(graph, edges)]
    return graph.Scan(*spans, body=graph.body(score_a_text, *[INT64] * 4), num_scan_inputs=4)


def _word_by_word(graph: Graph, texts: Value) -> Value:
    """The same ids, with one space after each word and no others."""
    ids = graph.Compress(texts, graph.Not(graph.Equal(texts, _SPACE)))
    ids = graph.Unsqueeze(graph.Pad(ids, [0, WORD_WIDTHS[1]], _NEW_TEXT), [1])
    spaces = graph.Mul(graph.Cast(graph.GreaterOrEqual(ids, ENDS_A_WORD), to=INT64), _SPACE)
    mixed = graph.Reshape(graph.Concat(ids, spaces, axis=1), [-1])
    return graph.Compress(mixed, graph.Greater(mixed, 0))


def _word_windows(graph: Graph, ids: Value) -> tuple[Value, _Windows]:
    after_spaces = graph.Add(graph.places(graph.Equal(ids, _SPACE)), 1)
    windows = _windows(graph, ids, graph.Pad(after_spaces, [1, 0]), WORD_WIDTHS)
    return graph.BitwiseAnd(ids, 0xFF), windows._replace(lengths=graph.Sub(windows.lengths, 1))


def _character_windows(graph: Graph, texts: Value) -> tuple[Value, _Windows]:
    ids = graph.Pad(texts, [0, CHARACTER_WIDTHS[1] + 1], _NEW_TEXT)
    continues = graph.Equal(graph.BitwiseAnd(ids, 0xC0), 0x80)  # As UTF-8 marks them.
    starts = graph.places(graph.Not(continues))
    return graph.BitwiseAnd(ids, 0xFF), _windows(graph, ids, starts, CHARACTER_WIDTHS)


def _windows(graph: Graph, ids: Value, bounds: Value, widths: tuple[int, int]) -> _Windows:
    """`bounds` are where the items start. The last `widths[1]` of them only end windows."""
    least, most = widths
    firsts = graph.Slice(bounds, [0], [-most])
    column = graph.Unsqueeze(bounds, [1])
    ends = [
        graph.Slice(column, [width], [width - most or 2**62]) for width in range(least, most + 1)
    ]
    starts = graph.Concat(*[graph.Unsqueeze(firsts, [1])] * len(ends), axis=1)
    lengths = graph.Sub(graph.Concat(*ends, axis=1), starts)
    new_texts = graph.places(graph.Equal(graph.GatherElements(ids, firsts), _NEW_TEXT))
    edges = graph.Mul(new_texts, len(ends))
    return _Windows(graph.Reshape(starts, [-1]), graph.Reshape(lengths, [-1]), edges)


def _find(graph: Graph, keys: np.ndarray, wanted: Value, first_row: int) -> Value:
    """The row of each wanted key, or 0. In a cuckoo table, a key is in one of two places."""
    distinct, firsts = np.unique(keys, return_index=True)
    size, choices, slots = _cuckoo(distinct)
    rows = np.zeros(2 * size, np.int32)
    rows[slots] = firsts
    rows_value, keys_value = graph.constant(rows), graph.constant(keys)
    found = []
    for divisor, offset in choices:
        places = graph.BitwiseAnd(graph.Div(wanted, divisor) if offset else wanted, size - 1)
        row = graph.Cast(graph.GatherElements(rows_value, graph.Add(places, offset)), to=INT64)
        is_there = graph.Equal(graph.GatherElements(keys_value, row), wanted)
        found.append(graph.Mul(graph.Add(row, first_row), graph.Cast(is_there, to=INT64)))
    return graph.Max(*found)


def _cuckoo(keys: np.ndarray) -> tuple[int, list[tuple[int, int]], np.ndarray]:
    """The size of each half of the table, which bits of a key choose in it, and each key's slot."""
    owners = np.tile(np.arange(len(keys)), 2)
    for bits in range(len(keys).bit_length(), 28):
        size = 2**bits
        choices = [(1, 0), (2**32, size)]
        places = np.concatenate([keys // divisor % size + offset for divisor, offset in choices])
        allowed = sparse.csr_matrix((np.ones(len(owners)), (owners, places)), (len(keys), 2 * size))
        slots = maximum_bipartite_matching(allowed, perm_type="column")
        if (slots >= 0).all():
            return size, choices, slots
    raise ValueError("The n-grams' keys are no hashes.")


def _pairs(graph: Graph, edges: Value) -> tuple[Value, Value]:
    """Each edge but the last, and the one after it."""
    return graph.Slice(edges, [0], [-1]), graph.Slice(edges, [1], [2**62])
