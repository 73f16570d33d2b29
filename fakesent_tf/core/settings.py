"""The settings. Each field is both a keyword of `train` and a flag."""

import dataclasses
from typing import Any, Literal

from fakesent_tf.core.errors import NewerReleaseError
from fakesent_tf.core.objective_table import MINILM, OBJECTIVES, Row
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.core.rules import rules, setting

DEFAULT_VECTORS = MINILM
LIMITS = ("epochs", "max_steps", "max_minutes")
NEAR = 0.9  # The cosine from which `duplicates` takes two texts for the same.
WITHOUT_FLAGS = ("corruption", "dotless_i")

Casing = bool | Literal["turkic"]  # Whether to lower-case, or to do so as Turkish does.


@dataclasses.dataclass(frozen=True)
class RunOptions(ReadOptions):
    objective: str = setting("drop", "The training task.", choices=OBJECTIVES)
    corpus: tuple[str, ...] = setting(
        (), "Files, folders or globs. Default: the State of the Union speeches."
    )
    run_dir: str = setting("", "Where the run is kept. Default: runs/<objective>.")
    preset: str = setting("small", "Defaults for the rest.", choices=("small", "base", "paper"))
    overwrite: bool = setting(False, "Replace the run in --run_dir. Earlier exports stay.")
    init_from: str | None = setting(None, "A trained model to adapt to the corpus.", str)
    seed: int = setting(0, "Seeds the weights, the order and the fakes.", maximum=2**31 - 1)
    max_sentences: int | None = setting(None, "Read only the first sentences.", int, minimum=1)
    label_column: str | None = setting(None, "classify: the column of labels.", str)
    label_separator: str | None = setting(
        None, "classify: what stands between a text's labels; none if each cell is one.", str
    )
    pairs: str | None = setting(
        None,
        "distill: a table of questions, each with its answer's text or id. Or cut, to cut pairs "
        "even from books, or none. Default: only those that are cut from documents.",
        str,
    )
    id_column: str | None = setting(None, "distill: the corpus's column of ids, for --pairs.", str)
    validation: str | None = setting(
        None, "classify: a labelled file to validate on. Default: a share of the corpus.", str
    )

    @property
    def row(self) -> Row:
        return OBJECTIVES[self.objective]


@dataclasses.dataclass(frozen=True)
class VocabularyOptions:
    word_vectors: str = setting(
        DEFAULT_VECTORS, "A vector file, a Hugging Face model, or 'none' to learn them."
    )
    subwords: int | None = setting(
        None, "Learn this many word pieces from the corpus.", int, minimum=50, maximum=100_000
    )
    train_vectors: bool = setting(False, "Train pretrained word vectors too.")
    vocab_size: int = setting(100_000, "The most words to take or learn vectors for.", minimum=1)
    new_words: int = setting(5_000, "The most frequent corpus words to add to pretrained ones.")
    embedding_size: int = setting(
        128, "The size of learned word vectors, and of a classifier's.", minimum=1
    )
    expand_vectors: str | None = setting(
        None, "A vector file whose other words join a learned vocabulary after training.", str
    )
    expand_size: int = setting(200_000, "The most words to take from --expand_vectors.", minimum=1)

    @property
    def learns_vectors(self) -> bool:
        return self.word_vectors == "none"


@dataclasses.dataclass(frozen=True)
class EncoderOptions(VocabularyOptions):
    encoder: str = setting("bilstm", "The network.", choices=("bilstm", "uni_gru", "bi_gru"))
    hidden_size: int = setting(128, "Units a direction.", minimum=1, maximum=16_384)
    gru: str = setting(
        "cudnn", "The GRU equations: cuDNN's, or the paper's.", choices=("cudnn", "paper")
    )
    mean_vectors: bool = setting(True, "Append the mean word vector to the sentence vector.")
    mean_states: bool = setting(False, "Append the mean of the encoder's states too.")
    lowercase: bool = setting(True, "Ignore letter case.")
    # It is a setting of its own, since runs of format 1 have --language=tr but not this casing.
    dotless_i: bool = setting(False, "Lower-case I as Turkish does. It follows from --language.")
    max_tokens: int = setting(128, "Clip texts to this many tokens.", minimum=2, maximum=100_000)
    train_tokens: int | None = setting(
        None, "Clip texts to this many tokens in training only.", int, minimum=2, maximum=100_000
    )

    @property
    def training_tokens(self) -> int:
        return min(self.max_tokens, self.train_tokens or self.max_tokens)

    @property
    def casing(self) -> Casing:
        return "turkic" if self.lowercase and self.dotless_i else self.lowercase


