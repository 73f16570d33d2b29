"""The user's own labelled table as a classification task. Internal."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.eval.tasks.dataset import PARTS, Dataset, Example
from fakesent_tf.readers.delimited import LABEL_NAMES
from fakesent_tf.readers.sentences import tidy
from fakesent_tf.readers.tables import read_table
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say, warn

_PART_NAMES = dict.fromkeys(("dev", "val", "valid"), "validation") | {part: part for part in PARTS}


class Columns(NamedTuple):
    reading: ReadOptions = ReadOptions()
    label: str | None = None
    pair: str | None = None  # The second sentence's column, for a task on pairs.


def read_labelled(path: Path, columns: Columns) -> Dataset:
    table = read_table(path, columns.reading)
    columns.reading.warn_of_unused(table.name, table.format)
    filled = [name for name in table.columns if any(row.get(name) for row in table.sample)]
    if not filled:
        raise InputError(f"{path} has no rows. Give it a text and a label on each line.")
    text = table.text_column(columns.reading.text_column)
    pair = columns.pair and table.column(columns.pair, "--pair_column")
    split = next((name for name in table.columns if name.strip().casefold() == "split"), None)
    others = [name for name in filled if name not in (text, pair, split)]
    likely = [name for name in others if name.strip().casefold() in LABEL_NAMES] or others
    label = likely[0] if len(likely) == 1 else None
    if columns.label:
        label = table.column(columns.label, "--label_column")
    if label is None or label in (text, pair):
        raise InputError(
            f"Can't tell which column of {path} holds the labels. It has {table.columns}, and the "
            f"text is in {text!r}. "
            + ("Name one with --label_column." if others else "Add one, or check --delimiter.")
        )

    examples = []
    used = [name for name in (text, pair, label, split) if name]
    for number, row in table.rows:
        if not "".join(row.values()).strip():
            continue
        cells = {name: tidy(table.cell(row, name)) for name in used}
        for name in used:
            if not cells[name]:
                raise InputError(
                    f"{path}, line {number}: {name!r} is empty. Fill it in or remove the row."
                )
        part = _PART_NAMES.get(cells[split].casefold()) if split else "train"
        if part is None:
            raise InputError(
                f"{path}, line {number}: the split is {cells[split or '']!r}. "
                "Make it train, validation or test."
            )
        examples.append(Example(part, cells[label], cells[text], pair and cells[pair]))
    classes = _classes(path, {example.label for example in examples})
    examples = [example._replace(label=classes[example.label]) for example in examples]
    _check(path, label, examples)
    return Dataset.of(examples)


def _classes(path: Path, labels: set[str]) -> dict[str, str]:
    """The class of each label. Says which labels are merged, and which look alike but aren't."""
    classes = {label: _class(label) for label in labels}
    if merged := _groups(labels, _class):
        say(f"{path}: these labels are spellings of one value, and so one class: {merged}.")
    if alike := _groups(set(classes.values()), str.casefold):
        warn(
            f"{path}: these labels differ only in letter case, and stay apart: {alike}. "
            "If they mean the same, spell them alike."
        )
    return classes


def _groups(labels: set[str], key: Callable[[str], str]) -> str:
    """Lists the first few groups of labels that share a key."""
    groups = defaultdict(list)
    for label in sorted(labels):
        groups[key(label)].append(repr(label))
    return "; ".join([" and ".join(group) for group in groups.values() if len(group) > 1][:10])


def _class(label: str) -> str:
    """Spreadsheets turn "true" into "TRUE" and "1" into "1.0", often in only some rows."""
    if label.lower() in ("true", "false"):
        return label.lower()
    # Not "1.10" or "01", which may be codes that differ from "1.1" and "1".
    if re.fullmatch(r"-?(0|[1-9]\d{0,8})[.,]0{0,2}|-?\d(\.0*)?[eE]\+0\d|-?\d\.0+", label):
        return str(int(float(label.replace(",", "."))))
    return label


def _check(path: Path, label: str, examples: list[Example]) -> None:
    parts = {example.part for example in examples}
    counts = Counter(example.label for example in examples if example.part == "train")
    if "validation" in parts and "test" not in parts:
        raise InputError(
            f"{path} has validation rows but no test rows. Mark some rows as test, or remove the "
            "split column to cross-validate."
        )
    if len(counts) < 2 or len(counts) > counts.total() / 2:
        raise InputError(
            f"{path} has {len(counts)} different values of {label!r} in {counts.total()} training "
            "rows. A task needs at least two classes, with several rows each. Add rows, or name "
            "the right column with --label_column."
        )
    if rare := sorted({example.label for example in examples if counts[example.label] < 3}):
        say(f"{path}: these labels have under 3 training rows, too few to learn: {rare[:10]}.")
    if repeats := len(examples) - len({(example.text, example.other) for example in examples}):
        say(f"{path}: {repeats} rows repeat an earlier row's text, which can flatter the scores.")
