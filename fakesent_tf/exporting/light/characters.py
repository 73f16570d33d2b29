"""Sets of characters as TensorFlow knows them, spelled out for other regular expression engines.

Each engine has its own version of Unicode, so a class such as \\pM would differ between them.
"""

import functools
import re
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from fakesent_tf.nn.text import unicode_tables

_CODES = np.r_[0:0xD800, 0xE000:0x110000].astype(np.int32)
_ALPHABETS_END = 0x1F000  # Emoji and ideographs follow, which have no case and no accents.


@functools.cache
def matching(pattern: str) -> np.ndarray:
    """Whether each code point is in `pattern`, a class in the syntax of TensorFlow's RE2."""
    every = tf.strings.unicode_encode(_CODES, "UTF-8")
    others = tf.strings.regex_replace(every, f"(?:{pattern})+", "")
    found = np.zeros(_CODES[-1] + 1, bool)
    found[_CODES] = True
    found[tf.strings.unicode_decode(others, "UTF-8").numpy()] = False
    return found


def among(characters: Iterable[str]) -> np.ndarray:
    found = np.zeros(_CODES[-1] + 1, bool)
    found[[ord(character) for character in characters]] = True
    return found


def too_new() -> np.ndarray:
    """Code points that TensorFlow leaves as they are, but that a later Unicode may change."""
    found = matching(r"[^\pC\pL\pM\pN\pP\pS\pZ]").copy()
    found[_ALPHABETS_END:] = False
    # tensorflow-text has a later Unicode than RE2.
    changes = unicode_tables.decompositions("fold")
    for codes in changes.keys, changes.values, unicode_tables.mark_ranks().keys:
        found[codes.numpy()] = False
    return found


def folds() -> dict[str, str]:
    """What case folding makes of each character that it changes, decomposed."""
    keys, starts, values = (part.numpy().tolist() for part in unicode_tables.decompositions("fold"))
    return {
        chr(key): "".join(map(chr, values[start:end]))
        for key, start, end in zip(keys, starts, starts[1:], strict=False)
    }


def spelled(members: np.ndarray) -> str:
    """A character class that Oniguruma, Rust and JavaScript all read alike."""
    edges = np.flatnonzero(np.diff(members, prepend=False, append=False)).reshape(-1, 2)
    ranges = [
        _escaped(first) if end - first == 1 else f"{_escaped(first)}-{_escaped(end - 1)}"
        for first, end in edges.tolist()
    ]
    return f"[{''.join(ranges)}]"


def _escaped(code: int) -> str:
    return chr(code) if re.fullmatch("[0-9A-Za-z]", chr(code)) else rf"\x{{{code:X}}}"
