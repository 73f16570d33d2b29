"""Rows of cells, from a CSV file or a sheet, to records under their column names."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.read_options import ReadOptions

MAX_COLUMNS = 16_384  # A sheet holds this many.
SAMPLE_ROWS = 200
TEXT_NAMES = ("text", "texts", "sentence", "sentences", "content", "body")
LABEL_NAMES = ("label", "labels", "class", "category", "target", "sentiment", "intent")
RESULT_NAMES = ("predicted_label", "probability")  # One is in every table that --output wrote.
# These can be labels too, so each alone doesn't prove a header.
_USUAL_NAMES = re.compile(
    "|".join([*TEXT_NAMES, *LABEL_NAMES, r"(.*[-_ ])?(id|text|label)"])
    + "|(comment|review|message|question|answer|query|title|tweet|description|topic|tag)s?"
)
_MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none")
_NUMBER = re.compile(r"(?:[^\W\d]{0,4}[\W_]*+\d++)++[\W_]*+[^\W\d]{0,3}")  # 4,5 or A-17 or a date
_NOT_IN_NAMES = re.compile('["|;\t]|....[.!?。！？]$')  # "No." is a name.
_DEEPEST_HEADER = 12

Row = tuple[int, list[str]]  # the line where a row starts, and its cells
Rows = Iterator[tuple[int, dict[str, str]]]  # the same, with the cells by their columns


class Grid(NamedTuple):
    header_line: int  # 0 if there is no header
    headings: dict[str, str]  # each column's cell in the header
    rows: Rows


class Names:
    """Hands out names that no other column has: `note`, then `note_2`."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys(taken, 1)

    def new(self, wanted: str) -> str:
        name = wanted
        while name in self._counts:
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted]}"
        self._counts[name] = 1
        return name


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns. Keep those that you need.")


def find_header(rows: list[Row], options: ReadOptions) -> Row | None:
    """The row among the first filled ones that --header_row names, or that is clearly a header."""
    if options.header_row is not None:
        return next((row for row in rows if row[0] == options.header_row), None)
    wanted = (options.text_column or "").lower()
    certain = {"text", "sentence", *RESULT_NAMES, wanted, *map(str.strip, wanted.split(","))}
    table, header, widest = _plain(rows), None, 0
    for place, cells in enumerate(table[:_DEEPEST_HEADER]):
        # Only titles stand above a header. They fill fewer cells, or a blank line follows them.
        width = sum(map(bool, cells))
        is_set_apart = not header and 0 < place < 4 and rows[place][0] > rows[place - 1][0] + 1
        if is_set_apart and width == widest and not certain.isdisjoint(filter(None, cells)):
            widest = 0
        if width > widest and _is_header(cells, table[place + 1 :], certain):
            header = rows[place]
            if not certain.isdisjoint(filter(None, cells)):
                break
        widest = max(widest, width)
    return header


def _plain(rows: list[Row]) -> list[list[str]]:
    return [[cell.strip().lower() for cell in cells] for _, cells in rows]


def _columns(cells: list[str], below: list[list[str]]) -> Iterator[tuple[str, Counter[str]]]:
    """Each filled cell of a row, with the values that stand below it."""
    below = [row for row in below if row != cells] or below
    for cell, *values in itertools.zip_longest(*[cells, *below], fillvalue=""):
        if cell not in _MISSING:
            yield cell, Counter(value for value in values if value not in _MISSING)


def _is_header(cells: list[str], below: list[list[str]], certain: set[str]) -> bool:
    filled = [cell for cell in cells if cell]
    if len(filled) > 1 and filled == [*map(str, range(len(filled)))] or cells == ["", "0"]:
        return True  # pandas numbers the columns that have no names.
    columns = list(_columns(cells, below))
    are_names = all(map(_is_like_a_name, filled))
    has_data = any(_is_data(cell, values) for cell, values in columns)
    for cell, values in columns:
        # Among many texts, one may be the word "text".
        if cell in certain and not cell.isdecimal() and values[cell] <= values.total() / 20:
            return are_names or not (has_data or any('"' in each for each in cells))
    if 2 * len(filled) <= max((sum(map(bool, row)) for row in below), default=0):
        return False  # It may be a title.
    signs = sum(bool(_USUAL_NAMES.fullmatch(cell) and _is_like_a_name(cell)) for cell in filled)
    signs += sum(_are_numbers(values) for _, values in columns)
    if has_data or signs:
        return not has_data and (are_names or signs > 1)
    # In any language, names are shorter than the texts, and one stands above labels that recur.
    longest = max(map(len, cells))
    is_short = sum(max(map(len, row)) <= longest for row in below) <= len(below) / 10
    return are_names and is_short and any(_are_labels(values) for _, values in columns)


