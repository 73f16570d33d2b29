"""TensorBoard's event files, written without TensorBoard, which `tf.summary.scalar` would need."""

import socket
import time
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from fakesent_tf.core import files
from fakesent_tf.core.storage import layout


class Logs:
    def __init__(self, folder: Path, first_step: int) -> None:
        self._path = folder / layout.named(layout.LOG, f"{time.time_ns()}.{socket.gethostname()}")
        self._pending = [tf.compat.v1.Event(wall_time=time.time(), file_version="brain.Event:2")]
        # This tells TensorBoard to forget what a killed run logged after its last checkpoint.
        restart = tf.compat.v1.SessionLog(status=tf.compat.v1.SessionLog.START)
        self._add(first_step + 1, session_log=restart)
        self._writer: tf.io.TFRecordWriter | None = None

    def write(self, step: int, scalars: Mapping[str, float]) -> None:
        summary = tf.compat.v1.Summary()
        for tag, value in scalars.items():
            summary.value.add(tag=tag, simple_value=value)
        self._add(step, summary=summary)
        try:
            self._path.parent.mkdir(exist_ok=True)
            self._writer = self._writer or tf.io.TFRecordWriter(str(self._path))
            while self._pending:
                self._writer.write(self._pending.pop(0).SerializeToString())
            self._writer.flush()
        except (OSError, tf.errors.OpError) as error:
            raise files.cannot_write(self._path.parent, error) from error

    def _add(self, step: int, **content: object) -> None:
        self._pending.append(tf.compat.v1.Event(wall_time=time.time(), step=step, **content))
