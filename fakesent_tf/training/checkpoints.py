"""Checkpoints: one .npz file each, written atomically and verified by its checksums when read."""

import dataclasses
import json
import time
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.core import files
from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.migrations import check_options
from fakesent_tf.training.schedule import State

_KEPT = 2
_SECONDS, _MOST_TIME = 60.0, 0.02  # A large model is saved less often, to take only this share.


class Checkpoints:
    """`variables` are the trainable weights and the optimizer's; frozen tables aren't saved."""

    def __init__(self, folder: Path, variables: Sequence[tf.Variable], steps: int | None) -> None:
        self._folder, self._variables, self._steps = folder, variables, steps
        self._due = time.monotonic() + _SECONDS

    def is_due(self, step: int) -> bool:
        """Every `steps` if that was given, and otherwise by the clock."""
        return step % self._steps == 0 if self._steps else time.monotonic() >= self._due

    def save(self, state: State, best: Sequence[np.ndarray]) -> None:
        start = time.monotonic()
        path = self._folder / layout.named(layout.CHECKPOINT, f"{state.step:010}")
        header = np.frombuffer(json.dumps(dataclasses.asdict(state)).encode(), np.uint8)
        arrays = [header, *(variable.numpy() for variable in self._variables)]
        if state.best_step != state.step:  # Otherwise the best weights are these.
            arrays += best
        with files.atomic(path) as partial:
            np.savez(partial, **_packed(arrays))
        # Any that are newer were damaged, and have now been overtaken.
        sound = [other for other in self._saved() if other <= path][:_KEPT]
        for other in set(self._saved()) - set(sound):
            other.unlink()
        end = time.monotonic()
        self._due = end + max(_SECONDS, (end - start) / _MOST_TIME)

    def restore(self) -> tuple[State, list[np.ndarray]]:
        """Loads the newest sound checkpoint. Returns its state, and any other, better weights."""
        paths = self._saved()
        for path in paths:
            try:
                with path.open("rb") as stream, np.load(stream) as archive:
                    header, *arrays = _unpacked(archive)
                fields = json.loads(header.tobytes())
                check_options(State, fields)
                state = State(**fields)
                count = len(self._variables)
                for variable, value in zip(self._variables, arrays[:count], strict=True):
                    variable.assign(value)
                return state, arrays[count:]
            except InputError:
                raise
            except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError) as error:
                warn(f"Can't use {path} ({error!s:.200}).")
        if paths:
            raise InputError(
                f"No checkpoint in {self._folder} can be used. Restore one from a copy, or start "
                "again with --overwrite."
            )
        return State(), []

    def _saved(self) -> list[Path]:
        """The checkpoints' files, the newest first."""
        return sorted(self._folder.glob(layout.CHECKPOINT), reverse=True)


def _packed(arrays: list[np.ndarray]) -> dict[str, Any]:
    """Leaves out rows of zeros, which Adam has for each token that the corpus lacks."""
    named = {}
    for number, array in enumerate(arrays):
        if array.ndim == 2 and not (used := array.any(axis=1)).all():
            array, named[f"used_{number}"] = array[used], used
        named[f"arr_{number}"] = array
    return named


def _unpacked(archive: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    arrays: list[np.ndarray] = []
    while (array := archive.get(f"arr_{len(arrays)}")) is not None:
        if (used := archive.get(f"used_{len(arrays)}")) is not None:
            rows, array = array, np.zeros((len(used), array.shape[1]), array.dtype)
            array[used] = rows
        arrays.append(array)
    return arrays
