"""A stand-in export whose answers are easy to predict, and servers to put it behind."""

import contextlib
import shutil
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
import tensorflow as tf
from absl import flags
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.serving import tf_serving
from fakesent_tf.serving.client import Client
from fakesent_tf.serving.server import DevelopmentServer
from fakesent_tf.serving.version_links import VersionLinks

ROOT = Path(__file__).parents[2]
KIT = ROOT / "export"
REAL_SERVER = shutil.which(tf_serving.EXECUTABLE)
needs_real_server = pytest.mark.skipif(
    not REAL_SERVER, reason="tensorflow_model_server is not on PATH"
)

CLASSES = ["007", "naïve\tone", "ends in NUL\0"]


@tf.function(input_signature=[tf.TensorSpec([None], tf.string, "sentences")], autograph=False)
def classes(sentences):
    return {"classes": tf.repeat([CLASSES], tf.size(sentences), axis=0)}


def publish(export_dir, version, detector=True, more=None):
    """Publishes a model that maps a text to [its length in bytes, the version]."""
    root = tf.Module()
    root.version = tf.Variable(float(version))
    strings = [tf.TensorSpec([None], tf.string, "sentences")]

    @tf.function(input_signature=strings, autograph=False)
    def embed(sentences):
        lengths = tf.cast(tf.strings.length(sentences), tf.float32)
        return {"embeddings": tf.stack([lengths, root.version * tf.ones_like(lengths)], axis=1)}

    @tf.function(input_signature=strings, autograph=False)
    def score(sentences):
        return {"probabilities": 1 / (1 + embed(sentences)["embeddings"][:, 0])}

    signatures = {"serving_default": embed} | ({"score": score} if detector else {})
    signatures |= more or {}
    tf.saved_model.save(root, str(export_dir / "partial"), signatures)
    return (export_dir / "partial").rename(export_dir / str(version))


def vectors(texts, version=1):
    return np.array([[len(text.encode()), version] for text in texts], np.float32)


def make_request(texts=("ab",), **spec):
    return predict_pb2.PredictRequest(
        model_spec={"name": "fakesent"} | spec,
        inputs={"sentences": tf.make_tensor_proto(list(texts), tf.string)},
    )


def run_command(command, *arguments):
    values = flags.FlagValues()
    command.define(values)
    values(["fakesent", *arguments])
    command.run(values)


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "Timed out"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def builtin_server(export_dir):
    """Yields the address, and a function that makes the server look for versions."""
    with DevelopmentServer(export_dir, "fakesent", "127.0.0.1", 0) as server:
        yield server.address, server.watcher.refresh


@contextlib.contextmanager
def real_server(export_dir, *extra_flags):
    """The same for TF-Serving, started as `fakesent serve` starts it."""
    port, scratch = free_port(), Path(tempfile.mkdtemp(dir=export_dir.parent))
    links = VersionLinks(export_dir, scratch / "versions")
    arguments = tf_serving.arguments(links.folder, "fakesent", port, scratch)
    with subprocess.Popen([REAL_SERVER, *arguments, *extra_flags]) as process:

        def ready():
            assert process.poll() is None, "tensorflow_model_server ended"
            with contextlib.suppress(FakesentError), Client(f"127.0.0.1:{port}") as client:
                return len(client.encode(["Ready?"]))

        try:
            eventually(ready)
            yield f"127.0.0.1:{port}", links.refresh
        finally:
            process.kill()


class Scripted(prediction_service_pb2_grpc.PredictionServiceServicer):
    """Records requests and fails with each of `codes` in turn, then answers `answer(texts)`."""

    def __init__(self, codes=(), answer=vectors):
        self.codes, self.answer, self.batches = list(codes), answer, []

    def Predict(self, request, context):
        texts = [text.decode() for text in request.inputs["sentences"].string_val]
        self.batches.append(texts)
        if self.codes and (code := self.codes.pop(0)) != "OK":
            code, _, details = code.partition(": ")
            context.abort(grpc.StatusCode[code], details or "scripted")
        rows = self.answer(texts)
        # TF-Serving fills float_val by default, and the built-in server tensor_content.
        tensor = {
            "dtype": "DT_FLOAT",
            "tensor_shape": tf.TensorShape(rows.shape).as_proto(),
            "float_val": rows.ravel().tolist(),
        }
        spec = {"version": {"value": 1}}
        return predict_pb2.PredictResponse(model_spec=spec, outputs={"embeddings": tensor})

    @contextlib.contextmanager
    def listening(self, credentials=None):
        with ThreadPoolExecutor(2) as threads:
            server = grpc.server(threads)
            prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(self, server)
            if credentials:
                port = server.add_secure_port("127.0.0.1:0", credentials)
            else:
                port = server.add_insecure_port("127.0.0.1:0")
            server.start()
            try:
                yield f"127.0.0.1:{port}"
            finally:
                server.stop(None).wait()
