"""The plugin's filters and its scorer. Each node's allocation is found once, and again only when its pools change."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from podplan.model.devices import PoolId, ResourceClaim
from podplan.scheduler.arrays import Ints, Mask, Scores
from podplan.scheduler.bounds import CapacityBound, FilterBound, MovingPods, conflict_on_node
from podplan.scheduler.cache.device_pools import DevicesByNode
from podplan.scheduler.cache.devices import Shortage
from podplan.scheduler.cache.matching import RequiredNodeAffinity, not_matching_affinity
from podplan.scheduler.cache.node_arrays import NodeArrays
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import MOST_DEVICES
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.filters import DeviceFilter, Filter, reject_pod
from podplan.scheduler.framework import PluginContext
from podplan.scheduler.plugins.dynamicresources import explaining
from podplan.scheduler.plugins.dynamicresources.allocator import (
    NO_DEVICES,
    TIMED_OUT,
    AllocationOutcome,
    Allocator,
    allocator_for,
)
from podplan.scheduler.plugins.dynamicresources.claims import Demand, ResolvedClaims
from podplan.scheduler.plugins.dynamicresources.search import MAX_STEPS
from podplan.scheduler.scorers import FeasibleNodes, Scorer, percent_of_highest

_MAX_SUBREQUESTS = 8
_TOO_MANY_STEPS = (
    f"the search for these pods' devices was stopped after {MAX_STEPS:,} steps on a node, which counts as full"
)


class _NodeOutcomes:
    """Each node's outcome for one demand, on one cluster."""

    def __init__(self, table: NodeTable, by_node: DevicesByNode, demand: Demand) -> None:
        self._devices = table.devices
        self.allocators = [
            allocator_for(devices, demand.on(node, devices.behaviours))
            for node, devices in zip(table.nodes, by_node.rows, strict=True)
        ]
        self._rows: dict[Allocator, list[int]] = {}
        for row, allocator in enumerate(self.allocators):
            self._rows.setdefault(allocator, []).append(row)
        self._by_pool: dict[PoolId, list[Allocator]] = {}
        for allocator in self._rows:
            for pool in allocator.pools:
                self._by_pool.setdefault(pool, []).append(allocator)
        self.by_allocator: dict[Allocator, AllocationOutcome] = {}
        self.rejected = table.nodes.full(False)
        self.scores = np.zeros(len(table.nodes), np.int64)
        self.failing: dict[Allocator, list[int]] = {}
        """The rows of the allocators whose outcome is an error."""
        self.timed_out = False
        self._generation = self._devices.generation
        for allocator in self._rows:
            self._update(allocator)

    def current(self) -> "_NodeOutcomes":
        """Allocate again on the nodes whose pools have changed, and return this object."""
        if self._generation != self._devices.generation:
            for pool in self._devices.pools_changed_since(self._generation):
                for allocator in self._by_pool.get(pool, ()):
                    self._update(allocator)
            self._generation = self._devices.generation
        return self

    def _update(self, allocator: Allocator) -> None:
        outcome = self.by_allocator[allocator] = allocator.allocate(self._devices.held)
        options = {option for devices in outcome.chosen or () for option, _ in devices}
        score = sum(_MAX_SUBREQUESTS - option.rank for option in options if "/" in option.name)
        for row in self._rows[allocator]:
            self.rejected[row], self.scores[row] = outcome.chosen is None, score
        self.timed_out |= outcome.reason == TIMED_OUT
        if outcome.error:
            self.failing[allocator] = self._rows[allocator]
        else:
            self.failing.pop(allocator, None)


