"""What a `train` command asks for, checked before TensorFlow is loaded."""

import os
import shlex
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from fakesent_tf.core.errors import SettingsError
from fakesent_tf.core.messages import program
from fakesent_tf.core.objective_table import CORPUS_TEACHER, MINILM, OBJECTIVES
from fakesent_tf.core.presets import default_run_dir, resolve, resumed, warn_of_unused
from fakesent_tf.core.rules import checked
from fakesent_tf.core.settings import LIMITS, Config, is_stand_in, stand_in
from fakesent_tf.core.storage.model_file import read_header
from fakesent_tf.core.storage.run_folder import RunFolder
from fakesent_tf.tables.questions import Questions, questions_of, read_questions

# The settings that --init_from fixes, and those that it only suggests.
_FIXED = (
    *("encoder", "hidden_size", "gru", "lowercase", "dotless_i"),
    *("word_vectors", "subwords", "embedding_size"),
)
_SUGGESTED = ("objective", "mean_vectors", "mean_states", "max_tokens", "head_size")
_FUNCTIONS = ("corruption", "teacher")  # These settings can take a function.


class Request:
    """A run that has begun takes each setting that the user doesn't name from its own record.

    `config` never changes. What a new run chooses to suit its corpus goes only into its record.
    """

    def __init__(
        self, settings: dict[str, Any], sentences: Iterable[Any] | None = None, **arguments: Any
    ) -> None:
        self.sentences = sentences
        # The keywords of `train` that are no settings, and that only some objectives take.
        self.arguments = {name: value for name, value in arguments.items() if value is not None}
        if self.arguments and not settings.get("objective"):
            settings = settings | {"objective": _taker(min(self.arguments))}
        pairs = settings.get("pairs")
        self._pairs = None if isinstance(pairs, str | os.PathLike | None) else questions_of(pairs)
        given = {name: settings.get(name) for name in _FUNCTIONS}
        self._functions = {name: value for name, value in given.items() if _is_function(value)}
        self.named = checked(Config, settings | self._stand_ins(settings))
        self.folder = RunFolder(self.named.get("run_dir") or self._default_run_dir())
        record = None if self.named.get("overwrite") else self.folder.read_record()
        self.has_begun = bool(record)  # Whether the folder holds this run, and not an earlier one.
        if record:
            named = dict(self.named)
            if named.get("word_vectors") == record.get("word_vectors_unavailable", ""):
                del named["word_vectors"]
            self.config = resumed(Config.from_record(record["settings"]), named)
        else:
            self.config = resolve(self.named, *self._inherited)
        warn_of_unused(self.config, set(self.named))
        for keyword in self.arguments.keys() - set(self.config.row.takes):
            raise SettingsError(f"{keyword}= goes with objective={_taker(keyword)!r}.")
        if "labels" in self.arguments and sentences is None:
            raise SettingsError("labels= goes with sentences=. A table has its own column of them.")

    def may_choose(self, name: str) -> bool:
        """Whether a run may put something that suits its corpus in place of this default."""
        if self.has_begun or name in self.named:
            return False
        return name in LIMITS or not self.config.init_from

    def config_with(self, chosen: dict[str, Any]) -> Config:
        return resolve(self.named | chosen, *self._inherited) if chosen else self.config

    def function(self, name: str) -> Any:
        """The user's function or model for a setting. A run that began with one needs it again."""
        if is_stand_in(recorded := getattr(self.config, name)) and name not in self._functions:
            raise self.lacks(name, recorded)
        return self._functions.get(name)

    @cached_property
    def questions(self) -> Questions | None:
        """The user's own pairs."""
        name = self.config.pairs
        if self._pairs or name is None or name in ("none", "cut"):
            return self._pairs
        if is_stand_in(name):
            raise self.lacks("pairs", name)
        return read_questions(name)

    def how_to_resume(self) -> str:
        if not self.has_begun:
            return "Nothing has been replaced yet, so the same command starts again."
        if self._functions:
            return "To go on, call `train` again with the same functions, and without `overwrite`."
        command = f"{program()} train --run_dir={shlex.quote(str(self.folder.path))}"
        if self.config.replicas:
            command += f" --replicas={self.config.replicas}"
        return f"To go on: {command}"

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
        if self._pairs:
            names["pairs"] = stand_in("pairs")
        if self.sentences is None:
            return names
        if settings.get("corpus") or isinstance(self.sentences, str | os.PathLike):
            raise SettingsError("Give either corpus= a path, or sentences= several sentences.")
        return names | {"corpus": stand_in("sentences")}

    def _default_run_dir(self) -> str:
        _, suggested = self._inherited
        return default_run_dir((suggested | self.named).get("objective", Config.objective))

    @cached_property
    def _inherited(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings that --init_from fixes, and those that it suggests."""
        if "init_from" not in self.named:
            return {}, {}
        _, header = read_header(self.named["init_from"])
        old = Config.from_record(header["settings"]).to_record()
        if header.get("findings", {}).get("labelled_by"):
            # Its teacher gave labels and knows no new class, so the encoder beside it carries over.
            old["teacher"] = CORPUS_TEACHER if old["subwords"] else MINILM
        fixed = {name: old[name] for name in _FIXED}
        if old["train_vectors"]:
            fixed["train_vectors"] = True
        suggested = {name: old[name] for name in _SUGGESTED}
        objective = self.named.get("objective", old["objective"])
        # Having no teacher carries over only to the objective that allowed it.
        carries_over = old["teacher"] != "none" or objective == old["objective"]
        if old["teacher"] and carries_over and "teacher" in OBJECTIVES[objective].settings:
            suggested["teacher"] = old["teacher"]
        return fixed, suggested


def _is_function(value: Any) -> bool:
    """A model counts as a function too, since it has `encode`."""
    return not isinstance(value, str) and callable(getattr(value, "encode", value))


def _taker(keyword: str) -> str:
    """The first objective that takes a keyword of `train`."""
    return next(name for name, row in OBJECTIVES.items() if keyword in row.takes)
