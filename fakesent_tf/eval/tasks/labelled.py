"""The user's own labelled table as a classification task. Internal."""

import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.eval.tasks.dataset import PARTS, Dataset, Example
from fakesent_tf.readers.tables import read_table
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say

_LABEL_NAMES = ("label", "labels", "class", "category", "target", "sentiment", "intent")
_PART_NAMES = dict.fromkeys(("dev", "val", "valid"), "validation") | {part: part for part in PARTS}


class Columns(NamedTuple):
    reading: ReadOptions = ReadOptions()
    label: str | None = None
    pair: str | None = None  # The second sentence's column, for a task on pairs.


def read_labelled(path: Path, columns: Columns) -> Dataset:
    table = read_table(path, columns.reading)
    filled = [name for name in table.columns if any(row.get(name) for row in table.sample)]
    if not filled:
        raise InputError(f"{path} has no rows. Give it a text and a label on each line.")
    text = table.text_column(columns.reading.text_column)
    names = {name.strip().casefold(): name for name in table.columns}

    def find(wanted: str | None, flag: str) -> str | None:
        if wanted is not None and wanted.strip().casefold() not in names:
            raise InputError(
                f"{path} has no column {wanted!r}. Set --{flag} to one of {table.columns}."
            )
        return wanted and names[wanted.strip().casefold()]

    pair, split = find(columns.pair, "pair_column"), names.get("split")
    others = [name for name in filled if name not in (text, pair, split)]
    likely = [name for name in others if name.strip().casefold() in _LABEL_NAMES] or others
    label = find(columns.label, "label_column") or (likely[0] if len(likely) == 1 else None)
    if label is None or label in (text, pair):
        raise InputError(
            f"Can't tell which column of {path} holds the labels. It has {table.columns}, and the "
            f"text is in {text!r}. "
            + ("Name one with --label_column." if others else "Add one, or check --delimiter.")
        )

    examples = []
    for number, cells in table.rows:
        cells = {name: " ".join(value.split()) for name, value in cells.items()}
        if not any(cells.values()):
            continue
        for name in filter(None, (text, pair, label, split)):
            if not cells.get(name):
                raise InputError(
                    f"{path}, line {number}: {name!r} is empty. Fill it in or remove the row."
                )
        part = _PART_NAMES.get(cells[split].casefold()) if split else "train"
        if part is None:
            raise InputError(
                f"{path}, line {number}: the split is {cells[split or '']!r}. "
                "Make it train, validation or test."
            )
        examples.append(Example(part, _class(cells[label]), cells[text], pair and cells[pair]))
    _check(path, label, examples)
    return Dataset.of(examples)


def _class(label: str) -> str:
    """Spreadsheets turn "true" into "TRUE" and "1" into "1.0", often in only some rows."""
    label = unicodedata.normalize("NFKC", label).casefold()
    # Not "1.10" or "01", which may be codes that differ from "1.1" and "1".
    if re.fullmatch(r"-?\d{1,9}\.0*|-?\d(\.0*)?e\+0\d", label):
        return str(int(float(label)))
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
