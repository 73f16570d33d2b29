"""Predict, GetModelMetadata and GetModelStatus, with TF-Serving's status codes."""

import threading
from typing import Any

import tensorflow as tf

from fakesent_tf.serving import stubs
from fakesent_tf.serving.servable import Servable
from fakesent_tf.serving.tf_serving import MAX_SENTENCES
from fakesent_tf.serving.watcher import Watcher

MAX_REQUEST_BYTES = 4 << 20
MAX_RUNNING = 32
THREADS = 2 * MAX_RUNNING  # The spare ones turn away the requests that find no place.
GRACE_SECONDS = 10  # For running requests, when the server stops.

Code = stubs.grpc.StatusCode
_CODES = {code.value[0]: code for code in Code}  # TensorFlow and gRPC number them alike.
_Status = stubs.get_model_status_pb2.ModelVersionStatus


class Services(
    stubs.prediction_service_pb2_grpc.PredictionServiceServicer,
    stubs.model_service_pb2_grpc.ModelServiceServicer,
):
    """The base classes answer UNIMPLEMENTED to the other calls. `context.abort` raises."""

    def __init__(self, model_name: str, watcher: Watcher[Servable]) -> None:
        self._name, self._watcher = model_name, watcher
        self._places = threading.Semaphore(MAX_RUNNING)

    def Predict(self, request: Any, context: Any) -> Any:
        spec, servable = self._find(request, context)
        name = request.model_spec.signature_name or "serving_default"
        spec["signature_name"] = name
        if name not in servable.signatures:
            context.abort(Code.FAILED_PRECONDITION, f"The model has no signature {name!r}")
        sentences = _sentences(request, servable.signatures[name], context)
        known = list(servable.signatures[name].outputs)
        wanted = list(request.output_filter) or known
        if not set(wanted) <= set(known) or len(set(wanted)) < len(wanted):
            context.abort(Code.INVALID_ARGUMENT, f"output_filter may name each of {known} once")

        if not self._places.acquire(blocking=False):
            context.abort(Code.UNAVAILABLE, f"{MAX_RUNNING} requests are running already")
        try:
            outputs = servable.run(name, sentences)
        except tf.errors.OpError as error:
            context.abort(_CODES[error.error_code], error.message)
        finally:
            self._places.release()
        tensors = {key: tf.make_tensor_proto(outputs[key]) for key in wanted}
        return stubs.predict_pb2.PredictResponse(model_spec=spec, outputs=tensors)

    def GetModelMetadata(self, request: Any, context: Any) -> Any:
        if set(request.metadata_field) != {"signature_def"}:
            context.abort(Code.INVALID_ARGUMENT, "metadata_field must be signature_def")
        spec, servable = self._find(request, context)
        messages = stubs.get_model_metadata_pb2
        signatures = messages.SignatureDefMap(signature_def=servable.signatures)
        reply = messages.GetModelMetadataResponse(model_spec=spec)
        reply.metadata["signature_def"].Pack(signatures)
        return reply

    def GetModelStatus(self, request: Any, context: Any) -> Any:
        asked = self._version_asked(request, context)
        statuses = {}
        for number, reason in self._watcher.retired.items():
            outcome = {"error_code": "UNKNOWN" if reason else "OK", "error_message": reason}
            statuses[number] = _Status(version=number, state=_Status.END, status=outcome)
        for number in self._watcher.loaded:
            statuses[number] = _Status(version=number, state=_Status.AVAILABLE, status={})
        if asked is None:
            shown = [statuses[number] for number in sorted(statuses, reverse=True)]
        elif asked in statuses:
            shown = [statuses[asked]]
        else:
            context.abort(Code.NOT_FOUND, f"{self._name!r} has no version {asked}")
        return stubs.get_model_status_pb2.GetModelStatusResponse(model_version_status=shown)

    def _find(self, request: Any, context: Any) -> tuple[dict[str, Any], Servable]:
        """The version that a request is for, with the `model_spec` of its reply."""
        asked, loaded = self._version_asked(request, context), self._watcher.loaded
        if label := request.model_spec.version_label:
            context.abort(Code.INVALID_ARGUMENT, f"No version has the label {label!r}")
        number = max(loaded) if asked is None else asked
        if number not in loaded:
            context.abort(Code.NOT_FOUND, f"Version {number} is not one of {sorted(loaded)}")
        return {"name": self._name, "version": {"value": number}}, loaded[number]

    def _version_asked(self, request: Any, context: Any) -> int | None:
        spec = request.model_spec
        if not request.HasField("model_spec"):
            context.abort(Code.INVALID_ARGUMENT, "The request has no model_spec")
        if spec.name != self._name:
            context.abort(Code.NOT_FOUND, f"The model is {self._name!r}, not {spec.name!r}")
        return spec.version.value if spec.HasField("version") else None


def _sentences(request: Any, signature: Any, context: Any) -> list[bytes]:
    if not set(request.inputs) == set(signature.inputs) == {"sentences"}:
        expected, received = list(signature.inputs), list(request.inputs)
        context.abort(Code.INVALID_ARGUMENT, f"The inputs are {expected}, not {received}")
    tensor = request.inputs["sentences"]
    count, shape = len(tensor.string_val), [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.dtype != tf.string.as_datatype_enum or shape != [count]:
        context.abort(Code.INVALID_ARGUMENT, "`sentences` must be strings of shape [batch]")
    if count > MAX_SENTENCES:
        context.abort(Code.INVALID_ARGUMENT, f"{count} sentences; the limit is {MAX_SENTENCES}")
    return list(tensor.string_val)
