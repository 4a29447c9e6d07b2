"""Argo Rollouts' canary and blue-green strategies: the sizes through which they take the new and old ReplicaSets.

Every pause and analysis is taken to pass at once. The source is argo-rollouts's utils/replicaset.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import field

from podplan.controllers.workloads.operators.adapter import CustomResource, Replicas
from podplan.model.base import Count, Part
from podplan.model.workloads import IntOrPercent, scale_int_or_percent


class _Weighted(Part, frozen=True):
    weight: Count = 1


class AntiAffinity(Part, frozen=True):
    """Keeps new pods off the nodes of the stable ones. It is required unless it is preferred."""

    preferred: _Weighted | None = field(default=None, name="preferredDuringSchedulingIgnoredDuringExecution")


class _CanaryScale(Part, frozen=True):
    replicas: Replicas | None = None
    weight: Count | None = None


class _Step(Part, frozen=True):
    set_weight: Count | None = None
    set_canary_scale: _CanaryScale | None = None


class _TrafficRouting(Part, frozen=True):
    max_traffic_weight: Count = 100


class _Canary(Part, frozen=True):
    max_surge: IntOrPercent = "25%"
    max_unavailable: IntOrPercent = "25%"
    steps: tuple[_Step, ...] = ()
    traffic_routing: _TrafficRouting | None = None
    dynamic_stable_scale: bool = False
    min_pods_per_replica_set: Replicas = 0
    anti_affinity: AntiAffinity | None = None


class _BlueGreen(Part, frozen=True):
    preview_replica_count: Replicas | None = None
    anti_affinity: AntiAffinity | None = None


class RolloutStrategy(Part, frozen=True):
    canary: _Canary | None = None
    blue_green: _BlueGreen | None = None

    @property
    def anti_affinity(self) -> AntiAffinity | None:
        chosen = self.canary or self.blue_green
        return chosen.anti_affinity if chosen else None


class _RolloutSpec(Part, frozen=True):
    strategy: RolloutStrategy = RolloutStrategy()
    paused: bool = False


class Rollout(CustomResource, frozen=True):
    """The fields of a Rollout that other custom owners lack."""

    spec: _RolloutSpec = _RolloutSpec()


class ReplicaSetSizes(NamedTuple):
    """The replicas of the new ReplicaSet, and of all the old ones together."""

    new: int
    old: int


def _nearest_split(replicas: int, weight: int, surge: int) -> ReplicaSetSizes:
    """Return the split whose share of new pods is nearest to a weight. With a surge, it may have one pod more."""
    if weight <= 0:
        return ReplicaSetSizes(0, replicas)
    if weight >= 100:
        return ReplicaSetSizes(replicas, 0)
    exact = replicas * weight / 100
    totals = [replicas, replicas + 1] if surge else [replicas]
    splits = [ReplicaSetSizes(new, total - new) for total in totals for new in (math.ceil(exact), math.floor(exact))]
    both_run = [split for split in splits if split.new and split.old]
    return min(both_run or splits, key=lambda split: abs(100 * split.new / max(sum(split), 1) - weight))


def _routed_steps(canary: _Canary, replicas: int, full_weight: int) -> Iterator[ReplicaSetSizes]:
    """Yield the steps of a canary with a traffic router, whose stable pods all stay unless they scale dynamically."""

    def share(weight: int) -> int:
        pods = math.ceil(replicas * min(max(weight, 0), full_weight) / full_weight)
        return max(pods, canary.min_pods_per_replica_set) if pods else 0

    weight, scale = 0, _CanaryScale()
    for step in canary.steps:
        if step.set_weight is not None:
            weight = step.set_weight
        scale = step.set_canary_scale or scale
        new = scale.replicas
        if new is None:
            new = share(weight if scale.weight is None else scale.weight)
        yield ReplicaSetSizes(new, share(full_weight - weight) if canary.dynamic_stable_scale else replicas)


def next_sizes(strategy: RolloutStrategy, replicas: int, present: ReplicaSetSizes, available: int) -> ReplicaSetSizes:
    """Return the sizes to scale to. `available` counts the new ReplicaSet's available pods."""
    if not present.old:
        return ReplicaSetSizes(replicas, 0)

    def current(steps: list[ReplicaSetSizes]) -> ReplicaSetSizes:
        """Return the first step that is not finished, or else the end of the rollout."""
        return next(
            (step for step in steps if available < step.new or present.old > step.old), ReplicaSetSizes(replicas, 0)
        )

    canary = strategy.canary
    if canary and not canary.traffic_routing:
        surge = scale_int_or_percent(canary.max_surge, replicas, round_up=True)
        unavailable = scale_int_or_percent(canary.max_unavailable, replicas, round_up=False)
        if not surge and not unavailable:
            unavailable = 1
        weights = (step.set_weight for step in canary.steps if step.set_weight is not None)
        step = current([_nearest_split(replicas, weight, surge) for weight in weights])
        new = min(step.new, replicas + surge - present.old)
        old = max(step.old, replicas - unavailable - available)
        return ReplicaSetSizes(max(new, present.new), min(old, present.old))
    steps = []
    if canary and canary.traffic_routing:
        steps = list(_routed_steps(canary, replicas, canary.traffic_routing.max_traffic_weight or 100))
    elif strategy.blue_green and strategy.blue_green.preview_replica_count is not None:
        steps = [ReplicaSetSizes(strategy.blue_green.preview_replica_count, replicas)]
    step = current(steps)
    # Traffic moves, and old pods go, only once the step's new pods are available.
    return ReplicaSetSizes(
        max(step.new, present.new), min(step.old if available >= step.new else replicas, present.old)
    )
