"""Rows of tokens that are each marked right, an error or junk, to learn word scores from."""

import tensorflow as tf

from fakesent_tf.nn.objective import Batch
from fakesent_tf.scoring.edit_tables import EditTables
from fakesent_tf.scoring.likely_edits import RIGHT, LikelyEdits, Marked

# The columns of a batch, both int32 [rows, time] and padded with 0. They have rows of their own.
MARKED_IDS, MARKS = "marked_ids", "marks"

_REAL_SHARE = 0.25  # Without real rows, a model would find a fault in every text.
_SMILEY_SHARE = 0.03  # This share of the rows gets a smiley. All of them are real rows.
_JOINED = 1, 1, 1, 1, 2, 3  # Sentences a row, drawn for each batch.
_STREAM = 2  # It keeps this randomness apart from that of the batch's other fakes.


class MarkedRows:
    def __init__(self, tables: EditTables, focus: list[int]) -> None:
        self._edits, self._spellings = LikelyEdits(tables, focus), tables.spellings
        self._is_stop = tf.constant([not any(map(str.isalnum, name)) for name in tables.names])
        self._smileys = tf.constant(tables.smileys)

    def for_training(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Mostly fakes of the batch's sources, and at times several sentences in a row."""
        seeds = tf.unstack(tf.random.split(tf.random.fold_in(batch.seed, _STREAM), 4))
        words, size = batch.ids[:, 0], tf.shape(batch.ids)[0]
        draws = tf.random.stateless_uniform([size, 1], seeds[0])
        which = tf.random.stateless_uniform([size, 1], seeds[3], 0, len(self._smileys), tf.int32)
        smileys = tf.where(draws < _SMILEY_SHARE, tf.gather(self._smileys, which), 0)
        fakes = self._edits(words, seeds[1])
        both = zip(_as_wide(tf.concat([words, smileys], axis=1), fakes), fakes, strict=True)
        marked = Marked(*(tf.where(draws < _REAL_SHARE, real, fake) for real, fake in both))

        last = tf.gather(words, tf.math.count_nonzero(words, axis=1) - 1, batch_dims=1)
        choice = tf.random.stateless_uniform([], seeds[2], 0, len(_JOINED), tf.int32)
        is_due = tf.range(1, size + 1) % tf.gather(_JOINED, choice) == 0
        return self._spelled(marked, is_due | ~tf.gather(self._is_stop, last))

    def for_validation(self, batch: Batch) -> dict[str, tf.Tensor]:
        """Each source and a fake of it, or a blank row if it has none."""
        words = batch.ids[:, 0]
        fakes = self._edits(words, tf.random.fold_in(batch.seed, _STREAM))
        changed = tf.reduce_any(fakes.marks != RIGHT, axis=1, keepdims=True)
        fakes = fakes._replace(words=tf.where(changed, fakes.words, 0))
        marked = Marked(
            *(tf.concat(pair, 0) for pair in zip(_as_wide(words, fakes), fakes, strict=True))
        )
        return self._spelled(marked, tf.ones(tf.shape(marked.words)[:1], tf.bool))

    def _spelled(self, marked: Marked, ends: tf.Tensor) -> dict[str, tf.Tensor]:
        """Words to tokens. A sentence runs on into the next, unless it `ends` its row."""
        tokens = tf.gather(self._spellings, tf.reshape(marked.words, [-1]))
        marks = tf.repeat(tf.reshape(marked.marks, [-1]), tokens.row_lengths())
        splits = tokens.row_splits[:: tf.shape(marked.words)[1]]
        splits = splits[tf.concat([[True], ends[:-1], [True]], axis=0)]
        return {
            name: tf.RaggedTensor.from_row_splits(values, splits, validate=False).to_tensor()
            for name, values in ((MARKED_IDS, tokens.values), (MARKS, marks))
        }


def _as_wide(words: tf.Tensor, fakes: Marked) -> Marked:
    """Right words, in the shape of their fakes."""
    padded = tf.pad(words, [[0, 0], [0, tf.shape(fakes.words)[1] - tf.shape(words)[1]]])
    return Marked(padded, tf.fill(tf.shape(padded), RIGHT))
