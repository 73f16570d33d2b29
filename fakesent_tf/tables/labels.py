"""A table's texts with their labels, for training and for evaluation alike."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.label_columns import LabelColumns, find_labels
from fakesent_tf.tables.label_lists import NO_SEPARATOR, check_not_joined
from fakesent_tf.tables.marks import part_named
from fakesent_tf.tables.records import Table
from fakesent_tf.tables.sentences import tidy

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
    separator: str | None = None  # What stands between the labels in a cell.
    multilabel: bool = False  # Known from elsewhere, even if no row here has several labels.
    needs_labels: bool = True  # If not, only a column that is named as labels is read as them.


class Example(NamedTuple):
    part: str
    label: str  # "" for none, and in a multi-label table.
    text: str
    other: str | None = None  # The second sentence of a pair.
    labels: tuple[str, ...] | None = None  # Set for a labelled row of a multi-label table.

    @property
    def is_labelled(self) -> bool:
        return bool(self.label) or self.labels is not None

    @property
    def all_labels(self) -> tuple[str, ...]:
        """Its labels, whether or not its table is multi-label."""
        return self.labels or ((self.label,) if self.label else ())


class _Row(NamedTuple):
    line: int
    cells: dict[str, str]
    labels: tuple[str, ...] | None
    reason: str  # Why it is unlabelled, if the file says so.


def read_examples(
    table: Table, columns: Columns, part: str | None = None, gaps: bool = False
) -> Iterator[Example]:
    """Reads the filled rows. `part` is their split, and `gaps` allows empty labels and texts."""
    text, pair, split, found = _find_columns(table, columns, None if columns.needs_labels else ())
    used = [name for name in (text, pair, None if part else split) if name]
    rows = [
        _Row(line, {name: tidy(table.cell(row, name)) for name in used}, *found.read(line, row))
        for line, row in table.filled_rows()
    ]
    rows, multilabel = _of_one_kind(rows, found, columns, gaps)
    for line, cells, labels, reason in rows:
        if reason and not gaps:
            continue
        empty = [name for name in cells if not cells[name]]
        empty += found.names[:1] if labels is None else []
        if empty and not gaps:
            none = ", with [] if no label applies," if multilabel and labels is None else ""
            raise InputError(
                f"{table.name}, line {line}: {empty[0]!r} is empty. "
                f"Fill it in{none} or remove the row."
            )
        named = part or (split and cells[split])
        named = named or ("" if split and labels is not None else "train")
        if not (its_part := part_named(named)):
            raise InputError(
                f"{table.name}, line {line}: the split is {named!r}. "
                "Make it train, validation or test."
            )
        yield _example(its_part, labels, multilabel, cells[text], pair and cells[pair])


def every_example(table: Table, columns: Columns, classes: Collection[object]) -> list[Example]:
    """Reads every row, blank or not, for a model with these `classes`. Labels are optional."""
    known = {spelling for each in classes for spelling in (str(each), f"{each}.0")}
    text, _, _, found = _find_columns(table, columns, known)
    rows = [
        _Row(line, {text: tidy(table.cell(row, text))}, *found.read(line, row))
        for line, row in table.rows
    ]
    rows, multilabel = _of_one_kind(rows, found, columns, True, known)
    examples = [_example("train", row.labels, multilabel, row.cells[text]) for row in rows]
    return with_one_spelling(table.name, examples)


def _example(
    part: str, labels: tuple[str, ...] | None, multilabel: bool, text: str, other: str | None = None
) -> Example:
    if multilabel:
        return Example(part, "", text, other, labels)
    return Example(part, labels[0] if labels else "", text, other)


def _find_columns(
    table: Table, columns: Columns, known: Collection[str] | None = None
) -> tuple[str, str | None, str | None, LabelColumns]:
    """The columns of the text, the pair's second text, the split and the labels."""
    columns.reading.warn_of_unused(table.name, table.format, splits=False)
    if not any(any(row.values()) for row in table.sample):
        raise InputError(f"{table.name} has no rows. Give it a text and a label on each line.")
    if not columns.label and "annotations" in table.columns and "data.text" in table.columns:
        raise InputError(f"{table.name} is Label Studio's full export. Export JSON-MIN or CSV.")
    text = table.text_column(columns.reading.text_column)
    pair = columns.pair and table.column(columns.pair, "--pair_column")
    split = _split_column(table, columns.label)
    separator = NO_SEPARATOR if columns.separator == "" else columns.separator
    found = find_labels(table, columns.label, text, {pair, split}, separator, known)
    where = f"labels in {', '.join(map(repr, found.names))}" if found.names else "no labels"
    if found.are_vectors:
        where += ", as lists of 0 and 1 whose places number the classes from 0"
    say(f"Reading {table.name}: {table.description}, column {text!r}, {where}")
    return text, pair, split, found


