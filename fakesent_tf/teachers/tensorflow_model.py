"""A SavedModel that takes strings, as a teacher."""

from pathlib import Path

import tensorflow as tf
import tensorflow_text  # noqa: F401 (registers the ops that many text models use)

from fakesent_tf.core.arrays import batched
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import without_wildcards
from fakesent_tf.teachers.teacher import Teacher

_OUTPUTS = "embeddings", "sentence_embedding", "default", "outputs", "pooled_output"
_BATCH = 128


def saved_teacher(folder: Path) -> Teacher:
    try:
        with without_wildcards(folder) as plain:
            model = tf.saved_model.load(str(plain))
    except Exception as error:  # TensorFlow has a dozen kinds.
        raise InputError(
            f"Can't load the teacher {folder} ({error!s:.300}). Copy it again."
        ) from error

    def vectors(texts: list[str]) -> tf.Tensor:
        result = model.signatures.get("serving_default", model)(tf.constant(texts))
        if not isinstance(result, dict):
            return result
        names = [name for name in _OUTPUTS if name in result]
        if not names and len(result) == 1:
            names = [name for name in result if "logit" not in name]
        if not names:
            raise InputError(
                f"It isn't clear which output of {folder} holds the vectors: {sorted(result)}. "
                "In Python, pass teacher= a function that picks it."
            )
        return result[names[0]]

    return Teacher(str(folder), lambda texts: tf.concat([*map(vectors, batched(texts, _BATCH))], 0))
