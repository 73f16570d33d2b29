"""CSV and TSV as spreadsheets save them: any usual separator, title rows, or no header."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.readers.streams import MAX_RECORD_CHARACTERS, Lines
from fakesent_tf.support.errors import InputError, SettingsError

TEXT_NAMES = ("text", "texts", "sentence", "sentences", "content", "body")
_DELIMITERS = "\t;|,"  # On a tie the earlier wins, since commas also occur in prose and numbers.
_NO_DELIMITER = "\x1f"
_CSV_ERRORS_ADVICE = 'Mend the quotes there, or pass --quotes=no if " is part of the text.'

Row = tuple[int, list[str]]  # the line where a row starts, and its cells


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool
    columns: list[str]
    first_line: int  # of the data
    has_header: bool

    def __str__(self) -> str:
        separated = "one column" if len(self.columns) == 1 else f"separator {self.delimiter!r}"
        header = f"header on line {self.first_line - 1}" if self.has_header else "no header"
        return f"{separated}, {header}"


def guess_dialect(lines: Lines, options: ReadOptions, tabs: bool) -> Dialect:
    declared = re.fullmatch("sep=(.)", lines.sample[0])  # Excel's own hint
    sample = ["", *lines.sample[1:]] if declared else lines.sample
    if options.delimiter != "auto":
        delimiter = _named_delimiter(options.delimiter)
    else:
        delimiter = declared[1] if declared else _guess_delimiter(sample, tabs)
    quoted = options.quotes != "no"
    if options.quotes == "auto" and delimiter in ("\t", _NO_DELIMITER):
        quoted = _quotes_are_sound(sample, delimiter)

    rows = _filled_rows(sample, delimiter, quoted)
    if not rows:
        raise InputError(f"{lines.name} is empty. Name a file with text in it.")
    width, _ = _usual_width(rows)
    if options.header_row:
        rows = [row for row in rows if row[0] == options.header_row]
        if not rows:
            raise InputError(f"{lines.name}, line {options.header_row}: no --header_row there.")
    (line, cells), *below = [row for row in rows if _is_full(row[1], width)] or rows
    if below and _is_merged_heading(cells, below[0][1]):
        line, cells = below[0]
    if options.header_row is None:
        has_header = _is_header(cells, options.text_column)
    else:
        has_header = options.header_row > 0
    if has_header:
        return Dialect(delimiter, quoted, _column_names(cells), line + 1, True)
    return Dialect(delimiter, quoted, _column_names([""] * width), 1 + bool(declared), False)


def table_rows(lines: Lines, dialect: Dialect) -> Iterator[tuple[int, dict[str, str]]]:
    """Yields each row's line and cells; a blank line has no cells."""
    width = len(dialect.columns)
    body = (line if number >= dialect.first_line else "" for number, line in enumerate(lines, 1))
    line = 0
    try:
        for line, cells in _parse(body, dialect.delimiter, dialect.quoted, strict=True):
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{lines.name}, line {line}: {len(cells)} cells, but the table has {width} "
                    "columns. Put quotes round that text, or check --delimiter and --header_row."
                )
            if line >= dialect.first_line:
                padded = cells + [""] * width if cells else []
                yield line, dict(zip(dialect.columns, padded, strict=False))
    except csv.Error as error:
        raise InputError(
            f"{lines.name}, line {line + 1}: broken or cut short ({error}). {_CSV_ERRORS_ADVICE}"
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


def _filled_rows(sample: list[str], delimiter: str, quoted: bool) -> list[Row]:
    rows = _parse(sample, delimiter, quoted, strict=False)
    return [(line, cells) for line, cells in rows if "".join(cells).strip()]


def _usual_width(rows: list[Row]) -> tuple[int, float]:
    """The commonest number of cells, and its share of the rows from the first such row on."""
    widths = [len(cells) for _, cells in rows] or [1]
    counts = Counter(widths)
    # Title rows can outnumber the data of a short table, which is why the last row weighs more.
    width = max(counts, key=lambda width: (counts[width] + 2 * (width == widths[-1] > 1), width))
    return width, counts[width] / (len(widths) - widths.index(width))


def _guess_delimiter(sample: list[str], tabs: bool) -> str:
    def fit(delimiter: str) -> float:
        rows = _filled_rows(sample, delimiter, quoted=delimiter != "\t")
        width, share = _usual_width(rows)
        if rows and len(rows[0][1]) > 1 and _names_text(rows[0][1]):
            return 2 + share
        if width == 1:
            return 0.0
        first = next(cells for _, cells in rows if len(cells) == width)
        titled = len(rows[0][1]) == 1
        if titled and not _is_header(first, None):  # a lone column whose texts hold commas
            return 0.0
        return share + 0.5 * _is_header(first, None) if share >= 0.6 else 0.0

    best = max("\t" if tabs else _DELIMITERS, key=fit)
    return best if fit(best) else _NO_DELIMITER


def _named_delimiter(name: str) -> str:
    delimiter = "\t" if name in ("tab", r"\t") else name
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise SettingsError(f"--delimiter must be one character or 'tab'. Received: {name!r}.")
    return delimiter


def _quotes_are_sound(sample: list[str], delimiter: str) -> bool:
    """Many tab-separated files are written with no quoting, and start texts with a plain quote."""
    try:
        list(_parse(sample, delimiter, quoted=True, strict=True))
    except csv.Error as error:
        return "unexpected end" in str(error) and any(line.endswith('"') for line in sample)
    return True


def _is_full(cells: list[str], width: int) -> bool:
    """False for title rows, which spreadsheets pad with empty cells."""
    filled = [bool(cell.strip()) for cell in cells]
    return len(cells) >= width > 0 and (width == 1 or any(filled[1:])) and sum(filled) >= width / 2


def _names_text(cells: list[str]) -> bool:
    return any(cell.strip().lower() in TEXT_NAMES for cell in cells)


def _is_merged_heading(cells: list[str], below: list[str]) -> bool:
    """The upper row of a header of two, whose cells each span several columns."""
    return "" in cells[1:] and _names_text(below) and all(map(_is_name, below))


def _is_header(cells: list[str], text_column: str | None) -> bool:
    names = [cell.strip().lower() for cell in cells if cell.strip()]
    if _names_text(cells) or (text_column or "").lower() in names:
        return not (text_column or "").isdigit() or all(map(_is_name, names))
    return all(map(_is_name, names)) and (len(cells) > 1 or " " not in "".join(names))


def _is_name(cell: str) -> bool:
    has_letter = re.search(r"[^\W\d]", cell)
    return bool(has_letter) and len(cell.split()) <= 4 and not re.search("[.!。！]$", cell)


def _column_names(cells: list[str]) -> list[str]:
    """Columns with no name of their own go by their number."""
    names: list[str] = []
    for number, cell in enumerate(cells, 1):
        name = cell.strip()
        names.append(name if name and name not in names else str(number))
    return names
