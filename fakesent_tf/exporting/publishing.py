"""Publishes a model as the next numbered SavedModel of a folder, once it has passed its checks."""

import errno
import json
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.core import files
from fakesent_tf.core.errors import FakesentError, SettingsError
from fakesent_tf.core.messages import warn
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.exporting import saved_model, warmup
from fakesent_tf.exporting.light.publishing import publish_light
from fakesent_tf.exporting.model_card import model_card
from fakesent_tf.model import Model, keras_backend, load
from fakesent_tf.nn.gpus import visible_gpus
from fakesent_tf.nn.keras_backend import KerasBackend
from fakesent_tf.nn.recurrent import Engine
from fakesent_tf.nn.text.tokenizer import LIBRARY_OPS
from fakesent_tf.nn.token_tables import shrink_tables

_SAMPLES = [
    "The committee hasn't reached a decision on the budget, and it won't meet again this year.",
    "Yes.",
    "",
    "Ein schönes Café — привет, 世界!",
]


def export(
    model: Model | files.PathLike,
    export_dir: files.PathLike | None = None,
    archive: bool = False,
    *,
    format: str = "saved_model",
    quantize: bool = False,
) -> Path:
    """Writes a model as the next numbered SavedModel of a folder, or as a light model.

    Args:
      model: A Keras model, or the path of one.
      export_dir: It defaults to export/ in the run folder, or to light/ for a light model.
      archive: Whether to also write `<version>.tar.gz`, which TF Hub loads from a URL.
      format: "saved_model" or "light".
      quantize: Whether the SavedModel holds its tables of token vectors in bytes, and frozen.

    Returns:
      The folder of the new version, or of the light model.

    >>> fakesent_tf.export(model, "served").as_posix()
    'served/1'
    """
    if format not in ("saved_model", "light"):
        raise SettingsError(f"--format must be saved_model or light. Received: {format!r}.")
    if archive and format == "light":
        raise SettingsError("--archive is for TF Hub, which loads no light model. Leave it out.")
    if quantize and format == "light":
        warn("--quantize has no effect: a light model's tables are always in few bits.")
    if not isinstance(model, Model):
        model = load(model)
    backend = keras_backend(model, "export")
    if backend.precision != "float32":
        raise SettingsError("Exports are float32. Load the model without `precision` to export it.")
    if export_dir is None:
        if len(backend.networks) != 1 or not model.run_dirs:
            raise SettingsError("This model has no one run folder, so name an --export_dir.")
        run = RunFolder(model.run_dirs[0])
        export_dir = run.light if format == "light" else run.exports
    folder, metrics = Path(export_dir).expanduser(), []
    if len(model.run_dirs) == len(backend.networks):
        metrics = [_recorded_scores(RunFolder(run), backend) for run in model.run_dirs]
    if format == "light":
        publish_light(backend, folder, model.run_dirs, metrics)
        return folder
    version = publish_model(backend, folder, metrics, quantize)
    if archive:
        with (
            files.atomic(layout.named(layout.ARCHIVE, version)) as partial,
            tarfile.open(partial, "w:gz", compresslevel=1) as tar,
        ):
            for path in sorted(version.iterdir()):
                tar.add(path, path.name)
    return version


