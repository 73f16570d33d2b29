"""Pretrained word vectors, from a file or from the token table of a Hugging Face model."""

import array
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from fakesent_tf.config.settings import Casing
from fakesent_tf.readers.vector_files import Row, vector_rows
from fakesent_tf.support.arrays import batched
from fakesent_tf.support.errors import FetchError, InputError, SettingsError
from fakesent_tf.support.messages import Progress
from fakesent_tf.text.tokenizer import SPECIAL_TOKENS, normalize

_MODEL_FILES = ("vocab.txt", "tokenizer_config.json", "model.safetensors")
_FILE_NAME = re.compile(r"^[./~]|/.*/|\.(txt|vec|bin|gz|bz2|xz|zip)$", re.IGNORECASE)


@dataclass(frozen=True)
class WordVectors:
    tokens: list[str]
    table: np.ndarray  # float32 [tokens, size]


@dataclass(frozen=True)
class VectorSource:
    """A vector file, or the folder of a model with a WordPiece vocabulary."""

    path: Path
    lowercase: Casing
    subwords: bool = False
    strip_accents: bool = False

    def pieces(self) -> list[str]:
        """A model's tokens, without their vectors."""
        return list(dict.fromkeys(_pieces(self.path)))

    def read(self, limit: int, counts: Mapping[str, int]) -> WordVectors:
        """At most `limit` vectors: those of the words in `counts` first, then the leading rows."""
        rows = _model_rows(self.path) if self.subwords else vector_rows(self.path)
        places: dict[str, int] = {}
        respelled: set[str] = set()
        values = array.array("f")
        size = 0
        for token, row in _tokens(rows, self.lowercase):
            exact = token == row.key
            if token in places:
                if exact and token in respelled:  # `the` wins over an earlier `The`.
                    respelled.remove(token)
                    start = places[token] * size
                    values[start : start + size] = array.array("f", row.vector().tobytes())
            elif len(places) < limit or token in counts:
                places[token] = len(places)
                values.frombytes(row.vector().tobytes())
                size = len(values) // len(places)
                if not exact:
                    respelled.add(token)
        if not places:
            raise InputError(f"{self.path} holds only phrases. Name a file of vectors for words.")
        table = np.frombuffer(values, np.float32).reshape(len(places), size)
        if len(places) <= limit:
            return WordVectors(list(places), table)
        kept = sorted(places, key=lambda token: -counts.get(token, 0))[:limit]
        return WordVectors(kept, table[[places[token] for token in kept]])


def locate(name: str, lowercase: Casing) -> VectorSource:
    """Finds or fetches the vectors, and fails now if their start shows that they won't do."""
    path = Path(name).expanduser()
    if not path.is_dir():
        if path.exists() or _FILE_NAME.search(name):
            next(vector_rows(path)).vector()
            return VectorSource(path, lowercase)
        path = _fetch(name)
    if missing := [file for file in _MODEL_FILES if not (path / file).is_file()]:
        raise _not_wordpiece(name, missing[0])
    settings = json.loads((path / "tokenizer_config.json").read_bytes())
    uncased = settings.get("do_lower_case", True)
    if uncased and not lowercase:
        raise SettingsError(f"{name} has only lower-case tokens. Leave --lowercase on.")
    strip_accents = settings.get("strip_accents")
    return VectorSource(path, lowercase, True, uncased if strip_accents is None else strip_accents)


def _fetch(name: str) -> Path:
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    import huggingface_hub

    for file in _MODEL_FILES:
        try:
            cached = huggingface_hub.try_to_load_from_cache(name, file)
            path = (
                cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, file)
            )
        except huggingface_hub.errors.RemoteEntryNotFoundError as error:
            raise _not_wordpiece(name, file) from error
        except Exception as error:  # The hub's client passes on those of its HTTP library too.
            raise FetchError(
                f"{name} is not a file, and can't be fetched from Hugging Face "
                f"({type(error).__name__}). Check the name and the network, name a vector file, "
                "or pass --word_vectors=none to learn the vectors."
            ) from error
    return Path(path).parent


def _not_wordpiece(name: object, lack: str) -> InputError:
    return InputError(
        f"{name} has no {lack}. Name a BERT-style model with a WordPiece vocabulary and "
        "safetensors weights, or a vector file, or pass --word_vectors=none."
    )


def _model_rows(folder: Path) -> Iterator[Row]:
    import safetensors

    try:
        with safetensors.safe_open(folder / "model.safetensors", "numpy") as weights:
            names = weights.keys()
            name = next((name for name in names if name.endswith("word_embeddings.weight")), None)
            if name is None:
                raise _not_wordpiece(folder, "word_embeddings tensor")
            table = weights.get_tensor(name).astype("<f4")
    except safetensors.SafetensorError as error:
        raise InputError(f"The weights in {folder} are damaged. Fetch them again.") from error
    for token, vector in zip(_pieces(folder), table, strict=False):
        if not re.fullmatch(r"\[\w+\]", token):  # [CLS], [unused7] and the like
            yield Row(f"{folder}, token {token}", token, vector.tobytes())


def _pieces(folder: Path) -> list[str]:
    return (folder / "vocab.txt").read_text(encoding="utf-8").split("\n")


def _tokens(rows: Iterable[Row], lowercase: Casing) -> Iterator[tuple[str, Row]]:
    """Spells each key as the tokenizer would. Phrases are left out: it never looks them up."""
    with Progress() as progress:
        for batch in batched(rows, 2_000):
            progress.show(f"Reading {batch[-1].place}")
            tokens = normalize(tf.constant([row.key for row in batch]), lowercase).numpy()
            for token, row in zip(map(bytes.decode, tokens), batch, strict=True):
                if token.split() == [token] and token not in SPECIAL_TOKENS:
                    yield token, row
