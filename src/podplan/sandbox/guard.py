"""The checks that every request passes before it is routed: its sender, its token and its size."""

import re
import secrets
from collections.abc import Callable

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from podplan.model.errors import ApiError
from podplan.sandbox.responses import error_response

MAX_BODY_BYTES = 3 * 2**20

_MAX_DISCARDED_BYTES = 20 * MAX_BODY_BYTES
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?")


def _check_sender(request: Request) -> None:
    """Refuse other sites' pages. A browser lets them send requests to loopback, and rebind their names to it."""
    host = request.headers.get("host", "").lower()
    if not _LOOPBACK.fullmatch(host):
        raise ApiError(403, "Forbidden", "the sandbox answers only to the Host 127.0.0.1 or localhost")
    own_origin = f"{request.scope['scheme']}://{host}"
    if any(origin.lower() != own_origin for origin in request.headers.getlist("origin")):
        raise ApiError(403, "Forbidden", "the sandbox refuses requests from another Origin")


async def _read_body(request: Request) -> bytes:
    """Return the whole body. One that is too large is read and discarded, so that its sender receives the 413."""
    body, size = bytearray(), 0
    async for chunk in request.stream():
        size += len(chunk)
        if size <= MAX_BODY_BYTES:
            body += chunk
        elif size > _MAX_DISCARDED_BYTES:
            break
    if size > MAX_BODY_BYTES:
        raise ApiError(413, "RequestEntityTooLarge", f"Request entity too large: limit is {MAX_BODY_BYTES}")
    return bytes(body)


class Guard:
    """ASGI middleware that lets a request through only if `token_of` finds `token` in it."""

    def __init__(self, app: ASGIApp, token: str, token_of: Callable[[Request], str]) -> None:
        self._app, self._token, self._token_of = app, token, token_of

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            _check_sender(request)
            if not secrets.compare_digest(self._token_of(request).encode(), self._token.encode()):
                raise ApiError(401, "Unauthorized", "Unauthorized")
            unread: list[Message] = [{"type": "http.request", "body": await _read_body(request)}]
        except ApiError as error:
            return await error_response(error)(scope, receive, send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)
