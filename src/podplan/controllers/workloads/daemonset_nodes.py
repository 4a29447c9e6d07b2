"""The state of each node for each DaemonSet: whether it should run a pod, and what it runs.

Only the nodes that have changed are classified again. Nodes are grouped by their state, so that a sync finds those
that need work, and a status counts them, without visiting the rest.
"""

from collections.abc import Collection, Hashable
from enum import IntEnum
from typing import NamedTuple

from podplan.cluster.owners import inferred
from podplan.cluster.plane import ControllerIndex, ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.workqueue import Sync
from podplan.controllers.workloads import ownership, revisions
from podplan.model.pods import Pod
from podplan.model.workloads import DaemonSet
from podplan.scheduler.arrays import Mask


class Health(IntEnum):
    """How far a pod has come. ABSENT stands for no active pod."""

    ABSENT = 0
    UNREADY = 1
    READY = 2
    AVAILABLE = 3


class DaemonNodeState(NamedTuple):
    """All that a DaemonSet's sync, rollout and status need to know of a node."""

    should_run: bool
    needs_pod: bool
    deletion: WriteReason | None
    """Why some of its pods must be deleted, if any must."""
    has_pods: bool
    """Whether it has any pod, a terminating one included."""
    old: Health
    new: Health
    counted: Health
    """The health of the pod that the status counts: the first active one, on a node that exists."""
    updated: bool
    """Whether that pod has the current template."""


class Target(NamedTuple):
    """What a DaemonSet's spec asks for in the present cluster."""

    owner: DaemonSet
    pod_hash: str
    should_run: Mask
    may_stay: Mask
    desired: int
    max_surge: int
    max_unavailable: int


_CLASSIFIED_FOR = ControllerState[str, Hashable]("what daemon nodes were classified for")
_POD_KEYS = ControllerIndex[str, str, tuple[str, ...]]("daemon pods by UID and node")
_STALE = ControllerIndex[str, str, None]("nodes to classify again, by UID")
_STATES = ControllerIndex[str, str, DaemonNodeState]("node states by UID and node")
_NODES = ControllerIndex[tuple[str, DaemonNodeState], str, None]("nodes by UID and state")


def node_of(pod: Pod) -> str:
    """Return the node that a DaemonSet's pod is bound to or meant for, as upstream's `GetTargetNodeName` does."""
    if pod.node or not (required := pod.spec.affinity.node_affinity.required):
        return pod.node
    fields = (field for term in required.node_selector_terms for field in term.match_fields)
    return next((field.values[0] for field in fields if field.operator == "In" and field.values), "")


def pods_on(plane: ControlPlane, owner: DaemonSet, node: str) -> list[Pod]:
    """Return the owner's pods for a node, but for those that have finished and are being deleted."""
    owned = plane.store.pods_of(owner)
    pods = (owned[key] for key in _POD_KEYS(plane)[owner.metadata.uid].get(node, ()))
    return [pod for pod in pods if not (pod.terminating and pod.finished)]


def surplus(plane: ControlPlane, target: Target, node: str, pods: list[Pod]) -> tuple[list[Pod], WriteReason]:
    """Return those of a node's pods that must be deleted, and why.

    An eligible node keeps its oldest active pod or, while a rollout surges, one old and one new.
    """
    row, pods = plane.scheduler.nodes.rows.get(node), [pod for pod in pods if not pod.terminating]
    if row is None:
        return [pod for pod in pods if not pod.node], WriteReason.NODE_GONE
    if not target.may_stay[row]:
        return pods, WriteReason.DAEMON_MISSCHEDULED
    surging = target.max_surge > 0 or inferred(target.owner)  # a dump's second pod on a node shows a surge
    kept: dict[bool, Pod] = {}
    for pod in sorted(pods, key=lambda pod: (not pod.node, ownership.created_at(plane, pod))):
        if pod.active:
            kept.setdefault(surging and revisions.hash_of(pod) == target.pod_hash, pod)
    return [pod for pod in pods if pod not in kept.values()], WriteReason.DAEMON_REDUNDANT


