"""Proves from one run, where that is simple, that no tie changes how many pods are placed.

Controllers count pods and never look at their nodes. So if each pod that the run placed is sure to get a node, and
each that it left Pending is sure to get none, then every run makes the same pods in the same order, and ends the same.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from podplan.analysis.check.pods import is_storage, owner_key, pods_in, uses_storage, waiting_pods, with_same_owner_key
from podplan.analysis.check.proofs.fit_bound import FitBound, evicting_nodes, only_domain, spread_filters, stays_on
from podplan.analysis.place import active_pods
from podplan.analysis.spreads import hard_spreads, newest
from podplan.cluster.plane import ControlPlane, WatchEvent
from podplan.cluster.store import Ref
from podplan.controllers.nodes import kubelet_volumes
from podplan.model.claims import volumes_for, waits_for_consumer
from podplan.model.devices import DeviceClass, DeviceTaintRule, ResourceSlice
from podplan.model.nodes import Node
from podplan.model.pods import REASON_UNSCHEDULABLE, Pod
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.workloads import Deployment, StatefulSet
from podplan.scheduler.arrays import Mask
from podplan.scheduler.bounds import CapacityBound, ConflictBound
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.cache.topology import Domains
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.filters import Filter, Skew
from podplan.scheduler.simulation import Simulation

_DEVICES_AND_NODES = Node | ResourceSlice | DeviceClass | DeviceTaintRule


class RunSummary:
    """What one run did to pods."""

    def __init__(self, start: ControlPlane, end: ControlPlane) -> None:
        self.start = start
        self.end = end
        self.bound: list[Pod] = []
        """Each pod that was bound, in order, as it was while it waited."""
        self.deleted: list[Pod] = []
        """Each pod that was deleted from a node, or succeeded there."""
        self.pending = waiting_pods(end)
        self.claims: dict[str, PersistentVolumeClaim] = {}
        """The claims that were bound on the way, as they were before."""
        self.is_simple = not start.scheduler.nominations
        """True if each pod was bound at its first attempt or never, none was evicted, and no node or device changed."""
        for event in end.log:
            self._add(event)
        if any(pod.status.waiting_reason for pod in self.bound):
            self.is_simple = False

    def _add(self, event: WatchEvent) -> None:
        old, new = event.old, event.new
        if isinstance(old, Pod) and old.node and (new is None or (new.terminating and not old.terminating)):
            self.deleted.append(old)
        elif isinstance(old, Pod) and isinstance(new, Pod) and new.status.phase == "Succeeded" and not old.finished:
            self.deleted.append(old)  # a Helm hook, which gives its room back
        elif isinstance(new, Pod):
            if isinstance(old, Pod) and new.node and not old.node:
                self.bound.append(old)
            skipped_scheduler = old is None and new.node
            is_unschedulable = new.status.waiting_reason == REASON_UNSCHEDULABLE
            failed_for_a_time = is_unschedulable and new.key not in self.end.scheduler.queue
            if (
                skipped_scheduler
                or failed_for_a_time
                or new.status.nominated_node
                or new.status.disruption
                or new.finished
            ):
                self.is_simple = False
        elif isinstance(new, PersistentVolumeClaim) and isinstance(old, PersistentVolumeClaim) and not old.bound:
            self.claims.setdefault(old.key, old)
        elif isinstance(old, Pod) or (isinstance(new or old, _DEVICES_AND_NODES) and self.bound):
            self.is_simple = False

    def rewound(self) -> tuple[ControlPlane, Simulation]:
        """Return the end with the claims and volumes of the start, and a simulation with the pods of the start."""
        plane = self.end.fork()
        for claim in self.claims.values():
            plane.write(claim)
        for event in reversed(self.end.log):
            if isinstance(event.old, PersistentVolume):
                plane.write(event.old)
            elif isinstance(event.new, PersistentVolume):
                plane.remove(event.new)
        simulation = Simulation(plane.scheduler)
        for key in dict.fromkeys(pod.key for pod in pods_in(self.end.log) if pod.node):
            if at_end := plane.store.get_by_key(Pod, key):
                simulation.remove_pod(at_end)
            at_start = self.start.store.get_by_key(Pod, key)
            if at_start and at_start.node:
                simulation.place_pod(at_start, at_start.node)
        simulation.restore_allocations(self.start.scheduler)
        return plane, simulation


def _claims_are_simple(run: RunSummary, plane: ControlPlane) -> bool:
    """Return True if each claim is bound already, or is one pod's own and gets a new volume wherever that pod goes."""
    users: Counter[str] = Counter()
    for pod in (*run.bound, *run.pending):
        if uses_storage(pod.spec):
            names = pod.claim_names()
            if len(names) != sum(map(is_storage, pod.spec.volumes)):  # it has an inline disk
                return False
            if kubelet_volumes.shares_a_disk(run.start, pod) or kubelet_volumes.shares_a_disk(run.end, pod):
                return False
            users.update(f"{pod.namespace}/{name}" for name in names)
    for key, count in users.items():
        claim = plane.store.get_by_key(PersistentVolumeClaim, key)
        if claim and count > 1 and (not claim.bound or "ReadWriteOncePod" in claim.spec.access_modes):
            return False
        if claim and not claim.bound and volumes_for(plane, claim):
            return False
    return all(waits_for_consumer(plane, claim) for claim in run.claims.values())


