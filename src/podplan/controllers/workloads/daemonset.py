"""The DaemonSet controller: one pod on every node that its selector, affinity and tolerations allow."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import msgspec

from podplan.apiserver import writes
from podplan.cluster.owners import inferred
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import to_json
from podplan.cluster.status import update_status
from podplan.controllers.workloads import ownership, pod_control, revisions
from podplan.model import taints
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec
from podplan.model.taints import NO_EXECUTE, NO_SCHEDULE, Toleration
from podplan.model.workloads import REVISION_HASH, DaemonSet, DaemonSetStatus, scale_int_or_percent
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.matching import not_matching_affinity, required_node_affinity, with_untolerated_taint
from podplan.scheduler.cache.node_arrays import NodeArrays

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

_ALWAYS_TOLERATED = {
    taints.NOT_READY: NO_EXECUTE,
    taints.UNREACHABLE: NO_EXECUTE,
    taints.DISK_PRESSURE: NO_SCHEDULE,
    taints.MEMORY_PRESSURE: NO_SCHEDULE,
    taints.PID_PRESSURE: NO_SCHEDULE,
    taints.UNSCHEDULABLE: NO_SCHEDULE,
}


@lru_cache(maxsize=256)
def _tolerations(own: tuple[Toleration, ...], host_network: bool) -> tuple[Toleration, ...]:
    """The controller's toleration takes the place of the template's own for the same taint, time limit and all."""
    tolerated = _ALWAYS_TOLERATED | ({taints.NETWORK_UNAVAILABLE: NO_SCHEDULE} if host_network else {})
    added = [Toleration(key=key, operator="Exists", effect=effect) for key, effect in tolerated.items()]
    unlimited = [msgspec.structs.replace(toleration, toleration_seconds=None) for toleration in own]
    kept = [untimed if untimed in added else toleration for toleration, untimed in zip(own, unlimited, strict=True)]
    return (*kept, *(toleration for toleration in added if toleration not in kept))


def eligibility(nodes: NodeArrays, spec: PodSpec) -> tuple[Mask, Mask]:
    """The nodes that should get a pod, and those that may keep one."""
    tolerations = _tolerations(spec.tolerations, spec.host_network)
    chosen = ~not_matching_affinity(nodes, required_node_affinity(spec))
    if spec.node_name:
        chosen &= nodes.named([spec.node_name])
    return chosen & ~with_untolerated_taint(nodes, tolerations), chosen & ~with_untolerated_taint(
        nodes, tolerations, (NO_EXECUTE,)
    )


def node_of(pod: Pod) -> str:
    """Where the pod is, or is meant to be."""
    if pod.node or not (required := pod.spec.affinity.node_affinity.required):
        return pod.node
    fields = (field for term in required.node_selector_terms for field in term.match_fields)
    return next((field.values[0] for field in fields if field.operator == "In" and field.values), "")


def _create(plane: ControlPlane, owner: DaemonSet, mark: str, node: str) -> bool:
    template = owner.spec.template

    def for_any_node() -> Json:
        document = pod_control.pod_document(owner, template)
        document["metadata"].setdefault("labels", {}).update({REVISION_HASH: mark} if mark else {})
        tolerations = _tolerations(template.spec.tolerations, template.spec.host_network)
        document["spec"]["tolerations"] = [to_json(toleration) for toleration in tolerations]
        return document

    def admitted() -> Pod:
        document = msgspec.json.decode(pod_control.shared_pod(plane, owner, (template, mark), for_any_node).document)
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        affinity = document["spec"].setdefault("affinity", {}).setdefault("nodeAffinity", {})
        affinity[REQUIRED] = {"nodeSelectorTerms": [term]}
        pod = writes.decode(plane, document)
        assert isinstance(pod, Pod)
        return pod

    return pod_control.create_pod(plane, owner, sync, admitted) is not None


def _delete(plane: ControlPlane, owner: DaemonSet, pods: Iterable[Pod], reason: WriteReason) -> None:
    for pod in pods:
        if not pod.terminating:
            pod_control.delete_pod(plane, owner, pod, reason)


def _by_node(plane: ControlPlane, owner: DaemonSet) -> dict[str, list[Pod]]:
    groups: dict[str, list[Pod]] = {}
    for pod in plane.store.pods_of(owner).values():
        if pod.metadata.deletion_timestamp is None or not pod.finished:
            groups.setdefault(node_of(pod), []).append(pod)
    return groups


def _limits(owner: DaemonSet, nodes: int) -> tuple[int, int]:
    if owner.spec.update_strategy.type == "OnDelete":
        return 0, 0
    limits = owner.spec.update_strategy.rolling_update
    surge = scale_int_or_percent(limits.max_surge or 0, nodes, round_up=True)
    unavailable = scale_int_or_percent(
        1 if limits.max_unavailable is None else limits.max_unavailable, nodes, round_up=True
    )
    return surge, unavailable if surge or unavailable else 1


def sync(plane: ControlPlane, key: str) -> None:
    owner = plane.store.get_by_key(DaemonSet, key)
    if owner is None or owner.terminating:
        return
    plane.workqueue.add_when_idle(sync_status, key)
    pod_control.clear_failed_create(plane, owner)
    nodes, mark, version = plane.scheduler.nodes, revisions.current_hash(plane, owner), plane.version
    wanted, allowed = eligibility(nodes, owner.spec.template.spec)
    surge, unavailable = _limits(owner, int(wanted.sum()))
    surging_to = mark if surge or inferred(owner) else None  # a dump's second pod on a node shows a surge
    groups, refused = _by_node(plane, owner), False
    for node, wants, allows in zip(nodes, wanted.tolist(), allowed.tolist(), strict=True):
        pods = groups.pop(node.key, [])
        if not allows:
            _delete(plane, owner, pods, WriteReason.DAEMON_MISSCHEDULED)
        elif len(pods) > 1 or (pods and not pods[0].active):
            _delete(plane, owner, _redundant(plane, pods, surging_to), WriteReason.DAEMON_REDUNDANT)
        if wants and not refused and not (any(not pod.terminating for pod in pods) if surge else pods):
            refused = not _create(plane, owner, mark, node.key)
    _delete(plane, owner, (pod for pods in groups.values() for pod in pods if not pod.node), WriteReason.NODE_GONE)
    outdated = any(pod.metadata.labels.get(REVISION_HASH, "") != mark for pod in plane.store.pods_of(owner).values())
    if outdated and plane.version == version and not refused:
        if surge:
            _update_by_surge(plane, owner, mark, {node.key for node in nodes.where(wanted)}, surge)
        elif unavailable:
            _update_in_place(plane, owner, mark, unavailable)


def _redundant(plane: ControlPlane, pods: list[Pod], surging_to: str | None) -> list[Pod]:
    """A node keeps its oldest pod and, while a rollout surges, one old and one new."""
    kept: dict[bool, Pod] = {}
    for pod in sorted(
        (pod for pod in pods if pod.active), key=lambda pod: (not pod.node, ownership.created_at(plane, pod))
    ):
        kept.setdefault(pod.labels.get(REVISION_HASH, "") == surging_to, pod)
    return [pod for pod in pods if pod not in kept.values()]


def _available(plane: ControlPlane, owner: DaemonSet, pod: Pod | None) -> bool:
    return pod is not None and ownership.available(plane, owner, pod, sync, owner.key)


def _old_and_new(plane: ControlPlane, owner: DaemonSet, mark: str) -> Iterator[tuple[str, Pod | None, Pod | None]]:
    for node, pods in _by_node(plane, owner).items():
        by_newness = {pod.metadata.labels.get(REVISION_HASH, "") == mark: pod for pod in pods if pod.active}
        yield node, by_newness.get(False), by_newness.get(True)


def _update_in_place(plane: ControlPlane, owner: DaemonSet, mark: str, unavailable: int) -> None:
    """Old pods that serve nobody go at once; the others while few enough nodes lack an available pod."""
    broken: list[Pod] = []
    serving: list[Pod] = []
    for _, old, new in _old_and_new(plane, owner, mark):
        available = _available(plane, owner, new or old)
        unavailable -= not available
        if old and not new:
            (serving if available else broken).append(old)
    _delete(plane, owner, broken + serving[: max(unavailable, 0)], WriteReason.ROLLOUT)


def _update_by_surge(plane: ControlPlane, owner: DaemonSet, mark: str, wanted: set[str], surge: int) -> None:
    """An old pod stays until the new one beside it is available or, where none may follow it, until it is spare."""
    done: list[Pod] = []
    last_of_their_nodes: list[Pod] = []
    broken: list[str] = []
    serving: list[str] = []
    spare = -len(wanted)
    for node, old, new in _old_and_new(plane, owner, mark):
        available = _available(plane, owner, old or new)
        spare += available
        if old is None:
            continue
        if new and old.status.ready and not _available(plane, owner, new):
            surge -= 1
        elif new:
            done.append(old)
        elif node in wanted:
            (serving if available else broken).append(node)
        else:
            (last_of_their_nodes if available else done).append(old)
    _delete(plane, owner, done + last_of_their_nodes[: max(spare, 0)], WriteReason.ROLLOUT)
    for node in broken + serving[: max(surge, 0)]:
        if not _create(plane, owner, mark, node):
            break


def sync_status(plane: ControlPlane, key: str) -> None:
    owner = plane.store.get_by_key(DaemonSet, key)
    if owner is None or owner.terminating:
        return
    nodes, mark = plane.scheduler.nodes, revisions.current_hash(plane, owner)
    wanted, _ = eligibility(nodes, owner.spec.template.spec)
    living = {node: [pod for pod in pods if pod.active] for node, pods in _by_node(plane, owner).items()}
    first = {nodes.rows[node]: pods[0] for node, pods in living.items() if pods and node in nodes.rows}
    placed = [pod for row, pod in first.items() if wanted[row]]
    available = sum(_available(plane, owner, pod) for pod in placed)
    status = DaemonSetStatus(
        observed_generation=owner.metadata.generation,
        desired_number_scheduled=int(wanted.sum()),
        current_number_scheduled=len(placed),
        updated_number_scheduled=sum(pod.labels.get(REVISION_HASH, "") == mark for pod in placed),
        number_misscheduled=len(first) - len(placed),
        number_ready=sum(pod.status.ready for pod in placed),
        number_available=available,
        number_unavailable=int(wanted.sum()) - available,
    )
    update_status(plane, owner, status)
    revisions.prune(plane, owner)
