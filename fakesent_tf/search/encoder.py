"""The model that an index holds: one of our light models, or a pretrained ONNX transformer."""

import hashlib
import json
import re
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np

from fakesent_tf.core.arrays import unit_length
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.forks import delaying_forks
from fakesent_tf.core.objective_table import CORPUS_TEACHER, MINILM
from fakesent_tf.core.special_tokens import UNKNOWN
from fakesent_tf.core.storage import layout, light_folder
from fakesent_tf.core.storage.model_file import split_paths
from fakesent_tf.inference import pretrained
from fakesent_tf.inference.backend import EMBED
from fakesent_tf.inference.light_backend import LightBackend
from fakesent_tf.inference.predictor import Predictor
from fakesent_tf.inference.pretrained_settings import ModelSettings, read_settings
from fakesent_tf.model import Model, is_light, keras_backend, load
from fakesent_tf.search.passages import halves
from fakesent_tf.search.terms import UNKNOWN_LANGUAGE

_MOST_HALVINGS = 4
_MOST_UNKNOWN = 0.2  # Of a readable text's tokens.
_TOKENIZER = "tokenizer.json"
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


class Encoder(ABC):
    """Turns passages and queries into vectors."""

    fingerprint: str  # Encoders with the same one give the same vectors.
    is_pretrained = True  # Whether it learned meanings from far more text than the user's.

    @abstractmethod
    def run(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """The vectors [texts, dim], and whether each text was truncated."""

    def knows(self, word: str) -> bool:
        """Whether its vocabulary has the whole word, which is then unlikely to be a typo."""
        return False

    def readable_share(self, texts: list[str], language: str) -> float:
        """The share of the texts whose vectors can be trusted."""
        return 1

    def __call__(self, texts: list[str], halvings: int = _MOST_HALVINGS) -> np.ndarray:
        """Unit vectors. A text that is too long for the model gets the mean of its halves'."""
        vectors, is_truncated = self.run(texts)
        vectors = unit_length(vectors)
        long = [row for row in np.flatnonzero(is_truncated) if len(texts[row]) > 1]
        if long and halvings:
            parts = self([half for row in long for half in halves(texts[row])], halvings - 1)
            vectors[long] = unit_length(parts[::2] + parts[1::2])
        return vectors


class _Light(Encoder):
    def __init__(self, folder: Path, dim: int) -> None:
        self._backend = LightBackend.read(folder, dim)
        self.fingerprint = self._backend.fingerprint()
        info = self._backend.info
        self.is_pretrained = bool(info.teacher_dim) and info.settings[0].teacher != CORPUS_TEACHER

    def run(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        outputs, coverage = self._backend.run(EMBED, texts)
        return outputs["embeddings"], coverage.clipped

    def knows(self, word: str) -> bool:
        [ids] = self._backend.spell([word])
        return len(ids) == 1 and ids != [UNKNOWN]

    def readable_share(self, texts: list[str], language: str) -> float:
        return float(Predictor(self._backend).unit_vectors(texts, counted=False)[1].mean())


class _Pretrained(Encoder):
    def __init__(self, folder: Path) -> None:
        record = json.loads((folder / layout.SEARCH_PRETRAINED).read_bytes())
        self.fingerprint, self._name = record["fingerprint"], record["name"]
        self._unknown, self._settings = record["unknown_id"], ModelSettings(**record["settings"])
        with delaying_forks():
            self._model = pretrained.OnnxModel(
                folder / record["graph"], folder / _TOKENIZER, self._settings
            )

    def run(self, texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.array([len(ids) for ids in self._model.token_ids(texts)])
        return self._model(texts), lengths >= self._settings.max_tokens

    def knows(self, word: str) -> bool:
        blank, ids = self._model.token_ids(["", word])
        return len(ids) == len(blank) + 1 and self._unknown not in ids

    def readable_share(self, texts: list[str], language: str) -> float:
        if self._name == MINILM:
            # It knows only English, but it spells out most other languages with no unknown token.
            words = re.findall(r"[^\W\d_]+", " ".join(texts))
            english = sum(word.isascii() and self.knows(word) for word in words)
            if english < len(words) * (0.5 if language in ("en", UNKNOWN_LANGUAGE) else 0.8):
                return 0
        rows = self._model.token_ids(texts)
        return float(np.mean([ids.count(self._unknown) < _MOST_UNKNOWN * len(ids) for ids in rows]))


def open_encoder(folder: Path, dim: int) -> Encoder:
    """Opens what `store_model` wrote, whose vectors have `dim` numbers."""
    is_pretrained = (folder / layout.SEARCH_PRETRAINED).exists()
    return _Pretrained(folder) if is_pretrained else _Light(folder, dim)


def store_model(model: Model | PathLike | None, folder: Path) -> Encoder:
    """Copies a model into an index.

    Args:
      model: One of ours or its path, a Hugging Face name or folder, or None for the default.
      folder: A new folder for it.
    """
    if not isinstance(model, Model):
        if model is None or _is_pretrained(str(model)):
            return _store_pretrained(str(model or MINILM), folder)
        paths = split_paths(model)
        has_light = len(paths) == 1 and light_folder.is_light(paths[0] / layout.LIGHT)
        model = load(paths[0] / layout.LIGHT if has_light else paths)
    backend = model._predictor.backend
    if is_light(model):
        assert isinstance(backend, LightBackend)
        light_folder.write(folder, backend._config, backend._contents, "")
    else:  # Its TensorFlow is loaded already.
        from fakesent_tf.exporting.light.publishing import publish_light

        publish_light(keras_backend(model, "index"), folder, model.run_dirs, [])
    (folder / layout.MODEL_CARD).unlink()
    # A student searches by its meaning alone: the numbers that lie in its teacher's space.
    return _Light(folder, min(model.dim, model.teacher_dim or model.dim))


def _is_pretrained(name: str) -> bool:
    if (path := Path(name).expanduser()).exists():
        is_ours = light_folder.is_light(path) or (path / layout.LIGHT_FINDINGS).exists()
        return (path / _TOKENIZER).is_file() and not is_ours
    is_in_a_folder = "/" in name and (path.parent.is_dir() or name.startswith("runs/"))
    is_mistyped_path = is_in_a_folder or path.suffix == ".keras"
    return bool(_HUB_NAME.fullmatch(name)) and not is_mistyped_path


def _store_pretrained(name: str, folder: Path) -> Encoder:
    model = pretrained.repository(name, "Or give --model a model's folder.")
    settings = read_settings(model)
    if not (files := pretrained.onnx_files(model, settings)):
        raise InputError(
            f"An index can't run {model.name}. It needs an ONNX file, a {_TOKENIZER} and one plain "
            "pooling. Name another --model, or train a student with this one as its --teacher."
        )
    *weights, tokenizer = files
    copies = {path.relative_to(weights[0].parent): path for path in weights}
    digest = hashlib.sha256(repr(settings).encode())
    for copy, path in (copies | {Path(_TOKENIZER): tokenizer}).items():
        if ".." in copy.parts:
            raise InputError(f"{weights[0]} keeps its weights in another folder. Export it again.")
        (folder / copy).parent.mkdir(parents=True, exist_ok=True)
        with shutil.copyfile(path, folder / copy).open("rb") as stream:
            hashlib.file_digest(stream, lambda: digest)
    record = {
        "name": model.name if model.name == MINILM else Path(model.name).name,
        "graph": weights[0].name,
        "settings": settings._asdict(),
        "unknown_id": _unknown_id(model.settings(_TOKENIZER).get("model", {})),
        "fingerprint": digest.hexdigest()[:16],
    }
    (folder / layout.SEARCH_PRETRAINED).write_text(json.dumps(record, indent=2))
    return _Pretrained(folder)


def _unknown_id(tokenizer: dict) -> int | None:
    """WordPiece and BPE name their unknown token, and Unigram numbers it."""
    name = tokenizer.get("unk_token")
    return tokenizer["vocab"].get(name) if name else tokenizer.get("unk_id")
