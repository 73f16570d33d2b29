"""The light model that an index holds, as a function from passages and queries to vectors."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import warn
from fakesent_tf.core.storage import layout, light_folder
from fakesent_tf.core.storage.model_file import split_paths
from fakesent_tf.inference.backend import EMBED
from fakesent_tf.inference.light_backend import LightBackend
from fakesent_tf.inference.predictor import Predictor
from fakesent_tf.model import Model, is_light, keras_backend, load
from fakesent_tf.search.passages import halves

Encode = Callable[[list[str]], np.ndarray]  # To unit vectors [texts, dim].

_MOST_HALVINGS = 4
_MOST = 0.9  # Of the texts.


class Encoder:
    """A student searches by its meaning alone: the numbers that lie in its teacher's space."""

    def __init__(self, folder: Path, dim: int) -> None:
        self._backend = LightBackend.read(folder, dim)
        self.info, self.fingerprint = self._backend.info, self._backend.fingerprint()

    def model(self) -> Model:
        return Model(self._backend)

    def warn_if_unreadable(self, texts: list[str]) -> None:
        _, readable = Predictor(self._backend).unit_vectors(texts, counted=False)
        if readable.mean() < _MOST:
            warn(
                f"This model knows too few of the tokens in {1 - readable.mean():.0%} of a sample "
                "of the documents, so only keywords can find those. Train a model on them."
            )

    def __call__(self, texts: list[str], halvings: int = _MOST_HALVINGS) -> np.ndarray:
        """A text that is too long for the model gets the mean of its halves' vectors."""
        outputs, coverage = self._backend.run(EMBED, texts)
        vectors = unit_length(outputs["embeddings"])
        clipped = [row for row in np.flatnonzero(coverage.clipped) if len(texts[row]) > 1]
        if clipped and halvings:
            parts = self([half for row in clipped for half in halves(texts[row])], halvings - 1)
            vectors[clipped] = unit_length(parts[::2] + parts[1::2])
        return vectors


def store_model(model: Model | PathLike, folder: Path) -> Encoder:
    """Writes the light model of any model, or of the one at a path."""
    if not isinstance(model, Model):
        paths = split_paths(model)
        has_light = len(paths) == 1 and light_folder.is_light(paths[0] / layout.LIGHT)
        model = load(paths[0] / layout.LIGHT if has_light else paths)
    backend = model._predictor.backend
    if is_light(model):
        assert isinstance(backend, LightBackend)
        light_folder.write(folder, backend._config, backend._contents, "")
    else:
        from fakesent_tf.exporting.light.publishing import publish_light

        publish_light(keras_backend(model, "index"), folder, model.run_dirs, [])
    (folder / layout.MODEL_CARD).unlink()
    return Encoder(folder, min(model.dim, model.teacher_dim or model.dim))
