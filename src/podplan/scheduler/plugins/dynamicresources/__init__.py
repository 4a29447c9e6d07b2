"""DynamicResources: a node must reach the devices of the pod's allocated claims, and have devices for the others.

The work is in this package's modules, which are imported only for a pod that has claims.
"""

from collections.abc import Iterable

from podplan.model.base import Object
from podplan.model.devices import ResourceClaim
from podplan.model.pods import Pod
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.devices import DEVICE_KINDS
from podplan.scheduler.cache.node_arrays import NodeField
from podplan.scheduler.filters import Filter
from podplan.scheduler.framework import PluginContext, PodField, PostFilterStatus, Reads, SchedulerPlugin
from podplan.scheduler.scorers import Scorer


class DynamicResources(SchedulerPlugin):
    name = "DynamicResources"
    reads = Reads(PodField.TEMPLATE, NodeField.LABELS | NodeField.ALLOCATABLE, kinds=DEVICE_KINDS)
    default_weight = 2

    def filters(self, context: PluginContext) -> Iterable[Filter]:
        if not context.pod.device_claims:
            return ()
        from podplan.scheduler.plugins.dynamicresources import filtering

        return filtering.filters(context)

    def scorer(self, context: PluginContext) -> Scorer | None:
        if not context.pod.device_claims or not context.view.behaviours.devices_scored:
            return None
        from podplan.scheduler.plugins.dynamicresources import filtering

        return filtering.scorer(context)

    def post_filter(self, context: PluginContext, pod: Pod, rows: Ints) -> PostFilterStatus | None:
        if not context.pod.device_claims:
            return None
        from podplan.scheduler.plugins.dynamicresources import reserving

        return reserving.post_filter(context, pod, rows)

    def reserve(self, context: PluginContext, pod: Pod, row: int) -> Iterable[ResourceClaim]:
        if not context.pod.device_claims:
            return ()
        from podplan.scheduler.plugins.dynamicresources import reserving

        return reserving.reserve(context, pod, row)

    def unreserve(self, context: PluginContext, pod: Pod) -> Iterable[ResourceClaim]:
        return [claim.without_pod(pod.key) for claim in context.devices.reserved_for(pod.key)]

    def is_affected_by(self, old: Object | None, new: Object | None) -> bool:
        """A pod's own claim is part of its shape, so it matters to others only when it gives its devices back."""
        claim = new or old
        if not isinstance(claim, ResourceClaim) or not claim.owner_key:
            return True
        was_allocated = isinstance(old, ResourceClaim) and old.status.allocation is not None
        return was_allocated and (new is None or claim.status.allocation is None)
