"""Publishes a model as the next numbered SavedModel of a folder, once it has passed its checks."""

import errno
import json
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.exporting import saved_model, warmup
from fakesent_tf.exporting.model_card import model_card
from fakesent_tf.model import Model, load
from fakesent_tf.support import files
from fakesent_tf.support.errors import FakesentError, SettingsError

_SAMPLES = [
    "The committee hasn't reached a decision on the budget, and it won't meet again this year.",
    "Yes.",
    "",
    "Ein schönes Café — привет, 世界!",
]


def export(
    model: Model | files.PathLike, export_dir: files.PathLike | None = None, archive: bool = False
) -> Path:
    """Returns the new version's folder. `export_dir` defaults to export/ in the run folder.

    `archive` also writes `<version>.tar.gz` beside it, which TF Hub loads from a URL.
    """
    if not isinstance(model, Model):
        model = load(model)
    if export_dir is None:
        if len(model._networks) != 1 or not model.run_dirs:
            raise SettingsError("This model has no one run folder, so name an --export_dir.")
        export_dir = model.run_dirs[0] / "export"
    metrics = [_recorded_scores(run_dir) for run_dir in model.run_dirs]
    known = len(metrics) == len(model._networks)
    version = publish_model(model, Path(export_dir), metrics if known else [])
    if archive:
        with (
            files.atomic(f"{version}.tar.gz") as partial,
            tarfile.open(partial, "w:gz", compresslevel=1) as tar,
        ):
            for path in sorted(version.iterdir()):
                tar.add(path, path.name)
    return version


def publish_model(model: Model, export_dir: Path, metrics: Sequence[dict[str, Any]]) -> Path:
    """`metrics` are for the model card: one for each part of the model, or none."""
    if (export_dir / "saved_model.pb").exists():
        raise SettingsError(f"{export_dir} is one version. Give --export_dir the folder above it.")
    if model._precision != "float32":
        raise SettingsError("Exports are float32. Load the model without `precision` to export it.")
    # TF-Serving takes any folder with a numeric name as finished, so this one gets it last.
    with files.scratch_path(export_dir) as partial:
        partial.mkdir()
        try:
            signatures = saved_model.write(model, partial)
            warmup.write(partial, signatures, _SAMPLES)
        except tf.errors.OpError as error:
            raise files.cannot_write(export_dir, error) from error
        settings = [network.settings for network in model._networks]
        parts = list(zip(settings, metrics or [{}] * len(settings), strict=True))
        (partial / "README.md").write_text(model_card(parts, model.dim, signatures), "utf-8")
        _verify(model, partial)
        return _take_next_number(partial, export_dir)


def _verify(model: Model, folder: Path) -> None:
    if ops := saved_model.unservable_ops(folder):
        raise FakesentError(
            f"Nothing was exported: TF-Serving can't run {', '.join(ops)}. "
            "Install the versions of constraints.txt, and export again."
        )
    expected = {"embeddings": model.encode, "probabilities": model.score}
    # A GPU multiplies in TensorFloat-32, and the model runs cuDNN there while the export doesn't.
    tolerance = 1e-2 if tf.config.get_visible_devices("GPU") else 1e-4
    reloaded = tf.saved_model.load(str(folder))
    for signature in reloaded.signatures.values():
        for name, values in signature(sentences=tf.constant(_SAMPLES)).items():
            difference = np.abs(values.numpy() - expected[name](_SAMPLES)).max()
            if not difference <= tolerance:
                raise FakesentError(
                    f"Nothing was exported: the reloaded {name} differ from the model's by "
                    f"{difference:.2g}. Install the versions of constraints.txt, and export again."
                )


def _take_next_number(partial: Path, export_dir: Path) -> Path:
    while True:
        # An archive outlives its folder, and Hub caches by URL, so its number stays taken too.
        names = (path.name.removesuffix(".tar.gz") for path in export_dir.iterdir())
        version = export_dir / str(1 + max(map(int, filter(str.isdecimal, names)), default=0))
        try:
            files.publish(partial, version)
            return version
        except OSError as error:  # Another export may have just taken the number.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise


def _recorded_scores(run_dir: Path) -> dict[str, Any]:
    def read(name: str) -> dict[str, Any]:
        try:
            return json.loads((run_dir / name).read_bytes())
        except (OSError, ValueError):
            return {}

    metrics, results = read("metrics.json"), read("eval/results.json")
    # Results that are older than the model are those of one that it replaced.
    if (
        results
        and (run_dir / "eval/results.json").stat().st_mtime
        >= (run_dir / "model.keras").stat().st_mtime
    ):
        metrics["evaluation"] = {
            task: {name: value for name, value in result.items() if isinstance(value, float)}
            for task, result in results.items()
        }
    return metrics
