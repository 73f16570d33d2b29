"""Runs a transformer on ONNX Runtime, with the settings that sentence-transformers would use."""

import json
import mmap
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.forks import delaying_forks
from fakesent_tf.core.hub import Repository
from fakesent_tf.core.objective_table import MINILM
from fakesent_tf.inference.pretrained_settings import ModelSettings

POOLINGS: dict[str | None, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "lasttoken": lambda states: states[:, -1],
}
_USUAL_FILES = "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"
# Then those that suit any CPU, and last those that were made for one kind of CPU, or for a GPU.
_OTHER_FILES = "*_quantized.onnx", "*_O[123].onnx", "*_quint8*.onnx", "*int8*.onnx", "*.onnx"
_OUTPUTS = "sentence_embedding", "sentence_embeddings", "last_hidden_state", "token_embeddings"
_NOT_VECTORS = re.compile("logit|score|prob|pooler|present")
_INPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.indices(ids.shape)[1],
}
# In protobuf, the key of a tensor's external file, and then the length of that file's name.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")
_BATCH_TOKENS = 1_024
# An int8 copy, which is nearly twice as fast, and whose vectors have a cosine of 0.99 with these.
_ONNX_COPIES = {MINILM: "Xenova/all-MiniLM-L6-v2"}


def repository(name: str, alternative: str) -> Repository:
    """A model by its folder or its hub name. A name with no owner is sentence-transformers'."""
    if "/" not in name and not Path(name).expanduser().is_dir():
        name = f"sentence-transformers/{name}"
    return Repository(name, alternative)


def onnx_files(model: Repository, settings: ModelSettings) -> list[Path]:
    """The graph, the files of its tensors, and the tokenizer. Empty if `OnnxModel` can't run it."""
    if settings.pooling not in POOLINGS or not (tokenizer := model.file("tokenizer.json")):
        return []
    copy = _ONNX_COPIES.get(model.name)
    weights = fetch(Repository(copy, model.alternative) if copy else model)
    return [*weights, tokenizer] if weights else []


def fetch(model: Repository) -> list[Path]:
    """The best ONNX file, then the files that hold its tensors. Empty if the model has none."""
    name = _best_file(model)
    if not (name and (graph := model.file(name))):
        return []
    paths = [graph]
    for location in _external_files(graph):
        path = model.file((Path(name).parent / location).as_posix())
        if not path:
            raise InputError(
                f"{name} keeps its weights in {location}, which {model.name} lacks. Put that file "
                "beside it."
            )
        paths.append(path)
    return paths


def _best_file(model: Repository) -> str | None:
    for name in _USUAL_FILES:
        if model.file(name):
            return name
    for pattern in _OTHER_FILES:
        if names := model.matching(f"onnx/{pattern}") or model.matching(pattern):
            return names[0]
    return None


def _external_files(graph: Path) -> list[str]:
    """Exporters name them as they please, and only the graph knows the names."""
    if not graph.stat().st_size:  # An empty file can't be mapped.
        return []
    with graph.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        names = {data[key.end() : key.end() + ord(key[1])] for key in _LOCATION.finditer(data)}
    return sorted(name.decode(errors="replace") for name in names)


class OnnxModel:
    """Gives sentence vectors, or with `logits` those of the model's own classifier."""

    def __init__(
        self, graph: Path, tokenizer: Path, settings: ModelSettings, logits: bool = False
    ) -> None:
        try:
            self._tokenizer = _tokenizer(json.loads(tokenizer.read_bytes()), settings.max_tokens)
            self._session = _session(graph)
        except Exception as error:  # Neither library has one class for its errors.
            raise InputError(
                f"Can't load {graph} or its tokenizer ({error!s:.200}). Fetch or export it again."
            ) from error
        self._settings = settings
        self._inputs = {
            entry.name: np.int32 if entry.type == "tensor(int32)" else np.int64
            for entry in self._session.get_inputs()
        }
        self._output = _vectors_output(self._session.get_outputs(), settings.hidden_size)
        if logits:
            self._output = self._session.get_outputs()[0].name
        if not self._output or self._inputs.keys() - _INPUTS.keys():
            outputs = [entry.name for entry in self._session.get_outputs()]
            raise InputError(
                f"{graph} doesn't turn tokens into vectors: it takes {[*self._inputs][:5]} and "
                f"gives {outputs[:5]}. Name a sentence embedding model, or export this "
                "one for feature extraction."
            )

    def token_ids(self, texts: list[str]) -> list[list[int]]:
        """What the model reads of each text, with its prompt and its special tokens."""
        texts = [self._settings.prompt + text for text in texts]
        if self._settings.lowercase:
            texts = [text.lower() for text in texts]
        with delaying_forks():
            return [self._tokenizer.encode(text.strip()).ids for text in texts]

    def __call__(self, texts: list[str]) -> np.ndarray:
        """Texts of one length go together, so there is no padding to compute or to mask."""
        rows = self.token_ids(texts)
        lengths = np.array([len(ids) for ids in rows])
        vectors: dict[int, np.ndarray] = {}
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            for batch in np.array_split(
                alike, min(len(alike), 1 + len(alike) * length // _BATCH_TOKENS)
            ):
                ids = np.array([rows[row] for row in batch], np.int64)
                vectors |= zip(batch, self._run(ids), strict=True)
        return np.stack([vectors[row] for row in range(len(texts))])

    def _run(self, ids: np.ndarray) -> np.ndarray:
        inputs = {name: _INPUTS[name](ids).astype(dtype) for name, dtype in self._inputs.items()}
        with delaying_forks():
            vectors = np.asarray(self._session.run([self._output], inputs)[0], np.float32)
        if vectors.ndim == 3:
            vectors = POOLINGS[self._settings.pooling](vectors)
        return vectors[:, : self._settings.truncate_dim]


def _session(graph: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Threads that spin while they wait slow each other down when other work shares the cores.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Newer releases won't follow a link out of the graph's folder, as those in the hub's cache go.
    names = _external_files(graph) if graph.is_symlink() else []
    if names and hasattr(options, "add_external_initializers_from_files_in_memory"):
        data = [np.memmap(graph.parent / name, mode="r") for name in names]
        options.add_external_initializers_from_files_in_memory(names, data, [*map(len, data)])
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


def _vectors_output(outputs: list[Any], hidden_size: int | None) -> str | None:
    """By its name, or else the first that isn't a classifier's, to judge by its name and width."""
    names = [output.name for output in outputs]
    for name in _OUTPUTS:
        if name in names:
            return name
    for output in outputs:
        width = output.shape[-1] if output.shape else None
        is_other_width = hidden_size and isinstance(width, int) and width != hidden_size
        if "embed" in output.name or not (is_other_width or _NOT_VECTORS.search(output.name)):
            return output.name
    return None


def _tokenizer(description: dict[str, Any], longest: int) -> Any:
    from tokenizers import Tokenizer

    clipping = {
        "max_length": longest,
        "strategy": "LongestFirst",
        "direction": "Right",
        "stride": 0,
    }
    tokenizer = Tokenizer.from_str(
        json.dumps(description | {"truncation": clipping, "padding": None})
    )
    # From 1.0, it must be compiled. transformers still installs an earlier version.
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
