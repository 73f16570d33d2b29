"""Runs one Keras network, or several as one model, on any number of texts."""

import functools
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.core.machine import check_not_forked
from fakesent_tf.core.messages import warn
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.model_file import read_settings
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.inference.backend import (
    EMBED,
    MEAN_WORD_VECTORS,
    Coverage,
    ModelInfo,
    Outputs,
    checked_dim,
)
from fakesent_tf.nn.combined import CombinedEncoder
from fakesent_tf.nn.network import Network, read_network
from fakesent_tf.nn.recurrent import Engine, uniform
from fakesent_tf.nn.text.tokenizer import LIBRARY_OPS, TextOps, Tokens
from fakesent_tf.nn.text_layer import TextLayer, at_least_one
from fakesent_tf.nn.weights import copy_weights

# A large batch projects each distinct token, and reads the recurrent weights, fewer times.
_BATCH_TOKENS, _BATCH_ROWS, _BYTES_PER_TOKEN = 32_768, 2_048, 4
_AT_ONCE = min(os.cpu_count() or 1, 4)
_NOT_WORTH_TRACING = 16  # texts
_NARROW = 1_024  # With a wider state, one batch keeps every core busy, and takes more memory.

Tensors = dict[str, tf.Tensor]


class KerasBackend:
    """It runs its networks in the precision that they have, even while they are being trained.

    Args:
      dim: How many of each vector's first numbers to keep.
      short_lived: Whether to run a few texts eagerly, since tracing a graph would never pay.
    """

    def __init__(
        self, networks: Sequence[Network], dim: int | None = None, short_lived: bool = False
    ) -> None:
        self.networks, self.precision = list(networks), networks[0].precision
        self._short_lived, self._traced = short_lived, functools.cache(self._trace)
        ids = tf.RaggedTensorSpec([None, None], tf.int32)
        self._traced_scores = tf.function(self._token_scores, [ids], autograph=False)
        encoders, objective = [network.encoder for network in networks], networks[0].objective
        is_single = len(networks) == 1
        self.encoder: TextLayer = encoders[0] if is_single else CombinedEncoder(encoders)
        if (dim := checked_dim(dim, self.encoder.dim)) != self.encoder.dim:
            self.encoder.kept_dim = dim
        self.signatures = objective.signatures() if is_single else {}
        self.info = ModelInfo(
            dim=dim,
            signatures=(EMBED, MEAN_WORD_VECTORS, *self.signatures),
            settings=tuple(network.settings for network in networks),
            findings=tuple(network.findings() for network in networks),
            teacher_dim=encoders[0].teacher_dim if is_single else None,
            classes=objective.classes if is_single else (),
        )

    @staticmethod
    def read(
        files: Sequence[Path], precision: str, dim: int | None, short_lived: bool
    ) -> "KerasBackend":
        networks = [read_network(file) for file in files]
        for network in networks:
            network.set_precision(precision)
        return KerasBackend(networks, dim, short_lived)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = [(network.get_config(), network.get_weights()) for network in self.networks]
        return unpickle, (parts, self.precision, self.info.dim)

    def untrained(self, run_dirs: Sequence[Path]) -> "KerasBackend":
        twins = [_untrained_twin(network, run_dirs) for network in self.networks]
        return KerasBackend(twins, self.info.dim, self._short_lived)

    def run(self, signature: str, texts: list[str]) -> tuple[Outputs, Coverage]:
        check_not_forked()
        results: Outputs = {}
        for rows, outputs in self._computed(signature, texts):
            for name, tensor in outputs.items():
                values = tensor.numpy()
                if name not in results:
                    results[name] = np.empty((len(texts), *values.shape[1:]), values.dtype)
                results[name][rows] = values
        coverage = Coverage(results.pop("clipped"), results.pop("unknown"))
        if signature in self.signatures:
            results = self.signatures[signature].finish(results)
        return results, coverage

    def spell(self, words: list[str]) -> list[list[int]]:
        check_not_forked()
        return self.networks[0].encoder.tokenizer(tf.constant(words, tf.string)).to_list()

    def score_tokens(self, rows: list[list[int]]) -> list[np.ndarray]:
        function = self._traced_scores if self._is_worth_tracing(rows) else self._token_scores
        scores: dict[int, np.ndarray] = {}
        for numbers in _by_size(np.array([len(row) for row in rows]), _BATCH_TOKENS):
            lengths = [len(rows[number]) for number in numbers]
            ids = np.concatenate([rows[number] for number in numbers], dtype=np.int32)
            found = function(tf.RaggedTensor.from_row_lengths(ids, lengths)).numpy()
            scores.update(zip(numbers.tolist(), np.split(found, np.cumsum(lengths)), strict=False))
        return [scores[number] for number in range(len(rows))]

    def fingerprint(self) -> str:
        digest = hashlib.sha256(str(self.encoder.dim).encode())
        for network in self.networks:
            for weight in network.weights:
                digest.update(weight.numpy().tobytes())
        return digest.hexdigest()[:16]

    def outputs(self, signature: str, texts: tf.Tensor, engine: Engine, ops: TextOps) -> Tensors:
        """A signature's outputs for strings [batch], in the graph and as an export gives them."""

        def run(texts: tf.Tensor) -> Tensors:
            tokens = self.encoder.read(at_least_one(texts), ops)
            return _first(tf.size(texts), self._compute(signature, tokens, engine))

        if signature in self.signatures and (around := self.signatures[signature].around):
            return around(run, texts, self.info)
        return run(texts)

    def _outputs_and_coverage(self, signature: str, texts: tf.Tensor) -> Tensors:
        engine = Engine.choose(fused=self.precision == "float32")  # The fused op has no bfloat16.
        tokens = self.encoder.read(at_least_one(texts), LIBRARY_OPS)
        coverage = {
            "clipped": tf.reduce_any([read.clipped for read in tokens], axis=0),
            "unknown": tf.reduce_min([read.unknown_share() for read in tokens], axis=0),
        }
        return _first(tf.size(texts), self._compute(signature, tokens, engine) | coverage)

    def _token_scores(self, ids: tf.RaggedTensor) -> tf.Tensor:
        scorer, lookup = self.networks[0].objective.word_scorer, self.encoder.embedding.lookup
        return scorer.token_scores(scorer.faults(lookup, ids, Engine.choose())).values

    def _compute(self, signature: str, tokens: list[Tokens], engine: Engine) -> Tensors:
        if signature == EMBED:
            return {"embeddings": self.encoder.vectors(tokens, engine)}
        if signature == MEAN_WORD_VECTORS:
            pairs = zip(self.networks, tokens, strict=True)
            means = [network.encoder.mean_of_tokens(read.ids) for network, read in pairs]
            return {"means": tf.concat(means, axis=1)}
        return self.signatures[signature].compute(self.networks[0].encoder, tokens[0], engine)

    def _computed(self, signature: str, texts: list[str]) -> Iterator[tuple[np.ndarray, Tensors]]:
        """Batches run side by side, since much of each, such as tokenizing, uses only one core."""
        function: Any = functools.partial(self._outputs_and_coverage, signature)
        if self._is_worth_tracing(texts):
            function = self._traced(signature)

        def compute(rows: np.ndarray) -> tuple[np.ndarray, Tensors]:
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

    def _is_worth_tracing(self, texts: Sized) -> bool:
        return not self._short_lived or len(texts) > _NOT_WORTH_TRACING

    def _trace(self, signature: str) -> Callable[[tf.Tensor], Tensors]:
        return tf.function(
            functools.partial(self._outputs_and_coverage, signature),
            input_signature=[tf.TensorSpec([None], tf.string)],
            autograph=False,
        ).get_concrete_function()


