"""Format versions: older ones are migrated as they are read, and newer ones are refused."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from fakesent_tf.support.errors import NewerReleaseError

FORMAT_VERSION = 3  # of run folders and .keras files
LIGHT_FORMAT_VERSION = 1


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
    check_version("This model", config.pop("format_version"))
    if classes := config.pop("decoder_classes", 0):  # Format 1
        config["objective"] = {"classes": classes}
    return config


def current_record(name: str, record: dict[str, Any]) -> dict[str, Any]:
    """A run's record in any format, as the present one has it."""
    check_version(name, record["format_version"])
    if record["format_version"] == 1:
        record["may_lack_markdown"] = True  # It left those files of a folder out.
        if "checkpoint_steps" not in record.get("named_settings", ()):
            record["settings"]["checkpoint_steps"] = None  # It recorded a default of 200.
    return record


def current_index(index: dict[str, Any]) -> dict[str, Any]:
    """The index of a prepared corpus. Up to format 2, only rows with labels were in order."""
    return {"in_order": "labels" in index} | index
