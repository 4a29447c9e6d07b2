"""A watch: the history of one kind, from a version on, for as long as the client reads it."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from podplan.cluster.plane import Change
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.sandbox import reading
from podplan.sandbox.calls import Call
from podplan.sandbox.replies import failure
from podplan.sandbox.selection import Selection
from podplan.sandbox.session import Session

PATIENCE_SECONDS = 30.0
BOOKMARK_SECONDS = 30.0

_CHUNK_BYTES = 2**16


def _chunks(events: Iterable[tuple[str, Json]]) -> Iterator[bytes]:
    chunk = bytearray()
    for kind, content in events:
        chunk += msgspec.json.encode({"type": kind, "object": content}) + b"\n"
        if len(chunk) >= _CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


class Watch(Response):
    def __init__(self, session: Session, call: Call) -> None:
        """Whatever can be refused is refused here, before the reply starts."""
        self._session, self._call, self._selection = session, call, Selection(call)
        reading.form_of(call)
        self._seconds = max(call.number("timeoutSeconds") or 0, 0) or None
        version = reading.asked_version(call)
        initial = call.flag("sendInitialEvents") if "sendInitialEvents" in call.query else not version
        self._present = self._selection.objects() if initial else []
        self._version = call.plane.version if initial or not version else version

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def until_hung_up() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        tasks = [asyncio.create_task(until_hung_up()), asyncio.create_task(self._stream(send))]
        try:
            for ended in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
                with suppress(TimeoutError):  # the client has stopped reading, and is dropped
                    ended.result()
        finally:
            for task in tasks:
                task.cancel()

    async def _stream(self, send: Send) -> None:
        async def put(message: Message) -> None:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await send(message)

        async def tell(events: Iterable[tuple[str, Json]]) -> None:
            for chunk in _chunks(events):
                await put({"type": "http.response.body", "body": chunk, "more_body": True})
                await asyncio.sleep(0)  # a long backlog must not hold up other requests

        call, clock = self._call, asyncio.get_running_loop().time
        end = clock() + (self._seconds or float("inf"))
        await put({"type": "http.response.start", "status": 200, "headers": [(b"content-type", b"application/json")]})
        await tell(("ADDED", reading.one(call, obj)) for obj in self._present)
        self._present = []
        if call.flag("sendInitialEvents"):
            await tell(self._bookmark({"annotations": {"k8s.io/initial-events-end": "true"}}))
        next_bookmark = clock() + BOOKMARK_SECONDS
        try:
            while True:
                changes = self._session.history.after(call.kind, self._version)
                self._version = call.plane.version
                await tell(self._events(changes))
                if clock() >= min(next_bookmark, end):
                    await tell(self._bookmark({}))
                    next_bookmark = clock() + BOOKMARK_SECONDS
                if clock() >= end:
                    break
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(next_bookmark, end)):
                        await self._session.changed(self._version)
        except ApiError as error:
            await tell([("ERROR", failure(error))])
        await put({"type": "http.response.body"})

    def _events(self, changes: list[Change]) -> Iterator[tuple[str, Json]]:
        """An object that enters or leaves the selection is added or deleted, as far as this watch goes."""
        for change in changes:
            old = change.old if change.old and self._selection.holds(change.old) else None
            if change.new and self._selection.holds(change.new):
                yield "MODIFIED" if old else "ADDED", reading.one(self._call, change.new)
            elif old:
                yield "DELETED", reading.one(self._call, replace(old, version=change.version))

    def _bookmark(self, metadata: Json) -> Iterator[tuple[str, Json]]:
        call = self._call
        if call.flag("allowWatchBookmarks"):
            form = reading.form_of(call)
            kind, api_version = (form, "meta.k8s.io/v1") if form else (call.resource.kind, call.resource.api_version)
            metadata = metadata | {"resourceVersion": str(self._version)}
            yield "BOOKMARK", {"kind": kind, "apiVersion": api_version, "metadata": metadata}
