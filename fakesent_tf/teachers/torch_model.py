"""Runs a model through sentence-transformers, when it has no ONNX file that will do."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.hub import Repository
from fakesent_tf.inference.pretrained_settings import ModelSettings
from fakesent_tf.teachers.teacher import Embed

_OTHER_RUNTIMES = "onnx/", "openvino/", "coreml/"


def fetch(model: Repository) -> list[Path]:
    """What the library will read. It would itself ask the hub even for files in the cache."""
    _library(model.name)  # Its absence must show before a long download.
    names = []
    for folder in "", "*/":  # Each module after the transformer has a folder.
        for pattern in "*.json", "*.txt", "*.model", "*.jinja", "*.codes", "*.safetensors":
            names += model.matching(folder + pattern)
        for name in model.matching(f"{folder}pytorch_model*.bin"):
            if not model.matching(Path(name).with_name("model*.safetensors").as_posix()):
                names.append(name)
    paths = [model.file(name) for name in names if not name.startswith(_OTHER_RUNTIMES)]
    return [path for path in paths if path]


def load(model: Repository, settings: ModelSettings) -> Embed:
    try:
        encoder = _library(model.name).SentenceTransformer(str(model.folder), local_files_only=True)
    except Exception as error:
        raise InputError(
            f"sentence-transformers can't load the teacher {model.name} ({error!s:.300}). Give "
            "--teacher a sentence embedding model, a SavedModel or a run."
        ) from error

    def embed(texts: list[str]) -> Any:
        vectors = encoder.encode(texts, prompt=settings.prompt or None, show_progress_bar=False)
        return vectors[:, : settings.truncate_dim]

    return embed


def load_classifier(model: Repository, settings: ModelSettings) -> Embed:
    """A function from texts to the logits of a model for sequence classification."""
    fetch(model)
    import transformers  # sentence-transformers brings it.

    try:
        pipeline = transformers.pipeline("text-classification", str(model.folder))
    except Exception as error:
        raise InputError(
            f"transformers can't load the teacher {model.name} ({error!s:.300}). In Python, pass "
            "teacher= a function that runs it, with classes=."
        ) from error

    def logits(texts: list[str]) -> Any:
        options = {"truncation": True, "max_length": settings.max_tokens, "batch_size": 32}
        rows = pipeline(texts, top_k=None, function_to_apply="none", **options)
        names = [label for _, label in sorted(pipeline.model.config.id2label.items())]
        scores = [{entry["label"]: entry["score"] for entry in row} for row in rows]
        return np.array([[row[name] for name in names] for row in scores])

    return logits


def _library(teacher: str) -> Any:
    if "tensorflow" in sys.modules:
        # From 3.7, importing triton after TensorFlow crashes the process (tensorflow#124205).
        # PyTorch does without it if the import fails, which this makes it do.
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
    try:
        import sentence_transformers
    except ImportError as error:
        raise InputError(
            f"The teacher {teacher} has no ONNX file and tokenizer.json that give its sentence "
            "vectors, so it needs sentence-transformers. First install the CPU build of PyTorch, "
            "as pytorch.org shows: the CUDA build replaces libraries that TensorFlow needs. Then "
            f"run `pip install sentence-transformers`. Importing it gave: {error!s:.200}"
        ) from error
    return sentence_transformers
