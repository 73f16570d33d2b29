"""CSV and TSV as spreadsheets save them: any usual separator, title rows, or no header."""

import csv
import re
from collections.abc import Iterable, Iterator
from statistics import median_high, multimode
from typing import NamedTuple

from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.readers.streams import MAX_RECORD_CHARACTERS, Lines
from fakesent_tf.support.errors import InputError, SettingsError
from fakesent_tf.support.messages import warn

TEXT_NAMES = ("text", "texts", "sentence", "sentences", "content", "body")
LABEL_NAMES = ("label", "labels", "class", "category", "target", "sentiment", "intent")
_USUAL_NAMES = (*LABEL_NAMES, "id", "comment", "review", "message", "question", "title")
_MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none")
_LETTER = re.compile(r"[^\W\d]")
_SENTENCE = re.compile("....[.!。！]$")  # but not "No."
_DEEPEST_HEADER = 12
_DELIMITERS = "\t;|,"  # On a tie the earlier wins, since commas also occur in prose and numbers.
_NO_DELIMITER = "\x1f"

Row = tuple[int, list[str]]  # the line where a row starts, and its cells
Rows = Iterator[tuple[int, dict[str, str]]]  # the same, with the cells by column


class _Evidence(NamedTuple):
    header: int  # 3 for the name of a text column, 2 for another sign, 1 for a name that recurs
    data: int  # 2 for a value that recurs below, 1 for a sentence
    like_names: bool
    filled: int
    full: bool  # False for a title, which spreadsheets pad with empty cells


class _Dialect(NamedTuple):
    delimiter: str
    quoted: bool
    header: Row | None
    sure: bool  # of the header, or that there is none
    width: int
    fit: float  # How well the delimiter explains the sample: 0 for not at all.


def is_table(sample: list[str], options: ReadOptions) -> bool:
    """Whether a file whose name doesn't say so has a clear header of several columns."""
    top = "\n".join(line for line in sample[:12] if len(line) < 1000)
    likely = set(re.findall(r"\t|[;|,](?=[^\s\d])", top))
    return any(_dialect(sample[:50], delimiter, options).fit > 2 for delimiter in likely)


def read_delimited(lines: Lines, options: ReadOptions, tabs: bool) -> tuple[str, Rows]:
    """What was detected, and each row's line and cells. A blank line has no cells."""
    declared = re.fullmatch('"?sep=(.)"?', lines.sample[0])  # Excel's own hint
    sample = ["", *lines.sample[1:]] if declared else lines.sample
    name = declared[1] if declared and options.delimiter == "auto" else options.delimiter
    if (delimiter := "\t" if name in ("tab", r"\t") else name) != "auto":
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise SettingsError(f"--delimiter must be one character or 'tab'. Received: {name!r}.")
        dialect = _dialect(sample, delimiter, options)
    else:
        tried = [_dialect(sample, each, options) for each in _NO_DELIMITER + _DELIMITERS]
        # Only a header shows that a .tsv file is misnamed.
        tried = tried[:2] + [each for each in tried[2:] if not tabs or each.fit > 1]
        dialect = max(tried, key=lambda each: each.fit)
    line, cells = dialect.header or (int(bool(declared)), [])
    if options.header_row and not cells:
        raise InputError(f"{lines.name}, line {options.header_row}: no --header_row there.")
    header = f"header on line {line}" if cells else "no header"
    if not dialect.sure:
        warn(
            f"{lines.name}: it isn't clear where the data starts, so it is read with {header}. "
            "Give --header_row the line of the column names, or 0 if there is none."
        )
    separator = "one column" if dialect.width == 1 else f"separator {dialect.delimiter!r}"
    return f"{separator}, {header}", _records(lines, dialect, line, cells)


