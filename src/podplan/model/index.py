"""A two-level mapping with cheap copy-on-write forks."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import chain
from types import MappingProxyType
from typing import Any, Generic, TypeVar

Group = TypeVar("Group", bound=Hashable)
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")

_EMPTY: Mapping[Any, Any] = MappingProxyType({})


class Index(dict[Group, Mapping[Key, Value]], Generic[Group, Key, Value]):
    """Entries by group and key. Forks share each group until one of them writes to it.

    Read it as a dict, in which a missing group is empty. Write only through the methods here.
    """

    __slots__ = ("_owned",)

    def __init__(self) -> None:
        self._owned: dict[Group, dict[Key, Value]] = {}

    def __missing__(self, group: Group) -> Mapping[Key, Value]:
        return _EMPTY

    def entries(self) -> Iterator[Value]:
        """Yield the entries of all groups."""
        return chain.from_iterable(group.values() for group in self.values())

    def writable(self, group: Group) -> dict[Key, Value]:
        """Return a group's entries for writing. They are first copied if a fork shares them."""
        entries = self._owned.get(group)
        if entries is None:
            entries = self[group] = self._owned[group] = dict(self.get(group, ()))
        return entries

    def discard(self, group: Group, key: Key) -> None:
        """Remove an entry if it is there, and its group if that leaves it empty."""
        if key in self.get(group, _EMPTY):
            entries = self.writable(group)
            del entries[key]
            if not entries:
                del self[group], self._owned[group]

    def pop_group(self, group: Group) -> Mapping[Key, Value]:
        """Remove a group, and return its entries."""
        self._owned.pop(group, None)
        return self.pop(group, _EMPTY)

    def fork(self) -> "Index[Group, Key, Value]":
        """Return an independent copy, in time proportional to the number of groups."""
        copy: Index[Group, Key, Value] = Index()
        copy.update(self)
        self._owned = {}
        return copy
