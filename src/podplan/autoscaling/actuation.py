"""The writes that follow from an autoscaler's decision: adding nodes, and tainting, draining and deleting them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby, islice

from msgspec.structs import replace

from podplan.apiserver import deletion, eviction, writes
from podplan.autoscaling import node_pools
from podplan.autoscaling.base import (
    ADDED_NODES,
    DRAINS,
    FAILED_DRAINS,
    REMOVED_NODES,
    REPLACEMENTS,
    NewNode,
)
from podplan.autoscaling.estimator import add_nodes
from podplan.autoscaling.registry import autoscaler_of_node
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.controllers.nodes import kubelet
from podplan.controllers.nodes.registration import free_names
from podplan.model.errors import ApiError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.taints import Taint


def add_new_nodes(plane: ControlPlane, nodes: Sequence[NewNode]) -> None:
    """Register the nodes, under names that no node has had before."""
    for (pool, template), alike in groupby(nodes):
        unused = (name for name in free_names(plane, template) if name not in ADDED_NODES(plane))
        names = list(islice(unused, len(list(alike))))
        add_nodes(plane, template, names)
        ADDED_NODES(plane).update(dict.fromkeys(names, pool))


def taints_without(node: Node, taint: Taint) -> tuple[Taint, ...]:
    return tuple(other for other in node.spec.taints if other.key != taint.key)


def without_drain_taint(plane: ControlPlane, node: Node) -> Node:
    """Return the node without the taint that an autoscaler set when it began to drain it."""
    if node.name not in DRAINS(plane):
        return node
    return replace(node, spec=replace(node.spec, taints=taints_without(node, DRAINS(plane)[node.name].removal.taint)))


def _has_passed(plane: ControlPlane, node: str, seconds: float | None) -> bool:
    """Return True if a node's drain has lasted so long. If it has not yet, set a timer for then."""
    if seconds is None:
        return False
    when = plane.after(seconds, DRAINS(plane)[node].starts_at)
    if when > plane.now:
        plane.workqueue.add_at(when, drain, node)
    return when <= plane.now


def _is_awaited(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if a drain must wait for the pod. A deleted pod on a dead node would never finish."""
    return not (pod.terminating and pod.node in kubelet.UNREACHABLE_SINCE(plane))


def drain(plane: ControlPlane, name: str) -> None:
    """Evict what may be evicted from a node that is being removed, and delete the node once its pods have gone."""
    for arrival in [arrival for arrival in REPLACEMENTS(plane) if arrival <= plane.now]:
        add_new_nodes(plane, REPLACEMENTS(plane).pop(arrival))
    if name not in DRAINS(plane) or not _has_passed(plane, name, 0):
        return
    removal, node = DRAINS(plane)[name].removal, plane.get(Node, "", name)
    if node is None:
        del DRAINS(plane)[name]
        return
    autoscaler = autoscaler_of_node(node)
    pods = [pod for pod in autoscaler.pods_to_drain(plane, node) if _is_awaited(plane, pod)]
    if not pods or _has_passed(plane, name, removal.force_seconds):
        plane.workqueue.cancel(drain, name)
        REMOVED_NODES(plane)[name] = DRAINS(plane).pop(name)
        _delete_node(plane, node, f"removed by {autoscaler.name}: {removal.cause}")
    elif any(pod.active for pod in pods) and _has_passed(plane, name, removal.give_up_seconds):
        del DRAINS(plane)[name]
        FAILED_DRAINS(plane)[name] = plane.now
        writes.set_taints(plane, node, taints_without(node, removal.taint))
        plane.record(node, autoscaler.name, "ScaleDownFailed", "failed to drain the node", warning=True)
    else:
        for pod in autoscaler.next_to_evict(plane, pods):
            if pod.active:
                with suppress(ApiError):  # a budget refuses, and the next scan tries again
                    eviction.evict(plane, pod, f"by {autoscaler.name}")


def _delete_node(plane: ControlPlane, node: Node, cause: str) -> None:
    """Delete a node with its NodeClaim and remaining pods. The autoscaler takes off its own finalizer."""
    claims = filter(None, [plane.store.owner(node, reference) for reference in node.metadata.owner_references])
    plane.remove(node, cause)
    for claim in claims:
        if claim.group_kind == node_pools.CLAIM_KIND:
            plane.remove(claim, cause)
    for pod in list(plane.store.pods_on(node.name)):
        deletion.delete(plane, pod, reason=WriteReason.NODE_GONE, grace=0)