def unpickle(
    parts: list[tuple[dict[str, Any], Any]], precision: str, dim: int | None
) -> KerasBackend:
    """Stored pickles name this function."""
    networks = [Network.from_config(config) for config, _ in parts]
    for network, (_, weights) in zip(networks, parts, strict=True):
        network.set_weights(weights)
        network.set_precision(precision)
    return KerasBackend(networks, dim)


def _untrained_twin(network: Network, run_dirs: Sequence[Path]) -> Network:
    """The network as it was before training, which is a control for evaluation."""
    encoder = network.encoder
    if not (network.settings.init_from or encoder.teacher_dim or encoder.attention is not None):
        return _from_seed(network)
    for folder in map(RunFolder, run_dirs):
        if folder.is_prepared() and read_settings(folder.model) == network.settings:
            return read_network(folder.initial_model)
    warn(
        "This model started from another's weights or from a teacher's table, which only its "
        f"run's {layout.PREPARED}/ folder holds. Without that, its twin is random."
    )
    return _from_seed(network)


def _from_seed(network: Network) -> Network:
    twin = Network.from_config(network.get_config() | {"findings": None})
    copy_weights(network, twin)
    twin.initialize()
    if network.settings.learns_vectors:  # Then a table is an expansion of what was learned.
        rows, size = twin.encoder.embedding.table.shape
        random = np.random.default_rng([network.settings.seed, 1])
        twin.encoder.embedding.fill_table(uniform((rows - 1, size), random))
    return twin


def _first(count: tf.Tensor, outputs: Tensors) -> Tensors:
    return {name: values[:count] for name, values in outputs.items()}


def _batches(texts: list[str], longest: int, tokens: int) -> list[np.ndarray]:
    """The row numbers of texts of like length, with about as many tokens each time."""
    sizes = np.minimum([len(text.encode()) // _BYTES_PER_TOKEN for text in texts], longest) + 2
    return _by_size(sizes, tokens)


def _by_size(sizes: np.ndarray, tokens: int) -> list[np.ndarray]:
    order, batches = np.argsort(-sizes, kind="stable"), []
    while len(order):
        fitting = np.searchsorted(np.cumsum(sizes[order[:_BATCH_ROWS]]), tokens)
        padded = 2 * tokens // sizes[order[0]]  # A GPU pads every row to the longest.
        rows, order = np.split(order, [max(1, min(fitting, padded))])
        batches.append(rows)
    return batches
