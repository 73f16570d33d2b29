"""The HTTP side of every server of ours. It holds no more of a body than the limits allow."""

import asyncio
import gzip
import io
import itertools
import math
import socket
import threading
import zlib
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from fakesent_tf.core.errors import FakesentError
from fakesent_tf.inference.backend import Outputs
from fakesent_tf.serving import ports, rest
from fakesent_tf.serving.batching import Refusal, batches
from fakesent_tf.serving.service import GRACE_SECONDS, MAX_REQUEST_BYTES, Reserve, Service

try:
    import uvicorn
except ImportError as error:
    raise FakesentError(
        "Serving REST needs uvicorn. Install the `serving` extra, or run `pip install uvicorn`."
    ) from error

_IDLE_SECONDS = 10
_BLOCK_BYTES = 256 << 10  # A longer reply is sent in chunks.
_STATUSES = {
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "NOT_FOUND": 404,
    "DEADLINE_EXCEEDED": 408,
    "RESOURCE_EXHAUSTED": 429,
    "INTERNAL": 500,
    "UNAVAILABLE": 503,
}


@contextmanager
def rest_server(service: Service, host: str, port: int) -> Iterator[str]:
    """Answers at the address that it yields. Leaving the block lets running requests finish."""

    async def application(scope: dict[str, Any], receive: Any, send: Any) -> None:
        await _Exchange(scope, receive, send).answer(service)

    config = uvicorn.Config(
        application,
        http="h11",  # It bounds the headers too.
        ws="none",
        lifespan="off",
        proxy_headers=False,
        server_header=False,
        access_log=False,
        log_config=None,
        log_level="error",
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server, listener = uvicorn.Server(config), ports.listen(host, port, "--rest_port")
    # Otherwise a reply's body waits 40 ms for the client to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    loop = threading.Thread(target=server.run, args=([listener],), daemon=True)
    loop.start()
    try:
        yield ports.address(host, listener.getsockname()[1])
    finally:
        server.should_exit = True
        loop.join()


class _Exchange:
    """One request and its reply. A body arrives in small pieces, however it was chunked."""

    def __init__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        self._has_more = True

    async def answer(self, service: Service) -> None:
        method, path = self._scope["method"], self._scope["path"]
        with service.open_request() as reserve:
            try:
                body, status = await self._body(reserve), 200
                reply = await rest.answer(service, method, path, body, reserve, self._result_of)
            except Refusal as refusal:
                status, reply = _STATUSES[refusal.code], {"error": str(refusal)}
            try:
                await self._send_reply(status, reply)
            except TimeoutError:  # The client has stopped reading, and must not keep its place.
                return
        if self._has_more:
            # Most clients read only once they have sent everything, and would miss a refusal.
            with suppress(Refusal):
                while self._has_more:
                    await self._next_piece()
            await self._send({"type": "http.response.body"})

    async def _body(self, reserve: Reserve) -> bytes:
        headers, content = dict(self._scope["headers"]), bytearray()
        _check_size(int(headers.get(b"content-length", 0)))
        while self._has_more:
            content += (piece := await self._next_piece())
            _check_size(len(content))
            reserve(len(piece))
        if b"gzip" not in headers.get(b"content-encoding", b"").lower():
            return bytes(content)
        try:
            unzipped = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_REQUEST_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            message = f"Content-Encoding says gzip, but the body is damaged or isn't ({error})."
            raise Refusal("INVALID_ARGUMENT", message) from error
        _check_size(len(unzipped))
        reserve(len(unzipped))
        return unzipped

    async def _next_piece(self) -> bytes:
        event = {}
        with suppress(TimeoutError):
            async with asyncio.timeout(_IDLE_SECONDS):
                event = await self._receive()
        self._has_more = event.get("more_body", False)
        if event.get("type") != "http.request":  # The client is silent, or gone.
            message = f"No more of the body came for {_IDLE_SECONDS} seconds. Send it again."
            raise Refusal("DEADLINE_EXCEEDED", message)
        return event["body"]

    async def _result_of(self, future: Future[Outputs]) -> Outputs:
        """Drops the work if the client leaves, since its retries would otherwise pile up."""
        work, leaving = asyncio.wrap_future(future), asyncio.ensure_future(self._receive())
        try:
            await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
            if not work.done():
                raise Refusal("DEADLINE_EXCEEDED", "The client left.")
            return work.result()
        finally:
            work.cancel()
            leaving.cancel()

    async def _send_reply(self, status: int, reply: dict[str, Any]) -> None:
        pieces = map(str.encode, itertools.chain(rest.json_pieces(reply), "\n"))
        blocks = map(b"".join, batches(pieces, math.inf, _BLOCK_BYTES))
        block, following = next(blocks), next(blocks, None)
        headers = [(b"content-type", b"application/json")]
        if following is None:
            headers.append((b"content-length", b"%d" % len(block)))
        if status == 408:
            headers.append((b"connection", b"close"))
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        while following is not None:
            await self._send_block(block, is_last=False)
            await asyncio.sleep(0)  # Other requests take their turns during a long reply.
            block, following = following, next(blocks, None)
        # The reply stays open until the rest of a refused body has been read.
        await self._send_block(block, is_last=not self._has_more)

    async def _send_block(self, block: bytes, is_last: bool) -> None:
        async with asyncio.timeout(_IDLE_SECONDS):
            await self._send(
                {"type": "http.response.body", "body": block, "more_body": not is_last}
            )


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_BYTES:
        message = f"The request is above the limit of {MAX_REQUEST_BYTES:,} bytes. Send less text."
        raise Refusal("RESOURCE_EXHAUSTED", message)
