"""The client's gRPC calls: bounded requests, deadlines, retries, and status codes as advice."""

import random
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from fakesent_tf.core.errors import FakesentError, InputError
from fakesent_tf.serving.batching import batches
from fakesent_tf.serving.client_options import ClientOptions
from fakesent_tf.serving.stubs import grpc, predict_pb2, prediction_service_pb2_grpc

_REQUEST_BYTES = 1 << 20  # A longer text goes alone.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 2.0  # Seconds.
# A spoiled batch is no sign of load, so its request is sent again soon and often.
_RESENDS, _RESEND_PAUSE = 20, 0.05
_SPOILED_BATCH_SIGNS = "different shapes and padding is turned off", "have different data types"
_CHANNEL_OPTIONS = [
    # The default of 4 MiB holds only 256 vectors of 4,096 floats.
    ("grpc.max_receive_message_length", -1),
    # gRPC's own pause grows to two minutes, during which a retry fails without connecting.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
]
_ADVICE = {
    "UNAVAILABLE": "Check that it is running (`fakesent serve --export_dir` starts one), that this "
    "is its gRPC port, and that --tls and --ca_file suit it. If it is full, raise --retries.",
    "NOT_FOUND": "Check --model_name and --model_version against what it serves.",
    "FAILED_PRECONDITION": "Every export has the signature serving_default, but only a model "
    "trained to detect fake sentences has score, and only a classifier has predict and classes. "
    "If a classifier lacks classes, its export is older: run `fakesent export` on it again.",
    "INVALID_ARGUMENT": "Check that the model is a fakesent export, and that --batch_size is "
    "within the server's max_batch_size.",
    "DEADLINE_EXCEEDED": "Raise --timeout or lower --batch_size.",
    "UNIMPLEMENTED": "It speaks gRPC, but is not TF-Serving. Check --server.",
}


class VersionRetired(FakesentError):
    """The server unloaded the version that answered the earlier rows."""


class Answer(NamedTuple):
    """A signature's outputs for one text."""

    numbers: np.ndarray
    labels: np.ndarray | bytes | None  # A multi-label model gives each class, or else b"".

    def chosen(self) -> list[tuple[str, float]]:
        """A classifier's labels with their probabilities, the likeliest first."""
        if isinstance(self.labels, np.ndarray):
            order = np.argsort(-self.numbers, kind="stable")
            return [(self.labels[n].decode(), self.numbers[n]) for n in order if self.labels[n]]
        return [((self.labels or b"").decode(), self.numbers.max())]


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

    def answers(
        self, chunks: Iterable[list[str]], signature: str
    ) -> Iterator[tuple[list[str], list[Answer]]]:
        """Each chunk of texts with its answers, in input order, all from one version."""
        version = self.options.model_version
        for chunk in chunks:
            # A batch costs as much as its longest text, so texts of like length go together.
            order = np.argsort([len(text) for text in chunk], kind="stable")
            texts, found = (chunk[place].encode() for place in order), []
            for batch in batches(texts, self.options.batch_size, _REQUEST_BYTES):
                reply = self._call(batch, signature, version)
                found += self._rows(reply, len(batch))
                # Vectors of two versions can't be compared, so the first reply fixes the version.
                if reply.model_spec.HasField("version"):
                    version = reply.model_spec.version.value
            yield chunk, [found[place] for place in np.argsort(order)]

    def classes(self) -> list[str]:
        """A classifier's labels, in the order of its probabilities."""
        # TF-Serving's batcher wants a row in and a row out, so this signature takes any text.
        reply = self._call([b""], "classes", self.options.model_version)
        if "classes" not in reply.outputs:
            raise self._not_ours("a list of classes")
        return [name.decode() for name in tf.make_ndarray(reply.outputs["classes"])[0]]

    def _rows(self, reply: Any, count: int) -> list[Answer]:
        arrays = {name: tf.make_ndarray(tensor) for name, tensor in reply.outputs.items()}
        labels = arrays.pop("labels", [None] * count)
        kinds = [(array.dtype, array.shape[:1]) for array in arrays.values()]
        if kinds != [(np.float32, (count,))]:
            raise self._not_ours("one float32 row for each sentence")
        return list(map(Answer, *arrays.values(), labels))

    def _not_ours(self, expected: str) -> FakesentError:
        return FakesentError(
            f"{self.options.server} did not answer with {expected}. "
            f"Check that {self.options.model_name!r} is a fakesent export."
        )

    def _call(self, texts: Sequence[bytes], signature: str, version: int | None) -> Any:
        shape = {"dim": [{"size": len(texts)}]}
        tensor = {"dtype": "DT_STRING", "tensor_shape": shape, "string_val": texts}
        request = predict_pb2.PredictRequest(inputs={"sentences": tensor})
        request.model_spec.name = self.options.model_name
        request.model_spec.signature_name = signature
        if version is not None:
            request.model_spec.version.value = version

        # gRPC's own retry policy stops at five attempts, whatever --retries asks for.
        deadline = time.monotonic() + self.options.timeout
        retries, backoff = self.options.retries, _FIRST_PAUSE
        resends = _RESENDS if retries else 0
        while True:
            try:
                return self._stub.Predict(request, timeout=deadline - time.monotonic())
            except grpc.RpcError as error:
                if resends and _spoiled_batch(error):
                    resends -= 1
                    pause = _RESEND_PAUSE
                elif retries and _is_busy_or_down(error):
                    retries -= 1
                    pause, backoff = backoff, min(2 * backoff, _LONGEST_PAUSE)
                else:
                    raise self._failure(error, texts, version) from error
                if time.monotonic() + pause >= deadline:
                    raise self._failure(error, texts, version) from error
            time.sleep(pause * random.uniform(0.5, 1))  # So that clients don't return in step.

    def _failure(self, error: Any, texts: Sequence[bytes], version: int | None) -> FakesentError:
        server, code = self.options.server, error.code().name
        if code == "NOT_FOUND" and version != self.options.model_version:
            return VersionRetired(
                f"{server} unloaded version {version} part-way through the input, "
                "and rows of two versions must not be mixed. Run the command again."
            )
        advice = _advice(error, texts)
        return FakesentError(
            f"The request to {server} failed with {code} ({error.details()}). {advice}"
        )


def _advice(error: Any, texts: Sequence[bytes]) -> str:
    if _spoiled_batch(error):
        return (
            "This request was sound, but TF-Serving batched it with another caller's, whose "
            'sentences were not a flat list of strings: [["a"]] instead of ["a"], for example. '
            "Correct that caller, or run TF-Serving without --enable_batching."
        )
    if _out_of_threads(error):
        return "It is busy: raise --retries, or TF-Serving's --grpc_max_threads."
    if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
        longest = max(texts, key=len)
        remedy = "Shorten it" + (", or lower --batch_size." if len(texts) > 1 else ".")
        return (
            f"The request's {len(texts)} text(s) were too much for it. The longest has "
            f"{len(longest):,} bytes, and starts {longest[:40].decode(errors='ignore')!r}. {remedy}"
        )
    return _ADVICE.get(error.code().name, "The server's log may say more.")


def _spoiled_batch(error: Any) -> bool:
    """TF-Serving checks no input before it batches, and one misshapen request fails them all."""
    return any(sign in (error.details() or "") for sign in _SPOILED_BATCH_SIGNS)


def _is_busy_or_down(error: Any) -> bool:
    return error.code() == grpc.StatusCode.UNAVAILABLE or _out_of_threads(error)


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
