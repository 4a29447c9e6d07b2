"""Watch: streams the changes of one kind from a resourceVersion on, for as long as the client reads them."""

import asyncio
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from podplan.cluster.plane import WatchEvent
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.sandbox.responses import failure_status
from podplan.sandbox.rest import read
from podplan.sandbox.rest.request import ResourceRequest
from podplan.sandbox.rest.selection import ObjectSelection
from podplan.sandbox.session import Session

WRITE_TIMEOUT_SECONDS = 30.0
BOOKMARK_SECONDS = 30.0

_CHUNK_BYTES = 2**16


def _chunks(events: Iterable[tuple[str, Json]]) -> Iterator[bytes]:
    """Encode watch events as lines of JSON, many to a chunk."""
    chunk = bytearray()
    for kind, content in events:
        chunk += msgspec.json.encode({"type": kind, "object": content}) + b"\n"
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


class WatchResponse(Response):
    """A streaming response. It ends at `timeoutSeconds`, or when the client disconnects or stops reading."""

    def __init__(self, session: Session, request: ResourceRequest) -> None:
        """Check the request. Errors must be raised here, before the status line is sent."""
        self._session, self._request, self._selection = session, request, ObjectSelection(request)
        read.accepted_form(request)
        self._timeout = max(request.number("timeoutSeconds") or 0, 0) or math.inf
        version = read.requested_version(request)
        initial = request.flag("sendInitialEvents") if "sendInitialEvents" in request.query else not version
        self._initial_objects = self._selection.objects() if initial else []
        self._version = request.plane.version if initial or not version else version

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def until_disconnected() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        tasks = [asyncio.create_task(until_disconnected()), asyncio.create_task(self._stream(send))]
        try:
            for ended in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                with suppress(TimeoutError):  # the client has stopped reading, and is dropped
                    ended.result()
        finally:
            for task in tasks:
                task.cancel()

    async def _stream(self, send: Send) -> None:
        async def send_in_time(message: Message) -> None:
            async with asyncio.timeout(WRITE_TIMEOUT_SECONDS):
                await send(message)

        async def send_events(events: Iterable[tuple[str, Json]]) -> None:
            for chunk in _chunks(events):
                await send_in_time({"type": "http.response.body", "body": chunk, "more_body": True})
                await asyncio.sleep(0)  # a long backlog must not hold up other requests

        request, clock = self._request, asyncio.get_running_loop().time
        end = clock() + self._timeout
        await send_in_time(
            {"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]}
        )
        await send_events(("ADDED", read.encode_object(request, obj)) for obj in self._initial_objects)
        self._initial_objects = []
        if request.flag("sendInitialEvents"):
            await send_events(self._bookmark({"annotations": {"k8s.io/initial-events-end": "true"}}))
        next_bookmark = clock() + BOOKMARK_SECONDS
        try:
            while True:
                changes = self._session.watch_cache.after(request.kind, self._version)
                self._version = request.plane.version
                await send_events(self._events(changes))
                if clock() >= min(next_bookmark, end):
                    await send_events(self._bookmark({}))
                    next_bookmark = clock() + BOOKMARK_SECONDS
                if clock() >= end:
                    break
                await self._session.changed(self._version, min(next_bookmark, end) - clock())
        except ApiError as error:
            await send_events([("ERROR", failure_status(error))])
        await send_in_time({"type": "http.response.body"})

    def _events(self, changes: list[WatchEvent]) -> Iterator[tuple[str, Json]]:
        """Yield the watch events. An object that enters the selection is ADDED, and one that leaves it is DELETED."""
        for change in changes:
            old = change.old if change.old and self._selection.matches(change.old) else None
            if change.new and self._selection.matches(change.new):
                yield "MODIFIED" if old else "ADDED", read.encode_object(self._request, change.new)
            elif old:
                yield "DELETED", read.encode_object(self._request, replace(old, version=change.version))

    def _bookmark(self, metadata: Json) -> Iterator[tuple[str, Json]]:
        """Yield a BOOKMARK event, if the client allows them."""
        request = self._request
        if request.flag("allowWatchBookmarks"):
            form = read.accepted_form(request)
            api_version = "meta.k8s.io/v1" if form else request.resource.api_version
            metadata = metadata | {"resourceVersion": str(self._version)}
            yield "BOOKMARK", {"kind": form or request.resource.kind, "apiVersion": api_version, "metadata": metadata}
