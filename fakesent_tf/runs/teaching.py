"""What a student needs before it trains: its teacher, its tokens, and its starting table."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy import sparse

from fakesent_tf.config.settings import DEFAULT_VECTORS, Config
from fakesent_tf.data.columns import ColumnIndex, Part
from fakesent_tf.data.prepared import Prepared
from fakesent_tf.model import load
from fakesent_tf.modeling.ensemble import Ensemble
from fakesent_tf.modeling.network import Network
from fakesent_tf.modeling.starting_table import starting_table
from fakesent_tf.storage import layout
from fakesent_tf.support.arrays import batched, unit_length
from fakesent_tf.support.errors import InputError, SettingsError
from fakesent_tf.text.teachers.hub import hub_teacher
from fakesent_tf.text.teachers.teacher import Embed, Teacher
from fakesent_tf.text.teachers.tensorflow_model import saved_teacher
from fakesent_tf.text.tokenizer import SPECIAL_TOKENS
from fakesent_tf.text.vectors import VectorSource, locate

COLUMN, TOKENS = "teacher", "tokens"  # The column of its vectors, and the part that is not text.
_SAME_SPACE = 0.5  # A mean cosine. Unrelated spaces have about 0.
FITTED_SENTENCES = 40_000  # The most that a starting table is fitted to.


class Sources(NamedTuple):
    """Where a new network's vectors come from."""

    tokens: VectorSource | None = None  # None to learn them, or to keep those of --init_from.
    word_mean: VectorSource | None = None
    teacher: Teacher | None = None


def open_teacher(name: str, function: Embed | None) -> Teacher:
    path = Path(name).expanduser()
    if function:
        return Teacher(name, function)
    if name == "none":
        raise SettingsError("This objective needs a teacher. --objective=joint trains without one.")
    if path.is_file() or (path / layout.MODEL).exists():
        return Teacher(name, load(path).encode)
    if (path / layout.SAVED_MODEL).exists():
        return saved_teacher(path)
    if not path.exists() and (name.startswith((".", "/", "~")) or name.count("/") > 1):
        raise InputError(f"There is no teacher at {name}. Name a model's folder, or its hub name.")
    return hub_teacher(name)


def sources(config: Config, teacher: Teacher | None) -> Sources:
    """A student reads its teacher's word pieces. A file of word vectors then only adds its mean."""
    if config.learns_vectors or config.init_from:
        return Sources(teacher=teacher)
    is_default = config.word_vectors == DEFAULT_VECTORS
    named = None if is_default else locate(config.word_vectors, config.lowercase)
    if teacher and teacher.pieces and not (named and named.subwords):
        with suppress(InputError):  # It has a vocabulary, but not the weights that go with it.
            return Sources(locate(teacher.pieces, config.lowercase), named, teacher)
    return Sources(named or locate(DEFAULT_VECTORS, config.lowercase), None, teacher)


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
    """Fills the student's table from the teacher's vectors in `folder`."""
    encoder, data = network.encoder, Prepared.open(folder)
    assert encoder.meaning
    count, size = encoder.meaning.table.shape
    counts, alone = _token_counts(data, count), np.zeros((count, size), np.float32)
    column = ColumnIndex.open(folder).columns(folder, TOKENS)[COLUMN]
    alone[_by_frequency(counts)[: column.shape[0]]] = column.read(np.arange(column.shape[0]))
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