class _AllocationFilter(DeviceFilter):
    """Rejects the nodes on which the claims cannot all be allocated. Pods that a scope adds or removes do not count."""

    reason = NO_DEVICES

    def __init__(self, context: PluginContext, claims: ResolvedClaims) -> None:
        self._by_node = context.devices.inventory.by_node(context.nodes)
        self._demand, self._pod = claims.demand, context.pod.example
        self._claims = [each for each in claims.pending if not each.extended]

    def node_outcomes(self, scope: NodeScope) -> _NodeOutcomes:
        return scope.table.cached(_NodeOutcomes, self._by_node, self._demand).current()

    def evaluate(self, scope: NodeScope) -> Mask:
        outcomes = self.node_outcomes(scope)
        if outcomes.timed_out:
            scope.view.warnings.add(_TOO_MANY_STEPS, self._pod.key)
        return scope.select(outcomes.rejected.copy())

    def failing_rows(self, scope: NodeScope) -> list[int]:
        return sorted(row for rows in self.node_outcomes(scope).failing.values() for row in rows)

    def error(self, scope: NodeScope, row: int) -> str:
        outcomes = self.node_outcomes(scope)
        error = outcomes.by_allocator[outcomes.allocators[row]].error
        assert error is not None
        if error.claim is None:
            return error.text
        name = "<extended-resources>"
        if error.claim < len(self._claims):
            claim = self._claims[error.claim]
            generated = scope.table.devices.generated_claim(self._pod, claim.name)
            name = generated.name if generated else claim.claim_name or claim.name
        return f"claim {self._pod.namespace}/{name}{error.text}"

    def count_reasons(self, scope: NodeScope, indexes: Ints) -> Mapping[str, int]:
        outcomes = self.node_outcomes(scope)
        found = (outcomes.by_allocator[outcomes.allocators[scope.row(index)]] for index in indexes.tolist())
        return Counter(outcome.reason or NO_DEVICES for outcome in found)

    def unresolvable(self, nodes: NodeArrays) -> Mask:
        return nodes.full(True)

    def shortage(self, scope: NodeScope, row: int) -> Shortage | None:
        allocator = self.node_outcomes(scope).allocators[row]
        return explaining.shortage(allocator, [*self._claims, *self._demand.extended], scope.table.devices)

    def explain(self, scope: NodeScope, row: int) -> str:
        outcomes = self.node_outcomes(scope)
        allocator = outcomes.allocators[row]
        outcome = outcomes.by_allocator[allocator]
        if outcome.error:
            return f"allocation fails with an error, which stops the pod on every node: {self.error(scope, row)}"
        if outcome.reason == TIMED_OUT:
            return f"no allocation was found in {MAX_STEPS:,} steps, which is podplan's limit; there may be one"
        return explaining.explain(allocator, [*self._claims, *self._demand.extended], scope.table.devices)

    def closeness(self, scope: NodeScope) -> Ints:
        allocators, devices = self.node_outcomes(scope).allocators, scope.table.devices
        return np.array([explaining.closeness(allocator, devices) for allocator in allocators], np.int64)

    def with_devices(self, scope: NodeScope) -> Mask:
        return np.array([bool(allocator.node.pools) for allocator in self.node_outcomes(scope).allocators], np.bool_)

    def rejected_if_all_free(self, scope: NodeScope) -> Mask:
        outcomes = (allocator.allocate(lambda _: frozenset()) for allocator in self.node_outcomes(scope).allocators)
        return np.array([outcome.chosen is None for outcome in outcomes], np.bool_)

    def _is_node_by_node(self, scope: NodeScope) -> bool:
        """Return True if each node's verdict depends on its own pods alone, and fewer of them never hurt."""
        outcomes = self.node_outcomes(scope)
        is_shared = any(claim.claim_name for claim in self._claims)  # the first pod's node then decides for the rest
        return not is_shared and not outcomes.timed_out and all(each.is_node_local for each in outcomes.by_allocator)

    def topology_keys(self, scope: NodeScope) -> Sequence[str] | None:
        return () if self._is_node_by_node(scope) else None

    def bound(self, scope: NodeScope, moving: MovingPods) -> FilterBound | None:
        if not self._is_node_by_node(scope):
            return None
        spare = [allocator.spare(scope.table.devices.held) for allocator in self.node_outcomes(scope).allocators]
        if None in spare:
            return conflict_on_node(lambda other: other.device_claims)
        return CapacityBound(MOST_DEVICES, np.array(spare, np.int64))


class _AvailabilityFilter(Filter):
    """Rejects the nodes that do not reach an allocated claim's devices.

    It gives `check` no bound, since the claim is deallocated when its last pod goes.
    """

    reason = "resourceclaim not available on the node"

    def __init__(self, nodes: NodeArrays, claim: ResourceClaim) -> None:
        self._claim, self._rejected = claim, unreachable(nodes, claim)

    def evaluate(self, scope: NodeScope) -> Mask:
        return scope.select(self._rejected)

    def explain(self, scope: NodeScope, row: int) -> str:
        return explaining.allocated_elsewhere(self._claim)

    def unresolvable(self, nodes: NodeArrays) -> Mask:
        return self._rejected


def unreachable(nodes: NodeArrays, claim: ResourceClaim) -> Mask:
    """Return the nodes that do not reach an allocated claim's devices."""
    selector = claim.status.allocation.node_selector if claim.status.allocation else None
    return not_matching_affinity(nodes, RequiredNodeAffinity((), selector))


def filters(context: PluginContext) -> Iterator[Filter]:
    claims = ResolvedClaims(context)
    if claims.refusal:
        yield reject_pod(context.nodes, *claims.refusal)
        return
    if claims.pending:
        yield _AllocationFilter(context, claims)
    for claim in claims.allocated:
        yield _AvailabilityFilter(context.nodes, claim)


class _PreferenceScorer(Scorer):
    """Prefers the nodes on which earlier subrequests of `firstAvailable` are met."""

    def __init__(self, allocation: _AllocationFilter) -> None:
        self._allocation = allocation

    def score(self, scope: NodeScope, feasible: FeasibleNodes) -> Scores:
        return percent_of_highest(self._allocation.node_outcomes(scope).scores.take(feasible.rows)).astype(np.int32)


def scorer(context: PluginContext) -> Scorer | None:
    claims = ResolvedClaims(context)
    if claims.refusal or not any(request.first_available for each in claims.demand.claims for request in each.requests):
        return None
    return _PreferenceScorer(_AllocationFilter(context, claims))
