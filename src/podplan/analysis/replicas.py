"""Scales workloads up until a replica stays Pending."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from podplan.admission.quota import covers
from podplan.analysis.fixes.target import outdated_pods, placed_and_wanted, waiting_pod
from podplan.analysis.fixes.trial import wait_for
from podplan.analysis.place import active_pods
from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers import scheduling
from podplan.controllers.gangs.rules import gang_of, members_of, waiting_gang
from podplan.controllers.nodes import kubelet
from podplan.controllers.workloads import hpa
from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import ResourceQuota
from podplan.model.taints import NO_EXECUTE
from podplan.model.workloads import Deployment, ReplicaSet, ReplicationController, Scalable
from podplan.scheduler.cache.node_arrays import allocatable
from podplan.scheduler.simulation import Simulation
from podplan.simulator import clock

MAX_COUNTED = 10_000
"""Each replica is scheduled in turn, so a count stops here."""


class Filled(NamedTuple):
    """A workload that has been scaled up as far as it goes."""

    plane: ControlPlane
    """A fork on which the next replica waits or was refused. Its store may lack some of the others."""
    nodes: list[str]
    """The node of each replica that runs."""
    exact: bool
    """False if the count stopped at `MAX_COUNTED`."""


def scale(plane: ControlPlane, ref: Ref, replicas: int) -> None:
    """Set a workload's replicas, and let the controllers and the scheduler act. No autoscaler's bound holds it."""
    workload = plane.store.find(*ref)
    assert workload is not None
    hpa.suspend(plane)
    writes.patch(plane, workload, {"spec": {"replicas": replicas}})
    wait_for(plane, ref)


def placed_pods(plane: ControlPlane, ref: Ref) -> list[Pod]:
    """Return the workload's active pods that have a node."""
    return [pod for pod in active_pods(plane, plane.store.find(*ref)) if pod.node]


def nodes_running(plane: ControlPlane, ref: Ref) -> list[str]:
    """Return the node of each placed pod, leaving out those on a failed node or unable to mount a volume."""
    failed = kubelet.UNREACHABLE_SINCE(plane)
    return [pod.node for pod in placed_pods(plane, ref) if pod.node not in failed and not pod.status.mount_error]


