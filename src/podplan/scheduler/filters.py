"""Filters: what a plugin returns for a pod at PreFilter. Each is one way in which the plugin can reject a node.

A filter is immutable, and is shared by replicas and by forks. It gets the placed pods from the scope that it is given.
The subclasses here are the kinds of filter that the rest of podplan tells apart. Plugins implement them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from podplan.model.podspec import SpreadConstraint
from podplan.model.words import some
from podplan.scheduler.arrays import Ints, Mask, lowest
from podplan.scheduler.bounds import UNAFFECTED, FilterBound, MovingPods, conflict_on_node
from podplan.scheduler.cache.counters import PodCounter, PodQuery
from podplan.scheduler.cache.devices import Shortage
from podplan.scheduler.cache.node_arrays import NodeArrays
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import AffinityTerm
from podplan.scheduler.cache.topology import Domains
from podplan.scheduler.inputs import PluginInputs


class Stage(IntEnum):
    """When kube-scheduler applies a filter."""

    PRE_FILTER = 0
    """PreFilter fails, which ends the attempt whatever the nodes."""
    NODE_NAMES = 1
    """PreFilter names the only nodes that can pass, and the others are not examined."""
    FILTER = 2


class Filter:
    """One way to reject nodes. A subclass sets `reason` and implements `evaluate` and `explain`.

    The other methods are optional. Their defaults promise nothing, so a filter that keeps them is never wrong.
    """

    reason = ""
    """kube-scheduler's words for a rejected node."""
    stage = Stage.FILTER
    static_mask: Mask | None = None
    """The rejected nodes, if they do not depend on the placed pods."""
    holds_while_running = True
    """False if a running pod may fail this filter, although its plugin has a `cause_if_running`."""

    def evaluate(self, scope: NodeScope) -> Mask | None:
        """Return a mask of the scope's nodes that are rejected. None stands for no node."""
        raise NotImplementedError

    def explain(self, scope: NodeScope, row: int) -> str:
        """Return why a rejected node is rejected, with the figures. The scope is every node as it is."""
        raise NotImplementedError

    def count_reasons(self, scope: NodeScope, indexes: Ints) -> Mapping[str, int]:
        """Return kube-scheduler's words for some of the scope's rejected nodes, each with its number of nodes."""
        return {self.reason: len(indexes)}

    def unresolvable(self, nodes: NodeArrays) -> Mask | None:
        """Return a mask of the nodes on which preemption cannot help, if they are rejected."""
        return None

    def closeness(self, scope: NodeScope) -> Ints | None:
        """Return a number for each node that is higher the nearer the node is to passing."""
        return None

    def topology_keys(self, scope: NodeScope) -> Sequence[str] | None:
        """Return the keys of the domains whose pods decide a node's verdict, besides the node's own pods.

        None means that it may depend on any pod in the cluster.
        """
        return None

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound | None:
        """Return what the filter guarantees while these pods are placed and removed, or None for nothing."""
        return None

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        """Record everything that the filter reads of a node."""
        inputs.complete = False


def rejected_by(filters: Iterable[Filter], scope: NodeScope) -> Mask:
    """Return a new mask of the scope's nodes that any of the filters rejects."""
    rejected = np.zeros(len(scope), np.bool_)
    for one in filters:
        mask = one.evaluate(scope)
        if mask is not None:
            rejected |= mask
    return rejected


class StaticFilter(Filter):
    """A filter whose verdict depends on the nodes alone."""

    static_mask: Mask

    def __init__(
        self, reason: str, rejected: Mask, explanation: str | Callable[[int], str], stage: Stage = Stage.FILTER
    ) -> None:
        """`explanation` is the same for every node, or is a function of the node's row."""
        self.reason = reason
        self.static_mask = rejected
        self.stage = stage
        self._explanation = explanation

    def evaluate(self, scope: NodeScope) -> Mask:
        return scope.select(self.static_mask)

    def explain(self, scope: NodeScope, row: int) -> str:
        return self._explanation if isinstance(self._explanation, str) else self._explanation(row)

    def unresolvable(self, nodes: NodeArrays) -> Mask:
        return self.static_mask

    def topology_keys(self, scope: NodeScope) -> Sequence[str]:
        return ()

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound:
        return UNAFFECTED

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.add_array(self.static_mask)


