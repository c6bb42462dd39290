"""What every request passes first: access, the limits on its body, and the metrics."""

import asyncio
import json
import time
from collections.abc import Collection, Mapping

from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hf_agn import limits
from hf_agn.server.access import Access
from hf_agn.server.metrics import Metrics
from hf_agn.server.refusals import Refusal, failure, overloaded

SECONDS_FOR_A_BODY = 30  # a convention, not tuned
# The memory counted for a request besides its body, so that small ones are bounded too. An
# estimate, set by hand.
BYTES_FOR_A_REQUEST = 20_000


def json_response(
    content: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Return an HTTP response with `content` as JSON, escaped to ASCII.

    Unlike UTF-8, that can hold a lone surrogate from a client's text.
    """
    return Response(json.dumps(content), status, headers, "application/json")


class Gate:
    """ASGI middleware that checks access, bounds bodies, sends refusals and counts requests.

    It leaves a POST's body in `scope["body"]`.

    Args:
        app: The app behind it.
        access: The checks on each request's headers.
        metrics: Where requests are counted.
        paths: The app's routes. Any other path is counted as "other".
    """

    def __init__(
        self, app: ASGIApp, access: Access, metrics: Metrics, paths: Collection[str]
    ) -> None:
        self.app = app
        self.access = access
        self.metrics = metrics
        self.paths = paths
        self.largest_body = limits.REQUEST.size
        # One request of the largest size always fits.
        self.free_bytes = max(limits.WAITING.size, self.largest_body + BYTES_FOR_A_REQUEST)

    def _check_size(self, size: int) -> None:
        """Raise an HTTP 413 error if a request body of `size` bytes is over the server's limit."""
        if size > self.largest_body:
            raise Refusal(413, f"The body is past the limit of {self.largest_body:,} bytes.")

    def _reserve(self, scope: Scope, size: int) -> None:
        """Take `size` bytes from the memory budget that all requests share, or raise an HTTP 503.

        They are recorded in the request's ASGI `scope`, to be given back when it ends.
        """
        if size > self.free_bytes:
            raise overloaded()
        self.free_bytes -= size
        scope["reserved"] += size

    async def _read_body(
        self, scope: Scope, headers: Mapping[bytes, bytes], receive: Receive
    ) -> bytes:
        """Receive and return the bytes of a request's JSON body.

        It raises an HTTP error as soon as the body is of another content type, too large or too
        slow, or the server has no memory left for it.
        """
        self._check_size(int(headers.get(b"content-length", 0)))
        kind = headers.get(b"content-type", b"application/json").partition(b";")[0]
        if kind.strip().lower() != b"application/json":
            raise Refusal(415, "Send JSON, with the header Content-Type: application/json.")
        self._reserve(scope, BYTES_FOR_A_REQUEST)
        body = bytearray()
        has_more = True
        try:
            async with asyncio.timeout(SECONDS_FOR_A_BODY):
                while has_more:
                    message = await receive()
                    piece = message.get("body", b"")
                    self._check_size(len(body) + len(piece))
                    self._reserve(scope, len(piece))
                    body += piece
                    has_more = message.get("more_body", False)
        except TimeoutError:
            raise Refusal(408, "The body took too long.", [("Connection", "close")]) from None
        return bytes(body)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began = time.perf_counter()
        status = 0
        path = scope["path"]
        headers = dict(scope["headers"])

        async def send_and_note_status(message: Message) -> None:
            """Pass a part of the reply on, and remember its status for the metrics."""
            nonlocal status
            status = message.get("status", status)
            await send(message)

        scope["reserved"] = 0
        try:
            self.access.check(path, headers)
            if scope["method"] == "POST" and path in ("/predict", "/explain"):
                scope["body"] = await self._read_body(scope, headers, receive)
            await self.app(scope, receive, send_and_note_status)
        except Exception as error:  # Uvicorn would log its message.
            refusal = error if isinstance(error, Refusal) else failure(error)
            if not status:
                response = json_response(
                    {"detail": refusal.message}, refusal.status, refusal.headers
                )
                await response(scope, receive, send_and_note_status)
        finally:
            self.free_bytes += scope["reserved"]
        seconds = time.perf_counter() - began
        self.metrics.count_request(path if path in self.paths else "other", status, seconds)
