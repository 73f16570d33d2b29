"""The user's own labelled table, or folder of tables, as a classification task. Internal."""

from pathlib import Path

from fakesent_tf.eval.tasks.dataset import Dataset
from fakesent_tf.readers.labels import PARTS, Columns, part_of_file, read_examples, with_classes
from fakesent_tf.readers.tables import read_table
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say


def read_labelled(path: Path, columns: Columns) -> Dataset:
    examples = [
        example
        for file, part in tables_of(path).items()
        for example in read_examples(read_table(file, columns.reading), columns, part)
    ]
    parts = {example.part for example in examples}
    if "validation" in parts and "test" not in parts:
        raise InputError(
            f"{path} has validation rows but no test rows. Mark some rows as test, or remove the "
            "split column to cross-validate."
        )
    examples = with_classes(str(path), examples)
    if repeats := len(examples) - len({(example.text, example.other) for example in examples}):
        say(f"{path}: {repeats} rows repeat an earlier row's text, which can flatter the scores.")
    return Dataset.of(examples, own=True)


def tables_of(path: Path) -> dict[Path, str | None]:
    """Each file of a task, and the part that its name gives all its rows."""
    if not path.is_dir():
        return {path: None}
    files = [file for file in sorted(path.iterdir()) if file.is_file()]
    parts = {part: [file for file in files if part_of_file(file) == part] for part in PARTS}
    if not (parts["train"] and parts["test"]):
        raise InputError(
            f"{path} has no {'test' if parts['train'] else 'train'} table. A task's folder needs "
            "files named train and test, and may have dev, as in train.csv or test.tsv.gz."
        )
    for rivals in parts.values():
        if len(rivals) > 1:
            names = " and ".join(file.name for file in rivals)
            raise InputError(f"{path} has both {names}. Keep only one of them there.")
    return {file: part for part, found in parts.items() for file in found}
