"""A teacher's vectors for a run's sentences and tokens."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say
from fakesent_tf.core.objective_table import CORPUS_TEACHER
from fakesent_tf.core.settings import EncoderOptions
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.inference.backend import EMBED
from fakesent_tf.inference.spaces import same_space
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.network import Network
from fakesent_tf.teachers import lsa
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.training.data.columns import ColumnIndex, Part, append
from fakesent_tf.training.data.examples import sentences_of
from fakesent_tf.training.data.prepared import Prepared
from fakesent_tf.training.data.shards import Shards

COLUMN, TOKENS = "teacher", "tokens"  # They name the vectors' column, and its part for tokens.
FITTED_SENTENCES = 40_000  # The most that a corpus's teacher or a starting table is fitted to.


def corpus_teacher(options: EncoderOptions, texts: Shards, student: Network | None) -> Teacher:
    """Fits LSA to the texts. It is rotated into the space of a continued `student`."""
    sample = texts.texts(sentences_of(np.arange(min(len(texts), FITTED_SENTENCES)), texts))
    say("Fitting a teacher to the corpus.")
    teacher = lsa.Lsa(sample, options.casing, options.max_tokens)
    if student:
        sample = sample[:4_000]
        teacher.turn_towards(sample, _unit_vectors(student, sample)[:, : lsa.DIM])
    return Teacher(CORPUS_TEACHER, teacher)


def is_student_of(network: Network, teacher: Teacher, texts: list[str]) -> bool:
    """Compares vectors, since one teacher has many names and two functions may share one."""
    if network.encoder.teacher_dim != teacher.dim:
        return False
    texts = texts[:: 1 + len(texts) // 64]
    return same_space(_unit_vectors(network, texts)[:, : teacher.dim], teacher(texts))


def check_same_teacher(teacher: Teacher, folder: Path, first: Part) -> None:
    """Refuses to go on with another teacher, whose vectors would mix with those in the column."""
    column = ColumnIndex.open(folder).columns(folder, first.name).get(COLUMN)
    if column and len(rows := np.arange(min(column.shape[0], 64))):
        old, new = column.read(rows), teacher(first.texts(rows))
        # A teacher that was tuned further keeps its space, so the vectors must be near as well.
        if not same_space(old, new) or np.linalg.norm(np.float32(old - new), axis=1).mean() > 0.5:
            raise InputError(
                f"The teacher {teacher.name} doesn't give the vectors that this run began with. "
                "Pass that teacher again, or start anew with --overwrite."
            )


def token_part(network: Network, folder: Path, share: float) -> Part:
    """Each token as a text of its own. The corpus's commonest come first, in case time runs out."""
    tokens = network.encoder.tokens.split("\n")
    order = by_frequency(token_counts(Prepared.open(folder), len(tokens)))
    texts = [tokens[token].removeprefix("##") or "#" for token in order]
    return Part(TOKENS, len(texts), lambda rows: [texts[row] for row in rows], share)


def fill_from_cache(
    teacher: Teacher, folder: Path, index: ColumnIndex, tokens: Part, max_minutes: float | None
) -> None:
    """Fills the part at once, if the teacher caches it in time. Otherwise the pass fills it."""
    texts = tokens.texts(np.arange(tokens.size))
    if not index.rows.get(tokens.name) and teacher.caches(texts):
        with suppress(TimeoutError):
            vectors = teacher.of_tokens(texts, tokens.share * 60 * (max_minutes or math.inf))
            append(folder, index, COLUMN, {tokens.name: vectors})


def token_counts(data: Prepared, count: int) -> np.ndarray:
    uses = np.repeat(data.word_counts, data.spellings.row_lengths())
    return np.bincount(data.spellings.values, uses, count)


def by_frequency(counts: np.ndarray) -> np.ndarray:
    return len(SPECIAL_TOKENS) + np.argsort(-counts[len(SPECIAL_TOKENS) :], kind="stable")


def _unit_vectors(network: Network, texts: list[str]) -> np.ndarray:
    return unit_length(KerasBackend([network]).run(EMBED, texts)[0]["embeddings"])
