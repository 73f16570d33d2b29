"""The development server's HTTP side, which holds no more of a body than the limit allows."""

import asyncio
import contextlib
import gzip
import io
import json
import socket
import threading
import zlib
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.serving import rest
from fakesent_tf.serving.rest import Refusal
from fakesent_tf.serving.services import GRACE_SECONDS, MAX_REQUEST_BYTES, THREADS, Services

try:
    import uvicorn
except ImportError as error:
    raise FakesentError("--rest_port needs uvicorn. Install the `serving` extra.") from error

_IDLE_SECONDS = 10

_Receive = Callable[[], Awaitable[dict[str, Any]]]


class HttpServer:
    """Answers the REST routes on a listening socket, from `start` until `stop`."""

    def __init__(self, services: Services, listener: socket.socket) -> None:
        self._services = services
        self._threads = ThreadPoolExecutor(THREADS)
        self._places = asyncio.Semaphore(THREADS)  # Further bodies wait in their sockets.
        # Otherwise a reply's body waits 40 ms for the client to acknowledge its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            self._answer,
            interface="asgi3",
            http="h11",  # It bounds the headers too.
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        self._server = uvicorn.Server(config)
        self._loop = threading.Thread(target=self._server.run, args=([listener],), daemon=True)

    def start(self) -> None:
        self._loop.start()

    def stop(self) -> None:
        self._server.should_exit = True
        self._loop.join()
        self._threads.shutdown()

    async def _answer(self, scope: dict[str, Any], receive: _Receive, send: Any) -> None:
        body = _Body(receive)
        try:
            _check_size(int(dict(scope["headers"]).get(b"content-length", 0)))
            async with self._places:
                work = self._threads.submit(self._reply, scope, await body.read())
                status, reply = HTTPStatus.OK, await asyncio.wrap_future(work)
        except Refusal as refusal:
            status, reply = refusal.status, _as_bytes({"error": refusal.message})

        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(reply))]
        if status == HTTPStatus.REQUEST_TIMEOUT:
            headers.append((b"connection", b"close"))
        await send({"type": "http.response.start", "status": status.value, "headers": headers})
        await send({"type": "http.response.body", "body": reply, "more_body": True})
        # Most clients read only once they have sent everything, and would miss the refusal.
        await body.discard_rest()
        await send({"type": "http.response.body"})

    def _reply(self, scope: dict[str, Any], body: bytes) -> bytes:
        if b"gzip" in dict(scope["headers"]).get(b"content-encoding", b"").lower():
            body = _unzipped(body)
        return _as_bytes(rest.answer(self._services, scope["method"], scope["path"], body))


class _Body:
    """A request's body, which arrives in small pieces however it was chunked."""

    def __init__(self, receive: _Receive) -> None:
        self._receive, self._has_more = receive, True

    async def read(self) -> bytes:
        content = bytearray()
        while self._has_more:
            content += await self._next_piece()
            _check_size(len(content))
        return bytes(content)

    async def discard_rest(self) -> None:
        with contextlib.suppress(Refusal):
            while self._has_more:
                await self._next_piece()

    async def _next_piece(self) -> bytes:
        try:
            event = await asyncio.wait_for(self._receive(), _IDLE_SECONDS)
        except TimeoutError:
            event = {}
        self._has_more = event.get("more_body", False)
        if event.get("type") != "http.request":  # The client is silent, or gone.
            message = f"No more of the body came for {_IDLE_SECONDS} seconds. Send it again."
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, message)
        return event["body"]


def _unzipped(body: bytes) -> bytes:
    try:
        content = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_REQUEST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        message = f"Content-Encoding says gzip, but the body is damaged or isn't gzip ({error})."
        raise Refusal(HTTPStatus.BAD_REQUEST, message) from error
    _check_size(len(content))
    return content


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        message = f"The request is above the limit of {MAX_REQUEST_BYTES:,} bytes. Send less text."
        raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, message)  # As RESOURCE_EXHAUSTED is mapped.


def _as_bytes(reply: dict[str, Any]) -> bytes:
    return f"{json.dumps(reply)}\n".encode()
