"""Format versions: older ones are migrated as they are read, and newer ones are refused."""

import importlib
import importlib.abc
import inspect
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from fakesent_tf.core.errors import NewerReleaseError

FORMAT_VERSION = 4  # Run folders and .keras files have this version.
LIGHT_FORMAT_VERSION = 2

# The modules that the pickles of formats 1 to 3 name, and where their contents are now.
_MOVED_MODULES = {
    "fakesent_tf.network": "fakesent_tf.nn.network",
    "fakesent_tf.modeling": "fakesent_tf.nn",
    "fakesent_tf.modeling.network": "fakesent_tf.nn.network",
    "fakesent_tf.modeling.backend": "fakesent_tf.nn.keras_backend",
    "fakesent_tf.layers": "fakesent_tf.nn",
    "fakesent_tf.layers.combined": "fakesent_tf.nn.combined",
    "fakesent_tf.layers.encoder": "fakesent_tf.nn.encoder",
    "fakesent_tf.layers.student": "fakesent_tf.nn.student",
}


class MovedModules(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Lets `pickle.load` import a module by the name that it had when the pickle was written."""

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED_MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        today = vars(importlib.import_module(_MOVED_MODULES[module.__name__]))
        vars(module).update({name: value for name, value in today.items() if name[0] != "_"})


def check_version(name: str, version: int, newest: int = FORMAT_VERSION) -> None:
    if version > newest:
        raise NewerReleaseError(f"{name} has format version {version}, above {newest}")


def check_options(builder: Callable[..., Any], options: Iterable[str]) -> None:
    """Refuses stored options that `builder` has no parameter for."""
    if unknown := sorted(set(options) - set(inspect.signature(builder).parameters)):
        raise NewerReleaseError(f"This model has the unknown option {unknown[0]!r:.60}")


def current_network(config: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `Network`, from its config in any format."""
    config = dict(config)
    check_version("This model", config["format_version"])
    if _is_retired(config):
        config["retired"] = True
    del config["format_version"]
    if classes := config.pop("decoder_classes", 0):  # Format 1
        config["objective"] = {"classes": classes}
    return config


def current_record(name: str, record: dict[str, Any]) -> dict[str, Any]:
    """A run's record in any format, as the present one has it."""
    check_version(name, record["format_version"])
    if _is_retired(record):
        record["retired"] = True
    if record["format_version"] == 1:
        record["may_lack_markdown"] = True  # It left those files of a folder out.
        if "checkpoint_steps" not in record.get("named_settings", ()):
            record["settings"]["checkpoint_steps"] = None  # It recorded a default of 200.
    return record


def _is_retired(stored: dict[str, Any]) -> bool:
    """Up to format 3, a classifier had another design."""
    return stored["format_version"] <= 3 and stored["settings"].get("objective") == "classify"


def current_index(index: dict[str, Any]) -> dict[str, Any]:
    """The index of a prepared corpus. Up to format 2, only rows with labels were in order."""
    return {"in_order": "labels" in index} | index
