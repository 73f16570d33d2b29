"""TF-Serving's REST routes and their JSON."""

import base64
import json
import re
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from typing import Any

import numpy as np

from fakesent_tf.inference.backend import EMBED, Outputs
from fakesent_tf.serving.batching import Refusal
from fakesent_tf.serving.service import ModelSpec, Reserve, Service

_ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18}))?"
    r"(?P<call>:predict|/metadata|)",
    re.IGNORECASE,
)
_METHODS = {":predict": "POST", "/metadata": "GET", "": "GET"}
_FORMS = '{"instances": ["A sentence."]} or {"inputs": {"sentences": ["A sentence."]}}'
_KEYS = {"signature_name", "instances", "inputs"}
_as_json = json.JSONEncoder(
    default=lambda item: item.decode(errors="replace") if isinstance(item, bytes) else item.tolist()
).encode


async def answer(
    service: Service,
    method: str,
    path: str,
    body: bytes,
    reserve: Reserve,
    result_of: Callable[[Future[Outputs]], Awaitable[Outputs]],
) -> dict[str, Any]:
    """The reply to one request, for `json_pieces`. It raises `Refusal` for any status but 200."""
    route = _ROUTE.fullmatch(path)
    if not route or method != _METHODS.get(route["call"].lower()):
        raise Refusal("INVALID_ARGUMENT", f"Malformed request: {method} {path}")
    version = int(route["version"]) if route["version"] else None
    spec = ModelSpec(route["name"], version)
    if not route["call"]:
        return service.status(spec)
    number, served = service.find(spec)
    if method == "GET":
        return {
            "model_spec": {"name": spec.name, "signature_name": "", "version": str(number)},
            "metadata": {"signature_def": {"signature_def": served.signatures}},
        }

    try:
        key, signature, texts, options = _parsed(body, "search" in served.signatures)
    except (ValueError, RecursionError) as error:
        message = f"The body must be JSON like {_FORMS}, in UTF-8 ({error!s:.100})."
        raise Refusal("INVALID_ARGUMENT", message) from error
    outputs = await result_of(service.predict(served, signature, texts, options, reserve))
    columns = dict(sorted(outputs.items()))
    if len(columns) == 1:  # A lone output goes without its name.
        return {key: next(iter(columns.values()))}
    if key == "outputs":
        return {key: columns}
    rows = zip(*columns.values(), strict=True)
    return {key: [dict(zip(columns, row, strict=True)) for row in rows]}


def json_pieces(value: Any) -> Iterator[str]:
    """A reply's JSON, a row at a time. All of it at once would be many times its arrays' size."""
    if isinstance(value, dict):
        yield "{"
        for place, (key, item) in enumerate(value.items()):
            yield f"{', ' if place else ''}{_as_json(key)}: "
            yield from json_pieces(item)
        yield "}"
    elif isinstance(value, list | np.ndarray):
        yield "["
        yield from (f"{', ' if place else ''}{_as_json(row)}" for place, row in enumerate(value))
        yield "]"
    else:
        yield _as_json(value)


def _parsed(body: bytes, is_search: bool) -> tuple[str, str, list[bytes], dict[str, Any]]:
    """The reply's key, the signature, the texts, and the other inputs.

    It raises ValueError for the forms that TF-Serving refuses, so that they fail here first.
    """
    # Of a repeated key, TF-Serving reads the first value and Python the last.
    content = json.loads(body.decode("utf-8-sig"), object_pairs_hook=lambda p: dict(reversed(p)))
    if not isinstance(content, dict) or ("instances" in content) == ("inputs" in content):
        raise ValueError("it needs exactly one of instances and inputs")
    signature = content.get("signature_name", "")
    if not isinstance(signature, str):
        raise ValueError("signature_name is not a string")

    key = "predictions" if "instances" in content else "outputs"
    items = content.get("instances", content.get("inputs"))
    # TF-Serving ignores any other key of the body. A search takes them as its options.
    options = {name: value for name, value in content.items() if is_search and name not in _KEYS}
    if key == "outputs" and isinstance(items, dict):
        options |= items
        items = options.pop("sentences", None)
    if not isinstance(items, list) or not items:
        raise ValueError("there is no list of texts")
    if key == "predictions" and all(_has_only(item, "sentences") for item in items):
        items = [item["sentences"] for item in items]
    return key, signature or EMBED, [_text(item) for item in items], options


def _text(item: Any) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if _has_only(item, "b64") and isinstance(item["b64"], str):
        return base64.b64decode(item["b64"], validate=True)
    raise ValueError(f"{item!r:.60} is not a text")


def _has_only(item: Any, key: str) -> bool:
    return isinstance(item, dict) and item.keys() == {key}