def _may_preempt(scheduler: Scheduler, pod: Pod, moving: Iterable[PodShape]) -> bool:
    if pod.spec.preemption_policy == "Never":
        return False
    return scheduler.has_pods_below(pod.priority) or any(shape.priority < pod.priority for shape in moving)


def _pending_pods_never_fit(run: RunSummary, simulation: Simulation, moving: set[PodShape]) -> bool:
    """Return True if no node takes a Pending pod, even without any pod of the owners that lose one."""
    scheduler, moving = simulation.scheduler, moving.copy()
    one_of_each_owner = {owner_key(pod): pod for pod in run.deleted}.values()
    siblings = [with_same_owner_key(run.start.store, pod) for pod in one_of_each_owner]
    for pods in (run.deleted, *siblings):
        for pod in pods:
            moving.add(scheduler.shape(pod))
            simulation.remove_pod(pod)
    for pod in {scheduler.shape(pod): pod for pod in run.pending}.values():
        prepared, may_preempt = scheduler.prepare(pod), _may_preempt(scheduler, pod, moving)
        rejected = scheduler.nodes.full(False)
        for rejection in prepared.rejections(prepared.scope):
            # With these two bounds, more pods cannot open a node. Only preemption can.
            if isinstance(rejection.filter.bound(prepared.scope, moving), CapacityBound | ConflictBound):
                unresolvable = rejection.filter.unresolvable(scheduler.nodes)
                if not may_preempt:
                    rejected |= rejection.mask
                elif unresolvable is not None:
                    rejected |= rejection.mask & unresolvable
        if not rejected.all():
            return False
    return True


def _has_one_domain(scheduler: Scheduler, pod: Pod, domains: Domains) -> bool:
    """Return True if all the nodes that a pod could ever use are in one domain, as with a zonal volume."""
    return only_domain(~scheduler.prepare(pod).statically_rejected(), domains) is not None


def _counts_never_differ(run: RunSummary, scheduler: Scheduler, skew: Skew) -> bool:
    """Return True if, at each step, every run has as many of a constraint's pods in each domain as this one had."""
    weight = skew.counter.query.weight
    for pod in run.deleted:
        owner = pod.metadata.controller
        # A StatefulSet deletes by ordinal, so no tie chooses the pod.
        deleted_in_fixed_order = owner is not None and owner.group_kind == StatefulSet.KIND
        if weight(scheduler.shape(pod)) and not deleted_in_fixed_order:
            return False
    one_of_each_shape = {scheduler.shape(pod): pod for pod in run.bound}
    counted = (pod for shape, pod in one_of_each_shape.items() if weight(shape))
    return all(_has_one_domain(scheduler, pod, skew.domains) for pod in counted)


def _spread_filters_sure_to_pass(run: RunSummary, scheduler: Scheduler, pod: Pod) -> list[Filter]:
    """Return the spread filters whose verdict on a pod that was bound is the same in every run."""
    return [
        one
        for one, skew in spread_filters(scheduler.prepare(pod)).items()
        if _has_one_domain(scheduler, pod, skew.domains) and _counts_never_differ(run, scheduler, skew)
    ]


