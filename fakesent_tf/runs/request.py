"""What a `train` command asks for, checked before TensorFlow is loaded."""

import dataclasses
import os
import shlex
from collections.abc import Callable, Iterable
from typing import Any

from fakesent_tf.config.objective_table import OBJECTIVES, those_that
from fakesent_tf.config.presets import default_run_dir, resolve, resumed, warn_of_unused
from fakesent_tf.config.rules import checked
from fakesent_tf.config.settings import LIMITS, Config, is_stand_in, stand_in
from fakesent_tf.storage.model_file import read_header
from fakesent_tf.storage.run_folder import RunFolder
from fakesent_tf.support.errors import SettingsError
from fakesent_tf.support.messages import program

# What --init_from settles, and what it only suggests.
_FIXED = (
    *("encoder", "hidden_size", "gru", "lowercase", "dotless_i"),
    *("word_vectors", "subwords", "embedding_size"),
)
_SUGGESTED = ("objective", "mean_vectors", "mean_states", "max_tokens", "head_size")
_FUNCTIONS = ("corruption", "teacher")  # The settings that take one.


class Request:
    """A run that has begun takes each setting that the user doesn't name from its own record."""

    def __init__(
        self,
        settings: dict[str, Any],
        sentences: Iterable[Any] | None = None,
        labels: Iterable[Any] | None = None,
    ) -> None:
        self.sentences, self.labels = sentences, labels
        self.chosen: dict[str, Any] = {}  # What the run put in place of defaults that don't suit.
        if labels is not None and not settings.get("objective"):
            settings = settings | {"objective": those_that(lambda row: row.labels)}
        # A model is taken for its `encode`, which only a string's mustn't be.
        given = {name: settings.get(name) for name in _FUNCTIONS}
        self._functions = {
            name: function
            for name, value in given.items()
            if not isinstance(value, str) and callable(function := getattr(value, "encode", value))
        }
        self.named = checked(Config, settings | self._stand_ins(settings))
        self.folder = RunFolder(self.named.get("run_dir") or default_run_dir(self._objective()))
        record = None if self.named.get("overwrite") else self.folder.read_record()
        self.has_begun = bool(record)  # Whether the folder holds this run, and not an earlier one.
        if record:
            named = dict(self.named)
            if named.get("word_vectors") == record.get("word_vectors_unavailable", ""):
                del named["word_vectors"]
            self.config = resumed(Config.from_record(record["settings"]), named)
        else:
            self.config = resolve(self.named, *self._inherited())
        warn_of_unused(self.config, set(self.named))
        if (labels is not None) != (sentences is not None and self.config.row.labels):
            raise SettingsError(
                "labels= goes with sentences= and objective='classify', and those two need it."
            )

    def may_choose(self, name: str) -> bool:
        return not (self.has_begun or self.config.init_from or name in self.named)

    def choose(self, **settings: Any) -> None:
        self.chosen |= settings
        self.config = resolve(self.named | self.chosen)

    def lengthen(self, epochs: int) -> None:
        """Raises a preset's epochs, but never a limit that the user named."""
        if self.config.epochs and not (self.has_begun or self.named.keys() & LIMITS):
            self.config = dataclasses.replace(self.config, epochs=max(epochs, self.config.epochs))

    def function(self, name: str) -> Callable[..., Any] | None:
        """The user's function for a setting, which a run that began with one needs to go on."""
        if is_stand_in(recorded := getattr(self.config, name)) and name not in self._functions:
            raise self.lacks(name, recorded)
        return self._functions.get(name)

    def how_to_resume(self) -> str:
        if not self.has_begun:
            return "Nothing has been replaced yet, so the same command starts again."
        if self._functions:
            return "To go on, call `train` again with the same functions, and without `overwrite`."
        replicas = f" --replicas={self.config.replicas}" * bool(self.config.replicas)
        return (
            f"To go on: {program()} train --run_dir={shlex.quote(str(self.folder.path))}{replicas}"
        )

    def lacks(self, keyword: str, recorded: str) -> SettingsError:
        if not self.has_begun:
            return SettingsError(
                f"--init_from was trained with {keyword}={recorded}, which can't be stored. "
                f"Name a {keyword} for this run."
            )
        return SettingsError(
            f"{self.folder.path} began with {keyword}={recorded}, which can't be stored. To go on, "
            f"pass it again: fakesent_tf.train(run_dir={str(self.folder.path)!r}, {keyword}=...)."
        )

    def _stand_ins(self, settings: dict[str, Any]) -> dict[str, str]:
        if settings.get("corruption") is not None and "corruption" not in self._functions:
            raise SettingsError(
                f"corruption= takes a function. Received: {settings['corruption']!r}."
            )
        names = {
            name: stand_in(getattr(settings[name], "__name__", type(settings[name]).__name__))
            for name in self._functions
        }
        if self.sentences is None:
            return names
        if settings.get("corpus") or isinstance(self.sentences, str | os.PathLike):
            raise SettingsError("Give either corpus= a path, or sentences= several sentences.")
        return names | {"corpus": stand_in("sentences")}

    def _objective(self) -> str:
        return self.named.get("objective") or self._inherited()[1].get(
            "objective", Config.objective
        )

    def _inherited(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings that --init_from fixes, and those that it suggests."""
        if "init_from" not in self.named:
            return {}, {}
        old = Config.from_record(read_header(self.named["init_from"])[1]["settings"]).to_record()
        fixed = {name: old[name] for name in _FIXED}
        if old["train_vectors"]:
            fixed["train_vectors"] = True
        suggested = {name: old[name] for name in _SUGGESTED}
        if (
            old["teacher"] not in (None, "none")
            and OBJECTIVES[self.named.get("objective", old["objective"])].teacher
        ):
            suggested["teacher"] = old["teacher"]
        return fixed, suggested
