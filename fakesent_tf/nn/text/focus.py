"""The word list of --focus_words."""

import tensorflow as tf

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.settings import Casing
from fakesent_tf.nn.text.tokenizer import split_words
from fakesent_tf.tables.reading import read_rows

_LONGEST_LINE = 100_000  # words


def read_focus_words(path: PathLike, lowercase: Casing) -> set[str]:
    """The words as the tokenizer spells them. Punctuation counts only on a line of its own."""
    try:
        lines = list(read_rows(path, ReadOptions(format="text")))
    except InputError as error:
        raise InputError(f"Can't read --focus_words, a text file of words. {error}") from error
    rows = split_words(tf.constant(lines), lowercase, _LONGEST_LINE).to_list()
    return {
        word
        for row in rows
        for word in map(bytes.decode, row)
        if len(row) == 1 or any(map(str.isalnum, word))
    }
