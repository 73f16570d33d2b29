"""A table's texts with their labels, for training and for evaluation alike."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.readers.delimited import LABEL_NAMES
from fakesent_tf.readers.sentences import tidy
from fakesent_tf.readers.tables import Table
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say, warn

PARTS = ("train", "validation", "test")
_PART_NAMES = dict.fromkeys(("dev", "val", "valid"), "validation") | {part: part for part in PARTS}
_PUNCTUATION = str.maketrans("", "", ".,;:!?'\"’“”")
_FOR_MISSING = ("na", "n/a", "#n/a", "nan", "null", "?", "-")


class Columns(NamedTuple):
    reading: ReadOptions = ReadOptions()
    label: str | None = None
    pair: str | None = None  # The second sentence's column, for a task on pairs.


class Example(NamedTuple):
    part: str
    label: str  # "" for none.
    text: str
    other: str | None = None  # The second sentence of a pair.


def part_of_file(path: str | Path) -> str | None:
    """For a name such as dev.tsv.gz."""
    return _PART_NAMES.get(Path(path).name.partition(".")[0].casefold())


def read_examples(
    table: Table, columns: Columns, part: str | None = None, gaps: bool = False
) -> Iterator[Example]:
    """`part` is that of all the rows. With `gaps`, a label or a text may be empty."""
    columns.reading.warn_of_unused(table.name, table.format, splits=False)
    if not any(any(row.values()) for row in table.sample):
        raise InputError(f"{table.name} has no rows. Give it a text and a label on each line.")
    text = table.text_column(columns.reading.text_column)
    pair = columns.pair and table.column(columns.pair, "--pair_column")
    split = next((name for name in table.columns if name.strip().casefold() == "split"), None)
    label = _label_column(table, columns.label, text, {pair, split})
    say(f"Reading {table.name}: {table.description}, column {text!r}, labels in {label!r}")
    used = [name for name in (text, pair, label, None if part else split) if name]
    for number, row in table.rows:
        if not "".join(row.values()).strip():
            continue
        cells = {name: tidy(table.cell(row, name)) for name in used}
        if not gaps and (empty := [name for name in used if not cells[name]]):
            raise InputError(
                f"{table.name}, line {number}: {empty[0]!r} is empty. Fill it in or remove the row."
            )
        named = part or (split and cells[split]) or ("" if split and cells[label] else "train")
        if named.casefold() not in _PART_NAMES:
            raise InputError(
                f"{table.name}, line {number}: the split is {named!r}. "
                "Make it train, validation or test."
            )
        yield Example(
            _PART_NAMES[named.casefold()], cells[label], cells[text], pair and cells[pair]
        )


def _label_column(table: Table, wanted: str | None, text: str, taken: set[str | None]) -> str:
    def cells(name: str) -> list[str]:
        return [row[name] for row in table.sample if row.get(name, "").strip()]

    free = [name for name in table.columns if name != text and name not in taken]
    named = [name for name in free if name.strip().casefold() in LABEL_NAMES]
    filled = list(filter(cells, free))
    repeating = [name for name in filled if len(set(cells(name))) < len(cells(name))]
    likely = [name for name in named if name in filled] or named or repeating or filled
    if wanted:
        likely = [name for name in [table.column(wanted, "--label_column")] if name in free]
    if len(likely) != 1:
        raise InputError(
            f"Can't tell which column of {table.name} holds the labels. It has {table.columns}, "
            f"and the text is in {text!r}. "
            + ("Name one with --label_column." if filled else "Add one, or check --delimiter.")
        )
    return likely[0]


def with_classes(name: str, examples: list[Example]) -> list[Example]:
    """Spells each class one way, and checks that the training rows can teach them."""
    spellings = Counter(example.label for example in examples if example.label)
    commonest = {class_key(label): label for label, _ in reversed(spellings.most_common())}
    if merged := _groups(spellings, class_key):
        say(f"{name}: these labels are spellings of one value, and so one class: {merged}.")
    if alike := _groups(commonest.values(), str.casefold):
        warn(
            f"{name}: these labels differ only in letter case, and stay apart: {alike}. "
            "If they mean the same, spell them alike."
        )
    if odd := [label for label in spellings if label.casefold() in _FOR_MISSING]:
        warn(f"{name}: {odd[0]!r} counts as a class. If it means no label, empty those cells.")
    classes = {label: commonest[class_key(label)] for label in spellings} | {"": ""}
    examples = [example._replace(label=classes[example.label]) for example in examples]
    counts = Counter(row.label for row in examples if row.part == "train" and row.label)
    if len(counts) < 2 or len(counts) > counts.total() / 2:
        raise InputError(
            f"{name} has {len(counts):,} different values in {counts.total():,} labelled training "
            f"rows{', as an id would' * (len(counts) > 1)}. A task needs at least two classes, "
            "with several rows each. Add rows, or name the right column with --label_column."
        )
    if rare := sorted(label for label in commonest.values() if counts[label] < 3):
        say(f"{name}: these labels have under 3 training rows, too few to learn: {rare[:10]}.")
    return examples


def class_key(label: str) -> str:
    """Spreadsheets turn "true" into "TRUE" and "1" into "1.0", often in only some rows."""
    if label.lower() in ("true", "false"):
        return label.lower()
    # Not "1.10" or "01", which may be codes that differ from "1.1" and "1".
    if re.fullmatch(r"-?(0|[1-9]\d{0,8})[.,]0{0,2}|-?\d(\.0*)?[eE]\+0\d|-?\d\.0+", label):
        return str(int(float(label.replace(",", "."))))
    return label


def text_key(text: str) -> str:
    """Texts that differ only in case, spacing or punctuation count as one."""
    return "".join(text.casefold().translate(_PUNCTUATION).split()) or text


def text_hashes(texts: Iterable[str]) -> np.ndarray:
    """uint64 [texts], by which a model knows its training rows without holding them."""
    digests = (hashlib.blake2b(text_key(text).encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")


def _groups(labels: Iterable[str], key: Callable[[str], str]) -> str:
    """Lists the first few groups of labels that share a key."""
    groups = defaultdict(list)
    for label in sorted(labels):
        groups[key(label)].append(repr(label))
    return "; ".join([" and ".join(group) for group in groups.values() if len(group) > 1][:10])
