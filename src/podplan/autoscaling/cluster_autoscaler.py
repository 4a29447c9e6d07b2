"""The cluster autoscaler: a node group grows by copies of its template node."""

from collections.abc import Iterator

from podplan.autoscaling.base import ExpansionOption, NodeAutoscaler, ranked_zones
from podplan.autoscaling.estimator import estimate
from podplan.autoscaling.pools import Pool
from podplan.cluster.observed import autoscaler_events
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod


def _has_declined(plane: ControlPlane, pool: Pool, pod: Pod) -> bool:
    """Return True if the dump's autoscaler refused the pod, and may know of a maximum that podplan does not."""
    if pool.max_size is not None or pool.name in dict(plane.assumptions.grow):
        return False
    event = autoscaler_events.latest(plane).get(pod.key)
    return event is not None and event.reason == "NotTriggerScaleUp"


class ClusterAutoscaler(NodeAutoscaler):
    """Manages every pool that is not Karpenter's."""

    name = "cluster-autoscaler"

    def options(self, plane: ControlPlane, pool: Pool, pod: Pod) -> Iterator[ExpansionOption]:
        declined = _has_declined(plane, pool, pod)
        for zone, limit in ranked_zones(plane, pool, pool.template_nodes):
            template = pool.template_nodes[zone]
            yield ExpansionOption(pool, zone, template, estimate(plane, template, pod).refusals, limit, declined)

    def event(self, pool: Pool, node: str) -> tuple[str, str]:
        return "TriggeredScaleUp", f"pod triggered scale-up: {pool.name}"
