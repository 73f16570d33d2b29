"""The one tokenizer of training, evaluation and serving. It runs in the graph.

Text becomes words, whatever the vocabulary; each word then becomes one or more token ids. Fakes
are made between the two steps, so they never split a word. `exporting/light/tokenizer.py` spells
the same steps for other libraries.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import tensorflow as tf
import tensorflow_text as tf_text

from fakesent_tf.core.settings import Casing
from fakesent_tf.core.special_tokens import BYTES_PER_TOKEN, SPECIAL_TOKENS, UNKNOWN
from fakesent_tf.nn.text import core_ops
from fakesent_tf.nn.text.ragged import leading, owners

WORD_WIDTHS, CHARACTER_WIDTHS = (1, 2), (2, 5)  # TF-IDF's n-grams have these lengths.

# Scripts that are written without spaces count one word a character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
UNSPACED_BLOCKS = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u9fff]"  # For Python's `re`.
LETTER = rf"[^\pC\pP\pS\pZ{_UNSPACED}]"
WORD = rf"\d+(?:[.,]\d+)+|{LETTER}+(?:'{LETTER}+)*|\.\.+|--+|[^\pZ]\pM*"
CLITICS = "s|d|m|re|ve|ll"


class TextOps(NamedTuple):
    """The two steps that need more than regular expressions."""

    normalize: Callable[[tf.Tensor, str], tf.Tensor]  # To NFD, NFKC or "fold", which is lower case.
    wordpiece: Callable[[tf.Tensor, tf.lookup.StaticHashTable], tf.RaggedTensor]


def _library_normalize(texts: tf.Tensor, form: str) -> tf.Tensor:
    return tf_text.case_fold_utf8(texts) if form == "fold" else tf_text.normalize_utf8(texts, form)


def _library_wordpiece(words: tf.Tensor, table: tf.lookup.StaticHashTable) -> tf.RaggedTensor:
    unknown = SPECIAL_TOKENS[UNKNOWN]
    splitter = tf_text.WordpieceTokenizer(table, token_out_type=tf.string, unknown_token=unknown)
    pieces = splitter.tokenize(words)
    return pieces.with_values(tf.cast(table.lookup(pieces.values), tf.int32))


LIBRARY_OPS = TextOps(_library_normalize, _library_wordpiece)
CORE_OPS = TextOps(core_ops.normalize, core_ops.wordpiece)  # For exports. They give the same ids.


def normalize(texts: tf.Tensor, lowercase: Casing, ops: TextOps = LIBRARY_OPS) -> tf.Tensor:
    """Gives `texts` [batch] one spelling of accents, quotes, spaces and contractions."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", errors="replace")
    texts = tf.strings.regex_replace(texts, r"\x1b\[[\d;]*m", "")  # A terminal's colour codes.
    # This comes before tensorflow-text's ops, which stop at a NUL.
    texts = tf.strings.regex_replace(texts, r"[\p{Cc}\p{Zl}\p{Zp}\x{1680}\x{200B}\x{FEFF}]", " ")
    texts = tf.strings.regex_replace(texts, "``|''|[“”„«»]", '"')
    texts = tf.strings.regex_replace(texts, "[‘’ʼ´`]", "'")
    if lowercase == "turkic":  # Composed first, so that an I with any accent stays what it is.
        texts = tf.strings.regex_replace(ops.normalize(texts, "NFKC"), "İ", "i")
        texts = tf.strings.regex_replace(texts, "I", "ı")
    texts = ops.normalize(texts, "fold" if lowercase else "NFKC")
    return tf.strings.regex_replace(texts, rf"(?i) +(?:(n) *('t)|('(?:t|{CLITICS})))\b", r"\1\2\3")


def normalize_start(
    texts: tf.Tensor, lowercase: Casing, max_tokens: int, ops: TextOps = LIBRARY_OPS
) -> tf.Tensor:
    return normalize(tf.strings.substr(texts, 0, max_tokens * BYTES_PER_TOKEN), lowercase, ops)


def space_words(normal_texts: tf.Tensor) -> tf.Tensor:
    """Puts a space after each word and punctuation mark."""
    return tf.strings.regex_replace(normal_texts, WORD, r"\0 ")


def split_words(
    texts: tf.Tensor, lowercase: Casing, max_tokens: int, ops: TextOps = LIBRARY_OPS
) -> tf.RaggedTensor:
    """Strings [batch] to words and punctuation marks [batch, (words)]."""
    return tf.strings.split(space_words(normalize_start(texts, lowercase, max_tokens, ops)))


