"""A Hugging Face model as a teacher, by its name or its folder."""

import os
from pathlib import Path
from typing import Any

from tqdm import tqdm

from fakesent_tf.config.objective_table import MINILM
from fakesent_tf.support.errors import FetchError, InputError
from fakesent_tf.teachers import onnx_model
from fakesent_tf.teachers.teacher import Embed, Teacher

_SETTINGS = ["*.json", "vocab.txt"]
# An int8 copy, which is nearly twice as fast, and whose vectors have a cosine of 0.99 with these.
_ONNX_COPIES = {MINILM: "Xenova/all-MiniLM-L6-v2"}


class _Unseen(tqdm):
    """The hub's client would draw bars for every call, even when it has all the files."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})


def hub_teacher(name: str) -> Teacher:
    folder = Path(name).expanduser()
    if is_local := folder.is_dir():
        name = str(folder)
    else:
        name = name if "/" in name else f"sentence-transformers/{name}"
        folder = _fetch(name, _SETTINGS)
    graph = None
    if onnx_model.can_follow(folder):
        source = _ONNX_COPIES.get(name, name)
        places = (
            (folder if is_local else _fetch(source, ["config.json", f"{file}*"])) / file
            for file in onnx_model.FILES
        )
        graph = next(filter(Path.is_file, places), None)
    embed = onnx_model.OnnxModel(folder, graph) if graph else _through_torch(name)
    return Teacher(name, embed, name if (folder / "vocab.txt").is_file() else None)


def _fetch(name: str, patterns: list[str]) -> Path:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name, allow_patterns=patterns, tqdm_class=_Unseen))
    except Exception as error:  # The hub's client passes on those of its HTTP library too.
        raise FetchError(
            f"The teacher {name} is not a folder, and can't be fetched from Hugging Face "
            f"({type(error).__name__}). Check the name and the network, or give --teacher the "
            "folder of a copy. --teacher=corpus needs no network."
        ) from error


def _through_torch(name: str) -> Embed:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError(
            f"The teacher {name} has no ONNX file and tokenizer.json that give its sentence "
            "vectors. Run `pip install sentence-transformers`, which can run it from its weights. "
            f"Importing it gave: {error!s:.200}"
        ) from error
    try:
        model = SentenceTransformer(name)
    except Exception as error:
        raise InputError(
            f"sentence-transformers can't load the teacher {name} ({error!s:.300}). Give --teacher "
            "a sentence embedding model, a SavedModel or a run."
        ) from error
    return lambda texts: model.encode(texts, show_progress_bar=False)
