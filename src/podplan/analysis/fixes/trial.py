"""Runs a fix's exact commands on a fork, and judges the outcome for the workload and its neighbours."""

from collections import Counter
from collections.abc import Sequence

from podplan.analysis.fixes.rescheduling import stranded_neighbours
from podplan.analysis.fixes.results import Impact, SideEffect, TrialResult
from podplan.analysis.fixes.side_effects import lasting_losses, pod_changes, side_effects
from podplan.analysis.fixes.target import placed_and_wanted, shortfall
from podplan.analysis.forecast import MAX_FORECAST_NODES, new_nodes_under, scale_up_now
from podplan.analysis.place import active_pods
from podplan.autoscaling.base import ADDED_NODES
from podplan.autoscaling.controller import hold_scale_down
from podplan.autoscaling.descheduler import controller as descheduler
from podplan.cluster.choices import Chooser
from podplan.cluster.observed import timing
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.base import Object
from podplan.model.errors import PodplanError
from podplan.model.nodes import HOSTNAME, Node
from podplan.model.words import some
from podplan.model.workloads import Workload
from podplan.scheduler.engine import Messages
from podplan.simulator import clock

_SPARE_SECONDS = 60
_MAX_COUNTS_SHOWN = 6


def _run_steps(plane: ControlPlane, steps: Sequence[str]) -> str | None:
    """Run steps on the plane. Return the error of the first that fails."""
    from podplan.steps.runner import parse, run  # slow to import, and `capacity` runs no steps

    for line in steps:
        try:
            done = run(plane, parse(line))
        except PodplanError as error:
            return str(error)
        if not done.ok:
            return " ".join(done.output[-1:])
    return None


def wait_for(plane: ControlPlane, target: Ref) -> None:
    """Run the clock until the workload is complete, or for as long as a rollout of one pod at a time could take."""
    hold_scale_down(plane)  # what these two would move is no effect of a fix
    descheduler.hold(plane)
    workload, assumed = plane.store.find(*target), plane.assumptions
    seconds: float = _SPARE_SECONDS if assumed.use_grace_periods else 0
    if isinstance(workload, Workload):
        startups = (timing.startup_seconds(plane, pod) for pod in active_pods(plane, workload))
        per_pod = workload.spec.min_ready_seconds + next(startups, assumed.startup_seconds)
        if assumed.use_grace_periods:
            per_pod += workload.spec.template.spec.termination_grace_period_seconds
        _, wanted = placed_and_wanted(plane, workload)
        seconds += per_pod * (wanted + 1)
    clock.run_until(plane, plane.after(seconds), lambda: not shortfall(plane, target))


def scale_up_for(plane: ControlPlane, target: Ref) -> int:
    """Let the autoscaler add nodes until the workload is complete or no more will help. Return how many it added."""
    total = 0
    while shortfall(plane, target) and (added := scale_up_now(plane, MAX_FORECAST_NODES - total)):
        total += added
        wait_for(plane, target)
    return total


def _describe_placement(plane: ControlPlane, workload: Object) -> str:
    """Return text like `6 of 6 run, 2/2/2`. Pods are counted by node, or by the domain that they are spread over."""
    pods = [pod for pod in active_pods(plane, workload) if pod.node]
    running = "{} of {} run".format(*placed_and_wanted(plane, workload))
    by_node = Counter(pod.node for pod in pods)
    if len(by_node) <= 1:
        return f"{running}, on {pods[0].node}" if pods else running
    key = next((c.topology_key for c in pods[-1].spec.topology_spread_constraints if c.topology_key != HOSTNAME), "")
    nodes = (plane.get(Node, "", pod.node) for pod in pods)
    by_domain = Counter(node.labels.get(key) if node else None for node in nodes)
    if None in by_domain:
        counts, unit = list(by_node.values()), ""
    else:
        counts, unit = list(by_domain.values()), f" by {key.rpartition('/')[2]}"
    if len(counts) > _MAX_COUNTS_SHOWN:
        return f"{running}, on {len(by_node):,} nodes"
    return f"{running}, {'/'.join(map(str, sorted(counts, reverse=True)))}{unit}"


def judge_fork(plane: ControlPlane, target: Ref, *, growing: bool = False) -> TrialResult:
    """Judge a fork by everything that has happened on it. If it is `growing`, the autoscaler may add nodes first."""
    wait_for(plane, target)
    known = set(ADDED_NODES(plane))
    if growing:
        scale_up_for(plane, target)
    workload, problem = plane.store.find(*target), shortfall(plane, target)
    if problem or workload is None:
        return TrialResult(False, problem or "", plane)
    top, changed = workload_of(plane.store, workload), pod_changes(plane)
    if losses := lasting_losses(plane, top, changed):
        return TrialResult(False, f"it {some(losses)}", costs_others_pods=True)
    new_nodes = new_nodes_under(plane, active_pods(plane, workload), known)
    effects = side_effects(plane, top, changed, scaled_up=bool(new_nodes))
    if new_nodes:
        effects.insert(0, SideEffect(f"the autoscaler adds {new_nodes}"))
    return TrialResult(True, _describe_placement(plane, workload), plane, effects)


def _try_once(
    plane: ControlPlane, fork: ControlPlane, target: Ref, steps: Sequence[str], *, growing: bool
) -> TrialResult:
    fork.scheduler.messages = Messages.FIRST  # a trial is judged by where the pods are
    hold_scale_down(fork)
    descheduler.hold(fork)
    if error := _run_steps(fork, steps):
        return TrialResult(False, f"refused: {error}")
    trial = judge_fork(fork, target, growing=growing)
    workload = fork.store.find(*target)
    if not trial.works or workload is None:
        return trial
    stranded = stranded_neighbours(plane, fork, workload_of(fork.store, workload))
    return trial._replace(effects=[*trial.effects, *stranded])


def try_steps(
    plane: ControlPlane, target: Ref, steps: Sequence[str], *, repeats: int = 0, growing: bool = False
) -> TrialResult:
    """Run steps on a fork. They work if all the target's pods run, its rollout ends, and no neighbour loses a pod.

    If the scheduler had to break a tie, the trial is repeated with other seeds. All must pass, and harm in any counts.
    """
    fork = plane.fork()
    first = _try_once(plane, fork, target, steps, growing=growing)
    if not first.works or not fork.chooser.made:
        return first
    effects = list(first.effects)
    seen = set(effects)
    for seed in range(1, repeats + 1):
        fork = plane.fork()
        fork.chooser = Chooser(seed)
        again = _try_once(plane, fork, target, steps, growing=growing)
        if not again.works:
            return again._replace(result=f"as ties may fall, {again.result}")
        for effect in again.effects:
            if effect.impact is not Impact.NONE and effect not in seen:
                seen.add(effect)
                effects.append(effect._replace(text=f"as ties may fall, {effect.text}"))
    return first._replace(effects=effects)
