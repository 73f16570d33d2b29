"""Chooses a model's tokens and their first vectors."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
from tensorflow_text.tools.wordpiece_vocab import wordpiece_tokenizer_learner_lib as learner

from fakesent_tf.core.arrays import batched
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.settings import VocabularyOptions
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS, UNKNOWN
from fakesent_tf.nn.text.ragged import owners
from fakesent_tf.nn.text.tokenizer import Tokenizer, split_parts
from fakesent_tf.nn.text.vectors import VectorSource, WordVectors

_TABLE_DEVIATION = 0.4  # This is GloVe's. One scale lets one learning rate suit any table.
_FREQUENT = 5
_SHATTERED = 4  # A word in this many pieces is as good as missing from the table.
_MOST_WORDS = 50_000  # The learner sees only the commonest, which bounds its time and memory.
_LONGEST_WORD = 30  # characters
_COVERAGE = 0.9999  # Learned pieces cover this share of the corpus's characters.


@dataclass(frozen=True)
class Vocabulary:
    """`tokens` are the specials, the words to learn, and then one for each row of `table`."""

    tokens: list[str]
    table: np.ndarray  # float32 [pretrained tokens, size]
    subwords: bool = False
    strip_accents: bool = False


def build(
    options: VocabularyOptions, source: VectorSource | None, words: Mapping[str, int]
) -> Vocabulary:
    """`words` counts the words of the corpus."""
    if source is None:
        counts = count_parts(words, subwords=False, strip_accents=False)
        learned = [token for token, _ in counts.most_common(options.vocab_size)]
        no_table = np.zeros((0, options.embedding_size), np.float32)
        return Vocabulary([*SPECIAL_TOKENS, *learned], no_table)

    counts = count_parts(words, source.subwords, source.strip_accents)
    vectors = source.read(options.vocab_size, counts)
    tokens, table = [*SPECIAL_TOKENS, *vectors.tokens], rescaled(vectors.table)
    return _with_new_words(
        options, Vocabulary(tokens, table, source.subwords, source.strip_accents), counts
    )


def of_subwords(size: int, words: Mapping[str, int], dim: int, learned: bool) -> Vocabulary:
    """Pieces of the corpus's own. Unless they are `learned`, their table is yet to be filled."""
    pieces = learn_pieces(count_parts(words, subwords=True, strip_accents=False), size)
    table = np.zeros((0 if learned else len(pieces), dim), np.float32)
    return Vocabulary([*SPECIAL_TOKENS, *pieces], table, subwords=True)


def learn_pieces(words: Counter[str], size: int) -> list[str]:
    """Learns at most `size` word pieces, unless the common characters alone are more."""
    alphabet = _alphabet(words)
    common = [pair for pair in words.most_common(_MOST_WORDS) if len(pair[0]) <= _LONGEST_WORD]
    if not common:
        return alphabet
    learned = learner.learn(
        common,
        # It adds both forms of every character, of which the alphabet needs fewer.
        size + 2 * len({letter for word, _ in common for letter in word}) - len(alphabet),
        reserved_tokens=[],
        # The search for the least count of a piece is much of the time, so it starts near.
        upper_thresh=max(2, 4 * common[min(size, len(common)) // 2][1]),
        lower_thresh=2,
        num_iterations=3,
        max_token_length=_LONGEST_WORD,
        max_unique_chars=_MOST_WORDS,
    )
    longer = [piece for piece in learned if len(piece.removeprefix("##")) > 1]
    return alphabet + longer[: max(0, size - len(alphabet))]


def _alphabet(words: Counter[str]) -> list[str]:
    """The common characters, and the ## forms of those that occur in longer words."""
    counts: Counter[str] = Counter()
    joined: set[str] = set()
    for word, count in words.items():
        for letter in word:
            counts[letter] += count
        joined.update(word if len(word) > 1 else "")
    letters, uses = zip(*counts.most_common(), strict=True) if counts else ((), ())
    enough = _COVERAGE * counts.total()
    before = itertools.accumulate(uses, initial=0)
    kept = [letter for letter, seen in zip(letters, before, strict=False) if seen < enough]
    return kept + [f"##{letter}" for letter in kept if letter in joined]


def rescaled(table: np.ndarray) -> np.ndarray:
    """Gives the table the usual deviation, in place."""
    table *= _TABLE_DEVIATION / (table[:100_000].std() or _TABLE_DEVIATION)
    return table


def extend(options: VocabularyOptions, old: Vocabulary, words: Mapping[str, int]) -> Vocabulary:
    """Adds the frequent words of a new corpus to a trained model's vocabulary."""
    return _with_new_words(options, old, count_parts(words, old.subwords, old.strip_accents))


def _with_new_words(
    options: VocabularyOptions, old: Vocabulary, counts: Counter[str]
) -> Vocabulary:
    frequent = [token for token, count in counts.most_common() if count >= _FREQUENT]
    new, learned = _missing(frequent, old)[: options.new_words], len(old.tokens) - len(old.table)
    return replace(old, tokens=[*old.tokens[:learned], *new, *old.tokens[learned:]])


def count_parts(words: Mapping[str, int], subwords: bool, strip_accents: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for batch in batched(words, 50_000):
        parts = split_parts(tf.constant(batch), subwords, strip_accents)
        for part, row in zip(parts.values.numpy(), owners(parts).numpy(), strict=True):
            counts[part.decode()] += words[batch[row]]
    return +counts


def _missing(words: list[str], vocabulary: Vocabulary) -> list[str]:
    known = set(vocabulary.tokens)
    absent = [word for word in words if word not in known]
    if not vocabulary.subwords or not absent:
        return absent
    tokenizer = Tokenizer(
        vocabulary.tokens, lowercase=False, subwords=True, strip_accents=False, max_tokens=1
    )
    pieces = tokenizer.word_ids(tf.constant(absent)).to_list()
    return [
        word
        for word, ids in zip(absent, pieces, strict=True)
        if UNKNOWN in ids or len(ids) >= _SHATTERED
    ]


def shared_words(tokens: list[str], outside: WordVectors) -> list[tuple[int, int]]:
    """The places of each word that both have. There must be enough to fit a linear map."""
    rows = {token: row for row, token in enumerate(outside.tokens)}
    shared = [(place, rows[token]) for place, token in enumerate(tokens) if token in rows]
    if len(shared) <= outside.table.shape[1]:
        raise InputError(
            f"--expand_vectors shares {len(shared):,} words with the vocabulary, but a map from "
            f"{outside.table.shape[1]} dimensions needs more. Use more text, or other vectors."
        )
    return shared


def expand(tokens: list[str], learned: np.ndarray, outside: WordVectors) -> WordVectors:
    """Vectors in the space of `learned`, the leading tokens' rows, for words only `outside` has.

    The map is least squares with an intercept, fitted on the shared words.
    """
    places, rows = map(list, zip(*shared_words(tokens[: len(learned)], outside), strict=True))
    inputs = np.column_stack([outside.table[rows], np.ones(len(rows))])
    solution = np.linalg.lstsq(inputs, learned[places], rcond=None)[0].astype(np.float32)
    known = set(tokens)
    unseen = [row for row, token in enumerate(outside.tokens) if token not in known]
    table = outside.table[unseen] @ solution[:-1] + solution[-1]
    return WordVectors([outside.tokens[row] for row in unseen], table)
