"""Proves from one run, where that is simple, that no tie changes how many pods are placed.

Controllers count pods and never look at their nodes. So if each pod that the run placed is sure of a node, and each
that it left waiting is sure of none, then every run makes the same pods in the same order, and ends the same.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from podplan.analysis.check.likeness import family, has_disks
from podplan.analysis.check.room import (
    Room,
    closed_to,
    is_affinity,
    reads_copied_labels,
    repelling_keys,
    shared,
    swayed,
)
from podplan.analysis.check.states import pods_in, waiting_pods
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.taints import NO_EXECUTE
from podplan.scheduler.arrays import Mask
from podplan.scheduler.cycle import Plan
from podplan.scheduler.facts import label_column, taint_column
from podplan.scheduler.plugins.podtopologyspread import Skew
from podplan.scheduler.plugins.volumebinding import volumes_for, waits_for_consumer
from podplan.scheduler.scopes import EVERY_NODE
from podplan.scheduler.shapes import Shape


class Run:
    """What one run did to pods."""

    def __init__(self, start: ControlPlane, end: ControlPlane) -> None:
        self.start, self.end = start, end
        self.arrivals: list[Pod] = []
        """Each pod that was bound, in order, as it was while it waited."""
        self.departures: list[Pod] = []
        self.stranded = waiting_pods(end)
        self.orderly = not start.scheduler.nominations
        """Each pod was scheduled at its first attempt or never, none was evicted, and no node changed under them."""
        self.claims: dict[str, PersistentVolumeClaim] = {}
        """Those that were bound on the way, as they were before."""
        stranded = {pod.key for pod in self.stranded}
        for change in end.log:
            old, new = change.old, change.new
            if isinstance(old, Pod) and old.node and (new is None or (new.terminating and not old.terminating)):
                self.departures.append(old)
            elif isinstance(new, Pod):
                if isinstance(old, Pod) and new.node and not old.node:
                    self.arrivals.append(old)
                unscheduled = old is None and new.node
                failed = unscheduled or new.status.nominated_node or new.status.disruption or new.finished
                if failed or (new.status.waiting_reason == "Unschedulable" and new.key not in stranded):
                    self.orderly = False
            elif isinstance(new, PersistentVolumeClaim) and isinstance(old, PersistentVolumeClaim) and not old.bound:
                self.claims.setdefault(old.key, old)
            elif isinstance(old, Pod) or (isinstance(new or old, Node) and self.arrivals):
                self.orderly = False
        self.orderly = self.orderly and not any(pod.status.waiting_reason for pod in self.arrivals)

    def rewound(self) -> ControlPlane:
        """The objects of the end, with the placed pods and the claims of the start. It is only for planning."""
        plane = self.end.fork()
        table, before = plane.scheduler.table, self.start.scheduler.table
        for node in dict.fromkeys(pod.node for pod in pods_in(self.end.log) if pod.node):
            for key in list(table.pods_on[node]):
                table.remove_pod(key, node)
            for key, shape in before.pods_on[node].items():
                table.add_pod(key, shape, node)
        for claim in self.claims.values():
            plane.store.put(claim)
        for change in reversed(self.end.log):
            if isinstance(change.old, PersistentVolume):
                plane.store.put(change.old)
            elif isinstance(change.new, PersistentVolume):
                plane.store.drop(change.new)
        return plane


def _claims_are_simple(run: Run, plane: ControlPlane) -> bool:
    """Each claim is one pod's, and is bound already or gets a new volume wherever that pod lands."""
    users: Counter[str] = Counter()
    for pod in (*run.arrivals, *run.stranded):
        if has_disks(pod.spec):
            names = pod.claim_names()
            if len(names) != sum(has_disks(PodSpec(volumes=(volume,))) for volume in pod.spec.volumes):
                return False
            users.update(f"{pod.namespace}/{name}" for name in names)
    for key, count in users.items():
        claim = plane.store.at(PersistentVolumeClaim, key)
        if claim and count > 1 and (not claim.bound or "ReadWriteOncePod" in claim.spec.access_modes):
            return False
        if claim and not claim.bound and volumes_for(plane, claim):
            return False
    return all(waits_for_consumer(plane, claim) for claim in run.claims.values())


def fleeting_nodes(plane: ControlPlane) -> Mask:
    """The nodes on which a pod may not start, or not stay."""
    facts = plane.scheduler.table.facts
    evicting = taint_column(facts).where(lambda taints: any(taint.effect == NO_EXECUTE for taint in taints or ()))
    return evicting | np.array([not node.ready for node in facts.nodes], np.bool_)


