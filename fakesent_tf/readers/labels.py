"""A table's texts with their labels, for training and for evaluation alike."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.readers.label_columns import find_labels, refuse_label_studio
from fakesent_tf.readers.marks import part_named
from fakesent_tf.readers.sentences import tidy
from fakesent_tf.readers.tables import Table
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say, warn

_SPLIT_COLUMN = re.compile(
    "(data.?)?(set|split|type)s?|subset|partition|part|fold|phase|usage", re.I
)
_PUNCTUATION = str.maketrans("", "", ".,;:!?'\"’“”")
# Not "1.10" or "01", which may be codes that differ from "1.1" and "1".
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,8})([.,]0{0,2})?|-?\d(\.0*)?[eE]\+0\d|-?\d\.0+")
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


def read_examples(
    table: Table, columns: Columns, part: str | None = None, gaps: bool = False
) -> Iterator[Example]:
    """`part` is that of all the rows. With `gaps`, a label or a text may be empty."""
    columns.reading.warn_of_unused(table.name, table.format, splits=False)
    if not any(any(row.values()) for row in table.sample):
        raise InputError(f"{table.name} has no rows. Give it a text and a label on each line.")
    refuse_label_studio(table, columns.label)
    text = table.text_column(columns.reading.text_column)
    pair = columns.pair and table.column(columns.pair, "--pair_column")
    split = _split_column(table, columns.label)
    labels = find_labels(table, columns.label, text, {pair, split})
    found = ", ".join(map(repr, labels.names))
    say(f"Reading {table.name}: {table.description}, column {text!r}, labels in {found}")
    used = [name for name in (text, pair, None if part else split) if name]
    unlabelled: Counter[str] = Counter()
    for number, row in table.rows:
        if not "".join(row.values()).strip():
            continue
        label, reason = labels.read(number, row)
        if reason:
            unlabelled[reason] += 1
            if not gaps:
                continue
        cells = {name: tidy(table.cell(row, name)) for name in used} | {labels.names[0]: label}
        if not gaps and (empty := [name for name in cells if not cells[name]]):
            raise InputError(
                f"{table.name}, line {number}: {empty[0]!r} is empty. Fill it in or remove the row."
            )
        named = part or (split and cells[split]) or ("" if split and label else "train")
        if not (its_part := part_named(named)):
            raise InputError(
                f"{table.name}, line {number}: the split is {named!r}. "
                "Make it train, validation or test."
            )
        yield Example(its_part, label, cells[text], pair and cells[pair])
    for reason, count in unlabelled.items():
        fate = "count as unlabelled" if gaps else "are left out"
        warn(f"{table.name}: {count:,} row(s) {fate}, since {reason}.")


def _split_column(table: Table, label_column: str | None) -> str | None:
    """One called split, or one with a name of that kind that holds only the names of splits."""
    for name in table.columns:
        if name.strip().casefold() == "split":
            return name
    for name in filter(_SPLIT_COLUMN.fullmatch, table.columns):
        values = {row.get(name, "").strip() for row in table.sample} - {""}
        if (
            values
            and all(map(part_named, values))
            and name != label_column
            and len(table.columns) > 2
        ):
            return name
    return None


def with_one_spelling(name: str, examples: list[Example]) -> list[Example]:
    """Undoes what spreadsheets and typing do to a label in only some rows."""
    spellings = Counter(example.label for example in examples)
    chosen = {class_key(label): label for label, _ in reversed(spellings.most_common())}
    if merged := _groups(spellings, class_key):
        say(f"{name}: these labels are spellings of one value, and so one class: {merged}.")
    # Once 1 stands beside 1.0, no whole number keeps a ".0".
    if _groups(filter(_WHOLE.fullmatch, spellings), class_key):
        chosen |= {key: key for key in chosen if _WHOLE.fullmatch(key)}
    classes = {label: chosen[class_key(label)] for label in spellings}
    return [example._replace(label=classes[example.label]) for example in examples]


def check_classes(name: str, examples: list[Example]) -> None:
    """Checks that the training rows can teach the classes."""
    labels = {example.label for example in examples} - {""}
    if alike := _groups(labels, lambda label: tidy(label).casefold()):
        warn(
            f"{name}: these labels differ only in letter case or spacing, and stay apart: {alike}. "
            "If they mean the same, spell them alike."
        )
    odd = sorted(label for label in labels if label.casefold() in _FOR_MISSING)
    keys = {*map(class_key, labels)}
    if {"-1", "0", "1", "2"} <= keys and "-2" not in keys:  # Not a scale such as -1, 0, 1.
        odd.append("-1")
    if odd:
        warn(f"{name}: {odd[0]!r} counts as a class. If it means no label, empty those cells.")
    counts = Counter(row.label for row in examples if row.part == "train" and row.label)
    if not counts:
        raise InputError(
            f"No training row of {name} has a label. A task needs at least two classes, in a "
            "table's column, in fastText's __label__ lines, or as a folder of texts for each."
        )
    if len(counts) < 2 or len(counts) > counts.total() / 2:
        like_ids = ", as an id would" if len(counts) > 1 else ""
        raise InputError(
            f"{name} has {len(counts):,} different values in {counts.total():,} labelled training "
            f"rows{like_ids}. A task needs at least two classes, with several rows each. "
            "Add rows, or name the right column with --label_column."
        )
    if rare := sorted(label for label in labels if counts[label] < 3):
        say(f"{name}: these labels have under 3 training rows, too few to learn: {rare[:10]}.")


def class_key(label: str) -> str:
    """Spreadsheets turn "true" into "TRUE" and "1" into "1.0", often in only some rows."""
    label = tidy(label)
    if label.lower() in ("true", "false"):
        return label.lower()
    return str(int(float(label.replace(",", ".")))) if _WHOLE.fullmatch(label) else label


def sorted_classes(labels: Iterable[str]) -> list[str]:
    """Numbers go by their value, so that 2 comes before 10."""
    labels = sorted(labels)
    if all(re.fullmatch(r"-?\d+(\.\d+)?(e[-+]\d+)?", label) for label in labels):
        labels.sort(key=float)
    return labels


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
