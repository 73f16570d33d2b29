"""Copies weights from one layer to another."""

import keras
import numpy as np


def copy_weights(source: keras.Layer, target: keras.Layer) -> None:
    for old, new in zip(source.weights, target.weights, strict=True):
        new.assign(old.value)


def copy_rows(
    old: keras.Variable, old_names: np.ndarray, new: keras.Variable, new_names: np.ndarray
) -> None:
    """Rows follow their names. Those that `old` lacks stay as they are."""
    rows = {name: row for row, name in enumerate(old_names[: old.shape[0]])}
    sources = np.array([rows.get(name, -1) for name in new_names[: new.shape[0]]])
    values = new.numpy()
    values[sources >= 0] = old.numpy()[sources[sources >= 0]]
    new.assign(values)
