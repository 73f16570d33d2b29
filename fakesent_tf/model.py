"""A trained sentence encoder."""

import heapq
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from fakesent_tf.config.settings import DECODER_OBJECTIVES, DETECTION_OBJECTIVES
from fakesent_tf.layers.combined import CombinedEncoder
from fakesent_tf.layers.recurrent import Engine
from fakesent_tf.layers.text_layer import TextLayer
from fakesent_tf.modeling.network import Network, copy_weights, read_network
from fakesent_tf.objectives.detection import Detection
from fakesent_tf.objectives.skip_thought import SkipThought
from fakesent_tf.storage.model_file import MODEL_FILE, find, split_paths
from fakesent_tf.support.arrays import Sentences, as_texts, chunked, each_text, unit_length
from fakesent_tf.support.errors import FakesentError, SettingsError
from fakesent_tf.support.files import PathLike
from fakesent_tf.text.tokenizer import END, detokenize

_BATCH_TOKENS = 8_192
_BATCH_ROWS = 512
_CHARACTERS_PER_TOKEN = 4

_Function = Callable[[tf.Tensor], tf.Tensor]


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
        self, networks: Sequence[Network], run_dirs: Sequence[Path] = (), precision: str = "float32"
    ) -> None:
        self._precision = precision
        for network in networks:
            network.set_precision(precision)
        self._networks = list(networks)
        self.run_dirs = list(run_dirs)
        parts = [network.encoder for network in networks]
        self._encoder: TextLayer = parts[0] if len(parts) == 1 else CombinedEncoder(parts)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = [(network.get_config(), network.get_weights()) for network in self._networks]
        return _unpickle, (parts, self.run_dirs, self._precision)

    def __deepcopy__(self, memo: Any) -> "Model":
        return self  # It never changes, and scikit-learn's `clone` would copy it for every fold.

    def __repr__(self) -> str:
        kinds = (f"{net.settings.objective} {net.settings.encoder}" for net in self._networks)
        return f"<fakesent_tf.Model: {' + '.join(kinds)}, {self.dim} dimensions>"

    @property
    def dim(self) -> int:
        return self._encoder.dim

    def encode(self, sentences: Sentences, normalize: bool = False) -> np.ndarray:
        """float32 [n, dim]. `normalize` gives each vector unit length."""
        vectors = self._apply(self._embed, sentences, self.dim)
        return unit_length(vectors) if normalize else vectors

    def score(self, sentences: Sentences) -> np.ndarray:
        """float32 [n], the probability that each sentence is real."""
        return self._apply(self._detect, sentences)

    def similarity(self, these: Sentences, those: Sentences) -> np.ndarray:
        """The cosines [n, m]."""
        return self.encode(these, normalize=True) @ self.encode(those, normalize=True).T

    def search(self, query: str | bytes, sentences: Sentences, top_k: int = 5) -> list[Hit]:
        """The sentences nearest to `query` by cosine, best first. They are read as a stream."""
        if not isinstance(query, str | bytes):
            raise TypeError(f"The query must be one string. Received: {type(query).__name__}.")
        if top_k < 1:
            raise SettingsError(f"--top_k must be at least 1. Received: {top_k}.")
        direction, numbers = self.encode([query], normalize=True)[0], itertools.count()
        hits = (
            Hit(next(numbers), text, float(cosine))
            for chunk in chunked(each_text(sentences))
            for text, cosine in zip(chunk, self.encode(chunk, True) @ direction, strict=True)
        )
        return heapq.nlargest(top_k, hits, key=lambda hit: hit.score)

    def generate(self, sentences: Sentences) -> list[str]:
        """The likeliest next sentence of each, by greedy decoding."""
        decode, texts = self._decode, as_texts(sentences)
        tokens = self._networks[0].encoder.tokens.split("\n")
        results = [""] * len(texts)
        for rows, batch in self._batches(texts):
            for row, ids in zip(rows, decode(batch).numpy(), strict=True):
                results[row] = detokenize(tokens[token] for token in ids if token != END)
        return results

    def as_layer(self, trainable: bool = False) -> keras.Layer:
        """A Keras 3 layer from strings to [batch, dim], on a copy of the weights."""
        layer = type(self._encoder).from_config(self._encoder.get_config() | {"name": None})
        copy_weights(self._encoder, layer)
        layer.trainable = trainable
        return layer

    def save(self, path: PathLike) -> None:
        """Writes one self-contained .keras file, which `load` reads."""
        if len(self._networks) > 1:
            raise FakesentError("Save the parts of a combined model one by one, or export it.")
        if Path(path).suffix != ".keras":
            raise SettingsError(f"The file's name must end in .keras. Received: {path}.")
        self._networks[0].write(path)

    def untrained_twin(self) -> "Model":
        """The same model with the weights that training started from: a control."""
        return Model([network.untrained() for network in self._networks])

    def mean_word_vectors(self, sentences: Sentences) -> np.ndarray:
        """The mean of the model's vectors for each sentence's known tokens: a control."""
        size = sum(network.encoder.embedding.size for network in self._networks)
        return self._apply(self._average, sentences, size)

    @cached_property
    def _embed(self) -> _Function:
        return _traced(lambda texts: self._encoder.embed(texts, Engine.choose()))

    @cached_property
    def _average(self) -> _Function:
        parts = [network.encoder for network in self._networks]
        return _traced(
            lambda texts: tf.concat([p.mean_of_tokens(p.tokenizer(texts)) for p in parts], axis=1)
        )

    @cached_property
    def _detect(self) -> _Function:
        detector = self._objective(Detection, "score", "detector", DETECTION_OBJECTIVES)
        return _traced(lambda texts: detector.probabilities(self._encoder, texts, Engine.choose()))

    @cached_property
    def _decode(self) -> _Function:
        decoder = self._objective(SkipThought, "generate", "decoder", DECODER_OBJECTIVES)
        return _traced(lambda texts: decoder.generate(self._encoder, texts, Engine.choose()))

    def _objective(self, kind: type, verb: str, part: str, providers: Sequence[str]) -> Any:
        first, *others = self._networks
        if not others and isinstance(first.objective, kind):
            return first.objective
        this = "a combined model" if others else f"a model trained with {first.settings.objective}"
        raise FakesentError(
            f"`{verb}` needs a {part}, and {this} has none. "
            f"Use one model trained with --objective={' or '.join(providers)}."
        )

    def _apply(self, function: _Function, sentences: Sentences, *shape: int) -> np.ndarray:
        texts = as_texts(sentences)
        results = np.empty((len(texts), *shape), np.float32)
        for rows, batch in self._batches(texts):
            results[rows] = function(batch)
        return results

    def _batches(self, texts: list[str]) -> Iterator[tuple[np.ndarray, tf.Tensor]]:
        """Texts of like length, about as many tokens each time, and their row numbers."""
        most = max(network.settings.max_tokens for network in self._networks)
        lengths = np.array([len(text) for text in texts], int)
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            tokens = min(lengths[order[0]] // _CHARACTERS_PER_TOKEN, most) + 2
            rows, order = np.split(order, [np.clip(_BATCH_TOKENS // tokens, 1, _BATCH_ROWS)])
            yield rows, tf.constant([texts[row] for row in rows])


def load(path: PathLike | Iterable[PathLike], *, precision: str = "float32") -> Model:
    """Opens a run folder or a .keras file. Several, as a list or as "a,b", are concatenated.

    `precision="bfloat16"` is faster on hardware that has it, and changes the vectors slightly.
    """
    if precision not in ("float32", "bfloat16"):
        raise SettingsError(f"--precision must be float32 or bfloat16. Received: {precision!r}.")
    paths = split_paths(path) if isinstance(path, str | os.PathLike) else list(path)
    if not paths:
        raise SettingsError("Name at least one model to load.")
    model_files = [find(part) for part in paths]
    networks = [read_network(file) for file in model_files]
    folders = [file.parent for file in model_files if file.name == MODEL_FILE]
    return Model(networks, [run for run in folders if (run / "config.json").exists()], precision)


def _unpickle(
    parts: list[tuple[dict[str, Any], Any]], run_dirs: list[Path], precision: str
) -> Model:
    networks = [Network(**config) for config, _ in parts]
    for network, (_, weights) in zip(networks, parts, strict=True):
        network.set_weights(weights)
    return Model(networks, run_dirs, precision)


def _traced(function: _Function) -> _Function:
    return tf.function(
        function, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
    )
