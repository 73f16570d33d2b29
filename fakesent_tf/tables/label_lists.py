"""Several labels in one cell: a list that was written out, or labels with a separator."""

import ast
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.tables.records import Joined

NO_SEPARATOR = "none"  # As --label_separator, it says that each cell is one label.

_ITEM = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|-?\d++\.?+\d*+|[Tt]rue|[Ff]alse""")
_ITEMS = rf"\s*+(?:(?:{_ITEM.pattern})[\s,]*+)*+"  # NumPy writes no commas.
_LIST = re.compile(rf"\[{_ITEMS}\]|\((?=['\")]){_ITEMS}\)|\{{{_ITEMS}\}}|set\(\)")
_NUMPY_SCALAR = re.compile(rf"np\.\w+\(({_ITEM.pattern})\)")
_CHOICES = re.compile(r"""\{\s*["']choices["']\s*:\s*(\[.*\])\s*\}""", re.S)  # Label Studio's
_ONE_VALUE = re.compile(r"-?\d+,(0+|50?|[27]5)|[(\[][-\d.inf]+, ?[-\d.inf]+[])]")  # 1,5 or (0, 9]
_SEPARATORS = "|;#,"
_IN_NAMES_TOO = "/+& "


def listed_labels(cell: str, separator: str | None) -> list[str] | None:
    """The labels in a cell. None is a blank cell, and an empty list says that no label applies."""
    if isinstance(cell, Joined):
        items = cell.items
    elif not (cell := cell.strip()):
        return None
    elif separator != NO_SEPARATOR and (written := _written_list(cell)) is not None:
        items = written
    elif separator not in (None, NO_SEPARATOR) and re.fullmatch(r"\[[^][]*\]|\{[^{}]*\}", cell):
        items = [cell[1:-1]]  # Spark and PostgreSQL put no quotes round the items.
    else:
        items = [cell]
    if separator and separator != NO_SEPARATOR:
        items = [part for item in items for part in item.split(separator)]
    return [item for item in items if item.strip()]


@lru_cache(maxsize=4096)
def _written_list(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python or NumPy writes it."""
    if choices := _CHOICES.fullmatch(cell):
        cell = choices[1]
    if not _LIST.fullmatch(cell := _NUMPY_SCALAR.sub(r"\1", cell)):
        return None
    return [_unquoted(item) if item[0] in "'\"" else item for item in _ITEM.findall(cell)]


def _unquoted(item: str) -> str:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        # JSON spells an emoji as two surrogates, and may escape a slash.
        text = ast.literal_eval(re.sub(r"(\\\\)|\\(/)", r"\1\2", item))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return item[1:-1]


def check_not_joined(name: str, labels: Iterable[str]) -> None:
    """Refuses labels that are clearly several in one, and warns of those that may be."""
    distinct = sorted(set(labels))
    doubts = []
    for separator in _SEPARATORS + _IN_NAMES_TOO:
        parts = {label: _parts(label, separator) for label in distinct}
        joined = [label for label in distinct if len(parts[label]) > 1]
        every_part = [part for each in parts.values() for part in each]
        alone = {each[0] for each in parts.values() if len(each) == 1}
        first = {parts[label][0] for label in joined}
        later = [part for label in joined for part in parts[label][1:]]
        # The levels of a hierarchy, as in billing|refund, keep their places. Labels move about.
        free = alone | (first & set(later))
        clear = [label for label in joined if free.issuperset(parts[label])]
        mostly_clear = 2 * len(clear) > len(joined)
        if separator in _IN_NAMES_TOO:
            if mostly_clear and len(clear) > 2:
                doubts.append((clear[0], separator))
        elif joined and all(map(_ONE_VALUE.fullmatch, joined)):
            continue
        elif mostly_clear:
            raise InputError(f"{name}: {clear[0]!r} looks like {_advice(separator)}")
        elif joined and (separator != "," or len(set(every_part)) < len(every_part)):
            doubts.append(((clear or joined)[0], separator))
    for label, separator in doubts[:1]:
        warn(f"{name}: {label!r} is read as one class, but may be {_advice(separator)}")


def _parts(label: str, separator: str) -> list[str]:
    return [part.strip() for part in label.strip("[]{}").split(separator) if part.strip()]


def _advice(separator: str) -> str:
    return (
        f"several labels. Pass --label_separator='{separator}' to split them, or "
        f"--label_separator={NO_SEPARATOR} if each cell is one label."
    )