def _bound_pods_always_fit(run: RunSummary, simulation: Simulation, moving: set[PodShape]) -> bool:
    """Return True if each pod that was bound finds a node wherever the earlier ones went, even if none is deleted."""
    scheduler = simulation.scheduler
    evicting = evicting_nodes(scheduler.nodes)
    shapes = [scheduler.shape(pod) for pod in run.bound]
    last_of_shape = {shape: number for number, shape in enumerate(shapes)}
    allowed: dict[PodShape, Mask] = {}
    earlier: Counter[PodShape] = Counter()
    for number, (pod, shape) in enumerate(zip(run.bound, shapes, strict=True)):
        if shape not in allowed:
            allowed[shape] = ~scheduler.prepare(pod).statically_rejected()
            if not stays_on(pod, scheduler.nodes.where(allowed[shape] & evicting)):
                return False
        if last_of_shape[shape] == number:  # the last replica has the most competitors, so it stands for them all
            fit = FitBound(scheduler.prepare(pod), moving, _spread_filters_sure_to_pass(run, scheduler, pod))
            competitors = {
                other: count
                for other, count in earlier.items()
                if (allowed[other] & fit.open).any() or fit.conflict_keys(other)
            }
            if not fit.guaranteed(competitors):
                return False
        if np.count_nonzero(allowed[shape]) == 1:  # it can go nowhere else, so it need not count on every node
            simulation.place_pod(pod, scheduler.nodes.where(allowed[shape])[0].key, copy=number)
        else:
            earlier[shape] += 1
    return True


def _replicas_always_fill_alike(run: RunSummary, scheduler: Scheduler, pod: Pod) -> bool:
    """Return True if replicas of one pod, added until none fits, come to the same number whatever the ties.

    That holds if at most one rule links different nodes.
    """
    prepared = scheduler.prepare(pod)
    if uses_storage(pod.spec) or (run.pending and _may_preempt(scheduler, pod, ())):
        return False
    if not stays_on(pod, scheduler.nodes.where(~prepared.statically_rejected() & evicting_nodes(scheduler.nodes))):
        return False
    fit = FitBound(prepared, [prepared.shape])
    links = len(fit.spreads) + sum(map(fit.spans_nodes, fit.conflict_keys(prepared.shape)))
    return fit.all_bounded and links <= 1


def ties_do_not_matter(run: RunSummary) -> bool:
    """Return True only if every run places as many pods of each workload as this one did."""
    if not run.end.chooser.made:
        return True
    if not run.is_simple:
        return False
    plane, simulation = run.rewound()
    scheduler = simulation.scheduler
    scheduled = {scheduler.shape(pod): pod for pod in (*run.bound, *run.pending)}
    if len(scheduled) == 1 and not run.deleted and _replicas_always_fill_alike(run, scheduler, *scheduled.values()):
        return True
    moving = {scheduler.shape(pod) for pod in (*run.bound, *run.deleted)}
    if not _claims_are_simple(run, plane):
        return False
    if not _bound_pods_always_fit(run, simulation.fork(), moving):
        return False
    return not run.pending or _pending_pods_never_fit(run, simulation, moving)


def keeps_its_spread(run: RunSummary, ref: Ref) -> bool:
    """Return True if every run that places as many pods keeps the hard spread constraints that this run keeps.

    A constraint holds to the end if it counts only pods that it has itself admitted, and none of those is deleted.
    """
    plane, workload = run.end, run.end.store.find(*ref)
    pods = active_pods(plane, workload)
    if not pods:
        return True
    own_key = owner_key(newest(pods))
    deletes_first = isinstance(workload, Deployment) and workload.spec.strategy.type == "Recreate"
    for skew in hard_spreads(plane, newest(pods)):
        if len(skew.domains.codes) == 1 and not skew.too_few_domains:
            continue
        if not run.claims and _counts_never_differ(run, plane.scheduler, skew):  # a new volume's zone is a tie
            continue
        weight = skew.counter.query.weight
        counted = [pod for pod in run.bound if weight(plane.scheduler.shape(pod))]
        if {owner_key(pod) for pod in counted} != {own_key} or len(counted) != skew.counter.pod_count():
            return False
        if not deletes_first and any(weight(plane.scheduler.shape(pod)) for pod in run.deleted):
            return False
    return True
