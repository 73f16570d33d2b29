"""What a student needs before it trains: its teacher's vectors, and its starting table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from scipy import sparse

from fakesent_tf.config.objective_table import CORPUS_TEACHER
from fakesent_tf.config.settings import Config
from fakesent_tf.data.columns import ColumnIndex, Part
from fakesent_tf.data.examples import sentences_of
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.data.shards import Shards
from fakesent_tf.modeling.backend import Ensemble
from fakesent_tf.modeling.network import Network
from fakesent_tf.objectives.distill.starting_table import centred, starting_table
from fakesent_tf.support.arrays import batched, unit_length
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say
from fakesent_tf.teachers import corpus
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.text.tokenizer import SPECIAL_TOKENS
from fakesent_tf.text.vocabulary import rescaled

COLUMN, TOKENS = "teacher", "tokens"  # The column of its vectors, and the part that is not text.
_SAME_SPACE = 0.5  # A mean cosine. Unrelated spaces have about 0.
FITTED_SENTENCES = 40_000  # The most that a starting table is fitted to.


def corpus_teacher(config: Config, texts: Shards, student: Network | None) -> Teacher:
    """A `student` that goes on from another corpus keeps its space, so the teacher turns to it."""
    sample = texts.texts(sentences_of(np.arange(min(len(texts), FITTED_SENTENCES)), texts))
    say("Fitting a teacher to the corpus.")
    lsa = corpus.Lsa(sample, config.casing, config.max_tokens)
    if student:
        vectors = Ensemble([student]).unit_vectors(sample := sample[:4_000], warn_of_clips=False)
        lsa.turn_towards(sample, vectors[:, : corpus.DIM])
    return Teacher(CORPUS_TEACHER, lsa)


def is_student_of(network: Network, teacher: Teacher, texts: list[str]) -> bool:
    """Judged by their vectors, since one teacher has many names and two functions may share one."""
    if not (meaning := network.encoder.meaning) or meaning.size != teacher.dim:
        return False
    texts = texts[:: 1 + len(texts) // 64]
    own = Ensemble([network]).unit_vectors(texts, warn_of_clips=False)[:, : meaning.size]
    return bool((unit_length(own) * teacher(texts)).sum(axis=1).mean() > _SAME_SPACE)


def check_same_teacher(teacher: Teacher, folder: Path, first: Part) -> None:
    """Before a pass goes on, since one column mustn't mix two teachers' spaces."""
    column = ColumnIndex.open(folder).columns(folder, first.name).get(COLUMN)
    if column and len(rows := np.arange(min(column.shape[0], 8))):
        old, new = column.read(rows), teacher(first.texts(rows))
        if old.shape != new.shape or np.linalg.norm(np.float32(old - new), axis=1).mean() > 0.5:
            raise InputError(
                f"The teacher {teacher.name} doesn't give the vectors that this run began with. "
                "Pass that teacher again, or start anew with --overwrite."
            )


def token_part(network: Network, folder: Path, share: float) -> Part:
    """Each token as a text of its own. The corpus's commonest come first, in case time runs out."""
    tokens = network.encoder.tokens.split("\n")
    order = _by_frequency(_token_counts(Prepared.open(folder), len(tokens)))
    texts = [tokens[token].removeprefix("##") or "#" for token in order]
    return Part(TOKENS, len(texts), lambda rows: [texts[row] for row in rows], share)


def start_meaning(network: Network, folder: Path) -> None:
    """Fills the student's tables from the teacher's vectors in `folder`."""
    encoder, data = network.encoder, Prepared.open(folder)
    assert encoder.meaning
    count, size = encoder.meaning.table.shape
    counts, alone = _token_counts(data, count), np.zeros((count, size), np.float32)
    column = ColumnIndex.open(folder).columns(folder, TOKENS)[COLUMN]
    alone[_by_frequency(counts)[: column.shape[0]]] = column.read(np.arange(column.shape[0]))
    config = network.settings
    if config.subwords and not (config.learns_vectors or config.init_from):
        encoder.embedding.fill_table(rescaled(centred(alone[len(SPECIAL_TOKENS) :])))
    inputs = encoder.embedding.lookup(tf.range(count)).numpy()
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


def _token_counts(data: Prepared, count: int) -> np.ndarray:
    uses = np.repeat(data.word_counts, data.spellings.row_lengths())
    return np.bincount(data.spellings.values, uses, count)


def _by_frequency(counts: np.ndarray) -> np.ndarray:
    return len(SPECIAL_TOKENS) + np.argsort(-counts[len(SPECIAL_TOKENS) :], kind="stable")