def publish_model(
    model: KerasBackend, export_dir: Path, metrics: Sequence[dict[str, Any]], quantize: bool = False
) -> Path:
    """`metrics` are for the model card: one for each part of the model, or none."""
    if (export_dir / layout.SAVED_MODEL).exists():
        raise SettingsError(f"{export_dir} is one version. Give --export_dir the folder above it.")
    _warn_of_new_width(export_dir, model.info.dim)
    tables = []
    if quantize:
        model = KerasBackend([network.with_options() for network in model.networks], model.info.dim)
        tables = [table for part in model.networks for table in shrink_tables(part.encoder)]
    # TF-Serving takes any folder with a numeric name as finished, so this one gets it last.
    with files.scratch_path(export_dir) as partial:
        partial.mkdir()
        with files.without_wildcards(partial) as folder:
            try:
                signatures = saved_model.write(model, folder, tables)
                warmup.write(folder, list(signatures), _SAMPLES)
            except tf.errors.OpError as error:
                raise files.cannot_write(export_dir, error) from error
            _verify(model, folder)
        if folder != partial:
            warn(f"TensorFlow reads {export_dir} as a pattern. To load it, move it or link to it.")
        card = model_card(model.info, metrics, signatures)
        (partial / layout.MODEL_CARD).write_text(card, "utf-8")
        return _take_next_number(partial, export_dir)


def _warn_of_new_width(export_dir: Path, dim: int) -> None:
    versions = [path for path in export_dir.glob("*") if path.name.isdecimal()]
    served = saved_model.width(max(versions, key=lambda path: int(path.name))) if versions else None
    if served and served != dim:
        warn(
            f"The latest version in {export_dir} gives vectors of {served} numbers, and this one "
            f"gives {dim}. A server on that folder will switch to it, which may break its clients. "
            "To keep both, name another --export_dir."
        )


def _verify(model: KerasBackend, folder: Path) -> None:
    if ops := saved_model.unservable_ops(folder):
        raise FakesentError(
            f"Nothing was exported: not every runtime has {', '.join(ops)}. "
            "Install the versions of constraints.txt, and export again."
        )
    # A GPU multiplies in TensorFloat-32, and the model runs cuDNN there while the export doesn't.
    tolerance = 1e-2 if visible_gpus() else 1e-4
    reloaded = tf.saved_model.load(str(folder))
    for key, signature in reloaded.signatures.items():
        for name, output in signature.structured_outputs.items():
            if not output.shape[1:].is_fully_defined():
                raise FakesentError(
                    f"Nothing was exported: {key} gives {name} in the shape {output.shape}, and "
                    "TF-Serving mixes up rows whose size varies. Pad that output to a fixed size."
                )
        if key == saved_model.CLASSES:  # It has no numbers.
            continue
        expected = model.outputs(key, tf.constant(_SAMPLES), Engine.choose(), LIBRARY_OPS)
        # A few texts and many take different paths.
        answers = [signature(sentences=tf.constant(_SAMPLES * count)) for count in (1, 32)]
        for name in (name for name in expected if expected[name].dtype != tf.string):
            found = np.stack([answer[name][: len(_SAMPLES)] for answer in answers])
            difference = np.abs(found - expected[name].numpy()).max()
            if not difference <= tolerance:
                raise FakesentError(
                    f"Nothing was exported: the reloaded {name} differ from the model's by "
                    f"{difference:.2g}. Install the versions of constraints.txt, and export again."
                )


def _take_next_number(partial: Path, export_dir: Path) -> Path:
    while True:
        # An archive outlives its folder, and Hub caches by URL, so its number stays taken too.
        names = (
            path.name.removesuffix(layout.named(layout.ARCHIVE, ""))
            for path in export_dir.iterdir()
        )
        version = export_dir / str(1 + max(map(int, filter(str.isdecimal, names)), default=0))
        try:
            files.publish(partial, version)
            return version
        except OSError as error:  # Another export may have just taken the number.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise


def _recorded_scores(folder: RunFolder, model: KerasBackend) -> dict[str, Any]:
    try:
        results = json.loads((folder.evaluation / layout.RESULTS).read_bytes())
    except (OSError, ValueError):
        results = {}
    # The file may be of an earlier model of this run, or of a pair that it was part of.
    fingerprint = model.fingerprint()
    own = {
        task: {name: value for name, value in result.items() if isinstance(value, float)}
        for task, result in results.items()
        if result.get("model_fingerprint") == fingerprint
    }
    return (folder.read_metrics() or {}) | ({"evaluation": own} if own else {})
