"""A two-level mapping with cheap copy-on-write forks."""

from collections.abc import Hashable, Iterator, KeysView, Mapping
from itertools import chain
from types import MappingProxyType
from typing import Any, Generic, TypeVar

Group = TypeVar("Group", bound=Hashable)
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_EMPTY: Mapping[Any, Any] = MappingProxyType({})


class Index(Generic[Group, Key, Value]):
    """Entries by group and key. Forks share each group until one of them writes to it."""

    __slots__ = ("_groups", "_owned")

    def __init__(self) -> None:
        self._groups: dict[Group, dict[Key, Value]] = {}
        self._owned: dict[Group, dict[Key, Value]] = {}

    def __getitem__(self, group: Group) -> Mapping[Key, Value]:
        return self._groups.get(group, _EMPTY)

    def groups(self) -> KeysView[Group]:
        return self._groups.keys()

    def values(self) -> Iterator[Value]:
        return chain.from_iterable(map(dict.values, self._groups.values()))

    def writable(self, group: Group) -> dict[Key, Value]:
        """Return a group's entries for writing. They are first copied if a fork shares them."""
        entries = self._owned.get(group)
        if entries is None:
            shared = self._groups.get(group)
            entries = self._groups[group] = self._owned[group] = shared.copy() if shared else {}
        return entries

    def discard(self, group: Group, key: Key) -> None:
        """Remove an entry if it is there, and its group if that leaves it empty."""
        if key in self[group]:
            entries = self.writable(group)
            del entries[key]
            if not entries:
                del self._groups[group], self._owned[group]

    def pop(self, group: Group) -> Mapping[Key, Value]:
        """Remove a group, and return its entries."""
        self._owned.pop(group, None)
        return self._groups.pop(group, _EMPTY)

    def fork(self) -> "Index[Group, Key, Value]":
        """Return an independent copy, in time proportional to the number of groups."""
        copy: Index[Group, Key, Value] = Index()
        copy._groups = self._groups.copy()
        self._owned = {}
        return copy
