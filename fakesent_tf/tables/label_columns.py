"""Finds where a table keeps its labels, and reads the labels of a row."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.tables.headers import LABEL_NAMES
from fakesent_tf.tables.label_lists import listed_labels
from fakesent_tf.tables.records import Nested, Table, columns_of
from fakesent_tf.tables.sentences import tidy

_FLAGS = {"true": True, "yes": True, "x": True, "false": False, "no": False, "": False}
_PREFIX = re.compile(rf"({'|'.join(LABEL_NAMES)})_|\w+\.", re.I)  # From pandas, or nested JSON.
_BOOKKEEPING = re.compile(r"_.*|id|project|annotation_id|annotator|lead_time|(cre|upd)ated_at")
_ANSWERS = ("accept", "reject", "ignore")
_LIST_NAMES = ("tags", "topics", "categories", "classes", "intents", "cats")


class LabelColumns(NamedTuple):
    table: Table
    names: list[str]
    separator: str | None = None
    has_answers: bool = False  # Whether Prodigy's `answer` accepts or rejects each label.
    are_flags: bool = False  # A column of 0 and 1 for each class.
    are_vectors: bool = False  # A list of 0 and 1, whose places number the classes.

    def read(self, line: int, row: dict[str, str]) -> tuple[tuple[str, ...] | None, str]:
        """The row's labels, or None if it is unlabelled, with the reason if the file gives one."""
        place = f"{self.table.name}, line {line}"
        answer = _word(row.get("answer", "")) if self.has_answers else ""
        if answer == "ignore" or (answer not in ("", "accept") and self.names != ["answer"]):
            return None, f"their 'answer' is {answer}"
        if self.are_flags:
            if not any(row.get(name, "").strip() for name in self.names):
                return None, "all their class columns are blank, not 0"
            return _distinct(self._hot_columns(place, row)), ""
        lists = {name: self._listed(row, name) for name in self.names}
        if all(items is None for items in lists.values()):
            return None, ""
        labels = []
        for name, items in lists.items():
            classes = self.table.class_names.get(name)
            if classes and items == ["-1"]:
                return None, "their label is -1, which isn't among the file's classes"
            if items and self.are_vectors:
                items = _hot_places(place, items)
            labels += [_class_name(place, item, classes) for item in items or ()]
        return _distinct(labels), ""

    def _listed(self, row: dict[str, str], name: str) -> list[str] | None:
        if name not in row:  # As in Label Studio's {"choices": [...]}.
            name = next((inner for inner in row if inner.startswith(f"{name}.")), name)
        return listed_labels(self.table.cell(row, name), self.separator)

    def _hot_columns(self, place: str, row: dict[str, str]) -> list[str]:
        flags = {name: _flag(row.get(name, "")) for name in self.names}
        if odd := [name for name in flags if flags[name] is None]:
            raise InputError(
                f"{place}: {odd[0]!r} is not 0 or 1. Correct it, or name the right columns with "
                "--label_column, between commas."
            )
        hot, prefix = [name for name in flags if flags[name]], _PREFIX.match(self.names[0])
        if prefix and all(name.startswith(prefix[0]) for name in self.names):
            return [name.removeprefix(prefix[0]) for name in hot]
        return hot


def _hot_places(place: str, items: list[str]) -> list[str]:
    if odd := [item for item in items if _flag(item) is None]:
        raise InputError(f"{place}: {odd[0]!r} is not 0 or 1, as in the lists above. Correct it.")
    return [str(number) for number, item in enumerate(items) if _flag(item)]


def _class_name(place: str, label: str, classes: list[str] | None) -> str:
    if not classes:
        return label
    if not label.isdecimal() or int(label) >= len(classes):
        raise InputError(f"{place}: {label} is not the number of a class. Correct it.")
    return str(classes[int(label)])


def _distinct(labels: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(_spelled, labels))))


