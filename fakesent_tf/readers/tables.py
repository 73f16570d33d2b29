"""Any supported file as a table. Plain text is a table with one column and a row a line."""

import itertools
import json
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fakesent_tf.config.settings import ReadOptions
from fakesent_tf.readers import delimited
from fakesent_tf.readers.streams import Lines, open_source
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.files import PathLike

SUFFIXES = {
    ".txt": "text",
    ".text": "text",
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
}
_SAMPLE_ROWS = 500
_SAMPLE_CHARACTERS = 500_000

Rows = Iterator[tuple[int, dict[str, str]]]


@dataclass
class Table:
    name: str
    format: str
    description: str  # what was detected
    columns: list[str]
    sample: list[dict[str, str]]  # the first rows, which `rows` yields too
    rows: Rows  # each row's line number and cells

    def text_column(self, wanted: str | None) -> str:
        """The column that `wanted` names or numbers, or else the one that clearly holds text."""
        if wanted is not None:
            found = [name for name in self.columns if name == wanted]
            found += [name for name in self.columns if name.lower() == wanted.strip().lower()]
            found += [name for number, name in enumerate(self.columns, 1) if str(number) == wanted]
            if found:
                return found[0]
            raise InputError(
                f"{self.name} has no column {wanted!r}. Choose --text_column from: "
                f"{', '.join(self.columns)}."
            )
        prose = [name for name in self.columns if self._holds_prose(name)]
        named = [name for name in self.columns if name.lower() in delimited.TEXT_NAMES]
        for candidates in (self.columns, [name for name in named if name in prose], prose or named):
            if len(candidates) == 1:
                return candidates[0]
        raise InputError(
            f"{self.name}: it isn't clear which column holds the text. "
            f"Choose --text_column from: {', '.join(prose or self.columns)}."
        )

    def _holds_prose(self, column: str) -> bool:
        cells = [row[column][:200] for row in self.sample if row.get(column, "").strip()]
        words = sum(len(re.findall(r"[\u3040-\u9fff]|[^\W\d]\S*", cell)) for cell in cells)
        return words > 2.5 * len(cells)


def suffix_format(path: PathLike) -> str | None:
    name = re.sub(r"\.(gz|bz2|xz|zip)$", "", Path(path).name.lower())
    return SUFFIXES.get(Path(name).suffix)


def read_table(path: PathLike, options: ReadOptions | None = None) -> Table:
    """Opens `path`. The file is closed when the table's rows run out or are dropped."""
    options = options or ReadOptions()
    with ExitStack() as stack:
        source = stack.enter_context(open_source(path))
        format = suffix_format(path) if options.format == "auto" else options.format
        if format == "parquet" or re.match(b"PAR1\x15", source.head):
            format, description, rows = "parquet", "parquet", _parquet_rows(path)
        else:
            lines = Lines(source, options.encoding)
            if options.format == "auto" and format in (None, "text"):
                format = _sniff(lines.sample, options)
            format = format or "text"
            description, rows = _text_rows(lines, format, options)
        first: list[tuple[int, dict[str, str]]] = []
        size = 0
        for row in rows:
            first.append(row)
            size += sum(map(len, row[1].values()))
            if len(first) == _SAMPLE_ROWS or size > _SAMPLE_CHARACTERS:
                break
        sample = [cells for _, cells in first]
        columns = list(dict.fromkeys(itertools.chain.from_iterable(sample))) or ["text"]
        rows = _closing(itertools.chain(first, rows), stack.pop_all())
        return Table(source.name, format, description, columns, sample, rows)


def _closing(rows: Rows, stack: ExitStack) -> Rows:
    with stack:
        yield from rows


def _sniff(sample: list[str], options: ReadOptions) -> str:
    """Tells a table from text where the name doesn't, as on standard input."""
    first = next((line.strip() for line in sample if line.strip()), "")
    if re.fullmatch(r'\{\s*".*"\s*:.*\}', first):
        return "jsonl"
    cells = [cell.strip('" ').lower() for cell in re.split("\t|[,;|](?! )", first)]
    has_header = len(cells) > 1 and any(cell in delimited.TEXT_NAMES for cell in cells)
    told = options.text_column or options.delimiter != "auto" or options.header_row
    return "csv" if has_header or told else "text"


def _text_rows(lines: Lines, format: str, options: ReadOptions) -> tuple[str, Rows]:
    description = f"{format}, {lines.encoding}"
    if format == "text":
        return description, ((number, {"text": line}) for number, line in enumerate(lines, 1))
    if format == "jsonl":
        return description, _without_final_blanks(_json_rows(lines))
    dialect = delimited.guess_dialect(lines, options, tabs=format == "tsv")
    return f"{description}, {dialect}", _without_final_blanks(delimited.table_rows(lines, dialect))


def _without_final_blanks(rows: Rows) -> Rows:
    """Blank lines between records keep their place; those that end the file are no records."""
    blanks = 0
    for line, cells in rows:
        if cells:
            yield from ((blank, {}) for blank in range(line - blanks, line))
            yield line, cells
        blanks = 0 if cells else blanks + 1


def _json_rows(lines: Lines) -> Rows:
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line, strict=False) if line.strip() else {}
            if not isinstance(record, dict | str):
                raise ValueError("not an object")
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{lines.name}, line {number}: not a whole JSON object. Mend or remove the line; "
                "JSON Lines has one object on each line (`jq -c '.[]'` converts an array)."
            ) from error
        yield number, _cells({"text": record} if isinstance(record, str) else record)


def _cells(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """Values as text. A nested field is named `outer.inner`."""
    cells: dict[str, str] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            cells |= _cells(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            cells[prefix + key] = " ".join(map(str, value))
        elif isinstance(value, bytes):
            cells[prefix + key] = value.decode("utf-8", "replace")
        else:  # JSON can spell lone surrogates, which no encoding can write.
            text = "" if value is None else str(value)
            cells[prefix + key] = text.encode("utf-8", "replace").decode()
    return cells


def _parquet_rows(path: PathLike) -> Rows:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(
            f"{path} is a Parquet file. Install the `parquet` extra, or run `pip install pyarrow`."
        ) from error
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            batches = (batch.to_pylist() for batch in file.iter_batches(batch_size=256))
            yield from enumerate(map(_cells, itertools.chain.from_iterable(batches)), 1)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is not a whole, plain Parquet file ({error}). Copy or unpack it again."
        ) from error
