"""A cluster at rest, from which drains, failures and restarts are tried."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, TypeVar

from podplan.analysis.check.proofs.replacements import ReplacementProver
from podplan.analysis.check.search.resumable import run_to_rest
from podplan.analysis.check.search.symmetry import NodeSignatures, PodSignatures, Symmetry
from podplan.cluster.owners import pods_by_workload
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.model.pods import Pod
from podplan.model.workloads import CronJob, Workload
from podplan.simulator import clock
from podplan.steps import runner

Result = TypeVar("Result")

_WORKLOAD_KINDS = ("Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "ReplicationController",
                   "Job.batch", "CronJob.batch")  # fmt: skip


def take(plane: ControlPlane, line: str) -> runner.StepResult:
    return runner.run(plane, runner.parse(line), files={})


def waited(plane: ControlPlane, since: datetime) -> list[str]:
    """The step that stands for the time that has run. The plane is brought to where that step would leave it."""
    seconds = math.ceil((plane.now - since).total_seconds())
    if seconds:
        clock.run_until(plane, plane.after(1 + seconds, since))
    return [f"wait {seconds}s"] if seconds else []


def wait_out(plane: ControlPlane) -> list[str]:
    since = plane.now
    run_to_rest(plane)
    return waited(plane, since)


def tied_to_node(pod: Pod) -> bool:
    owner = pod.metadata.controller
    return pod.static or (owner is not None and owner.kind in ("DaemonSet", "Node"))


class SteadyState:
    """Its plane is only ever forked. `steps` and `choices` are how `what-if` comes to it."""

    def __init__(self, plane: ControlPlane, steps: Sequence[str] = (), choices: Sequence[str] = ()) -> None:
        self.plane, self.steps, self.choices = plane, list(steps), list(choices)
        self.memory: dict[Hashable, Any] = {}
        """What each trial has shown."""

    def recall(self, trial: Callable[["SteadyState", Any], Result], target: Hashable) -> Result:
        if (trial, target) not in self.memory:
            self.memory[trial, target] = trial(self, target)
        result: Result = self.memory[trial, target]
        return result

    @cached_property
    def workloads(self) -> dict[Ref, list[Pod]]:
        """Each workload, with its active pods."""
        store = self.plane.store
        groups = {ref: [pod for pod in pods if pod.active] for ref, pods in pods_by_workload(store).items()}
        tops = (obj for kind in _WORKLOAD_KINDS for obj in store.list_kind(kind) if obj.metadata.controller is None)
        idle: dict[Ref, list[Pod]] = {ref_of(obj): [] for obj in tops if isinstance(obj, Workload | CronJob)}
        return idle | {ref: pods for ref, pods in groups.items() if pods or ref.kind == Pod.KIND}

    def nodes_of(self, refs: Iterable[Ref]) -> list[str]:
        rows = self.plane.scheduler.nodes.rows
        return list({pod.node: None for ref in refs for pod in self.workloads.get(ref, ()) if pod.node in rows})

    def movable(self, node: str) -> list[Pod]:
        return [pod for pod in self.plane.store.pods_on(node) if pod.active and not tied_to_node(pod)]

    @cached_property
    def prover(self) -> ReplacementProver:
        return ReplacementProver(self.plane)

    def can_spare(self, *nodes: str) -> bool:
        """Whether each of the nodes' pods is sure to be replaced elsewhere."""
        return self.prover.all_replaced([pod for node in nodes for pod in self.movable(node)], nodes)

    def one_of_each_class(self, nodes: Sequence[str]) -> dict[str, list[str]]:
        """The first node of each class of like nodes, with all of the class."""
        kinds = PodSignatures()
        held = {node: tuple(sorted(map(kinds.for_controllers, self.movable(node)))) for node in nodes}
        rough: dict[tuple[int, ...], list[str]] = {}
        for node in nodes:
            rough.setdefault(held[node], []).append(node)
        twins = [node for group in rough.values() if group[1:] for node in group]
        orbits = self._orbits(twins, kinds) if twins else {}
        classes: dict[Hashable, list[str]] = {}
        for node in nodes:
            classes.setdefault(orbits.get(node, node), []).append(node)
        return {members[0]: members for members in classes.values()}

    def _orbits(self, nodes: Sequence[str], kinds: PodSignatures) -> dict[str, Hashable]:
        plane, rows = self.plane, self.plane.scheduler.nodes.rows
        examples = list({kinds.for_scheduler(pod): pod for node in nodes for pod in self.movable(node)}.values())
        signatures = NodeSignatures(plane.scheduler.nodes)
        signatures.add_pods(plane, examples)
        highest = max((pod.priority for pod in examples), default=0)
        if plane.scheduler.has_pods_below(highest):
            signatures.preempting_priority = highest
        held = [tuple(sorted(map(kinds.for_controllers, self.movable(node)))) for node in rows]
        leaves = list(zip(signatures.compute(plane, (), kinds), held, strict=True))
        symmetry = Symmetry(leaves, signatures.inputs.columns.values())
        layout = symmetry.layout({})
        return {node: symmetry.class_of(layout, rows[node]) for node in nodes}
