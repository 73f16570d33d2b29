"""Train a sentence encoder on unlabelled text, evaluate it, and ship it.

The names in `__all__`, and those of `fakesent_tf.eval`, are the public interface. Every other
module is internal.
"""

import importlib
import os
import sys
from typing import TYPE_CHECKING, Any

from fakesent_tf.core import cuda as _cuda
from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.import_hooks import register_with_keras as _register_with_keras
from fakesent_tf.core.install import naming_the_full_install as _naming_the_full_install
from fakesent_tf.core.storage.migrations import MovedModules as _MovedModules

if TYPE_CHECKING:
    from fakesent_tf.eval import evaluate
    from fakesent_tf.exporting.publishing import export
    from fakesent_tf.inference.words import Word
    from fakesent_tf.model import Hit, Model, load
    from fakesent_tf.nn.encoder import SentenceEncoder
    from fakesent_tf.search.index import Index
    from fakesent_tf.serving.client import Client
    from fakesent_tf.training.previews import preview
    from fakesent_tf.training.runner import train
    from fakesent_tf.transformer import SentenceVectorizer

__version__ = "0.1.0"
__all__ = [
    "Client",
    "FakesentError",
    "Hit",
    "Index",
    "Model",
    "SentenceEncoder",
    "SentenceVectorizer",
    "Word",
    "evaluate",
    "export",
    "load",
    "preview",
    "train",
]

# Each is imported on first use, so that `--help` doesn't wait for TensorFlow.
_HOMES = {
    "Client": "serving.client",
    "Hit": "model",
    "Index": "search.index",
    "Model": "model",
    "SentenceEncoder": "nn.encoder",
    "SentenceVectorizer": "transformer",
    "Word": "inference.words",
    "evaluate": "eval",
    "export": "exporting.publishing",
    "load": "model",
    "preview": "training.previews",
    "train": "training.runner",
}

# ONNX Runtime would store a device id and upload events, and the hub's client would describe this
# machine in its requests. Each reads its variable as it loads, and a user's own value stands.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

# TensorFlow leaves oneDNN off on CPUs without AVX-512, where its matrix products are faster too.
if sys.platform == "linux":
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _naming_the_full_install(f"`{name}`"):
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


_cuda.prepare()
_register_with_keras()
_MovedModules().install()
