"""The recent changes of each kind. A watcher holds only a version, so a slow one uses no more memory."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import takewhile

from podplan.cluster.plane import WatchEvent
from podplan.model.errors import ApiError

MAX_CHANGES, MAX_BYTES = 5000, 16 * 2**20


def _size(change: WatchEvent) -> int:
    obj = change.old or change.new
    return len(obj.document) if obj else 0


class _KindCache:
    def __init__(self) -> None:
        self.changes: deque[WatchEvent] = deque()
        self.size = 0
        self.forgotten = 0
        """The version of the newest change that has been dropped."""

    def extend(self, batch: list[WatchEvent]) -> None:
        """Add a batch. It is kept whole, however large, so that a watcher that has kept up misses none of it."""
        while len(self.changes) > MAX_CHANGES or self.size > MAX_BYTES:
            oldest = self.changes.popleft()
            self.size, self.forgotten = self.size - _size(oldest), oldest.version
        self.changes += batch
        self.size += sum(map(_size, batch))


class WatchCache:
    """The newest `MAX_CHANGES` of each kind, up to `MAX_BYTES`, as kube-apiserver's watch cache keeps them."""

    def __init__(self) -> None:
        self._kinds: defaultdict[str, _KindCache] = defaultdict(_KindCache)

    def extend(self, changes: Iterable[WatchEvent]) -> None:
        batches: defaultdict[str, list[WatchEvent]] = defaultdict(list)
        for change in changes:
            if obj := change.new or change.old:
                batches[obj.group_kind].append(change)
        for kind, batch in batches.items():
            self._kinds[kind].extend(batch)

    def after(self, kind: str, version: int) -> list[WatchEvent]:
        """Return the kind's changes since this version, oldest first. Raise a 410 if some have been dropped."""
        recent = self._kinds[kind]
        if version < recent.forgotten:
            raise ApiError(410, "Expired", f"too old resource version: {version} ({recent.forgotten})")
        return list(takewhile(lambda change: change.version > version, reversed(recent.changes)))[::-1]
