"""TensorBoard's event files, written without TensorBoard, which `tf.summary.scalar` would need."""

import socket
import time
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from fakesent_tf.core import files
from fakesent_tf.core.storage import layout


class Logs:
    """The file is made at the first write, so a worker that writes nothing leaves none."""

    def __init__(self, folder: Path, first_step: int) -> None:
        self._path = folder / layout.named(layout.LOG, f"{time.time_ns()}.{socket.gethostname()}")
        # The restart tells TensorBoard to forget what a killed run logged after its checkpoint.
        restart = _event(step=first_step + 1, session_log={"status": "START"})
        self._pending = [_event(file_version="brain.Event:2"), restart]
        self._writer: tf.io.TFRecordWriter | None = None

    def write(self, step: int, scalars: Mapping[str, float]) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars.items()]
        self._pending.append(_event(step=step, summary={"value": values}))
        try:
            self._path.parent.mkdir(exist_ok=True)
            self._writer = self._writer or tf.io.TFRecordWriter(str(self._path))
            while self._pending:
                self._writer.write(self._pending.pop(0))
            self._writer.flush()
        except (OSError, tf.errors.OpError) as error:
            raise files.cannot_write(self._path.parent, error) from error


def _event(**content: object) -> bytes:
    return tf.compat.v1.Event(wall_time=time.time(), **content).SerializeToString()
