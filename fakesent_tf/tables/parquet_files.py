"""The records of a Parquet file, or of a folder of parts, a few at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.tables.headers import Names


class ArrowRecord(dict[str, Any]):
    """A Parquet record, and its place in a batch, from which it can be copied exactly."""

    batch: Any
    place: int


def is_parquet_folder(path: PathLike) -> bool:
    """Whether it is one table in parts: a folder with Parquet files, and no others."""
    return {file.suffix for file in _visible_files(Path(path).expanduser())} == {".parquet"}


def _visible_files(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*") if folder.is_dir() else ():
        # Spark and Arrow skip such names too, which include an unfinished job's _temporary.
        if file.is_file() and not any(name[0] in "._" for name in file.relative_to(folder).parts):
            yield file


def read_parquet(path: PathLike, stack: ExitStack) -> tuple[Any, Iterator[ArrowRecord]]:
    """Arrow's schema and the records, of a file or a folder of parts. `stack` explains errors."""
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(f"{path} is a Parquet file. Run `pip install pyarrow`.") from error

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except (pyarrow.ArrowException, OSError) as error:
            message = f"{path} is not whole Parquet ({error}). Copy or unpack it."
            raise InputError(message) from error

    def opened(part: Path) -> Any:
        # As nanoseconds, Spark's timestamps would overflow silently outside 1677 to 2262.
        return pyarrow.parquet.ParquetFile(part, coerce_int96_timestamp_unit="us")

    def records() -> Iterator[ArrowRecord]:
        for part in parts:
            with opened(part) as file:
                keys = _partition(part, root, file.schema_arrow.names)
                if [*file.schema_arrow.names, *keys] != schema.names:
                    raise InputError(f"{part} has other columns than {parts[0]}. Name one file.")
                for batch in file.iter_batches(batch_size=256):
                    added = [pyarrow.array([key] * len(batch), "string") for key in keys.values()]
                    whole = pyarrow.record_batch([*batch.columns, *added], schema.names)
                    yield from _arrow_records(path, whole.cast(schema), names)

    stack.enter_context(explained())
    root = Path(path).expanduser()
    parts = sorted(_visible_files(root), key=_in_number_order) or [root]
    with opened(parts[0]) as file:
        schema, is_divided = file.schema_arrow, len(parts) > 1 or file.num_row_groups > 1
    for place, field in enumerate(schema):
        # Each row group has its own categories, and together they can outgrow a small index.
        if is_divided and pyarrow.types.is_dictionary(kind := field.type):
            wider = pyarrow.dictionary("int32", kind.value_type, kind.ordered)
            schema = schema.set(place, field.with_type(wider))
    for key in _partition(parts[0], root, schema.names):
        schema = schema.append(pyarrow.field(key, "string"))
    names = [*map(Names().new, schema.names)]
    return schema, records()


def _in_number_order(part: Path) -> str:
    """Dask's part.2.parquet comes before its part.10.parquet."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(part))


def _partition(part: Path, root: Path, columns: list[str]) -> dict[str, str | None]:
    """The columns that a partitioned table keeps in its folders' names, as in label=spam/."""
    is_part = part != root or re.match("part[-.]|[0-9a-f]{32}-", part.name)
    folders = takewhile(lambda name: "=" in name, reversed(part.parent.parts if is_part else ()))
    pairs = (map(unquote, name.split("=", 1)) for name in reversed([*folders]))
    null = "__HIVE_DEFAULT_PARTITION__"
    return {key: None if value == null else value for key, value in pairs if key not in columns}


def _arrow_records(path: PathLike, batch: Any, names: list[str]) -> Iterator[ArrowRecord]:
    columns = []
    for name, column in zip(names, batch.columns, strict=True):
        try:
            columns.append(column.to_pylist())
        except (ValueError, OverflowError) as error:  # Python has no nanoseconds, nor year 10000.
            if column.type.num_fields:
                raise InputError(f"{path}: can't read {name!r} ({error}). Drop it.") from error
            columns.append(column.cast("string").to_pylist())
    for place, values in enumerate(zip(*columns, strict=True)):
        record = ArrowRecord(zip(names, values, strict=True))
        record.batch, record.place = batch, place
        yield record


def as_arrow(records: Sequence[Any]) -> Any:
    """A table of these `ArrowRecord`s alone, with the file's own types and values."""
    import pyarrow

    rows = [record.batch.slice(record.place, 1) for record in records]
    return pyarrow.Table.from_batches(rows).combine_chunks()
