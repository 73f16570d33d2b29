"""Checkpoints: one .npz file each, written atomically and verified by its checksums when read."""

import dataclasses
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from fakesent_tf.support import files
from fakesent_tf.support.errors import InputError
from fakesent_tf.support.messages import say
from fakesent_tf.training.schedule import State

_PATTERN = "step-*.npz"
_KEPT = 2


class Checkpoints:
    """`variables` are the trainable weights and the optimizer's; frozen tables aren't saved."""

    def __init__(self, folder: Path, variables: Sequence[tf.Variable]) -> None:
        self._folder, self._variables = folder, variables

    def save(self, state: State, best: Sequence[np.ndarray]) -> None:
        path = self._folder / _PATTERN.replace("*", f"{state.step:010}")
        header = np.frombuffer(json.dumps(dataclasses.asdict(state)).encode(), np.uint8)
        with files.atomic(path) as partial:
            np.savez(partial, header, *(variable.numpy() for variable in self._variables), *best)
        # Any that are newer were damaged, and have now been overtaken.
        sound = [other for other in saved(self._folder) if other <= path][:_KEPT]
        for other in set(saved(self._folder)) - set(sound):
            other.unlink()

    def restore(self) -> tuple[State, list[np.ndarray]]:
        """Loads the newest sound checkpoint. Returns its state, and the best weights so far."""
        paths = saved(self._folder)
        for path in paths:
            try:
                with path.open("rb") as stream, np.load(stream) as archive:
                    header, *arrays = archive.values()
                state = State(**json.loads(header.tobytes()))
                count = len(self._variables)
                for variable, value in zip(self._variables, arrays[:count], strict=True):
                    variable.assign(value)
                return state, arrays[count:]
            except (zipfile.BadZipFile, OSError, EOFError, ValueError, RuntimeError) as error:
                say(f"Can't use {path} ({error!s:.200}).")
        if paths:
            raise InputError(
                f"No checkpoint in {self._folder} can be used. Restore one from a copy, or start "
                "again with --overwrite."
            )
        return State(), []


def saved(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted(folder.glob(_PATTERN), reverse=True)
