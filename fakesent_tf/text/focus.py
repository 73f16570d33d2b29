"""The word list of --focus_words."""

import tensorflow as tf

from fakesent_tf.config.settings import Casing, ReadOptions
from fakesent_tf.readers.reading import read_rows
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.files import PathLike
from fakesent_tf.text.tokenizer import split_words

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
