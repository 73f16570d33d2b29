"""A student's last step, which learns from pairs, and what the run says of it."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core.messages import duration, say, warn
from fakesent_tf.core.storage import layout
from fakesent_tf.distill import pair_training
from fakesent_tf.distill.pairs import Pairs
from fakesent_tf.distill.teacher_vectors import COLUMN
from fakesent_tf.inference.spaces import same_space
from fakesent_tf.nn.meaning import Meaning
from fakesent_tf.nn.network import Network
from fakesent_tf.papers.outcomes import DetectionOutcome
from fakesent_tf.training.data.columns import ColumnIndex
from fakesent_tf.training.data.examples import sentences_of
from fakesent_tf.training.data.prepared import open_texts

_TIME_SHARE = 0.2  # Of --max_minutes, and on top of it.
_CHECKED = 2_000  # Passages, and held-out sentences.
_NEIGHBORS = 10
_LEAST_KEPT = 0.9  # Of the teacher's neighbours that the student found before this step.


class DistillOutcome(DetectionOutcome):
    def finish(self, folder: Path) -> dict[str, Any]:
        metrics = super().finish(folder)
        if (folder / layout.PAIRS).exists():
            metrics |= learn_to_search(self.network, folder)
        return metrics

    def scores(self, metrics: dict[str, Any]) -> list[str]:
        cosine = metrics["validation_teacher_cosine"]
        line = f"Held-out cosine with the teacher's vectors: {cosine:.3f} (1 would be a copy)."
        searching = search_report(metrics["pairs"]) if "pairs" in metrics else []
        return [line, *searching, *super().scores(metrics)]


def learn_to_search(network: Network, folder: Path) -> dict[str, Any]:
    """Changes the meaning table, and gives the metrics. The result follows from the seed."""
    config, encoder, pairs = network.settings, network.encoder, Pairs.read(folder)
    began, planned = time.monotonic(), pair_training.planned_steps(pairs)
    if config.max_steps is not None:
        planned = min(planned, config.max_steps)
    if not planned:
        return {}
    say(f"Learning to search {len(pairs.passages):,} passages, in {planned:,} more steps.")
    layer = Meaning(encoder.meaning.table.shape[0], encoder.state_size, encoder.teacher_dim)
    layer.set_weights(encoder.meaning.get_weights())
    reading = pair_training.read(encoder, pairs.passages + pairs.questions)
    trainer = pair_training.PairTrainer(layer, reading, pairs, config.seed)
    checked = np.array(pairs.cut[:: 1 + len(pairs.cut) // _CHECKED], np.int32)
    heldout = _heldout(network, folder)

    def measure() -> dict[str, Any]:
        found = {"cuts_found": trainer.percent_found(checked)} if len(checked) else {}
        return found | _beside_teacher(layer, *heldout) if heldout else found

    before = measure()
    steps = trainer.train(planned, _TIME_SHARE * 60 * (config.max_minutes or math.inf))
    after = measure()
    if steps < planned:
        warn(f"--max_minutes ended the learning from pairs after {steps:,} of {planned:,} steps.")
    encoder.meaning.table.assign(layer.table.numpy())
    learned = {
        "documents": len({pairs.documents[row] for row in pairs.cut}),
        "passages": len(pairs.cut),
        "checked_passages": len(checked),
        "given": len(pairs.answers),
        "steps": steps,
        "seconds": time.monotonic() - began,
        "before": before,
        "after": after,
    }
    if heldout:
        return {"pairs": learned, "validation_teacher_cosine": after["teacher_cosine"]}
    return {"pairs": learned}


def search_report(learned: dict[str, Any]) -> list[str]:
    before, after, sources = learned["before"], learned["after"], []
    if learned["passages"]:
        sources.append("spans of {passages:,} passages of {documents:,} documents")
    if learned["given"]:
        sources.append("{given:,} of your pairs")
    lines = [
        f"Learned to search from {' and '.join(sources).format(**learned)} "
        f"({learned['steps']:,} steps, {duration(learned['seconds'])})."
    ]
    if "cuts_found" in after:
        lines.append(
            f"  Unseen spans that find their passage among {learned['checked_passages']:,}: "
            f"{before['cuts_found']:.1f}% before, {after['cuts_found']:.1f}% now. Only `eval` "
            "scores real queries."
        )
    if "teacher_cosine" not in after:
        return lines
    lines.append(
        f"  The cosine with the teacher was {before['teacher_cosine']:.3f}. In an index of the "
        f"teacher's, the student found {before['teacher_neighbors']:.0f}% of the teacher's own "
        f"hits, and now finds {after['teacher_neighbors']:.0f}%."
    )
    lost_hits = after["teacher_neighbors"] < _LEAST_KEPT * before["teacher_neighbors"]
    if lost_hits or (before["in_teachers_space"] and not after["in_teachers_space"]):
        lines.append(
            "  So its vectors have moved too far for --dim to search such an index. For that, "
            "train with --pairs=none."
        )
    return lines


def _heldout(network: Network, folder: Path) -> tuple[pair_training.Reading, np.ndarray] | None:
    """Held-out sentences and their teacher's vectors, if there are any."""
    texts = open_texts(folder, "validation")
    if not len(texts):
        return None
    column = ColumnIndex.open(folder).columns(folder, "validation")[COLUMN]
    rows = np.arange(min(column.shape[0], _CHECKED))
    reading = pair_training.read(network.encoder, texts.texts(sentences_of(rows, texts)))
    return reading, column.read(rows).astype(np.float32)


def _beside_teacher(
    layer: Meaning, reading: pair_training.Reading, theirs: np.ndarray
) -> dict[str, Any]:
    ours = reading.whole_meanings(layer, np.arange(len(theirs)))
    found, wanted = (_nearest(queries, theirs) for queries in (ours, theirs))
    return {
        "teacher_cosine": float(np.mean(np.sum(ours * theirs, axis=1))),
        "teacher_neighbors": 100 * float((found[..., None] == wanted[:, None]).any(2).mean()),
        "in_teachers_space": same_space(ours, theirs),
    }


def _nearest(queries: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """For each row's query, the nearest other rows [rows, a few]."""
    cosines = queries @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    return np.argsort(-cosines, axis=1)[:, :_NEIGHBORS]
