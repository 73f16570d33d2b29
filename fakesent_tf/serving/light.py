"""Light models and indexes as a server runs them, with no TensorFlow, gRPC or protobuf."""

import itertools
import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core.arrays import as_texts
from fakesent_tf.core.errors import FakesentError, InputError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.settings import Casing
from fakesent_tf.core.special_tokens import BYTES_PER_TOKEN
from fakesent_tf.core.storage import index_folder, layout, light_folder
from fakesent_tf.inference.backend import EMBED, Outputs
from fakesent_tf.inference.light_backend import LightBackend
from fakesent_tf.inference.words import SCORE_WORDS, word_spans
from fakesent_tf.model import Hit, Model, classifier_of
from fakesent_tf.serving.batching import Served
from fakesent_tf.serving.watcher import listing

_TEXTS = {"sentences": np.array([""], object)}
_DTYPES = {"f": "DT_FLOAT", "i": "DT_INT64", "O": "DT_STRING"}


class ServedModel:
    """It has the signatures of the same model's SavedModel, and gives the same outputs."""

    def __init__(self, folder: Path) -> None:
        self._backend = LightBackend.read(folder)
        self._model = Model(self._backend)
        self._classes = np.array([str(label) for label in self._model.classes], object)
        names = [EMBED, *(n for n in ("score", SCORE_WORDS) if n in self._backend.info.signatures)]
        if self._model.classes:
            names += ["predict", "classes"]
            with suppress(FakesentError):  # The earliest classifiers have no familiarity.
                self._model.familiarity([""])
                names.append("familiarity")
        self.signatures = {name: _described(_TEXTS, self.run(name, [b""])) for name in names}

    def run(self, signature: str, sentences: list[bytes], **_: Any) -> Outputs:
        match signature:
            case "predict":
                return self._predict(sentences)
            case "classes":
                return {"classes": np.tile(self._classes, (len(sentences), 1))}
            case "familiarity":
                return {"familiarity": self._model.familiarity(sentences)}
            case "score_words":
                return self._score_words(sentences)
        # A `Model` would read all of a long text, where a SavedModel stops at `max_tokens`.
        return self._backend.run(signature, as_texts(sentences))[0]

    def _predict(self, sentences: list[bytes]) -> Outputs:
        found = classifier_of(self._model).predict(as_texts(sentences))
        if found.chosen is None:
            labels = self._classes[found.probabilities.argmax(axis=1)]
        else:
            labels = np.where(found.chosen, self._classes, "")
        return {"labels": labels, "probabilities": found.probabilities}

    def _score_words(self, sentences: list[bytes]) -> Outputs:
        settings = self._backend.info.settings[0]
        width = settings.max_tokens
        words = np.full((len(sentences), width), "", object)
        probabilities = np.ones(words.shape, np.float32)
        for row, text in enumerate(as_texts(text[: width * BYTES_PER_TOKEN] for text in sentences)):
            written = [text[start:end] for start, end in word_spans(text)]
            spellings = self._backend.spell(written) if written else []
            if not (tokens := [*itertools.chain(*spellings)][:width]):
                continue
            scores, column = self._backend.score_tokens([tokens])[0], 0
            for word, spelling in zip(written, spellings, strict=True):
                own, scores = scores[: len(spelling)], scores[len(spelling) :]
                if len(own):
                    words[row, column] = _normalized(word, settings.lowercase)
                    probabilities[row, column] = own.mean()
                    column += 1
        return {"words": words, "probabilities": probabilities}


class ServedIndex:
    def __init__(self, folder: Path) -> None:
        from fakesent_tf.search.index import Index  # It needs the `search` extra.

        self._index = Index.load(folder)
        inputs = _TEXTS | {"top_k": np.array(5), "within": np.array("", object)}
        self.signatures = {"search": _described(inputs, self.run("search", [b"A warm-up."]))}

    def run(self, signature: str, sentences: list[bytes], **options: Any) -> Outputs:
        found = self._index.search(sentences, **options)
        return {"hits": np.fromiter((list(map(_record, hits)) for hits in found), object)}


class LatestVersion:
    """What one folder holds. Each replacement that loads is the next version, and the only one."""

    def __init__(self, folder: Path) -> None:
        has_light = light_folder.is_meant_as_light(folder / layout.LIGHT)
        self._folder = folder / layout.LIGHT if has_light else folder
        self._contents = self._read_contents()
        self._failed_files: list[Any] = []
        self.loaded = {1: _open(self._folder)}
        self.retired: dict[int, str] = {}

    def refresh(self) -> None:
        contents, number = self._read_contents(), max(self.loaded) + 1
        if contents == self._contents:
            self.retired = {}
            return
        files = listing(self._folder)
        if self.retired and files == self._failed_files:
            return
        try:
            self.loaded, self.retired = {number: _open(self._folder)}, {}
        except Exception as error:  # No fault of the new files may stop the server.
            if self.retired != {number: str(error)}:
                warn(f"Version {number - 1} is still served. {error}")
            self.retired, self._failed_files = {number: str(error)}, files
            return
        self._contents = contents
        say(f"Loaded version {number}.")

    def _read_contents(self) -> bytes:
        """The file with the others' checksums. An index's unfinished update doesn't change it."""
        for path in self._folder / layout.SEARCH_RECORD, light_folder.config_path(self._folder):
            with suppress(OSError):
                return path.read_bytes()
        return b""


def _open(folder: Path) -> Served:
    if index_folder.is_index(folder):
        return ServedIndex(folder)
    if light_folder.is_meant_as_light(folder):
        return ServedModel(folder)
    raise InputError(
        f"There is no light model or index at {folder}. Make one with `fakesent export "
        "--format=light` or `fakesent index`. To serve SavedModels, use --export_dir."
    )


def _normalized(word: str, lowercase: Casing) -> str:
    """A word as `nn.text.tokenizer.normalize`, which needs TensorFlow, spells it."""
    word = re.sub("[‘’ʼ´`]", "'", re.sub("``|''|[“”„«»]", '"', word))
    word = re.sub(r"\x1b\[[\d;]*m|\s", "", unicodedata.normalize("NFKC", word))
    if lowercase == "turkic":
        word = word.replace("İ", "i").replace("I", "ı")
    if not lowercase:
        return word
    # Folding also drops soft hyphens, joiners and variation selectors.
    visible = re.sub("[\xad\u200c-\u200f\u2060\ufe00-\ufe0f]", "", word)
    return unicodedata.normalize("NFKC", visible.casefold())


def _record(hit: Hit) -> dict[str, Any]:
    place = {"title": hit.title, "heading": hit.heading, "anchor": hit.anchor}
    return {"id": hit.id, "score": hit.score, "passage": hit.sentence} | place


def _described(inputs: Outputs, outputs: Outputs) -> dict[str, Any]:
    """A SignatureDef in its JSON form, from an example of each tensor."""

    def tensor(name: str, example: np.ndarray) -> dict[str, Any]:
        sizes = [-1, *example.shape[1:]] if example.ndim else []
        shape = {"dim": [{"size": str(size), "name": ""} for size in sizes], "unknown_rank": False}
        return {"name": name, "dtype": _DTYPES[example.dtype.kind], "tensor_shape": shape}

    return {
        "inputs": {name: tensor(name, example) for name, example in inputs.items()},
        "outputs": {name: tensor(name, example) for name, example in outputs.items()},
        "method_name": "tensorflow/serving/predict",
    }
