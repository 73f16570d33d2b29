"""A classifier's rows, from tables or from Python. They are held in memory."""

import itertools
from collections.abc import Iterable, Iterator

from fakesent_tf.classify.given_labels import Labels, as_examples
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.settings import RunOptions
from fakesent_tf.tables.labelled_files import labelled_files, listed, read_texts, warn_of_doubts
from fakesent_tf.tables.labels import (
    Columns,
    Example,
    class_key,
    is_multilabel,
    read_examples,
    with_one_spelling,
)
from fakesent_tf.tables.marks import Marked, ends_in_test
from fakesent_tf.tables.reading import read_corpus
from fakesent_tf.tables.records import read_table


def examples_of_files(
    config: RunOptions, name: str, paths: list[str], needs_labels: bool = True
) -> tuple[list[Example], str | None]:
    """Reads the rows that have a text, with those of --validation.

    Args:
        config: The run's settings.
        name: What messages call the corpus.
        paths: The files of `config.corpus`.
        needs_labels: Whether a table without labels is an error. If not, labels come only from
            --label_column or a column with a name such as `label`, and a line of text is a row.

    Returns:
        The rows, and the name of the first table's text column, or None if it has no name.
    """
    text_columns: list[str | None] = []
    rows = _with_validation(config, _read(config, paths, needs_labels, text_columns))
    return _with_text(with_one_spelling(name, rows)), next(filter(None, text_columns), None)


def read_files(
    config: RunOptions, paths: list[str], needs_labels: bool = True
) -> Iterator[Example]:
    """The training and validation rows of `paths`, which are the files of `config.corpus`."""
    return _read(config, paths, needs_labels, [])


def _read(
    config: RunOptions, paths: list[str], needs_labels: bool, text_columns: list[str | None]
) -> Iterator[Example]:
    """Adds the name of each table's text column to `text_columns`."""
    files = _without_tests(paths, labelled_files(paths, config.corpus, config))
    columns = Columns(
        config, config.label_column, separator=config.label_separator, needs_labels=needs_labels
    )
    if files[0].label is not None:
        yield from read_texts(files, columns)
        return
    tests = 0
    for file in files:
        table = read_table(file.path, config)
        if needs_labels and len(paths) > 1 and len(table.columns) == 1:  # Text beside a table
            part = file.part or "train"
            yield from (Example(part, "", text) for _, text in read_corpus([file.path], config))
            continue
        rows = list(read_examples(table, columns, file.part, gaps=True))
        if table.sample:
            text_columns.append(table.heading(table.text_column(config.text_column)))
        tests += sum(row.part == "test" for row in rows)
        yield from (row for row in rows if row.part != "test")
    if tests:
        say(f"{tests:,} rows are marked as test, and are left out. `eval` can score them.")


def _without_tests(paths: list[str], files: list[Marked]) -> list[Marked]:
    """Says what becomes of each file that isn't simply trained on."""
    if notes := sorted(set(paths) - {file.path for file in files}):
        say(f"Left out {listed(notes)}, which is no table.")
    if all(file.part in ("validation", "test") for file in files):
        raise InputError(
            f"There are no training rows in {listed(paths)}. Add a table to --corpus whose path "
            "doesn't mark it as validation or test."
        )
    warn_of_doubts(files)
    if tests := [file.path for file in files if file.part == "test"]:
        say(f"Marked as test, and left out for `eval` to score: {listed(tests)}.")
    elif all(file.label is None and ends_in_test(file.path) for file in files):
        warn(f"Only files named as test were given, so they are trained on: {listed(paths)}.")
    if held := [file.path for file in files if file.part == "validation"]:
        say(f"Marked as validation: {listed(held)}.")
    # A training table's own split column can still hold rows out.
    return [
        file._replace(part=None) if file.part == "train" else file
        for file in files
        if file.part != "test"
    ]


def examples_in_memory(
    config: RunOptions, lines: Iterable[str], labels: list[Labels] | None
) -> list[Example]:
    """Pairs a program's texts with their labels.

    Args:
        config: The run's settings.
        lines: The texts.
        labels: One entry for each text, or None if no text has a label.

    Returns:
        The rows that have a text, with those of --validation. Their labels are strings.
    """
    texts = list(lines)
    if labels is None:
        labels = [None] * len(texts)
    if len(texts) != len(labels):
        raise InputError(
            f"There are {len(texts):,} sentences and {len(labels):,} labels. Give one label for "
            "each sentence, and None where there is none."
        )
    rows, given = as_examples(texts, labels)
    rows = _with_validation(config, rows)
    by_key = {class_key(label): label for label in given}

    def as_given(label: str) -> str:  # A --validation file may spell 1 as 1.0.
        return label if label in given else by_key.get(class_key(label), label)

    rows = [
        row._replace(
            label=as_given(row.label), labels=row.labels and tuple(map(as_given, row.labels))
        )
        for row in rows
    ]
    return _with_text(rows)


def _with_validation(config: RunOptions, rows: Iterable[Example]) -> list[Example]:
    examples = list(itertools.islice(rows, config.max_sentences))
    if not config.validation:
        return examples
    if own := sum(row.part == "validation" for row in examples):
        warn(f"--validation takes the place of the corpus's own {own:,} validation rows.")
    table, multilabel = read_table(config.validation, config), is_multilabel(examples)
    columns = Columns(config, config.label_column, None, config.label_separator, multilabel)
    held = [row for row in read_examples(table, columns, "validation", True) if row.is_labelled]
    if not held:
        raise InputError(f"No row of {table.name} has a label. Name another --validation file.")
    return [row for row in examples if row.part != "validation"] + held


def _with_text(examples: list[Example]) -> list[Example]:
    if blank := sum(not row.text for row in examples):
        warn(f"{blank:,} row(s) have no text, and are left out.")
    return [row for row in examples if row.text]
