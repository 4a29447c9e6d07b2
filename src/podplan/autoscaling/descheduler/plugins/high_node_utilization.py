"""HighNodeUtilization: empties underused nodes while the others have room."""

from typing import Literal

from podplan.autoscaling.descheduler.framework import EvictionCause, Handle
from podplan.autoscaling.descheduler.plugins.utilization import Transfer, UtilizationPlugin, above_any
from podplan.model.pods import Pod


class HighNodeUtilization(UtilizationPlugin, frozen=True):
    NAME = "HighNodeUtilization"

    eviction_modes: tuple[Literal["OnlyThresholdingResources"], ...] = ()

    def _wanted(self, pod: Pod) -> bool:
        containers = pod.spec.containers + pod.spec.init_containers
        if self.eviction_modes and all(self.thresholds.keys().isdisjoint(c.resources.requests) for c in containers):
            return False
        return self.evictable_namespaces.allows(pod.namespace)

    def run(self, handle: Handle) -> None:
        snapshot = handle.snapshot
        underused = snapshot.visible & ~above_any(snapshot, self.thresholds)
        others = snapshot.visible & ~underused & ~snapshot.cordoned
        if not self.has_enough_underused(underused) or not others.any():
            return
        transfer = Transfer(handle, others, dict.fromkeys(self.thresholds, 100))
        cause = EvictionCause("its node is below thresholds", snapshot.nodes[transfer.by_usage(others)[0]].name)
        for row in transfer.by_usage(underused):
            transfer.evict_from(row, cause, self._wanted)
