"""Pretrained word vectors, from a file or from the token table of a Hugging Face model."""

import array
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from fakesent_tf.core.arrays import batched
from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.hub import Repository
from fakesent_tf.core.messages import Progress
from fakesent_tf.core.settings import Casing
from fakesent_tf.core.special_tokens import SPECIAL_TOKENS
from fakesent_tf.nn.text.tokenizer import normalize
from fakesent_tf.tables.vector_files import Row, vector_rows

_WEIGHTS = "model.safetensors"
_WITHOUT = "Or name a folder or a vector file in --word_vectors, or pass --word_vectors=none."
_RESERVED = re.compile(r"\[\w+\]")  # [CLS], [unused7] and the like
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
        return list(dict.fromkeys(_pieces(Repository(str(self.path)))))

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
    if not path.is_dir() and (path.exists() or _FILE_NAME.search(name)):
        next(vector_rows(path)).vector()
        return VectorSource(path, lowercase)
    model = Repository(name, _WITHOUT)
    if not _pieces(model):
        raise _not_wordpiece(name, "word pieces in a vocab.txt or a tokenizer.json")
    uncased, strip_accents = _casing(model)
    if uncased and not lowercase:
        raise SettingsError(f"{name} has only lower-case tokens. Leave --lowercase on.")
    if not model.file(_WEIGHTS):
        raise _not_wordpiece(name, _WEIGHTS)
    return VectorSource(model.folder, lowercase, True, strip_accents)


def word_pieces(model: Repository) -> list[str]:
    """The pieces that a model spells words with. There are none if it doesn't use WordPiece."""
    return [piece for piece in _pieces(model) if piece and not _RESERVED.fullmatch(piece)]


def _pieces(model: Repository) -> list[str]:
    """In the order of the model's table."""
    if path := model.file("vocab.txt"):
        return path.read_text(encoding="utf-8").split("\n")
    splitter = model.settings("tokenizer.json").get("model", {})
    if splitter.get("continuing_subword_prefix") != "##" or "merges" in splitter:
        return []
    by_row = {row: piece for piece, row in splitter["vocab"].items()}
    return [by_row.get(row, "") for row in range(max(by_row, default=-1) + 1)]


def _casing(model: Repository) -> tuple[bool, bool]:
    """Whether the model's tokenizer lower-cases, and whether it strips accents."""
    settings = model.settings("tokenizer_config.json")
    uncased, strip_accents = settings.get("do_lower_case"), settings.get("strip_accents")
    if uncased is None and (tokenizer := model.settings("tokenizer.json")):
        normalizer = tokenizer.get("normalizer") or {}
        steps = {step.get("type"): step for step in normalizer.get("normalizers", [normalizer])}
        bert = steps.get("BertNormalizer", {"strip_accents": "StripAccents" in steps})
        uncased = "Lowercase" in steps or bert.get("lowercase", False)
        strip_accents = bert.get("strip_accents")
    if uncased is None:
        uncased = True  # As BERT's tokenizer assumes.
    return uncased, uncased if strip_accents is None else strip_accents


def _not_wordpiece(name: object, lack: str) -> InputError:
    return InputError(
        f"{name} has no {lack}. Name a BERT-style model with a WordPiece vocabulary and "
        "safetensors weights, or a vector file, or pass --word_vectors=none."
    )


def _model_rows(folder: Path) -> Iterator[Row]:
    import safetensors

    try:
        with safetensors.safe_open(folder / _WEIGHTS, "numpy") as weights:
            names = weights.keys()
            name = next((name for name in names if name.endswith("word_embeddings.weight")), None)
            if name is None:
                raise _not_wordpiece(folder, "word_embeddings tensor")
            table = weights.get_tensor(name).astype("<f4")
    except safetensors.SafetensorError as error:
        raise InputError(f"The weights in {folder} are damaged. Fetch them again.") from error
    for token, vector in zip(_pieces(Repository(str(folder))), table, strict=False):
        if not _RESERVED.fullmatch(token):
            yield Row(f"{folder}, token {token}", token, vector.tobytes())


def _tokens(rows: Iterable[Row], lowercase: Casing) -> Iterator[tuple[str, Row]]:
    """Spells each key as the tokenizer would. Phrases are left out: it never looks them up."""
    with Progress() as progress:
        for batch in batched(rows, 2_000):
            progress.show(f"Reading {batch[-1].place}")
            tokens = normalize(tf.constant([row.key for row in batch]), lowercase).numpy()
            for token, row in zip(map(bytes.decode, tokens), batch, strict=True):
                if token.split() == [token] and token not in SPECIAL_TOKENS:
                    yield token, row