def lasts_wherever_it_lands(plane: ControlPlane, pod: Pod, open_nodes: Mask, fleeting: Mask) -> bool:
    for node in plane.scheduler.table.facts.where(open_nodes & fleeting):
        evicting = [taint for taint in node.spec.taints if taint.effect == NO_EXECUTE]
        limits = (t.toleration_seconds for t in pod.spec.tolerations if any(map(t.tolerates, evicting)))
        if not node.ready or any(limit is not None for limit in limits):
            return False
    return True


def _may_preempt(plane: ControlPlane, pod: Pod, moving: Iterable[Shape]) -> bool:
    priorities = (*plane.scheduler.table.priorities, *(shape.priority for shape in moving))
    return pod.spec.preemption_policy != "Never" and any(priority < pod.priority for priority in priorities)


def _hopeless(run: Run, rewound: ControlPlane, moving: set[Shape]) -> bool:
    """Whether no node takes a stranded pod, even with the pods of every owner that loses one taken away."""
    plane, leaving = rewound.fork(), set(map(family, run.departures))
    table = plane.scheduler.table
    gone = {table.shapes.of(pod).kin for pod in run.departures}
    gone.update(kin for kin in (table.nodes_of.groups() if leaving else ()) if family(kin.example) in leaving)
    moving = moving | gone
    for kin in gone:
        for node in list(table.nodes_of[kin]):
            for key in [key for key, held in table.pods_on[node].items() if held.kin is kin]:
                table.remove_pod(key, node)
    for pod in {table.shapes.of(pod): pod for pod in run.stranded}.values():
        plan, preempts = plane.scheduler.plan(pod), _may_preempt(plane, pod, moving)
        refused = closed_to(plan)
        for rule in plan.rules if not reads_copied_labels(plan) else ():
            if rule.test and not swayed(rule, moving) and (mask := rule.test(EVERY_NODE)) is not None:
                refused |= mask if not preempts else mask & rule.hopeless() if rule.hopeless else False
        if not refused.all():
            return False
    return True


def _all_find_room(run: Run, plane: ControlPlane, moving: set[Shape]) -> bool:
    """Pods that go are taken to stay. A pod that has only one node is put there, and the rest may land anywhere."""
    table, fleeting = plane.scheduler.table, fleeting_nodes(plane)
    shapes = [table.shapes.of(pod) for pod in run.arrivals]
    last = {shape: number for number, shape in enumerate(shapes)}
    reach: dict[Shape, Mask] = {}
    roaming: Counter[Shape] = Counter()
    for number, (pod, shape) in enumerate(zip(run.arrivals, shapes, strict=True)):
        if shape not in reach:
            reach[shape] = ~closed_to(plane.scheduler.plan(pod))
            if not lasts_wherever_it_lands(plane, pod, reach[shape], fleeting):
                return False
        if last[shape] == number:
            room = Room(plane.scheduler.plan(pod), moving)
            in_reach = {
                rival: count
                for rival, count in roaming.items()
                if (reach[rival] & room.open).any() or repelling_keys(shape, rival)
            }
            if not room.outlasts(in_reach):
                return False
        if np.count_nonzero(reach[shape]) == 1:
            table.add_pod(f"{pod.key}/{number}", shape, table.facts.where(reach[shape])[0].key)
        else:
            roaming[shape] += 1
    return True


def _fills_the_same(plan: Plan) -> bool:
    """Whether replicas, added until none fits, always come to one number: so with at most one rule over domains."""
    shape, facts = plan.subject.shape, plan.subject.facts
    couplings = sum(shared(label_column(facts, key)) for key in repelling_keys(shape, shape))
    for rule in plan.rules:
        if swayed(rule, [shape]):
            couplings += 1 if isinstance(rule.about, Skew) else 2 * is_affinity(rule)
    return couplings <= 1 and not has_disks(shape.spec) and not reads_copied_labels(plan)


def ties_do_not_matter(run: Run) -> bool:
    if not run.end.chooser.made:
        return True
    if not run.orderly:
        return False
    plane = run.rewound()
    shape_of = plane.scheduler.table.shapes.of
    coming = {shape_of(pod): pod for pod in (*run.arrivals, *run.stranded)}
    if len(coming) == 1 and not run.departures:
        (pod,) = coming.values()
        plan = plane.scheduler.plan(pod)
        steady = lasts_wherever_it_lands(plane, pod, ~closed_to(plan), fleeting_nodes(plane))
        if steady and _fills_the_same(plan) and not (run.stranded and _may_preempt(plane, pod, ())):
            return True
    moving = {shape_of(pod) for pod in (*run.arrivals, *run.departures)}
    if not _claims_are_simple(run, plane) or (run.stranded and not _hopeless(run, plane, moving)):
        return False
    return _all_find_room(run, plane, moving)
