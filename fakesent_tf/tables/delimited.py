"""CSV and TSV as spreadsheets save them: any usual separator, title rows, or no header."""

import csv
import itertools
import re
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from statistics import multimode
from typing import Any, NamedTuple

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.headers import Row, check_header, describe, find_header
from fakesent_tf.tables.streams import MAX_RECORD_CHARACTERS, Lines, altered, stored

_DELIMITERS = "\t;|,"  # On a tie the earlier wins, since commas also occur in prose and numbers.
_NO_DELIMITER = "\x1f"

Rows = Iterator[tuple[int, dict[str, str]]]  # the line where a row starts, and its cells


class _Dialect(NamedTuple):
    delimiter: str
    quoted: bool
    rows: list[Row]  # The filled ones of the sample, by which to check the header.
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
    start = dialect.header[0] if dialect.header else 1 + bool(declared)
    body = (line if number >= start else "" for number, line in lines.numbered)
    parse = _exactly if lines.exact else _strictly
    rows = (row for row in parse(lines.name, body, dialect) if row[0] >= start)
    check_header(lines.name, dialect.rows, dialect.header, dialect.sure, options)
    separator = "one column" if dialect.width == 1 else f"separator {dialect.delimiter!r}"
    records = by_column(lines.name, rows, dialect.header, dialect.width)
    return f"{separator}, {describe(dialect.header)}", records


def _dialect(sample: list[str], delimiter: str, options: ReadOptions) -> _Dialect:
    quoted = options.quotes != "no"
    if options.quotes == "auto" and delimiter in ("\t", _NO_DELIMITER):
        quoted = _is_quoted(sample, delimiter)
    rows = [row for row in _parse(sample, delimiter, quoted, False) if "".join(row[1]).strip()]
    header, sure = find_header(rows, options)
    body = [cells for line, cells in rows if not header or line >= header[0]]
    if header:  # Empty cells beyond its last column are only padding.
        named = len(header[1])
        body = [cells if any(cells[named:]) else cells[:named] for cells in body]
    widths = [*map(len, body)] or [1]
    usual = max(multimode(widths))
    width = len(header[1]) if header else usual
    share = sum(each == width or each == usual > 1 for each in widths) / len(widths)
    if not any("".join(cells[1:]).strip() for _, cells in rows) and width == 1:
        # Empty cells after a lone column, rather than texts that end in a comma
        padded = any(re.search(f'"[{re.escape(delimiter)}]+$', line) for line in sample)
        fit = 0.5 if padded else 0
    elif width == 1:
        fit = 0
    elif header and sure and (share >= 0.6 and len(widths) > 2 or header == rows[0]):
        fit = 2 + share
    else:  # In prose a space follows the comma, and not every line has one.
        prose = not re.search(re.escape(delimiter) + r"(?!\d{3}| )", "\n".join(sample))
        fit = share + 0.5 if header in rows[:2] else share
        if share < (1 if prose else 0.6):
            fit = 0
        if prose and options.delimiter == "auto":
            sure, rows = False, []  # These columns may be clauses, which settle nothing.
    return _Dialect(delimiter, quoted, rows, header, sure, width, fit)


def _is_quoted(sample: list[str], delimiter: str) -> bool:
    """Many tab-separated files are written with no quoting, and hold plain quotes."""
    # Where each line has all its cells, none runs on to the next.
    counts = {line.count(delimiter) for line in sample if line}
    inside = r'[^"\n]' if len(counts) == 1 and 0 not in counts else '[^"]'
    cell = rf'(?<![^\n{delimiter}]) *"(?:{inside}++|"")*+" *(?![^\n{delimiter}])'
    rest, enclosed = re.subn(cell, "", "\n".join(sample))
    return enclosed >= sum('"' in line for line in rest.split("\n"))


def by_column(name: str, rows: Iterable[Row], header: Row | None, width: int) -> Rows:
    """The rows below the header. Columns with no name of their own go by their number."""
    header_line, names = header or (0, [""] * width)
    columns: list[str] = []
    for number, name_given in enumerate(names, 1):
        column = name_given.strip()
        column = column if column and column not in columns else str(number)
        column = unused_name(column, columns)
        columns.append(altered(column, str(name_given) if header else None))
    for line, cells in rows:
        # Tables that were joined end to end repeat their header.
        if line <= header_line or (header and cells == names and len(names) > 1):
            continue
        if len(cells) == 1 < len(names) and cells[0].startswith("```"):  # Pasted from Markdown.
            continue
        if "".join(cells[len(columns) :]).strip():
            raise InputError(
                f"{name}, line {line}: {len(cells)} cells, but the table has {len(columns)} "
                "columns. Put quotes round that text, or check --delimiter and --header_row."
            )
        yield line, dict(zip(columns, cells and cells + [""] * len(columns), strict=False))


def unused_name(name: str, taken: Container[str]) -> str:
    numbered = (f"{name}_{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)


def _exactly(name: str, lines: Iterable[str], dialect: _Dialect) -> Iterator[Row]:
    """Each cell keeps the spaces and line ends that `_parse` evens out, as its `stored` form."""
    row_lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            row_lines.append(stored(line))
            yield line

    quoting: Any = csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE
    for line, cells in _strictly(name, remembered(), dialect):
        # A stray carriage return, or a space before a quote, can give other cells.
        with suppress(csv.Error, ValueError):
            [exact] = csv.reader(row_lines, delimiter=dialect.delimiter, quoting=quoting)
            if exact != cells:
                cells = [*itertools.starmap(_with_spacing, zip(cells, exact, strict=True))]
        row_lines.clear()
        yield line, cells


def _with_spacing(cell: str, exact: str) -> str:
    return altered(cell, exact) if exact.replace("\0", " ").split() == cell.split() else cell


def _strictly(name: str, lines: Iterable[str], dialect: _Dialect) -> Iterator[Row]:
    line = 0
    try:
        for line, cells in _parse(lines, dialect.delimiter, dialect.quoted, True):
            yield line, cells
    except csv.Error as error:
        raise InputError(
            f"{name}, line {line + 1}: broken or cut short ({error}). "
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
