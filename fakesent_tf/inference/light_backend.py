"""Runs a light model on ONNX Runtime. Stored pickles name `LightBackend`."""

import functools
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.forks import delaying_forks
from fakesent_tf.core.machine import usable_cores
from fakesent_tf.core.settings import Config
from fakesent_tf.core.special_tokens import END, START
from fakesent_tf.core.storage import layout, light_folder
from fakesent_tf.core.storage.migrations import LIGHT_FORMAT_VERSION, check_version
from fakesent_tf.inference.backend import EMBED, Coverage, ModelInfo, Outputs, checked_dim
from fakesent_tf.inference.light_inputs import TOKENS, WITH_SCORES, Reader, Rows, flat, mask_name
from fakesent_tf.inference.words import SCORE_WORDS

# A batch has about this many numbers of state, so that a step's work stays in a core's cache.
_BATCH_STATES = 600_000
_LEAST_BATCH_TOKENS, _MOST_BATCH_TOKENS = 512, 2_400  # More would cost memory, and save no time.
_WIDEST_INPUT = 16  # Times a batch's tokens. It bounds the inputs that have a number a byte.
_SHARE_CHARACTERS, _LEAST_SHARE_CHARACTERS = 64_000, 2_000  # What a thread takes at a time.
_MOST_THREADS = 8  # Beyond these, they would wait for Python's lock.
_NO = np.array(False)


