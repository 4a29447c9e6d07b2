"""Consolidation: whether some nodes' pods fit on the other nodes, with at most one new and cheaper node."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from podplan.autoscaling import catalog
from podplan.autoscaling.base import Kept, Obstacle
from podplan.autoscaling.karpenter.candidates import DisruptionCandidate
from podplan.autoscaling.karpenter.node_claims import NodeClaim
from podplan.autoscaling.karpenter.offerings import CAPACITY_TYPES
from podplan.autoscaling.karpenter.plans import Plan
from podplan.autoscaling.karpenter.precheck import Precheck
from podplan.autoscaling.karpenter.requirements import one_of
from podplan.autoscaling.node_pools import DisruptionReason
from podplan.model.instance_types import CAPACITY_TYPE, INSTANCE_TYPE, SPOT
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.words import counted
from podplan.scheduler.arrays import Mask

UNCONSOLIDATABLE = "Unconsolidatable"

_MOST_AT_ONCE = 100
_CHEAPER_TYPES_FOR_SPOT = 15
_ERRORS_SHOWN = 5
_BALANCED_THRESHOLD = 0.5
_PRICE_TOLERANCE = 1e-9
_CLEARLY_SMALLER = 0.9
"""With no prices, a replacement must be under this share of the size of what it replaces."""


class DisruptionCommand(NamedTuple):
    """Nodes to remove, and the nodes that must first be launched in their place."""

    reason: DisruptionReason
    candidates: Sequence[DisruptionCandidate]
    replacements: Sequence[NodeClaim] = ()
    on_existing: Mapping[str, Node] = {}
    """By their keys, the pods that are to move to an existing node."""


def _needed(message: str, remedy: str = "") -> Kept:
    return Kept(Obstacle.NEEDED, UNCONSOLIDATABLE, message, remedy)


def unplaced_pods(plan: Plan, reason: str) -> Kept:
    """Return the obstacle that a plan's errors are, under the reason of Karpenter's Event."""
    errors = [f"{key} => {'; '.join(one.message for one in refusals)}" for key, refusals in plan.errors.items()]
    if len(errors) > _ERRORS_SHOWN:
        errors[_ERRORS_SHOWN:] = [f"and {len(errors) - _ERRORS_SHOWN} other(s)"]
    pod = plan.cluster.plane.store.get_by_key(Pod, next(iter(plan.errors)))
    message = f"Not all pods would schedule, {' '.join(errors)}"
    return Kept(Obstacle.NEEDED, reason, message, "let a NodePool launch a node that suits those pods", pod)


def _of_capacity_type(claim: NodeClaim, capacity_type: str) -> Mask:
    return claim.offerings & claim.pool.matching(CAPACITY_TYPE, one_of(capacity_type))


def _launchable(claim: NodeClaim) -> Mask:
    """Return, for each type, its offerings of the capacity type that the provider would take."""
    mask = np.zeros_like(claim.offerings)
    for capacity_type in CAPACITY_TYPES:
        mask |= _of_capacity_type(claim, capacity_type) & ~claim.pool.of_same_types(mask)
    return mask | (claim.offerings & ~claim.pool.of_same_types(mask))  # a catalogue may invent a capacity type


def _keep_cheaper(claim: NodeClaim, cost: float) -> None:
    """Keep the types of which even the most expensive offering that could be launched costs less."""
    too_expensive = _launchable(claim) & (claim.pool.costs >= cost - _PRICE_TOLERANCE)
    claim.offerings = claim.offerings & ~claim.pool.of_same_types(too_expensive)


def _keep_smaller(claim: NodeClaim, candidates: Sequence[DisruptionCandidate]) -> None:
    """Keep the offerings that are cheaper whatever the prices are: smaller, larger in nothing, and no less spot."""
    _keep_cheaper(claim, _CLEARLY_SMALLER * _cost(candidates))
    for resource in ("cpu", "memory"):
        total = sum(one.size.get(resource, 0) for one in candidates)
        claim.offerings = claim.offerings & (claim.pool.nominal(resource) <= total)
    if any(catalog.capacity_type_of(one.node.labels) == SPOT for one in candidates):
        claim.offerings = _of_capacity_type(claim, SPOT)


class Consolidator:
    """Tries the removal of nodes, on top of the plan for the pods that already wait."""

    def __init__(self, base: Plan, candidates: Sequence[DisruptionCandidate], recently_changed: Mask) -> None:
        """`candidates` are all the pools' nodes. `recently_changed` masks those still within `consolidateAfter`."""
        self._base = base
        self._precheck = Precheck(base, recently_changed)
        self._all = candidates
        self._recently_changed = recently_changed

    def command(self, candidates: Sequence[DisruptionCandidate]) -> DisruptionCommand | None:
        """Return the command that removes these nodes together, if there is one."""
        limit = _cost(candidates) if self._base.cluster.priced else _CLEARLY_SMALLER * _cost(candidates)
        limit -= _PRICE_TOLERANCE
        without_room = self._precheck.pods_without_room(candidates)
        pools = self._precheck.affordable_pools(without_room, limit)
        if without_room and (not pools or self._precheck.would_join_planned_node(candidates, without_room)):
            return None

        def has_failed(plan: Plan) -> bool:
            """Return True if no further pod can change the result, since each only adds or narrows a planned node."""
            if len(plan.new_nodes) > 1 or any(refusals[0].is_final for refusals in plan.errors.values()):
                return True
            return any(claim.pool not in pools or claim.least_cost >= limit for claim in plan.new_nodes)

        plan = self._simulate(candidates, has_failed)
        result = None if has_failed(plan) else self._judge(plan, candidates)
        return result if isinstance(result, DisruptionCommand) else None

    def explain(self, candidates: Sequence[DisruptionCandidate]) -> DisruptionCommand | Kept:
        """Return what `command` does or, in place of None, the reason. That takes a simulation of every pod."""
        return self._judge(self._simulate(candidates), candidates)

    def _simulate(self, candidates: Sequence[DisruptionCandidate], until: Callable[[Plan], bool] | None = None) -> Plan:
        plan = self._base.without([one.node for one in candidates], self._recently_changed)
        plan.solve((pod for one in candidates for pod in one.to_place), until=until)
        return plan

    def _judge(self, plan: Plan, candidates: Sequence[DisruptionCandidate]) -> DisruptionCommand | Kept:
        if plan.errors:
            return unplaced_pods(plan, UNCONSOLIDATABLE)
        if len(plan.new_nodes) > 1:
            return _needed(f"Can't remove without creating {len(plan.new_nodes)} candidates")
        if plan.new_nodes and (kept := self._keep_worthwhile(plan.new_nodes[0], candidates)):
            return kept
        command = DisruptionCommand("Underutilized", candidates, plan.new_nodes, plan.on_existing)
        return self._unbalanced(command) or command

    def _keep_worthwhile(self, claim: NodeClaim, candidates: Sequence[DisruptionCandidate]) -> Kept | None:
        """Narrow a replacement to the offerings that save money. Return why not, if too few do."""
        cluster, pool = self._base.cluster, claim.pool
        all_spot = all(catalog.capacity_type_of(one.node.labels) == SPOT for one in candidates)
        spot_to_spot = all_spot and _of_capacity_type(claim, SPOT).any()
        if spot_to_spot and not cluster.options.spot_to_spot:
            message = "SpotToSpotConsolidation is disabled, can't replace a spot node with a spot node"
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, message, "turn on the feature gate SpotToSpotConsolidation")
        if any(one.cost is None for one in candidates):
            return _needed("Its pods need a node, and its price is not known", "add its type to --instance-types")
        _keep_cheaper(claim, _cost(candidates))
        if len(candidates) > 1:
            # If a type that is being removed would do, removing only the others is better.
            types = set(pool.values(INSTANCE_TYPE, claim.offerings))
            same = [one.cost or 0 for one in candidates if one.node.labels.get(INSTANCE_TYPE) in types]
            _keep_cheaper(claim, min(same, default=math.inf))
        if not cluster.priced:
            _keep_smaller(claim, candidates)
        if (spot := _of_capacity_type(claim, SPOT)).any():
            claim.offerings = spot
        if not claim.offerings.any():
            unpriced = "" if cluster.priced else " (by size, since no prices were given)"
            return _needed(f"Can't replace with a cheaper node{unpriced}")
        if too_few := pool.below_min_values(claim.offerings):
            message = (
                f"Filtering by price: minValues requirement is not met for label(s) (label(s)=[{' '.join(too_few)}])"
            )
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, message, f"lower the minValues of NodePool {pool.name}")
        cheaper = len(pool.values(INSTANCE_TYPE, claim.offerings))
        if spot_to_spot and len(candidates) == 1 and cheaper < _CHEAPER_TYPES_FOR_SPOT:
            message = (
                f"SpotToSpotConsolidation requires {_CHEAPER_TYPES_FOR_SPOT} cheaper instance type options than the "
                f"current candidate to consolidate, got {cheaper}"
            )
            return Kept(Obstacle.POOL, UNCONSOLIDATABLE, message, f"let NodePool {pool.name} use more instance types")
        return None

    def _unbalanced(self, command: DisruptionCommand) -> Kept | None:
        """Return the objection of a `Balanced` pool if the command moves too many of its pods for what it saves."""
        cost = _cost(command.candidates)
        saved = cost - sum(claim.least_cost for claim in command.replacements)
        for pool in dict.fromkeys(one.pool for one in command.candidates):
            if pool.spec.disruption.consolidation_policy != "Balanced" or not cost:
                continue
            going = [one for one in command.candidates if one.pool is pool]
            members = [one for one in self._all if one.pool is pool]
            share_saved = saved / cost * _cost(going) / (_cost(members) or 1)
            share_moved = sum(one.disruption_cost for one in going) / sum(one.disruption_cost for one in members)
            if share_saved < _BALANCED_THRESHOLD * share_moved:
                message = f"Its removal would save {share_saved:.1%} of the pool's cost, and disrupt {share_moved:.1%}"
                remedy = f"set the consolidationPolicy of NodePool {pool.name} to WhenEmptyOrUnderutilized"
                return Kept(Obstacle.POOL, UNCONSOLIDATABLE, message, remedy)
        return None

    def multi_node_command(self, candidates: Sequence[DisruptionCandidate]) -> DisruptionCommand | None:
        """Return the command for as many of the first candidates as a binary search finds, and at least two."""
        found, low, high = None, 1, min(len(candidates) - 1, _MOST_AT_ONCE)
        while low <= high:
            middle = (low + high) // 2
            if command := self.command(candidates[: middle + 1]):
                found, low = command, middle + 1
            else:
                high = middle - 1
        return found


def _cost(candidates: Sequence[DisruptionCandidate]) -> float:
    return sum(one.cost or 0 for one in candidates)


def describe(command: DisruptionCommand) -> str:
    """Say why a command's nodes go, for the timeline."""
    if command.reason == "Empty":
        return "it is empty"
    if command.reason == "Drifted":
        return f"it has drifted, since {command.candidates[0].drift}"
    if not command.replacements:
        return "its pods fit on other nodes"
    if len(command.candidates) == 1:
        return "a cheaper node replaces it"
    return f"one cheaper node replaces it and {counted(len(command.candidates) - 1, 'other')}"
