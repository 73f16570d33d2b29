"""What the gRPC and REST routes share: a model's versions, and the limits on requests."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple

from fakesent_tf.inference.backend import Outputs
from fakesent_tf.serving.batching import Batcher, Refusal, Served
from fakesent_tf.serving.tf_serving import MAX_SENTENCES
from fakesent_tf.serving.watcher import Versions

MAX_REQUEST_BYTES = 4 << 20
MAX_HITS = 10_240  # Of all the queries of one search request.
GRACE_SECONDS = 10  # Running requests get this long to finish when the server stops.
# The server is full when its open requests have reserved this much. Each reserves its own size,
# and something for itself and for each row of its reply, so that at most 256 are open.
MAX_RESERVED_BYTES = 64 << 20
_REQUEST_BYTES, _ROW_BYTES = 256 << 10, 2 << 10

Reserve = Callable[[int], None]


class ModelSpec(NamedTuple):
    name: str
    version: int | None


class Service:
    def __init__(self, model_name: str, versions: Versions[Served]) -> None:
        self._name, self._versions = model_name, versions
        self._reserved, self._lock = 0, threading.Lock()
        self.batcher = Batcher()

    @contextmanager
    def open_request(self) -> Iterator[Reserve]:
        """Yields a function that reserves bytes until the block ends, or refuses the request."""
        own = 0

        def reserve(size: int) -> None:
            nonlocal own
            with self._lock:
                if self._reserved + size > MAX_RESERVED_BYTES:
                    raise Refusal("UNAVAILABLE", "The server is full. Try again shortly.")
                self._reserved, own = self._reserved + size, own + size

        try:
            yield reserve
        finally:
            with self._lock:
                self._reserved -= own

    def find(self, spec: ModelSpec) -> tuple[int, Served]:
        """The version that a request is for, and its number."""
        self._check_name(spec)
        loaded = self._versions.loaded
        number = max(loaded) if spec.version is None else spec.version
        if number not in loaded:
            raise Refusal("NOT_FOUND", f"Version {number} is not one of {sorted(loaded)}")
        return number, loaded[number]

    def status(self, spec: ModelSpec) -> dict[str, Any]:
        """GetModelStatus's reply as JSON. The version that answers by default is the first."""
        self._check_name(spec)
        loaded, retired = self._versions.loaded, self._versions.retired
        statuses = []
        for number in [*sorted(loaded)[::-1], *sorted(retired.keys() - loaded.keys())[::-1]]:
            state, reason = ("AVAILABLE", "") if number in loaded else ("END", retired[number])
            outcome = {"error_code": "UNKNOWN" if reason else "OK", "error_message": reason}
            if spec.version in (None, number):
                statuses.append({"version": str(number), "state": state, "status": outcome})
        if not statuses:
            raise Refusal("NOT_FOUND", f"{self._name!r} has no version {spec.version}")
        return {"model_version_status": statuses}

    def predict(
        self,
        served: Served,
        signature: str,
        texts: list[bytes],
        options: dict[str, Any],
        reserve: Reserve,
    ) -> Future[Outputs]:
        """Queues a request. `options` are its other inputs, which only a search has."""
        if signature not in served.signatures:
            known = ", ".join(sorted(name for name in served.signatures if name[0] != "_"))
            message = f"The model has no signature {signature!r:.60}. It has {known}."
            raise Refusal("FAILED_PRECONDITION", message)
        inputs = served.signatures[signature]["inputs"].keys()
        if not {"sentences", *options} <= inputs:
            message = f"The inputs are {list(inputs)}, not {['sentences', *options]!r:.200}"
            raise Refusal("INVALID_ARGUMENT", message)
        if len(texts) > MAX_SENTENCES:
            message = f"{len(texts)} sentences; the limit is {MAX_SENTENCES}"
            raise Refusal("INVALID_ARGUMENT", message)
        top_k, most = options.get("top_k", 1), MAX_HITS // max(len(texts), 1)
        if type(top_k) is not int or not 1 <= top_k <= most:
            message = f"For this many queries, top_k must be a whole number from 1 to {most:,}."
            raise Refusal("INVALID_ARGUMENT", message)
        if not isinstance(options.get("within", ""), str):
            raise Refusal(
                "INVALID_ARGUMENT", "within must be a string that the wanted ids start with."
            )
        reserve(_REQUEST_BYTES + _ROW_BYTES * len(texts) * top_k)
        return self.batcher.submit(served, signature, texts, options)

    def _check_name(self, spec: ModelSpec) -> None:
        if spec.name != self._name:
            raise Refusal("NOT_FOUND", f"The model is {self._name!r}, not {spec.name!r:.60}")
