"""A light model's folder: how it is told from others, read, checked and replaced.

The folder never moves, since it may hold a user's files or be a mount point. A replacement is first
written whole in a hidden folder inside it. The config is then deleted, and comes back after the
other new files. Without a config, readers use the hidden copy, so a kill always leaves one model.
"""

import hashlib
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from fakesent_tf.core import files
from fakesent_tf.core.errors import InputError, SettingsError
from fakesent_tf.core.storage import layout
from fakesent_tf.core.storage.migrations import LIGHT_FORMAT_VERSION, check_version

_FORMAT = "fakesent-light"
_HIDDEN = ".fakesent-"
_NEXT, _LOCK = f"{_HIDDEN}next", f"{_HIDDEN}lock"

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


def config_path(folder: Path) -> Path:
    """The config of the folder's model, which lies beside that model's other files."""
    own, following = folder / layout.LIGHT_CONFIG, folder / _NEXT / layout.LIGHT_CONFIG
    return following if not os.path.exists(own) and os.path.exists(following) else own


def read(folder: Path) -> tuple[dict[str, Any], Contents]:
    """The config, and the files that it lists."""
    while True:
        before = _config_identity(folder)
        try:
            return _read(folder)
        except InputError:
            if _config_identity(folder) == before:  # Otherwise an export was replacing the files.
                raise


def _config_identity(folder: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        found = config_path(folder).stat()
        return found.st_ino, found.st_ctime_ns
    return None


def _read(folder: Path) -> tuple[dict[str, Any], Contents]:
    source = config_path(folder).parent
    try:
        config = json.loads(_bytes_of(source, layout.LIGHT_CONFIG))
        if config.get("format") != _FORMAT:
            raise ValueError(f"`fakesent export` didn't write its {layout.LIGHT_CONFIG}")
        check_version(str(folder), config["format_version"], LIGHT_FORMAT_VERSION)
        contents = {name: _bytes_of(source, name) for name in config["files"]}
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
    is_free = not folder.exists() or (
        folder.is_dir() and all(path.name.startswith(_HIDDEN) for path in folder.iterdir())
    )
    if not (is_free or is_light(folder)):
        raise SettingsError(
            f"{folder} exists, and is not a light model. Move it, or name a new folder with "
            "--export_dir."
        )
    files.check_writable(folder / layout.LIGHT_CONFIG if folder.exists() else folder.resolve())


def write(folder: Path, config: dict[str, Any], contents: Contents, card: str) -> None:
    """Makes or replaces the model. What a user has added to the folder stays."""
    import filelock  # It is slow to import, and most programs only read.

    check_replaceable(folder)
    texts = {layout.LIGHT_CONFIG: json.dumps(config, indent=2) + "\n", layout.MODEL_CARD: card}
    contents = contents | {name: text.encode() for name, text in texts.items()}

    def write_whole(target: Path) -> None:
        with files.atomic(target) as new:
            new.mkdir()
            for name, data in contents.items():
                (new / name).write_bytes(data)
                if (folder / name).is_file():
                    shutil.copymode(folder / name, new / name)

    if not folder.exists():
        write_whole(folder.resolve())  # A link to it stays a link.
        return
    with filelock.FileLock(folder / _LOCK):
        if config_path(folder).parent != folder:  # A killed export left the only model there.
            _install_next(folder)
        files.remove(folder / _NEXT)
        write_whole(folder / _NEXT)
        _install_next(folder)


def _install_next(folder: Path) -> None:
    new = own_files(folder / _NEXT)
    unused = set(own_files(folder)) - {folder / path.name for path in new}
    for path in folder / layout.LIGHT_CONFIG, *unused:
        path.unlink(missing_ok=True)
    for path in new:
        with files.atomic(folder / path.name) as partial:
            shutil.copy(path, partial)
    files.remove(folder / _NEXT)


def remove(folder: Path) -> None:
    """Deletes the files of a light model, if that is what the folder holds, and no others."""
    if paths := own_files(folder):
        for path in paths:
            path.unlink(missing_ok=True)
        for path in folder.glob(f"{_HIDDEN}*"):
            files.remove(path)
        if not (folder.is_symlink() or any(folder.iterdir())):
            folder.rmdir()


def own_files(folder: Path) -> list[Path]:
    """What an export wrote there. The config is last, so a half-emptied folder is still known."""
    try:
        config = json.loads(_bytes_of(config_path(folder).parent, layout.LIGHT_CONFIG))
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
