"""Rollouts: the one that the manifests start or, for every other workload, a restart."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.check import workload_status
from podplan.analysis.check.context import CheckContext, Violation
from podplan.analysis.check.search.exploration import Exploration, Failures, explore
from podplan.analysis.check.search.resumable import ResumableRun, run_to_rest
from podplan.analysis.check.search.tree import FinalState
from podplan.analysis.check.steady_state import SteadyState
from podplan.analysis.check.workload_status import FailureKind
from podplan.analysis.spreads import have_hard_spread
from podplan.cluster.observed import timing
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.rollout import Rollable, rollout_status
from podplan.model.words import counted
from podplan.model.workloads import DaemonSet
from podplan.simulator.phases import RunPhase, one_second
from podplan.steps import runner
from podplan.steps.parsing.shell import kubectl

RULES: dict[FailureKind, str] = {"stuck": "rollout-stuck", "skewed": "rollout-skew"}

_SECOND_LOOK = 300
"""The states for a restart before the manifests, or after a fix."""
_FROM_ONE_PLACEMENT = "the restart begins from one placement"
_READY_AT_ONCE = "pods are ready at once"
_SKEWS_WITH_SLOW_STARTS = (
    "a restart can end outside its hard spread if pods take time to start, as real ones do; "
    "--startup-time 10s shows how"
)


class Restart(NamedTuple):
    workload: Ref
    budget: int
    sought: tuple[FailureKind, ...]


def restart_step(ref: Ref) -> str:
    return kubectl("rollout", "restart", "-n", ref.namespace, f"{ref.kind.partition('.')[0].lower()}/{ref.name}")


def obstacle(state: SteadyState, ref: Ref) -> str | None:
    """Why a restart would show nothing."""
    workload = state.plane.store.find(*ref)
    if not isinstance(workload, Rollable) or workload_status.held_back(workload):
        return workload_status.held_back(workload)
    status = rollout_status(workload)
    if not status.desired:
        return "it has no pods to replace"
    return None if status.complete else "it is not whole to begin with"


def _cannot_go_wrong(state: SteadyState, restart: Restart) -> bool:
    pods = state.workloads.get(restart.workload, [])
    if "skewed" in restart.sought and have_hard_spread(pods):
        return False
    if "stuck" not in restart.sought:
        return True
    return state.prover.all_replaced(pods)


def _failures(ref: Ref, ending: FinalState) -> Failures:
    failure = workload_status.rollout_failure(
        ending.plane, ref, workload_status.stranded(ending.plane, ending.pods).get(ref)
    )
    return {(failure[0], ref): failure[1]} if failure else {}


def try_restart(state: SteadyState, restart: Restart) -> Exploration:
    if _cannot_go_wrong(state, restart):
        return Exploration(counts_are_decided=True, spreads_are_decided=True)
    ref, step = restart.workload, runner.parse(restart_step(restart.workload))

    def begin(plane: ControlPlane) -> None:
        runner.run(plane, step, at_once=True)
        run_to_rest(plane)

    course = ResumableRun(state.plane, [one_second(state.plane), RunPhase(begin, run_to_rest)])
    reference_run = course.run()
    spread = have_hard_spread(state.workloads[ref])
    sought = [kind for kind in restart.sought if kind == "stuck" or spread]
    return explore(
        course,
        reference_run,
        partial(_failures, ref),
        restart.budget,
        spreads=[ref] * ("skewed" in sought),
        enough=lambda found: all((kind, ref) in found.counterexamples for kind in sought),
    )


def _skews_with_slow_starts(state: SteadyState, restart: Restart) -> bool:
    """Pods that are ready at once replace the old ones one by one, and real ones come in batches."""
    plane = state.plane.fork()
    plane.assumptions = replace(plane.assumptions, startup_seconds=1)
    return ("skewed", restart.workload) in try_restart(SteadyState(plane), restart).counterexamples


def _start_at_once(state: SteadyState, ref: Ref) -> bool:
    return not any(timing.startup_seconds(state.plane, pod) for pod in state.workloads.get(ref, [])[:1])


def _warn_of_slow_starts(context: CheckContext, spared: list[Restart]) -> None:
    state = context.steady_state
    doubted = [
        Restart(ref, min(budget, _SECOND_LOOK), ("skewed",))
        for ref, budget, _ in spared
        if have_hard_spread(state.workloads[ref]) and _start_at_once(state, ref)
    ]
    for restart, skews in zip(doubted, context.sweep("Restarting", _skews_with_slow_starts, doubted), strict=True):
        if skews:
            state.plane.warnings.add(_SKEWS_WITH_SLOW_STARTS, f"{restart.workload.namespace}/{restart.workload}")


def _neighbours(context: CheckContext) -> Iterator[Ref]:
    """Those that a lack of room could stop: a DaemonSet that does not surge makes its own."""
    state, subjects = context.steady_state, set(context.apply_run.subjects)
    for ref in state.workloads:
        workload = state.plane.store.find(*ref)
        in_place = isinstance(workload, DaemonSet) and not workload.spec.update_strategy.rolling_update.max_surge
        if ref not in subjects and not in_place and not obstacle(state, ref):
            yield ref


def _harm(found: Exploration, kind: FailureKind, ref: Ref, *, on_arrival: bool) -> Iterator[Violation]:
    if counterexample := found.counterexamples.get((kind, ref)):
        luck = "as ties may fall, " * (kind == "stuck" and not found.always(kind, ref))
        message = f"{luck}{'its rollout' if on_arrival else 'a restart'} {counterexample.message}"
        yield Violation(
            ref, message, [] if on_arrival else [restart_step(ref)], counterexample.choices, on_apply=on_arrival
        )


def examine(kind: FailureKind, context: CheckContext) -> Iterator[Violation]:
    apply_run, state, rule = context.apply_run, context.steady_state, RULES[kind]
    started = apply_run.rolling if context.leads else []

    def conclude(ref: Ref, found: Exploration, *assumed: str) -> None:
        spread = kind == "skewed" and have_hard_spread(state.workloads.get(ref, []))
        pace = [_READY_AT_ONCE] * (spread and _start_at_once(state, ref))
        context.conclude(rule, ref, found.conclusion(kind, ref), found.states, *assumed, *pace)

    for ref in started:
        conclude(ref, apply_run.exploration)
        yield from _harm(apply_run.exploration, kind, ref, on_arrival=True)
    restartable = []
    for ref in apply_run.subjects:
        if ref not in apply_run.rolling and isinstance(state.plane.store.find(*ref), Rollable):
            if reason := obstacle(state, ref):
                context.skip(rule, reason, ref)
            else:
                restartable.append(ref)
    sought = tuple(one for one, name in RULES.items() if name in context.rules)
    restarts = context.share(Restart(ref, context.budget // len(restartable), sought) for ref in restartable)
    outcomes = dict(zip(restarts, context.sweep("Restarting", try_restart, restarts), strict=True))
    for restart, found in outcomes.items():
        conclude(restart.workload, found, _FROM_ONE_PLACEMENT)
        yield from _harm(found, kind, restart.workload, on_arrival=False)
    if kind == "skewed":
        _warn_of_slow_starts(context, [restart for restart, found in outcomes.items() if not found.counterexamples])
    others = context.share(Restart(ref, 0, ("stuck",)) for ref in _neighbours(context) if kind == "stuck")
    for restart, found in zip(others, context.sweep("Restarting neighbours", try_restart, others), strict=True):
        yield from _harm(found, kind, restart.workload, on_arrival=False)
    tried = {"rollout": len(started), "restart": len(restarts), "neighbour's restart": len(others)}
    if any(tried.values()):
        context.cover(rule, ", ".join(counted(count, noun) for noun, count in tried.items() if count))
    elif all(skipped.rule != rule for skipped in context.skipped):
        context.skip(rule, "there is no rollout to try")


def recurs(kind: FailureKind, state: SteadyState, violation: Violation) -> bool:
    """A rollout that the manifests start is new, whatever a restart would have done."""
    if violation.on_apply or obstacle(state, violation.workload):
        return False
    found = state.recall(try_restart, Restart(violation.workload, _SECOND_LOOK, (kind,)))
    return (kind, violation.workload) in found.counterexamples
