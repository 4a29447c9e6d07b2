"""A cluster at rest, from which drains, failures and restarts are tried."""

import math
import shlex
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import replace

from podplan.analysis.check.bounds import fleeting_nodes, lasts_wherever_it_lands
from podplan.analysis.check.course import run_out
from podplan.analysis.check.likeness import PodKinds, Sight, Symmetry, colours, family, has_disks
from podplan.analysis.check.room import Room
from podplan.analysis.check.states import pods_in
from podplan.cluster import clock, deletion
from podplan.cluster.controllers import kubelet
from podplan.cluster.owners import pods_by_workload
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.model.pods import Pod
from podplan.model.policies import ResourceQuota
from podplan.model.taints import NO_SCHEDULE, UNREACHABLE, UNSCHEDULABLE, Taint, first_match
from podplan.model.workloads import CronJob, Scalable, Workload
from podplan.scheduler.arrays import Mask
from podplan.verbs import steps

Result = TypeVar("Result")

_CLOSING = [Taint(key=key, effect=NO_SCHEDULE) for key in (UNREACHABLE, UNSCHEDULABLE)]
_WORKLOAD_KINDS = ("Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController",
                   "Job.batch", "CronJob.batch")  # fmt: skip


def kubectl(*words: str) -> str:
    return shlex.join(["kubectl", *words])


def take(plane: ControlPlane, line: str) -> steps.StepResult:
    return steps.run(plane, steps.parse(line), files={})


def waited(plane: ControlPlane, since: datetime) -> list[str]:
    """The step that stands for the time that has run. The plane is brought to where that step would leave it."""
    seconds = math.ceil((plane.now - since).total_seconds())
    if seconds:
        clock.run_until(plane, plane.after(1 + seconds, since))
    return [f"wait {seconds}s"] if seconds else []


def wait_out(plane: ControlPlane) -> list[str]:
    since = plane.now
    run_out(plane)
    return waited(plane, since)


def tied_to_node(pod: Pod) -> bool:
    owner = pod.metadata.controller
    return pod.static or (owner is not None and owner.kind in ("DaemonSet", "Node"))


