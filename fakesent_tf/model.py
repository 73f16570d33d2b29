"""A trained sentence encoder. Stored pickles name this module, and `_unpickle` in it."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from fakesent_tf.config.objective_table import those_that
from fakesent_tf.config.settings import NEAR, Config
from fakesent_tf.inference.duplicates import duplicate_groups
from fakesent_tf.inference.search import nearest
from fakesent_tf.layers.weights import copy_weights
from fakesent_tf.modeling.backend import AVERAGE, EMBED, Ensemble
from fakesent_tf.modeling.network import Network, read_network
from fakesent_tf.storage import layout
from fakesent_tf.storage.model_file import find, read_header, split_paths
from fakesent_tf.storage.outputs import checked_output
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support.arrays import Sentences, as_texts, each_text, unit_length
from fakesent_tf.support.errors import FakesentError, SettingsError
from fakesent_tf.support.files import PathLike
from fakesent_tf.support.messages import warn
from fakesent_tf.text.tokenizer import detokenize


@dataclass(frozen=True)
class Hit:
    index: int
    sentence: str
    score: float


class Model:
    """Made by `fakesent_tf.train` and `fakesent_tf.load`.

    Sentences come as any iterable of `str` or `bytes`, and results keep their order.
    """

    def __init__(
        self,
        networks: Sequence[Network],
        run_dirs: Sequence[Path] = (),
        precision: str = "float32",
        dim: int | None = None,
    ) -> None:
        self._ensemble = Ensemble(networks, precision, dim)
        self.run_dirs = list(run_dirs)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = [(part.get_config(), part.get_weights()) for part in self._ensemble.networks]
        return _unpickle, (parts, self.run_dirs, self._ensemble.precision, self.dim)

    def __deepcopy__(self, memo: Any) -> "Model":
        return self  # It never changes, and scikit-learn's `clone` would copy it for every fold.

    def __repr__(self) -> str:
        settings = (network.settings for network in self._ensemble.networks)
        kinds = (f"{config.objective} {config.encoder}" for config in settings)
        return f"<fakesent_tf.Model: {' + '.join(kinds)}, {self.dim} dimensions>"

    @property
    def dim(self) -> int:
        return self._ensemble.encoder.dim

    @property
    def teacher_dim(self) -> int | None:
        """How many of a student's first numbers lie in its teacher's space, or else None."""
        return self._ensemble.teacher_dim

    @property
    def thresholds(self) -> dict[int, float]:
        """For 90, 95 and 99, the `score` that this percentage of held-out sentences reached.

        It is empty for a model that has no detector, or that was stored without them.

        >>> keep = model.score(texts) >= model.thresholds[95]
        """
        first, *others = self._ensemble.networks
        rows = [] if others else first.findings().get("thresholds", [])
        return {row["real_kept"]: row["threshold"] for row in rows}

    @property
    def classes(self) -> list[Any]:
        """A classifier's labels, in the order of `predict_proba`'s columns. Others have none."""
        first, *others = self._ensemble.networks
        return [] if others else list(first.objective.classes)

    def predict(self, sentences: Sentences) -> np.ndarray:
        """The likeliest label of each sentence [n].

        >>> classifier.predict(["The owl sees two boats at dawn."]).tolist()
        ['morning']
        """
        chances = self.predict_proba(sentences)
        return np.array(self.classes)[chances.argmax(axis=1)]

    def predict_proba(self, sentences: Sentences) -> np.ndarray:
        """float32 [n, classes], the calibrated probability of each of `classes`.

        >>> unsure = classifier.predict_proba(texts).max(axis=1) < 0.7
        """
        return self._run("predict", "classifier", sentences)["probabilities"]

    def encode(self, sentences: Sentences, normalize: bool = False) -> np.ndarray:
        """float32 [n, dim]. `normalize` gives each vector unit length.

        >>> model.encode(["It rained.", "The ship left."]).shape == (2, model.dim)
        True
        """
        vectors = self._ensemble.run(EMBED, as_texts(sentences))["embeddings"]
        return unit_length(vectors) if normalize else vectors

    def score(self, sentences: Sentences) -> np.ndarray:
        """float32 [n], the probability that each sentence is real.

        >>> real, fake = model.score(["The old owl sees two hills.", "The old owl two hills."])
        >>> bool(real > fake)
        True
        """
        return self._run("score", "detector", sentences)["probabilities"]

    def similarity(self, these: Sentences, those: Sentences) -> np.ndarray:
        """The cosines [n, m].

        >>> model.similarity(["An owl."], ["A fox.", "An owl."]).argmax(axis=1)
        array([1])
        """
        return self.encode(these, normalize=True) @ self.encode(those, normalize=True).T

    def search(
        self,
        query: str | bytes | Sentences,
        sentences: Sentences,
        top_k: int = 5,
        *,
        vectors: np.ndarray | PathLike | None = None,
    ) -> Any:
        """The `Hit`s nearest to `query` by cosine, best first. Several queries get a list each.

        The sentences are read as a stream. `vectors` are theirs, as `encode` gave or stored them.

        >>> model.search("An owl.", ["A fox.", "An owl."], top_k=1)[0].index
        1
        >>> found = model.search(texts[:2], texts, vectors=model.encode(texts))
        >>> [hits[0].index for hits in found]
        [0, 1]
        """
        if top_k < 1:
            raise SettingsError(f"--top_k must be at least 1. Received: {top_k}.")
        queries = as_texts([query] if isinstance(query, str | bytes) else query)
        with self._ensemble.counting_clips():
            found = nearest(self._ensemble, queries, each_text(sentences), top_k, vectors)
        hits = [[Hit(*hit) for hit in some] for some in found]
        return hits[0] if isinstance(query, str | bytes) else hits

    def duplicates(self, sentences: Sentences, threshold: float = NEAR) -> list[list[int]]:
        """Groups of indices. Each has a cosine of at least `threshold` with the first of its group.

        >>> model.duplicates(["An old owl.", "Two boats.", "an old  owl ."], threshold=0.99)
        [[0, 2]]
        """
        with self._ensemble.counting_clips():
            return duplicate_groups(self._ensemble, each_text(sentences), threshold)

    def generate(self, sentences: Sentences) -> list[str]:
        """The likeliest next sentence of each, by greedy decoding.

        >>> [following] = fakesent_tf.load("next.keras").generate(["The ship left."])
        """
        rows = self._run("generate", "decoder", sentences)["tokens"]
        return [detokenize([row.decode()]) for row in rows]

    def as_layer(self, trainable: bool = False) -> keras.Layer:
        """A Keras 3 layer from strings to [batch, dim], on a copy of the weights.

        >>> inputs = keras.Input(shape=(), dtype="string")
        >>> classifier = keras.Model(inputs, keras.layers.Dense(1)(model.as_layer()(inputs)))
        """
        encoder = self._ensemble.encoder
        layer = type(encoder).from_config(encoder.get_config() | {"name": None})
        copy_weights(encoder, layer)
        layer.trainable = trainable
        return layer

    def save(self, path: PathLike) -> None:
        """Writes one self-contained .keras file, which `load` reads.

        >>> model.save("encoder.keras")
        """
        if len(self._ensemble.networks) > 1:
            raise FakesentError("Save the parts of a combined model one by one, or export it.")
        if Path(path).suffix != ".keras":
            raise SettingsError(f"The file's name must end in .keras. Received: {path}.")
        self._ensemble.networks[0].write(checked_output(path))

    def untrained_twin(self) -> "Model":
        """The same model with the weights that training started from: a control.

        After --init_from, they are those of the model that it named. A student's is its table.

        >>> model.untrained_twin().dim == model.dim
        True
        """
        twins = [self._twin_of(network) for network in self._ensemble.networks]
        return Model(twins, dim=self.dim)

    def mean_word_vectors(self, sentences: Sentences) -> np.ndarray:
        """The mean of the model's vectors for each sentence's known tokens: a control.

        >>> len(model.mean_word_vectors(["It rained."]))
        1
        """
        return self._ensemble.run(AVERAGE, as_texts(sentences), warn_of_clips=False)["means"]

    def _run(self, verb: str, part: str, sentences: Sentences) -> dict[str, np.ndarray]:
        if verb not in self._ensemble.signatures:
            first, *others = self._ensemble.networks
            this = f"a model trained with {first.settings.objective}"
            raise FakesentError(
                f"`{verb}` needs a {part}, and {'a combined model' if others else this} has none. "
                f"Use one model trained with --objective={those_that(lambda r: verb in r.gives)}."
            )
        return self._ensemble.run(verb, as_texts(sentences))

    def _twin_of(self, network: Network) -> Network:
        if not (network.settings.init_from or network.encoder.meaning):
            return network.untrained()
        for folder in map(RunFolder, self.run_dirs):
            if folder.is_prepared() and _settings_in(folder) == network.settings:
                return read_network(folder.initial_model)
        warn(
            "This model started from another's weights or from a teacher's table, which only its "
            f"run's {layout.PREPARED}/ folder holds. Without that, its twin is random."
        )
        return network.untrained()


def ensemble_of(model: Model) -> Ensemble:
    """What the exporter and the commands work on. Internal."""
    return model._ensemble


def load(
    path: PathLike | Iterable[PathLike], *, precision: str = "float32", dim: int | None = None
) -> Model:
    """Opens a run folder or a .keras file. Several, as a list or as "a,b", are concatenated.

    `precision="bfloat16"` is faster on hardware that has it, and changes the vectors slightly.
    `dim` keeps only the first numbers of each vector.

    >>> fakesent_tf.load("runs/drop", dim=8).encode(["It rained."]).shape
    (1, 8)
    """
    if precision not in ("float32", "bfloat16"):
        raise SettingsError(f"--precision must be float32 or bfloat16. Received: {precision!r}.")
    paths = split_paths(path) if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise SettingsError("Name at least one model to load.")
    model_files = [find(part) for part in paths]
    networks = [read_network(file) for file in model_files]
    folders = [file.parent for file in model_files if file.name == layout.MODEL]
    runs = [folder for folder in folders if (folder / layout.RECORD).exists()]
    return Model(networks, runs, precision, dim)


def _settings_in(folder: RunFolder) -> Config:
    return Config.from_record(read_header(folder.model)[1]["settings"])


def _unpickle(
    parts: list[tuple[dict[str, Any], Any]],
    run_dirs: list[Path],
    precision: str,
    dim: int | None = None,
) -> Model:
    networks = [Network.from_config(config) for config, _ in parts]
    for network, (_, weights) in zip(networks, parts, strict=True):
        network.set_weights(weights)
    return Model(networks, run_dirs, precision, dim)
