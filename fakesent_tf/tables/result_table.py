"""A table in, and the same table out with columns of results."""

import pickle
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from fakesent_tf.core import files
from fakesent_tf.core.arrays import chunked
from fakesent_tf.core.messages import Progress, say, warn
from fakesent_tf.core.read_options import ReadOptions
from fakesent_tf.tables import sentences
from fakesent_tf.tables.headers import Names, check_width
from fakesent_tf.tables.labels import Columns, Example, every_example
from fakesent_tf.tables.parquet_files import as_arrow
from fakesent_tf.tables.reading import open_input
from fakesent_tf.tables.records import Flattened
from fakesent_tf.tables.table_writers import Chunk, Contents, Record, Writer
from fakesent_tf.tables.workbooks import SheetCell


class ResultTable:
    """Gives the records of `source`, and writes those that it is handed back, with their results.

        with table:
            for records, texts in table.chunks():
                table.write(records, {"probability": model.score(texts)})

    The results that `first` names stand before the input's columns. Rows wait on disk until the
    block ends, since a column or its type may first show in the last record.
    """

    def __init__(
        self,
        source: files.PathLike,
        options: ReadOptions,
        target: Path,
        writer: Writer,
        first: Collection[str] = (),
    ) -> None:
        self._table, self._options = open_input(source, options), options
        self._text = self._table.text_column(
            None if self._table.format == "text" else options.text_column
        )
        self._target, self._writer, self._first = target, writer, first
        self._own = {name: None for cells in self._table.sample for name in self._record(cells)}
        self._results: dict[str, None] = {}
        self._count = 0

    def chunks(self) -> Iterator[tuple[list[Record], list[str]]]:
        """Each line or record with its text, blank ones included, in lists of a bounded size."""
        table, rows, count = self._table, [], 0
        column = "" if table.format == "text" else f", column {self._text!r}"
        say(f"Reading {table.name}: {table.description}{column}")
        self._options.warn_of_unused(table.name, table.format)

        def contents() -> Iterator[str]:
            for _, cells in table.rows:
                rows.append(cells)
                yield "".join(cells.values())

        progress = Progress(in_place=False)
        for _ in chunked(contents()):
            texts = [sentences.without_colors(table.cell(cells, self._text)) for cells in rows]
            yield [*map(self._record, rows)], texts
            count += len(rows)
            progress.show(f"{count:,} rows")
            rows.clear()

    def labelled(
        self, columns: Columns, classes: Collection[object]
    ) -> tuple[list[Record], list[Example]]:
        """All the records, each with its text and any labels, for a model with these `classes`."""
        rows = list(self._table.rows)
        sample = [cells for _, cells in rows]  # The labelled rows may be the last ones.
        names = list(dict.fromkeys(name for cells in sample for name in cells))
        table = self._table._replace(rows=iter(rows), sample=sample, columns=names)
        records = [*map(self._record, sample)]
        self._own |= {name: None for record in records for name in record}
        return records, every_example(table, columns, classes)

    def __enter__(self) -> Self:
        self._waiting = tempfile.TemporaryFile(dir=self._target.parent)
        return self

    def write(self, records: Sequence[Record], results: Mapping[str, Iterable[Any]]) -> None:
        """`results` has a value for each record, under the name of each new column."""
        rows: list[tuple[Record, Record]] = [(dict(record), {}) for record in records]
        for name, values in results.items():
            for (_, row), value in zip(rows, values, strict=True):
                row[name] = _plain(value)
        self._own |= {name: None for record in records for name in record}
        self._results |= dict.fromkeys(results)
        self._count += len(rows)
        check_width(self._table.name, len(self._own))
        self._writer.check_size(self._count, len(self._own) + len(self._results))
        if rows:
            copies_arrow = self._table.schema and self._writer.kind == "parquet"
            pickle.dump((rows, as_arrow(records) if copies_arrow else None), self._waiting)

    def __exit__(self, error: object, *_: object) -> None:
        with self._waiting:
            if error is None:
                with files.atomic(self._target) as partial:
                    self._writer.write(partial, self._contents())
                say(f"Wrote {self._count:,} row(s) to {self._target}.")

    def _record(self, cells: dict[str, str]) -> Record:
        """The values as the file has them."""
        if isinstance(cells, Flattened):
            return cells.record
        if self._table.format in ("jsonl", "fasttext"):  # A blank line
            return {}
        if self._table.format != "xlsx":
            return {name: cells.get(name, "") for name in self._table.columns}
        return {name: self._sheet_value(cells.get(name)) for name in self._table.columns}

    def _sheet_value(self, cell: str | None) -> Any:
        if isinstance(cell, SheetCell) and self._writer.kind != "xlsx":
            return cell.value if cell == str(cell.value) else str(cell)  # 000417 keeps its zeros.
        return cell or None

    def _contents(self) -> Contents:
        names, headings = self._own_names()
        first = [name for name in self._results if name in self._first]
        last = [name for name in self._results if name not in self._first]
        order = [*first, *names.values(), *last]

        def chunks() -> Iterator[Chunk]:
            self._waiting.seek(0)
            while self._waiting.peek(1):
                rows, arrow = pickle.load(self._waiting)
                records = [
                    {name: results[name] for name in first if name in results}
                    | {names[name]: value for name, value in record.items()}
                    | results
                    for record, results in rows
                ]
                yield records, arrow

        header = {name: headings.get(name, name) for name in order}
        return Contents(header, chunks, self._table.schema, names, self._table.style)

    def _own_names(self) -> tuple[dict[str, str], dict[str, str]]:
        """A distinct name for each input column, and the heading of each name in a sheet."""
        given = self._table.headings
        taken = Names([*self._results, *(self._own if given is None else given.values())])
        names: dict[str, str] = {}
        headings = {}
        for number, key in enumerate(self._own, 1):
            heading = key if given is None else given.get(key)
            if heading is None:  # The table has no header.
                name = heading = taken.new("text" if key == self._text else f"column_{key}")
            elif heading.strip() in self._results:
                name = taken.new(f"input_{heading.strip()}")
                warn(f"The input has a column {heading!r} too, which is kept as {name!r}.")
                heading = name
            elif heading != key and (not heading or heading in headings):
                name = taken.new(heading or f"column_{number}")
            else:
                name = heading
            names[key], headings[name] = name, heading
        return names, headings


def _plain(value: Any) -> Any:
    """Python's own types. A float32 keeps only the digits that it has, so 0.9 stays 0.9."""
    if isinstance(value, np.floating):
        return float(str(value))
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple | np.ndarray) else value