def find_labels(
    table: Table,
    wanted: str | None,
    text: str,
    taken: set[str | None],
    separator: str | None = None,
    known: Collection[str] | None = None,
) -> LabelColumns:
    """`wanted` is a column, or several between commas. `taken` ones hold something else.

    With the `known` classes of a model, a table in which they don't occur needs no labels.
    """
    taken = {*columns_of(text), *taken}
    free = [name for name in table.columns if name not in taken]
    answers = map(_word, table.sampled("answer"))
    has_answers = "answer" in free and _mostly(each in _ANSWERS for each in answers)
    own = table.without_results(free)
    if wanted:
        names = table.listed_columns(wanted, "--label_column")
        names = names if set(names) <= set(free) else []
    elif has_answers:  # With options to choose from, Prodigy keeps the chosen ones in "accept".
        others = [name for name in free if name != "answer"]
        names = ["accept"] if "accept" in free else _guess(table, others) or ["answer"]
    elif known is None:
        names = _guess(table, own or free)
    elif likely := [name for name in own if _may_hold(table, name, known)]:
        names = likely if len(likely) == 1 else _guess(table, likely)
    else:
        return LabelColumns(table, [])
    if not names:
        remedy = "Add one, or check --format and --delimiter."
        if any(map(table.sampled, free)):
            remedy = "Name one with --label_column, or columns of 0 and 1 between commas."
        raise InputError(
            f"Can't tell which column of {table.name} holds the labels. It has {table.columns}, "
            f"and the text is in {text!r}. " + remedy
        )
    found = LabelColumns(table, names, separator, has_answers)
    if len(names) > 1:  # They hold flags, unless each clearly holds a label, as tag1 and tag2 do.
        filled = list(filter(table.sampled, names))
        are_flags = not filled or any(_holds_flags(table, name) for name in filled)
        return found._replace(are_flags=are_flags)
    lists = [items for row in table.sample if (items := found._listed(row, names[0]))]
    lengths = {*map(len, lists)}
    is_even = len(lengths) == 1 and lengths != {1}
    are_vectors = is_even and all(_flag(item) is not None for items in lists for item in items)
    return found._replace(are_vectors=are_vectors)


def _may_hold(table: Table, name: str, known: Collection[str]) -> bool:
    """Whether a column has the name of labels, or of a known class, or holds known classes."""
    if name.strip().casefold() in LABEL_NAMES or name in table.class_names:
        return True
    if (name in known or _PREFIX.sub("", name, 1) in known) and _holds_flags(table, name):
        return True
    cells = filter(None, (listed_labels(row.get(name, ""), None) for row in table.sample))
    firsts = [(items[0], re.split("[|;#,]", items[0])[0]) for items in cells]
    hits = sum(_spelled(whole) in known or _spelled(part) in known for whole, part in firsts)
    return 2 * hits > len(firsts) and not _BOOKKEEPING.fullmatch(name)


def _holds_flags(table: Table, name: str) -> bool:
    return _mostly(_flag(cell) is not None for cell in table.sampled(name))


def _guess(table: Table, free: list[str]) -> list[str]:
    """One column, or columns of 0 and 1, or none if it isn't clear."""
    cells = {name: table.sampled(name) for name in free}
    named = [name for name in free if name.strip().casefold() in LABEL_NAMES]
    named = named or [name for name in free if name in table.class_names]
    if named:
        likely = [name for name in named if cells[name]] or named
        return likely if len(likely) == 1 else []
    filled = [name for name in free if cells[name]]
    repeating = [name for name in filled if len(set(cells[name])) < len(cells[name])]
    repeating = [name for name in repeating if not _BOOKKEEPING.fullmatch(name)]
    flags = {name for name in filled if _holds_flags(table, name)}
    others = [name for name in repeating if name not in flags and len(set(cells[name])) > 1]
    if len(flags) > 1 and not others:
        # A class's column may be empty so far. One with no name is padding.
        return [name for name in free if name in flags or not (cells[name] or name.isdecimal())]
    likely = repeating or filled
    if any(isinstance(cell, Nested) for row in table.sample for cell in row.values()):
        # The labels may be in there, so a column has to look like labels to be taken for them.
        likely = [name for name in repeating if len(set(cells[name])) > 1]
    if len(likely) > 1:
        likely = [name for name in likely if name.strip().casefold() in _LIST_NAMES]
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
