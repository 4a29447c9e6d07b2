"""Nodes and pods as the drawing takes them: a whole cluster, or only what has changed in one."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from msgspec import Struct

from podplan.analysis.faults import message_of
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import Change, ControlPlane
from podplan.cluster.store import Ref
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts
from podplan.scheduler.shapes import SCORED

_POOL_LABELS = (
    "podplan.dev/node-group",
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "node.kubernetes.io/instance-type",
)


class NodeView(Struct, frozen=True):
    name: str
    zone: str
    pool: str
    """What a large cluster's nodes are folded by, within their zone."""
    ready: bool
    cordoned: bool
    taints: list[str]
    labels: dict[str, str]
    allocatable: Amounts


class PodRow(NamedTuple):
    name: str
    node: str
    state: str
    """As `Pod.state`, but `NotReady` for one that runs and is not ready."""


class PodBatch(Struct, frozen=True):
    """Pods that are alike, so that what they share is written once."""

    namespace: str
    workload: str
    requests: Amounts
    message: str | None
    pods: list[PodRow]


class Frame(Struct, frozen=True):
    nodes: list[NodeView]
    batches: list[PodBatch]
    gone_nodes: list[str]
    gone_pods: list[str]


def _node_view(node: Node) -> NodeView:
    labels = node.labels
    role = "control plane" if "node-role.kubernetes.io/control-plane" in labels else ""
    pool = next(filter(None, map(labels.get, _POOL_LABELS)), role)
    taints = [str(taint) for taint in node.spec.taints]
    return NodeView(node.name, node.zone, pool, node.ready, node.spec.unschedulable, taints, labels, node.allocatable)


def _workload(plane: ControlPlane, pod: Pod) -> Ref:
    """An owner that has been deleted since may still be in the dump."""
    return workload_of(plane.store if plane.store.owner(pod) else plane.loaded, pod)


def _batches(plane: ControlPlane, pods: Iterable[Pod]) -> list[PodBatch]:
    batches: dict[Hashable, PodBatch] = {}
    shape_of = plane.scheduler.table.shapes.of
    for pod in pods:
        owner, shape, ready = pod.metadata.controller, shape_of(pod), pod.status.ready
        message = None if ready else message_of(pod)
        key = (owner.uid if owner and owner.kind != "Node" else pod.key, shape, message)
        batch = batches.get(key)
        if batch is None:
            requests = {name: size for name, size in shape.usage.items() if name not in SCORED.values()}
            batch = batches[key] = PodBatch(pod.namespace, str(_workload(plane, pod)), requests, message, [])
        state = pod.state
        # A finished pod's requests do not count, even while it is being deleted.
        state = pod.status.phase if pod.finished else "NotReady" if state == "Running" and not ready else state
        batch.pods.append(PodRow(pod.name, pod.node, state))
    return list(batches.values())


def whole(plane: ControlPlane) -> Frame:
    return Frame([_node_view(node) for node in plane.all(Node)], _batches(plane, plane.all(Pod)), [], [])


def _frame(plane: ControlPlane, swaps: Iterable[tuple[Object | None, Object | None]]) -> Frame:
    nodes: dict[str, Node | None] = {}
    pods: dict[str, Pod | None] = {}
    for old, new in swaps:
        either = new or old
        if isinstance(either, Pod):
            pods[either.key] = either if new else None
        elif isinstance(either, Node):
            nodes[either.key] = either if new else None
    return Frame(
        [_node_view(node) for node in nodes.values() if node],
        _batches(plane, filter(None, pods.values())),
        [name for name, node in nodes.items() if node is None],
        [key for key, pod in pods.items() if pod is None],
    )


def forward(plane: ControlPlane, changes: Iterable[Change]) -> Frame:
    """Takes a drawing from before these changes to after them."""
    return _frame(plane, ((change.old, change.new) for change in changes))


def backward(plane: ControlPlane, changes: list[Change]) -> Frame:
    """Takes a drawing from after these changes to before them."""
    return _frame(plane, ((change.new, change.old) for change in reversed(changes)))
