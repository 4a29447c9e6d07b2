"""skew: running pods that break their spread, their required affinity or a NoSchedule taint of their node."""

from collections.abc import Iterator, Sequence

import numpy as np

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.results import TriedFix
from podplan.analysis.check.rules.skew_constraints import constraints_of
from podplan.analysis.check.rules.skew_search import ReplacementSearch
from podplan.analysis.check.steady_state import SteadyState, run_step, tied_to_node
from podplan.analysis.place import active_pods
from podplan.apiserver import eviction
from podplan.cluster.choices import Chooser
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.errors import ApiError
from podplan.model.pods import Pod
from podplan.model.words import counted
from podplan.model.workloads import Scalable, Workload
from podplan.scheduler.simulation import Simulation
from podplan.steps.parsing.shell import kubectl

_SEEDS = 5


class _PlacedPods:
    """A workload's pods that are on a node, with their constraints."""

    def __init__(self, plane: ControlPlane, pods: Sequence[Pod]) -> None:
        rows = plane.scheduler.nodes.rows
        self.pods = [pod for pod in pods if pod.node in rows and not tied_to_node(pod)]
        self.rows = np.array([rows[pod.node] for pod in self.pods], np.int64)
        self.constraints = constraints_of(plane, self.pods, self.rows) if self.pods else []
        self.broken = [each for each in self.constraints if each.moves_needed(self.rows)]


def _bypasses_scheduler(plane: ControlPlane, ref: Ref) -> bool:
    workload = plane.store.find(*ref)
    return isinstance(workload, Workload) and bool(workload.spec.template.spec.node_name)


def _examine(context: CheckContext) -> Iterator[Violation]:
    apply_run, state = context.apply_run, context.steady_state
    if not context.is_first_shard:
        return
    context.add_checked(RULE.name, counted(len(apply_run.subjects), "workload"))
    for ref in apply_run.subjects:
        placed = _PlacedPods(state.plane, state.workloads.get(ref, ()))
        # How a rollout ends is for `rollout-skew` to say.
        if placed.broken and ref not in apply_run.rolling and not _bypasses_scheduler(state.plane, ref):
            rows = placed.rows
            in_excess = np.any([each.excess(rows) > 0 for each in placed.broken], axis=0)
            offending = [placed.pods[index] for index in in_excess.nonzero()[0].tolist()]
            parts = [*(each.describe(rows) for each in placed.broken), *_obstacles(state.plane, offending)]
            yield Violation(ref, "; ".join(parts), nodes=list(dict.fromkeys(pod.node for pod in offending)))


def _obstacles(plane: ControlPlane, offending: Sequence[Pod]) -> Iterator[str]:
    """Yield what stands in the way of replacing these pods, which explains a finding that has no fix."""
    if not offending:
        return
    if not any(_budgets_allow(plane, pod) for pod in offending):
        yield "a PodDisruptionBudget lets none of them be evicted"
    simulation = Simulation(plane.scheduler)
    if not len(simulation.scheduler.best_nodes(simulation.remove_pod(offending[0]))):
        yield f"no node fits a replacement for {offending[0].name}"


def _recurs(state: SteadyState, violation: Violation) -> bool:
    return bool(_PlacedPods(state.plane, state.workloads.get(violation.workload, ())).broken)


def _budgets_allow(plane: ControlPlane, pod: Pod) -> bool:
    try:
        eviction.check(plane, pod)
    except ApiError:
        return False
    return True


def _steps_for(pod: Pod, ref: Ref, ready: int) -> list[str]:
    """Return the commands that delete a pod and wait until its replacement is ready."""
    kind = ref.kind.lower().removesuffix(".apps")
    until = f"--for=jsonpath={{.status.readyReplicas}}={ready}"
    return [
        kubectl("delete", "pod", pod.name, "-n", pod.namespace),
        kubectl("wait", f"{kind}/{ref.name}", "-n", ref.namespace, until, "--timeout=30m"),
    ]


def _try(plane: ControlPlane, ref: Ref, pods: Sequence[Pod], ready: int) -> list[str] | None:
    """Replace the pods on a fork. Return the side effects, or None if a budget refuses or the skew remains."""
    from podplan.analysis.fixes.trial import judge_fork

    for pod in pods:
        current = plane.get(Pod, pod.namespace, pod.name)
        if current is None or not _budgets_allow(plane, current):
            return None
        if not all(run_step(plane, step).ok for step in _steps_for(pod, ref, ready)):
            return None
    trial = judge_fork(plane, ref)
    if not trial.works or _PlacedPods(plane, active_pods(plane, plane.store.find(*ref))).broken:
        return None
    return [effect.text for effect in trial.effects]


def _find_fix(context: CheckContext, violation: Violation) -> TriedFix | None:
    from podplan.analysis.fixes.commands import is_safe_name

    state, ref = context.steady_state, violation.workload
    if not isinstance(state.plane.store.find(*ref), Scalable):
        return None  # nothing replaces a bare pod, and a Job's would lose its work
    plane = state.plane.fork()
    placed = _PlacedPods(plane, state.workloads[ref])
    pods = placed.pods
    # A pod that podplan has made has another name in the real cluster.
    movable = [index for index, pod in enumerate(pods) if not plane.loaded.lacks(pod) and _budgets_allow(plane, pod)]
    found = ReplacementSearch(plane, pods, placed.rows, placed.constraints, movable).run()
    if found is None or not all(map(is_safe_name, [ref.name, ref.namespace, *(pod.name for pod in found.pods)])):
        return None
    ready, effects = sum(pod.status.ready for pod in pods), []
    for seed in range(_SEEDS):
        fork = plane.fork()
        fork.chooser = Chooser(seed)
        tried = _try(fork, ref, found.pods, ready)
        if tried is None:
            return None
        effects += tried
        if not fork.chooser.made:
            break
    summary = "delete these pods one at a time" if len(found.pods) > 1 else "delete this pod"
    if found.fewest and len(found.pods) > 1:
        summary += "; no fewer will do"
    steps = [step for pod in found.pods for step in _steps_for(pod, ref, ready)]
    return TriedFix(summary, steps, list(dict.fromkeys(effects)))


RULE = CheckRule(
    "skew",
    "note",
    "Running pods break their spread, their required affinity or a NoSchedule taint of their node.",
    _examine,
    _recurs,
    find_fix=_find_fix,
)
