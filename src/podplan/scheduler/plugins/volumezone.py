"""VolumeZone: a node must be in the zone and region that a bound volume's labels name."""

from collections.abc import Iterator

from podplan.model.nodes import BETA_REGION, BETA_ZONE, REGION, ZONE
from podplan.model.selectors import Requirement
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.matching import matching_requirement
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, label_column
from podplan.scheduler.filters import Filter, StaticFilter, reject_pod
from podplan.scheduler.framework import PluginContext, PodField, Reads, SchedulerPlugin

_GA_KEY = {BETA_ZONE: ZONE, BETA_REGION: REGION, ZONE: ZONE, REGION: REGION}


def _outside(nodes: NodeArrays, key: str, values: tuple[str, ...]) -> Mask:
    """Return the nodes in another zone or region. A node with none of the four labels is never outside."""
    inside = matching_requirement(nodes, Requirement(key=key, operator="In", values=values))
    inside_by_ga_key = matching_requirement(nodes, Requirement(key=_GA_KEY[key], operator="In", values=values))
    inside = inside | (inside_by_ga_key & ~label_column(nodes, key).present)
    outside = nodes.full(False)
    for any_key in _GA_KEY:
        outside |= label_column(nodes, any_key).present
    outside &= ~inside
    return outside


class VolumeZone(SchedulerPlugin):
    name = "VolumeZone"
    reads = Reads(PodField.TEMPLATE, NodeField.LABELS, (PersistentVolumeClaim, PersistentVolume))
    cause_if_running = "a changed label: the node was relabelled after the pod was placed"

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        pod, view, nodes = context.pod, context.view, context.nodes
        for name in pod.spec.named_claims:
            claim = view.get(PersistentVolumeClaim, pod.namespace, name)
            if claim is None or not claim.spec.volume_name:
                continue
            volume = view.get(PersistentVolume, "", claim.spec.volume_name)
            if volume:
                for key in _GA_KEY:
                    values = tuple(value.strip() for value in volume.labels.get(key, "").split("__"))
                    if all(values):
                        explanation = f"the volume of claim {name} is in {key}={' or '.join(values)}"
                        rejected = _outside(nodes, key, values)
                        yield StaticFilter("node(s) had no available volume zone", rejected, explanation)
            elif not view.unknown(PersistentVolume):
                explanation = f"claim {name} is bound to volume {claim.spec.volume_name}, which does not exist"
                yield reject_pod(nodes, f'persistentvolume "{claim.spec.volume_name}" not found', explanation)
