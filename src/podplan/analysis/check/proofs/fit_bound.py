"""Proves that a pod finds a node, wherever some other pods are placed first. A failed proof shows nothing.

Each of the pod's filters must give a bound (`scheduler.bounds`):

- capacity: a node passes until other pods use up its spare amount of a resource.
- conflict: another pod can close only the node or the domain in which it is placed.
- spread: one domain always passes, though it may be any of them.

The proof places all competing pods in the worst way. If every spread domain still has more room than they can use or
block, the pod is sure of a node. It ignores scores, so it holds whichever feasible node is chosen.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import NO_EXECUTE
from podplan.scheduler.arrays import Floats, Ints, Mask
from podplan.scheduler.bounds import EVERY_NODE, SAME_NODE, CapacityBound, ConflictBound, MovingPods, SpreadBound
from podplan.scheduler.cache.matching import with_taint
from podplan.scheduler.cache.node_arrays import NodeArrays, allocatable, label_column
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.cache.topology import Domains
from podplan.scheduler.filters import DeviceFilter, Filter, ResourceFilter, Skew, SpreadFilter
from podplan.scheduler.prepared import PreparedPod

_ROUNDING = 1e-6


def could_fit_if_empty(prepared: PreparedPod) -> Mask:
    """Return the nodes that pass the pod's static filters, are large enough for it, and have its devices."""
    nodes = ~prepared.statically_rejected()
    for _, one in prepared.filters():
        if isinstance(one, ResourceFilter):
            nodes &= allocatable(prepared.scope.nodes, one.resource) >= one.requested
        elif isinstance(one, DeviceFilter):
            nodes &= ~one.rejected_if_all_free(prepared.scope)
    return nodes


def evicting_nodes(nodes: NodeArrays) -> Mask:
    """Return the nodes on which a pod may not start, or not stay: those not Ready, or with a NoExecute taint."""
    not_ready = np.array([not node.ready for node in nodes], np.bool_)
    return not_ready | with_taint(nodes, lambda taint: taint.effect == NO_EXECUTE)


def stays_on(pod: Pod, nodes: Iterable[Node]) -> bool:
    """Return True if a pod that tolerates these nodes' taints would start on any of them, and never be evicted."""
    for node in nodes:
        if not node.ready:
            return False
        evicting = [taint for taint in node.spec.taints if taint.effect == NO_EXECUTE]
        for toleration in pod.spec.tolerations:
            if toleration.toleration_seconds is not None and any(map(toleration.tolerates, evicting)):
                return False
    return True


def spread_filters(prepared: PreparedPod) -> dict[Filter, Skew]:
    """Return the filters that hold the pod to a maxSkew, each with its counts."""
    return {one: one.skew(prepared.scope) for one in prepared.dynamic_filters() if isinstance(one, SpreadFilter)}


def only_domain(nodes: Mask, domains: Domains) -> int | None:
    """Return the code of the domain in which all these nodes count, if there is one."""
    codes = set(domains.column.codes[nodes].tolist())
    return codes.pop() if len(codes) == 1 and domains.counted[nodes].all() else None


