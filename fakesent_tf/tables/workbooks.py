"""A sheet of an Excel workbook as a table, with the values that Excel last calculated."""

import io
import itertools
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.headers import SAMPLE_ROWS, Grid, Row, by_column, find_header
from fakesent_tf.tables.streams import WORKBOOK_SUFFIXES

_PADDED = re.compile(r"0[- 0]*0")  # The number format of a code, such as 000000 or 000-0000.


class SheetCell(str):
    """The text of a cell that holds a number, a date or a truth value."""

    value: Any
    number_format: str


def is_workbook(name: str, stream: io.BufferedReader) -> bool:
    named = name.lower().endswith(WORKBOOK_SUFFIXES)
    return stream.peek().startswith(b"PK\x03\x04") and (named or b"xl/" in stream.peek())


def read_workbook(
    path: PathLike, stream: io.BufferedReader, options: ReadOptions
) -> tuple[str, Grid]:
    """The sheet in words, and its rows. `path` may end in the name of a sheet."""
    try:
        import openpyxl
    except ImportError as error:
        raise InputError(f"{path} is an Excel workbook. Run `pip install openpyxl`.") from error
    with _explained(path), warnings.catch_warnings(action="ignore"):  # They are about styles.
        book = openpyxl.load_workbook(io.BytesIO(stream.read()), read_only=True, data_only=True)
        sheet = _chosen_sheet(Path(path).expanduser(), book.worksheets)
        merged = _merged_cells(path, sheet)
    sample = list(itertools.islice((r for r in _rows(path, sheet, merged) if r[1]), SAMPLE_ROWS))
    width = max((len(cells) for _, cells in sample), default=1)

    def padded(row: Row) -> Row:
        return row[0], row[1] and row[1] + [""] * (width - len(row[1]))

    sample, rows = [*map(padded, sample)], map(padded, _rows(path, sheet, merged))
    grid = by_column(str(path), sample, find_header(sample, options), rows, options)
    return f"sheet {sheet.title!r}", grid


@contextmanager
def _explained(path: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, SyntaxError) as error:  # The last is bad XML.
        message = f"{path} is not a whole workbook ({error}). Save it again, or as CSV."
        raise InputError(message) from error


def _chosen_sheet(path: Path, sheets: list[Any]) -> Any:
    """The one that the path names, or else the only visible one that holds anything."""
    if path.parent.is_file():
        path, wanted = path.parent, path.name.casefold()
        found = [sheet for sheet in sheets if sheet.title.casefold() == wanted]
    else:
        shown = (sheet for sheet in sheets if sheet.sheet_state == "visible")
        filled = [sheet for sheet in shown if any(row[1] for row in _rows(path, sheet, {}))]
        found = sheets = filled or sheets[:1]
    if len(found) != 1:
        titles = ", ".join(sheet.title for sheet in sheets)
        raise InputError(f"{path} has the sheets {titles}. Name one of them, as {path}/NAME.")
    return found[0]


def _merged_cells(path: PathLike, sheet: Any) -> dict[tuple[int, int], int]:
    """The last row of each merged range, by its first row and column. Refuses lost values too.

    openpyxl tells of merged cells, and of formulas beside their values, only if it holds every
    cell in memory. So this looks at the sheet's XML.
    """
    from openpyxl.utils import range_boundaries

    merged = {}
    with sheet._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            tag = element.tag.rpartition("}")[2]
            if tag == "mergeCell":
                left, top, _, bottom = range_boundaries(element.get("ref"))
                merged[top, left - 1] = bottom
            elif tag == "row":
                element.clear()
            elif tag == "c" and len(element) and element[0].tag.rpartition("}")[2] == "f":
                value = element.findtext("{*}v")
                if value is None or not (value or element.get("t") == "str"):
                    raise InputError(
                        f"{path}: the formula in {element.get('r')} has no stored value. Open the "
                        "workbook in a spreadsheet and save it, which calculates its formulas."
                    )
    return merged


def _rows(path: PathLike, sheet: Any, merged: dict[tuple[int, int], int]) -> Iterator[Row]:
    """Each row without the empty cells that end it. A merged cell counts in each of its rows."""
    sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the rows short.
    above: dict[int, tuple[int, str]] = {}  # A column's merged cell: its last row, and its text.
    with _explained(path):
        for line, row in enumerate(sheet.iter_rows(), 1):
            cells = [*map(_text, row)]
            above |= {n: (merged[line, n], c) for n, c in enumerate(cells) if (line, n) in merged}
            for column, (last, text) in above.items() if any(cells) else ():
                if line <= last:
                    cells += [""] * (column + 1 - len(cells))
                    cells[column] = text
            while cells and not cells[-1].strip():
                cells.pop()
            yield line, cells


def _text(cell: Any) -> str:
    if isinstance(value := cell.value, str | None):
        from openpyxl.utils.escape import unescape

        if "_x" not in (value or ""):
            return value or ""
        # An emoji is escaped as two surrogates, which must be joined.
        return unescape(value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    shown, pattern = str(value), re.sub(r'[\\"]', "", cell.number_format)
    if shown.isdecimal() and _PADDED.fullmatch(pattern) and len(shown) <= pattern.count("0"):
        shown = pattern.replace("0", "{}").format(*shown.zfill(pattern.count("0")))
    text = SheetCell(shown)
    text.value, text.number_format = value, cell.number_format
    return text