@dataclasses.dataclass(frozen=True)
class ObjectiveOptions:
    """An objective's row says which of them it uses."""

    fakes: int = setting(1, "Detection: fakes per real sentence.", minimum=1, maximum=100)
    head_size: int = setting(16, "Detection: first hidden layer; the second is half.", minimum=2)
    rank_weight: float = setting(0.0, "Detection: weighs ranking a sentence above its own fake.")
    word_scores: bool = setting(
        False, "mixed, distill: learn to score each word, from likely errors and junk."
    )
    focus_words: str | None = setting(None, "Detection: a file of words to corrupt most.", str)
    corruption: str | None = setting(None, "Detection: the user's function for fakes.", str)
    window: int = setting(
        1, "neighbor, contrastive, joint: how far a neighbour may be.", minimum=1, maximum=5
    )
    temperature: float = setting(0.06, "contrastive, joint: divides the cosines.", minimum=1e-3)
    detection_weight: float = setting(
        1.0, "joint, distill: the weight of the detection loss.", minimum=1e-3
    )
    teacher: str | None = setting(
        None,
        "distill, classify: a Hugging Face name or folder, a SavedModel, a run, or 'corpus' to fit "
        "one to the corpus. If it is a classifier, the corpus needs no labels. "
        f"Default: {MINILM} for English text, and corpus for other.",
        str,
    )
    fine_tune: bool = setting(
        True, "classify: fine-tune the teacher. --nofine_tune gives a quick first look."
    )
    autoencoder: bool = setting(False, "skip_thought, neighbor: also decode the sentence itself.")
    decoder_words: int = setting(20_000, "Decoders: the most words to predict.", minimum=1)
    softmax_samples: int = setting(512, "Decoders: sampled words a step; 0 for the full softmax.")

    @property
    def is_student(self) -> bool:
        return self.teacher not in (None, "none")


@dataclasses.dataclass(frozen=True)
class OptimizerOptions:
    epochs: int | None = setting(8, "Stop after this many passes over the corpus.", minimum=1)
    max_steps: int | None = setting(None, "Stop at this step; 0 saves the untrained model.", int)
    max_minutes: float | None = setting(
        3.75, "Stop after this long, in training and running any teacher.", minimum=0.001
    )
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


@dataclasses.dataclass(frozen=True)
class Config(OptimizerOptions, ObjectiveOptions, EncoderOptions, RunOptions):
    """Everything about a run. The defaults here are the `small` preset for detection.

    A function takes the one group that it uses, where one is enough.
    """

    precision: str = setting(
        "auto", "Of matrix products in training.", choices=("auto", "float32", "bfloat16")
    )
    replicas: int | None = setting(
        None, "Devices on this machine. Default: all GPUs, or one CPU.", int, minimum=1, maximum=64
    )
    checkpoint_steps: int | None = setting(
        None, "Steps between checkpoints. Default: a minute or more apart.", int, minimum=1
    )
    validation_steps: int = setting(1_000, "Steps between validations.", minimum=1)

    eval_tasks: tuple[str, ...] = setting((), "Downstream tasks to score after each epoch.")
    data_dir: str | None = setting(None, "SentEval's data, for --eval_tasks.", str)
    select_by: str = setting(
        "validation", "What picks the weights to keep.", choices=("validation", "downstream")
    )

    def to_record(self) -> dict[str, Any]:
        """The settings as JSON values."""
        items = dataclasses.asdict(self).items()
        return {name: list(value) if isinstance(value, tuple) else value for name, value in items}

    @staticmethod
    def from_record(record: dict[str, Any]) -> "Config":
        """Settings that the record lacks are newer than it, and take their defaults."""
        known = rules(Config)
        for name, value in record.items():
            if name not in known or (known[name].choices and value not in known[name].choices):
                raise NewerReleaseError(f"This model has the unknown setting {name}={value!r:.60}")
        values: dict[str, Any] = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in record.items()
        }
        return Config(**values)


def stand_in(name: str) -> str:
    """What the settings record of a function or of sentences in memory, which can't be stored."""
    return f"<Python {name}>"


def is_stand_in(value: object) -> bool:
    return isinstance(value, str) and value.startswith("<Python ")