def reject_pod(nodes: NodeArrays, reason: str, explanation: str) -> StaticFilter:
    """Return the filter for a pod that fails at PreFilter."""
    return StaticFilter(reason, nodes.full(True), explanation, Stage.PRE_FILTER)


class ConflictFilter(Filter):
    """Rejects the nodes that hold a pod which matches a query."""

    def __init__(self, reason: str, query: PodQuery, explanation: str) -> None:
        """`explanation` is followed by the names of those pods."""
        self.reason = reason
        self._query = query
        self._explanation = explanation

    def evaluate(self, scope: NodeScope) -> Mask:
        return scope.count(self._query) > 0

    def explain(self, scope: NodeScope, row: int) -> str:
        return f"{self._explanation} {some(scope.counter(self._query).matching_pods(row))}"

    def topology_keys(self, scope: NodeScope) -> Sequence[str]:
        return ()

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound:
        return conflict_on_node(self._query.weight)

    def record_inputs(self, scope: NodeScope, inputs: PluginInputs) -> None:
        inputs.add_counter(self._query)


class ResourceFilter(Filter):
    """Rejects the nodes that have too little of one resource free."""

    resource: str
    requested: int


class DeviceFilter(Filter):
    """Rejects the nodes on which the pod's claims cannot be allocated. It alone can also fail with an error."""

    def shortage(self, scope: NodeScope, row: int) -> Shortage | None:
        """Return the request for which a rejected node has too few devices, if one request alone shows that."""
        raise NotImplementedError

    def closeness(self, scope: NodeScope) -> Ints:
        """Return how many of each node's devices the requests select, counting the free ones twice."""
        raise NotImplementedError

    def with_devices(self, scope: NodeScope) -> Mask:
        """Return the nodes that reach any device, whether or not the requests select it."""
        raise NotImplementedError

    def rejected_if_all_free(self, scope: NodeScope) -> Mask:
        """Return the nodes whose devices would not do even if no claim held any."""
        raise NotImplementedError

    def failing_rows(self, scope: NodeScope) -> list[int]:
        """Return the nodes on which allocation ends in an error. They are among the rejected ones."""
        raise NotImplementedError

    def error(self, scope: NodeScope, row: int) -> str:
        """Return kube-scheduler's words for the error on one of those nodes."""
        raise NotImplementedError


class Skew(NamedTuple):
    """A DoNotSchedule topology spread constraint, with its counts."""

    constraint: SpreadConstraint
    domains: Domains
    counter: PodCounter

    @property
    def too_few_domains(self) -> bool:
        return len(self.domains.codes) < (self.constraint.min_domains or 1)

    def minimum(self) -> int:
        """Return the global minimum: the fewest matching pods in any domain, or 0 with fewer than minDomains."""
        return 0 if self.too_few_domains else lowest(self.counter.sums().take(self.domains.codes))

    def emptiest(self) -> list[str]:
        """Return the names of the domains that hold the global minimum."""
        codes = self.domains.codes
        return [self.domains.column.values[code] for code in codes[self.counter.sums()[codes] == self.minimum()]]


class SpreadFilter(Filter):
    """Rejects nodes for a topology spread constraint. A static one rejects those that lack its topology key."""

    def skew(self, scope: NodeScope) -> Skew:
        raise NotImplementedError


class PodAffinityFilter(Filter):
    """Rejects the nodes whose domains have no pod that matches all of the pod's required affinity terms."""

    terms: tuple[AffinityTerm, ...]


class PodAntiAffinityFilter(Filter):
    """Rejects the nodes whose domain has a pod that matches one of the pod's required anti-affinity terms."""

    term: AffinityTerm


class ExistingAntiAffinityFilter(Filter):
    """Rejects the nodes whose domains have a pod with a required anti-affinity term that matches the pod."""

    def counters(self, scope: NodeScope) -> dict[str, PodCounter]:
        """Return, by topology key, the counts of such terms."""
        raise NotImplementedError
