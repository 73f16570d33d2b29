"""What a classifier's preparation leaves in the prepared folder for the steps after training."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from fakesent_tf.core import files
from fakesent_tf.core.storage import layout
from fakesent_tf.training.data.prepared import open_values


def write_notes(folder: Path, labels: dict[str, np.ndarray], **notes: Any) -> None:
    """`labels` are each part's, with any that a teacher gave."""
    listed = {part: values.tolist() for part, values in labels.items()}
    files.write_json(folder / layout.BASELINES, notes | {"labels": listed})


def read_notes(folder: Path) -> dict[str, Any]:
    return json.loads((folder / layout.BASELINES).read_bytes())


def final_labels(folder: Path) -> dict[str, np.ndarray]:
    if labels := read_notes(folder).get("labels"):
        return {part: np.array(values, np.int32) for part, values in labels.items()}
    return open_values(folder, "labels")  # Formats 2 and 3 have only the table's own.
