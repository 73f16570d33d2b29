"""CSV and TSV as spreadsheets save them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.headers import (
    RESULT_NAMES,
    SAMPLE_ROWS,
    Grid,
    Row,
    by_column,
    check_width,
    find_header,
)
from fakesent_tf.tables.streams import MAX_RECORD_CHARACTERS, Lines

_DELIMITERS = "\t;|,"  # On a tie the earlier wins, since commas also occur in prose and numbers.
# No decoded line holds a lone surrogate.
_NO_DELIMITER, _HIDDEN_RETURN = "\udc00", "\udc0d"
# A formula, but no number. Apostrophes before it are escaped too, so that escaping can be undone.
_FORMULA = re.compile(r"'*+\s*+(?![-+][\d.,]*+(e[-+]?\d+)?%?\s*$)[-+=@＋－＝＠]", re.I)


class CsvStyle(NamedTuple):
    """What an output needs, to open in the spreadsheet that saved the input."""

    delimiter: str = ","
    needs_mark: bool = False  # Without a byte order mark, Excel doesn't read UTF-8.


class _Dialect(NamedTuple):
    delimiter: str
    is_quoted: bool
    is_spaced: bool  # Whether spaces pad the cells, as in `1, "One"`.


def escape_formula(cell: str) -> str:
    """Puts an apostrophe before what a spreadsheet would run."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_delimited(lines: Lines, options: ReadOptions) -> tuple[str, Grid, CsvStyle]:
    """The separator in words, the rows, and how the file was saved. A blank line has no cells."""
    sample, body, name = lines.sample, lines.raw, options.delimiter
    if sample and (hint := re.fullmatch('"?sep=(.)"?\r?\n?', sample[0])):  # Excel's own
        sample, body = ["\n", *sample[1:]], itertools.chain("\n", itertools.islice(body, 1, None))
        name = hint[1] if name == "auto" else name
    if (delimiter := "\t" if name in ("tab", r"\t") else name) == "auto":
        delimiter = _find_delimiter(lines.name, sample, options)
    elif len(delimiter) != 1 or delimiter in '"\r\n':
        raise SettingsError(f"--delimiter must be one character or 'tab'. Received: {name!r}.")
    dialect, filled = _sample(lines.name, sample, delimiter, options)
    header = find_header(filled, options)
    titles = header[0] - 1 if header else 0  # A title's quotes needn't match.
    body = itertools.chain("\n" * titles, itertools.islice(body, titles, None))
    rows = _parse(lines.name, body, dialect, strict=True)
    if header and not set(RESULT_NAMES).isdisjoint(header[1]):  # --output wrote it.
        header = header[0], [*map(_unescape_formula, header[1])]
        rows = ((line, [*map(_unescape_formula, cells)]) for line, cells in rows)
    found = "one column" if delimiter == _NO_DELIMITER else f"separator {delimiter!r}"
    grid = by_column(lines.name, filled, header, rows, options)
    return found, grid, CsvStyle(delimiter, not lines.is_plain_utf8)


def _find_delimiter(name: str, sample: list[str], options: ReadOptions) -> str:
    """The one that gives a header of several columns, or else that splits most rows alike."""
    text = "".join(sample)
    fits = {}
    for delimiter in (each for each in _DELIMITERS if each in text):
        dialect, rows = _sample(name, sample, delimiter, options)
        header = find_header(rows, options)
        widths = Counter(len(cells) for line, cells in rows if not header or line >= header[0])
        width = len(header[1]) if header else max(widths, key=widths.__getitem__, default=1)
        share = widths[width] / max(widths.total(), 1)
        is_split = sum(count for each, count in widths.items() if each > 1) > 0.9 * widths.total()
        if width > 1 and (share > 0.5 or header and (is_split or header == rows[0])):
            fits[delimiter] = bool(header), _has_whole_quotes(sample, dialect), share
        elif header and re.search(f'"[{delimiter}]+\r?$', text, re.M):
            fits[delimiter] = False, True, 0  # Empty cells follow a lone column.
    if not fits:
        return _NO_DELIMITER
    delimiter = max(fits, key=fits.__getitem__)
    has_header, _, share = fits[delimiter]
    if not has_header and find_header(_sample(name, sample, _NO_DELIMITER, options)[1], options):
        return _NO_DELIMITER if share else delimiter
    if not has_header and delimiter in ",;" and not re.search(rf"{delimiter}(?! |\d{{3}})", text):
        raise InputError(
            f"{name}: it isn't clear whether {delimiter!r} separates columns or clauses. Pass "
            f"--delimiter='{delimiter}', or --format=text if each line is one text."
        )
    return delimiter


def _has_whole_quotes(sample: list[str], dialect: _Dialect) -> bool:
    """The wrong delimiter puts closing quotes in the middle of cells."""
    try:
        list(_parse("", sample[:SAMPLE_ROWS], dialect, strict=True))
    except InputError as error:
        return "end of data" in str(error)  # The sample may end inside a cell.
    return True


def _sample(
    name: str, sample: list[str], delimiter: str, options: ReadOptions
) -> tuple[_Dialect, list[Row]]:
    """The dialect that goes with a delimiter, and the first filled rows in it."""
    is_quoted = options.quotes != "no"
    if options.quotes == "auto" and delimiter in ("\t", _NO_DELIMITER):
        is_quoted = _is_quoted([line.rstrip("\r\n") for line in sample], delimiter)
    spaced = sum(
        line.rstrip("\r\n").endswith(" ")
        or line.count(delimiter) == line.count(f"{delimiter} ") > 0
        for line in sample
    )
    dialect = _Dialect(delimiter, is_quoted, delimiter != " " and 2 * spaced > len(sample))
    filled = (row for row in _parse(name, sample, dialect, False) if "".join(row[1]).strip())
    rows = list(itertools.islice(filled, SAMPLE_ROWS))
    check_width(name, len(rows[0][1]) if rows else 0)
    return dialect, rows


def _is_quoted(sample: list[str], delimiter: str) -> bool:
    """Many tab-separated files are written with no quoting, and hold plain quotes."""
    # Where each line has all its cells, none runs on to the next.
    counts = {line.count(delimiter) for line in sample if line}
    inside = r'[^"\n]' if len(counts) == 1 and 0 not in counts else '[^"]'
    cell = rf'(?<![^\n{delimiter}]) *"(?:{inside}++|"")*+" *(?![^\n{delimiter}])'
    rest, enclosed = re.subn(cell, "", "\n".join(sample))
    return enclosed >= sum('"' in line for line in rest.split("\n"))


def _parse(name: str, lines: Iterable[str], dialect: _Dialect, strict: bool) -> Iterator[Row]:
    def prepared(line: str) -> str:
        """The csv module would take a stray carriage return for the end of a row."""
        text = line.rstrip("\r\n")
        end = line[len(text) :]
        return (text.rstrip(" ") if dialect.is_spaced else text).replace("\r", _HIDDEN_RETURN) + end

    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_CHARACTERS))
    reader = csv.reader(
        map(prepared, lines),
        delimiter=dialect.delimiter,
        quoting=csv.QUOTE_MINIMAL if dialect.is_quoted else csv.QUOTE_NONE,
        skipinitialspace=dialect.is_spaced,
        strict=strict,
    )
    start = 1
    try:
        for cells in reader:
            yield start, [cell.replace(_HIDDEN_RETURN, "\r") for cell in cells]
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{name}, line {start}: broken or cut short ({error}). "
            'Mend the quotes, check --delimiter, or pass --quotes=no if " is part of the text.'
        ) from error
