"""The columns of a report: the model, its controls and its rivals. Internal."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn import preprocessing

from fakesent_tf.config.objective_table import CORPUS_TEACHER
from fakesent_tf.config.settings import EncoderOptions, ObjectiveOptions, is_stand_in
from fakesent_tf.eval.encoding import Encode
from fakesent_tf.eval.plan import Job
from fakesent_tf.model import Model, info_of, is_light, load
from fakesent_tf.support.errors import FakesentError, SettingsError
from fakesent_tf.support.messages import say, warn

MODEL, TEACHER, TFIDF = "model", "teacher", "TF-IDF"
_TWIN, _MEAN = "untrained twin", "mean word vectors"


class Contender(NamedTuple):
    encode: Encode | None  # None for TF-IDF, which is fitted to each task.
    model: Any = None  # What the user named, which may have classes.
    settings: EncoderOptions | None = None  # How TF-IDF reads text.
    own_tasks_only: bool = False

    def enters(self, job: Job) -> bool:
        if job.group != "custom":
            return not self.own_tasks_only
        return bool(self.encode) or len(job.data.sentences) == len(job.data)


def opened(encoder: Any) -> Any:
    """A model's path becomes the model. Anything else stays what it is."""
    return load(encoder) if isinstance(encoder, str | os.PathLike) else encoder


def model_in(encoder: Any) -> Model | None:
    """One of our models, given as itself or as one of its methods."""
    model = getattr(encoder, "__self__", encoder)
    return model if isinstance(model, Model) else None


def contenders(
    encoder: Any, normalize: bool, controls: bool, compare: Mapping[str, Any], own_tasks: bool
) -> dict[str, Contender]:
    """Only a model has controls."""

    def scaled(source: Any) -> Encode:
        if hasattr(source, "untrained_twin"):
            return partial(source.encode, normalize=normalize)
        if not callable(encode := getattr(source, "encode", source)):
            raise TypeError(f"Expected a model or a function, but got {type(source).__name__}.")
        return _unit_length(encode) if normalize else encode

    if taken := sorted(compare.keys() & {MODEL, TEACHER, TFIDF, _TWIN, _MEAN}):
        raise SettingsError(
            f"The report has its own column {taken[0]!r}. Name the other ./{taken[0]}."
        )
    others = {str(name): opened(other) for name, other in compare.items()}
    found = {MODEL: Contender(scaled(encoder), encoder)}
    if controls and hasattr(encoder, "untrained_twin"):
        model = model_in(encoder)
        if model and is_light(model):
            say("A light model has no untrained twin. For that control, name its run folder.")
        else:
            found[_TWIN] = Contender(scaled(encoder.untrained_twin()))
            found[_MEAN] = Contender(scaled(encoder.mean_word_vectors))
        if own_tasks and model:
            settings = info_of(model).settings[0]
            found[TFIDF] = Contender(None, settings=settings, own_tasks_only=True)
            if teacher := _teacher(settings):
                found[TEACHER] = Contender(teacher, own_tasks_only=True)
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
