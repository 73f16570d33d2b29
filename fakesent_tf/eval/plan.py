"""Turns the names of tasks into their data, so that mistakes show before any encoding."""

import difflib
import os
import re
from collections import Counter
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.eval.scoring import neighbors
from fakesent_tf.eval.tasks import probes
from fakesent_tf.eval.tasks.captions import Captioned
from fakesent_tf.eval.tasks.catalog import TASKS, Task
from fakesent_tf.eval.tasks.collection import Collection, read_collection
from fakesent_tf.eval.tasks.dataset import Dataset
from fakesent_tf.eval.tasks.labelled import read_labelled, tables_of
from fakesent_tf.tables import beir
from fakesent_tf.tables.labels import Columns
from fakesent_tf.tables.reading import is_member

FOLDS = 10
# The groups of a user's own tasks: labelled texts, and queries with their answers.
CUSTOM, SEARCH = OWN_GROUPS = "custom", "search"
_HELDOUT = {name: partial(probes.build, label) for name, label in probes.PROBES.items()} | {
    "ShuffleRank": partial(neighbors.build, "shuffle"),
    "DropRank": partial(neighbors.build, "drop"),
}
_STANDARD = {task.name: task for task in TASKS}
_GROUPS = {
    "all": [*_STANDARD, *_HELDOUT],
    "downstream": [task.name for task in TASKS if task.group == "downstream"],
    "probing": [task.name for task in TASKS if task.group == "probing"],
    "heldout": list(_HELDOUT),
}
_FETCH = "`fakesent download` fetches every task but COCO, which SentEval's own script fetches."
_MORE_TEXT = "Give a few hundred sentences or more with --heldout=FILE."


def _key(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower())


_NAMES = {_key(alias): task.name for task in TASKS for alias in (task.name, *task.aliases)}
_NAMES |= {_key(name): name for name in _HELDOUT}


class Job(NamedTuple):
    name: str
    group: str  # downstream, retrieval, probing, heldout, or one of `OWN_GROUPS`
    data: Dataset | Captioned | neighbors.Fakes | Collection
    full_size: bool = False  # Whether published scores were measured on data of this size.

    @property
    def is_probe(self) -> bool:
        return self.group in ("probing", "heldout")

    @property
    def files(self) -> list[str]:
        """The user's files that it reads, which no output may replace."""
        if self.group == SEARCH:
            return [*map(str, beir.files_of(Path(self.name)))]
        return tables_of(Path(self.name)) if self.group == CUSTOM else []


def plan(
    tasks: PathLike | Iterable[PathLike],
    data_dir: PathLike | None,
    folds: int,
    heldout: list[str] | None = None,
    columns: Columns | None = None,
) -> list[Job]:
    """A task asked for by name must be there. A group gives those of its tasks that are.

    `heldout` is None during training, which has no use for the tasks built from it.
    """
    if folds < 2:
        raise SettingsError(f"--folds must be at least 2, but is {folds}.")
    folder = _data_folder(data_dir)
    jobs, absent = [], {}
    for name, required in _resolve(tasks).items():
        if name in _STANDARD:
            job = _standard(_STANDARD[name], folder)
        elif name in _HELDOUT:
            if heldout is None:
                if required:
                    raise SettingsError(f"{name} runs only in `fakesent eval`. Name another task.")
                continue
            data = _HELDOUT[name](heldout)
            lack = f"too few of the {len(heldout):,} held-out sentences suit it"
            job = Job(name, "heldout", data) if data else (lack, _MORE_TEXT)
        else:
            job = _own(name, columns or Columns())
        if isinstance(job, Job):
            _check_folds(job, folds)
            jobs.append(job)
        elif required:
            raise InputError(f"Can't run {name}: {job[0]}. {job[1]}")
        else:
            absent[name] = job[1]
    notes = [
        f"No data for {', '.join(name for name in absent if absent[name] == remedy)}. {remedy}"
        for remedy in dict.fromkeys(absent.values())
    ]
    if not jobs:
        raise InputError("\n".join(["There is no task to run.", *notes]))
    for note in notes:
        say(note)
    return jobs


