"""Lists and watches the kinds that the scheduler reads."""

import threading
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import NamedTuple

from msgspec import Raw
from msgspec.structs import replace

from podplan.live.client.connection import Connection, status_code
from podplan.live.client.reading import BACKOFF_SECONDS, listing, watch
from podplan.model import kinds
from podplan.model.base import NO_DOCUMENT, Object
from podplan.model.decoding import Decoder
from podplan.model.errors import PodplanError
from podplan.model.pods import Pod

WATCHED_KINDS = tuple(kind for kind in kinds.BUILT_IN if kind.watched)

_UNFINISHED_PODS = "status.phase!=Succeeded,status.phase!=Failed"


class Listed(NamedTuple):
    """All the objects of a kind. Any other that the cache has is gone."""

    kind: str
    objects: list[Object]


class Changed(NamedTuple):
    """One object that was added, modified or deleted."""

    obj: Object
    deleted: bool


class Reflector:
    """Lists one kind and then watches it, as client-go's Reflector does."""

    def __init__(self, connection: Connection, kind: kinds.ApiKind) -> None:
        self._connection = connection
        self._kind = kind
        self._selector = _UNFINISHED_PODS if kind is kinds.POD else ""
        self._resource_version = ""
        self._decoder = Decoder()

    def relist(self) -> Listed:
        items, version = listing(self._connection, self._kind.path, self._selector)
        listed = Listed(self._kind.group_kind, list(map(self._decode, items)))
        self._resource_version = version
        return listed

    def run(
        self, handle: Callable[[Listed | Changed], None], warn: Callable[[str], None], stopped: threading.Event
    ) -> None:
        """Pass each change to `handle` until stopped. Resume a dropped watch, and list again after a refused one."""
        failures = 0
        while not stopped.wait(BACKOFF_SECONDS[min(failures, len(BACKOFF_SECONDS) - 2)]):
            try:
                for update in self._list_and_watch():
                    if stopped.is_set():
                        return
                    failures = 0
                    handle(update)
                failures = 0
            except PodplanError as error:
                code = status_code(error)
                if code not in (None, HTTPStatus.TOO_MANY_REQUESTS):
                    self._resource_version = ""
                failures += 1
                is_routine = code in (None, HTTPStatus.GONE)
                if failures == len(BACKOFF_SECONDS) or (failures == 1 and not is_routine):
                    warn(f"{self._kind.plural} cannot be watched, and will be tried again: {error}")
                stopped.wait(getattr(error, "retry_after", None) or 0)

    def _list_and_watch(self) -> Iterator[Listed | Changed]:
        if not self._resource_version:
            yield self.relist()
        for event, version in watch(self._connection, self._kind.path, self._selector, self._resource_version):
            if event.type != "BOOKMARK":
                yield Changed(self._decode(event.object), deleted=event.type == "DELETED")
            self._resource_version = version

    def _decode(self, raw: Raw) -> Object:
        try:
            obj = self._decoder.decode(raw.copy(), self._kind.api_version, self._kind.kind)
        except ValueError as error:
            raise PodplanError(f"one of the cluster's {self._kind.plural} cannot be read: {error}") from None
        if isinstance(obj, Pod) and not obj.node:
            return obj  # `unsupported` reads its document
        return replace(obj, document=NO_DOCUMENT)
