"""The records of a Parquet file, a few at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.tables.delimited import unused_name


class ArrowRecord(dict[str, Any]):
    """A Parquet record, and its place in a batch, from which it can be copied exactly."""

    batch: Any
    place: int


def read_parquet(path: PathLike, stack: ExitStack) -> tuple[Any, Iterator[ArrowRecord]]:
    """Arrow's schema, and the records. `stack` closes the file."""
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

    stack.enter_context(explained())
    file = stack.enter_context(pyarrow.parquet.ParquetFile(os.path.expanduser(path)))
    names: list[str] = []
    for name in file.schema_arrow.names:
        names.append(unused_name(name, names))
    batches = file.iter_batches(batch_size=256)
    records = (record for batch in batches for record in _arrow_records(path, batch, names))
    return file.schema_arrow, records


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
