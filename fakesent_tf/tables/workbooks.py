"""A sheet of an Excel workbook as a table, with the values that Excel last showed."""

import io
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.messages import warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.delimited import Rows, by_column
from fakesent_tf.tables.headers import Row, check_header, describe, find_header
from fakesent_tf.tables.streams import WORKBOOK_SUFFIXES, altered

_SAMPLE_ROWS = 1_000
_LONGEST_NOTES = 20  # Rows, in a sheet that only explains another.
# The XML parser's error is a SyntaxError.
_DAMAGE = KeyError, IndexError, TypeError, ValueError, SyntaxError


def is_workbook(name: str, stream: io.BufferedReader) -> bool:
    named = name.lower().endswith(WORKBOOK_SUFFIXES)
    return stream.peek().startswith(b"PK\x03\x04") and (named or b"xl/" in stream.peek())


def read_workbook(
    path: PathLike, stream: io.BufferedReader, options: ReadOptions
) -> tuple[str, Rows]:
    """What was detected, and the rows. `path` may end in the name of a sheet."""
    try:
        import openpyxl
    except ImportError as error:
        raise InputError(f"{path} is an Excel workbook. Run `pip install openpyxl`.") from error
    try:
        with warnings.catch_warnings(action="ignore"):  # They are about styles.
            book = openpyxl.load_workbook(io.BytesIO(stream.read()), read_only=True, data_only=True)
    except _DAMAGE as error:
        raise _damaged(path, error) from error
    sheet = _chosen_sheet(Path(path).expanduser(), book.worksheets)
    sample = _sample(path, sheet)
    width = max((len(cells) for _, cells in sample), default=1)
    sample = [(line, cells + [""] * (width - len(cells))) for line, cells in sample]
    header, sure = find_header(sample, options)
    check_header(str(path), sample, header, sure, options)
    rows = (
        (line, cells and cells + [""] * (width - len(cells))) for line, cells in _rows(path, sheet)
    )
    return f"sheet {sheet.title!r}, {describe(header)}", by_column(str(path), rows, header, width)


def _chosen_sheet(path: Path, sheets: list[Any]) -> Any:
    """The one that the path names, or else the only one that holds more than a few notes."""
    if path.parent.is_file():
        filled, path, wanted = sheets, path.parent, path.name.casefold()
        found = [sheet for sheet in sheets if sheet.title.casefold() == wanted]
    else:
        shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
        lengths = {sheet: len(_sample(path, sheet)) for sheet in shown}
        found = filled = [sheet for sheet in shown if lengths[sheet]] or sheets[:1]
        if len(filled) > 1:
            found = [sheet for sheet in filled if lengths[sheet] > _LONGEST_NOTES]
            if len(found) == 1:
                warn(f"{path}: only {found[0].title!r} is read. Name any sheet as {path}/NAME.")
    if len(found) != 1:
        titles = ", ".join(sheet.title for sheet in filled)
        raise InputError(f"{path} has the sheets {titles}. Name one of them, as {path}/NAME.")
    return found[0]


def _sample(path: PathLike, sheet: Any) -> list[Row]:
    return list(itertools.islice((row for row in _rows(path, sheet) if row[1]), _SAMPLE_ROWS))


def _rows(path: PathLike, sheet: Any) -> Iterator[Row]:
    """Without the empty cells that end them."""
    from openpyxl.utils.escape import unescape

    def cell(value: Any) -> str:
        if isinstance(value, str | None):
            return unescape(value or "")
        return altered(str(value), value)

    sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the rows short.
    try:
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = [*map(cell, values)]
            while cells and not cells[-1].strip():
                cells.pop()
            yield line, cells
    except _DAMAGE as error:
        raise _damaged(path, error) from error


def _damaged(path: PathLike, error: Exception) -> InputError:
    return InputError(f"{path} is not a whole workbook ({error}). Save it again, or as CSV.")
