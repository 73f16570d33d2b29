"""A Hugging Face model's own tokenizer."""

import json
from collections.abc import Callable
from typing import Any

from tokenizers import Tokenizer

from fakesent_tf.core.hub import Repository
from fakesent_tf.inference.pretrained_settings import ModelSettings

_CHARACTERS_A_TOKEN = 100  # Bounds the work on a huge text.


def has_tokenizer(model: Repository) -> bool:
    return bool(model.file("tokenizer.json") or model.file("vocab.txt"))


def tokenizer_of(model: Repository, settings: ModelSettings) -> Callable[[str], list[int]]:
    """A text that is too long keeps its start and its end, where a writer sums up."""
    description = model.settings("tokenizer.json") or _of_word_pieces(model)
    tokenizer: Any = Tokenizer.from_str(
        json.dumps(description | {"truncation": None, "padding": None})
    )
    if hasattr(tokenizer, "compile"):  # From 1.0. transformers still installs an earlier version.
        tokenizer = tokenizer.compile()
    longest = settings.max_tokens

    def tokenize(text: str) -> list[int]:
        text = settings.prompt + text[: longest * _CHARACTERS_A_TOKEN]
        ids = tokenizer.encode(text.lower() if settings.lowercase else text).ids
        if len(ids) > longest:
            del ids[longest // 2 : len(ids) - (longest - longest // 2)]
        return ids

    return tokenize


def _of_word_pieces(model: Repository) -> dict[str, Any]:
    """What BERT's tokenizer.json would hold. Older models have only its vocabulary."""
    path, options = model.file("vocab.txt"), model.settings("tokenizer_config.json")
    assert path
    ids = {piece: row for row, piece in enumerate(path.read_text("utf-8").split("\n")) if piece}
    return {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": options.get("tokenize_chinese_chars", True),
            "strip_accents": options.get("strip_accents"),
            "lowercase": options.get("do_lower_case", True),
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {
            "type": "BertProcessing",
            "cls": ["[CLS]", ids["[CLS]"]],
            "sep": ["[SEP]", ids["[SEP]"]],
        },
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    }
