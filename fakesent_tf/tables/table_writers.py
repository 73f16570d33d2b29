"""Records as CSV, TSV, JSON Lines, Parquet or a workbook, chosen by the ending of a file's name."""

import base64
import datetime
import decimal
import gzip
import importlib.util
import io
import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.storage.outputs import RESULT_SHEET
from fakesent_tf.tables import value_kinds
from fakesent_tf.tables.delimited import CsvStyle, escape_formula
from fakesent_tf.tables.headers import MAX_COLUMNS
from fakesent_tf.tables.workbooks import SheetCell

Record = dict[str, Any]
# Records, and the Arrow table of their Parquet input, which Python's values wouldn't keep exactly.
Chunk = tuple[list[Record], Any]

_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")  # JSON allows them, but some readers split there.
_NOT_IN_SHEETS = re.compile("[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_SHEET_ROWS, _SHEET_CELL_CHARACTERS = 1_048_575, 32_767
_OTHER_FORMAT = "Write .csv, .jsonl or .parquet instead."


class Contents(NamedTuple):
    header: dict[str, str]  # Each column's distinct name, and its heading, which needn't be.
    chunks: Callable[[], Iterator[Chunk]]  # Each call starts from the first row.
    schema: Any  # The Arrow schema of a Parquet input.
    names: dict[str, str]  # What each column of the input is called here.
    style: CsvStyle  # How a CSV input was saved.

    def records(self) -> Iterator[Record]:
        return (record for records, _ in self.chunks() for record in records)

    def rows(self) -> Iterator[list[Any]]:
        """The headings, then each record's values."""
        yield list(self.header.values())
        for record in self.records():
            yield [record.get(name) for name in self.header]


class Writer(NamedTuple):
    write: Callable[[Path, Contents], None]
    kind: str

    def check_size(self, rows: int, columns: int) -> None:
        if self.kind == "xlsx" and (rows > _SHEET_ROWS or columns > MAX_COLUMNS):
            limits = f"{_SHEET_ROWS:,} rows and {MAX_COLUMNS:,} columns"
            raise InputError(f"A sheet holds at most {limits}. {_OTHER_FORMAT}")


def writer_for(name: str) -> Writer:
    """The writer for a file's name. A missing package is an error now, before any long work."""
    packed = name.lower().endswith(".gz")
    ending = Path(name.lower().removesuffix(".gz")).suffix
    if ending in (".csv", ".tsv"):
        return Writer(partial(_write_delimited, tabs=ending == ".tsv", packed=packed), "csv")
    if ending in (".jsonl", ".ndjson"):
        return Writer(partial(_write_json_lines, packed=packed), "jsonl")
    if packed or ending not in (".parquet", ".xlsx"):
        raise SettingsError(
            f"Can't tell from its name how to write {name}. End it in .csv, .tsv or .jsonl, "
            "with .gz after that to compress it, or in .parquet or .xlsx."
        )
    package = "pyarrow" if ending == ".parquet" else "openpyxl"
    if not importlib.util.find_spec(package):
        raise SettingsError(f"To write {name}, run `pip install {package}`. Or write .csv.")
    return Writer(_write_parquet if ending == ".parquet" else _write_sheet, ending[1:])


@contextmanager
def _text_file(path: Path, packed: bool) -> Iterator[TextIO]:
    with path.open("wb") as file:
        stream: Any = gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else file
        # Half a surrogate pair, which JSON can hold, is spelled as JSON spells it.
        with io.TextIOWrapper(stream, "utf-8", "backslashreplace", newline="") as text:
            yield text


def _write_delimited(path: Path, contents: Contents, tabs: bool, packed: bool) -> None:
    delimiter = "\t" if tabs else ";" if contents.style.delimiter == ";" else ","
    # The csv module would leave bare a carriage return, and a formula after another separator.
    special = re.compile(r'["\t\r\n]|^ | $|[,;] *[-+=@]|' + delimiter)
    with _text_file(path, packed) as stream:
        stream.write("\ufeff" if contents.style.needs_mark else "")
        for row in contents.rows():
            cells = (escape_formula(as_text(value)) for value in row)
            quoted = ('"' + c.replace('"', '""') + '"' if special.search(c) else c for c in cells)
            stream.write(delimiter.join(quoted) + "\n")


def _write_json_lines(path: Path, contents: Contents, packed: bool) -> None:
    with _text_file(path, packed) as stream:
        stream.writelines(_as_json(record) + "\n" for record in contents.records())


def _write_parquet(path: Path, contents: Contents) -> None:
    import pyarrow.parquet

    fields = dict(zip(contents.names.values(), contents.schema or (), strict=False))
    kinds: dict[str, Any] = {name: None for name in contents.header if name not in fields}
    for record in contents.records():
        for name, kind in kinds.items():
            kinds[name] = value_kinds.widened(kind, record.get(name))
    for name, kind in kinds.items():
        fields[name] = pyarrow.field(name, value_kinds.arrow_type(kind))
    # Other metadata, such as Spark's, would hide the new columns. pandas' needs the old names.
    is_renamed = any(old != new for old, new in contents.names.items())
    kept = [b"huggingface"] if is_renamed else [b"huggingface", b"pandas"]
    notes = getattr(contents.schema, "metadata", None) or {}
    schema = pyarrow.schema(
        [fields[name].with_name(name) for name in contents.header],
        {key: notes[key] for key in kept if key in notes},
    )
    with pyarrow.parquet.ParquetWriter(path, schema) as file:
        for records, arrow in contents.chunks():
            columns = dict(
                zip(contents.names.values(), arrow.columns if arrow else (), strict=False)
            )
            for name, kind in kinds.items():
                values = [value_kinds.fitted(kind, row.get(name), as_text) for row in records]
                columns[name] = pyarrow.array(values, fields[name].type)
            file.write_table(pyarrow.table([columns[name] for name in schema.names], schema=schema))


def _write_sheet(path: Path, contents: Contents) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any, number: int) -> Any:
        if isinstance(value, SheetCell):
            made = WriteOnlyCell(sheet, value.value)
            made.number_format = value.number_format
            return made
        if value is None or _fits_sheet(value):
            return value
        text = _NOT_IN_SHEETS.sub(lambda found: f"_x{ord(found[0]):04X}_", as_text(value))
        if len(text) > _SHEET_CELL_CHARACTERS:
            raise InputError(
                f"Row {number:,} has a value of over {_SHEET_CELL_CHARACTERS:,} characters, "
                f"which a sheet can't hold. {_OTHER_FORMAT}"
            )
        made = WriteOnlyCell(sheet, text)
        made.data_type = "s"  # Otherwise a text that starts with = is a formula.
        return made

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(RESULT_SHEET)
    try:
        for number, row in enumerate(contents.rows()):
            sheet.append([cell(value, number) for value in row])
    finally:  # Saving is also what closes and removes its temporary file.
        book.save(path)


def _fits_sheet(value: Any) -> bool:
    """Excel keeps 15 digits of a number, and has no time zones and no dates before 1900."""
    if isinstance(value, datetime.date | datetime.time):
        return not getattr(value, "tzinfo", None) and getattr(value, "year", 1900) >= 1900
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, datetime.timedelta) or (isinstance(value, int) and abs(value) < 1e15)


def as_text(value: Any) -> str:
    """Anything but a text or a date is written as in JSON, and null as nothing."""
    if isinstance(value := _for_json(value), str):
        return value
    return "" if value is None else _as_json(value)


def _as_json(value: Any) -> str:
    text = json.dumps(_for_json(value), ensure_ascii=False)
    return text if text.isascii() else _LINE_BREAKS.sub(lambda c: f"\\u{ord(c[0]):04x}", text)


def _for_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_for_json, value)]
    if isinstance(value, decimal.Decimal):
        return f"{value:f}"
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
