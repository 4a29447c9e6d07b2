"""The checks that a kubelet makes of a pod that no scheduler has judged. They are the scheduler's own rules."""

from collections import Counter

import numpy as np

from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import SYSTEM_PRIORITIES
from podplan.model.requests import qos_class
from podplan.model.taints import MEMORY_PRESSURE, NO_EXECUTE, NO_SCHEDULE, Taint, first_match, untolerated
from podplan.scheduler.plugins import nodeaffinity, nodeports, noderesourcesfit
from podplan.scheduler.rules import Stage
from podplan.scheduler.scopes import Trial

Rejection = tuple[str, str]
"""The pod's status.reason, and the kubelet's words."""

_PRESSURES = ("MemoryPressure", "DiskPressure", "PIDPressure")


def _pressure(pod: Pod, node: Node) -> Rejection | None:
    pressures = [c.type for c in node.status.conditions if c.status == "True" and c.type in _PRESSURES]
    if not pressures or pod.priority >= min(SYSTEM_PRIORITIES.values()):
        return None
    if pressures == ["MemoryPressure"]:
        taint = Taint(key=MEMORY_PRESSURE, effect=NO_SCHEDULE)
        if qos_class(pod.spec) != "BestEffort" or first_match(pod.spec.tolerations, taint):
            return None
    return "Evicted", f"The node had condition: [{' '.join(pressures)}]. "


def _predicates(plane: ControlPlane, pod: Pod, node: Node) -> Rejection | None:
    subject = plane.scheduler.plan(pod).subject
    table = subject.table
    row, held = table.facts.rows[node.name], table.pods_on[node.name]
    # The table already holds this pod, and any others that the kubelet has not come to yet.
    unseen = (p for p in plane.store.pods_on(node.name) if p.status.phase == "Pending" and not p.status.started_at)
    moves = Counter({shape: -count for shape, count in Counter(held[p.key] for p in unseen).items()})
    trial = Trial(np.array([row]), [moves])
    for rule in noderesourcesfit.rules(subject):
        resource, capacity = rule.about, node.allocatable.get(rule.about)
        if (capacity is not None or "/" not in resource) and np.any(rule.refused(trial)):
            used = table.used(resource)[row] + sum(shape.usage.get(resource, 0) * n for shape, n in moves.items())
            figures = f"requested: {subject.shape.usage[resource]}, used: {used}, capacity: {capacity or 0}"
            return f"OutOf{resource}", f"Node didn't have enough resource: {resource}, {figures}"
    for name, plugin in (("NodeAffinity", nodeaffinity), ("NodePorts", nodeports)):
        for rule in plugin.rules(subject):
            if rule.stage is Stage.FILTER and rule.about is not None and np.any(rule.refused(trial)):
                return name, f"Predicate {name} failed: {rule.reason}"
    if untolerated(node.spec.taints, pod.spec.tolerations, (NO_EXECUTE,)):
        return "TaintToleration", "Predicate TaintToleration failed: node(s) had taints that the pod didn't tolerate"
    return None


def judge(plane: ControlPlane, pod: Pod, node: Node) -> Rejection | None:
    pressure = _pressure(pod, node) if node.status.conditions else None
    if pod.status.scheduled_at is None:
        return pressure or _predicates(plane, pod, node)
    if pressure:
        plane.warnings.add(
            "a kubelet under pressure may reject or evict a pod that tolerates the pressure; podplan lets it run",
            pod.key,
        )
    return None
