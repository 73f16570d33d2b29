"""Validation-only scores, for choosing a checkpoint or a setting without touching test data."""

from collections.abc import Callable, Sequence

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import Progress, say
from fakesent_tf.eval.encoding import Encode, Encodings
from fakesent_tf.eval.plan import plan
from fakesent_tf.eval.scoring import retrieval, supervised
from fakesent_tf.eval.tasks.captions import Captioned
from fakesent_tf.eval.tasks.dataset import Dataset


def validation_scorer(
    tasks: Sequence[str], data_dir: PathLike | None, folds: int = 10
) -> Callable[[Encode], dict[str, float]]:
    """Reads the tasks now, and returns a function from an encoder to a score of 0 to 100 for each.

    The score is validation accuracy, 100 times Pearson's r for relatedness, or the mean of the six
    recalls for retrieval. Test rows are dropped before anything is encoded.
    """
    data = {}
    for job in plan(tasks, data_dir, folds, heldout=None):
        is_multilabel = isinstance(job.data, Dataset) and job.data.multilabel
        if is_multilabel or not isinstance(job.data, Dataset | Captioned):
            raise SettingsError(f"{job.name} runs only in `fakesent eval`. Name another task.")
        data[job.name] = job.data.without_test()
        if len(data[job.name]) == len(job.data):
            say(
                f"{job.name} has no test split, so its validation score is cross-validated on all "
                f"its data. Choosing a model by it makes the final {job.name} score optimistic."
            )

    def score(encode: Encode) -> dict[str, float]:
        encodings = Encodings(encode, [task.sentences for task in data.values()])
        scores = {}
        with Progress() as progress:
            for index, (name, task) in enumerate(data.items()):

                def report(status: str, name: str = name) -> None:
                    progress.show(f"Validating on {name}: {status}")

                vectors = encodings.of_task(index, report)
                if isinstance(task, Captioned):
                    scores[name] = retrieval.validate(task, vectors, report)
                else:
                    scores[name] = max(0.0, supervised.validate(task, vectors, folds, report))
        return scores

    return score
