"""TF-Serving's REST routes and their JSON, over the same services as gRPC."""

import base64
import json
import re
from http import HTTPStatus
from typing import Any, NoReturn

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict

from fakesent_tf.serving import stubs
from fakesent_tf.serving.services import Code, Services

_ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)"
    r"(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<call>:predict|/metadata|)",
    re.IGNORECASE,
)
_METHODS = {":predict": "POST", "/metadata": "GET", "": "GET"}
_STATUSES = {
    Code.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    Code.FAILED_PRECONDITION: HTTPStatus.BAD_REQUEST,
    Code.NOT_FOUND: HTTPStatus.NOT_FOUND,
    Code.RESOURCE_EXHAUSTED: HTTPStatus.TOO_MANY_REQUESTS,
    Code.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}
_FORMS = '{"instances": ["A sentence."]} or {"inputs": {"sentences": ["A sentence."]}}'


class Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status, self.message = status, message


class _Context:
    """Stands in for gRPC's context, of which the services use only `abort`."""

    def abort(self, code: Any, message: str) -> NoReturn:
        raise Refusal(_STATUSES.get(code, HTTPStatus.INTERNAL_SERVER_ERROR), message)


def answer(services: Services, method: str, path: str, body: bytes) -> dict[str, Any]:
    """The reply to one request. It raises `Refusal` for any status but 200."""
    route = _ROUTE.fullmatch(path)
    if not route or method != _METHODS.get(route["call"].lower()):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"Malformed request: {method} {path}")
    spec: dict[str, Any] = {"name": route["name"]}
    if route["version"]:
        spec["version"] = {"value": int(route["version"])}
    if route["label"]:
        spec["version_label"] = route["label"]

    if method == "POST":
        return _predict(services, spec, body)
    if route["call"]:
        return _metadata(services, spec)
    request = stubs.get_model_status_pb2.GetModelStatusRequest(model_spec=spec)
    return _as_json(services.GetModelStatus(request, _Context()))


def _metadata(services: Services, spec: dict[str, Any]) -> dict[str, Any]:
    messages = stubs.get_model_metadata_pb2
    request = messages.GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
    reply = services.GetModelMetadata(request, _Context())
    signatures = messages.SignatureDefMap.FromString(reply.metadata["signature_def"].value)
    metadata = {"signature_def": _as_json(signatures)}
    return {"model_spec": _as_json(reply.model_spec), "metadata": metadata}


def _predict(services: Services, spec: dict[str, Any], body: bytes) -> dict[str, Any]:
    try:
        content = json.loads(body.decode("utf-8-sig"), object_pairs_hook=_first_values)
        request = _predict_request(spec, content)
    except (ValueError, RecursionError) as error:
        message = f"The body must be JSON like {_FORMS}, in UTF-8 ({error!s:.100})."
        raise Refusal(HTTPStatus.BAD_REQUEST, message) from error
    reply = services.Predict(request, _Context())

    columns = {name: _values(tensor) for name, tensor in sorted(reply.outputs.items())}
    key = "predictions" if "instances" in content else "outputs"
    if len(columns) == 1:  # A lone output goes without its name.
        (column,) = columns.values()
        return {key: column}
    if key == "outputs":
        return {key: columns}
    rows = zip(*columns.values(), strict=True)
    return {key: [dict(zip(columns, row, strict=True)) for row in rows]}


def _first_values(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a repeated key, TF-Serving reads the first value and Python the last."""
    return dict(reversed(pairs))


def _predict_request(spec: dict[str, Any], content: Any) -> Any:
    """Raises ValueError for the forms that TF-Serving refuses, so that they fail here first."""
    if not isinstance(content, dict) or ("instances" in content) == ("inputs" in content):
        raise ValueError("it needs exactly one of instances and inputs")
    signature = content.get("signature_name", "")
    if not isinstance(signature, str):
        raise ValueError("signature_name is not a string")

    items = content.get("instances", content.get("inputs"))
    if "inputs" in content and isinstance(items, dict):
        items = items.get("sentences")
    if not isinstance(items, list) or not items:
        raise ValueError("there is no list of texts")
    if "instances" in content and all(_has_only(item, "sentences") for item in items):
        items = [item["sentences"] for item in items]
    return stubs.predict_pb2.PredictRequest(
        model_spec=spec | {"signature_name": signature},
        inputs={"sentences": stubs.string_tensor([_text(item) for item in items])},
    )


def _text(item: Any) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if _has_only(item, "b64") and isinstance(item["b64"], str):
        return base64.b64decode(item["b64"], validate=True)
    raise ValueError(f"{item!r:.60} is not a text")


def _has_only(item: Any, key: str) -> bool:
    return isinstance(item, dict) and item.keys() == {key}


def _values(tensor: Any) -> list[Any]:
    array = tf.make_ndarray(tensor)
    if array.dtype == object:
        array = np.vectorize(bytes.decode, otypes=[object])(array)
    return array.tolist()


def _as_json(message: Any) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