def _room_for_more(plane: ControlPlane, pod: Pod) -> int:
    """Estimate from free resources how many more such pods fit. This only sizes the next step of scaling up."""
    scheduler = plane.scheduler
    asked = scheduler.shape(pod).requests | {"pods": 1}
    each = [(allocatable(scheduler.nodes, name) - scheduler.scope.used(name)) // size for name, size in asked.items()]
    return int(np.minimum.reduce(each).clip(0, MAX_COUNTED).sum())


def _interchangeable_replica(plane: ControlPlane, workload: Object) -> Pod | None:
    """Return the workload's next pod, if all later ones would be the same and need no claim and no quota."""
    if not isinstance(workload, Deployment | ReplicaSet | ReplicationController):
        return None
    if outdated_pods(plane, workload) or plane.scheduler.reads_pod_names:
        return None
    fork = plane.fork()
    hpa.suspend(fork)
    writes.patch(fork, workload, {"spec": {"replicas": workload.spec.replicas + 1}})
    clock.run_controllers(fork)
    pod = waiting_pod(fork, workload)
    if pod is None or pod.key not in fork.scheduler.queue or pod.claim_names() or gang_of(fork, pod):
        return None
    if any(covers(quota, pod) for quota in plane.all(ResourceQuota, pod.namespace)):
        return None
    return pod


def _needs_controllers(plane: ControlPlane, pod: Pod, node: Node) -> bool:
    """Return True if the pod might not stay running on the node, or might let a waiting pod be scheduled."""
    if node.key in kubelet.UNREACHABLE_SINCE(plane) or any(taint.effect == NO_EXECUTE for taint in node.spec.taints):
        return True
    shape = plane.scheduler.shape(scheduling.as_bound(plane, pod, node.key))
    return bool(plane.scheduler.queue.hints.concerned_by_pod(shape, node.key))


def _nodes_for_copies(plane: ControlPlane, pod: Pod) -> Iterator[Node]:
    """Yield a node for each copy of the pod, which the caller places, until none fits or one needs the controllers.

    If each filter looks only at a node's own pods, every node ends up full whatever the order, so no score is needed.
    """
    scheduler = plane.scheduler
    prepared, nominated = scheduler.prepare(pod), scheduler.nominated_pods(pod)
    keys = [one.topology_keys(scheduler.scope) for _, one in prepared.filters()]
    feasible = scheduler.nodes.where(prepared.feasible(nominated))
    if None not in keys and not any(keys) and not any(_needs_controllers(plane, pod, node) for node in feasible):
        while feasible:
            yield from feasible
            feasible = scheduler.nodes.where(prepared.feasible(nominated))
    while len(rows := scheduler.best_nodes(pod)):
        before_tie = plane.chooser.fork()
        node = scheduling.select_host(plane, pod, rows)
        if _needs_controllers(plane, pod, node):
            plane.chooser = before_tie
            return
        yield node


def _schedule_copies(plane: ControlPlane, pod: Pod, limit: int) -> list[str]:
    """Place copies of a pod in the scheduler's cache alone, and return their nodes.

    The plane keeps that cache, so the pods that its controllers create afterwards find the copies in place.
    """
    simulation = Simulation(plane.scheduler)
    plane.scheduler = simulation.scheduler
    nodes: dict[str, str] = {}
    for node in islice(_nodes_for_copies(plane, pod), max(limit, 0)):
        key = pod.key
        while key == pod.key or key in nodes or plane.store.get_by_key(Pod, key):
            key = f"{pod.namespace}/{writes.generated_name(pod.metadata.generate_name, plane.identities.next()[0])}"
        simulation.place_pod(replace(scheduling.as_bound(plane, pod, node.key), key=key), node.key)
        nodes[key] = node.key
    return list(nodes.values())


def _scale_to_gang_minimum(plane: ControlPlane, ref: Ref, replicas: int, limit: int) -> int:
    """Add the replicas that a workload's gang lacks, since fewer never start. Return how many it then has."""
    workload = plane.store.find(*ref)
    pod = waiting_pod(plane, workload) if isinstance(workload, Scalable) else None
    gang = waiting_gang(plane, pod) if pod else None
    lacking = gang.minimum - len(members_of(plane, gang)) if gang else 0
    if lacking > 0:
        replicas = min(replicas + lacking, limit)
        scale(plane, ref, replicas)
    return replicas


def fill(plane: ControlPlane, ref: Ref) -> Filled:
    """Scale a workload up on a fork until a pod stays Pending or is refused.

    Replicas that are all alike are only scheduled, and not created or started. The controllers create the others, and
    always the one that does not fit.
    """
    plane = plane.fork()
    clock.settle(plane)
    workload = plane.store.find(*ref)
    assert workload is not None
    placed, replicas = placed_and_wanted(plane, workload)
    copies = []
    if placed == replicas and (pod := _interchangeable_replica(plane, workload)):
        copies = _schedule_copies(plane, pod, MAX_COUNTED - replicas)
    limit = MAX_COUNTED - len(copies)
    replicas = _scale_to_gang_minimum(plane, ref, replicas, limit)
    pods = placed_pods(plane, ref)
    while replicas <= len(pods) and replicas < limit:
        step = min(3 * replicas, _room_for_more(plane, pods[-1])) if pods else 0
        replicas = min(replicas + step + 1, limit)
        scale(plane, ref, replicas)
        replicas = _scale_to_gang_minimum(plane, ref, replicas, limit)
        pods = placed_pods(plane, ref)
    return Filled(plane, copies + nodes_running(plane, ref), exact=len(pods) < replicas)


def _turns(workloads: Sequence[Scalable]) -> list[Ref]:
    """Return the order in which to give the workloads further replicas, so that they keep their proportions."""

    def shares(workload: Scalable) -> Iterator[tuple[float, Ref]]:
        present = workload.spec.replicas
        return ((replicas / max(present, 1), ref_of(workload)) for replicas in count(present + 1))

    return [ref for _, ref in islice(heapq.merge(*map(shares, workloads)), MAX_COUNTED)]


def fill_together(plane: ControlPlane, workloads: Sequence[Scalable]) -> tuple[list[Filled], Ref | None]:
    """Scale workloads up in proportion until one can have no more. Return their counts, and which one that is."""
    wanted = Counter({ref_of(workload): workload.spec.replicas for workload in workloads})

    def first_short(plane: ControlPlane, wanted: Counter[Ref]) -> Ref | None:
        return next((ref for ref in wanted if len(nodes_running(plane, ref)) < wanted[ref]), None)

    turns, step = _turns(workloads), 1
    short, overfull = first_short(plane, wanted), plane
    while turns and not short:
        more, overfull = wanted.copy(), plane.fork()
        more.update(turns[:step])
        for ref in more - wanted:
            scale(overfull, ref, more[ref])
        short = first_short(overfull, more)
        if not short:
            plane, wanted, turns, step = overfull, more, turns[step:], step + step // 2 + 1
        elif step > 1:
            short, step = None, max(step // 4, 1)
    return [Filled(overfull, nodes_running(plane, ref), exact=short is not None) for ref in wanted], short
