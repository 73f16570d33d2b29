"""Any supported file as a table. Plain text is a table with one column and a row a line."""

import itertools
import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables.delimited import CsvStyle, read_delimited
from fakesent_tf.tables.headers import RESULT_NAMES, TEXT_NAMES, Grid, Rows, check_width
from fakesent_tf.tables.parquet_files import is_parquet_folder, read_parquet
from fakesent_tf.tables.streams import SAMPLE_SIZE, Lines, open_bytes, peek
from fakesent_tf.tables.workbooks import is_workbook, read_workbook

_SUFFIXES = {
    "text": "te?xt|md|markdown",
    "csv": "csv",
    "tsv": "tsv|tab",
    "jsonl": "jsonl?|ndjson",
    "parquet": "parquet|parq|pq",
}
_FASTTEXT_LABEL = re.compile(r"__label__(\S+)")
_RESULT = re.compile(
    r"(input_)?(row|(predicted_|top_)label|(top_)?probability|familiarity|explanation|words)(_\d+)?"
)
# Scripts with no spaces have a word in about every character (CJK) or three (Thai and the like).
_WORD = re.compile(r"[\u3040-\u9fff]|[\u0e00-\u109f\u1780-\u17ff]{3}|[^\W\d]\S*")


class Nested(str):
    """A cell that holds records or lists. Only a reader of that column needs to refuse it."""


class Joined(str):
    """A list of plain values. As a text it is joined with spaces, but a label must not be."""

    items: list[str]


class Flattened(dict[str, str]):
    """The cells of a JSON or Parquet record."""

    def __init__(self, record: dict[str, Any]) -> None:
        super().__init__(_cells(record))
        self.record = record


class Several(str):
    """The name of a text that is made of several columns, as in "subject,body"."""

    parts: list[str]


def columns_of(name: str) -> list[str]:
    return name.parts if isinstance(name, Several) else [name]


class Table(NamedTuple):
    """An open file. Its rows can be read only once."""

    name: str
    format: str
    description: str  # What was detected.
    rows: Rows
    columns: list[str] = []
    sample: list[dict[str, str]] = []  # The first rows, which `rows` yields too.
    class_names: dict[str, list[str]] = {}  # For each column that holds the numbers of classes.
    schema: Any = None  # The Arrow schema of a Parquet file.
    headings: dict[str, str] | None = None  # The header of a CSV file or sheet; {} if it has none.
    style: CsvStyle = CsvStyle()

    def filled_rows(self) -> Rows:
        return ((line, row) for line, row in self.rows if "".join(row.values()).strip())

    def sampled(self, column: str) -> list[str]:
        """A column's filled cells in the sample."""
        return [row[column] for row in self.sample if row.get(column, "").strip()]

    def column(self, wanted: str, flag: str) -> str:
        """The column that `wanted` names or numbers."""
        if not (found := self._matches(wanted)):
            names = ", ".join(self.columns[:30])
            raise InputError(f"{self.name} has no column {wanted!r}. Choose {flag} from: {names}.")
        return found[0]

    def named(self, usual: Iterable[str]) -> str | None:
        """The column with the first of those names, whatever its case and spacing."""
        columns = {_name_key(name): name for name in self.columns}
        return next((columns[key] for key in map(_name_key, usual) if key in columns), None)

    def listed_columns(self, wanted: str, flag: str) -> list[str]:
        """The columns that `wanted` lists between commas. A name may hold commas too."""
        pieces, names = wanted.split(","), []
        while pieces:
            runs = [",".join(pieces[:end]) for end in range(len(pieces), 0, -1)]
            longest = next(filter(self._matches, runs), pieces[0])
            names.append(self.column(longest, flag))
            del pieces[: longest.count(",") + 1]
        return list(dict.fromkeys(names))

    def _matches(self, wanted: str) -> list[str]:
        found = [name for name in self.columns if name == wanted]
        wanted = wanted.strip().lower()
        found += [name for name in self.columns if name.strip().lower() == wanted]
        return found + [name for n, name in enumerate(self.columns, 1) if str(n) == wanted]

    def text_column(self, wanted: str | None) -> str:
        """What `wanted` names or numbers, or else the column that clearly holds text."""
        if wanted is not None:
            names = self.listed_columns(wanted, "--text_column")
            several = Several(",".join(names))
            several.parts = names
            return several if len(names) > 1 else names[0]
        exact = [name for name in self.columns if name.strip().lower() == "text"]
        named = [name for name in self.columns if name.strip().lower() in TEXT_NAMES]
        prose = list(filter(self._holds_prose, self.columns))
        prose = self.without_results(prose) or prose
        for found in exact, self.columns, [name for name in named if name in prose], prose or named:
            if len(found) == 1:
                return found[0]
        raise InputError(
            f"{self.name}: it isn't clear which column holds the text. "
            f"Choose --text_column from: {', '.join((prose or self.columns)[:30])}."
        )

    def heading(self, column: str) -> str | None:
        """What --text_column would call it in another file, or None if this one has no names."""
        return None if self.headings == {} or self.format in ("text", "fasttext") else str(column)

    def without_results(self, names: list[str]) -> list[str]:
        """Leaves out the columns that --output added, which hold neither texts nor labels."""
        if set(RESULT_NAMES).isdisjoint(self.columns):
            return names
        if self.columns[0] == "row":  # Outside a review, a reason may well be the user's label.
            names = [name for name in names if name != "reason"]
        return [name for name in names if not _RESULT.fullmatch(name)]

    def texts(self, wanted: str | None) -> tuple[str, Iterator[str]]:
        """What was detected, and the cells of the text column."""
        if self.format == "text" or not self.sample:
            return self.description, (cells["text"] for _, cells in self.rows)
        column = self.text_column(wanted)
        texts = (self.cell(cells, column) for _, cells in self.rows)
        return f"{self.description}, column {column!r}", texts

    def cell(self, cells: dict[str, str], column: str) -> str:
        if isinstance(column, Several):  # A line break ends a word, and a sentence of a corpus.
            return "\n".join(filter(str.strip, (self.cell(cells, part) for part in column.parts)))
        if isinstance(cell := cells.get(column, ""), Nested):
            raise InputError(
                f"{self.name}: {column!r} holds a list of several items, not a text. Save its "
                f"items one to a line, as `jq -c '.{column}[]'` does, or name another column."
            )
        return cell.replace("\r\n", "\n").replace("\r", " ") if "\r" in cell else cell

    def _holds_prose(self, column: str) -> bool:
        cells = [row[column] for row in self.sample if column in row]
        words = [len(_WORD.findall(cell[:200])) for cell in cells if cell.strip()]
        return sum(words) > 2.5 * len(words) or any(isinstance(cell, Nested) for cell in cells)


