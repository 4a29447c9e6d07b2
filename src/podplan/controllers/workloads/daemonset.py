"""The DaemonSet controller: one pod on every node that its selector, affinity and tolerations allow."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import chain, islice

import msgspec

from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.cluster.rendering import to_json
from podplan.cluster.status import update_status
from podplan.controllers.workloads import daemonset_nodes, pod_control, revisions
from podplan.controllers.workloads.daemonset_nodes import DaemonNodeState, Health, Target
from podplan.model import taints
from podplan.model.documents import Json
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.podspec import REQUIRED, PodSpec
from podplan.model.taints import NO_EXECUTE, NO_SCHEDULE, Toleration
from podplan.model.workloads import REVISION_HASH, DaemonSet, DaemonSetStatus, scale_int_or_percent
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cache.matching import not_matching_affinity, required_node_affinity, with_untolerated_taint
from podplan.scheduler.cache.node_arrays import NodeArrays

_UNAVAILABLE = (Health.UNREADY, Health.READY)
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
    """Return a template's tolerations with the controller's own, which replace any for the same taint."""
    tolerated = _ALWAYS_TOLERATED | ({taints.NETWORK_UNAVAILABLE: NO_SCHEDULE} if host_network else {})
    added = [Toleration(key=key, operator="Exists", effect=effect) for key, effect in tolerated.items()]
    unlimited = [msgspec.structs.replace(toleration, toleration_seconds=None) for toleration in own]
    kept = [untimed if untimed in added else toleration for toleration, untimed in zip(own, unlimited, strict=True)]
    return (*kept, *(toleration for toleration in added if toleration not in kept))


def eligibility(nodes: NodeArrays, spec: PodSpec) -> tuple[Mask, Mask]:
    """Return the nodes that should get a pod and those that may keep one, as in `NodeShouldRunDaemonPod`."""
    tolerations = _tolerations(spec.tolerations, spec.host_network)
    matching = ~not_matching_affinity(nodes, required_node_affinity(spec))
    if spec.node_name:
        matching &= nodes.named([spec.node_name])
    should_run = matching & ~with_untolerated_taint(nodes, tolerations)
    return should_run, matching & ~with_untolerated_taint(nodes, tolerations, (NO_EXECUTE,))


def is_affected_by_taints(spec: PodSpec, old: Node, new: Node) -> bool:
    """Return True if a change of a node's taints may change its `eligibility`."""
    tolerations = _tolerations(spec.tolerations, spec.host_network)
    before, after = (taints.untolerated(node.spec.taints, tolerations, taints.HARD_EFFECTS) for node in (old, new))
    return before != after


def _create(plane: ControlPlane, owner: DaemonSet, pod_hash: str, node: str) -> bool:
    """Create a pod whose node affinity names one node. Return True if that succeeded."""
    template = owner.spec.template

    def for_any_node() -> Json:
        document = pod_control.pod_document(owner, template)
        document["metadata"].setdefault("labels", {}).update({REVISION_HASH: pod_hash} if pod_hash else {})
        tolerations = _tolerations(template.spec.tolerations, template.spec.host_network)
        document["spec"]["tolerations"] = [to_json(toleration) for toleration in tolerations]
        return document

    def admitted() -> Pod:
        document = msgspec.json.decode(
            pod_control.shared_pod(plane, owner, (template, pod_hash), for_any_node).document
        )
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]}
        affinity = document["spec"].setdefault("affinity", {}).setdefault("nodeAffinity", {})
        affinity[REQUIRED] = {"nodeSelectorTerms": [term]}
        pod = writes.decode(plane, document)
        assert isinstance(pod, Pod)
        return pod

    return pod_control.create_pod(plane, owner, sync, admitted) is not None


def _delete(plane: ControlPlane, owner: DaemonSet, pods: Iterable[Pod], reason: WriteReason) -> None:
    for pod in pods:
        pod_control.delete_pod(plane, owner, pod, reason)


def _target(plane: ControlPlane, owner: DaemonSet) -> Target:
    should_run, may_stay = eligibility(plane.scheduler.nodes, owner.spec.template.spec)
    desired, limits = int(should_run.sum()), owner.spec.update_strategy.rolling_update
    surge = unavailable = 0
    if owner.spec.update_strategy.type != "OnDelete":
        surge = scale_int_or_percent(limits.max_surge or 0, desired, round_up=True)
        written = 1 if limits.max_unavailable is None else limits.max_unavailable
        unavailable = max(scale_int_or_percent(written, desired, round_up=True), 0 if surge else 1)
    return Target(owner, revisions.current_hash(plane, owner), should_run, may_stay, desired, surge, unavailable)


