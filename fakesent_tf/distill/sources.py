"""Which teacher and which tokens a student gets, where the user named none."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from fakesent_tf.core.errors import FetchError, InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.core.objective_table import (
    CORPUS_TEACHER,
    MINILM,
    SUBWORDS,
    TEACHERS_VECTORS,
    Settings,
)
from fakesent_tf.core.settings import DEFAULT_VECTORS, Config
from fakesent_tf.nn.text.fit import looks_english, measure_fit
from fakesent_tf.nn.text.vectors import VectorSource, locate
from fakesent_tf.teachers.teacher import Teacher


class Sources(NamedTuple):
    tokens: VectorSource | None = None  # None to learn them, or to keep those of --init_from.
    word_mean: VectorSource | None = None
    english: bool = False  # Whether the tokens are the default table's.


def find_sources(config: Config, teacher: Teacher | None) -> Sources:
    """A student reads its teacher's word pieces. A file of word vectors then only adds its mean."""
    if config.learns_vectors or config.init_from:
        return Sources()
    if config.subwords and config.word_vectors == TEACHERS_VECTORS:
        return Sources()
    is_default = config.word_vectors == DEFAULT_VECTORS
    named = None if is_default else locate(config.word_vectors, config.casing)
    if config.subwords:
        if not named or named.subwords:
            raise InputError(
                f"{config.word_vectors} has word pieces of its own. Leave out --word_vectors or "
                "--subwords."
            )
        return Sources(word_mean=named)
    if teacher and teacher.pieces and not (named and named.subwords):
        with suppress(InputError):  # It has a vocabulary, but not the weights that go with it.
            return Sources(locate(teacher.pieces, config.casing), named, teacher.pieces == MINILM)
    return Sources(named or locate(DEFAULT_VECTORS, config.casing), english=is_default)


def leaving_english(
    config: Config, sources: Sources, words: Mapping[str, int], may_choose: Callable[[str], bool]
) -> Settings:
    """The settings for a text that the English defaults don't fit."""
    if config.teacher == MINILM and not may_choose("teacher"):
        return {}
    changes: Settings = {}
    if sources.english and may_choose("subwords") and may_choose("word_vectors"):
        changes["subwords"] = SUBWORDS
    if config.teacher == MINILM and config.lowercase:
        changes["teacher"] = CORPUS_TEACHER
    if not changes:
        return {}
    table = locate(DEFAULT_VECTORS, config.casing)
    fit = measure_fit(table.pieces(), True, table.strip_accents, True, words)
    if not fit.is_poor:
        return {}
    warn(f"The default English table fits this text badly: {fit}. {_so(changes)}")
    return changes


def without_network(config: Config, error: FetchError, words: Mapping[str, int]) -> Settings:
    """The settings for a run that can't fetch a default. Raises `error` if it needs that."""
    if config.teacher != MINILM:
        changes: Settings = {"subwords": SUBWORDS}
    elif config.language == "en" and looks_english(words):
        raise error
    else:
        changes = {"teacher": CORPUS_TEACHER}
    warn(f"Can't fetch {MINILM}, which this run can do without. {_so(changes)}")
    return changes


def _so(changes: Settings) -> str:
    return f"So this run has {' '.join(f'--{name}={value}' for name, value in changes.items())}."