class FitBound:
    """The nodes that a pod fits on now, and what the moving pods can do to close them."""

    def __init__(self, prepared: PreparedPod, moving: MovingPods, passing: Collection[Filter] = ()) -> None:
        """`passing` are spread filters that are known to pass on every node that the static filters leave."""
        self._nodes = prepared.scope.nodes
        self.open = self._nodes.full(True)
        """The nodes that pass every filter that has a capacity or a conflict bound."""
        self.all_bounded = True
        """False if some filter gives no bound. Nothing can be proved then."""
        self.spreads: list[SpreadBound] = []
        self._spare: dict[str, Ints] = {}
        self._conflicts: list[ConflictBound] = []
        self._keys_in_use: set[str] = set()
        for _, one in prepared.filters():
            bound = one.bound(prepared.scope, moving)
            if bound is None:
                self.all_bounded = False
            elif isinstance(bound, SpreadBound):
                if one not in passing:
                    self.spreads.append(bound)
            else:
                rejected = one.evaluate(prepared.scope)
                if rejected is not None:
                    self.open &= ~rejected
                if isinstance(bound, CapacityBound):
                    self._spare[bound.resource] = bound.spare
                elif one.static_mask is None:
                    self._conflicts.append(bound)
                    keys = one.topology_keys(prepared.scope)
                    self._keys_in_use.update([EVERY_NODE] if keys is None else keys)

    def conflict_keys(self, other: PodShape) -> set[str]:
        """Return the topology keys of the domains that another pod may close by being placed there."""
        return {key for bound in self._conflicts for key in bound.keys_against(other)}

    def spans_nodes(self, key: str) -> bool:
        """Return True if a domain of this key can have more than one node."""
        return key == EVERY_NODE or (key != SAME_NODE and label_column(self._nodes, key).has_shared_values)

    def spare_nodes(self, waiting: Iterable[PodShape]) -> int:
        """Return how many pods must be placed first, at the least, to leave this one no node.

        They may be any of the waiting pods, or any like those that are placed.
        """
        keys = self._keys_in_use.union(*map(self.conflict_keys, waiting))
        if not self._can_prove() or any(map(self.spans_nodes, keys)):
            return 0
        return int(self._sum_by_domain(self.open).min())

    def guaranteed(self, competitors: Mapping[PodShape, int], lost: Mask | None = None) -> bool:
        """Return True if a node that is not lost is still open after the competitors are placed in the worst way."""
        if not self._can_prove():
            return False
        open_nodes = self.open if lost is None else self.open & ~lost
        conflicts: Counter[str] = Counter()
        for other, count in competitors.items():
            conflicts.update(dict.fromkeys(self.conflict_keys(other), count))
        requests = {}
        for resource in self._spare:
            sizes = np.array([other.usage.get(resource, 0) for other in competitors], float)
            if sizes.any():
                requests[resource] = sizes
        if not requests or not open_nodes.any():
            return self._exceeds(open_nodes.astype(float), 0, conflicts)

        # First measure capacity in pods: how many of the largest competitors it takes to fill each node.
        counts = np.array(list(competitors.values()), float)
        pods_to_fill = np.min([self._spare[name] // sizes.max() + 1 for name, sizes in requests.items()], axis=0)
        if self._exceeds(pods_to_fill * open_nodes, counts.sum(), conflicts):
            return True
        # That is too harsh where a few competitors are large, so measure it in shares of an average node as well.
        average = {name: self._spare[name][open_nodes].mean() + 1 for name in requests}
        share_to_fill = np.min([(self._spare[name] + 1) / average[name] for name in requests], axis=0) * open_nodes
        shares = np.max([sizes / average[name] for name, sizes in requests.items()], axis=0)
        return self._exceeds(share_to_fill, shares.clip(0, share_to_fill.max()) @ counts + _ROUNDING, conflicts)

    def _can_prove(self) -> bool:
        """Return False if a filter has no bound, or if spread constraints could together close every node."""
        return self.all_bounded and len(self.spreads) <= 1 and all(spread.always_open for spread in self.spreads)

    def _sum_by_domain(self, values: NDArray[Any]) -> Floats:
        """Sum values over each spread domain or, with no spread constraint, over the whole cluster.

        The constraint may allow any one of its domains and no other, so each must have room.
        """
        if not self.spreads:
            return np.array([values.sum()], np.float64)
        domains = self.spreads[0].domains
        sums = np.bincount(domains.column.codes, values, domains.column.absent_code + 1)
        return sums[domains.codes].astype(np.float64)

    def _exceeds(self, capacity: NDArray[Any], demand: float, conflicts: Mapping[str, int]) -> bool:
        """Return True if every spread domain has more capacity than the competing pods can use.

        Capacity that their anti-affinity, host ports or volumes could block is left out.
        """
        left = self._sum_by_domain(capacity)
        for key, count in conflicts.items():
            if count:
                left -= [self._most_blocked(inside, key, count) for inside in self._split_by_domain(capacity)]
        return bool(left.min() > demand + _ROUNDING)

    def _split_by_domain(self, capacity: NDArray[Any]) -> list[NDArray[Any]]:
        """Return, for each sum of `_sum_by_domain`, the capacities with those of all other nodes set to 0."""
        if not self.spreads:
            return [capacity]
        domains = self.spreads[0].domains
        return [capacity * (domains.column.codes == code) for code in domains.codes]

    def _most_blocked(self, capacity: NDArray[Any], key: str, count: int) -> float:
        """Return the most capacity that so many pods can block, if each closes one domain of a topology key."""
        if key == EVERY_NODE:
            return float(capacity.sum())
        if key != SAME_NODE:
            column = label_column(self._nodes, key)
            capacity = np.bincount(column.codes, capacity * column.present)
        return float(np.sort(capacity)[-count:].sum())
