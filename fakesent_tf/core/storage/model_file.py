"""Finds and checks a saved model, without TensorFlow. Internal."""

import json
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.files import PathLike
from fakesent_tf.core.settings import Config
from fakesent_tf.core.storage import layout, light_folder
from fakesent_tf.core.storage.migrations import check_version

_LARGEST_CONFIG = 1 << 30


def split_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """A path such as "a,b" names two models, unless something has that very name."""
    if isinstance(paths, str | os.PathLike):
        paths = [paths] if Path(paths).expanduser().exists() else str(paths).split(",")
    return [Path(path).expanduser() for path in paths]


def run_of(file: Path) -> Path | None:
    """The run folder whose model, or whose light folder, this is."""
    if file.name in (layout.MODEL, layout.LIGHT) and (file.parent / layout.RECORD).exists():
        return file.parent
    return None


def find(path: PathLike) -> Path:
    path = Path(path).expanduser()
    file = path / layout.MODEL if path.is_dir() else path
    if file.name == layout.LIGHT_GRAPH and light_folder.is_light(file.parent):
        raise InputError(f"{file} is one part of a light model. Name its folder, {file.parent}.")
    if file.is_file():
        return file
    if (path / layout.SAVED_MODEL).is_file():
        advice = "That is an export, for tf.saved_model.load or `serve`. Name its run folder."
    elif light_folder.is_light(path):
        raise InputError(
            f"{path} is a light model, and this needs the Keras one. Name its run folder."
        )
    elif (path / layout.RECORD).is_file():
        advice = f"Its training hasn't finished: `fakesent train --run_dir={path}` resumes it."
    else:
        advice = "Name a run folder or a .keras file that `fakesent train` wrote."
    raise InputError(f"There is no model at {path}. {advice}")


def read_header(path: PathLike) -> tuple[Path, dict[str, Any]]:
    """The file, and its network's config."""
    file = find(path)
    try:
        with zipfile.ZipFile(file) as archive:
            if archive.getinfo("config.json").file_size > _LARGEST_CONFIG:
                raise ValueError("its config is too large")
            header = json.loads(archive.read("config.json"))
            if header["registered_name"] != "fakesent_tf>Network":
                raise InputError(
                    f"{file} is a Keras model, but not one that `fakesent train` wrote. "
                    "Open it with keras.saving.load_model."
                )
            check_version(str(file), header["config"]["format_version"])
            Config.from_record(header["config"]["settings"])
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        OSError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
    ) as error:
        raise damaged(file, error) from error
    return file, header["config"]


def read_settings(path: PathLike) -> Config:
    return Config.from_record(read_header(path)[1]["settings"])


@contextmanager
def unpacked_weights(file: Path) -> Iterator[str]:
    """Yields a checked copy of the weights, which Keras reads far more slowly in the archive."""
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(file) as archive:
        try:
            path = archive.extract("model.weights.h5", folder)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise damaged(file, error) from error
        except OSError as error:
            raise InputError(
                f"Can't unpack {file} in {folder} ({error.strerror}). Free some space there, or "
                "set TMPDIR to another folder."
            ) from error
        yield path


def damaged(file: Path, error: Exception) -> InputError:
    return InputError(
        f"{file} is damaged, or is not a model ({error!s:.200}). Copy it again; or, in a run "
        "folder, delete it, and `train` with that --run_dir rebuilds it from the checkpoints."
    )
