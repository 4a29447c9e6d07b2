"""Retries, lists and watches, as the Kubernetes API's conventions ask.

A list is read in pages of 500. A 429 is retried up to ten times, after its `Retry-After`, and a dropped connection
or a 5xx five times. If a continue token expires, the list restarts; the third attempt is not paginated.
"""

import time
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Raw, Struct

from podplan.live.client.connection import Connection, Query, RefusedError, UnreachableError
from podplan.model.errors import PodplanError

Result = TypeVar("Result")

BACKOFF_SECONDS = (0.1, 0.3, 1, 2, 4)

_TRANSIENT_CODES = (429, 500, 502, 503, 504)
_MAX_RETRY_AFTERS = 10
_MAX_RETRY_AFTER_SECONDS = 60
_PAGE_SIZE = 500
_WATCH_SECONDS = 300


class _ListMeta(Struct, rename="camel"):
    resource_version: str = ""
    continue_token: str = msgspec.field(default="", name="continue")
    remaining_item_count: int | None = None


class _ListPage(Struct):
    items: list[Raw] | None
    metadata: _ListMeta = msgspec.field(default_factory=_ListMeta)


class _ObjectOrStatus(Struct):
    """The object of a watch event, which is a Status if the event is an ERROR."""

    metadata: _ListMeta = msgspec.field(default_factory=_ListMeta)
    code: int = 0
    message: str = ""


class RawWatchEvent(Struct):
    """A watch event whose object is not yet decoded."""

    type: str
    """ADDED, MODIFIED, DELETED, BOOKMARK or ERROR."""
    object: Raw


class Listing(NamedTuple):
    """All the objects of a kind, and the resourceVersion at which they were read."""

    items: list[Raw]
    version: str


def parsed(text: bytes | Raw, expected: type[Result]) -> Result:
    """Decode JSON that the server sent."""
    try:
        return msgspec.json.decode(text, type=expected)
    except msgspec.DecodeError as error:
        raise PodplanError(f"the server's answer is not that of a Kubernetes API server: {error}") from None


def retrying(request: Callable[[], Result]) -> Result:
    """Call `request`, and repeat it after a transient failure. Wait as Retry-After says, or else longer each time."""
    backoff = list(BACKOFF_SECONDS)
    retry_afters = 0
    while True:
        try:
            return request()
        except (RefusedError, UnreachableError) as error:
            if isinstance(error, RefusedError) and error.code not in _TRANSIENT_CODES:
                raise
            retry_after = getattr(error, "retry_after", None)
            if retry_after is None and backoff:
                time.sleep(backoff.pop(0))
            elif retry_after is not None and retry_afters < _MAX_RETRY_AFTERS:
                retry_afters += 1
                time.sleep(min(retry_after, _MAX_RETRY_AFTER_SECONDS))
            else:
                raise


def fetch(connection: Connection, path: str, expected: type[Result], query: Query | None = None) -> Result:
    """GET a path, with retries, and decode the response."""
    return parsed(retrying(lambda: connection.get(path, query)), expected)


def listing(
    connection: Connection, path: str, selector: str = "", progress: Callable[[float], None] | None = None
) -> Listing:
    """List a kind at one resourceVersion. If that expires between pages, start again: the third time without pages."""

    def read_pages(limit: int) -> Listing:
        query: dict[str, str | int] = {"limit": limit, "fieldSelector": selector}
        items: list[Raw] = []
        while True:
            page = fetch(connection, path, _ListPage, query)
            items += page.items or ()
            if not page.metadata.continue_token:
                return Listing(items, page.metadata.resource_version)
            query["continue"] = page.metadata.continue_token
            if progress and page.metadata.remaining_item_count:
                progress(len(items) / (len(items) + page.metadata.remaining_item_count))

    for _ in range(2):
        try:
            return read_pages(_PAGE_SIZE)
        except RefusedError as error:
            if error.code != HTTPStatus.GONE:
                raise
    return read_pages(limit=0)


def watch(connection: Connection, path: str, selector: str, version: str) -> Iterator[tuple[RawWatchEvent, str]]:
    """Yield each event after `version`, with its own resourceVersion. Raise RefusedError if they have expired."""
    query: Query = {
        "watch": "true",
        "resourceVersion": version,
        "allowWatchBookmarks": "true",
        "timeoutSeconds": _WATCH_SECONDS,
        "fieldSelector": selector,
    }
    for line in connection.lines(path, query, _WATCH_SECONDS + 30):
        event = parsed(line, RawWatchEvent)
        content = parsed(event.object, _ObjectOrStatus)
        if event.type == "ERROR":
            raise RefusedError(content.code, content.message)
        yield event, content.metadata.resource_version
