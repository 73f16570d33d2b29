"""What tensorflow-text does to each character, as tables.

They are found by asking it, and not Python's `unicodedata`, which may know another Unicode version.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text as tf_text

CODE_BITS = 21
# The planes that Unicode uses, less ASCII's controls and the surrogates.
_CODES = np.r_[0x20:0xD800, 0xE000:0x40000, 0xE0000:0xE1000].astype(np.int32)
_LAST_MARK, _FIRST_MARK = "\u0345", "\u0334"  # They sort last and first in the canonical order.


class Table(NamedTuple):
    """The values of `keys[i]` are `values[starts[i] : starts[i + 1]]`. The keys are sorted."""

    keys: tf.Tensor
    starts: tf.Tensor
    values: tf.Tensor


@functools.cache
def decompositions(form: str) -> Table:
    """For each character that NFD, NFKC or "fold" changes before it composes, what it becomes."""
    characters = _characters()
    if form != "NFD":
        fold = form == "fold"
        characters = tf_text.case_fold_utf8(characters) if fold else _normalize(form)(characters)
    decomposed = _normalize("NFD")(characters)
    changed = (decomposed != _characters()).numpy()
    rows = tf.strings.unicode_decode(decomposed[changed], "UTF-8")
    return _table(_CODES[changed], rows.values, rows.row_splits)


@functools.cache
def mark_ranks() -> Table:
    """Each combining mark's place in the canonical order, from 1. Marks of one class tie."""
    nfd, characters = _normalize("NFD"), _characters()
    framed = _LAST_MARK + characters + _FIRST_MARK  # Only another mark lets these two meet.
    is_mark = (nfd(characters) == characters) & (nfd(framed) != framed)
    marks = tf.strings.unicode_split(nfd([tf.strings.reduce_join(characters[is_mark])])[0], "UTF-8")
    swapped = marks[1:] + marks[:-1]
    ranks = np.cumsum([1, *(nfd(swapped) != swapped).numpy()])
    return _table(tf.strings.unicode_decode(marks, "UTF-8").values.numpy(), ranks)


@functools.cache
def compositions() -> Table:
    """The character that each pair makes. A pair's key has the first one in its high bits."""
    characters, nfc = _characters(), _normalize("NFC")
    decomposed = _normalize("NFD")(characters)
    is_composite = ((decomposed != characters) & (nfc(characters) == characters)).numpy()
    parts = tf.strings.unicode_decode(decomposed[is_composite], "UTF-8")
    firsts = tf.strings.unicode_decode(
        nfc(tf.strings.unicode_encode(parts[:, :-1], "UTF-8")), "UTF-8"
    )
    keys = firsts.values.numpy().astype(np.int64) << CODE_BITS | parts[:, -1:].values.numpy()
    return _table(keys, _CODES[is_composite])


def _table(keys: np.ndarray, values: np.ndarray, starts: tf.Tensor | None = None) -> Table:
    if starts is None:  # One value for each key.
        order = np.argsort(keys)
        keys, values, starts = keys[order], values[order], np.arange(len(keys) + 1)
    return Table(tf.constant(keys, tf.int64), tf.cast(starts, tf.int32), tf.cast(values, tf.int32))


def _normalize(form: str) -> Callable[[tf.Tensor], tf.Tensor]:
    return functools.partial(tf_text.normalize_utf8, normalization_form=form)


@functools.cache
def _characters() -> tf.Tensor:
    return tf.constant([chr(code) for code in _CODES.tolist()])
