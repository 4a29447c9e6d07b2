"""Shares a bounded number of trials among the workloads that `why` explains."""

from collections.abc import Sequence

from podplan.analysis.fixes import fixes_for
from podplan.analysis.fixes.blockers import Blockers
from podplan.analysis.fixes.causes import cause_of
from podplan.analysis.fixes.results import Advice
from podplan.analysis.fixes.target import placed_and_wanted, target_of, waiting_pod
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.gangs.attempt import try_gang_of
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.simulator.phases import start_cluster

# Effort is counted and never timed, so that results repeat. One unit is about a trial of a few pods on a few nodes.
_EFFORT, _EFFORT_IF_NAMED = 240, 1200
_NODES_PER_UNIT, _PODS_PER_UNIT, _REPLICAS_PER_UNIT = 1000, 30_000, 8
_EXTRA_RUNS_PER_FIX = 3
"""A fix that works is run again with other seeds, or has its nodes added in several rounds."""
_MIN_TRIALS, _MAX_TRIALS = 6, 32

AdviceByPod = dict[str, Advice | None]
"""By pod key. None stands for a pod for which no effort was left."""


def cause_for(plane: ControlPlane, pod: Pod) -> str:
    """Return the likeliest root cause for a Pending pod, without running a trial."""
    return cause_of(Blockers(plane, plane.store.find(*target_of(plane, pod)) or pod, pod))


def _pod_to_fix(plane: ControlPlane, pod: Pod) -> Pod:
    """Return the member of a pod's gang that holds it back, or else the pod itself."""
    tried = try_gang_of(plane, pod)
    return tried.stuck if tried and tried.stuck else pod


def _effort_of_a_trial(plane: ControlPlane, replicas: int) -> int:
    size = plane.store.count(Node) // _NODES_PER_UNIT + plane.store.count(Pod) // _PODS_PER_UNIT
    return 1 + size + replicas // _REPLICAS_PER_UNIT


def fixes_within_budget(plane: ControlPlane, pods: Sequence[Pod], *, started: bool, named: bool) -> AdviceByPod:
    """Return advice for the pods, in their order, until the effort is used up. The first pod always gets advice.

    If the plane's controllers have not `started`, they are started on a fork. A `named` pod gets more effort.
    """
    targets = [target_of(plane, _pod_to_fix(plane, pod)) for pod in pods]
    if pods and not started:
        plane = plane.fork()
        start_cluster(plane)
    advice: dict[Ref, Advice] = {}
    effort_left = _EFFORT_IF_NAMED if named else _EFFORT
    for target in dict.fromkeys(targets):
        workload = plane.store.find(*target)
        waiting = waiting_pod(plane, workload) if workload else None
        if workload is None or waiting is None:
            advice[target] = Advice()
            continue
        _, replicas = placed_and_wanted(plane, workload)
        per_trial = _effort_of_a_trial(plane, replicas)
        if effort_left >= per_trial * _MIN_TRIALS or not any(found.cause for found in advice.values()):
            trials = max(min(effort_left // per_trial, _MAX_TRIALS), _MIN_TRIALS)
            found = advice[target] = fixes_for(plane, waiting, trials=trials)
            effort_left -= per_trial * (found.trials + _EXTRA_RUNS_PER_FIX * len(found.fixes)) + 1 + per_trial // 4
    return {pod.key: advice.get(target) for pod, target in zip(pods, targets, strict=True)}
