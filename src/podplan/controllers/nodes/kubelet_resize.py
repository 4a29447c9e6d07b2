"""The kubelet's part in resizing a pod in place: it allocates the new requests if its node has room for them."""

from collections import Counter

from msgspec.structs import replace

from podplan.apiserver import writes
from podplan.apiserver.resize import report_resources
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.rendering import render, timestamp
from podplan.model.nodes import Node
from podplan.model.paths import every
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts
from podplan.model.requests import requests_of

PENDING = ControllerState[str, tuple[tuple[str, int], ...]]("pods whose resize is not yet allocated")
"""By the pod's key, the requests that it still holds."""

_PENDING_CONDITION = "PodResizePending"


def _allocated(plane: ControlPlane, pod: Pod) -> Amounts:
    if pod.key in PENDING(plane):
        return dict(PENDING(plane)[pod.key])
    return requests_of(pod.spec, resized=pod.status.resized)


def observe(plane: ControlPlane, old: Pod, new: Pod) -> None:
    """Note a running pod whose containers' resources have changed."""
    before, after = ([each.resources for each in pod.spec.containers + pod.spec.sidecars] for pod in (old, new))
    if before != after and new.status.phase == "Running" and old.uid == new.uid:
        PENDING(plane)[new.key] = tuple(_allocated(plane, old).items())


def _obstacle(plane: ControlPlane, pod: Pod, node: Node) -> tuple[str, str] | None:
    """Return the reason and message of the PodResizePending condition, or None if the new requests fit."""
    wanted, used = requests_of(pod.spec), Counter[str]()
    for other in plane.store.pods_on(node.name):
        if other.key != pod.key and not other.finished:
            used.update(_allocated(plane, other))
    sizes = [(name, wanted.get(name, 0), node.allocatable.get(name, 0)) for name in ("memory", "cpu")]
    for name, size, capacity in sizes:
        if size > capacity:
            return "Infeasible", f"Node didn't have enough capacity: {name}, requested: {size}, capacity: {capacity}"
    for name, size, capacity in sizes:
        if size and size + used[name] > capacity:
            figures = f"requested: {size}, used: {used[name]}, capacity: {capacity}"
            return "Deferred", f"Node didn't have enough resource: {name}, {figures}"
    return None


def allocate(plane: ControlPlane, pod: Pod, node: Node) -> Pod:
    """Carry out a pod's pending resize, or report in its status why that cannot be done."""
    document, obstacle = render(plane, pod), _obstacle(plane, pod, node)
    conditions = every(document, ".status.conditions[*]")
    others = [condition for condition in conditions if condition.get("type") != _PENDING_CONDITION]
    if obstacle is None:
        del PENDING(plane)[pod.key]
        report_resources(document, overwrite=True)
    else:
        reason, message = obstacle
        pending = {"type": _PENDING_CONDITION, "status": "True", "reason": reason, "message": message}
        if any(pending.items() <= condition.items() for condition in conditions):
            return pod
        others.append(pending | {"lastTransitionTime": timestamp(plane.now)})
        plane.record(pod, "kubelet", f"Resize{reason}", message, warning=True)
        plane.warnings.add(f"a resize is {reason}, since its node has no room for it", pod.key)
    document["status"]["conditions"] = others
    reported = writes.decode(plane, document)
    assert isinstance(reported, Pod)
    return plane.write(replace(reported, status=replace(pod.status, resized=reported.status.resized)))