def _is_like_a_name(cell: str) -> bool:
    return len(cell.split()) <= 3 and len(cell) <= 40 and not _NOT_IN_NAMES.search(cell)


def _is_data(cell: str, values: Counter[str]) -> bool:
    return cell in values or (_is_number(cell) and _are_numbers(values))


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell[:100]) or re.fullmatch("[-0-9a-f]{24,}", cell))


def _are_numbers(values: Counter[str]) -> bool:
    return bool(values) and all(map(_is_number, values))


def _are_labels(values: Counter[str]) -> bool:
    return bool(values) and sum(count == 1 for count in values.values()) <= values.total() / 4


def _starts_with_data(rows: list[Row]) -> bool:
    """Whether the first row is clearly one of the data, and no header can be below it."""
    first, *below = table = _plain(rows)
    if any(
        _USUAL_NAMES.fullmatch(cell) and _is_like_a_name(cell) and cell not in values
        for place, cells in enumerate(table[:4])
        for cell, values in _columns(cells, table[:place] + table[place + 1 :])
    ):
        return False
    if max(map(len, table)) == 1:  # A title would be followed by a blank line or by a name.
        is_titled = below and (rows[1][0] > 2 or len(below[0][0].split()) == 1)
        return not is_titled and not _is_like_a_name(first[0]) and first[0][-1] in ".!。！"
    if sum(map(bool, first)) == 1:  # It may be a title.
        return False
    has_text = not all(map(_is_like_a_name, first))  # Names can be numbers, such as years.
    matches = [cell for cell, values in _columns(first, below) if _is_data(cell, values)]
    return any(has_text or not _is_number(cell) or len(cell) < 4 for cell in matches)


def by_column(
    name: str, sample: list[Row], header: Row | None, rows: Iterable[Row], options: ReadOptions
) -> Grid:
    """Puts the cells of each row under their columns.

    Args:
        name: What messages call the file.
        sample: Its first filled rows.
        header: What `find_header` found among them.
        rows: All its rows.
        options: The flags.

    Returns:
        The rows below the header. A column with no name of its own goes by its number.
    """
    if options.header_row and not header:
        raise InputError(f"{name}, line {options.header_row}: no --header_row there.")
    if options.header_row is None and sample and not header and not _starts_with_data(sample):
        raise InputError(
            f"{name}: it isn't clear whether line {sample[0][0]}, {sample[0][1]!r:.100}, is a "
            "header. Give --header_row the line of the column names, or 0 if there is none."
        )
    widths = Counter(len(cells) for _, cells in sample).most_common(1) or [(1, 0)]
    header_line, names = header or (0, [""] * widths[0][0])
    check_width(name, len(names))
    distinct = Names()
    headings: dict[str, str] = {}
    for number, given in enumerate(names, 1):
        column = given.strip()
        headings[distinct.new(column if column and column not in headings else str(number))] = given

    def records() -> Rows:
        for line, cells in rows:
            if line <= header_line:
                continue
            if header and cells == names and len(names) > 1:
                raise InputError(f"{name}, line {line} repeats the header. Remove that line.")
            if "".join(cells[len(names) :]).strip():
                raise InputError(
                    f"{name}, line {line}: {len(cells)} cells, but the table has {len(names)} "
                    "columns. Put quotes round that text, or check --delimiter and --header_row."
                )
            yield line, dict(zip(headings, cells and cells + [""] * len(names), strict=False))

    return Grid(header_line, headings if header else {}, records())
