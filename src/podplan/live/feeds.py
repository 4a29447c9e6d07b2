"""The kinds that the scheduler watches, and the news of each."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

from msgspec import Raw
from msgspec.structs import replace

from podplan.live import kinds
from podplan.live.connection import Connection, RefusedError
from podplan.live.reading import EXPIRED, PAUSES, listing, watching
from podplan.model.base import NO_DOCUMENT, Object
from podplan.model.decoding import Decoder
from podplan.model.errors import PodplanError
from podplan.model.pods import Pod

_READ = (
    "Pod", "Node", "Namespace", "Service", "ReplicaSet", "ReplicationController", "StatefulSet", "PodDisruptionBudget",
    "PersistentVolumeClaim", "PersistentVolume", "StorageClass", "CSINode", "CSIDriver", "VolumeAttachment",
)  # fmt: skip
WATCHED = tuple(kind for kind in kinds.BUILT_IN if kind.kind in _READ)

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
_DECODER_LIFE = 100_000


class Listed(NamedTuple):
    """All that there is of a kind."""

    kind: str
    objects: list[Object]


class Changed(NamedTuple):
    obj: Object
    gone: bool


class Feed:
    """The news of one kind."""

    def __init__(self, connection: Connection, kind: kinds.Kind) -> None:
        self._connection, self._kind = connection, kind
        self._selector = _UNFINISHED if kind is kinds.POD else ""
        self._version = ""
        self._decoder, self._decoded = Decoder(), 0

    def relist(self) -> Listed:
        items, version = listing(self._connection, self._kind.path, self._selector)
        listed = Listed(self._kind.group_kind, list(map(self._decode, items)))
        self._version = version
        return listed

    def follow(self, tell: Callable[[Listed | Changed], None], complain: Callable[[str], None]) -> NoReturn:
        """A dropped watch goes on from the last version seen. If the server has lost that, it lists again."""
        failures = 0
        while True:
            try:
                for news in self._news():
                    failures = 0
                    tell(news)
                failures = 0
            except PodplanError as error:
                code = error.code if isinstance(error, RefusedError) else None
                if code not in (None, 429):
                    self._version = ""
                failures += 1
                if failures == len(PAUSES) or (failures == 1 and code not in (None, EXPIRED)):
                    complain(f"{self._kind.plural} cannot be watched, and will be tried again: {error}")
                time.sleep(getattr(error, "retry_after", None) or 0)
            time.sleep(PAUSES[min(failures, len(PAUSES) - 2)])

    def _news(self) -> Iterator[Listed | Changed]:
        if not self._version:
            yield self.relist()
        for notice in watching(self._connection, self._kind.path, self._selector, self._version):
            if notice.type != "BOOKMARK":
                yield Changed(self._decode(notice.item), notice.type == "DELETED")
            self._version = notice.version

    def _decode(self, raw: Raw) -> Object:
        self._decoded += 1
        if self._decoded % _DECODER_LIFE == 0:  # a decoder remembers every spec that it has seen
            self._decoder = Decoder()
        try:
            obj = self._decoder.decode(raw.copy(), self._kind.api_version, self._kind.kind)
        except ValueError as error:
            raise PodplanError(f"one of the cluster's {self._kind.plural} cannot be read: {error}") from None
        return obj if isinstance(obj, Pod) and not obj.node else replace(obj, document=NO_DOCUMENT)
