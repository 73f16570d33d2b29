"""Finds the row of column names in a table, if it has one."""

import re
from collections import Counter
from statistics import median_high
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.core.read_options import ReadOptions

TEXT_NAMES = ("text", "texts", "sentence", "sentences", "content", "body")
LABEL_NAMES = ("label", "labels", "class", "category", "target", "sentiment", "intent")
RESULT_NAMES = ("predicted_label", "probability")  # One is in every table that --output wrote.
_USUAL_NAMES = (*LABEL_NAMES, "id", "comment", "review", "message", "question", "title")
_MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none")
_LETTER = re.compile(r"[^\W\d]")
_SENTENCE = re.compile("....[.!。！]$")  # but not "No."
_DEEPEST_HEADER = 12
_WEIGHED_ROWS = 200
_NAME_WORD = re.compile(
    r"(text|sentence|comment|review|message|tweet|post|utterance|query|question|prompt|input"
    r"|description|headline|title|abstract|summary|feedback|phrase|note|label|topic|type|tag)s?$"
)

Row = tuple[int, list[str]]  # the line where a row starts, and its cells


class _Evidence(NamedTuple):
    header: int  # 3 for the name of a text column, 2 for another sign, 1 for a name that recurs
    data: int  # 2 for a value that recurs below, 1 for a sentence
    like_names: bool
    filled: int
    full: bool  # False for a title, which spreadsheets pad with empty cells


def find_header(rows: list[Row], options: ReadOptions) -> tuple[Row | None, bool]:
    """The header, if any, among the first filled rows, and whether the evidence is clear."""
    if options.header_row is not None or not rows:
        return next((row for row in rows if row[0] == options.header_row), None), True
    if [cell for cell in rows[0][1] if cell] == list(map(str, range(_width(rows[0][1])))):
        return rows[0], _width(rows[0][1]) < len(rows[0][1])  # pandas numbers unnamed columns.
    table = [[_shape(cell) for cell in cells] for _, cells in rows[:_WEIGHED_ROWS]]
    wanted = options.text_column or ""
    names = {*TEXT_NAMES, *map(_shape, [wanted, *wanted.split(",")])} - {"", "0"}
    found = [_weigh(table, 0, names | {*RESULT_NAMES})]  # Lower down, one could be a label.
    found += [_weigh(table, place, names) for place in range(1, min(len(table), _DEEPEST_HEADER))]

    def rank(place: int) -> tuple[int, int]:
        row, above = found[place], [row for row in found[:place] if row.full]
        under_data = any(row.data > row.header for row in above)
        if above and (len(above) > 3 or not row.like_names or (under_data and row.header < 3)):
            return 0, False
        if row.header > row.data and (row.full or row.header == 3):
            return row.header + 3 if row.full else row.header, row.filled
        return 0, row.full

    place = max(range(len(found)), key=rank)
    best = found[place]
    if (best.header, best.like_names) <= (best.data, False):
        return None, place == 0 and best.data > 0 and not best.header
    under_titles = all(row.filled < best.filled or not row.full for row in found[:place])
    return rows[place], under_titles and best.like_names and best.header > best.data == 0


def _weigh(table: list[list[str]], place: int, names: set[str]) -> _Evidence:
    cells, header, data = table[place], 0, 0
    below = [row for row in table[place + 1 :] if row != cells or "0" in row]
    like_names = not any(len(c.split()) > 4 or '"' in c or _SENTENCE.search(c) for c in cells)
    if len(cells) == 1 and cells[0] not in _USUAL_NAMES:
        length = median_high(len(row[0]) for row in table)
        like_names &= " " not in cells[0] and 2 * len(cells[0]) < length
    for column, cell in enumerate(cells):
        values = [row[column] for row in below if column < len(row) and row[column] not in _MISSING]
        numbers = sum("0" in value and len(_LETTER.findall(value)) < 5 for value in values)
        over_numbers = _LETTER.search(cell) and cell not in _MISSING and numbers > 0.8 * len(values)
        # Among many texts, one may be the word "text".
        if values.count(cell) > (len(values) / 20 if cell in names else 0):
            header, data = max(header, int(cell in names)), 2
        elif cell in names and like_names and "" not in cells[column + 1 : -1]:
            header = 3  # A heading above the names would span empty cells.
        elif over_numbers or cell in names or (cell in _USUAL_NAMES and like_names):
            header = max(header, 2)
        elif _SENTENCE.search(cell) or len(cell.split()) > 12:
            data = max(data, 1)
    usual = median_high(map(_width, table))
    full = usual == 1 or (any(cells[1:]) and _width(cells) >= usual / 2)
    return _Evidence(header, data, like_names, _width(cells), full)


def _shape(cell: str) -> str:
    """Numbers are all alike, so that a column's ids, dates and amounts recur."""
    return re.sub(r"-?\d(?:[.,]?\d|e[-+]?\d)*", "0", cell.strip()[:500].lower())


def _width(cells: list[str]) -> int:
    return sum(map(bool, cells))


def check_header(
    name: str, rows: list[Row], header: Row | None, sure: bool, options: ReadOptions
) -> None:
    """Warns if neither `find_header` nor the columns settle where the data starts."""
    if options.header_row and not header:
        raise InputError(f"{name}, line {options.header_row}: no --header_row there.")
    if not sure and not (rows and _columns_agree(rows, header)):
        warn(
            f"{name}: it isn't clear where the data starts, so it is read with {describe(header)}. "
            "Give --header_row the line of the column names, or 0 if there is none."
        )


def describe(header: Row | None) -> str:
    return f"header on line {header[0]}" if header else "no header"


def _columns_agree(rows: list[Row], header: Row | None) -> bool:
    place = rows.index(header) if header else 0
    first, *below = (cells for _, cells in rows[place:_WEIGHED_ROWS])
    if header:
        under_titles = all(_width(cells) == 1 < _width(first) for _, cells in rows[:place])
        return under_titles and _chance_of_data(first, below) < 1 / _WEIGHED_ROWS
    # A title or a survey's question would start with a capital.
    is_text = any(cell.islower() and len(cell.split()) > 4 for cell in first)
    return is_text and not any(_NAME_WORD.fullmatch(_shape(c)) for row in below[:3] for c in row)


def _chance_of_data(cells: list[str], below: list[list[str]]) -> float:
    """Roughly how often a row of data would look as much like column names as `cells` does."""
    chance = 1.0
    for column, cell in enumerate(map(_shape, cells)):
        values = Counter(_shape(row[column]) for row in below if column < len(row))
        if cell in values:
            return 1.0
        # A row stands out by a short text among long ones, or by a label that no other row has.
        short = sum(n for value, n in values.items() if len(value.split()) <= len(cell.split()))
        unique = sum(n == 1 for n in values.values())
        chance *= (min(short, unique) + 1) / (values.total() + 1)
        if _NAME_WORD.search(cell):
            chance /= 20
    return chance
