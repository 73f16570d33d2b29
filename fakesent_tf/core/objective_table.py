"""Every objective, as one row. The rest of the package reads the row, and never the name."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from fakesent_tf.core.errors import SettingsError

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
CORPUS_TEACHER = "corpus"
TEACHERS_VECTORS = "teacher"  # The --word_vectors of a student that has --subwords.
SUBWORDS = 8_000  # For a student that needs pieces of its own, unless the user names a number.

Settings = dict[str, Any]
# What differs from the defaults of `Config`, or a function from the user's settings to that.
Preset = Settings | Callable[[Settings], Settings]


@dataclass(frozen=True)
class Row:
    implementation: str  # Its subclass of `Objective`, as module:class, imported when needed.
    presets: dict[str, Preset]
    settings: tuple[str, ...] = ()  # The fields of `Config` that only some objectives use.
    fakes: str | None = None  # The edit that makes its fakes.
    neighbors: Literal["unused", "welcome", "needed"] = "unused"
    # The sentences that it can learn from: any, those with a word, or those that can have a fake.
    sentences: Literal["any", "worded", "varied"] = "worded"
    # The classes that read its corpus, and that take its steps before and after training.
    corpus: str = "fakesent_tf.training.data.corpus:Corpus"
    preparation: str = "fakesent_tf.training.preparation:Preparation"
    outcome: str = "fakesent_tf.training.outcome:Outcome"
    retired: str = ""  # The class that runs stored models of its earlier design.
    takes: tuple[str, ...] = ()  # The keywords of `train` that are no settings.
    gives: tuple[str, ...] = ()  # The methods of `Model` that it adds, for errors to list.
    not_inherited: tuple[str, ...] = ()  # The settings that --init_from doesn't suggest.
    projects: bool = False  # Whether it narrows pretrained vectors to --embedding_size.
    light: bool = False  # Whether its runs end with a light export too.


_BASE = {"embedding_size": 256, "max_minutes": 28.0, "validation_steps": 2_000}
_PAPER = {"mean_vectors": False, "max_minutes": None, "validation_steps": 20_000}
_DECODER = {
    "encoder": "uni_gru",
    "hidden_size": 256,
    "learning_rate": 3e-3,
    "clip_norm": 0.0,
    "clip_value": 1.0,
}


def _detection_paper(given: Settings) -> Settings:
    if "word_vectors" not in given:
        raise SettingsError(
            "--preset=paper needs word-level vectors: add --word_vectors=FILE. The paper used "
            "GloVe, from https://nlp.stanford.edu/projects/glove/ (glove.840B.300d.zip)."
        )
    return _PAPER | {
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


def _decoder_paper(given: Settings) -> Settings:
    return _PAPER | {
        "hidden_size": 1_200 if given.get("encoder", "uni_gru") == "uni_gru" else 600,
        "word_vectors": "none",
        "embedding_size": 620,
        "gru": "paper",
        "max_tokens": 1_000,
        "train_tokens": None if "max_tokens" in given else 30,
        "softmax_samples": 0,
        "batch_size": 128,
        "learning_rate": 8e-4,
        "schedule": "constant",
        "epochs": 1,
    }


_DETECTION_SETTINGS = ("fakes", "head_size", "rank_weight", "focus_words", "corruption")
_CONTRASTIVE_SETTINGS = ("window", "temperature")
_BASE_CONTRASTIVE = _BASE | {
    "hidden_size": 512,
    "learning_rate": 3e-3,
    "mean_states": True,
    "max_minutes": 59.0,
}
_BASE_STUDENT = _BASE | {"max_minutes": None}


def _student(given: Settings) -> Settings:
    if given.get("expand_vectors"):
        raise SettingsError(
            "--expand_vectors can't extend a student, whose words also need rows of meaning."
        )
    defaults: Settings = {
        "teacher": MINILM,
        "new_words": 0,  # The teacher's pieces spell a rare word better than a few uses teach it.
        "mean_states": True,
        "weight_decay": 0.07,
        "max_minutes": None,  # Preparation sizes the work from the corpus instead.
    }
    if given.get("teacher") == CORPUS_TEACHER and "word_vectors" not in given:
        defaults["subwords"] = SUBWORDS
    if (defaults | given).get("subwords") and given.get("teacher") != "none":
        defaults["word_vectors"] = TEACHERS_VECTORS
    return defaults


def _distill(given: Settings) -> Settings:
    if given.get("teacher") == "none":
        raise SettingsError(
            "This objective needs a teacher. Try --teacher=corpus, or --objective=joint."
        )
    return _student(given) | {
        "hidden_size": 64,  # The recurrence is most of the time that encoding takes.
        "rank_weight": 1.0,
        "detection_weight": 0.3,
        "word_scores": "corruption" not in given,
        "learning_rate": 6e-3,
    }


def _classify(given: Settings) -> Settings:
    return _student(given) | {
        "hidden_size": 48,
        "embedding_size": 64,
        "train_vectors": given.get("word_vectors") != "none",
        "max_tokens": 4_096,
        "train_tokens": 1_024,
        "learning_rate": 5e-3,
        "epochs": 4,
        "validation_steps": 4_000,
    }


def _detection(edit: str, *settings: str, **small: Any) -> Row:
    base = _BASE | {"hidden_size": 192, "learning_rate": 6e-3, "weight_decay": 0.07}
    return Row(
        "fakesent_tf.papers.detection:Detection",
        {"small": small, "base": base, "paper": _detection_paper},
        (*_DETECTION_SETTINGS, *settings),
        fakes=edit,
        sentences="varied",
        outcome="fakesent_tf.papers.outcomes:DetectionOutcome",
        gives=("score",),
    )


def _decoder(*settings: str) -> Row:
    base = _BASE | {"hidden_size": 512, "learning_rate": 2e-3}
    return Row(
        "fakesent_tf.papers.skip_thought:SkipThought",
        {"small": _DECODER, "base": base, "paper": _decoder_paper},
        ("decoder_words", "softmax_samples", *settings),
        neighbors="needed",
        outcome="fakesent_tf.papers.outcomes:DecoderOutcome",
        gives=("generate",),
    )


# The other presets of a row are laid over its `small` one.
OBJECTIVES = {
    "drop": _detection("drop"),
    "shuffle": _detection("shuffle"),
    "mixed": _detection("mixed", "word_scores", rank_weight=1.0),
    "distill": Row(
        "fakesent_tf.distill.objective:Distill",
        {"small": _distill, "base": _BASE_STUDENT | {"hidden_size": 128}},
        (*_DETECTION_SETTINGS, "word_scores", "detection_weight", "teacher", "pairs", "id_column"),
        fakes="mixed",
        preparation="fakesent_tf.distill.preparation:DistillPreparation",
        outcome="fakesent_tf.distill.outcome:DistillOutcome",
        gives=("score",),
        light=True,
    ),
    "classify": Row(
        "fakesent_tf.classify.objective:NarrowClassifier",
        {"small": _classify, "base": {"hidden_size": 96, "embedding_size": 128}},
        ("teacher", "fine_tune", "label_column", "label_separator", "validation"),
        sentences="any",  # An emoji or a row of question marks may well have a label.
        corpus="fakesent_tf.classify.corpus:LabelledCorpus",
        preparation="fakesent_tf.classify.preparation:ClassifierPreparation",
        outcome="fakesent_tf.classify.report:ClassifierOutcome",
        retired="fakesent_tf.classify.retired:Classify",
        takes=("labels", "classes"),
        gives=("predict",),
        not_inherited=("max_tokens",),
        projects=True,
        light=True,
    ),
    "joint": Row(
        "fakesent_tf.papers.joint:Joint",
        {"small": {"rank_weight": 1.0}, "base": _BASE_CONTRASTIVE},
        (*_DETECTION_SETTINGS, *_CONTRASTIVE_SETTINGS, "detection_weight"),
        fakes="mixed",
        neighbors="welcome",
        outcome="fakesent_tf.papers.outcomes:JointOutcome",
        gives=("score",),
    ),
    "skip_thought": _decoder("autoencoder"),
    "neighbor": _decoder("autoencoder", "window"),
    "next": _decoder(),
    "contrastive": Row(
        "fakesent_tf.papers.contrastive:Contrastive",
        {"small": {}, "base": _BASE_CONTRASTIVE},
        _CONTRASTIVE_SETTINGS,
        neighbors="needed",
        outcome="fakesent_tf.papers.outcomes:ContrastiveOutcome",
    ),
}


def those_that(test: Callable[[Row], object]) -> str:
    """The names of some objectives, for a message."""
    return " or ".join(name for name, row in OBJECTIVES.items() if test(row))
