"""The user's own labelled table, or folder, as a classification task. Internal."""

from pathlib import Path

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.eval.tasks.dataset import Dataset, in_senteval_order
from fakesent_tf.tables.labelled_files import labelled_files, listed, read_texts, warn_of_doubts
from fakesent_tf.tables.labels import (
    Columns,
    Example,
    check_classes,
    is_multilabel,
    read_examples,
    with_one_spelling,
)
from fakesent_tf.tables.marks import PARTS, Marked, part_named
from fakesent_tf.tables.reading import folder_files
from fakesent_tf.tables.records import read_table, suffix_format

_PLAIN_NAMES = (*PARTS, "dev", "val", "valid")


def read_labelled(path: Path, columns: Columns) -> Dataset:
    files, others = _task_files(path, columns.reading)
    warn_of_doubts(files)
    if others:
        say(f"Left out {listed(others)}, since other files are named as the task's splits.")
    examples = with_one_spelling(str(path), _examples(files, columns))
    parts = {example.part for example in examples}
    if "test" not in parts and any(file.part == "test" for file in files):
        raise InputError(
            f"No test row of {path} has a label. Give it labelled ones, such as its validation "
            "rows under the name test."
        )
    if "validation" in parts and "test" not in parts:
        raise InputError(
            f"{path} has validation rows but no test rows. Mark some rows as test, or remove the "
            "split column to cross-validate."
        )
    check_classes(str(path), examples)
    if repeats := len(examples) - len({(example.text, example.other) for example in examples}):
        say(f"{path}: {repeats} rows repeat an earlier row's text, which can flatter the scores.")
    return Dataset(in_senteval_order(examples), own=True)


def tables_of(path: Path) -> list[str]:
    """The files that a task reads."""
    return [file.path for file in _task_files(path, ReadOptions())[0]]


def _examples(files: list[Marked], columns: Columns) -> list[Example]:
    if files[0].label is None:
        return _table_examples(files, columns)
    examples = [row for row in read_texts(files, columns) if row.label and row.text]
    if lacking := len(files) - len(examples):
        warn(f"{lacking:,} file(s) are empty or in no class's folder, and are left out.")
    return examples


def _table_examples(files: list[Marked], columns: Columns) -> list[Example]:
    """The training rows go first, since a small test table may not show that it is multi-label."""
    examples: list[Example] = []
    for file in sorted(files, key=lambda file: file.part != "train"):
        columns = columns._replace(multilabel=columns.multilabel or is_multilabel(examples))
        examples += read_examples(read_table(file.path, columns.reading), columns, file.part)
    return examples


def _task_files(path: Path, options: ReadOptions) -> tuple[list[Marked], list[str]]:
    """The files of a task with their parts, and the tables in its folder that have no part."""
    if not path.is_dir():
        return [Marked(str(path))], []
    found = labelled_files(folder_files(str(path))[0], [str(path)], options)
    plain = [
        Marked(str(file), part_named(stem))
        for file in sorted(path.iterdir())
        if file.is_file() and (stem := file.name.partition(".")[0].lower()) in _PLAIN_NAMES
    ]
    # Beside train.csv and test.csv, a file such as train_small.csv is likelier a copy than a shard.
    files = plain if {"train", "test"} <= {file.part for file in plain} else found
    if files and files[0].label is not None:
        return files, []
    if not any(file.part == "train" for file in files):  # As in notes.csv beside notes_test.csv.
        files = [file._replace(part=file.part or "train") for file in files]
    files = [file for file in files if file.part]
    for part in reversed(PARTS):
        names = [Path(file.path).name for file in files if file.part == part]
        if not names and part != "validation":
            raise InputError(
                f"{path} has no {part} table. A task's folder needs files with train and test in "
                "their paths, as in train.csv and notes_test.csv, or a folder for each class."
            )
        formats = {(suffix_format(name), Path(name).suffix) for name in names}
        if len(formats) > 1 and any(map(suffix_format, names)):
            raise InputError(f"{path} has both {' and '.join(names)}. Keep one format there.")
    used = {file.path for file in files}
    return files, [file.path for file in found if file.path not in used]
