"""Scores every contender on one task, on the same rows. Internal."""

from collections.abc import Callable

from fakesent_tf.eval.contenders import MODEL, Contender
from fakesent_tf.eval.encoding import Encodings
from fakesent_tf.eval.leaks import leaks
from fakesent_tf.eval.plan import Job
from fakesent_tf.eval.reports.published import published
from fakesent_tf.eval.scoring import neighbors, own_tasks, retrieval, supervised
from fakesent_tf.eval.scoring.intervals import Result, compared, merge, stored
from fakesent_tf.eval.tasks.captions import Captioned
from fakesent_tf.eval.tasks.dataset import Dataset
from fakesent_tf.support.messages import Progress, warn


class Judge:
    def __init__(
        self, jobs: list[Job], field: dict[str, Contender], folds: int, probe: str
    ) -> None:
        self._jobs, self._field, self._folds, self._probe = jobs, field, folds, probe
        self._encodings = {}
        for name, each in field.items():
            if each.encode:
                tasks = [job.data.sentences if each.enters(job) else [] for job in jobs]
                self._encodings[name] = Encodings(each.encode, tasks)

    def run(self, index: int, place: str) -> Result:
        job, scores = self._jobs[index], {}
        notes = self._warnings(job.data) if isinstance(job.data, Dataset) and job.data.own else []
        for note in notes:
            warn(f"{job.name}: {note}")
        with Progress() as progress:
            for name in (name for name, each in self._field.items() if each.enters(job)):

                def report(status: str, name: str = name) -> None:
                    progress.show(f"{place}, {name}: {status}")

                scores[name] = self._score(name, index, report)
        ours = scores.pop(MODEL)
        controls = {name: compared(ours, theirs) for name, theirs in scores.items()}
        result = stored(ours) | {"group": job.group, "controls": controls}
        # The papers probed with logistic regression.
        if job.full_size and (job.group != "probing" or self._probe == "logistic"):
            result["published"] = published(job.name)
        return result | ({"warnings": notes} if notes else {})

    def _score(self, name: str, index: int, report: Callable[[str], None]) -> Result:
        job, each = self._jobs[index], self._field[name]
        if each.settings and isinstance(job.data, Dataset):
            return own_tasks.tfidf(job.data, each.settings, self._folds, report)
        data, vectors = job.data, self._encodings[name].of_task(index, report)
        if isinstance(data, Captioned):
            return retrieval.score(data, vectors, report)
        if isinstance(data, neighbors.Fakes):
            return neighbors.score(data, vectors)
        if data.own and own_tasks.knows_labels(each.model, data):
            result = own_tasks.own_predictions(data, each.model)
        else:
            mlp = self._probe == "mlp" and job.group in ("probing", "heldout")
            result = supervised.score(data, vectors, self._folds, report, mlp)
        if data.own:
            return merge(result, own_tasks.search_quality(data, vectors[data.scored_rows()]))
        return result

    def _warnings(self, data: Dataset) -> list[str]:
        notes: list[str] = []
        for name, each in self._field.items():
            called = "the model" if name == MODEL else name
            notes += leaks(called, each.model, data)
            if own_tasks.knows_labels(each.model, data):
                if len(self._field) > 1 and not len(data.rows("test")):
                    notes.append(
                        f"The predictions of {called} come from its own training, while columns "
                        "with no classes are cross-validated on these rows. To compare like with "
                        "like, name a folder with its train table and a test table."
                    )
            elif getattr(each.model, "classes", None):
                notes.append(
                    f"The classes of {called} aren't this task's, so its vectors are scored."
                )
        return notes
