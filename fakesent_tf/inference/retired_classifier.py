"""The steps in Python that a classifier of format 2 or 3 needs after its graph.

A text that is longer than most training rows is classified as a whole, and also by each short run
of its clauses. These count by how much they look like the training rows. `classify/retired.py`
takes the same steps in a SavedModel.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fakesent_tf.inference.backend import ModelInfo, Outputs
from fakesent_tf.inference.logits import LEAST_PROBABILITY, logits_of, probabilities_of
from fakesent_tf.inference.thresholds import Thresholds

# Both are for Python's `re` and for RE2. The first is replaced by `BREAK`.
CLAUSE_END, BREAK = "([.!?:;,])[ \t]+|([。！？：；，、।؟،])", "\\1\\2\n"
CLAUSE_GAP = "[\r\n]+"
MOST_CLAUSES = 200  # Later ones count only in the whole.
HEAD_START = 2.0  # Of the whole, as a logit.
CONFIDENCE_WEIGHT, RAMP = 0.3, 0.25  # Of the familiarity, in units of the spread.


class Spans(NamedTuple):
    widths: Sequence[int]  # In clauses, as the training rows have them.
    long_text: int  # Characters. A text of no more is judged only as a whole.
    spread: float = 1.0  # The standard deviation of held-out rows' similarities.

    def of(self, text: str) -> list[str]:
        if len(text) <= self.long_text or not self.widths:
            return []
        parts = clauses(text)
        return [
            " ".join(parts[start : start + width])
            for width in self.widths
            if width < len(parts)
            for start in range(len(parts) - width + 1)
        ]

    def pooled(
        self, texts: list[str], wholes: Outputs, run: Callable[[list[str]], Outputs]
    ) -> Outputs:
        """The weighted mean of each output [texts, ...], over a whole text and its spans.

        `wholes` is what `run` gave for `texts`. Its "similarity" sets the weights.
        """
        spans = [self.of(text) for text in texts]
        if not any(spans):
            return wholes
        # Many emails have the same footer.
        distinct = list(dict.fromkeys(span for some in spans for span in some))
        places, found = {span: place for place, span in enumerate(distinct)}, run(distinct)
        pooled = {name: values.copy() for name, values in wholes.items()}
        for row, some in enumerate(spans):
            if some:
                rows = [places[span] for span in some]
                logits = 2 * np.append(wholes["similarity"][row], found["similarity"][rows])
                logits /= self.spread
                logits[0] += HEAD_START
                weights = np.exp(logits - logits.max())
                weights /= weights.sum()
                for name, values in pooled.items():
                    of_spans = np.tensordot(weights[1:], found[name][rows], 1)
                    values[row] = weights[0] * values[row] + of_spans
        return pooled


class RetiredCalibration(NamedTuple):
    """What such a classifier learned from its validation rows."""

    spans: Spans | None
    quantiles: list[float] | None  # Of those rows' scores for familiarity.
    thresholds: Thresholds | None  # Only for several labels a text.

    @staticmethod
    def of(info: ModelInfo) -> "RetiredCalibration | None":
        """None for a model whose graph gives its results as they are."""
        found = {} if info.is_combined else info.findings[0]
        spans, thresholds = found.get("spans"), found.get("label_thresholds")
        if not (spans or thresholds):
            return None
        return RetiredCalibration(
            spans and Spans(**spans),
            found.get("likenesses"),
            thresholds and Thresholds(**thresholds),
        )

    def outputs(
        self, texts: list[str], wholes: Outputs, run: Callable[[list[str]], Outputs]
    ) -> Outputs:
        """What a classifier's graph gives today. `wholes` is what `run` gave for `texts`."""
        multilabel = bool(self.thresholds)
        has_text = np.array([bool(text.strip()) for text in texts], bool)

        def with_logits(found: Outputs) -> Outputs:
            return found | {"logits": logits_of(found["probabilities"], multilabel)}

        outputs = {"probabilities": wholes["probabilities"]}
        if spans := self.spans:
            pooled = spans.pooled(texts, with_logits(wholes), lambda some: with_logits(run(some)))
            probabilities = probabilities_of(pooled["logits"], multilabel).astype(np.float32)
            logs = np.log(np.maximum(probabilities, LEAST_PROBABILITY))
            confidence = logs.max(axis=1) - logs.mean(axis=1)
            scores = pooled["similarity"] + CONFIDENCE_WEIGHT * spans.spread * confidence
            leads = scores[:, None] - np.array(self.quantiles, np.float32)
            shares = np.clip(leads / (RAMP * spans.spread) + 0.5, 0, 1).mean(axis=1)
            familiarity = (shares * has_text).astype(np.float32)
            outputs = {"probabilities": probabilities, "familiarity": familiarity}
        if self.thresholds:
            outputs["chosen"] = self.thresholds.apply(outputs["probabilities"]) & has_text[:, None]
        return outputs


def clauses(text: str) -> list[str]:
    parts = re.split(CLAUSE_GAP, re.sub(CLAUSE_END, BREAK, text))
    return [part for part in parts if part][:MOST_CLAUSES]
