"""The columns of a report: the model, its controls and its baselines. Internal."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import preprocessing

from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.objective_table import CORPUS_TEACHER
from fakesent_tf.core.settings import Casing, ObjectiveOptions, is_stand_in
from fakesent_tf.eval.encoding import Encode
from fakesent_tf.eval.plan import CUSTOM, SEARCH, Job
from fakesent_tf.eval.tasks.dataset import Dataset
from fakesent_tf.model import Model, info_of, is_light, load

MODEL, TEACHER, TFIDF = "model", "teacher", "TF-IDF"
TWIN, _MEAN = "untrained twin", "mean word vectors"
# The columns that a search adds itself.
VECTORS, BM25, TEACHER_AND_BM25 = "vectors alone", "BM25", "teacher + BM25"


class Contender(NamedTuple):
    encode: Encode | None  # None for TF-IDF, which is fitted to each task.
    model: Any = None  # What the user named, which may have classes.
    casing: Casing = True  # How TF-IDF reads letter case.
    groups: frozenset[str] | None = None  # The groups of tasks that it enters, if not all.

    def enters(self, job: Job) -> bool:
        if self.encode is None and isinstance(job.data, Dataset) and job.data.has_pairs:
            return False
        return self.groups is None or job.group in self.groups


def opened(encoder: Any) -> Any:
    """A model's path becomes the model. Anything else stays what it is."""
    return load(encoder) if isinstance(encoder, str | os.PathLike) else encoder


def model_in(encoder: Any) -> Model | None:
    """One of our models, given as itself or as one of its methods."""
    model = getattr(encoder, "__self__", encoder)
    return model if isinstance(model, Model) else None


def contenders(
    encoder: Any,
    normalize: bool,
    controls: bool,
    compare: Mapping[str, Any],
    groups: frozenset[str],
) -> dict[str, Contender]:
    """The columns for tasks of these `groups`, by name. Only a model has controls."""

    def scaled(source: Any) -> Encode:
        if hasattr(source, "untrained_twin"):
            return partial(source.encode, normalize=normalize)
        if not callable(encode := getattr(source, "encode", source)):
            raise TypeError(f"Expected a model or a function, but got {type(source).__name__}.")
        return _unit_length(encode) if normalize else encode

    added = (VECTORS, BM25, TEACHER_AND_BM25) if SEARCH in groups else ()
    if taken := sorted(compare.keys() & {MODEL, TEACHER, TFIDF, TWIN, _MEAN, *added}):
        raise SettingsError(
            f"The report has its own column {taken[0]!r}. Name the other ./{taken[0]}."
        )
    others = {str(name): opened(other) for name, other in compare.items()}
    found = {MODEL: Contender(scaled(encoder), encoder)}
    if controls and hasattr(encoder, "untrained_twin"):
        model, probed = model_in(encoder), groups - {SEARCH}
        if probed and model and is_light(model):
            say("A light model has no untrained twin. For that control, name its run folder.")
        elif probed:
            found[TWIN] = Contender(scaled(encoder.untrained_twin()), groups=probed)
            found[_MEAN] = Contender(scaled(encoder.mean_word_vectors), groups=probed)
        if model and (own := groups & {CUSTOM, SEARCH}):
            settings = info_of(model).settings[0]
            found[TFIDF] = Contender(None, casing=settings.casing, groups=groups & {CUSTOM})
            if teacher := _teacher(settings):
                found[TEACHER] = Contender(teacher, groups=own)
    return found | {name: Contender(scaled(other), other) for name, other in others.items()}


def _teacher(settings: ObjectiveOptions) -> Encode | None:
    from fakesent_tf.teachers.names import open_teacher

    if not (settings.is_student and settings.teacher) or settings.teacher == CORPUS_TEACHER:
        return None
    if is_stand_in(settings.teacher):
        warn("The teacher was a Python function, so it has no column. Pass it in compare=.")
        return None
    try:
        return open_teacher(settings.teacher)
    except FakesentError as error:
        warn(f"The teacher has no column. {error}")
        return None


def _unit_length(encode: Encode) -> Encode:
    def encode_normalized(texts: list[str]) -> np.ndarray:
        vectors = np.asarray(encode(texts), np.float32)
        usable = vectors.ndim == 2 and vectors.size and np.isfinite(vectors).all()
        # `Encodings` explains what is wrong with the rest.
        return preprocessing.normalize(vectors) if usable else vectors

    return encode_normalized
