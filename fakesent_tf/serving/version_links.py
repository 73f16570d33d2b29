"""The folder that TF-Serving watches: links to those versions of an export folder that are whole.

Given the export folder itself, TF-Serving would refuse to start beside a damaged version, let one
push a good version out, and read `run[1]` as a pattern.
"""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from fakesent_tf.core.files import without_wildcards
from fakesent_tf.core.storage import layout
from fakesent_tf.serving.watcher import Watcher


class VersionLinks:
    def __init__(self, export_dir: Path, folder: Path) -> None:
        self.folder = folder
        self._watcher = Watcher(export_dir.absolute(), _checked)
        self.refresh()

    def refresh(self) -> None:
        self._watcher.refresh()
        wanted = {self.folder / str(number): path for number, path in self._watcher.loaded.items()}
        self.folder.mkdir(parents=True, exist_ok=True)  # Something may have cleaned /tmp.
        for link, path in wanted.items():
            if not link.is_symlink():
                link.symlink_to(path)
        # Last, since TF-Serving would unload everything on finding the folder empty.
        for link in set(self.folder.iterdir()) - wanted.keys():
            link.unlink()


def _checked(version: Path) -> Path:
    """Reads a version's files, without running it. Weights and records carry checksums."""
    saved = saved_model_pb2.SavedModel.FromString((version / layout.SAVED_MODEL).read_bytes())
    if not saved.meta_graphs:
        raise ValueError(f"{layout.SAVED_MODEL} holds no graph")
    with without_wildcards(version) as plain:
        weights = tf.train.load_checkpoint(str(plain / "variables" / "variables"))
        for name in weights.get_variable_to_shape_map():
            weights.get_tensor(name)
        if (plain / layout.WARMUP).exists():
            # A tf.data pipeline would start TensorFlow's devices, and take TF-Serving's GPU.
            list(tf.compat.v1.io.tf_record_iterator(str(plain / layout.WARMUP)))
    return version
