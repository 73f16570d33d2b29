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
from fakesent_tf.nn.meaning import Meaning
from fakesent_tf.nn.network import Network
from fakesent_tf.nn.student import StudentEncoder
from fakesent_tf.papers.outcomes import DetectionOutcome
from fakesent_tf.training.data.columns import ColumnIndex
from fakesent_tf.training.data.examples import sentences_of
from fakesent_tf.training.data.prepared import open_texts

_TIME_SHARE = 0.2  # This step may overrun --max_minutes by this share of it.
_HELDOUT_SENTENCES = 2_000


class DistillOutcome(DetectionOutcome):
    def finish(self, folder: Path) -> dict[str, Any]:
        metrics = super().finish(folder)
        if (folder / layout.PAIRS).exists():
            metrics |= _learn_to_search(self.network, folder)
        return metrics

    def scores(self, metrics: dict[str, Any]) -> list[str]:
        cosine = metrics["validation_teacher_cosine"]
        line = f"Held-out cosine with the teacher's vectors: {cosine:.3f} (1 would be a copy)."
        searching = _search_report(metrics["pairs"]) if "pairs" in metrics else []
        return [line, *searching, *super().scores(metrics)]


def _learn_to_search(network: Network, folder: Path) -> dict[str, Any]:
    """Trains the meaning table on the pairs of the prepared `folder`, and returns the metrics."""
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
    steps = trainer.train(planned, _TIME_SHARE * 60 * (config.max_minutes or math.inf))
    if steps < planned:
        warn(f"--max_minutes ended the learning from pairs after {steps:,} of {planned:,} steps.")
    encoder.meaning.table.assign(layer.table.numpy())
    learned = {
        "documents": len({pairs.documents[row] for row in pairs.cut}),
        "passages": len(pairs.cut),
        "given": len(pairs.answers),
        "steps": steps,
        "seconds": time.monotonic() - began,
    }
    return {"pairs": learned} | _heldout_metrics(encoder, layer, folder)


def _heldout_metrics(encoder: StudentEncoder, layer: Meaning, folder: Path) -> dict[str, float]:
    """Measures the cosine with the teacher again, since the pairs have changed it."""
    texts = open_texts(folder, "validation")
    if not len(texts):
        return {}
    column = ColumnIndex.open(folder).columns(folder, "validation")[COLUMN]
    rows = np.arange(min(column.shape[0], _HELDOUT_SENTENCES))
    reading = pair_training.read(encoder, texts.texts(sentences_of(rows, texts)))
    cosines = np.sum(reading.whole_meanings(layer, rows) * column.read(rows), axis=1)
    return {"validation_teacher_cosine": float(cosines.mean())}


def _search_report(learned: dict[str, Any]) -> list[str]:
    sources = []
    if learned["passages"]:
        sources.append("spans of {passages:,} passages of {documents:,} documents")
    if learned["given"]:
        sources.append("{given:,} of your pairs")
    return [
        f"Learned to search from {' and '.join(sources).format(**learned)} "
        f"({learned['steps']:,} steps, {duration(learned['seconds'])}).",
        "  That moves its vectors away from the teacher's. To search an index of the teacher's "
        "with --dim, train with --pairs=none.",
    ]