class Scene:
    """Its plane is only ever forked. `steps` and `choices` are how `what-if` comes to it."""

    def __init__(self, plane: ControlPlane, steps: Sequence[str] = (), choices: Sequence[str] = ()) -> None:
        self.plane, self.steps, self.choices = plane, list(steps), list(choices)
        self.memory: dict[Hashable, Any] = {}
        """What each trial has shown."""
        self._spare: dict[str, int] = {}

    def recall(self, trial: Callable[["Scene", Any], Result], target: Hashable) -> Result:
        if (trial, target) not in self.memory:
            self.memory[trial, target] = trial(self, target)
        result: Result = self.memory[trial, target]
        return result

    @cached_property
    def workloads(self) -> dict[Ref, list[Pod]]:
        """Each workload, with its active pods."""
        store = self.plane.store
        groups = {ref: [pod for pod in pods if pod.active] for ref, pods in pods_by_workload(store).items()}
        tops = (obj for kind in _WORKLOAD_KINDS for obj in store.each(kind) if obj.metadata.controller is None)
        idle = {ref_of(obj): [] for obj in tops if isinstance(obj, Workload | CronJob)}
        return idle | {ref: pods for ref, pods in groups.items() if pods or ref.kind == Pod.KIND}

    def nodes_of(self, refs: Iterable[Ref]) -> list[str]:
        rows = self.plane.scheduler.table.facts.rows
        return list({pod.node: None for ref in refs for pod in self.workloads.get(ref, ()) if pod.node in rows})

    def movable(self, node: str) -> list[Pod]:
        return [pod for pod in self.plane.store.pods_on(node) if pod.active and not tied_to_node(pod)]

    @cached_property
    def _replacements(self) -> dict[str, Pod]:
        """By family, what each healthy controller makes when it loses a pod, as admission leaves it."""
        plane = self.plane.fork()
        rationed = {quota.namespace for quota in plane.store.all(ResourceQuota)}
        for pods in plane.store.broods():
            active = [pod for pod in pods if pod.active]
            healthy = active and all(pod.status.ready for pod in active) and active[0].namespace not in rationed
            if healthy and isinstance(plane.store.owner(active[0]), Scalable):
                deletion.delete(plane, active[0], grace=0)
        deleted = len(plane.log)
        clock.run_controllers(plane)
        made = pods_in(change for change in plane.log[deleted:] if not change.old)
        return {family(pod): pod for pod in made if not pod.node}

    @cached_property
    def _planner(self) -> tuple[ControlPlane, Mask, int]:
        plane = self.plane.fork()
        return plane, fleeting_nodes(plane), sum(1 for _ in plane.scheduler.queue)

    def _spare_nodes(self, old: Pod) -> int:
        (plane, fleeting, waiting), pod = self._planner, self._replacements.get(family(old))
        if pod is None or kubelet.ailment(plane.store, pod) in plane.recorded.never_ready:
            return -1
        if any(first_match(pod.spec.tolerations, taint) for taint in _CLOSING):
            return -1  # it could be sent back to the node that it has lost
        if has_disks(old.spec):
            if len(old.claim_names()) != len(pod.claim_names()):
                return -1
            pod = replace(old, spec=replace(pod.spec, volumes=old.spec.volumes), node="")
        room = Room(plane.scheduler.plan(pod), None)
        return room.spare_nodes() - 1 - waiting if lasts_wherever_it_lands(plane, pod, room.open, fleeting) else -1

    def spare_nodes(self, pod: Pod) -> int:
        """How many other pods could be placed first, wherever, and this one's replacement still be sure to run."""
        key = pod.key if pod.spec.volumes and has_disks(pod.spec) else family(pod)
        if key not in self._spare:
            self._spare[key] = self._spare_nodes(pod)
        return self._spare[key]

    def can_spare(self, node: str) -> bool:
        """Whether each of a node's pods is sure to be replaced elsewhere."""
        pods = self.movable(node)
        few = len(pods) < self.plane.scheduler.table.facts.size
        return few and all(self.spare_nodes(pod) >= len(pods) for pod in pods)

    def one_of_each_class(self, nodes: Sequence[str]) -> dict[str, list[str]]:
        """The first node of each class of like nodes, with all of the class."""
        kinds = PodKinds()
        held = {node: tuple(sorted(map(kinds.token, self.movable(node)))) for node in nodes}
        rough: dict[tuple[int, ...], list[str]] = {}
        for node in nodes:
            rough.setdefault(held[node], []).append(node)
        twins = [node for group in rough.values() if group[1:] for node in group]
        orbits = self._orbits(twins, kinds) if twins else {}
        classes: dict[Hashable, list[str]] = {}
        for node in nodes:
            classes.setdefault(orbits.get(node, node), []).append(node)
        return {members[0]: members for members in classes.values()}

    def _orbits(self, nodes: Sequence[str], kinds: PodKinds) -> dict[str, Hashable]:
        plane, facts = self.plane, self.plane.scheduler.table.facts
        examples = list({kinds.kind(pod): pod for node in nodes for pod in self.movable(node)}.values())
        sight = Sight(facts)
        sight.learn(plane, examples)
        if (highest := max((pod.priority for pod in examples), default=0)) > min(plane.scheduler.table.priorities):
            sight.preempts_below = highest
        held = [tuple(sorted(map(kinds.token, self.movable(node.key)))) for node in facts.nodes]
        symmetry = Symmetry(list(zip(colours(plane, sight, (), kinds), held, strict=True)), sight.columns.values())
        layout = symmetry.layout({})
        return {node: symmetry.orbit(layout, facts.rows[node]) for node in nodes}