def _name_key(name: str) -> str:
    return re.sub(r"(?<=\w)[-_ ]", "", name.strip().lower())


def suffix_format(name: str) -> str | None:
    """The format that a file's name gives, whatever its compression."""
    name = re.sub(r"\.(gz|bz2|xz|zip)$", "", name.lower())
    return next((key for key, ends in _SUFFIXES.items() if re.search(rf"\.({ends})$", name)), None)


def read_table(path: PathLike, options: ReadOptions | None = None) -> Table:
    """Opens a file as a table.

    Args:
        path: A file, `archive.zip/NAME`, `book.xlsx/SHEET`, a folder of Parquet parts, or "-".
        options: What overrules the suffix, and what is otherwise detected.

    Returns:
        The table. Its file is closed when its rows run out or are dropped.
    """
    with ExitStack() as stack:
        table = _opened(path, options or ReadOptions(), stack)
        rows = table.rows if table.format == "text" else _without_final_blanks(table.rows)
        first, rows = peek(rows, _size, SAMPLE_SIZE)
        sample = [cells for _, cells in first]
        columns = list(dict.fromkeys(itertools.chain.from_iterable(sample))) or ["text"]
        check_width(table.name, len(columns))
        return table._replace(columns=columns, sample=sample, rows=_closing(rows, stack.pop_all()))


def _opened(path: PathLike, options: ReadOptions, stack: ExitStack) -> Table:
    """The table without its sample and columns."""
    if is_parquet_folder(path):
        return _parquet_table(path, stack)
    name, stream = stack.enter_context(open_bytes(path))
    told = None if options.format == "auto" else options.format
    format = told or suffix_format(name) or suffix_format(str(path)) or "text"
    if format == "parquet" or stream.peek().startswith(b"PAR1\x15"):
        return _parquet_table(path, stack)
    if is_workbook(name, stream):
        return _grid_table(name, "xlsx", *read_workbook(path, stream, options))
    if not told and re.search(r"\.(x?html?|xml|rtf)(\.gz)?$", name.lower()):
        raise InputError(f"{name} is markup. Convert it with pandoc, or pass --format=text.")
    lines = Lines(name, stream, options.encoding)
    if not told and _is_fasttext(lines.sample, format):
        format = "fasttext"
    if format in ("csv", "tsv"):
        found, grid, style = read_delimited(lines, options)
        return _grid_table(name, format, f"{lines.encoding}, {found}", grid)._replace(style=style)
    read = {"text": _text_rows, "jsonl": _json_rows, "fasttext": _fasttext_rows}[format]
    return Table(name, format, f"{format}, {lines.encoding}", read(lines))


def _grid_table(name: str, format: str, found: str, grid: Grid) -> Table:
    header = f"header on line {grid.header_line}" if grid.header_line else "no header"
    return Table(name, format, f"{format}, {found}, {header}", grid.rows, headings=grid.headings)


