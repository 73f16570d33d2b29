"""Finds a request among the greetings, signatures and footers around it.

A text that is longer than most training rows is judged as a whole, and also by each short run of
its clauses. These count by how much they look like the training rows.
`objectives/classify/served.py` takes the same steps in a SavedModel.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

# Both are for Python's `re` and for RE2. The first is replaced by `BREAK`.
CLAUSE_END, BREAK = "([.!?:;,])[ \t]+|([。！？：；，、।؟،])", "\\1\\2\n"
CLAUSE_GAP = "[\r\n]+"
MOST_CLAUSES = 200  # Later ones count only in the whole.
HEAD_START = 2.0  # Of the whole, as a logit.
_WIDEST = 6  # Clauses. Rows that are longer than that outweigh what is around them.

Outputs = dict[str, np.ndarray]


class Spans(NamedTuple):
    widths: Sequence[int]  # In clauses, as the training rows have them.
    long_text: int  # Characters. A text of no more is judged only as a whole.
    spread: float = 1.0  # The standard deviation of held-out rows' similarities.

    @staticmethod
    def like(texts: Sequence[str], multilabel: bool = False) -> "Spans":
        counts = [len(clauses(text)) for text in texts]
        widths = set(np.percentile(counts, [10, 75, 97], method="nearest").tolist())
        if np.median(counts) > _WIDEST:
            widths = set()
        # Where each clause may bring a label of its own, one span would drown out the others.
        long_text = int(np.percentile([*map(len, texts)], 99 if multilabel else 75))
        return Spans(sorted({min(width, _WIDEST) for width in widths}), long_text)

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


def clauses(text: str) -> list[str]:
    parts = re.split(CLAUSE_GAP, re.sub(CLAUSE_END, BREAK, text))
    return [part for part in parts if part][:MOST_CLAUSES]
