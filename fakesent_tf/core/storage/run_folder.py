"""A run's folder: who owns it, what it records, and which commands may go on with it. Internal."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from fakesent_tf.core import files
from fakesent_tf.core.errors import FakesentError, InputError, SettingsError
from fakesent_tf.core.settings import LIMITS, Config
from fakesent_tf.core.storage import layout, light_folder
from fakesent_tf.core.storage.migrations import FORMAT_VERSION, current_record
from fakesent_tf.core.storage.outputs import find_among

# These settings name text, which is compared by content, so that its files may move.
TEXTS = "corpus", "focus_words", "validation", "pairs"
_MAY_CHANGE = (*LIMITS, "replicas", "checkpoint_steps", "run_dir", "overwrite", *TEXTS)


class RunFolder:
    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path).expanduser()
        self.prepared = self.path / layout.PREPARED
        self.initial_model = self.prepared / layout.INITIAL_MODEL
        self.model = self.path / layout.MODEL
        self.metrics = self.path / layout.METRICS
        self.heldout = self.path / layout.HELDOUT
        self.exports = self.path / layout.EXPORTS
        self.light = self.path / layout.LIGHT
        self.evaluation = self.path / layout.EVALUATION
        self.checkpoints = self.path / layout.CHECKPOINTS
        self.logs = self.path / layout.LOGS
        self._record = self.path / layout.RECORD

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Keeps other trainings out. The system releases the lock when a process is killed."""
        created = [path for path in (self.path, *self.path.parents) if not path.exists()]
        lock = filelock.FileLock(self.path / layout.LOCK, blocking=False)
        files.check_writable(self._record)
        try:
            lock.acquire()
        except filelock.Timeout as error:
            raise FakesentError(
                f"Another training is using {self.path}. Wait for it, or choose another --run_dir."
            ) from error
        try:
            for folder in self.path, self.prepared, self.checkpoints, self.exports:
                files.remove_partials(folder)
            yield
        finally:
            if not self._record.exists():  # A command that failed early leaves nothing behind.
                Path(lock.lock_file).unlink(missing_ok=True)
            lock.release()
            for path in created:
                with suppress(OSError):
                    path.rmdir()

    def read_record(self) -> dict[str, Any] | None:
        """None for a folder with no run in it."""
        if not self._record.exists():
            if clash := next(self._written(), None) or next(self.prepared.glob("*"), None):
                raise InputError(
                    f"{clash} would be replaced, but {self.path} has no config.json to show that a "
                    "run wrote it. Move it, or choose another --run_dir."
                )
            return None
        try:
            record = current_record(str(self._record), json.loads(self._record.read_bytes()))
            Config.from_record(record["settings"])
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self._record} is damaged, or is not a run's. Choose another --run_dir."
            ) from error
        return record

    def write_record(self, config: Config, facts: dict[str, Any]) -> None:
        fixed = {"format_version": FORMAT_VERSION, "settings": config.to_record()}
        files.write_json(self._record, fixed | facts | fixed)

    def read_metrics(self) -> dict[str, Any] | None:
        """None unless a run has finished and its model is there."""
        try:
            return json.loads(self.metrics.read_bytes()) if self.model.exists() else None
        except (OSError, ValueError):
            return None

    def check_unchanged(
        self, record: dict[str, Any], config: Config, facts: dict[str, Any]
    ) -> None:
        old, new = Config.from_record(record["settings"]).to_record(), config.to_record()
        changes = [
            f"--{name} was {old[name]}, and is now {new[name]}"
            for name in new
            if name not in _MAY_CHANGE and old[name] != new[name]
        ]
        changes += [
            f"the text of --{name} is not the same"
            for name in TEXTS
            if (key := f"{name}_fingerprint") in facts and facts[key] != record.get(key)
        ]
        if changes:
            raise SettingsError(
                f"{self.path} holds a run with other settings: {'; '.join(changes)}. To go on "
                "with it, repeat its settings, and restore or move away any text that has changed. "
                "Or choose another --run_dir, or add --overwrite."
            )

    def check_spares(self, inputs: list[str | None]) -> None:
        """Refuses to replace a run with one that is made from its files."""
        for path in self._written():
            if source := find_among(path, inputs):
                raise SettingsError(
                    f"This run would replace its own input, {source}. Choose another --run_dir."
                )

    def clear(self) -> None:
        light_folder.remove(self.light)
        for path in list(self._written()):
            path.unlink()

    def trim(self) -> None:
        """Removes what a finished run doesn't need in order to go on."""
        older = sorted(self.checkpoints.glob(layout.CHECKPOINT))[:-1]
        spent = [path for name in layout.ONLY_FOR_PREPARING for path in self.prepared.glob(name)]
        for path in older + spent:
            path.unlink()
        for name in layout.CHECKPOINTS, layout.LOGS, "":
            with suppress(OSError):
                (self.prepared / layout.TUNING / name).rmdir()

    def adopt(self, staged: Path) -> None:
        """Moves prepared files in. The index comes last, and marks them as whole."""
        self.prepared.mkdir(exist_ok=True)
        for path in sorted(staged.iterdir(), key=lambda path: path.name == layout.INDEX):
            files.publish(path, self.prepared / path.name)

    def is_prepared(self) -> bool:
        return (self.prepared / layout.INDEX).exists() and self.initial_model.exists()

    def _written(self) -> Iterator[Path]:
        for pattern in layout.TRAINED:
            yield from self.path.glob(pattern)
        yield from filter(Path.exists, light_folder.own_files(self.light))
