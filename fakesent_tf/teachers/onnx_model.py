"""Runs a transformer on ONNX Runtime, with the settings that sentence-transformers would use."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.support.errors import InputError

FILES = "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx"  # The first found is run.
_BATCH_TOKENS = 1_024
_POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "cls": lambda states: states[:, 0],
    "max": lambda states: states.max(axis=1),
    "mean": lambda states: states.mean(axis=1),
    "lasttoken": lambda states: states[:, -1],
}


def can_follow(folder: Path) -> bool:
    """Whether the model is a transformer and one plain pooling, with nothing learned after it."""
    kinds = {module["type"].rpartition(".")[2] for module in _read(folder, "modules.json")}
    return (
        (folder / "tokenizer.json").is_file()
        and kinds <= {"Transformer", "Pooling", "Normalize"}
        and _pooling(folder) in _POOLINGS
        and not _read(folder, "config_sentence_transformers.json").get("default_prompt_name")
    )


class OnnxModel:
    def __init__(self, folder: Path, graph: Path) -> None:
        import onnxruntime

        settings = _read(folder, "sentence_bert_config.json")
        longest = settings.get("max_seq_length") or min(
            _read(folder, "tokenizer_config.json").get("model_max_length", 512),
            _read(folder, "config.json").get("max_position_embeddings", 512),
        )
        self._lowercase, self._pool = settings.get("do_lower_case"), _POOLINGS[_pooling(folder)]
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        try:
            self._tokenizer = _tokenizer(_read(folder, "tokenizer.json"), longest)
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        except Exception as error:  # Neither library has one class for its errors.
            raise InputError(
                f"Can't load {graph} or its tokenizer ({error!s:.200}). Fetch or export it again."
            ) from error

    def __call__(self, texts: list[str]) -> np.ndarray:
        """Texts of one length go together, so there is no padding to compute or to mask."""
        texts = [text.lower() for text in texts] if self._lowercase else texts
        rows = [self._tokenizer.encode(text.strip()).ids for text in texts]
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
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape, np.int64)[1],
        }
        inputs = {entry.name: known[entry.name] for entry in self._session.get_inputs()}
        states = self._session.run(None, inputs)[0]
        return self._pool(states) if states.ndim == 3 else states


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


def _pooling(folder: Path) -> str:
    """Older models set a flag for each kind of pooling, and newer ones name it."""
    paths = [m["path"] for m in _read(folder, "modules.json") if m["type"].endswith("Pooling")]
    settings = _read(folder, f"{paths[0] if paths else '1_Pooling'}/config.json")
    flags = [name for name, on in settings.items() if name.startswith("pooling_mode_") and on]
    named = settings.get("pooling_mode") or [name.split("_")[2] for name in flags] or "mean"
    return named if isinstance(named, str) else "+".join(named)


def _read(folder: Path, name: str) -> Any:
    try:
        return json.loads((folder / name).read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise InputError(f"Can't read {folder / name} ({error}). Fetch it again.") from error
