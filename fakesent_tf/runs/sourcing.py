"""Chooses where a new network's tokens and vectors come from, to suit the corpus."""

from contextlib import suppress
from typing import NamedTuple

from fakesent_tf.config.objective_table import CORPUS_TEACHER, MINILM
from fakesent_tf.config.presets import SUBWORDS
from fakesent_tf.config.settings import DEFAULT_VECTORS, TEACHERS_VECTORS, Config
from fakesent_tf.data.scan import Census
from fakesent_tf.runs.request import Request
from fakesent_tf.support.errors import FetchError, InputError
from fakesent_tf.support.messages import warn
from fakesent_tf.teachers.names import open_teacher
from fakesent_tf.teachers.teacher import Teacher
from fakesent_tf.text.fit import measure_fit
from fakesent_tf.text.vectors import VectorSource, locate


class Sources(NamedTuple):
    tokens: VectorSource | None = None  # None to learn them, or to keep those of --init_from.
    word_mean: VectorSource | None = None
    teacher: Teacher | None = None  # None too for the corpus's own, which is fitted later.
    english: bool = False  # Whether the tokens are the default table's.


def named_teacher(request: Request) -> Teacher | None:
    config = request.config
    if not (config.is_student and config.teacher) or config.teacher == CORPUS_TEACHER:
        return None
    return open_teacher(config.teacher, request.function("teacher"))


def open_sources(request: Request) -> Sources:
    """A run that hasn't begun does without a default that can't be fetched, and says so."""
    config = request.config
    try:
        teacher = named_teacher(request)
    except FetchError:
        if not request.may_choose("teacher"):
            raise
        warn(f"Can't fetch {MINILM}, so this run has --teacher=corpus, which is weaker on English.")
        request.choose(teacher=CORPUS_TEACHER)
        return open_sources(request)
    try:
        return _sources(config, teacher)
    except FetchError:
        if not request.may_choose("word_vectors") or (config.corpus and not config.is_student):
            raise
        instead = "word pieces" if config.is_student else "word vectors"
        warn(f"Can't fetch {DEFAULT_VECTORS}, so this run learns its {instead} instead.")
        request.choose(**{"subwords": SUBWORDS} if config.is_student else {"word_vectors": "none"})
        return Sources(teacher=teacher)


def suited(request: Request, sources: Sources, census: Census) -> Sources:
    """A student leaves the English defaults for text that isn't English."""
    config = request.config
    teacher = config.teacher == MINILM and request.may_choose("teacher")
    tokens = sources.english and config.row.teacher and request.may_choose("subwords")
    if not (tokens or (teacher and config.lowercase)):
        return sources
    english = locate(DEFAULT_VECTORS, config.casing)
    fit = measure_fit(english.pieces(), True, english.strip_accents, True, census.word_counts())
    named = {"teacher", "word_vectors"} & request.named.keys()
    if not fit.is_poor or (config.teacher == MINILM and "teacher" in named):
        return sources
    changes = {"subwords": SUBWORDS} if tokens and "word_vectors" not in named else {}
    request.choose(**changes | ({"teacher": CORPUS_TEACHER} if teacher else {}))
    if request.config != config:
        flags = " ".join(f"--{name}={value}" for name, value in request.chosen.items())
        warn(f"The default English table fits this text badly: {fit}. So this run has {flags}.")
    return _sources(request.config, None if teacher else sources.teacher)


def _sources(config: Config, teacher: Teacher | None) -> Sources:
    """A student reads its teacher's word pieces. A file of word vectors then only adds its mean."""
    own = config.subwords and config.word_vectors == TEACHERS_VECTORS
    if config.learns_vectors or config.init_from or own:
        return Sources(teacher=teacher)
    is_default = config.word_vectors == DEFAULT_VECTORS
    named = None if is_default else locate(config.word_vectors, config.casing)
    if config.subwords:
        if not named or named.subwords:
            raise InputError(
                f"{config.word_vectors} has word pieces of its own. Leave out --word_vectors or "
                "--subwords."
            )
        return Sources(None, named, teacher)
    if teacher and teacher.pieces and not (named and named.subwords):
        with suppress(InputError):  # It has a vocabulary, but not the weights that go with it.
            pieces = locate(teacher.pieces, config.casing)
            return Sources(pieces, named, teacher, teacher.pieces == MINILM)
    return Sources(named or locate(DEFAULT_VECTORS, config.casing), None, teacher, is_default)
