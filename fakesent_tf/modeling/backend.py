"""One or more networks that act as one model, on any number of texts."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.layers.combined import CombinedEncoder
from fakesent_tf.layers.recurrent import Engine
from fakesent_tf.layers.text_layer import TextLayer, at_least_one
from fakesent_tf.modeling.network import Network
from fakesent_tf.support.arrays import unit_length
from fakesent_tf.support.errors import SettingsError
from fakesent_tf.support.machine import check_not_forked
from fakesent_tf.support.messages import warn
from fakesent_tf.text.tokenizer import LIBRARY_OPS, TextOps, Tokens

EMBED, AVERAGE = "serving_default", "mean_word_vectors"
# A large batch projects each distinct token, and reads the recurrent weights, fewer times.
_BATCH_TOKENS, _BATCH_ROWS, _BYTES_PER_TOKEN = 32_768, 2_048, 4
_AT_ONCE = min(os.cpu_count() or 1, 4)
_NOT_WORTH_TRACING = 16  # texts
_NARROW = 1_024  # States. Wider ones keep every core busy by themselves, and need more memory.

Outputs = dict[str, tf.Tensor]


class Ensemble:
    """It computes EMBED, AVERAGE and, if it has one network, the signatures of its objective."""

    is_short_lived = False  # Then tracing a graph for a few texts would never pay.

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
            for rows, (outputs, clipped) in self._computed(name, texts):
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

    def _computed(self, name: str, texts: list[str]) -> Iterator[tuple[np.ndarray, Any]]:
        """Batches run side by side, since much of each, such as tokenizing, uses only one core."""
        few = self.is_short_lived and len(texts) <= _NOT_WORTH_TRACING
        function = functools.partial(self.outputs_here, name) if few else self._traced(name)

        def compute(rows: np.ndarray) -> tuple[np.ndarray, Any]:
            return rows, function(tf.constant([texts[row] for row in rows], tf.string))

        if len(texts) < 2:  # An empty batch still shows the outputs' shapes.
            yield compute(np.arange(len(texts)))
            return
        is_narrow = sum(network.encoder.state_size for network in self.networks) <= _NARROW
        longest = max(network.settings.max_tokens for network in self.networks)
        batches = _batches(texts, longest, _BATCH_TOKENS // (1 if is_narrow else 2))
        if not is_narrow or len(batches) == 1:
            yield from map(compute, batches)
            return
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            yield from pool.map(compute, batches)

    def outputs_here(self, name: str, texts: tf.Tensor) -> tuple[Outputs, tf.Tensor]:
        engine = Engine.choose(fused=self.precision == "float32")  # The fused op has no bfloat16.
        return self.outputs(name, texts, engine, LIBRARY_OPS)

    def _trace(self, name: str) -> Callable[[tf.Tensor], tuple[Outputs, tf.Tensor]]:
        return tf.function(
            functools.partial(self.outputs_here, name),
            input_signature=[tf.TensorSpec([None], tf.string)],
            autograph=False,
        ).get_concrete_function()


def _batches(texts: list[str], longest: int, tokens: int) -> list[np.ndarray]:
    """The row numbers of texts of like length, with about as many tokens each time."""
    sizes = np.minimum([len(text.encode()) // _BYTES_PER_TOKEN for text in texts], longest) + 2
    order, batches = np.argsort(-sizes, kind="stable"), []
    while len(order):
        fitting = np.searchsorted(np.cumsum(sizes[order[:_BATCH_ROWS]]), tokens)
        padded = 2 * tokens // sizes[order[0]]  # A GPU pads every row to the longest.
        rows, order = np.split(order, [max(1, min(fitting, padded))])
        batches.append(rows)
    return batches
