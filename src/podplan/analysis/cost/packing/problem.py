"""The packing problem: groups of equal pods, kinds of node, and the rules between them.

Nodes of one kind have the same size, price and zone, and take the same pods. It is not a kind of the API.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from podplan.scheduler.arrays import Floats, Ints


class Pattern(NamedTuple):
    """One node's kind, and the pods on it."""

    kind: int
    pods: tuple[tuple[int, int], ...]
    """Pairs of a group and its number of pods."""

    @classmethod
    def of(cls, kind: int, counts: Ints) -> "Pattern":
        """Return the pattern that has so many pods of each group."""
        groups = np.flatnonzero(counts)
        return cls(int(kind), tuple(zip(groups.tolist(), counts[groups].tolist(), strict=True)))


Fleet = Counter[Pattern]
"""The number of nodes of each pattern."""


@dataclass(frozen=True)
class PackingProblem:
    """Each array is indexed by group of pods, kind of node, resource, zone or limit, as its docstring says."""

    replicas: Ints
    """By group."""
    requests: Floats
    """By group and resource. Every pod requests some resource."""
    conflicts: Sequence[Ints]
    """By group, the other groups with which it cannot share a node."""
    least: Ints
    """By group and zone, the fewest pods that the zone must have."""
    most: Ints
    """By group and zone."""
    prices: Floats
    """By kind."""
    free: Floats
    """By kind and resource, what a node has for these pods."""
    zones: Ints
    """By kind."""
    per_node: Ints
    """By kind and group, the most pods that the rules allow on a node, and that fit on it. Often 0 or 1."""
    usage: Floats
    """By kind and limit, what a node counts towards a limit such as its pool's maximum size."""
    limits: Floats

    def cost(self, fleet: Fleet) -> float:
        return float(sum(self.prices[pattern.kind] * count for pattern, count in fleet.items()))

    def useful_kinds(self) -> Ints:
        """Return the kinds that hold some pod, but for those that another kind in the zone equals or beats."""
        useful: list[int] = []
        for zone in np.unique(self.zones):
            kinds = np.flatnonzero((self.zones == zone) & self.per_node.any(axis=1))
            # In this order, a kind can be beaten only by one before it.
            kinds = kinds[np.lexsort((-self.per_node[kinds].sum(axis=1), self.prices[kinds]))]
            kept: list[int] = []
            for kind in kinds.tolist():
                rivals = np.array(kept, np.int64)
                rivals = rivals[(self.free[rivals] >= self.free[kind]).all(axis=1)]
                rivals = rivals[(self.usage[rivals] <= self.usage[kind]).all(axis=1)]
                if not (self.per_node[rivals] >= self.per_node[kind]).all(axis=1).any():
                    kept.append(kind)
            useful += kept
        return np.array(sorted(useful), np.int64)

    @cached_property
    def _room_by_zone(self) -> Ints:
        owed_elsewhere = self.least.sum(axis=1, keepdims=True) - self.least
        room: Ints = np.minimum(self.most, self.replicas[:, None] - owed_elsewhere).T
        return room

    def room(self, kinds: Ints | int) -> Ints:
        """Return, by kind and group, the most pods that the next node may take. For one kind it is by group alone."""
        within_limits = (self.usage[kinds] <= self.limits).all(axis=-1, keepdims=True)
        room: Ints = np.minimum(self.per_node[kinds], self._room_by_zone[self.zones[kinds]]) * within_limits
        return room

    def after(self, node: Pattern) -> "PackingProblem":
        """Return what is left once a node has its pods, which must be within its `room`."""
        zone, counts, least, most = self.zones[node.kind], self.counts(node), self.least.copy(), self.most.copy()
        least[:, zone] = np.maximum(least[:, zone] - counts, 0)
        most[:, zone] -= counts
        limits = self.limits - self.usage[node.kind]
        return replace(self, replicas=self.replicas - counts, least=least, most=most, limits=limits)

    def counts(self, pattern: Pattern) -> Ints:
        """Return a pattern's pods by group."""
        counts = np.zeros(len(self.replicas), np.int64)
        for group, count in pattern.pods:
            counts[group] = count
        return counts

    def trimmed(self, pattern: Pattern) -> Pattern:
        """Return a pattern without the pods that are beyond its `room`."""
        room = self.room(pattern.kind)
        return Pattern(
            pattern.kind, tuple((group, min(n, int(room[group]))) for group, n in pattern.pods if room[group])
        )


def fitting(free: Floats, requests: Floats) -> Ints:
    """Return, by kind and group, how many pods the resources of a node hold."""
    most = np.full((len(free), len(requests)), np.inf)
    for resource in range(free.shape[1]):
        asks = np.flatnonzero(requests[:, resource])
        most[:, asks] = np.minimum(most[:, asks], free[:, resource, None] // requests[asks, resource])
    return most.clip(0, 2**31).astype(np.int64)


class WorkBudget:
    """The work that a solve may still do. It is counted, and not timed, so that an answer can be repeated.

    A unit is about what it takes to look at one cell of an array: some ten nanoseconds.
    """

    def __init__(self, units: float) -> None:
        self.left = units

    def spend(self, units: float) -> None:
        self.left -= units

    def __bool__(self) -> bool:
        return self.left > 0