def warn_of_unused(
    jobs: list[Job], columns: Columns, data_dir: object, folds: int, probe: str, heldout: object
) -> None:
    groups = {job.group for job in jobs}
    folded = any(isinstance(j.data, Dataset) and not len(j.data.rows("validation")) for j in jobs)
    for_tables = {
        "label_column": columns.label,
        "pair_column": columns.pair,
        "label_separator": columns.separator,
    } | {name: value != getattr(ReadOptions, name) for name, value in vars(columns.reading).items()}
    if isinstance(heldout, str | os.PathLike) or SEARCH in groups:
        del for_tables["encoding"]
    unused = {name: given and CUSTOM not in groups for name, given in for_tables.items()} | {
        "data_dir": data_dir and not groups - {"heldout", *OWN_GROUPS},
        "folds": folds != FOLDS and not folded,
        "probe": probe == "mlp" and not any(job.is_probe for job in jobs),
        "heldout": heldout is not None and "heldout" not in groups,
    }
    for name in filter(unused.get, unused):
        warn(f"--{name} has no effect: none of these tasks uses it.")


def _resolve(tasks: PathLike | Iterable[PathLike]) -> dict[str, bool]:
    """Each task's name or path, and whether it was asked for by itself."""
    names = []
    for item in [tasks] if isinstance(tasks, str | os.PathLike) else tasks:
        names += [os.fspath(item)] if os.path.exists(item) else os.fspath(item).split(",")
    wanted: dict[str, bool] = {}
    # A shell leaves the ~ in --tasks=~/mine.csv alone.
    for name in filter(None, (os.path.expanduser(name.strip()) for name in names)):
        if _key(name) in _GROUPS:
            wanted |= {member: wanted.get(member, False) for member in _GROUPS[_key(name)]}
        elif _key(name) in _NAMES or os.path.exists(name) or is_member(name):
            wanted[_NAMES.get(_key(name), name)] = True
        else:
            close = difflib.get_close_matches(_key(name), _NAMES, n=1)
            hint = f"Did you mean {_NAMES[close[0]]}? " if close else ""
            raise SettingsError(
                f"{name!r} is neither a task nor a file. {hint}Name a labelled file or folder, "
                f"a group ({', '.join(_GROUPS)}) or any of {', '.join(_GROUPS['all'])}."
            )
    return wanted


def _own(name: str, columns: Columns) -> Job:
    path = Path(name)
    if beir.is_beir(path):
        return Job(name, SEARCH, read_collection(path, columns.reading.encoding))
    return Job(name, CUSTOM, read_labelled(path, columns))


def _data_folder(data_dir: PathLike | None) -> Path | None:
    if not data_dir:
        return None
    folder = Path(data_dir).expanduser()
    if not folder.is_dir():
        raise InputError(
            f"There is no folder {folder}. Correct --data_dir, or fill it with "
            f"`fakesent download --data_dir={folder}`."
        )
    # People also point at a clone of SentEval, or at one of the two folders within its data.
    for candidate in (folder, folder / "data"):
        if (candidate / "downstream").is_dir() or (candidate / "probing").is_dir():
            return candidate
    return folder.parent if folder.name in ("downstream", "probing") else folder


def _standard(task: Task, folder: Path | None) -> Job | tuple[str, str]:
    """The job, or what it lacks and the remedy."""
    if folder is None:
        return "it needs SentEval's data", f"Name the data's folder with --data_dir. {_FETCH}"
    if missing := [path for path in task.source.paths(folder) if not path.is_file()]:
        return f"{missing[0]} is missing", _FETCH
    data = task.source.read(folder)
    return Job(task.name, task.group, data, abs(len(data) - task.size) <= task.size / 1000)


def _check_folds(job: Job, folds: int) -> None:
    data = job.data
    if not isinstance(data, Dataset) or len(data.rows("validation")):
        return
    counts = Counter(example.label for example in data.examples if example.part == "train")
    # Inner folds are drawn from what an outer fold leaves, which is two rows fewer at worst.
    most = max(counts.values()) - (0 if len(data.rows("test")) else 2)
    if most < folds:
        which = "it" if data.multilabel else "its largest class"
        raise InputError(
            f"{job.name} is too small for {folds} folds: {which} has "
            f"{max(counts.values())} training rows. Add rows"
            + (f", or use --folds={most}." if most >= 2 else ".")
        )
