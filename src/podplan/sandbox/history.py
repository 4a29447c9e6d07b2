"""The recent changes of each kind. A watcher is only a place in this, so a slow one costs nothing more."""

from collections import defaultdict, deque
from collections.abc import Iterable
from itertools import takewhile

from podplan.cluster.plane import Change
from podplan.model.errors import ApiError

KEPT, KEPT_BYTES = 5000, 16 * 2**20


def _size(change: Change) -> int:
    obj = change.old or change.new
    return len(obj.document) if obj else 0


class _Recent:
    def __init__(self) -> None:
        self.changes: deque[Change] = deque()
        self.size = 0
        self.forgotten = 0

    def extend(self, batch: list[Change]) -> None:
        """The new batch is kept whole, however large, so that a watcher that has kept up misses none of it."""
        while len(self.changes) > KEPT or self.size > KEPT_BYTES:
            oldest = self.changes.popleft()
            self.size, self.forgotten = self.size - _size(oldest), oldest.version
        self.changes += batch
        self.size += sum(map(_size, batch))


class History:
    def __init__(self) -> None:
        self._kinds: defaultdict[str, _Recent] = defaultdict(_Recent)

    def extend(self, changes: Iterable[Change]) -> None:
        batches: defaultdict[str, list[Change]] = defaultdict(list)
        for change in changes:
            if obj := change.new or change.old:
                batches[obj.group_kind].append(change)
        for kind, batch in batches.items():
            self._kinds[kind].extend(batch)

    def after(self, kind: str, version: int) -> list[Change]:
        """Raises a 410 if some have been forgotten."""
        recent = self._kinds[kind]
        if version < recent.forgotten:
            raise ApiError(410, "Expired", f"too old resource version: {version} ({recent.forgotten})")
        return list(takewhile(lambda change: change.version > version, reversed(recent.changes)))[::-1]
