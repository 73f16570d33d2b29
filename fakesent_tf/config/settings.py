"""Settings and presets. Each field is both a keyword of `train` and a flag. Internal."""

import dataclasses
from typing import Any

from fakesent_tf.config.rules import checked, setting
from fakesent_tf.support.errors import SettingsError

FORMAT_VERSION = 1  # of run folders and .keras files
DEFAULT_VECTORS = "sentence-transformers/all-MiniLM-L6-v2"

DETECTION_OBJECTIVES = ("drop", "shuffle", "mixed", "joint")
DECODER_OBJECTIVES = ("skip_thought", "neighbor", "next")
CONTRASTIVE_OBJECTIVES = ("contrastive", "joint")
NEIGHBOR_OBJECTIVES = DECODER_OBJECTIVES + CONTRASTIVE_OBJECTIVES
OBJECTIVES = tuple(dict.fromkeys(DETECTION_OBJECTIVES + NEIGHBOR_OBJECTIVES))
LIMITS = ("epochs", "max_steps", "max_minutes")


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """How to read text files. Each "auto" is a guess that the reader reports."""

    format: str = setting(
        "auto", "The kind of file.", choices=("auto", "text", "csv", "tsv", "jsonl", "parquet")
    )
    encoding: str = setting("auto", "A text encoding such as utf-8, utf-16 or cp1251.")
    delimiter: str = setting("auto", "The separator of a CSV file: one character, or 'tab'.")
    quotes: str = setting(
        "auto", 'Whether " encloses the cells of a CSV file.', choices=("auto", "yes", "no")
    )
    header_row: int | None = setting(None, "The line with the column names; 0 for none.", int)
    text_column: str | None = setting(None, "The name or number of the column of text.", str)
    layout: str = setting(
        "auto",
        "What a line of a corpus is: a sentence, a paragraph, or part of a hard-wrapped one.",
        choices=("auto", "lines", "paragraphs", "wrapped"),
    )
    language: str = setting("en", "The language code whose rules split prose into sentences.")


