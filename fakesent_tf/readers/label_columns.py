"""Finds where a table keeps its labels, and reads the label of a row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from fakesent_tf.readers.headers import LABEL_NAMES
from fakesent_tf.readers.sentences import tidy
from fakesent_tf.readers.tables import Joined, Nested, Table
from fakesent_tf.support.errors import InputError

_FLAGS = {"true": True, "yes": True, "x": True, "false": False, "no": False, "": False}
_PREFIX = re.compile(rf"({'|'.join(LABEL_NAMES)})_|\w+\.", re.I)  # From pandas, or nested JSON.
_BOOKKEEPING = re.compile(r"_.*|id|project|annotation_id|annotator|lead_time|(cre|upd)ated_at")
_ANSWERS = ("accept", "reject", "ignore")
_ONE_LABEL = "A text takes one label."


class LabelColumns(NamedTuple):
    table: Table
    names: list[str]  # Several are one-hot: a column for each class.
    has_answers: bool = False  # Prodigy's verdicts on the labels.

    def read(self, line: int, row: dict[str, str]) -> tuple[str, str]:
        """The row's label or "", and the reason if the file says that it has none."""
        place = f"{self.table.name}, line {line}"
        answer = _word(row.get("answer", "")) if self.has_answers else ""
        if answer == "ignore" or (answer not in ("", "accept") and self.names != ["answer"]):
            return "", f"their 'answer' is {answer}"
        if len(self.names) > 1:
            label = self._hot_column(place, row)
            return label, "" if label else "none of the class columns has a 1"
        label = self._only_label(place, row)
        classes = self.table.class_names.get(self.names[0])
        if label == "-1" and classes:
            return "", "their label is -1, which isn't among the file's classes"
        if label and classes:
            if not label.isdecimal() or int(label) >= len(classes):
                raise InputError(f"{place}: {label} is not the number of a class. Correct it.")
            label = str(classes[int(label)])
        return _spelled(label), ""

    def _only_label(self, place: str, row: dict[str, str]) -> str:
        [name] = self.names
        if name not in row:  # As in Label Studio's {"choices": [...]}.
            name = next((inner for inner in row if inner.startswith(f"{name}.")), name)
        if not isinstance(cell := self.table.cell(row, name), Joined):
            return cell
        labels = list(dict.fromkeys(filter(str.strip, cell.items)))
        if len(labels) > 1:
            raise InputError(
                f"{place} has several labels: {labels[:5]}. {_ONE_LABEL} Keep only one."
            )
        return "".join(labels)

    def _hot_column(self, place: str, row: dict[str, str]) -> str:
        flags = {name: _flag(row.get(name, "")) for name in self.names}
        remedy = "name the right columns with --label_column, between commas."
        if odd := [name for name in flags if flags[name] is None]:
            raise InputError(f"{place}: {odd[0]!r} is not 0 or 1. Correct it, or {remedy}")
        if len(hot := [name for name in flags if flags[name]]) > 1:
            raise InputError(
                f"{place} has several labels: a 1 in each of {hot[:5]}. {_ONE_LABEL} "
                f"Keep only one, or {remedy}"
            )
        label, prefix = "".join(hot), _PREFIX.match(self.names[0])
        if prefix and all(name.startswith(prefix[0]) for name in self.names):
            label = label.removeprefix(prefix[0])
        return _spelled(label)


def find_labels(
    table: Table, wanted: str | None, text: str, taken: set[str | None]
) -> LabelColumns:
    """`wanted` is a column, or one-hot ones between commas. `taken` ones hold something else."""
    free = [name for name in table.columns if name != text and name not in taken]
    answers = [_word(row["answer"]) for row in table.sample if row.get("answer")]
    has_answers = "answer" in free and _mostly(each in _ANSWERS for each in answers)
    if wanted:
        listed = [wanted] if wanted in table.columns else wanted.split(",")
        names = [table.column(name, "--label_column") for name in listed]
        names = names if set(names) <= set(free) else []
    elif has_answers:  # With options to choose from, Prodigy keeps the chosen ones in "accept".
        names = (
            ["accept"] if "accept" in free else _guess(table, [n for n in free if n != "answer"])
        )
        names = names or ["answer"]
    else:
        names = _guess(table, free)
    if not names:
        remedy = "Add one, or check --delimiter."
        if any(row.get(name) for row in table.sample for name in free):
            remedy = "Name one with --label_column, or one-hot columns between commas."
        raise InputError(
            f"Can't tell which column of {table.name} holds the labels. It has {table.columns}, "
            f"and the text is in {text!r}. " + remedy
        )
    return LabelColumns(table, names, has_answers)


def refuse_label_studio(table: Table, wanted: str | None) -> None:
    nested = {"annotations", "completions"} & {*table.columns}
    has_data = any(name.startswith("data.") for name in table.columns)
    if nested and has_data and (wanted is None or wanted in nested):
        raise InputError(
            f"{table.name} is Label Studio's full export, whose labels are nested in its "
            "annotations. Export the project as JSON-MIN or CSV instead."
        )


def _guess(table: Table, free: list[str]) -> list[str]:
    """One column, or one-hot columns, or none if it isn't clear."""
    cells = {
        name: [row[name] for row in table.sample if row.get(name, "").strip()] for name in free
    }
    named = [name for name in free if name.strip().casefold() in LABEL_NAMES]
    named = named or [name for name in free if name in table.class_names]
    if named:
        likely = [name for name in named if cells[name]] or named
        return likely if len(likely) == 1 else []
    filled = [name for name in free if cells[name]]
    repeating = [name for name in filled if len(set(cells[name])) < len(cells[name])]
    repeating = [name for name in repeating if not _BOOKKEEPING.fullmatch(name)]
    flags = [name for name in filled if _mostly(_flag(cell) is not None for cell in cells[name])]
    rivals = [name for name in repeating if name not in flags and len(set(cells[name])) > 1]
    if len(flags) > 1 and not rivals:
        # A class's column may be empty so far. One with no name is padding.
        return [name for name in free if name in flags or not (cells[name] or name.isdecimal())]
    likely = repeating or filled
    if any(isinstance(cell, Nested) for row in table.sample for cell in row.values()):
        # The labels may be in there, so a column has to look like labels to be taken for them.
        likely = [name for name in repeating if len(set(cells[name])) > 1]
    return likely if len(likely) == 1 else []


def _flag(cell: str) -> bool | None:
    try:
        return {0.0: False, 1.0: True}.get(float(cell.replace(",", ".")))
    except ValueError:
        return _FLAGS.get(_word(cell))


def _word(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).lower().strip(" .")


def _mostly(truths: Iterable[bool]) -> bool:
    counts = Counter(truths)
    return counts[True] > 2 * counts[False]


def _spelled(label: str) -> str:
    """Runs of spaces stay, so that a label comes back as it was given."""
    return unicodedata.normalize("NFC", label).strip() if label.isprintable() else tidy(label)
