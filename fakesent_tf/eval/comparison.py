"""Scores every contender on one task, on the same rows. Internal.

Each kind of task yields its columns, as names with results. Pairing them is the same for all.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from fakesent_tf.core.messages import Progress, warn
from fakesent_tf.eval.contenders import MODEL, Contender
from fakesent_tf.eval.encoding import Encodings
from fakesent_tf.eval.leaks import leaks
from fakesent_tf.eval.plan import Job
from fakesent_tf.eval.reports.published import published
from fakesent_tf.eval.scoring import multilabel, neighbors, own_tasks, retrieval, search, supervised
from fakesent_tf.eval.scoring.intervals import Result, compared, merge, stored
from fakesent_tf.eval.tasks.captions import Captioned
from fakesent_tf.eval.tasks.dataset import Dataset

_Encoded = Dataset | Captioned | neighbors.Fakes  # The tasks that need only a vector a sentence.


class Rules(NamedTuple):
    folds: int
    probe: str
    controls: bool


class Comparison:
    def __init__(self, jobs: list[Job], field: dict[str, Contender], rules: Rules) -> None:
        self._jobs, self._field, self._rules = jobs, field, rules
        self._encodings = {
            name: Encodings(each.encode, [_sentences(job, each) for job in jobs])
            for name, each in field.items()
            if each.encode
        }

    def run(self, index: int, place: str) -> Result:
        job = self._jobs[index]
        notes = (
            self._warnings(job, job.data) if isinstance(job.data, Dataset) and job.data.own else []
        )
        for note in notes:
            warn(f"{job.name}: {note}")
        with Progress() as progress:

            def report(name: str, status: str) -> None:
                progress.show(f"{place}, {name}: {status}")

            scores = dict(self._columns(index, report))
        ours = scores.pop(MODEL)
        controls = {name: compared(ours, theirs) for name, theirs in scores.items()}
        result = stored(ours) | {"group": job.group, "controls": controls}
        # The papers probed with logistic regression.
        if job.full_size and (job.group != "probing" or self._rules.probe == "logistic"):
            result["published"] = published(job.name)
        return result | ({"warnings": notes} if notes else {})

    def _columns(
        self, index: int, report: Callable[[str, str], None]
    ) -> Iterator[tuple[str, Result]]:
        job, rules = self._jobs[index], self._rules
        field = {name: each for name, each in self._field.items() if each.enters(job)}
        if isinstance(job.data, _Encoded):
            for name in field:
                yield name, self._score(name, index, job.data, partial(report, name))
        else:
            yield from search.columns(job.data, field, rules.controls, report)

    def _score(
        self, name: str, index: int, data: _Encoded, report: Callable[[str], None]
    ) -> Result:
        each, folds = self._field[name], self._rules.folds
        if isinstance(data, Dataset) and data.multilabel:
            return self._score_multilabel(name, index, data, report)
        if each.settings and isinstance(data, Dataset):
            return own_tasks.tfidf(data, each.settings, folds, report)
        vectors = self._encodings[name].of_task(index, report)
        if isinstance(data, Captioned):
            return retrieval.score(data, vectors, report)
        if isinstance(data, neighbors.Fakes):
            return neighbors.score(data, vectors)
        if data.own and own_tasks.knows_labels(each.model, data):
            result = own_tasks.own_predictions(data, each.model)
        else:
            mlp = self._rules.probe == "mlp" and self._jobs[index].group in ("probing", "heldout")
            result = supervised.score(data, vectors, folds, report, mlp)
        if data.own:
            return merge(result, own_tasks.search_quality(data, vectors[data.scored_rows()]))
        return result

    def _score_multilabel(
        self, name: str, index: int, data: Dataset, report: Callable[[str], None]
    ) -> Result:
        each, folds = self._field[name], self._rules.folds
        if each.settings:
            return multilabel.tfidf(data, each.settings, folds, report)
        if own_tasks.knows_labels(each.model, data):
            return multilabel.own_predictions(data, each.model, name)
        return multilabel.probe(data, self._encodings[name].of_task(index, report), folds, report)

    def _warnings(self, job: Job, data: Dataset) -> list[str]:
        notes: list[str] = []
        field = {name: each for name, each in self._field.items() if each.enters(job)}
        fitted = [name for name in field if not own_tasks.knows_labels(field[name].model, data)]
        for name, each in field.items():
            called = "the model" if name == MODEL else name
            notes += leaks(called, each.model, data)
            if name not in fitted:
                if fitted and not len(data.rows("test")):
                    notes.append(
                        f"The predictions of {called} come from its own training, while other "
                        f"columns ({', '.join(fitted)}) are cross-validated on these rows. To "
                        "compare like with like, name a folder with a train and a test table."
                    )
            elif getattr(each.model, "classes", None):
                notes.append(
                    f"The classes of {called} aren't this task's, so its vectors are scored."
                )
        return notes


def _sentences(job: Job, contender: Contender) -> list[str]:
    return job.data.sentences if isinstance(job.data, _Encoded) and contender.enters(job) else []