@dataclasses.dataclass(frozen=True)
class Config(ReadOptions):
    """Everything about a run. The defaults here are the `small` preset for detection."""

    objective: str = setting("drop", "The training task.", choices=OBJECTIVES)
    corpus: tuple[str, ...] = setting(
        (), "Files, folders or globs. Default: the State of the Union speeches."
    )
    run_dir: str = setting("", "Where the run is kept. Default: runs/<objective>.")
    preset: str = setting("small", "Defaults for the rest.", choices=("small", "base", "paper"))
    overwrite: bool = setting(False, "Replace the run in --run_dir. Earlier exports stay.")
    init_from: str | None = setting(None, "A trained model to adapt to the corpus.", str)
    seed: int = setting(0, "Seeds the weights, the order and the fakes.", maximum=2**31 - 1)

    epochs: int | None = setting(8, "Stop after this many passes over the corpus.", minimum=1)
    max_steps: int | None = setting(None, "Stop at this step; 0 saves the untrained model.", int)
    max_minutes: float | None = setting(3.75, "Stop after training this long.", minimum=0.001)
    max_sentences: int | None = setting(None, "Read only the first sentences.", int, minimum=1)

    encoder: str = setting("bilstm", "The network.", choices=("bilstm", "uni_gru", "bi_gru"))
    hidden_size: int = setting(128, "Units a direction.", minimum=1, maximum=16_384)
    gru: str = setting(
        "cudnn", "The GRU equations: cuDNN's, or the paper's.", choices=("cudnn", "paper")
    )
    mean_vectors: bool = setting(True, "Append the mean word vector to the sentence vector.")
    mean_states: bool = setting(False, "Append the mean of the encoder's states too.")
    lowercase: bool = setting(True, "Ignore letter case.")
    max_tokens: int = setting(128, "Clip texts to this many tokens.", minimum=2, maximum=100_000)

    word_vectors: str = setting(
        DEFAULT_VECTORS, "A vector file, a Hugging Face model, or 'none' to learn them."
    )
    train_vectors: bool = setting(False, "Train pretrained word vectors too.")
    vocab_size: int = setting(100_000, "The most words to take or learn vectors for.", minimum=1)
    new_words: int = setting(5_000, "The most frequent corpus words to add to pretrained ones.")
    embedding_size: int = setting(128, "The size of learned word vectors.", minimum=1)
    expand_vectors: str | None = setting(
        None, "A vector file whose other words join a learned vocabulary after training.", str
    )
    expand_size: int = setting(200_000, "The most words to take from --expand_vectors.", minimum=1)

    fakes: int = setting(1, "Detection: fakes per real sentence.", minimum=1, maximum=100)
    head_size: int = setting(16, "Detection: first hidden layer; the second is half.", minimum=2)
    rank_weight: float = setting(0.0, "Detection: weighs ranking a sentence above its own fake.")
    focus_words: str | None = setting(None, "Detection: a file of words to corrupt most.", str)
    window: int = setting(
        1, "neighbor, contrastive, joint: how far a neighbour may be.", minimum=1, maximum=5
    )
    temperature: float = setting(0.06, "contrastive, joint: divides the cosines.", minimum=1e-3)
    detection_weight: float = setting(1.0, "joint: the weight of the detection loss.", minimum=1e-3)
    autoencoder: bool = setting(False, "skip_thought, neighbor: also decode the sentence itself.")
    decoder_words: int = setting(20_000, "Decoders: the most words to predict.", minimum=1)
    softmax_samples: int = setting(512, "Decoders: sampled words a step; 0 for the full softmax.")

    batch_size: int = setting(64, "Source sentences a step, over all replicas.", minimum=1)
    optimizer: str = setting("adam", "The update rule.", choices=("adam", "sgd"))
    learning_rate: float = setting(8e-3, "The highest learning rate.", minimum=1e-12)
    schedule: str = setting(
        "linear",
        "How the learning rate falls; linear reaches zero at the limit.",
        choices=("linear", "constant", "infersent"),
    )
    weight_decay: float = setting(
        0.0, "Each step shrinks the matrices by this times the learning rate.", maximum=1
    )
    clip_norm: float = setting(5.0, "Clip the global norm of the gradients; 0 for never.")
    clip_value: float = setting(0.0, "Clip each gradient value; 0 for never.")
    precision: str = setting(
        "auto", "Of matrix products in training.", choices=("auto", "float32", "bfloat16")
    )
    replicas: int | None = setting(
        None, "Devices on this machine. Default: all GPUs, or one CPU.", int, minimum=1, maximum=64
    )
    checkpoint_steps: int = setting(200, "Steps between checkpoints.", minimum=1)
    validation_steps: int = setting(1_000, "Steps between validations.", minimum=1)

    eval_tasks: tuple[str, ...] = setting((), "Downstream tasks to score after each epoch.")
    data_dir: str | None = setting(None, "SentEval's data, for --eval_tasks.", str)
    select_by: str = setting(
        "validation", "What picks the weights to keep.", choices=("validation", "downstream")
    )

    @property
    def learns_vectors(self) -> bool:
        return self.word_vectors == "none"

    def to_record(self) -> dict[str, Any]:
        """The settings as JSON values."""
        items = dataclasses.asdict(self).items()
        return {name: list(value) if isinstance(value, tuple) else value for name, value in items}

    @staticmethod
    def from_record(record: dict[str, Any]) -> "Config":
        """Settings that the record lacks are newer than it, and take their defaults."""
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in record.items()
        }
        return Config(**values)


_DECODER_DEFAULTS = {
    "encoder": "uni_gru",
    "hidden_size": 256,
    "learning_rate": 3e-3,
    "clip_norm": 0.0,
    "clip_value": 1.0,
}
_BASE = {"embedding_size": 256, "max_minutes": 28.0, "validation_steps": 2_000}
_BASE_DETECTION = {"hidden_size": 192, "learning_rate": 6e-3, "weight_decay": 0.07}
_BASE_DECODER = {"hidden_size": 512, "learning_rate": 2e-3}
_BASE_CONTRASTIVE = {
    "hidden_size": 512,
    "learning_rate": 3e-3,
    "mean_states": True,
    "max_minutes": 59.0,
}
_PAPER = {"mean_vectors": False, "max_minutes": None, "validation_steps": 20_000}
_PAPER_DETECTION = {
    "hidden_size": 2_048,
    "head_size": 1_024,
    "embedding_size": 300,
    "optimizer": "sgd",
    "learning_rate": 2e-3,  # Only for --optimizer=adam.
    "schedule": "infersent",
    "epochs": 15,
    "max_sentences": 1_000_000,
    "vocab_size": 500_000,
    "new_words": 0,
}
_PAPER_DECODER = {
    "hidden_size": 1_200,
    "word_vectors": "none",
    "embedding_size": 620,
    "gru": "paper",
    "max_tokens": 30,
    "softmax_samples": 0,
    "batch_size": 128,
    "learning_rate": 8e-4,
    "schedule": "constant",
    "epochs": 1,
}

