"""Fills the columns of a prepared corpus. A pass that is interrupted goes on from where it was."""

import json
import math
import os
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.data.examples import Column, sentences_of
from fakesent_tf.data.shards import Shards
from fakesent_tf.storage import layout
from fakesent_tf.support import files
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import Progress

ColumnMaker = Callable[[list[str]], np.ndarray]  # Sentences to numbers [sentences, ...].
_CHUNK = 1_024
_VALIDATION_SHARE = 0.1  # The most of the time that the held-out sentences may take.


@dataclass
class ColumnIndex:
    """What is safely on the disk. A column's file may hold more, from a pass that was killed."""

    kinds: dict[str, Any] = field(default_factory=dict)  # Each column's type, and a row's shape.
    rows: dict[str, int] = field(default_factory=lambda: {"validation": 0, "training": 0})
    seconds: float = 0.0  # What they have cost, which counts towards a run's time limit.
    whole: bool = False

    @staticmethod
    def open(folder: Path) -> "ColumnIndex":
        path = folder / layout.COLUMN_INDEX
        return ColumnIndex(**json.loads(path.read_bytes())) if path.exists() else ColumnIndex()

    def save(self, folder: Path) -> None:
        files.write_json(folder / layout.COLUMN_INDEX, asdict(self))

    def columns(self, folder: Path, part: str) -> dict[str, Column]:
        return {
            name: Column(_path(folder, part, name), dtype, (self.rows[part], *shape))
            for name, (dtype, shape) in self.kinds.items()
        }


def fill(
    folder: Path,
    texts: Mapping[str, Shards],
    makers: Mapping[str, ColumnMaker],
    most_seconds: float = math.inf,
    most_rows: float = math.inf,
) -> ColumnIndex:
    """Stops at either limit, though each part gets at least one chunk."""
    index = ColumnIndex.open(folder)
    origin = time.monotonic() - index.seconds
    validation_ends = index.seconds + _VALIDATION_SHARE * most_seconds
    with Progress() as progress:
        for part, seconds in ("validation", validation_ends), ("training", most_seconds):
            size = len(texts[part])
            wanted = min(size, max(most_rows, 1)) if part == "training" else size
            while (done := index.rows[part]) < wanted and (not done or index.seconds < seconds):
                rows = np.arange(done, min(done + _CHUNK, size))
                chunk = texts[part].texts(sentences_of(rows, texts[part]))
                for name, maker in makers.items():
                    values = _checked(name, np.asarray(maker(list(chunk))), len(rows), index)
                    _write(_path(folder, part, name), done, values)
                index.rows[part], index.seconds = done + len(rows), time.monotonic() - origin
                index.save(folder)
                progress.show(
                    f"{', '.join(makers)}: {index.rows[part]:,} of {size:,} {part} sentences",
                    max(index.rows[part] / wanted, index.seconds / seconds),
                )
    index.whole = True
    index.save(folder)
    return index


def _checked(name: str, values: np.ndarray, count: int, index: ColumnIndex) -> np.ndarray:
    dtype, shape = index.kinds.setdefault(name, (values.dtype.name, values.shape[1:]))
    if values.shape != (count, *shape):
        raise InputError(
            f"The {name} gave shape {list(values.shape)} where {[count, *shape]} was due. "
            "It must give the same numbers for each sentence throughout a run."
        )
    return values.astype(dtype)


def _write(path: Path, first_row: int, values: np.ndarray) -> None:
    try:
        with path.open("ab") as file:
            file.truncate(first_row * values[0].nbytes)
            file.write(values.tobytes())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise files.cannot_write(path.parent, error) from error


def _path(folder: Path, part: str, name: str) -> Path:
    return folder / layout.named(layout.COLUMN, f"{part}-{name}")
