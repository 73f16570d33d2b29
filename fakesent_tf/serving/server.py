"""The built-in server of SavedModels, for development. It speaks gRPC, and REST if asked to."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import tensorflow as tf
from google.protobuf.json_format import ParseDict

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.messages import say
from fakesent_tf.inference.backend import EMBED
from fakesent_tf.serving import ports, stubs
from fakesent_tf.serving.batching import Refusal, Served
from fakesent_tf.serving.servable import Servable
from fakesent_tf.serving.service import GRACE_SECONDS, MAX_REQUEST_BYTES, ModelSpec, Service
from fakesent_tf.serving.watcher import Watcher

_THREADS = 300  # Those beyond the most open requests are there to turn others away.
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.so_reuseport", 0),  # Otherwise two servers share one port, each taking some clients.
]


class DevelopmentServer(ExitStack):
    """Answers at `address` until it is closed, which lets running requests finish."""

    def __init__(
        self, export_dir: Path, model_name: str, host: str, port: int, rest_port: int | None = None
    ) -> None:
        super().__init__()
        self.watcher = Watcher(export_dir, _load)
        service = Service(model_name, self.watcher)
        with ExitStack() as stack:
            stack.enter_context(closing(service.batcher))
            self.address = stack.enter_context(_grpc_server(service, host, port))
            if rest_port is not None:
                from fakesent_tf.serving.http_server import rest_server

                self.rest_address = stack.enter_context(rest_server(service, host, rest_port))
            self.push(stack.pop_all())


def _load(version: Path) -> Served:
    servable = Servable(version)
    say(f"Loaded version {int(version.name)}.")
    return servable


@contextmanager
def _grpc_server(service: Service, host: str, port: int) -> Iterator[str]:
    with ThreadPoolExecutor(_THREADS) as threads:
        server, calls = stubs.grpc.server(threads, options=_OPTIONS), _Calls(service)
        stubs.prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(calls, server)
        stubs.model_service_pb2_grpc.add_ModelServiceServicer_to_server(calls, server)
        asked = ports.address(host, port)
        try:
            port = server.add_insecure_port(asked)
        except RuntimeError as error:
            raise FakesentError(f"Can't listen on {asked}. Choose another --port.") from error
        server.start()
        try:
            yield ports.address(host, port)
        finally:
            server.stop(GRACE_SECONDS).wait()


class _Calls(
    stubs.prediction_service_pb2_grpc.PredictionServiceServicer,
    stubs.model_service_pb2_grpc.ModelServiceServicer,
):
    """The base classes answer UNIMPLEMENTED to the other calls."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def Predict(self, request: Any, context: Any) -> Any:
        with _answering(request, context) as spec, self._service.open_request() as reserve:
            reserve(request.ByteSize())
            number, served = self._service.find(spec)
            signature = request.model_spec.signature_name or EMBED
            future = self._service.predict(served, signature, _sentences(request), {}, reserve)
            if not context.add_callback(future.cancel):  # The work ends if the client leaves.
                future.cancel()
            outputs = future.result()
            wanted = list(request.output_filter or outputs)
            if not set(wanted) <= set(outputs) or len(set(wanted)) < len(wanted):
                message = f"output_filter may name each of {list(outputs)} once"
                raise Refusal("INVALID_ARGUMENT", message)
            named = {"name": spec.name, "version": {"value": number}, "signature_name": signature}
            tensors = {key: tf.make_tensor_proto(outputs[key]) for key in wanted}
            return stubs.predict_pb2.PredictResponse(model_spec=named, outputs=tensors)

    def GetModelMetadata(self, request: Any, context: Any) -> Any:
        with _answering(request, context) as spec:
            if set(request.metadata_field) != {"signature_def"}:
                raise Refusal("INVALID_ARGUMENT", "metadata_field must be signature_def")
            number, served = self._service.find(spec)
        messages = stubs.get_model_metadata_pb2
        named = {"name": spec.name, "version": {"value": number}}
        reply = messages.GetModelMetadataResponse(model_spec=named)
        signatures = ParseDict({"signature_def": served.signatures}, messages.SignatureDefMap())
        reply.metadata["signature_def"].Pack(signatures)
        return reply

    def GetModelStatus(self, request: Any, context: Any) -> Any:
        with _answering(request, context) as spec:
            reply = stubs.get_model_status_pb2.GetModelStatusResponse()
            return ParseDict(self._service.status(spec), reply)


@contextmanager
def _answering(request: Any, context: Any) -> Iterator[ModelSpec]:
    """Yields what the request is for, and turns a `Refusal` into its gRPC status."""
    spec = request.model_spec
    try:
        if not request.HasField("model_spec"):
            raise Refusal("INVALID_ARGUMENT", "The request has no model_spec")
        if spec.version_label:
            raise Refusal("INVALID_ARGUMENT", f"No version has the label {spec.version_label!r}")
        version = spec.version.value if spec.HasField("version") else None
        yield ModelSpec(spec.name, version)
    except Refusal as refusal:
        context.abort(stubs.grpc.StatusCode[refusal.code], str(refusal))


def _sentences(request: Any) -> list[bytes]:
    if set(request.inputs) == {"sentences"}:
        tensor = request.inputs["sentences"]
        shape = [dim.size for dim in tensor.tensor_shape.dim]
        if tensor.dtype == tf.string.as_datatype_enum and shape == [len(tensor.string_val)]:
            return list(tensor.string_val)
    raise Refusal("INVALID_ARGUMENT", "The one input is `sentences`: strings of shape [batch]")
