"""A small gRPC and REST server for development. Production is TF-Serving's job."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NoReturn

from fakesent_tf.serving import rest, stubs
from fakesent_tf.serving.services import MAX_REQUEST_BYTES, MAX_RUNNING, Services
from fakesent_tf.serving.watcher import Watcher
from fakesent_tf.support.errors import FakesentError, InputError

_POLL_SECONDS = 1.0
_GRACE_SECONDS = 10
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.so_reuseport", 0),  # Otherwise two servers share one port, each taking some clients.
]


class DevelopmentServer:
    """Answers at `address` inside a `with` block. Leaving it lets running requests finish."""

    def __init__(
        self, export_dir: Path, model_name: str, host: str, port: int, rest_port: int | None = None
    ) -> None:
        self.watcher = Watcher(export_dir)
        self.watcher.refresh()
        if not self.watcher.loaded:
            raise InputError(f"No version in {export_dir} loads. Make one with `fakesent export`.")

        # The spare threads turn away the requests that find no place.
        self._threads = ThreadPoolExecutor(2 * MAX_RUNNING)
        self._server = stubs.grpc.server(self._threads, options=_OPTIONS)
        services = Services(model_name, self.watcher)
        stubs.prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(
            services, self._server
        )
        stubs.model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, self._server)
        self._http = None if rest_port is None else _http_server(services, host, rest_port)
        host = f"[{host}]" if ":" in host else host
        try:
            self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError as error:
            raise FakesentError(f"Can't listen on {host}:{port}. Choose another --port.") from error
        self.rest_address = self._http and f"{host}:{self._http.bind_addr[1]}"

    def __enter__(self) -> "DevelopmentServer":
        self._server.start()
        if self._http:
            threading.Thread(target=self._http.serve, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        stopped = self._server.stop(_GRACE_SECONDS)
        if self._http:
            self._http.stop()
        stopped.wait()
        self._threads.shutdown()

    def watch(self) -> NoReturn:
        """Picks up new versions until it is interrupted."""
        while True:
            time.sleep(_POLL_SECONDS)
            self.watcher.refresh()


def _http_server(services: Services, host: str, port: int) -> Any:
    try:
        from cheroot import wsgi
    except ImportError as error:
        raise FakesentError("--rest_port needs cheroot. Install the `serving` extra.") from error
    server = wsgi.Server(
        (host, port),
        rest.application(services),
        numthreads=2 * MAX_RUNNING,
        request_queue_size=128,
        shutdown_timeout=_GRACE_SECONDS,
    )
    try:
        server.prepare()
    except OSError as error:
        raise FakesentError(
            f"Can't listen on {host}:{port}. Choose another --rest_port."
        ) from error
    return server
