"""The newest versions of a folder that load, kept in step with it."""

from collections.abc import Callable
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from fakesent_tf.core.errors import InputError
from fakesent_tf.core.messages import warn
from fakesent_tf.serving.tf_serving import KEPT_VERSIONS, numbered_versions

Loaded = TypeVar("Loaded")


class Versions(Protocol[Loaded]):
    """Both fields are only ever replaced whole, so that requests read them without locks."""

    loaded: dict[int, Loaded]
    retired: dict[int, str]  # Why a version failed to load, or "" if it was unloaded.


class Watcher(Generic[Loaded]):
    """`load` takes a version's folder, and raises if that is unusable."""

    def __init__(self, export_dir: Path, load: Callable[[Path], Loaded]) -> None:
        self._export_dir, self._load = export_dir, load
        self.loaded: dict[int, Loaded] = {}
        self.retired: dict[int, str] = {}
        self._tried: dict[int, object] = {}  # Each version's files, as they were last read.
        self.refresh()
        if not self.loaded:
            raise InputError(f"No version in {export_dir} loads. Make one with `fakesent export`.")

    def refresh(self) -> None:
        """Loads the newest versions that work, and only then drops the others."""
        wanted: dict[int, Loaded] = {}
        for number, path in sorted(numbered_versions(self._export_dir).items(), reverse=True):
            version = self._load_if_new(number, path) or self.loaded.get(number)
            if version:
                wanted[number] = version
            if len(wanted) == KEPT_VERSIONS:
                break
        if wanted:  # A folder that is being replaced must not take the model down.
            unloaded = self.loaded.keys() - wanted.keys()
            self.retired = self.retired | dict.fromkeys(unloaded, "")
            self.loaded = wanted

    def _load_if_new(self, number: int, path: Path) -> Loaded | None:
        """None if it fails, or if its files are those that are loaded or that failed before."""
        files = listing(path)
        has_failed = bool(self.retired.get(number))
        if self._tried.get(number) == files and (number in self.loaded or has_failed):
            return None
        self._tried[number] = files
        try:
            return self._load(path)
        except Exception as error:  # TensorFlow has a dozen kinds, and none may stop the server.
            reason = str(error).strip().partition("\n")[0] or type(error).__name__
            self.retired = self.retired | {number: reason}
            warn(
                f"Can't load {path}, which is damaged, half copied or not an export of this "
                f"package. Copy or export it again, or remove it. TensorFlow says: {reason:.300}"
            )
            return None


def listing(folder: Path) -> list[tuple[Path, int, int]]:
    """A value that changes whenever a file in the folder does."""
    try:
        files = [(file, file.stat()) for file in sorted(folder.rglob("*"))]
    except OSError:
        return []
    return [(file, stat.st_size, stat.st_ctime_ns) for file, stat in files]