class LightBackend:
    """Each batch runs on one core, and batches run side by side.

    So the session owns no threads, and a forked process can go on using it.
    """

    def __init__(
        self, config: dict[str, Any], contents: light_folder.Contents, dim: int | None = None
    ) -> None:
        check_version("This light model", config["format_version"], LIGHT_FORMAT_VERSION)
        self._config, self._contents = config, contents
        self.info = ModelInfo(
            dim=checked_dim(dim, config["dim"]),
            signatures=tuple(config["signatures"]),
            settings=tuple(map(Config.from_record, config["training"])),
            findings=tuple(json.loads(contents[layout.LIGHT_FINDINGS])),
            teacher_dim=config["teacher_dim"],
            classes=tuple(config["classes"]),
        )
        self._reader = Reader(contents, config)
        self._session = _session(contents[layout.LIGHT_GRAPH])
        self._inputs = [entry.name for entry in self._session.get_inputs()]
        self._masks = {name: mask_name(name) for name in self._inputs if name.startswith(TOKENS)}
        self._shapes = {entry.name: entry.shape[1:] for entry in self._session.get_outputs()}
        fitting = _BATCH_STATES // config["state_size"]
        self._batch_tokens = min(max(fitting, _LEAST_BATCH_TOKENS), _MOST_BATCH_TOKENS)
        self._check_config()
        self._shapes["embeddings"] = [self.info.dim]

    @staticmethod
    def read(folder: Path, dim: int | None = None) -> "LightBackend":
        config, contents = light_folder.read(folder)
        try:
            return LightBackend(config, contents, dim)
        except FakesentError:
            raise
        except Exception as error:  # Neither library has one class for its errors.
            raise light_folder.damaged(folder, error) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return LightBackend, (self._config, self._contents, self.info.dim)

    def fingerprint(self) -> str:
        described = json.dumps([self.info.dim, self._config["files"]], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    def run(self, signature: str, texts: list[str]) -> tuple[Outputs, Coverage]:
        extras = signature != EMBED
        if len(texts) == 1:  # It needs no sorting and no padding.
            inputs, coverage = self._reader.read(texts, extras)
            batch = {name: values[None] for name, (values, _) in inputs.items()}
            return self._run_batch(signature, batch), coverage

        names, count = self._config["signatures"][signature], len(texts)
        outputs = {key: np.empty((count, *self._shapes[names[key]]), np.float32) for key in names}
        coverage = Coverage(np.empty(count, bool), np.empty(count))

        def fill(share: np.ndarray) -> None:
            inputs, found = self._reader.read([texts[row] for row in share], extras)
            coverage.clipped[share], coverage.unknown[share] = found
            for rows in _batches(inputs, self._batch_tokens):
                batch = {name: _padded(*ragged, rows) for name, ragged in inputs.items()}
                for key, values in self._run_batch(signature, batch).items():
                    outputs[key][share[rows]] = values

        _side_by_side(fill, _shares(texts))
        return outputs, coverage

    def spell(self, words: list[str]) -> list[list[int]]:
        return self._reader.spell(words)

    def score_tokens(self, rows: list[list[int]]) -> list[np.ndarray]:
        ids = flat([[START, *row, END] for row in rows])
        scores: dict[int, np.ndarray] = {}

        def fill(numbers: np.ndarray) -> None:
            outputs = self._run_batch(SCORE_WORDS, {TOKENS: _padded(*ids, numbers)})
            scores.update(zip(numbers.tolist(), outputs["probabilities"], strict=True))

        _side_by_side(fill, list(_batches({TOKENS: ids}, self._batch_tokens)))
        return [scores[number][: len(row)] for number, row in enumerate(rows)]

    def _run_batch(self, signature: str, batch: dict[str, np.ndarray]) -> Outputs:
        for ids, mask in self._masks.items():
            batch[mask] = np.sign(batch[ids])
        for name in self._inputs:
            if name not in batch:  # The graph needs every input, even one that goes unused.
                batch[name] = np.zeros((len(batch[TOKENS]), 0), np.int64)
        if signature == EMBED and SCORE_WORDS in self.info.signatures:
            batch[WITH_SCORES] = _NO
        names = self._config["signatures"][signature]
        with delaying_forks():
            results = self._session.run(list(names.values()), batch)
        outputs = dict(zip(names, results, strict=True))
        if signature == EMBED:
            outputs["embeddings"] = outputs["embeddings"][:, : self.info.dim]
        return outputs

    def _check_config(self) -> None:
        """The config has no checksum, and an edit of it must not mislabel results."""
        named = {name for names in self._config["signatures"].values() for name in names.values()}
        classes = [len(self.info.classes)]
        fits = (
            named == self._shapes.keys()
            and self._config["inputs"] == self._inputs
            and self._shapes["embeddings"] == [self._config["dim"]]
            and self._shapes.get("probabilities", classes) == classes
            and self._config["max_tokens"] == [part.max_tokens for part in self.info.settings]
        )
        if not fits:
            raise ValueError(f"{layout.LIGHT_CONFIG} doesn't describe {layout.LIGHT_GRAPH}")


def _session(graph: bytes) -> onnxruntime.InferenceSession:
    if b"location" in graph:  # The key by which a tensor names a file to read its numbers from.
        raise ValueError(f"{layout.LIGHT_GRAPH} refers to other files")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # It would keep a plan for every shape of batch.
    options.log_severity_level = 4  # Errors are raised too.
    with delaying_forks():
        return onnxruntime.InferenceSession(
            graph,
            options,
            ["CPUExecutionProvider"],
            enable_fallback=False,
            read_config_from_model=False,
        )


def _shares(texts: list[str]) -> list[np.ndarray]:
    """The row numbers of texts of like length, with about as many characters each time."""
    sizes = np.fromiter(map(len, texts), np.int64, len(texts)) + 8  # A blank text takes time too.
    order, total, threads = np.argsort(-sizes, kind="stable"), sizes.sum(), _threads()
    count = threads * -(-total // (threads * _SHARE_CHARACTERS))
    count = max(1, min(count, total // _LEAST_SHARE_CHARACTERS))
    ends = np.searchsorted(np.cumsum(sizes[order]), total * np.arange(1, count) / count)
    return [share for share in np.split(order, ends) if len(share)]


def _side_by_side(work: Callable[[np.ndarray], None], shares: list[np.ndarray]) -> None:
    if len(shares) == 1:
        work(shares[0])
    else:
        list(_pool(os.getpid()).map(work, shares))


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads are kept, since a tokenizer takes 10 ms to warm up in each. A fork gets new ones."""
    return ThreadPoolExecutor(_threads())


def _batches(inputs: dict[str, Rows], tokens: int) -> Iterator[np.ndarray]:
    """The numbers of rows of like length, with up to that many tokens once they are padded."""
    lengths, widest = inputs[TOKENS][1], np.max([sizes for _, sizes in inputs.values()], axis=0)
    order = np.argsort(-lengths, kind="stable")
    while len(order):
        rows = order[: max(1, tokens // lengths[order[0]])]
        padded = np.maximum.accumulate(widest[rows]) * np.arange(1, len(rows) + 1)
        rows = rows[: max(1, np.count_nonzero(padded <= _WIDEST_INPUT * tokens))]
        yield rows
        order = order[len(rows) :]


def _padded(values: np.ndarray, lengths: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some rows of a ragged array [rows, longest], with zeros after each."""
    starts, steps = (np.cumsum(lengths) - lengths)[rows], np.arange(lengths[rows].max())
    is_value = steps < lengths[rows, None]
    padded = np.zeros(is_value.shape, np.int64)
    padded[is_value] = values[(starts[:, None] + steps)[is_value]]
    return padded


def _threads() -> int:
    return min(usable_cores(), _MOST_THREADS)
