"""Labelled files together: tables that may be splits, or a folder of texts for each class."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.labels import Columns, Example
from fakesent_tf.tables.marks import Marked, mark_tables, mark_texts
from fakesent_tf.tables.reading import is_about_data, is_markdown
from fakesent_tf.tables.records import read_table, suffix_format
from fakesent_tf.tables.sentences import tidy
from fakesent_tf.tables.streams import Lines, open_bytes


def labelled_files(
    paths: Sequence[str], named: Sequence[str], options: ReadOptions
) -> list[Marked]:
    """The `paths` that hold rows, with their splits and classes. `named` is what the user typed."""
    if len(paths) < 2:
        return [*map(Marked, paths)]
    paths = [path for path in paths if not is_about_data(path)]
    if paths and all(suffix_format(path) in (None, "text") for path in paths):
        texts = mark_texts(paths, named)
        firsts = {text.label: text.path for text in reversed(texts)}
        has_classes = len(firsts.keys() - {""}) > 1
        if has_classes and not any(_is_table(path, options) for path in firsts.values()):
            return [text for text in texts if text.label or not is_markdown(text.path)]
    paths = [path for path in paths if not is_markdown(path)]
    return mark_tables(paths, named) if paths else []


def _is_table(path: str, options: ReadOptions) -> bool:
    try:
        table = read_table(path, options)
    except InputError:  # Such as markup, which is fine in a text.
        return False
    return len(table.columns) > 1 and len(table.sample) > 2


def warn_of_doubts(files: Iterable[Marked]) -> None:
    for doubt in [*dict.fromkeys(file.doubt for file in files if file.doubt)][:5]:
        warn(doubt)


def listed(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - 3:,} more" if len(paths) > 3 else ""
    return ", ".join(paths[:3]) + more


def read_texts(files: Sequence[Marked], columns: Columns) -> Iterator[Example]:
    """Each file is one text, whose label is the name of its folder."""
    if columns.label or columns.pair:
        raise SettingsError(
            f"{Path(files[0].path).parent} is a class's folder of texts, which have no columns. "
            "Leave out --label_column and --pair_column."
        )
    classes = sorted({file.label for file in files if file.label})
    say(f"Reading {len(files):,} files, each as one text, labelled by folder: {listed(classes)}")
    for file in files:
        with open_bytes(file.path) as (name, stream):
            lines = Lines(name, stream, columns.reading.encoding)
            text = tidy(" ".join(line for _, line in lines.numbered))
        yield Example(file.part or "train", tidy(file.label or ""), text)
