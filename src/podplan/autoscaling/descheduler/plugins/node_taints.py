"""RemovePodsViolatingNodeTaints: evicts pods from nodes with a NoSchedule taint that they do not tolerate."""

from podplan.autoscaling.descheduler.args import PodScope
from podplan.autoscaling.descheduler.framework import DeschedulerPlugin, EvictionCause, Handle
from podplan.model.taints import NO_SCHEDULE, PREFER_NO_SCHEDULE, Taint, untolerated


def _is_listed(taint: Taint, entries: tuple[str, ...]) -> bool:
    return taint.key in entries or (bool(taint.value) and f"{taint.key}={taint.value}" in entries)


class ViolatingNodeTaints(PodScope, DeschedulerPlugin, frozen=True):
    NAME = "RemovePodsViolatingNodeTaints"
    EXTENSION_POINT = "deschedule"

    include_prefer_no_schedule: bool = False
    excluded_taints: tuple[str, ...] = ()
    included_taints: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.included_taints and self.excluded_taints:
            raise ValueError("either includedTaints or excludedTaints can be set, but not both")

    def _counts(self, taint: Taint) -> bool:
        included = self.included_taints is None or _is_listed(taint, self.included_taints)
        return included and not _is_listed(taint, self.excluded_taints)

    def run(self, handle: Handle) -> None:
        snapshot = handle.snapshot
        effects = (NO_SCHEDULE, PREFER_NO_SCHEDULE) if self.include_prefer_no_schedule else (NO_SCHEDULE,)
        for node in snapshot.nodes.where(snapshot.visible):
            taints = list(filter(self._counts, node.spec.taints))
            if not taints:
                continue
            for pod in snapshot.pods_on[node.name]:
                violated = untolerated(taints, pod.spec.tolerations, effects)
                if violated and self.sees(pod) and handle.evictor.allows(pod):
                    handle.evict(pod, EvictionCause(f"it does not tolerate the taint {violated[0]}"))
