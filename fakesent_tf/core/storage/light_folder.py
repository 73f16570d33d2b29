"""A light model's folder: how it is told from others, read, checked and replaced."""

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

from fakesent_tf.core import files
from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.migrations import LIGHT_FORMAT_VERSION, check_version

_FORMAT = "fakesent-light"

Contents = dict[str, bytes]  # Each file that the model needs, by its name.


def is_light(folder: Path) -> bool:
    """Whether an export wrote it. It may still be damaged."""
    return bool(own_files(folder))


def is_meant_as_light(folder: Path) -> bool:
    """Also true for one whose config is lost, so that loading it says what is wrong."""
    has_graph = (folder / layout.LIGHT_GRAPH).is_file() and not (folder / layout.MODEL).exists()
    return has_graph or is_light(folder)


def sealed(config: dict[str, Any], contents: Contents) -> dict[str, Any]:
    """The config, with its format and the checksum of each file."""
    checksums = {name: hashlib.sha256(data).hexdigest() for name, data in contents.items()}
    return {"format": _FORMAT, "format_version": LIGHT_FORMAT_VERSION, **config, "files": checksums}


def read(folder: Path) -> tuple[dict[str, Any], Contents]:
    """The config, and the files that it lists."""
    try:
        config = json.loads(_bytes_of(folder, layout.LIGHT_CONFIG))
        if config.get("format") != _FORMAT:
            raise ValueError(f"`fakesent export` didn't write its {layout.LIGHT_CONFIG}")
        check_version(str(folder), config["format_version"], LIGHT_FORMAT_VERSION)
        contents = {name: _bytes_of(folder, name) for name in config["files"]}
        for name, data in contents.items():
            if hashlib.sha256(data).hexdigest() != config["files"][name]:
                raise ValueError(f"{name} is not as it was exported")
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(folder, error) from error
    return config, contents


def damaged(folder: Path, error: Exception) -> InputError:
    cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
    return InputError(
        f"{folder} is damaged, or is not a light model ({cause:.200}). Copy it again; or delete "
        "it, and write another with `fakesent export --format=light`."
    )


def check_replaceable(folder: Path) -> None:
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (is_free or is_light(folder)):
        raise SettingsError(
            f"{folder} exists, and is not a light model. Move it, or name a new folder with "
            "--export_dir."
        )
    if Path.cwd().is_relative_to(folder.resolve()):
        raise SettingsError(
            f"The export would replace {folder}, which you are working in. Run it from elsewhere."
        )
    files.check_writable(folder.resolve())


def write(folder: Path, config: dict[str, Any], contents: Contents, card: str) -> None:
    """The folder appears whole. What a user has added to an earlier one is kept."""
    check_replaceable(folder)
    folder = folder.resolve()  # A link to it stays a link.
    with files.scratch_path(folder.parent) as new, files.scratch_path(folder.parent) as old:
        if folder.exists():
            shutil.copytree(folder, new, symlinks=True)
            remove(new)
        new.mkdir(exist_ok=True)
        texts = {layout.LIGHT_CONFIG: json.dumps(config, indent=2) + "\n", layout.MODEL_CARD: card}
        for name, data in (contents | {n: text.encode() for n, text in texts.items()}).items():
            (new / name).write_bytes(data)
        try:
            if folder.exists():  # A rename can't replace a folder that has files.
                os.replace(folder, old)
            files.publish(new, folder)
        finally:
            if old.exists() and not folder.exists():
                os.replace(old, folder)


def remove(folder: Path) -> None:
    """Deletes the files of a light model, if that is what the folder holds, and no others."""
    if paths := own_files(folder):
        for path in paths:
            path.unlink(missing_ok=True)
        if not (folder.is_symlink() or any(folder.iterdir())):
            folder.rmdir()


def own_files(folder: Path) -> list[Path]:
    """What an export wrote there. The config is last, so a half-emptied folder is still known."""
    try:
        config = json.loads(_bytes_of(folder, layout.LIGHT_CONFIG))
        if config["format"] != _FORMAT:
            return []
        listed = [name for name in config.get("files") or () if _is_plain(name)]
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return []
    return [folder / name for name in (*listed, layout.MODEL_CARD, layout.LIGHT_CONFIG)]


def _bytes_of(folder: Path, name: str) -> bytes:
    if not (_is_plain(name) and (folder / name).is_file()):
        raise ValueError(f"it has no file {name}")
    return (folder / name).read_bytes()


def _is_plain(name: str) -> bool:
    return name == Path(name).name and name not in ("", "..")