def sync(plane: ControlPlane, key: str) -> None:
    """Create and delete pods as upstream's `manage` does. If there was nothing to do, go on with the rollout."""
    owner = plane.store.get_by_key(DaemonSet, key)
    if owner is None or owner.terminating:
        return
    plane.workqueue.add_when_idle(sync_status, key)
    pod_control.clear_failed_create(plane, owner)
    target, rows = _target(plane, owner), plane.scheduler.nodes.rows
    groups = daemonset_nodes.by_state(plane, target, sync)
    work = {node: state for state, nodes in groups.items() if state.needs_pod or state.deletion for node in nodes}
    refused = False
    for node in sorted(work, key=lambda node: rows.get(node, len(rows))):
        pods = daemonset_nodes.pods_on(plane, owner, node)
        _delete(plane, owner, *daemonset_nodes.surplus(plane, target, node, pods))
        if work[node].needs_pod and not refused:
            refused = not _create(plane, owner, target.pod_hash, node)
    if not work and target.max_surge:
        _update_by_surge(plane, target, groups)
    elif not work and target.max_unavailable:
        _update_in_place(plane, target, groups)


def _first(groups: list[Collection[str]], count: int | None = None) -> list[str]:
    """Return the nodes of these groups, or at most `count` of them."""
    return list(islice(chain.from_iterable(groups), None if count is None else max(count, 0)))


def _delete_old_pods(plane: ControlPlane, target: Target, nodes: list[str]) -> None:
    pods = [pod for node in nodes for pod in daemonset_nodes.pods_on(plane, target.owner, node) if pod.active]
    _delete(
        plane, target.owner, [pod for pod in pods if revisions.hash_of(pod) != target.pod_hash], WriteReason.ROLLOUT
    )


def _update_in_place(plane: ControlPlane, target: Target, groups: dict[DaemonNodeState, Collection[str]]) -> None:
    """Delete the old pods that are unavailable, and as many of the others as maxUnavailable allows."""
    unavailable = sum(len(nodes) for state, nodes in groups.items() if (state.new or state.old) < Health.AVAILABLE)
    broken = [nodes for state, nodes in groups.items() if state.old in _UNAVAILABLE and not state.new]
    serving = [nodes for state, nodes in groups.items() if state.old is Health.AVAILABLE and not state.new]
    _delete_old_pods(plane, target, _first(broken) + _first(serving, target.max_unavailable - unavailable))


def _update_by_surge(plane: ControlPlane, target: Target, groups: dict[DaemonNodeState, Collection[str]]) -> None:
    """Start new pods beside old ones, up to maxSurge, and delete each old one once its successor is available.

    An old pod on a node that may get no new one is deleted once enough other pods are available.
    """
    replaced, without_successor, broken, serving = [], [], [], []
    surge, spare = target.max_surge, -target.desired
    for state, nodes in groups.items():
        available = (state.old or state.new) is Health.AVAILABLE
        spare += len(nodes) if available else 0
        if not state.old:
            continue
        if state.new in _UNAVAILABLE and state.old >= Health.READY:
            surge -= len(nodes)
        elif state.new or not (state.should_run or available):
            replaced.append(nodes)
        elif not state.should_run:
            without_successor.append(nodes)
        elif available:
            serving.append(nodes)
        else:
            broken.append(nodes)
    _delete_old_pods(plane, target, _first(replaced) + _first(without_successor, spare))
    for node in _first(broken) + _first(serving, surge):
        if not _create(plane, target.owner, target.pod_hash, node):
            break


def sync_status(plane: ControlPlane, key: str) -> None:
    owner = plane.store.get_by_key(DaemonSet, key)
    if owner is None or owner.terminating:
        return
    target = _target(plane, owner)
    groups = daemonset_nodes.by_state(plane, target, sync)
    counts = {state: len(nodes) for state, nodes in groups.items() if state.counted}
    scheduled = {state: count for state, count in counts.items() if state.should_run}
    available = sum(count for state, count in scheduled.items() if state.counted is Health.AVAILABLE)
    status = DaemonSetStatus(
        observed_generation=owner.metadata.generation,
        desired_number_scheduled=target.desired,
        current_number_scheduled=sum(scheduled.values()),
        updated_number_scheduled=sum(count for state, count in scheduled.items() if state.updated),
        number_misscheduled=sum(counts.values()) - sum(scheduled.values()),
        number_ready=sum(count for state, count in scheduled.items() if state.counted >= Health.READY),
        number_available=available,
        number_unavailable=target.desired - available,
    )
    update_status(plane, owner, status)
    revisions.prune(plane, owner)
