"""One Predict call: the channel, the deadline, retries, and status codes as advice."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from fakesent_tf.serving.client_options import ClientOptions
from fakesent_tf.serving.stubs import grpc, predict_pb2, prediction_service_pb2_grpc
from fakesent_tf.support.errors import FakesentError, InputError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 2.0  # Seconds.
_CHANNEL_OPTIONS = [
    # The default of 4 MiB holds only 256 vectors of 4,096 floats.
    ("grpc.max_receive_message_length", -1),
    # gRPC's own pause grows to two minutes, during which a retry fails without connecting.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
_ADVICE = {
    "UNAVAILABLE": "Check that it is running (`fakesent serve` starts one), that this is its gRPC "
    "port, and that --tls and --ca_file suit it. If it is overloaded, raise --retries.",
    "NOT_FOUND": "Check --model_name and --model_version against what it serves.",
    "FAILED_PRECONDITION": "Every export has the signature serving_default, but only a model "
    "trained to detect fake sentences has score, and only a classifier has predict.",
    "INVALID_ARGUMENT": "Check that the model is a fakesent export, and that --batch_size is "
    "within the server's max_batch_size.",
    "DEADLINE_EXCEEDED": "Raise --timeout or lower --batch_size.",
    "RESOURCE_EXHAUSTED": "Shorten the longest texts or lower --batch_size.",
    "UNIMPLEMENTED": "It speaks gRPC, but is not TF-Serving. Check --server.",
}


class StatusError(FakesentError):
    """A call failed. `code` is the name of its gRPC status."""

    code = ""


class Connection:
    def __init__(self, options: ClientOptions) -> None:
        self.options = options
        if options.tls or options.ca_file:
            trusted = _certificates(options.ca_file) if options.ca_file else None
            credentials = grpc.ssl_channel_credentials(trusted)
            self._channel = grpc.secure_channel(options.server, credentials, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(options.server, _CHANNEL_OPTIONS)
        self._stub = prediction_service_pb2_grpc.PredictionServiceStub(self._channel)

    def close(self) -> None:
        self._channel.close()

    def predict(
        self, texts: Sequence[bytes], signature: str, version: int | None
    ) -> tuple[dict[str, np.ndarray], int | None]:
        """The signature's outputs `[len(texts), ...]`, and the version that computed them.

        Its one float32 output comes as "numbers", beside any "labels".
        """
        request = predict_pb2.PredictRequest()
        request.model_spec.name = self.options.model_name
        request.model_spec.signature_name = signature
        if version is not None:
            request.model_spec.version.value = version
        sentences = request.inputs["sentences"]
        sentences.dtype = tf.string.as_datatype_enum
        sentences.tensor_shape.dim.add(size=len(texts))
        sentences.string_val.extend(texts)

        reply = self._send(request)
        named = {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}
        labels = {"labels": named.pop("labels")} if "labels" in named else {}
        outputs = list(named.values())
        if [(output.shape[:1], output.dtype) for output in outputs] != [((len(texts),), "float32")]:
            raise FakesentError(
                f"{self.options.server} did not answer with one float32 row for each sentence. "
                f"Check that {self.options.model_name!r} is a fakesent export."
            )
        spec = reply.model_spec
        version = spec.version.value if spec.HasField("version") else version
        return labels | {"numbers": outputs[0]}, version

    def _send(self, request: Any) -> Any:
        # gRPC's own retry policy stops at five attempts, whatever --retries asks for.
        deadline = time.monotonic() + self.options.timeout
        retries, pause = self.options.retries, _FIRST_PAUSE
        while True:
            try:
                return self._stub.Predict(request, timeout=deadline - time.monotonic())
            except grpc.RpcError as error:
                passing = error.code() == grpc.StatusCode.UNAVAILABLE or _out_of_threads(error)
                in_time = time.monotonic() + pause < deadline
                if not (passing and retries and in_time):
                    raise self._explain(error, request) from error
            time.sleep(pause * random.uniform(0.5, 1))  # So that clients don't return in step.
            retries, pause = retries - 1, min(2 * pause, _LONGEST_PAUSE)

    def _explain(self, error: Any, request: Any) -> StatusError:
        code = error.code().name
        advice = _ADVICE.get(code, "The server's log may say more.")
        if _out_of_threads(error):
            advice = "It is busy: raise --retries, or TF-Serving's --grpc_max_threads."
        elif code == "RESOURCE_EXHAUSTED":
            texts = request.inputs["sentences"].string_val
            longest = max(texts, key=len)
            advice = (
                f"The request's {len(texts)} text(s) were too much for it. The longest has "
                f"{len(longest):,} bytes, and starts {longest[:40].decode(errors='ignore')!r}. "
                + ("Shorten it: a model reads only its start." if len(texts) == 1 else advice)
            )
        failure = StatusError(
            f"The request to {self.options.server} failed with {code} ({error.details()}). {advice}"
        )
        failure.code = code
        return failure


def _out_of_threads(error: Any) -> bool:
    """gRPC gives this the status of an oversized request, so only the words tell them apart."""
    exhausted = error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    return exhausted and "threadpool exhausted" in (error.details() or "").lower()


def _certificates(path: str) -> bytes:
    try:
        pem = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check --ca_file.") from error
    if b"-----BEGIN CERTIFICATE-----" not in pem:
        raise InputError(f"{path} holds no certificate. Give --ca_file a file in PEM format.")
    return pem
