"""Fills the columns of a prepared corpus. A pass that is interrupted goes on from where it was."""

import json
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fakesent_tf.core import files
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import Progress, duration
from fakesent_tf.core.storage import layout
from fakesent_tf.nn.objective import ColumnMaker
from fakesent_tf.training.data.examples import Column, sentences_of
from fakesent_tf.training.data.shards import Shards

_FIRST_CHUNK, _CHUNK = 64, 1_024


@dataclass
class ColumnIndex:
    """What is safely on the disk. A column's file may hold more, from a pass that was killed."""

    kinds: dict[str, Any] = field(default_factory=dict)  # Each column's type, and a row's shape.
    rows: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0  # What they have cost, which counts towards a run's time limit.
    whole: bool = False  # Whether they, and all that is made from them, are finished.

    @staticmethod
    def open(folder: Path) -> "ColumnIndex":
        path = folder / layout.COLUMN_INDEX
        return ColumnIndex(**json.loads(path.read_bytes())) if path.exists() else ColumnIndex()

    def save(self, folder: Path) -> None:
        files.write_json(folder / layout.COLUMN_INDEX, asdict(self))

    def columns(self, folder: Path, part: str) -> dict[str, Column]:
        return {
            name: Column(_path(folder, part, name), dtype, (self.rows.get(part, 0), *shape))
            for name, (dtype, shape) in self.kinds.items()
        }


class Part(NamedTuple):
    """Texts to fill columns for."""

    name: str
    size: int
    texts: Callable[[np.ndarray], list[str]]  # It gives the texts of some rows.
    share: float  # The part ends once the columns have used this share of the time limit in all.

    @staticmethod
    def of_sentences(name: str, texts: Shards, share: float, most: float = math.inf) -> "Part":
        size = int(min(len(texts), most))
        return Part(name, size, lambda rows: texts.texts(sentences_of(rows, texts)), share)


def fill(
    folder: Path,
    index: ColumnIndex,
    parts: Sequence[Part],
    makers: Mapping[str, ColumnMaker],
    time_limit: float,
) -> None:
    """Each part gets at least one chunk, whatever the time limit in seconds."""
    origin = time.monotonic() - index.seconds
    with Progress() as progress:
        for part, size, texts, share in parts:
            end, began, first = share * time_limit, index.seconds, index.rows.get(part, 0)
            while (done := index.rows.get(part, 0)) < size and (not done or index.seconds < end):
                # The first chunks are small, so that a slow teacher's progress shows soon.
                count = min(max(done, _FIRST_CHUNK), _CHUNK)
                chunk = texts(np.arange(done, min(done + count, size)))
                for name, maker in makers.items():
                    values = _checked(name, np.asarray(maker(list(chunk))), len(chunk), index)
                    _write(_path(folder, part, name), done, values)
                index.rows[part], index.seconds = done + len(chunk), time.monotonic() - origin
                index.save(folder)
                done = index.rows[part]
                left = (index.seconds - began) * (size - done) / (done - first)
                left = max(0.0, min(left, end - index.seconds))
                progress.show(
                    f"Running the teacher: {done:,} of {size:,} ({part})  {duration(left)} left",
                    max(done / size, index.seconds / end),
                )


def append(folder: Path, index: ColumnIndex, name: str, parts: dict[str, np.ndarray]) -> None:
    """Writes a whole column, from its values for each part."""
    for part, values in parts.items():
        _write(_path(folder, part, name), 0, _checked(name, values, len(values), index))
        index.rows[part] = len(values)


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
