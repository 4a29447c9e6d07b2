"""Keeps other sites' pages out: a browser lets them send requests to loopback, and rebind their names to it."""

import re

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from podplan.model.errors import ApiError
from podplan.sandbox.replies import refusal

LARGEST_BODY = 3 * 2**20

_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")


def _check_sender(headers: Headers) -> None:
    host = headers.get("host", "").lower()
    if not _LOOPBACK.fullmatch(host):
        raise ApiError(403, "Forbidden", "the sandbox answers only to the Host 127.0.0.1 or localhost")
    if any(origin.lower() != f"http://{host}" for origin in headers.getlist("origin")):
        raise ApiError(403, "Forbidden", "the sandbox refuses requests from another Origin")


async def _whole_body(receive: Receive) -> bytes | None:
    """None if the client has gone. A body that is too large is read and dropped, so that its sender hears why."""
    body, size, more = bytearray(), 0, True
    while more and size < 20 * LARGEST_BODY:
        message = await receive()
        if message["type"] != "http.request":
            return None
        size += len(message.get("body", b""))
        body += message.get("body", b"") if size <= LARGEST_BODY else b""
        more = message.get("more_body", False)
    if size > LARGEST_BODY:
        raise ApiError(413, "RequestEntityTooLarge", f"Request entity too large: limit is {LARGEST_BODY}")
    return bytes(body)


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        try:
            _check_sender(Headers(scope=scope))
            body = await _whole_body(receive)
        except ApiError as error:
            return await refusal(error)(scope, receive, send)
        if body is None:
            return None
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)