def _of_one_kind(
    rows: list[_Row], found: LabelColumns, columns: Columns, gaps: bool, known: Collection[str] = ()
) -> tuple[list[_Row], bool]:
    """The rows, and whether they are multi-label. If not, an empty list becomes unlabelled."""
    if not found.names:
        return rows, columns.multilabel
    name = found.table.name
    several = sum(len(row.labels or ()) > 1 for row in rows)
    is_split = found.separator not in (None, NO_SEPARATOR)
    multilabel = bool(several) or is_split or columns.multilabel
    if found.separator is None and not found.are_flags:
        labels = {label for row in rows for label in row.labels or ()}
        if not several and not labels.issubset(known):
            check_not_joined(name, labels)
    if multilabel:
        none = sum(row.labels == () for row in rows)
        rest = f", and {none:,} have none, which means that none applies" if none else ""
        say(f"{name}: {several:,} row(s) have several labels{rest}.")
    else:
        zeros = "none of the class columns has a 1" if found.are_flags else ""
        rows = [
            row._replace(labels=None, reason=zeros) if row.labels == () else row for row in rows
        ]
    reasons = Counter(row.reason for row in rows if row.reason)
    blank = sum(row.labels is None and not row.reason for row in rows)
    if multilabel and gaps and blank and not known:
        reasons["their labels are blank. Write [] where no label applies"] = blank
    for reason, count in reasons.items():
        fate = "count as unlabelled" if gaps else "are left out"
        warn(f"{name}: {count:,} row(s) {fate}, since {reason}.")
    if is_split and not several and not known:
        warn(f"{name}: no cell has {found.separator!r} between labels. Check --label_separator.")
    return rows, multilabel


def _split_column(table: Table, label_column: str | None) -> str | None:
    """One called split, or one with a name of that kind that holds only the names of splits."""
    for name in table.columns:
        if name.strip().casefold() == "split":
            return name
    for name in filter(_SPLIT_COLUMN.fullmatch, table.columns):
        values = table.sampled(name)
        holds_splits = values and all(part_named(value.strip()) for value in values)
        if holds_splits and name != label_column and len(table.columns) > 2:
            return name
    return None


def with_one_spelling(name: str, examples: list[Example]) -> list[Example]:
    """Undoes what spreadsheets and typing do to a label in only some rows.

    If any of the examples is multi-label, as one of several files may be, all become so.
    """
    spellings = Counter(label for example in examples for label in example.all_labels)
    chosen = {class_key(label): label for label, _ in reversed(spellings.most_common())}
    if merged := _groups(spellings, class_key):
        say(f"{name}: these labels are spellings of one value, and so one class: {merged}.")
    # Once 1 stands beside 1.0, no whole number keeps a ".0".
    if _groups(filter(_WHOLE.fullmatch, spellings), class_key):
        chosen |= {key: key for key in chosen if _WHOLE.fullmatch(key)}
    classes = {label: chosen[class_key(label)] for label in spellings}
    if not is_multilabel(examples):
        return [example._replace(label=classes.get(example.label, "")) for example in examples]
    return [
        row._replace(label="", labels=tuple(dict.fromkeys(classes[x] for x in row.all_labels)))
        if row.is_labelled
        else row
        for row in examples
    ]


def is_multilabel(examples: Iterable[Example]) -> bool:
    return any(example.labels is not None for example in examples)


def check_classes(name: str, examples: list[Example]) -> None:
    """Checks that the training rows can teach the classes."""
    labels = {label for example in examples for label in example.all_labels}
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
        remedy = "write [] there" if is_multilabel(examples) else "empty those cells"
        warn(f"{name}: {odd[0]!r} counts as a class. If it means no label, {remedy}.")
    training = [row for row in examples if row.part == "train" and row.is_labelled]
    counts = Counter(label for row in training for label in row.all_labels)
    if not counts:
        raise InputError(
            f"No training row of {name} has a label. A task needs at least two classes, in a "
            "table's column, in fastText's __label__ lines, or as a folder of texts for each."
        )
    if len(counts) < 2 or len(counts) > counts.total() / 2:
        like_ids = ", as an id would" if len(counts) > 1 else ""
        raise InputError(
            f"{name} has {len(counts):,} different values in {len(training):,} labelled training "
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