def split_parts(
    words: tf.Tensor, subwords: bool, strip_accents: bool, ops: TextOps = LIBRARY_OPS
) -> tf.RaggedTensor:
    """Words [n] to the parts [n, (parts)] that a table of this kind expects.

    Word-level tables hold `do` and `n't`; WordPiece tables hold `don`, `'` and `t`.
    """
    if strip_accents:
        words = tf.strings.regex_replace(ops.normalize(words, "NFD"), r"\p{Mn}", "")
    if subwords:
        return tf.strings.split(tf.strings.regex_replace(words, "['.,-]", r" \0 "))
    return tf.strings.split(tf.strings.regex_replace(words, f"(?i)(?:n't|'(?:{CLITICS}))$", r" \0"))


class Tokens(NamedTuple):
    """A batch of texts as a model reads them."""

    texts: tf.Tensor  # string [batch], normalised
    words: tf.RaggedTensor  # string [batch, (words)]
    ids: tf.RaggedTensor  # int32 [batch, (tokens)]
    clipped: tf.Tensor  # bool [batch]
    spellings: tf.RaggedTensor  # int32 [all the words, (tokens)], never clipped

    def unknown_share(self) -> tf.Tensor:
        """The share of each text's tokens that are unknown [batch]."""
        is_unknown = tf.cast(self.ids.values == UNKNOWN, tf.float32)
        return tf.math.unsorted_segment_mean(is_unknown, owners(self.ids), self.ids.nrows())


class Tokenizer(tf.Module):
    """Strings to token ids. A token's id is its place in `tokens`, where the specials lead."""

    def __init__(
        self,
        tokens: Sequence[str],
        *,
        lowercase: Casing,
        subwords: bool,
        strip_accents: bool,
        max_tokens: int,
    ) -> None:
        super().__init__()
        self.lowercase = lowercase
        self.subwords = subwords
        self.strip_accents = strip_accents
        self.max_tokens = max_tokens
        with tf.init_scope():
            ids = tf.range(len(tokens), dtype=tf.int64)
            initializer = tf.lookup.KeyValueTensorInitializer(tf.constant(tokens), ids)
            self.table = tf.lookup.StaticHashTable(initializer, default_value=-1)

    def options(self) -> dict[str, Casing | int]:
        names = "lowercase", "subwords", "strip_accents", "max_tokens"
        return {name: getattr(self, name) for name in names}

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """Strings [batch] to ids [batch, (tokens)], clipped to `max_tokens`."""
        return self.read(texts).ids

    def read(self, texts: tf.Tensor, ops: TextOps = LIBRARY_OPS) -> Tokens:
        normal = normalize_start(texts, self.lowercase, self.max_tokens, ops)
        words = tf.strings.split(space_words(normal))
        spellings = self.word_ids(words.values, ops)
        ids = words.with_values(spellings).merge_dims(1, 2)
        too_long = tf.strings.length(texts) > self.max_tokens * BYTES_PER_TOKEN
        clipped = too_long | (ids.row_lengths() > self.max_tokens)
        return Tokens(normal, words, leading(self.max_tokens, ids), clipped, spellings)

    def word_ids(self, words: tf.Tensor, ops: TextOps = LIBRARY_OPS) -> tf.RaggedTensor:
        """Words [n] to their ids [n, (tokens)]."""
        distinct, places = tf.unique(words)
        parts = split_parts(distinct, self.subwords, self.strip_accents, ops)
        if self.subwords:
            ids = parts.with_values(ops.wordpiece(parts.values, self.table)).merge_dims(1, 2)
        else:
            ids = parts.with_values(tf.cast(self.table.lookup(parts.values), tf.int32))
        return tf.gather(ids.with_values(tf.where(ids.values < 0, UNKNOWN, ids.values)), places)


def detokenize(tokens: Iterable[str]) -> str:
    """Joins tokens into readable text."""
    text = " ".join(tokens).replace(" ##", "")
    text = re.sub(rf" (n't|' ?(?:t|{CLITICS}))\b", lambda match: match[1].replace(" ", ""), text)
    text = re.sub(r'" ?([^"]*?) ?"', r'"\1"', text)
    text = re.sub(f"(?<={UNSPACED_BLOCKS}) | (?={UNSPACED_BLOCKS})", "", text)
    return re.sub(r" (?=[.,;:!?%)\]।،؟])|(?<=[(\[$]) ", "", text)
