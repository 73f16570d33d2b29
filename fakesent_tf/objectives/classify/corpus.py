"""A classifier's rows, from tables or from Python. They are held in memory."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from fakesent_tf.config.settings import Config, ReadOptions
from fakesent_tf.objectives.classify.split import Labelled, divide
from fakesent_tf.readers.labels import Columns, Example, part_of_file, read_examples, with_classes
from fakesent_tf.readers.reading import corpus_files, is_markdown, read_corpus
from fakesent_tf.readers.sentences import tidy
from fakesent_tf.readers.tables import read_table
from fakesent_tf.support.arrays import is_missing
from fakesent_tf.support.errors import InputError, SettingsError
from fakesent_tf.support.messages import say, warn

_ENOUGH_EXAMPLES, _MOST_EPOCHS = 12_000, 16

Label = str | int | bool | None


def epochs_for(rows: int) -> int:
    """A small table needs more passes than a large one, which would overfit in them."""
    return min(_MOST_EPOCHS, _ENOUGH_EXAMPLES // rows)


def labels_of_files(config: Config, name: str, paths: list[str]) -> Labelled:
    return _divided(config, name, read_files(config, config.label_column, paths))


def table_files(corpus: Sequence[str]) -> list[str]:
    if not corpus:
        raise SettingsError("A classifier needs --corpus, a table of texts and their labels.")
    return corpus_files(corpus)


def read_files(
    config: ReadOptions, label_column: str | None, paths: list[str]
) -> Iterator[Example]:
    """Beside a table, a file with only text is unlabelled, and dev or test in a name counts."""
    columns, several = Columns(config, label_column), len(paths) > 1
    for path in paths:
        table = read_table(path, config)
        if several and is_markdown(path):
            say(f"Left out {path}, which is no table.")
        elif several and len(table.columns) == 1:
            yield from (Example("train", "", text) for _, text in read_corpus([path], config))
        else:
            part = part_of_file(path) if several else None
            yield from read_examples(table, columns, None if part == "train" else part, gaps=True)


def label_values(labels: Iterable[Any]) -> list[Label]:
    """As JSON can hold them. pandas makes floats of whole numbers once any is missing."""
    if isinstance(labels, str | bytes) or hasattr(labels, "columns"):
        raise SettingsError(
            "labels= takes a label for each sentence, such as one column of a table."
        )

    def plain(label: Any) -> Label:
        if isinstance(label, list | tuple | set | dict) or np.ndim(label):
            raise SettingsError(f"Each sentence takes one label. Received: {label!r:.60}.")
        label = label.item() if hasattr(label, "item") else label
        if is_missing(label):
            return None
        if isinstance(label, numbers.Real) and float(label).is_integer():
            return label if isinstance(label, int) else int(float(label))
        return (
            tidy(label.decode(errors="replace") if isinstance(label, bytes) else str(label)) or None
        )

    return [*map(plain, labels.numpy() if hasattr(labels, "numpy") else labels)]


def labels_in_memory(config: Config, lines: Iterable[str], labels: list[Label]) -> Labelled:
    if len(texts := list(lines)) != len(labels):
        raise InputError(
            f"There are {len(texts):,} sentences and {len(labels):,} labels. Give one label for "
            "each sentence, and None where there is none."
        )
    spelled = ["" if label is None else str(label) for label in labels]
    rows = _divided(config, "labels=", map(Example, itertools.repeat("train"), spelled, texts))
    given = dict(zip(spelled, labels, strict=True))
    if len({type(label) for label in labels} - {type(None)}) > 1:
        return rows
    return rows._replace(classes=[given.get(label, label) for label in rows.classes])


def _divided(config: Config, name: str, rows: Iterable[Example]) -> Labelled:
    examples = list(itertools.islice(rows, config.max_sentences))
    if config.validation:
        if own := sum(row.part == "validation" for row in examples):
            warn(f"--validation takes the place of the corpus's own {own:,} validation rows.")
        columns, table = Columns(config, config.label_column), read_table(config.validation, config)
        held = [row for row in read_examples(table, columns, "validation", True) if row.label]
        if not held:
            raise InputError(f"No row of {table.name} has a label. Name another --validation file.")
        examples = [row for row in examples if row.part != "validation"] + held
    if blank := sum(not row.text for row in examples):
        warn(f"{blank:,} row(s) have no text, and are left out.")
    return divide(with_classes(name, [row for row in examples if row.text]), config.seed)
