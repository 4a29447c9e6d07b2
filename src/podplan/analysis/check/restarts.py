"""What `rollout-stuck` and `rollout-skew` share. They judge the rollout that the manifests start, or else a restart."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from podplan.analysis.check.context import CheckContext, Violation
from podplan.analysis.check.search.exploration import Exploration, Failures, explore
from podplan.analysis.check.search.resumable import ResumableRun, run_to_rest
from podplan.analysis.check.search.tree import FinalState, SearchBudget
from podplan.analysis.check.steady_state import SteadyState
from podplan.analysis.check.workload_status import FailureKind, missing_pods, rollout_failures, why_no_rollout
from podplan.analysis.spreads import have_hard_spread
from podplan.cluster.observed import timing
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.workloads.operators.registry import has_adapter
from podplan.model.pods import Pod
from podplan.model.rollout import Rollable, rollout_status
from podplan.model.selectors import requirements_of
from podplan.model.words import counted
from podplan.model.workloads import CustomWorkload, DaemonSet
from podplan.scheduler.engine import Messages
from podplan.simulator.phases import RunPhase, one_second
from podplan.steps import runner
from podplan.steps.parsing.shell import kubectl

_STATES_FOR_A_RECHECK = 300
"""The budget of a restart before the manifests, after a fix, or with slow starts."""
_SKEWS_WITH_SLOW_STARTS = (
    "a restart can end outside its hard spread if pods take time to start, as real ones do; "
    "--startup-time 10s shows how"
)


class Restart(NamedTuple):
    """A restart to try, and the failures to search for."""

    workload: Ref
    budget: SearchBudget
    sought: tuple[FailureKind, ...]


def restart_step(ref: Ref) -> str:
    return kubectl("rollout", "restart", "-n", ref.namespace, f"{ref.kind.partition('.')[0].lower()}/{ref.name}")


def why_no_restart(state: SteadyState, ref: Ref) -> str | None:
    """Return why a restart would show nothing, or None if it is worth trying."""
    workload = state.plane.store.find(*ref)
    if not isinstance(workload, Rollable) or why_no_rollout(workload):
        return why_no_rollout(workload)
    status = rollout_status(workload)
    if not status.desired:
        return "it has no pods to replace"
    return None if status.complete else "it is not whole to begin with"


def _failures(ref: Ref, final: FinalState) -> Failures:
    """Return how a restart has failed."""
    workload = final.plane.store.find(*ref)
    is_complete = isinstance(workload, Rollable) and rollout_status(workload).complete
    return rollout_failures(final.plane, ref, {} if is_complete else missing_pods(final.plane, final.pods))


def _may_skew(state: SteadyState, pods: list[Pod]) -> bool:
    """Return False if each hard spread constraint of these replicas selects no more pods than its maxSkew."""
    constraints = (one for pod in pods for one in pod.spec.topology_spread_constraints if one.hard)
    for constraint in constraints:
        selected = state.plane.store.select(pods[0].namespace, requirements_of(constraint.label_selector))
        if len({pod.key for pod in (*selected, *pods)}) > constraint.max_skew:
            return True
    return False


def try_restart(state: SteadyState, restart: Restart, *, needs_proofs: bool = True) -> Exploration:
    """Search the ties of a restart, unless it is proved that nothing can go wrong."""
    ref, pods = restart.workload, state.workloads.get(restart.workload, [])
    sought = [kind for kind in restart.sought if kind == "stuck" or _may_skew(state, pods)]
    if not sought or (sought == ["stuck"] and state.prover.all_replaced(pods)):
        return Exploration(counts_are_decided=True, spreads_are_decided=True)
    step = runner.parse(restart_step(ref))

    def begin(plane: ControlPlane) -> None:
        plane.scheduler.messages = Messages.NONE
        runner.run(plane, step, at_once=True)
        run_to_rest(plane)

    def resume(plane: ControlPlane) -> None:
        plane.scheduler.messages = Messages.NONE
        run_to_rest(plane)

    resumable = ResumableRun(state.plane, [one_second(state.plane), RunPhase(begin, resume)])
    return explore(
        resumable,
        resumable.run(),
        partial(_failures, ref),
        restart.budget,
        spreads=[ref] if "skewed" in sought else [],
        enough=lambda found: all((kind, ref) in found.counterexamples for kind in sought),
        needs_proofs=needs_proofs,
    )


def _depends_on_startup_time(state: SteadyState, ref: Ref) -> bool:
    """Return True if the workload has a hard spread, and its pods are taken to be ready at once."""
    pods = state.workloads.get(ref, [])
    return have_hard_spread(pods) and not timing.startup_seconds(state.plane, pods[0])


def _skews_with_slow_starts(state: SteadyState, restart: Restart) -> bool:
    """Try a restart whose pods take a second to start. They then replace the old ones in batches, as real ones do."""
    slow = SteadyState(state.plane.fork())
    slow.plane.assumptions = replace(slow.plane.assumptions, startup_seconds=1)
    slow.workloads = state.workloads
    return ("skewed", restart.workload) in try_restart(slow, restart, needs_proofs=False).counterexamples


def _warn_of_slow_starts(context: CheckContext, refs: list[Ref], budget: SearchBudget) -> None:
    state, budget = context.steady_state, budget._replace(states=min(budget.states, _STATES_FOR_A_RECHECK))
    restarts = [Restart(ref, budget, ("skewed",)) for ref in refs if _depends_on_startup_time(state, ref)]
    results = context.run_trials("Restarting", _skews_with_slow_starts, restarts)
    for (ref, _, _), skews in zip(restarts, results, strict=True):
        if skews:
            state.plane.warnings.add(_SKEWS_WITH_SLOW_STARTS, f"{ref.namespace}/{ref}")


def _neighbours(context: CheckContext) -> Iterator[Ref]:
    """Yield the neighbours whose restart the manifests can affect."""
    run, state, subjects = context.apply_run, context.steady_state, set(context.apply_run.subjects)
    for ref in state.workloads:
        workload, affected = state.plane.store.find(*ref), ref in run.affected
        if isinstance(workload, DaemonSet):  # it needs room only if it surges, but then on every node
            surges = bool(workload.spec.update_strategy.rolling_update.max_surge)
            affected = surges and (affected or bool(run.scope and run.scope.growing))
        if affected and ref not in subjects and not why_no_restart(state, ref):
            yield ref


def _restartable_subjects(context: CheckContext, rule: str) -> Iterator[Ref]:
    """Yield the subjects to restart, and record why the others are skipped."""
    for ref in context.apply_run.subjects:
        store = context.steady_state.plane.store
        workload = store.find(*ref)
        if ref in context.apply_run.rolling:
            continue
        if isinstance(workload, CustomWorkload) or has_adapter(store, ref.kind):
            context.add_skipped(rule, "podplan tries no restart of its kind", ref)
        elif isinstance(workload, Rollable):
            if reason := why_no_restart(context.steady_state, ref):
                context.add_skipped(rule, reason, ref)
            else:
                yield ref


def examine(rule: str, kind: FailureKind, context: CheckContext) -> Iterator[Violation]:
    """Yield the rollouts and restarts that can end in this kind of failure."""
    run, state = context.apply_run, context.steady_state
    started = dict.fromkeys(run.rolling if context.is_first_shard else (), run.exploration)
    subjects = list(_restartable_subjects(context, rule))
    budget = context.budget._replace(states=context.budget.states // max(len(subjects), 1))

    def restart(
        label: str, refs: list[Ref], each: SearchBudget, sought: tuple[FailureKind, ...]
    ) -> dict[Ref, Exploration]:
        results = context.run_trials(label, try_restart, [Restart(ref, each, sought) for ref in refs])
        return dict(zip(refs, results, strict=True))

    restarted = restart("Restarting", context.in_shard(subjects), budget, context.rollout_failures)
    neighbours = {}
    if kind == "stuck":
        neighbours = restart("Restarting neighbours", context.in_shard(_neighbours(context)), SearchBudget(0), (kind,))
    else:
        _warn_of_slow_starts(context, [ref for ref, found in restarted.items() if not found.counterexamples], budget)

    for ref, found in (started | restarted | neighbours).items():
        if ref not in neighbours or found.conclusion(kind, ref) != "proved absent":
            assumed = [] if ref in started else ["the restart begins from one placement"]
            if kind == "skewed" and _depends_on_startup_time(state, ref):
                assumed.append("pods are ready at once")
            context.add_verdict(rule, ref, found.conclusion(kind, ref), found.states, *assumed)
        if example := found.counterexamples.get((kind, ref)):
            chance = "as ties may fall, " if kind == "stuck" and not found.always(kind, ref) else ""
            if ref in started:
                yield Violation(ref, f"{chance}its rollout {example.message}", [], example.choices, on_apply=True)
            else:
                yield Violation(ref, f"{chance}a restart {example.message}", [restart_step(ref)], example.choices)

    tried = {"rollout": started, "restart": restarted, "neighbour restart": neighbours}
    if any(tried.values()):
        context.add_checked(rule, ", ".join(counted(len(refs), noun) for noun, refs in tried.items() if refs))
    elif all(skipped.rule != rule for skipped in context.skipped):
        context.add_skipped(rule, "there is no rollout to try")


def recurs(kind: FailureKind, state: SteadyState, violation: Violation) -> bool:
    """Return True if a restart fails in this state too. A rollout that the manifests start is always new."""
    if violation.on_apply or why_no_restart(state, violation.workload):
        return False
    found = state.cached(try_restart, Restart(violation.workload, SearchBudget(_STATES_FOR_A_RECHECK), (kind,)))
    return (kind, violation.workload) in found.counterexamples