def _dialect(sample: list[str], delimiter: str, options: ReadOptions) -> _Dialect:
    quoted = options.quotes != "no"
    if options.quotes == "auto" and delimiter in ("\t", _NO_DELIMITER):
        quoted = _is_quoted(sample, delimiter)
    rows = [row for row in _parse(sample, delimiter, quoted, False) if "".join(row[1]).strip()]
    if options.header_row is None and rows:
        header, sure = _find_header(rows, options.text_column)
    else:
        header, sure = next((row for row in rows if row[0] == options.header_row), None), True
    widths = [len(cells) for line, cells in rows if not header or line >= header[0]] or [1]
    usual = max(multimode(widths))
    width = len(header[1]) if header else usual
    share = sum(each == width or each == usual > 1 for each in widths) / len(widths)
    if not any("".join(cells[1:]).strip() for _, cells in rows) and width == 1:
        # Empty cells after a lone column, rather than texts that end in a comma
        fit = 0.5 * any(re.search(f'"[{re.escape(delimiter)}]+$', line) for line in sample)
    elif width == 1:
        fit = 0
    elif header and sure and (share >= 0.6 and len(widths) > 2 or header == rows[0]):
        fit = 2 + share
    else:  # In prose a space follows the comma, and not every line has one.
        prose = not re.search(re.escape(delimiter) + r"(?!\d{3}| )", "\n".join(sample))
        fit = (share + 0.5 * (header in rows[:2])) * (share >= (1 if prose else 0.6))
        sure &= not prose or options.delimiter != "auto"
    return _Dialect(delimiter, quoted, header, sure, width, fit)


def _find_header(rows: list[Row], text_column: str | None) -> tuple[Row | None, bool]:
    """The header, if any, among the first filled rows, and whether the evidence is clear."""
    if [cell for cell in rows[0][1] if cell] == list(map(str, range(_width(rows[0][1])))):
        return rows[0], _width(rows[0][1]) < len(rows[0][1])  # pandas numbers unnamed columns.
    table = [[_shape(cell) for cell in cells] for _, cells in rows[:200]]
    names = {*TEXT_NAMES, _shape(text_column or "")} - {"", "0"}
    found = [_weigh(table, place, names) for place in range(min(len(table), _DEEPEST_HEADER))]

    def rank(place: int) -> tuple[int, int]:
        row, above = found[place], [row for row in found[:place] if row.full]
        under_data = any(row.data > row.header for row in above)
        if above and (len(above) > 3 or not row.like_names or (under_data and row.header < 3)):
            return 0, False
        strength = row.header * (row.header > row.data and (row.full or row.header == 3))
        return strength and strength + 3 * row.full, row.filled if strength else row.full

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


def _is_quoted(sample: list[str], delimiter: str) -> bool:
    """Many tab-separated files are written with no quoting, and hold plain quotes."""
    # Where each line has all its cells, none runs on to the next.
    counts = {line.count(delimiter) for line in sample if line}
    inside = r'[^"\n]' if len(counts) == 1 and 0 not in counts else '[^"]'
    cell = rf'(?<![^\n{delimiter}]) *"(?:{inside}++|"")*+" *(?![^\n{delimiter}])'
    rest, enclosed = re.subn(cell, "", "\n".join(sample))
    return enclosed >= sum('"' in line for line in rest.split("\n"))


def _records(lines: Lines, dialect: _Dialect, header_line: int, header: list[str]) -> Rows:
    columns: list[str] = []  # Those with no name of their own go by their number.
    for number, name in enumerate(map(str.strip, header or [""] * dialect.width), 1):
        columns.append(name if name and name not in columns else str(number))
    body = (line if number >= header_line else "" for number, line in lines.numbered)
    line = 0
    try:
        for line, cells in _parse(body, dialect.delimiter, dialect.quoted, True):
            if "".join(cells[len(columns) :]).strip():
                raise InputError(
                    f"{lines.name}, line {line}: {len(cells)} cells, but the table has "
                    f"{len(columns)} columns. Put quotes round that text, or check --delimiter "
                    "and --header_row."
                )
            # Tables that were joined end to end repeat their header.
            if line > header_line and (cells != header or len(header) < 2):
                yield line, dict(zip(columns, cells and cells + [""] * len(columns), strict=False))
    except csv.Error as error:
        raise InputError(
            f"{lines.name}, line {line + 1}: broken or cut short ({error}). "
            'Mend the quotes there, or pass --quotes=no if " is part of the text.'
        ) from error


def _parse(lines: Iterable[str], delimiter: str, quoted: bool, strict: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    reader = csv.reader(
        (line.replace("\0", " ").rstrip(" ") + "\n" for line in lines),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=delimiter != " ",
        strict=strict,
    )
    start = 1
    for cells in reader:
        yield start, cells
        start = reader.line_num + 1
