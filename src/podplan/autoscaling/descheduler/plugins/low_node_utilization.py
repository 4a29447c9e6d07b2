"""LowNodeUtilization: evicts pods from overused nodes while underused ones have room."""

from collections.abc import Mapping
from functools import partial

from podplan.autoscaling.descheduler.framework import EvictionCause, Handle
from podplan.autoscaling.descheduler.plugins.utilization import (
    Thresholds,
    Transfer,
    UtilizationPlugin,
    above_any,
    percent_used,
)
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.model.base import Count, Part
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.words import some


class _EvictionLimits(Part, frozen=True):
    node: Count | None = None


def _from_mean(snapshot: PassSnapshot, offsets: Mapping[str, float], sign: int) -> Thresholds:
    """Return thresholds that lie these offsets above or below the nodes' mean percentage."""
    thresholds = {}
    for resource, offset in offsets.items():
        having = snapshot.nodes.named(node.name for node in snapshot.nodes if resource in node.allocatable)
        percents = percent_used(snapshot, resource)[snapshot.visible & having]
        mean = float(percents.mean()) if len(percents) else 0
        thresholds[resource] = min(max(mean + sign * offset, 0), 100)
    return thresholds


class LowNodeUtilization(UtilizationPlugin, frozen=True):
    NAME = "LowNodeUtilization"

    target_thresholds: Thresholds = {}
    use_deviation_thresholds: bool = False
    eviction_limits: _EvictionLimits = _EvictionLimits()
    metrics_utilization: Json | None = None
    """If it is set, the plugin reads metrics in place of requests, and podplan cannot run it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.thresholds.keys() != self.target_thresholds.keys():
            raise ValueError("thresholds and targetThresholds name different resources")
        crossed = any(percent > self.target_thresholds[name] for name, percent in self.thresholds.items())
        if crossed and not self.use_deviation_thresholds:
            raise ValueError("a percentage in thresholds is greater than that in targetThresholds")

    def _wanted(self, transfer: Transfer, row: int, pod: Pod) -> bool:
        return transfer.above_target(row) and self.evictable_namespaces.allows(pod.namespace)

    def run(self, handle: Handle) -> None:
        snapshot, low, high = handle.snapshot, self.thresholds, self.target_thresholds
        if self.use_deviation_thresholds:
            low, high = _from_mean(snapshot, low, -1), _from_mean(snapshot, high, 1)
        underused = snapshot.visible & ~snapshot.cordoned & ~above_any(snapshot, low)
        overused = snapshot.visible & ~underused & above_any(snapshot, high)
        if not self.has_enough_underused(underused):
            return
        transfer = Transfer(handle, underused, high)
        names = [node.name for node in snapshot.nodes.where(underused)]
        cause = EvictionCause(f"its node is above targetThresholds, with {some(names)} below thresholds", names[0])
        for row in reversed(transfer.by_usage(overused)):
            transfer.evict_from(row, cause, partial(self._wanted, transfer, row), self.eviction_limits.node)