# Settings that would otherwise be ignored in silence.
_ONLY_FOR = {
    "fakes": DETECTION_OBJECTIVES,
    "head_size": DETECTION_OBJECTIVES,
    "rank_weight": DETECTION_OBJECTIVES,
    "focus_words": DETECTION_OBJECTIVES,
    "window": ("neighbor", *CONTRASTIVE_OBJECTIVES),
    "temperature": CONTRASTIVE_OBJECTIVES,
    "detection_weight": ("joint",),
    "autoencoder": ("skip_thought", "neighbor"),
    "decoder_words": DECODER_OBJECTIVES,
    "softmax_samples": DECODER_OBJECTIVES,
}


def resolve(
    named: dict[str, Any],
    fixed: dict[str, Any] | None = None,
    suggested: dict[str, Any] | None = None,
) -> Config:
    """Lays the user's settings over their preset, and over those that come from --init_from."""
    named = checked(Config, named)
    given = (suggested or {}) | named
    for name, value in (fixed or {}).items():
        if given.setdefault(name, value) != value:
            raise SettingsError(
                f"--{name}={given[name]} doesn't fit the model of --init_from, which has {value}. "
                f"Leave --{name} out."
            )
    config = Config(**{**_defaults(Config(**given), given), **given})
    _check_together(config, set(named))
    return config


def _defaults(chosen: Config, given: dict[str, Any]) -> dict[str, Any]:
    decodes = chosen.objective in DECODER_OBJECTIVES
    defaults: dict[str, Any] = {"run_dir": f"runs/{chosen.objective}"}
    if decodes:
        defaults |= _DECODER_DEFAULTS
    if chosen.objective in ("mixed", "joint"):
        defaults["rank_weight"] = 1.0
    if chosen.preset == "base":
        if chosen.objective in CONTRASTIVE_OBJECTIVES:
            defaults |= _BASE | _BASE_CONTRASTIVE
        else:
            defaults |= _BASE | (_BASE_DECODER if decodes else _BASE_DETECTION)
    if chosen.preset == "paper":
        if chosen.objective in CONTRASTIVE_OBJECTIVES:
            raise SettingsError(
                f"Neither paper has --objective={chosen.objective}. Choose --preset=base."
            )
        defaults |= _PAPER | (_PAPER_DECODER if decodes else _PAPER_DETECTION)
        if decodes and given.get("encoder", "uni_gru") != "uni_gru":
            defaults["hidden_size"] //= 2
        if not decodes and "word_vectors" not in given:
            raise SettingsError(
                "--preset=paper needs word-level vectors: add --word_vectors=FILE. The paper used "
                "GloVe, from https://nlp.stanford.edu/projects/glove/ (glove.840B.300d.zip)."
            )
    merged = defaults | given
    if merged.get("word_vectors") == "none":
        defaults |= {"mean_vectors": False, "vocab_size": 20_000}
    if merged.get("optimizer") == "sgd":
        defaults["learning_rate"] = 0.1
    if given.keys() & LIMITS:
        defaults |= dict.fromkeys(LIMITS)
    return defaults


def _check_together(config: Config, named: set[str]) -> None:
    for name, objectives in _ONLY_FOR.items():
        changed = name in named and getattr(config, name) != getattr(Config, name)
        if changed and config.objective not in objectives:
            raise SettingsError(
                f"--{name} has no meaning for --objective={config.objective}. "
                f"Leave it out, or choose {' or '.join(objectives)}."
            )
    pretrained = not config.learns_vectors
    conflicts = {
        "--expand_vectors extends a learned vocabulary: add --word_vectors=none.": (
            config.expand_vectors and pretrained
        ),
        "--embedding_size is for learned vectors: add --word_vectors=none, or leave it out.": (
            "embedding_size" in named and pretrained
        ),
        "--eval_tasks needs --data_dir, the folder that `fakesent download` fills.": (
            config.eval_tasks and not config.data_dir
        ),
        "--select_by=downstream needs tasks to select by: add --eval_tasks.": (
            config.select_by == "downstream" and not config.eval_tasks
        ),
    }
    for message, applies in conflicts.items():
        if applies:
            raise SettingsError(message)