def _parquet_table(path: PathLike, stack: ExitStack) -> Table:
    schema, records = read_parquet(path, stack)
    rows = enumerate(map(Flattened, records), 1)
    class_names = _class_names(path, schema)
    return Table(str(path), "parquet", "parquet", rows, class_names=class_names, schema=schema)


def _size(row: tuple[int, dict[str, str]]) -> int:
    return 200 + len(row[1]) + sum(map(len, row[1].values()))


def _closing(rows: Rows, stack: ExitStack) -> Rows:
    with stack:
        yield from rows


def _without_final_blanks(rows: Rows) -> Rows:
    """Blank lines between records keep their place; those that end the file are no records."""
    blanks = 0
    for line, cells in rows:
        if cells:
            yield from ((blank, {}) for blank in range(line - blanks, line))
            yield line, cells
        blanks = 0 if cells else blanks + 1


def _text_rows(lines: Lines) -> Rows:
    return ((number, {"text": line.rstrip("\r\n")}) for number, line in enumerate(lines.raw, 1))


def _json_rows(lines: Lines) -> Rows:
    filled = [line.strip() for line in lines.sample if line.strip()]
    if not filled or (len(filled) > 1 and re.fullmatch(r'\{.*\}|".*"', filled[0])):
        records: Any = (_load(lines.name, line, number) for number, line in lines.numbered)
    else:
        whole = _load(lines.name, "\n".join(line for _, line in lines.numbered))
        records = whole if isinstance(whole, list) else [whole]
        # A lone object's list of sentences may be the rows, so it mustn't be read as one text.
        for key, value in whole.items() if isinstance(whole, dict) else ():
            if isinstance(value, list) and sum(" " in str(item) for item in value) > 1:
                records = [records[0] | {key: [value]}]  # A nested list is refused as a text.
        # An object with no text of its own only wraps its list, as in {"data": [...]}.
        if isinstance(whole, dict) and str not in map(type, whole.values()):
            lists = [value for value in whole.values() if isinstance(value, list)]
            records = lists[0] if len(lists) == 1 else lists or records
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict | str | None):
            example = '[{"text": "One."}, {"text": "Two."}]'
            raise InputError(f"{lines.name}, item {number}: not a record. Save it as {example}.")
        yield number, Flattened(record if isinstance(record, dict) else {"text": record})


def _load(name: str, text: str, line: int = 1) -> Any:
    try:
        return json.loads(text, strict=False) if text.strip() else {}
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(f"{name}, line {line}: not JSON. Mend it, or check --format.") from error


def _is_fasttext(sample: list[str], format: str) -> bool:
    """fastText's files have no suffix of their own, but most of their lines have its mark."""
    filled = [line for line in sample if line.strip()]
    if format != "text":  # With a header, or with other columns, it is what its name says.
        return bool(filled) and all(re.match(r"__label__[^\s,;]+\s[^\t]*$", row) for row in filled)
    return 2 * sum(bool(_FASTTEXT_LABEL.search(line)) for line in filled) > len(filled)


def _fasttext_rows(lines: Lines) -> Rows:
    """A label is any word that starts with __label__. Scripts also end it with a tab or a comma."""
    labelled = [line for line in lines.sample if "__label__" in line]
    label = _FASTTEXT_LABEL
    for pattern in r"__label__((?:(?!__label__)[^\t]){1,60})\t", r"__label__([^\s,]+) ?,":
        if all(re.match(pattern, line) for line in labelled):
            label = re.compile(f"{pattern}|{_FASTTEXT_LABEL.pattern}")
    for number, line in lines.numbered:
        labels = [found[found.lastindex or 0] for found in label.finditer(line)]
        record = {"text": label.sub("", line).strip(), "label": labels or None}
        yield number, Flattened(record) if line.strip() else {}


def _class_names(path: PathLike, schema: Any) -> dict[str, list[str]]:
    """The names that Hugging Face's `datasets` stores for the classes in a Parquet file."""
    notes = _load(str(path), (schema.metadata or {}).get(b"huggingface", b"").decode())
    class_names = {}
    for column, feature in notes.get("info", {}).get("features", {}).items():
        if isinstance(feature, dict):
            feature = feature.get("feature", feature)  # A list describes its items here.
        if isinstance(feature, dict) and isinstance(feature.get("names"), list):
            class_names[column] = feature["names"]
    return class_names


def _cells(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """A nested field is named `outer.inner`."""
    cells: dict[str, str] = {}
    for key, value in record.items():
        name = prefix + key
        cells |= _cells(value, f"{name}.") if isinstance(value, dict) else {name: _text(value)}
    return cells


def _text(value: Any) -> str:
    if isinstance(value, list):
        if any(isinstance(item, dict | list | tuple) for item in value):
            return Nested()
        items = list(map(_text, value))
        joined = Joined(" ".join(items))
        joined.items = items
        return joined
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if not isinstance(value, bytes):  # JSON can spell lone surrogates, which nothing can write.
        value = str(value).encode("utf-8", "replace")
    return value.decode("utf-8", "replace")
