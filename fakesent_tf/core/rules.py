"""Dataclass fields that describe and check themselves, so keywords and flags agree. Internal."""

import dataclasses
import difflib
import math
import numbers
import os
from collections.abc import Collection, Iterable
from typing import Any

from fakesent_tf.core.errors import SettingsError


@dataclasses.dataclass(frozen=True)
class Rule:
    """What one setting accepts. `kind` is bool, int, float, str, or tuple for several strings."""

    kind: type
    help: str
    choices: Collection[str] = ()
    minimum: float = 0
    maximum: float = math.inf

    def check(self, name: str, value: Any) -> Any:
        """Returns `value` as a plain value of the rule's kind."""
        if self.kind is tuple:
            several = isinstance(value, Iterable) and not isinstance(value, str)
            text = Rule(str, self.help)
            return tuple(text.check(name, item) for item in (value if several else [value]))
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if self.choices:
            valid, wanted = value in [*self.choices], f"one of {', '.join(self.choices)}"
        elif self.kind is bool:
            valid, wanted = isinstance(value, bool), "true or false"
        elif self.kind is str:
            valid, wanted = isinstance(value, str) and value != "", "a name or path"
        else:
            family = numbers.Integral if self.kind is int else numbers.Real
            number: Any = value if isinstance(value, family) else math.nan
            valid = math.isfinite(number) and self.minimum <= number <= self.maximum
            end = "up" if self.maximum == math.inf else f"to {self.maximum}"
            noun = "whole number" if self.kind is int else "number"
            wanted = f"a {noun} from {self.minimum} {end}"
        if not valid:
            raise SettingsError(f"--{name} must be {wanted}. Received: {value!r}.")
        return self.kind(value)


def setting(default: Any, help: str, kind: type | None = None, **limits: Any) -> Any:
    rule = Rule(kind or type(default), help, **limits)
    return dataclasses.field(default=default, metadata={"rule": rule})


def rules(settings_class: Any) -> dict[str, Rule]:
    return {field.name: field.metadata["rule"] for field in dataclasses.fields(settings_class)}


def checked(settings_class: Any, given: dict[str, Any]) -> dict[str, Any]:
    """Checks names and values. None means "not given", and is left out."""
    known = rules(settings_class)
    for name in given.keys() - known.keys():
        close = difflib.get_close_matches(name, known, n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"They are: {', '.join(known)}."
        raise SettingsError(f"{name!r} is not one of the settings. {advice}")
    return {
        name: known[name].check(name, value) for name, value in given.items() if value is not None
    }