def _classify(plane: ControlPlane, target: Target, node: str, sync: Sync) -> DaemonNodeState:
    owner, row = target.owner, plane.scheduler.nodes.rows.get(node)
    pods = pods_on(plane, owner, node)
    healths: dict[bool, Health] = {}  # by whether the pod is new
    for pod in pods:
        if pod.active:
            health = Health.READY if pod.status.ready else Health.UNREADY
            if ownership.available(plane, owner, pod, sync, owner.key):
                health = Health.AVAILABLE
            healths.setdefault(revisions.hash_of(pod) == target.pod_hash, health)
    updated = next(iter(healths), False)
    counted = healths[updated] if healths and row is not None else Health.ABSENT
    old, new = healths.get(False, Health.ABSENT), healths.get(True, Health.ABSENT)
    should_run = row is not None and bool(target.should_run[row])
    # Only with a surge may a new pod start beside a terminating one.
    vacant = all(pod.terminating for pod in pods) if target.max_surge else not pods
    to_delete, reason = surplus(plane, target, node, pods)
    deletion = reason if to_delete else None
    return DaemonNodeState(should_run, should_run and vacant, deletion, bool(pods), old, new, counted, updated)


def _groups(plane: ControlPlane, owner_uid: str) -> dict[DaemonNodeState, Collection[str]]:
    nodes = _NODES(plane)
    return {state: nodes[uid, state] for uid, state in nodes if uid == owner_uid}


def by_state(plane: ControlPlane, target: Target, sync: Sync) -> dict[DaemonNodeState, Collection[str]]:
    """Return the names of the nodes in each state. `sync` is queued for when a ready pod becomes available."""
    owner, uid = target.owner, target.owner.uid
    inputs = owner.metadata.generation, target.pod_hash, target.max_surge > 0, inferred(owner)
    if _CLASSIFIED_FOR(plane).get(uid) != inputs:
        forget(plane, uid)
        _CLASSIFIED_FOR(plane)[uid] = inputs
        _STALE(plane).writable(uid).update(dict.fromkeys(plane.scheduler.nodes.rows))
        for pod in plane.store.pods_of(owner).values():
            on_pod(plane, None, pod)
    stale, states, nodes = _STALE(plane).pop_group(uid), _STATES(plane), _NODES(plane)
    waiting = [names for state, names in _groups(plane, uid).items() if Health.READY in (state.old, state.new)]
    for node in [*stale, *(name for names in waiting for name in names)]:  # time alone makes a ready pod available
        before, after = states[uid].get(node), _classify(plane, target, node, sync)
        if before and before != after:
            nodes.discard((uid, before), node)
            states.discard(uid, node)
        if before != after and (after.should_run or after.has_pods):
            nodes.writable((uid, after))[node] = None
            states.writable(uid)[node] = after
    return _groups(plane, uid)


def mark_stale(plane: ControlPlane, uid: str, node: str) -> None:
    """Have a node classified again for the DaemonSet with this UID."""
    _STALE(plane).writable(uid)[node] = None


def forget(plane: ControlPlane, uid: str) -> None:
    """Drop all that is kept for the DaemonSet with this UID."""
    _CLASSIFIED_FOR(plane).pop(uid, None)
    for state in _groups(plane, uid):
        _NODES(plane).pop_group((uid, state))
    for index in (_POD_KEYS, _STALE, _STATES):
        index(plane).pop_group(uid)


def _slot(plane: ControlPlane, pod: Pod | None) -> tuple[str, str, str] | None:
    """Return a pod's controller's UID, its node and its key, if the controller is a DaemonSet that is kept here."""
    owner = pod.metadata.controller if pod else None
    if pod and owner and owner.uid in _CLASSIFIED_FOR(plane):
        return owner.uid, node_of(pod), pod.key
    return None


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    """Keep a pod's key under its DaemonSet and node, and mark the node stale."""
    before, after = _slot(plane, old), _slot(plane, new)
    for uid, node, key in filter(None, (before, after)):
        mark_stale(plane, uid, node)
        if before != after:
            index = _POD_KEYS(plane)
            keys = tuple(other for other in index[uid].get(node, ()) if other != key)
            if (uid, node, key) == after:
                keys += (key,)
            index.writable(uid)[node] = keys
            if not keys:
                index.discard(uid, node)
