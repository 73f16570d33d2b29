"""Scores every contender on one task, on the same rows, and says what is unfair. Internal."""

import base64
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from fakesent_tf.core.messages import Progress, warn
from fakesent_tf.core.storage import layout
from fakesent_tf.eval.contenders import MODEL, Contender, model_in
from fakesent_tf.eval.encoding import Encodings, Report
from fakesent_tf.eval.plan import Job
from fakesent_tf.eval.reports.published import published
from fakesent_tf.eval.scoring import neighbors, own_tasks, retrieval, search, supervised
from fakesent_tf.eval.scoring.intervals import Result, compared, stored
from fakesent_tf.eval.tasks.captions import Captioned
from fakesent_tf.eval.tasks.collection import Collection
from fakesent_tf.eval.tasks.dataset import Dataset
from fakesent_tf.model import info_of
from fakesent_tf.tables.labels import text_hashes, text_key

_FEWEST_PAIRS = 10
_SORTED = 0.5  # A sorted corpus is this far from chance towards neighbours that always agree.


class Comparison:
    def __init__(
        self, jobs: list[Job], field: dict[str, Contender], folds: int, mlp: bool, controls: bool
    ) -> None:
        self._jobs, self._field = jobs, field
        self._folds, self._mlp, self._controls = folds, mlp, controls
        self._encodings = {
            name: Encodings(each.encode, [_sentences(job, each) for job in jobs])
            for name, each in field.items()
            if each.encode
        }

    def run(self, index: int, place: str) -> Result:
        job, data = self._jobs[index], self._jobs[index].data
        field = {name: each for name, each in self._field.items() if each.enters(job)}
        notes = [*_warnings(data, field)] if isinstance(data, Dataset) and data.own else []
        for note in notes:
            warn(f"{job.name}: {note}")
        with Progress() as progress:

            def report(name: str, status: str) -> None:
                progress.show(f"{place}, {name}: {status}")

            if isinstance(data, Collection):
                scores = dict(search.columns(data, field, self._controls, report))
            else:
                scores = {
                    name: self._score(name, index, data, partial(report, name)) for name in field
                }
        ours = scores.pop(MODEL)
        controls = {name: compared(ours, theirs) for name, theirs in scores.items()}
        result = stored(ours) | {"group": job.group, "controls": controls}
        # The papers probed with logistic regression.
        if job.full_size and not (self._mlp and job.is_probe):
            result["published"] = published(job.name)
        return result | ({"warnings": notes} if notes else {})

    def _score(
        self, name: str, index: int, data: Dataset | Captioned | neighbors.Fakes, report: Report
    ) -> Result:
        def vectors() -> np.ndarray:
            return self._encodings[name].of_task(index, report)

        each, mlp = self._field[name], self._mlp and self._jobs[index].is_probe
        if isinstance(data, Captioned):
            return retrieval.score(data, vectors(), report)
        if isinstance(data, neighbors.Fakes):
            return neighbors.score(data, vectors())
        if each.encode is None:
            return own_tasks.tfidf(data, each.casing, self._folds, report)
        if data.own:
            return own_tasks.score(data, name, each.model, vectors, self._folds, report)
        return supervised.score(data, vectors(), self._folds, report, mlp)


def _sentences(job: Job, contender: Contender) -> list[str]:
    """A search encodes its own documents and queries."""
    if isinstance(job.data, Collection) or not contender.enters(job):
        return []
    return job.data.sentences


def _warnings(data: Dataset, field: dict[str, Contender]) -> Iterator[str]:
    fitted = [name for name, each in field.items() if not own_tasks.knows_labels(each.model, data)]
    for name, each in field.items():
        called = "the model" if name == MODEL else name
        yield from _leaks(called, each.model, data)
        if name in fitted and getattr(each.model, "classes", None):
            yield f"The classes of {called} aren't this task's, so its vectors are scored."
        if fitted and name not in fitted and not len(data.rows("test")):
            yield (
                f"The predictions of {called} come from its own training, while other columns "
                f"({', '.join(fitted)}) are cross-validated on these rows. To compare like with "
                "like, name a folder with a train and a test table."
            )


def _leaks(name: str, encoder: Any, data: Dataset) -> Iterator[str]:
    """Ways in which a model may have seen a task's answers."""
    if not (model := model_in(encoder)):
        return
    info = info_of(model)
    for seen in filter(None, (findings.get("seen") for findings in info.findings)):
        hashes = text_hashes(data.texts(data.scored_rows()))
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
