"""Frames: the nodes and pods that a page draws. A frame holds a whole cluster, or only what has changed in one."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import NamedTuple, get_args

from msgspec import Struct

from podplan.analysis.faults import message_of
from podplan.analysis.timeline import WorkloadFinder
from podplan.autoscaling.pools import Pool, pool_of, pools_of, price_of
from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.gangs.rules import gang_of
from podplan.controllers.nodes.lifecycle import CONDITION_TAINTS
from podplan.model.base import Object
from podplan.model.devices import DeviceTaintRule, ResourceClaim, ResourceSlice
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts
from podplan.model.workloads import Deployment, ReplicaSet, ReplicationController, StatefulSet
from podplan.report.html.devices import ClaimView, SliceView, TaintRuleView, claim_view, slice_view, taint_rule_view

_HasReplicas = Deployment | StatefulSet | ReplicaSet | ReplicationController

_CLASSES: tuple[type[Object], ...] = (Node, Pod, ResourceSlice, DeviceTaintRule, ResourceClaim, *get_args(_HasReplicas))
KINDS = tuple(kind.KIND for kind in _CLASSES)
"""The kinds that frames are made from."""


class NodeView(Struct, frozen=True):
    """What a page shows of a node."""

    name: str
    zone: str
    pool: str
    price: float | None
    """By the hour, if it is known."""
    new: bool
    """True if the dump does not have it."""
    ready: bool
    conditions: list[str]
    """The problems that it reports, such as `DiskPressure`."""
    cordoned: bool
    taints: list[str]
    labels: dict[str, str]
    allocatable: Amounts


class PodRow(NamedTuple):
    """What sets a pod apart from the others of its batch."""

    name: str
    node: str
    state: str
    """As `Pod.state`, but `NotReady` for one that runs and is not ready."""


class GangView(Struct, frozen=True):
    """The group with which a pod starts, and how many of its pods must fit before any does."""

    name: str
    minimum: int


class PodBatch(Struct, frozen=True):
    """Pods with the same workload, requests, message and gang, so that those are written once."""

    namespace: str
    workload: str
    requests: Amounts
    message: str | None
    gang: GangView | None
    pods: list[PodRow]


class Frame(Struct, frozen=True):
    """The nodes and pods to add or replace in a drawing, and those to remove."""

    nodes: list[NodeView]
    batches: list[PodBatch]
    gone_nodes: list[str]
    gone_pods: list[str]
    wanted: list[tuple[str, str, int | None]]
    """Namespace, workload and replicas, of the workloads that name a count. None for one that is gone."""
    slices: list[tuple[str, SliceView | None]]
    taint_rules: list[tuple[str, TaintRuleView | None]]
    claims: list[tuple[str, ClaimView | None]]
    """Each with its key. None stands for one that is gone, or holds no device."""


def _drawn_objects(plane: ControlPlane) -> Iterable[Object]:
    return chain.from_iterable(plane.store.list_kind(kind) for kind in KINDS)


def _node_view(plane: ControlPlane, pools: Sequence[Pool], node: Node) -> NodeView:
    pool = pool_of(pools, node)
    reported = (each.type for each in node.status.conditions if each.status == "True")
    return NodeView(
        name=node.name,
        zone=node.zone,
        pool=pool.name if pool else "",
        price=price_of(plane, pool, node.labels),
        new=plane.loaded.get(Node, "", node.name) is None,
        ready=node.ready,
        conditions=[condition for condition in reported if condition in CONDITION_TAINTS],
        cordoned=node.spec.unschedulable,
        taints=[str(taint) for taint in node.spec.taints],
        labels=node.labels,
        allocatable=node.allocatable,
    )


def _pod_row(pod: Pod) -> PodRow:
    if pod.finished:  # even while it is being deleted, its requests do not count
        return PodRow(pod.name, pod.node, pod.status.phase)
    state = pod.state
    return PodRow(pod.name, pod.node, "NotReady" if state == "Running" and not pod.status.ready else state)


class FrameBuilder:
    """Makes frames from a control plane's objects or from its log."""

    def __init__(self, plane: ControlPlane, changes: Sequence[WatchEvent] = ()) -> None:
        """`changes` is searched for the owners and slices that have been deleted."""
        self._plane, self._changes = plane, changes
        self._workloads = WorkloadFinder(plane, changes)

    def whole(self) -> Frame:
        """Return a frame of the whole cluster."""
        return self._frame((None, obj) for obj in _drawn_objects(self._plane))

    def forward(self, changes: Iterable[WatchEvent]) -> Frame:
        """Return the frame that takes a drawing from before these changes to after them."""
        return self._frame((change.old, change.new) for change in changes)

    def backward(self, changes: Sequence[WatchEvent]) -> Frame:
        """Return the frame that undoes these changes."""
        return self._frame((change.new, change.old) for change in reversed(changes))

    def since(self, other: ControlPlane) -> Frame:
        """Return the frame that takes a drawing of another plane to this one. It is small if one is a fork."""
        theirs, ours = ({(obj.KIND, obj.key): obj for obj in _drawn_objects(plane)} for plane in (other, self._plane))
        pairs = ((theirs.get(key), ours.get(key)) for key in theirs | ours)
        return self._frame((old, new) for old, new in pairs if old is not new and old != new)

    def _frame(self, pairs: Iterable[tuple[Object | None, Object | None]]) -> Frame:
        """Return the frame for pairs of an old and a new object. The last pair for an object wins."""
        nodes: dict[str, Node | None] = {}
        pods: dict[str, Pod | None] = {}
        wanted: dict[Ref, int | None] = {}
        slices: dict[str, SliceView | None] = {}
        rules: dict[str, DeviceTaintRule | None] = {}
        claims: dict[str, ClaimView | None] = {}
        for old, new in pairs:
            either = new or old
            if isinstance(either, Pod):
                pods[either.key] = either if new else None
            elif isinstance(either, Node):
                nodes[either.key] = either if new else None
            elif isinstance(either, ResourceSlice):
                slices[either.key] = slice_view(either) if new else None
            elif isinstance(either, DeviceTaintRule):
                rules[either.key] = either if new else None
            elif isinstance(either, ResourceClaim):
                claims[either.key] = claim_view(either) if new else None
            elif isinstance(either, _HasReplicas) and either.metadata.controller is None:
                wanted[ref_of(either)] = either.spec.replicas if new else None
        if slices and not self._changes:  # a rule that was drawn earlier may select the new devices
            rules |= {rule.key: rule for rule in self._plane.all(DeviceTaintRule)}
        pools = pools_of(self._plane) if nodes else []
        return Frame(
            [_node_view(self._plane, pools, node) for node in nodes.values() if node],
            self._batches(filter(None, pods.values())),
            [name for name, node in nodes.items() if node is None],
            [key for key, pod in pods.items() if pod is None],
            [(ref.namespace, str(ref), replicas) for ref, replicas in wanted.items()],
            list(slices.items()),
            [(key, self._taint_rule_view(rule) if rule else None) for key, rule in rules.items()],
            list(claims.items()),
        )

    def _taint_rule_view(self, rule: DeviceTaintRule) -> TaintRuleView:
        earlier = (change.old for change in self._changes if isinstance(change.old, ResourceSlice))
        return taint_rule_view(self._plane, rule, chain(self._plane.all(ResourceSlice), earlier))

    def _batches(self, pods: Iterable[Pod]) -> list[PodBatch]:
        batches: dict[Hashable, PodBatch] = {}
        shape_of = self._plane.scheduler.shape
        for pod in pods:
            workload, shape = self._workloads.of(pod), shape_of(pod)
            message = None if pod.status.ready else message_of(pod)
            found = gang_of(self._plane, pod)
            gang = GangView(str(found.key), found.minimum) if found else None
            key = workload, shape, message, gang
            batch = batches.get(key)
            if batch is None:
                requests = shape.requests | {"pods": 1}
                batch = batches[key] = PodBatch(pod.namespace, workload, requests, message, gang, [])
            batch.pods.append(_pod_row(pod))
        return list(batches.values())
