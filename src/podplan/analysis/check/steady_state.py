"""A cluster at rest, from which drains, failures and restarts are tried."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from functools import cache, cached_property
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
_MIN_KEPT_RUNS, _PODS_IN_KEPT_RUNS = 4, 50_000
"""A kept run takes memory in proportion to its cluster, so a smaller cluster may keep more."""


def run_step(plane: ControlPlane, line: str) -> runner.StepResult:
    """Run one line as `what-if` would."""
    return runner.run(plane, runner.parse(line), files={})


def rest_and_wait(plane: ControlPlane, since: datetime) -> list[str]:
    """Run the plane until it is at rest. Return the `wait` step that replays the time since `since`, if any passed."""
    run_to_rest(plane)
    seconds = math.ceil((plane.now - since).total_seconds())
    if not seconds:
        return []
    clock.run_until(plane, plane.after(1 + seconds, since))  # a step begins one second after the last
    return [f"wait {seconds}s"]


def tied_to_node(pod: Pod) -> bool:
    """Return True for a static pod or a DaemonSet's pod, which nothing replaces on another node."""
    owner = pod.metadata.controller
    return pod.static or (owner is not None and owner.kind in ("DaemonSet", "Node"))


class SteadyState:
    """A cluster at rest, with the results of the trials that were run on forks of it."""

    def __init__(self, plane: ControlPlane, steps: Sequence[str] = (), choices: Sequence[str] = ()) -> None:
        """`steps` and `choices` bring `what-if` to this state."""
        self.plane, self.steps, self.choices = plane, list(steps), list(choices)
        self.results: dict[Hashable, Any] = {}
        """By trial and target, the trial's result."""
        self._runs: dict[Hashable, ControlPlane] = {}

    def cached(self, trial: Callable[["SteadyState", Any], Result], target: Hashable) -> Result:
        """Return the result of a trial, which is run only once for each target."""
        if (trial, target) not in self.results:
            self.results[trial, target] = trial(self, target)
        result: Result = self.results[trial, target]
        return result

    def keep_run(self, steps: Sequence[str], end: ControlPlane) -> None:
        """Keep the end of a run for `replay`. Only the latest are kept."""
        self._runs[tuple(steps), tuple(end.chooser.made)] = end
        if len(self._runs) > max(_MIN_KEPT_RUNS, _PODS_IN_KEPT_RUNS // (end.store.count(Pod) + 1)):
            del self._runs[next(iter(self._runs))]

    def replay(self, steps: Sequence[str], choices: Sequence[str]) -> ControlPlane:
        """Return the cluster at rest after these steps and choices. It may be shared, so fork it to change it."""
        plane = self._runs.get((tuple(steps), tuple(choices)))
        if plane is None:
            plane = self.plane.fork()
            plane.chooser.script = choices
            for step in steps:
                run_step(plane, step)
            run_to_rest(plane)
            self.keep_run(steps, plane)
        return plane

    @cached_property
    def workloads(self) -> dict[Ref, list[Pod]]:
        """Each workload, with its active pods."""
        store, found = self.plane.store, dict[Ref, list[Pod]]()
        for kind in _WORKLOAD_KINDS:
            for obj in store.list_kind(kind):
                if isinstance(obj, Workload | CronJob) and obj.metadata.controller is None:
                    found[ref_of(obj)] = []
        for ref, pods in pods_by_workload(store).items():
            active = [pod for pod in pods if pod.active]
            if active or ref.kind == Pod.KIND:
                found[ref] = active
        return found

    def nodes_of(self, refs: Iterable[Ref]) -> list[str]:
        """Return the nodes that hold pods of these workloads."""
        rows = self.plane.scheduler.nodes.rows
        return list({pod.node: None for ref in refs for pod in self.workloads.get(ref, ()) if pod.node in rows})

    def movable_pods(self, node: str) -> list[Pod]:
        """Return the pods that would have to be replaced elsewhere if the node were lost."""
        return [pod for pod in self.plane.store.pods_on(node) if pod.active and not tied_to_node(pod)]

    @cached_property
    def prover(self) -> ReplacementProver:
        return ReplacementProver(self.plane)

    def can_spare(self, *nodes: str) -> bool:
        """Return True if every pod of these nodes is sure to be replaced elsewhere."""
        return self.prover.all_replaced([pod for node in nodes for pod in self.movable_pods(node)], nodes)

    def group_interchangeable(self, nodes: Sequence[str]) -> dict[str, list[str]]:
        """Group the nodes whose drain or failure has the same result. The key of a group is its first node."""
        plane, rows, numbers = self.plane, self.plane.scheduler.nodes.rows, PodSignatures()

        @cache
        def pod_signatures(node: str) -> Hashable:
            return tuple(sorted(map(numbers.for_controllers, self.movable_pods(node))))

        by_pods: dict[Hashable, list[str]] = {}
        for node in nodes:
            by_pods.setdefault(pod_signatures(node), []).append(node)
        candidates = [node for group in by_pods.values() if len(group) > 1 for node in group]
        classes: dict[str, Hashable] = {}
        if candidates:
            pods = {numbers.for_scheduler(pod): pod for node in candidates for pod in self.movable_pods(node)}
            signatures = NodeSignatures(plane.scheduler.nodes)
            signatures.add_pods(plane, list(pods.values()))
            highest = max((pod.priority for pod in pods.values()), default=0)
            if plane.scheduler.has_pods_below(highest):
                signatures.preempting_priority = highest
            leaves = list(zip(signatures.compute(plane, (), numbers), map(pod_signatures, rows), strict=True))
            symmetry = Symmetry(leaves, signatures.inputs.columns.values())
            layout = symmetry.layout({})
            classes = {node: symmetry.class_of(layout, rows[node]) for node in candidates}
        groups: dict[Hashable, list[str]] = {}
        for node in nodes:
            groups.setdefault(classes.get(node, node), []).append(node)
        return {group[0]: group for group in groups.values()}
