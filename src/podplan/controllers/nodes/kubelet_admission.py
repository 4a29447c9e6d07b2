"""The kubelet's admission of a pod that bypassed the scheduler. As upstream, it uses the scheduler's filters."""

from collections import Counter

import numpy as np

from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import OS, Node
from podplan.model.pods import Pod
from podplan.model.policies import SYSTEM_PRIORITIES
from podplan.model.requests import qos_class
from podplan.model.taints import MEMORY_PRESSURE, NO_EXECUTE, NO_SCHEDULE, Taint, first_match, untolerated
from podplan.scheduler.cache.scopes import NodeOverlay
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import ResourceFilter, Stage
from podplan.scheduler.framework import PluginContext
from podplan.scheduler.plugins.nodeaffinity import NodeAffinityPlugin
from podplan.scheduler.plugins.nodeports import NodePorts
from podplan.scheduler.plugins.noderesourcesfit import NodeResourcesFit

AdmitFailure = tuple[str, str]
"""The pod's status.reason, and the kubelet's words."""

_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")


def _pressure(pod: Pod, node: Node) -> AdmitFailure | None:
    """Return the eviction manager's rejection of a pod on a node under pressure, if any."""
    pressures = [c.type for c in node.status.conditions if c.status == "True" and c.type in _PRESSURES]
    if not pressures or pod.priority >= min(SYSTEM_PRIORITIES.values()):
        return None
    if pressures == ["MemoryPressure"]:
        taint = Taint(key=MEMORY_PRESSURE, effect=NO_SCHEDULE)
        if qos_class(pod.spec) != "BestEffort" or first_match(pod.spec.tolerations, taint):
            return None
    return "Evicted", f"The node had condition: [{' '.join(pressures)}]. "


def _predicates(plane: ControlPlane, pod: Pod, node: Node) -> AdmitFailure | None:
    """Return the rejection for resources, node affinity, host ports or NoExecute taints, if any."""
    scheduler = plane.scheduler
    context = PluginContext(scheduler.shape(pod), scheduler.nodes, plane, plane.scheduler.devices)
    # The scheduler's cache already holds this pod, and any others that the kubelet has not come to yet.
    not_admitted: Counter[PodShape] = Counter()
    for other in plane.store.pods_on(node.name):
        if other.status.phase == "Pending" and not other.status.started_at:
            not_admitted[scheduler.shape(other)] -= 1
    scope = NodeOverlay(scheduler.scope, {scheduler.nodes.rows[node.name]: not_admitted})
    for fit in NodeResourcesFit().filters(context):
        if not isinstance(fit, ResourceFilter):  # a class may back the resource
            continue
        resource, capacity = fit.resource, node.allocatable.get(fit.resource)
        # A kubelet ignores an extended resource that its node does not advertise.
        if (capacity is not None or "/" not in resource) and np.any(fit.evaluate(scope)):
            figures = f"requested: {fit.requested}, used: {scope.used(resource)[0]}, capacity: {capacity or 0}"
            return f"OutOf{resource}", f"Node didn't have enough resource: {resource}, {figures}"
    for plugin in (NodeAffinityPlugin(), NodePorts()):
        for one in plugin.filters(context):
            if one.stage is Stage.FILTER and np.any(one.evaluate(scope)):
                return plugin.name, f"Predicate {plugin.name} failed: {one.reason}"
    if untolerated(node.spec.taints, pod.spec.tolerations, (NO_EXECUTE,)):
        return "TaintToleration", "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate"
    return None


def admit(plane: ControlPlane, pod: Pod, node: Node) -> AdmitFailure | None:
    """Return why the kubelet rejects a pod, or None. One that the scheduler placed can fail only on its OS."""
    if pod.spec.os and node.labels.get(OS, pod.spec.os.name) != pod.spec.os.name:
        return "PodOSNotSupported", "Failed to admit pod as the OS field doesn't match node OS"
    pressure = _pressure(pod, node) if node.status.conditions else None
    if pod.status.scheduled_at is None:
        return pressure or _predicates(plane, pod, node)
    if pressure:
        plane.warnings.add(
            "a kubelet under pressure may reject or evict a pod that tolerates the pressure; podplan lets it run",
            pod.key,
        )
    return None
