"""Texts to the inputs of a light model's graph, without TensorFlow. Internal."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import tokenizers

from fakesent_tf.core.forks import delaying_forks
from fakesent_tf.core.special_tokens import BYTES_PER_TOKEN, END, UNKNOWN
from fakesent_tf.inference.backend import Coverage

# The kinds of input. Each has a tokenizer of its own.
TOKENS, WORDS, BYTES = "input_ids", "word_ids", "text_bytes"
_FILES = {TOKENS: "tokenizer", WORDS: "word_tokenizer", BYTES: "byte_tokenizer"}
WITH_SCORES = "with_scores"  # An optional input. If it is false, the word scorer doesn't run.


Rows = tuple[np.ndarray, np.ndarray]  # All the rows' int64 values, and each row's length.


def input_name(kind: str, part: int) -> str:
    """`part` counts the parts of a combined model, from 0."""
    return f"{kind}_{part + 1}" if part else kind


def mask_name(name: str) -> str:
    """The attention mask that goes with the token ids of this name."""
    return name.replace(TOKENS, "attention_mask")


def file_name(name: str) -> str:
    """The tokenizer that makes the input of this name."""
    kind = name.rstrip("_0123456789")
    return f"{_FILES[kind]}{name.removeprefix(kind)}.json"


class Reader:
    """It has no state, so threads may share it, and it works after a fork.

    Args:
      files: The content of each of the folder's tokenizers, by its name.
      config: The folder's, which has the graph's `inputs` and each part's `max_tokens`.
    """

    def __init__(self, files: Mapping[str, bytes], config: Mapping[str, Any]) -> None:
        self._max_tokens: list[int] = config["max_tokens"]
        with delaying_forks():
            self._tokenizers = {
                name: _load(files[file_name(name)])
                for name in config["inputs"]
                if name.startswith(tuple(_FILES))
            }

    def read(self, texts: list[str], extras: bool = True) -> tuple[dict[str, Rows], Coverage]:
        """Without `extras`, the input that only a classifier's n-grams need is left out.

        For a combined model, a text's unknown share is that of the part that knows it best.
        """
        inputs: dict[str, Rows] = {}
        clipped, unknown = np.zeros(len(texts), bool), []
        for part, max_tokens in enumerate(self._max_tokens):
            starts = [_start(text, max_tokens * BYTES_PER_TOKEN) for text in texts]
            name = input_name(TOKENS, part)
            rows = _encode(self._tokenizers[name], starts)
            for place, row in enumerate(rows):
                if len(row) > max_tokens + 2:
                    row[max_tokens + 1 :] = [END]
                    clipped[place] = True
                elif starts[place] is not texts[place]:
                    clipped[place] = True
            inputs[name] = flat(rows)
            unknown.append(np.array([row.count(UNKNOWN) / max(len(row) - 2, 1) for row in rows]))
            for kind in (WORDS, BYTES) if extras else (WORDS,):
                if (name := input_name(kind, part)) in self._tokenizers:
                    inputs[name] = flat(_encode(self._tokenizers[name], starts))
        return inputs, Coverage(clipped, functools.reduce(np.minimum, unknown))

    def spell(self, words: list[str]) -> list[list[int]]:
        """Each word's token ids."""
        most = self._max_tokens[0]
        starts = [_start(word, most * BYTES_PER_TOKEN) for word in words]
        return [ids[1:-1][:most] for ids in _encode(self._tokenizers[TOKENS], starts)]


def _load(content: bytes) -> Any:
    """It doesn't clip, since we could not then tell which texts were too long."""
    tokenizer: Any = tokenizers.Tokenizer.from_str(content.decode())
    if not hasattr(tokenizer, "compile"):  # Before 1.0, which transformers still installs.
        tokenizer.no_truncation()
        return tokenizer
    tokenizer.truncation = None
    return tokenizer.compile()


def _start(text: str, most_bytes: int) -> str:
    """The very same object, unless it is too long."""
    if 4 * len(text) <= most_bytes:
        return text
    encoded = text[: most_bytes + 1].encode()
    return text if len(encoded) <= most_bytes else encoded[:most_bytes].decode(errors="replace")


def _encode(tokenizer: Any, texts: list[str]) -> list[list[int]]:
    with delaying_forks():
        # Before 1.0, a batch would start threads whose loss in a fork the library warns of.
        if len(texts) == 1 or isinstance(tokenizer, tokenizers.Tokenizer):
            return [tokenizer.encode(text).ids for text in texts]
        return [encoding.ids for encoding in tokenizer.encode_batch(texts)]


def flat(rows: list[list[int]]) -> Rows:
    values = np.fromiter(itertools.chain.from_iterable(rows), np.int64)
    return values, np.array([len(row) for row in rows], np.int64)
