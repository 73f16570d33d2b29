"""The one Parquet type that holds all the values of a column. Arrow would guess from the first.

A kind is None until there is a value, then a Python type, `[kind]` or `{field: kind}`. Values that
have no kind in common are kept as `str`.
"""

import datetime
from collections.abc import Callable
from typing import Any

_ARROW_TYPES = {
    None: "string",  # Spark can't read Arrow's type for a column of nulls.
    bool: "bool",
    int: "int64",
    "long": "int64",  # A whole number that a float can't hold exactly.
    float: "double",
    datetime.datetime: "timestamp[us]",
    datetime.date: "date32",
    datetime.time: "time64[us]",
    datetime.timedelta: "duration[us]",
}
_WIDER = {frozenset([int, float]): float, frozenset([int, "long"]): "long"}


def widened(kind: Any, value: Any) -> Any:
    """The narrowest kind that holds both `kind` and `value`."""
    if value is None or kind is str:
        return kind
    if isinstance(value, list) and isinstance(kind, list | None):
        [inner] = kind or [None]
        for item in value:
            inner = widened(inner, item)
        return [inner]
    if isinstance(value, dict) and isinstance(kind, dict | None):
        fields = kind or {}
        for key, item in value.items():
            fields[key] = widened(fields.get(key), item)
        return fields
    own: Any = type(value)
    if own is int and abs(value) > 2**53:
        own = "long" if abs(value) < 2**63 else str
    if own not in _ARROW_TYPES or isinstance(kind, list | dict):
        return str
    return own if kind in (None, own) else _WIDER.get(frozenset([kind, own]), str)


def arrow_type(kind: Any) -> Any:
    import pyarrow

    if _is_text(kind):
        return pyarrow.string()
    if isinstance(kind, list):
        return pyarrow.list_(arrow_type(kind[0]))
    if isinstance(kind, dict):
        return pyarrow.struct({key: arrow_type(inner) for key, inner in kind.items()})
    return pyarrow.type_for_alias(_ARROW_TYPES[kind])


def fitted(kind: Any, value: Any, as_text: Callable[[Any], str]) -> Any:
    """`value`, as a column of this kind takes it."""
    if value is None:
        return None
    if _is_text(kind):
        return as_text(value).encode("utf-8", "backslashreplace")
    if isinstance(kind, list):
        return [fitted(kind[0], item, as_text) for item in value]
    if isinstance(kind, dict):
        return {key: fitted(kind[key], item, as_text) for key, item in value.items()}
    return value


def _is_text(kind: Any) -> bool:
    return kind is str or kind == {}  # Parquet has no record without fields.
