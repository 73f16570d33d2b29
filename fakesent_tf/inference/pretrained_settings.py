"""How a Hugging Face model gives sentence vectors, read as sentence-transformers reads it."""

import re
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.hub import Repository

# E5's files don't record its prefixes. Its authors advise this one for similarity and for features.
_E5, _E5_PROMPT = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)"), "query: "


class ModelSettings(NamedTuple):
    pooling: str | None  # None if the vectors take more than one plain pooling of the states.
    max_tokens: int
    lowercase: bool
    prompt: str  # It goes before each text.
    truncate_dim: int | None
    hidden_size: int | None


def read_settings(model: Repository) -> ModelSettings:
    try:
        transformer = model.settings("config.json")
        reader = model.settings("sentence_bert_config.json")
        max_tokens = reader.get("max_seq_length") or min(
            model.settings("tokenizer_config.json").get("model_max_length", 512),
            transformer.get("max_position_embeddings", 512),
        )
        prompt = _prompt(model)
        return ModelSettings(
            _pooling(model, prompt),
            int(max_tokens),
            bool(reader.get("do_lower_case")),
            prompt,
            model.settings("config_sentence_transformers.json").get("truncate_dim"),
            transformer.get("hidden_size"),
        )
    except (AttributeError, LookupError, TypeError) as error:
        raise InputError(
            f"The JSON files of the teacher {model.name} aren't as sentence-transformers writes "
            f"them ({error!r:.100}). Mend them, or save the model again."
        ) from error


def _prompt(model: Repository) -> str:
    own = model.settings("config_sentence_transformers.json")
    if name := own.get("default_prompt_name"):
        return own["prompts"][name]
    names = Path(model.name).absolute(), model.settings("config.json").get("_name_or_path") or ""
    return _E5_PROMPT if any(_E5.search(Path(name).name.lower()) for name in names) else ""


def _pooling(model: Repository, prompt: str) -> str | None:
    modules = {m["type"].rpartition(".")[2]: m["path"] for m in model.settings("modules.json")}
    settings = model.settings(f"{modules.get('Pooling', '1_Pooling')}/config.json")
    if modules.keys() - {"Transformer", "Pooling", "Normalize"}:
        return None
    if prompt and not settings.get("include_prompt", True):
        return None
    # Older models set a flag for each kind of pooling, and newer ones name it.
    flags = [name for name, on in settings.items() if name.startswith("pooling_mode_") and on]
    named = settings.get("pooling_mode") or [name.split("_")[2] for name in flags]
    if named:
        return named if isinstance(named, str) else "+".join(named)
    transformer = model.settings("config.json")
    is_causal = any(kind.endswith("ForCausalLM") for kind in transformer.get("architectures") or [])
    return "lasttoken" if is_causal and transformer.get("is_causal", True) else "mean"
