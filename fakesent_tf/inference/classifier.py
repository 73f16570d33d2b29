"""From a classifier's outputs to its decisions."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core.arrays import chunked
from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.inference.backend import ModelInfo, Outputs
from fakesent_tf.inference.predictor import Predictor
from fakesent_tf.inference.spans import Spans
from fakesent_tf.inference.thresholds import Thresholds

PREDICT = "predict"
LEAST_PROBABILITY, MOST_PROBABILITY = 1e-30, 1 - 1e-6  # Between these, logits are finite.
USUAL_FAMILIARITY = 0.05
# Both are in standard deviations of held-out rows' similarities. A row whose likeness is within
# the ramp of a text's counts in part, so that rounding moves the familiarity little.
CONFIDENCE_WEIGHT, RAMP = 0.3, 0.25


class Calibration(NamedTuple):
    """What a classifier learned from its validation rows. An early one has none of it."""

    spans: Spans | None = None
    likenesses: list[float] | None = None  # Evenly spaced quantiles of those rows'.
    thresholds: Thresholds | None = None  # Only for several labels a text.

    @staticmethod
    def of(info: ModelInfo) -> "Calibration":
        found = {} if info.is_combined else info.findings[0]
        spans, thresholds = found.get("spans"), found.get("label_thresholds")
        return Calibration(
            spans and Spans(**spans),
            found.get("likenesses"),
            thresholds and Thresholds(**thresholds),
        )

    def findings(self) -> dict[str, Any]:
        return {
            "spans": self.spans and self.spans._asdict(),
            "likenesses": self.likenesses,
            "label_thresholds": self.thresholds and self.thresholds._asdict(),
        }

    def familiarity(self, likeness: np.ndarray, texts: Iterable[str]) -> np.ndarray:
        assert self.spans
        leads = likeness[:, None] - np.array(self.likenesses, np.float32)
        shares = np.clip(leads / (RAMP * self.spans.spread) + 0.5, 0, 1).mean(axis=1)
        return np.where(is_blank(texts), 0, shares).astype(np.float32)


def likeness(similarity: np.ndarray, chances: np.ndarray, spans: Spans) -> np.ndarray:
    """How much texts look like the training rows, and like those of one class in particular."""
    logs = np.log(np.maximum(chances, LEAST_PROBABILITY))
    confidence = logs.max(axis=1) - logs.mean(axis=1)  # Unlike a probability, it doesn't saturate.
    return similarity + CONFIDENCE_WEIGHT * spans.spread * confidence


class Cuts(NamedTuple):
    """A text that is below either is left for a person."""

    probability: float
    familiarity: float = USUAL_FAMILIARITY

    @staticmethod
    def checked(given: Any) -> "Cuts":
        """From one number or two, or from a flag's "0.7,0.05"."""
        try:
            numbers = given.split(",") if isinstance(given, str) else np.atleast_1d(given)
            cuts = Cuts(*map(float, numbers))
        except (TypeError, ValueError):
            cuts = Cuts(-1)
        if isinstance(given, bool) or not all(0 <= cut <= 1 for cut in cuts):
            raise SettingsError(
                "--abstain takes the least probability, and then perhaps the least familiarity, "
                f"each from 0 to 1, as in 0.7 or 0.7,0.01. Received: {given!r:.60}."
            )
        return cuts


class Judged(NamedTuple):
    logits: np.ndarray  # [texts, classes]
    probabilities: np.ndarray  # [texts, classes]
    familiarity: np.ndarray | None  # [texts]

    def passes(self, cuts: Cuts) -> np.ndarray:
        is_sure = self.probabilities.max(axis=1) >= cuts.probability
        if not cuts.familiarity:
            return is_sure
        if self.familiarity is None:
            raise no_familiarity(f"Or cut by probability alone: --abstain={cuts.probability:g},0.")
        return is_sure & (self.familiarity >= cuts.familiarity)


class Classifier:
    def __init__(self, predictor: Predictor) -> None:
        self._predictor, self.classes = predictor, predictor.info.classes
        self._calibration = Calibration.of(predictor.info)
        self.multilabel = bool(self._calibration.thresholds)

    def judge(self, texts: list[str], counted: bool = True) -> Judged:
        """Only texts that are `counted` are warned of, if the model can't read them."""
        parts = [self._judged(chunk, counted) for chunk in [*chunked(texts)] or [[]]]
        logits, chances, familiarity = zip(*parts, strict=True)
        familiar = None if familiarity[0] is None else np.concatenate(familiarity)
        return Judged(np.concatenate(logits), np.concatenate(chances), familiar)

    def choose(self, texts: list[str], judged: Judged, cuts: Cuts | None) -> list[list[int] | None]:
        """Each text's classes, the likeliest first. With `cuts`, None is for a blank or cut one."""
        chances, thresholds = judged.probabilities, self._calibration.thresholds
        if thresholds:
            applies = thresholds.apply(chances) & ~is_blank(texts)[:, None]
            rows = zip(chances, map(np.flatnonzero, applies), strict=True)
            chosen = [some[np.argsort(-row[some], kind="stable")].tolist() for row, some in rows]
        else:
            chosen = chances.argmax(axis=1)[:, None].tolist()
        kept = ~is_blank(texts) & judged.passes(cuts) if cuts else np.ones(len(texts), bool)
        return [some if is_kept else None for some, is_kept in zip(chosen, kept, strict=True)]

    def _judged(self, texts: list[str], counted: bool) -> Judged:
        def run(some: list[str]) -> Outputs:
            return self._predictor.backend.run(PREDICT, some)[0]

        outputs = self._predictor.run(PREDICT, texts) if counted else run(texts)
        if not (spans := self._calibration.spans):
            return Judged(self._logits(outputs), outputs["probabilities"], None)

        def for_pooling(outputs: Outputs) -> Outputs:
            return {"logits": self._logits(outputs), "similarity": outputs["similarity"]}

        pooled = spans.pooled(texts, for_pooling(outputs), lambda some: for_pooling(run(some)))
        chances = probabilities(pooled["logits"], self.multilabel).astype(np.float32)
        alike = likeness(pooled["similarity"], chances, spans)
        return Judged(pooled["logits"], chances, self._calibration.familiarity(alike, texts))

    def _logits(self, outputs: Outputs) -> np.ndarray:
        chances = np.maximum(outputs["probabilities"].astype(float), LEAST_PROBABILITY)
        if self.multilabel:
            return np.log(chances) - np.log1p(-np.minimum(chances, MOST_PROBABILITY))
        return np.log(chances)


def probabilities(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    if multilabel:
        return np.exp(-np.logaddexp(0, -logits))
    return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def is_blank(texts: Iterable[str]) -> np.ndarray:
    return np.array([not text.strip() for text in texts], bool)


def no_familiarity(remedy: str = "") -> FakesentError:
    return FakesentError(
        "This classifier is from an earlier release, and has no familiarity. "
        f"Train it again, with --overwrite. {remedy}".strip()
    )
