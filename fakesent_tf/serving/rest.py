"""TF-Serving's REST routes, as a WSGI application over the same services as gRPC."""

import base64
import json
import re
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict

from fakesent_tf.serving import stubs
from fakesent_tf.serving.services import MAX_REQUEST_BYTES, Code, Services

_ROUTE = re.compile(
    r"(?i)/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<call>:predict|/metadata|)"
)
_STATUSES = {
    Code.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    Code.FAILED_PRECONDITION: HTTPStatus.BAD_REQUEST,
    Code.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Code.RESOURCE_EXHAUSTED: HTTPStatus.TOO_MANY_REQUESTS,
    Code.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}
_FORMS = '{"instances": ["A sentence."]} or {"inputs": {"sentences": ["A sentence."]}}'


class _Refusal(Exception):
    """Also stands in for gRPC's context, of which the services use only this."""

    @staticmethod
    def abort(code: Any, message: str) -> NoReturn:
        raise _Refusal(_STATUSES.get(code, HTTPStatus.INTERNAL_SERVER_ERROR), message)


def application(services: Services) -> Callable[..., list[bytes]]:
    def answer(environ: dict[str, Any], start_response: Callable[..., Any]) -> list[bytes]:
        try:
            status, reply = HTTPStatus.OK, _route(services, environ)
        except _Refusal as refusal:
            status, reply = refusal.args[0], {"error": refusal.args[1]}
        body = f"{json.dumps(reply)}\n".encode()
        headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
        start_response(f"{status.value} {status.phrase}", headers)
        return [body]

    return answer


def _route(services: Services, environ: dict[str, Any]) -> dict[str, Any]:
    method = environ["REQUEST_METHOD"]
    path = environ["PATH_INFO"].encode("latin-1").decode(errors="replace")
    route = _ROUTE.fullmatch(path)
    if not route or method != ("POST" if route["call"].startswith(":") else "GET"):
        _Refusal.abort(Code.INVALID_ARGUMENT, f"Malformed request: {method} {path}")
    spec: dict[str, Any] = {"name": route["name"]}
    if route["version"]:
        spec["version"] = {"value": int(route["version"])}
    if route["label"]:
        spec["version_label"] = route["label"]
    if method == "POST":
        return _predict(services, spec, environ["wsgi.input"].read(MAX_REQUEST_BYTES + 1))
    if not route["call"]:
        request = stubs.get_model_status_pb2.GetModelStatusRequest(model_spec=spec)
        return _as_json(services.GetModelStatus(request, _Refusal))
    messages = stubs.get_model_metadata_pb2
    request = messages.GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
    reply = services.GetModelMetadata(request, _Refusal)
    signatures = messages.SignatureDefMap.FromString(reply.metadata["signature_def"].value)
    metadata = {"signature_def": _as_json(signatures)}
    return {"model_spec": _as_json(reply.model_spec), "metadata": metadata}


def _predict(services: Services, spec: dict[str, Any], body: bytes) -> dict[str, Any]:
    if len(body) > MAX_REQUEST_BYTES:
        message = f"The request is above the limit of {MAX_REQUEST_BYTES:,} bytes. Send less text."
        _Refusal.abort(Code.RESOURCE_EXHAUSTED, message)
    try:
        content = json.loads(body)
        (form,) = content.keys() & {"instances", "inputs"}
        texts = _texts(content[form])
        request = stubs.predict_pb2.PredictRequest(
            model_spec=spec | {"signature_name": content.get("signature_name", "")},
            inputs={"sentences": tf.make_tensor_proto(texts, tf.string)},
        )
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        _Refusal.abort(
            Code.INVALID_ARGUMENT, f"The body must be JSON like {_FORMS} ({error!r:.100})"
        )
    reply = services.Predict(request, _Refusal)
    columns = {name: _values(tensor) for name, tensor in sorted(reply.outputs.items())}
    key = "predictions" if form == "instances" else "outputs"
    if len(columns) == 1:
        return {key: columns.popitem()[1]}
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return {key: list(rows) if form == "instances" else columns}


def _texts(given: Any) -> list[bytes]:
    """The list, or each of its items, may be wrapped in the name of the input."""

    def unwrapped(value: Any) -> Any:
        return value["sentences"] if isinstance(value, dict) and [*value] != ["b64"] else value

    if not isinstance(items := unwrapped(given), list) or not items:
        raise ValueError("there is no list of texts")
    return [
        base64.b64decode(item["b64"], validate=True) if isinstance(item, dict) else str.encode(item)
        for item in map(unwrapped, items)
    ]


def _values(tensor: Any) -> list[Any]:
    array = tf.make_ndarray(tensor)
    return (
        np.char.decode(array.astype(bytes), "utf-8") if array.dtype == object else array
    ).tolist()


def _as_json(message: Any) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
