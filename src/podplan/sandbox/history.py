"""The recent changes of each kind. A watcher is only a place in this, so a slow one costs nothing more."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable

from podplan.cluster.plane import Change
from podplan.model.errors import ApiError

KEPT = 5000


class History:
    def __init__(self) -> None:
        self._changes: defaultdict[str, list[Change]] = defaultdict(list)
        self._forgotten: dict[str, int] = {}

    def extend(self, changes: Iterable[Change]) -> None:
        """The new batch is kept whole, however large, so that a watcher that has kept up misses none of it."""
        batches: defaultdict[str, list[Change]] = defaultdict(list)
        for change in changes:
            if obj := change.new or change.old:
                batches[obj.group_kind].append(change)
        for kind, batch in batches.items():
            kept = self._changes[kind]
            if len(kept) > KEPT:
                self._forgotten[kind] = kept[-KEPT - 1].version
                del kept[:-KEPT]
            kept += batch

    def after(self, kind: str, version: int) -> list[Change]:
        """Raises a 410 if some have been forgotten."""
        oldest = self._forgotten.get(kind, 0)
        if version < oldest:
            raise ApiError(410, "Expired", f"too old resource version: {version} ({oldest})")
        kept = self._changes.get(kind, [])
        return kept[bisect_right(kept, version, key=lambda change: change.version) :]
