"""Detects a list of which the input holds only some pages.

The API server answers a request that has a `limit` with one page of the list. All pages of a list have the same
resourceVersion. Each but the last has a `continue` token and, unless the request had a selector, a
`remainingItemCount`.
"""

from typing import NamedTuple

from podplan.model.documents import Json, Origin
from podplan.model.errors import InputError
from podplan.model.words import counted
from podplan.readers.source_map import Location


class _PageInfo(NamedTuple):
    kind: str
    resource_version: str
    size: int
    remaining: int | None
    """The items on later pages: 0 for the last or only page, and None if there are some but it does not say."""

    def is_followed_by(self, other: "_PageInfo") -> bool:
        """Return True if `other` is the next page or, where this page has no count to tell that by, the last."""
        if (other.kind, other.resource_version) != (self.kind, self.resource_version) or other.remaining is None:
            return False
        if self.remaining is None:
            return bool(self.resource_version) and other.remaining == 0
        return other.size > 0 and other.size + other.remaining == self.remaining


class PageTracker:
    """Records the lists of one input, whose pages may be in several files and in any order."""

    def __init__(self) -> None:
        self._pages: set[_PageInfo] = set()
        self._continued: dict[_PageInfo, Origin] = {}

    def add(self, document: Json, size: int, location: Location) -> None:
        """Record a list that has `size` items."""
        metadata = document.get("metadata")
        if not isinstance(metadata, dict):
            metadata = {}
        remaining, field = metadata.get("remainingItemCount"), "metadata.remainingItemCount"
        if not isinstance(remaining, int) or remaining <= 0:
            remaining, field = (None if metadata.get("continue") else 0), "metadata.continue"
        page = _PageInfo(document["kind"], str(metadata.get("resourceVersion") or ""), size, remaining)
        self._pages.add(page)
        if remaining != 0:
            self._continued[page] = location.locate(field)

    def check_complete(self) -> None:
        """Raise InputError if a page says that more items follow, and the input does not have them."""
        for page, origin in self._continued.items():
            if not any(map(page.is_followed_by, self._pages)):
                following = f"{counted(page.remaining, 'more item')} after it" if page.remaining else "more to come"
                raise InputError(
                    f"this is one page of a list, with {following}, and the next page is missing; "
                    "give every page, or run `kubectl get nodes,pods -A -o json`, which fetches them all",
                    origin,
                )
