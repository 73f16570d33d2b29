"""A small gRPC and REST server for development. Production is TF-Serving's job."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.core.messages import say
from fakesent_tf.serving import ports, stubs
from fakesent_tf.serving.servable import Servable
from fakesent_tf.serving.services import GRACE_SECONDS, MAX_REQUEST_BYTES, THREADS, Services
from fakesent_tf.serving.watcher import POLL_SECONDS, Watcher

_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.so_reuseport", 0),  # Otherwise two servers share one port, each taking some clients.
]


class DevelopmentServer:
    """Answers at `address` inside a `with` block. Leaving it lets running requests finish."""

    def __init__(
        self, export_dir: Path, model_name: str, host: str, port: int, rest_port: int | None = None
    ) -> None:
        self.watcher = Watcher(export_dir, _load)
        services = Services(model_name, self.watcher)

        self._threads = ThreadPoolExecutor(THREADS)
        self._grpc = stubs.grpc.server(self._threads, options=_OPTIONS)
        stubs.prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(
            services, self._grpc
        )
        stubs.model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, self._grpc)
        asked = ports.address(host, port)
        try:
            self.address = ports.address(host, self._grpc.add_insecure_port(asked))
        except RuntimeError as error:
            raise FakesentError(f"Can't listen on {asked}. Choose another --port.") from error

        self._http, self.rest_address = None, None
        if rest_port is not None:
            from fakesent_tf.serving.http_server import HttpServer

            listener = ports.listen(host, rest_port, "--rest_port")
            self._http = HttpServer(services, listener)
            self.rest_address = ports.address(host, listener.getsockname()[1])

    def __enter__(self) -> "DevelopmentServer":
        self._grpc.start()
        if self._http:
            self._http.start()
        return self

    def __exit__(self, *_: object) -> None:
        stopped = self._grpc.stop(GRACE_SECONDS)
        if self._http:
            self._http.stop()
        stopped.wait()
        self._threads.shutdown()

    def watch(self) -> NoReturn:
        """Picks up new versions until it is interrupted."""
        while True:
            time.sleep(POLL_SECONDS)
            self.watcher.refresh()


def _load(version: Path) -> Servable:
    servable = Servable(version)
    say(f"Loaded version {int(version.name)}.")
    return servable
