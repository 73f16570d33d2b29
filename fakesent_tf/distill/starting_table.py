"""A student's first meaning table, which comes from its teacher by least squares."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from scipy import sparse

from fakesent_tf.core.arrays import batched, unit_length
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.distill.teacher_vectors import (
    COLUMN,
    FITTED_SENTENCES,
    TOKENS,
    by_frequency,
    token_counts,
)
from fakesent_tf.nn.meaning import ROW_LENGTH
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.text.vocabulary import rescaled
from fakesent_tf.training.data.columns import ColumnIndex
from fakesent_tf.training.data.prepared import Prepared

_SMOOTHING = 3e-3  # Arora et al.'s (2017) `a`: a token of this frequency has half its weight.
_PENALTY = 0.1  # The ridge penalty is this share of the mean variance.
_LEAST_PENALTY = 1.0


def start_meaning(network: Network, folder: Path) -> None:
    """Fills the student's tables from the teacher's vectors in `folder`."""
    encoder, data = network.encoder, Prepared.open(folder)
    count, size = encoder.meaning.table.shape
    counts, alone = token_counts(data, count), np.zeros((count, size), np.float32)
    column = ColumnIndex.open(folder).columns(folder, TOKENS)[COLUMN]
    alone[by_frequency(counts)[: column.shape[0]]] = column.read(np.arange(column.shape[0]))
    config = network.settings
    if config.subwords and not (config.learns_vectors or config.init_from):
        encoder.embedding.fill_table(rescaled(centred(alone[len(SPECIAL_TOKENS) :])))
    inputs = encoder.embedding.all_vectors()
    encoder.meaning.table.assign(starting_table(alone, inputs, counts, _examples(data, count)))


def _examples(data: Prepared, count: int) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
    for numbers in batched(range(min(len(data.training), FITTED_SENTENCES)), 4_096):
        windows, columns = data.training.read(np.array(numbers), [0])
        words = [np.frombuffer(window[0][1], "<i4") for window in windows]
        ids = tf.gather(data.spellings, np.concatenate(words))
        sentence_of_word = np.repeat(np.arange(len(words)), [*map(len, words)])
        places = sentence_of_word[ids.value_rowids()], ids.values.numpy()
        uses = sparse.csr_array((np.ones(len(places[0]), np.float32), places), (len(words), count))
        yield uses.sign(), dict(zip(data.training.columns, columns, strict=True))[COLUMN]


def starting_table(
    alone: np.ndarray,
    inputs: np.ndarray,
    counts: np.ndarray,
    examples: Iterable[tuple[sparse.csr_array, np.ndarray]],
) -> np.ndarray:
    """A table [tokens, teacher dim] whose sums point near the teacher's sentence vectors.

    It is one linear map of what is known of each token, so it suits tokens that the corpus lacks.

    Args:
      alone: The teacher's vector for each token by itself [tokens, teacher dim], or zeros.
      inputs: The student's input vectors [tokens, size].
      counts: Each token's uses in the corpus [tokens].
      examples: Chunks of sentences: their tokens [n, tokens], and their vectors [n, teacher dim].
    """
    weights = _SMOOTHING / (_SMOOTHING + counts / counts.sum())
    weights[: len(SPECIAL_TOKENS)] = 0
    features = np.hstack([centred(alone), centred(inputs)]) * weights[:, None].astype(np.float32)
    gram, cross = np.zeros((features.shape[1],) * 2), np.zeros((features.shape[1], alone.shape[1]))
    for tokens, targets in examples:
        sums = unit_length(tokens @ features)
        gram += sums.T @ sums
        cross += sums.T @ targets.astype(np.float32)
    penalty = _PENALTY * gram.trace() / len(gram)
    # Few sentences can't fix the map, so it is drawn towards the one that keeps `alone`.
    pull = max(_LEAST_PENALTY - penalty, 0)
    gram += (penalty + pull) * np.eye(len(gram))
    table = features @ np.linalg.solve(gram, cross + pull * np.eye(*cross.shape)).astype("f4")
    return table * ROW_LENGTH / max(np.linalg.norm(table, axis=1).mean(), 1e-9)


def centred(rows: np.ndarray) -> np.ndarray:
    """Unit rows, less what they all share. Rows of zeros stay zeros."""
    known = rows.any(axis=1, keepdims=True)
    return unit_length(known * (rows - rows.sum(axis=0) / max(int(known.sum()), 1)))
