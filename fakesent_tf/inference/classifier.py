"""From a classifier's outputs to its decisions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core.arrays import chunked
from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.inference.backend import ModelInfo, Outputs
from fakesent_tf.inference.predictor import Predictor
from fakesent_tf.inference.retired_classifier import RetiredCalibration

PREDICT = "predict"
USUAL_FAMILIARITY = 0.05
BLANK, UNSURE, UNFAMILIAR = "blank", "unsure", "unfamiliar"


class Abstention(NamedTuple):
    """A text that is below either threshold is left for a person."""

    probability: float
    familiarity: float = USUAL_FAMILIARITY

    @staticmethod
    def checked(given: Any) -> "Abstention":
        """From one number or two, or from a flag's "0.7,0.05"."""
        try:
            numbers = given.split(",") if isinstance(given, str) else np.atleast_1d(given)
            thresholds = Abstention(*map(float, numbers))
        except (TypeError, ValueError):
            thresholds = Abstention(-1)
        if isinstance(given, bool) or not all(0 <= number <= 1 for number in thresholds):
            raise SettingsError(
                "--abstain takes the least probability, and then perhaps the least familiarity, "
                f"each from 0 to 1, as in 0.7 or 0.7,0.01. Received: {given!r:.60}."
            )
        return thresholds


class Predictions(NamedTuple):
    """The outputs of a classifier's graph."""

    probabilities: np.ndarray  # [texts, classes]
    familiarity: np.ndarray | None = None  # [texts]. The earliest classifiers have none.
    chosen: np.ndarray | None = None  # 1 or 0 [texts, classes], only for several labels a text.

    def labels(self) -> list[list[int]]:
        """Each text's classes, the likeliest first."""
        if self.chosen is None:
            return self.probabilities.argmax(axis=1)[:, None].tolist()
        rows = zip(self.probabilities, map(np.flatnonzero, self.chosen), strict=True)
        return [some[np.argsort(-row[some], kind="stable")].tolist() for row, some in rows]

    def reasons_to_abstain(self, texts: list[str], least: Abstention) -> list[str | None]:
        """Why each text is left for a person, or None where it isn't."""
        reasons = np.full(len(texts), None, object)
        reasons[self.probabilities.max(axis=1) < least.probability] = UNSURE
        if least.familiarity:
            if self.familiarity is None:
                raise no_familiarity(
                    f"Or use probability alone: --abstain={least.probability:g},0."
                )
            reasons[self.familiarity < least.familiarity] = UNFAMILIAR
        reasons[is_blank(texts)] = BLANK
        return reasons.tolist()


@dataclass(frozen=True)
class Reviewed:
    """A row that `review` found.

    Attributes:
      index: The row's number, from 0.
      predicted_label: The label that it probably has, or a list of them for a multi-label model.
      probability: That label's, or likewise a list.
      reason: "doubtful label" or "worth labelling".
    """

    index: int
    predicted_label: Any
    probability: Any
    reason: str


class Classifier:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor, self.info = predictor, predictor.info
        self.classes, self.multilabel = self.info.classes, is_multilabel(self.info)
        is_mixed = len({*map(type, self.classes)}) > 1  # NumPy would make strings of the numbers.
        self.class_array = np.array(self.classes, object if is_mixed else None)
        self._retired = RetiredCalibration.of(self.info)

    def predict(self, texts: list[str], counted: bool = True) -> Predictions:
        """Only texts that are `counted` are warned of, if the model can't read them."""
        parts = [self._outputs(chunk, counted) for chunk in [*chunked(texts)] or [[]]]
        if len(parts) == 1:
            return Predictions(**parts[0])
        return Predictions(**{key: np.concatenate([x[key] for x in parts]) for key in parts[0]})

    def _outputs(self, texts: list[str], counted: bool) -> Outputs:
        outputs = self.predictor.run(PREDICT, texts) if counted else self._run(texts)
        if self._retired:
            return self._retired.outputs(texts, outputs, self._run)
        return outputs

    def _run(self, texts: list[str]) -> Outputs:
        return self.predictor.backend.run(PREDICT, texts)[0]


def is_multilabel(info: ModelInfo) -> bool:
    if retired := RetiredCalibration.of(info):
        return bool(retired.thresholds)
    return not info.is_combined and info.findings[0].get("multilabel", False)


def is_blank(texts: Iterable[str]) -> np.ndarray:
    return np.array([not text.strip() for text in texts], bool)


def no_familiarity(remedy: str = "") -> FakesentError:
    return FakesentError(
        "This classifier is from an earlier release, and has no familiarity. "
        f"Train it again, with --overwrite. {remedy}".strip()
    )
