"""One or more networks that act as one model, on any number of texts."""

import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import tensorflow as tf

from fakesent_tf.layers.combined import CombinedEncoder
from fakesent_tf.layers.gpus import visible_gpus
from fakesent_tf.layers.recurrent import Engine
from fakesent_tf.layers.text_layer import TextLayer, at_least_one
from fakesent_tf.modeling.network import Network
from fakesent_tf.support.arrays import unit_length
from fakesent_tf.support.errors import SettingsError
from fakesent_tf.support.machine import check_not_forked
from fakesent_tf.support.messages import warn
from fakesent_tf.text.tokenizer import LIBRARY_OPS, TextOps, Tokens

EMBED, AVERAGE = "serving_default", "mean_word_vectors"
_BATCH_TOKENS = 8_192
_BATCH_ROWS = 512
_CHARACTERS_PER_TOKEN = 4

Outputs = dict[str, tf.Tensor]


class Ensemble:
    """It computes EMBED, AVERAGE and, if it has one network, the signatures of its objective."""

    def __init__(
        self, networks: Sequence[Network], precision: str = "float32", dim: int | None = None
    ) -> None:
        self.networks, self.precision = list(networks), precision
        for network in networks:
            network.set_precision(precision)
        first, *others = parts = [network.encoder for network in networks]
        self.encoder: TextLayer = CombinedEncoder(parts) if others else first
        if dim is not None and dim != self.encoder.dim:
            if not (isinstance(dim, int | np.integer) and 1 <= dim <= self.encoder.dim):
                raise SettingsError(
                    f"--dim must be a whole number from 1 to {self.encoder.dim}, the size of this "
                    f"model's vectors. Received: {dim!r}."
                )
            self.encoder.kept_dim = int(dim)
        self.signatures = {} if others else self.networks[0].objective.signatures()
        self._traced = functools.cache(self._trace)
        self._clipped, self._counting, self._warned = 0, False, False

    @property
    def teacher_dim(self) -> int | None:
        first, *others = self.networks
        return None if others or not first.encoder.meaning else first.encoder.meaning.size

    def outputs(
        self, name: str, texts: tf.Tensor, engine: Engine, ops: TextOps
    ) -> tuple[Outputs, tf.Tensor]:
        """In the graph: the outputs for strings [batch], and which of those were clipped."""
        tokens = self.encoder.read(at_least_one(texts), ops)
        clipped = tf.reduce_any([read.clipped for read in tokens], axis=0)
        results = self._compute(name, tokens, engine), clipped
        return tf.nest.map_structure(lambda values: values[: tf.size(texts)], results)

    def run(self, name: str, texts: list[str], warn_of_clips: bool = True) -> dict[str, np.ndarray]:
        """Each output [texts, ...], in the order of the texts."""
        check_not_forked()
        results: dict[str, np.ndarray] = {}
        with self.counting_clips():
            for rows, batch in self._batches(texts):
                outputs, clipped = self._traced(name)(batch)
                self._clipped += int(clipped.numpy().sum()) * warn_of_clips
                for key, values in ((key, tensor.numpy()) for key, tensor in outputs.items()):
                    if key not in results:
                        results[key] = np.empty((len(texts), *values.shape[1:]), values.dtype)
                    results[key][rows] = values
        return results

    def unit_vectors(self, texts: list[str], warn_of_clips: bool = True) -> np.ndarray:
        return unit_length(self.run(EMBED, texts, warn_of_clips)["embeddings"])

    @contextmanager
    def counting_clips(self) -> Iterator[None]:
        """When the outermost block ends, says how many texts it clipped. A model says so once."""
        inner, self._counting = self._counting, True
        try:
            yield
        finally:
            self._counting = inner
        if self._clipped and not (inner or self._warned):
            self._warned = True
            warn(
                f"{self._clipped:,} text(s) were clipped to their first "
                f"{min(network.settings.max_tokens for network in self.networks):,} tokens. Split "
                "long texts, or train a model with a higher --max_tokens."
            )

    def fingerprint(self) -> str:
        """Tells this model's scores from those of any other."""
        digest = hashlib.sha256(str(self.encoder.dim).encode())
        for network in self.networks:
            for weight in network.encoder.trainable_weights:
                digest.update(weight.numpy().tobytes())
        return digest.hexdigest()[:16]

    def _compute(self, name: str, tokens: list[Tokens], engine: Engine) -> Outputs:
        if name == EMBED:
            return {"embeddings": self.encoder.vectors(tokens, engine)}
        if name == AVERAGE:
            pairs = zip(self.networks, tokens, strict=True)
            return {"means": tf.concat([n.encoder.mean_of_tokens(t.ids) for n, t in pairs], axis=1)}
        return self.signatures[name].compute(self.networks[0].encoder, tokens[0], engine)

    def _trace(self, name: str) -> Callable[[tf.Tensor], tuple[Outputs, tf.Tensor]]:
        return tf.function(
            lambda texts: self.outputs(
                name, texts, Engine.KERAS if visible_gpus() else Engine.SCAN_OR_FUSED, LIBRARY_OPS
            ),
            input_signature=[tf.TensorSpec([None], tf.string)],
            autograph=False,
        )

    def _batches(self, texts: list[str]) -> Iterator[tuple[np.ndarray, tf.Tensor]]:
        """Texts of like length, about as many tokens each time, and their row numbers."""
        most = max(network.settings.max_tokens for network in self.networks)
        lengths = np.array([len(text) for text in texts], int)
        order = np.argsort(-lengths, kind="stable")
        if not texts:  # An empty batch still shows the outputs' shapes.
            yield order, tf.constant([], tf.string)
        while len(order):
            tokens = min(lengths[order[0]] // _CHARACTERS_PER_TOKEN, most) + 2
            rows, order = np.split(order, [np.clip(_BATCH_TOKENS // tokens, 1, _BATCH_ROWS)])
            yield rows, tf.constant([texts[row] for row in rows])
