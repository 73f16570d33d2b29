"""A text classifier as a teacher: one of Hugging Face's, or one of our own."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.hub import Repository
from fakesent_tf.core.objective_table import CORPUS_TEACHER, MINILM
from fakesent_tf.inference import pretrained
from fakesent_tf.inference.logits import logits_of
from fakesent_tf.inference.pretrained_settings import read_settings
from fakesent_tf.model import Model, classifier_of, load
from fakesent_tf.teachers import torch_model
from fakesent_tf.teachers.bert import Bert, is_bert, over_texts, traced
from fakesent_tf.teachers.names import is_ours
from fakesent_tf.teachers.tokenization import has_tokenizer, tokenizer_of

Logits = Callable[[list[str]], np.ndarray]  # To [texts, classes].
_LONGEST = 256  # tokens


class TeachingClassifier(NamedTuple):
    name: str
    classes: list[Any]
    multilabel: bool
    load: Callable[[], Logits]  # Only this fetches the weights.
    labels: Callable[[list[str]], list[list[int]]] | None = None  # If it has its own thresholds.


def find_classifier(name: str, given: Any = None) -> TeachingClassifier | None:
    """None for any other kind of teacher. `given` is the object that `name` stands for, if any."""
    path = Path(name).expanduser()
    if given is not None:
        return _our_own(name, given) if isinstance(given, Model) else None
    if name in (MINILM, CORPUS_TEACHER, "none"):
        return None
    if is_ours(path):
        return _our_own(name, load(path))
    config = {}
    with suppress(InputError):  # Opening it as an encoder will say what is wrong.
        config = Repository(name).settings("config.json")
    if not any(
        str(x).endswith("SequenceClassification") for x in config.get("architectures") or []
    ):
        return None
    model, names = Repository(name), config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
    if len(names) < 2 or config.get("problem_type") == "regression":
        raise InputError(
            f"The teacher {name} gives a score, and no classes. In Python, pass teacher= a "
            "function that turns its score into a label, with classes=."
        )
    classes = [names[number] for number in sorted(names, key=int)]
    multilabel = config.get("problem_type") == "multi_label_classification"
    return TeachingClassifier(model.name, classes, multilabel, lambda: _logits(model))


def _our_own(name: str, model: Model) -> TeachingClassifier | None:
    if not model.classes:
        return None

    def logits(texts: list[str]) -> np.ndarray:
        return logits_of(classifier.predict(texts, counted=False).probabilities, model.multilabel)

    def labels(texts: list[str]) -> list[list[int]]:
        return classifier.predict(texts).labels()

    classifier = classifier_of(model)
    return TeachingClassifier(name, model.classes, model.multilabel, lambda: logits, labels)


def _logits(model: Repository) -> Logits:
    settings = read_settings(model)
    settings = settings._replace(max_tokens=min(settings.max_tokens, _LONGEST), prompt="")
    if (tokenizer := model.file("tokenizer.json")) and (weights := pretrained.fetch(model)):
        return pretrained.OnnxModel(weights[0], tokenizer, settings, logits=True)
    if is_bert(model) and has_tokenizer(model):
        bert = Bert(model, head=True)
        settings = settings._replace(max_tokens=min(settings.max_tokens, bert.longest))
        return over_texts(traced(bert.logits), tokenizer_of(model, settings))
    return torch_model.load_classifier(model, settings)
