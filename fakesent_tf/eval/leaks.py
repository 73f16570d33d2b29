"""Ways in which a model may have seen a task's answers. Internal."""

import base64
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from fakesent_tf.core.storage import layout
from fakesent_tf.eval.contenders import model_in
from fakesent_tf.eval.tasks.dataset import Dataset
from fakesent_tf.model import info_of
from fakesent_tf.tables.labels import text_hashes, text_key

_FEWEST_PAIRS = 10
_SORTED = 0.5  # Of the way from chance to neighbours that always agree.


def leaks(name: str, encoder: Any, data: Dataset) -> Iterator[str]:
    if not (model := model_in(encoder)):
        return
    info = info_of(model)
    for seen in filter(None, (findings.get("seen") for findings in info.findings)):
        hashes = text_hashes(data.examples[row].text for row in data.scored_rows())
        if count := np.isin(hashes, np.frombuffer(base64.b64decode(seen), "<u8")).sum():
            yield (
                f"{count:,} of the {len(hashes):,} texts that are scored were among the labelled "
                f"training rows of {name}, which flatters it. Score it on new texts."
            )
    if any(settings.row.neighbors != "unused" for settings in info.settings):
        for folder in model.run_dirs:
            path = folder / layout.HELDOUT
            texts = path.read_text("utf-8", "replace").split("\n") if path.is_file() else []
            if share := _neighbors_agree(texts, data):
                yield (
                    f"The corpus of {name} held this task's texts in order of label: {share:.0%} "
                    "of neighbours share one. Learning which sentences are neighbours has then "
                    "taught it the labels, which flatters it. Shuffle the rows, and train again."
                )


def _neighbors_agree(heldout: list[str], data: Dataset) -> float | None:
    """Held-out sentences are runs of the corpus in its order, so they stand for it."""
    label_of = {text_key(example.text): example.all_labels for example in data.examples}
    labels = [label_of[key] for key in map(text_key, heldout) if key in label_of]
    if len(labels) <= _FEWEST_PAIRS:
        return None
    share = np.mean([this == following for this, following in pairwise(labels)])
    chance = sum((count / len(label_of)) ** 2 for count in Counter(label_of.values()).values())
    return float(share) if share > chance + _SORTED * (1 - chance) else None
