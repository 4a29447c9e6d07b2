"""Retrying, listing and watching, as the API's conventions ask."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct

from podplan.live.connection import Connection, Query, RefusedError, UnreachableError
from podplan.model.errors import PodplanError

Result = TypeVar("Result")

EXPIRED = 410
PAUSES = (0.1, 0.3, 1, 2, 4)

_PASSING = (429, 500, 502, 503, 504)
_MOST_THROTTLES, _LONGEST_PAUSE = 10, 60
_PAGE_SIZE, _WATCH_SECONDS = 500, 300


class _Position(Struct, rename="camel"):
    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")
    remaining_item_count: int | None = None


class _Page(Struct):
    items: list[Raw] | None
    metadata: _Position = msgspec.field(default_factory=_Position)


class _Subject(Struct):
    """An object or, in an ERROR, a Status."""

    metadata: _Position = msgspec.field(default_factory=_Position)
    code: int = 0
    message: str = ""


class _Notice(Struct):
    type: str
    object: Raw


class Listing(NamedTuple):
    items: list[Raw]
    version: str


class Notice(NamedTuple):
    type: str
    """ADDED, MODIFIED, DELETED or BOOKMARK."""
    item: Raw
    version: str


def parsed(text: bytes | Raw, shape: type[Result]) -> Result:
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise PodplanError(f"the server's answer is not that of a Kubernetes API server: {error}") from None


def retrying(request: Callable[[], Result]) -> Result:
    """Waits as long as Retry-After says, or else longer each time."""
    pauses, throttles = iter(PAUSES), iter(range(_MOST_THROTTLES))
    while True:
        try:
            return request()
        except (RefusedError, UnreachableError) as error:
            if isinstance(error, RefusedError) and error.code not in _PASSING:
                raise
            asked = getattr(error, "retry_after", None)
            pause = next(pauses, None) if asked is None else next((asked for _ in throttles), None)
            if pause is None:
                raise
            time.sleep(min(pause, _LONGEST_PAUSE))


def fetch(connection: Connection, path: str, shape: type[Result], query: Query | None = None) -> Result:
    return parsed(retrying(lambda: connection.get(path, query)), shape)


def listing(
    connection: Connection, path: str, selector: str = "", progress: Callable[[float], None] | None = None
) -> Listing:
    """The objects of one moment. If that moment expires between pages it starts again: the third time, unpaged."""
    limits, chosen = [_PAGE_SIZE, _PAGE_SIZE, 0], {"fieldSelector": selector} if selector else {}
    items: list[Raw] = []
    token = ""
    while True:
        try:
            page = fetch(
                connection, path, _Page, {**chosen, "limit": limits[0], **({"continue": token} if token else {})}
            )
        except RefusedError as error:
            if error.code != EXPIRED or len(limits) == 1:
                raise
            limits, items, token = limits[1:], [], ""
            continue
        items += page.items or ()
        token = page.metadata.token
        if not token:
            return Listing(items, page.metadata.resource_version)
        if progress and page.metadata.remaining_item_count:
            progress(len(items) / (len(items) + page.metadata.remaining_item_count))


def watching(connection: Connection, path: str, selector: str, version: str) -> Iterator[Notice]:
    """The changes after `version`, until the server ends the watch. Raises RefusedError if they are no longer kept."""
    query: Query = {
        "watch": "true",
        "resourceVersion": version,
        "allowWatchBookmarks": "true",
        "timeoutSeconds": _WATCH_SECONDS,
        "fieldSelector": selector,
    }
    for line in connection.lines(path, query, _WATCH_SECONDS + 30):
        notice = parsed(line, _Notice)
        subject = parsed(notice.object, _Subject)
        if notice.type == "ERROR":
            raise RefusedError(subject.code, subject.message)
        yield Notice(notice.type, notice.object, subject.metadata.resource_version)
