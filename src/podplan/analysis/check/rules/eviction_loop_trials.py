"""Runs the descheduler on a steady state until it rests, and says what went wrong and whether the manifests did it."""

import shlex
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from podplan.analysis.check.context import CheckContext, Violation
from podplan.analysis.check.steady_state import SteadyState
from podplan.analysis.check.workload_status import missing_pods
from podplan.autoscaling.base import FAILED_DRAINS, REMOVED_NODES
from podplan.autoscaling.controller import resume_scale_down
from podplan.autoscaling.descheduler import controller, loops
from podplan.autoscaling.descheduler.controller import INSTALLED
from podplan.autoscaling.descheduler.installed import DEFAULT_SECONDS, policy_alone
from podplan.autoscaling.descheduler.loops import History
from podplan.autoscaling.descheduler.passes import PluginEviction
from podplan.autoscaling.descheduler.policy import DeschedulerPolicy, read_policy_file
from podplan.cluster.choices import Chooser
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.words import counted, some
from podplan.readers.sources import Text
from podplan.scheduler.simulation import Simulation
from podplan.simulator import clock

_SEEDS_FOR_A_NEIGHBOUR = 3
_AGAINST_AN_AUTOSCALER = "this happens only because an autoscaler also removes nodes"


class EvictionFault(NamedTuple):
    """A workload's loop, or its pods that were left Pending."""

    history: History
    message: str


def install(plane: ControlPlane, policy: DeschedulerPolicy) -> None:
    """Put a policy in place of the plane's own deschedulers."""
    INSTALLED(plane).clear()
    INSTALLED(plane)[""] = policy_alone(plane, policy)


def _why_not_there(plane: ControlPlane, eviction: PluginEviction) -> str:
    """Say why the scheduler does not put a replacement where the plugin meant it to go."""
    simulation = Simulation(plane.scheduler)
    scheduler, row = simulation.scheduler, plane.scheduler.nodes.rows.get(eviction.destination)
    if row is None:
        return "each replacement ends up in the same position"
    prepared = scheduler.prepare(simulation.remove_pod(eviction.pod))
    for _, one in prepared.filters():
        rejected = one.evaluate(prepared.scope)
        if rejected is not None and rejected[row]:
            return f"{eviction.destination} refuses its replacement: {one.explain(prepared.scope, row)}"
    return f"the scheduler scores another node above {eviction.destination}"


def _run_to_rest(plane: ControlPlane) -> None:
    """Unlike the other rules' runs, this one has no last day, since a schedule may be weekly. Loops end it."""
    clock.run_until(plane, None, plane.workqueue.only_deadlines_remain)


def _has_scaled_down(start: ControlPlane, end: ControlPlane) -> bool:
    return REMOVED_NODES(start) != REMOVED_NODES(end) or FAILED_DRAINS(start) != FAILED_DRAINS(end)


def _missing_without_descheduler(start: ControlPlane, end: ControlPlane) -> dict[Ref, int]:
    if _has_scaled_down(start, end):
        start = start.fork()
        resume_scale_down(start)
        _run_to_rest(start)
    return {ref: missing.pods for ref, missing in missing_pods(start).items()}


def run_descheduler(
    start: ControlPlane, known_loops: Mapping[Ref, History], *, scale_down: bool = True
) -> tuple[ControlPlane, dict[Ref, EvictionFault]]:
    """Run the deschedulers on a fork of a steady state. Return it, at rest, and its faults.

    `known_loops` are skipped from the first pass.
    """
    plane = start.fork()
    if scale_down:
        resume_scale_down(plane)
    controller.resume(plane)
    clock.settle(plane)
    loops.histories(plane).update(known_loops)
    _run_to_rest(plane)
    histories, missing, found = loops.histories(plane), missing_pods(plane), {}
    missing_anyway = _missing_without_descheduler(start, plane) if missing.keys() & histories.keys() else {}
    for ref, history in histories.items():
        pod, _, plugin, cause, _ = history.first
        evicts = f"{plugin} evicts {pod.name} from {pod.node}"
        if history.endless:
            latest = history.latest
            again = "and then" if latest.plugin == plugin else f"and then {latest.plugin} evicts"
            message = f"{evicts}, {again} its replacements for ever: {latest.cause}; {_why_not_there(plane, latest)}"
            found[ref] = EvictionFault(history, message)
        elif ref in missing and missing[ref].pods > missing_anyway.get(ref, 0):
            found[ref] = EvictionFault(history, f"{evicts}, since {cause}; then {missing[ref].message}")
    return plane, found


def faults_of(state: SteadyState, target: tuple[Text | None, int]) -> dict[Ref, EvictionFault]:
    """Return the faults of a policy's file, or else of the cluster's own deschedulers, with one seed."""
    file, seed = target
    start = state.plane.fork()
    if file:
        install(start, read_policy_file(file.content, file.name))
    if not INSTALLED(start):
        return {}
    if seed:
        start.chooser = Chooser(seed)
    end, faults = run_descheduler(start, {})
    if faults and _has_scaled_down(start, end):
        _, alone = run_descheduler(start, {}, scale_down=False)
        for ref in faults.keys() - alone.keys():
            faults[ref] = faults[ref]._replace(message=f"{faults[ref].message}; {_AGAINST_AN_AUTOSCALER}")
    return faults


def _policies(state: SteadyState) -> list[object]:
    return [installation.policy.document for installation in INSTALLED(state.plane).values()]


def _is_caused_by_manifests(context: CheckContext, before: SteadyState, ref: Ref) -> bool:
    """Return True if the fault is new. Ties can make it come and go, so another's workload needs several seeds."""
    after, file = context.steady_state, context.policy
    if ref in before.cached(faults_of, (file, 0)):
        return False
    if ref in context.apply_run.applied or (file is None and _policies(before) != _policies(after)):
        return True
    return ref in context.apply_run.affected and all(
        ref in after.cached(faults_of, (file, seed)) and ref not in before.cached(faults_of, (file, seed))
        for seed in range(1, _SEEDS_FOR_A_NEIGHBOUR)
    )


def violations(context: CheckContext, rule: str) -> Iterator[Violation]:
    """Yield the faults of the policy that `--policy` gives, or else of the cluster's own deschedulers."""
    state, before, file = context.steady_state, context.apply_run.before, context.policy
    policies = [installation.policy for installation in INSTALLED(state.plane).values()]
    steps = ["wait 1s"]  # what-if runs on to the end by itself
    if file:
        policies = [read_policy_file(file.content, file.name)]
        policies[0].warn(state.plane.warnings)
        steps = [shlex.join(["deschedule", "--policy", file.name]), f"wait {DEFAULT_SECONDS}s"] * 2
    if left_out := [name for policy in policies for name in policy.not_modelled]:
        context.add_skipped(rule, f"podplan does not model {some(left_out, every=True)}, so it ran without that")
    plugins = sum(len(profile.plugins) for policy in policies for profile in policy.profiles)
    context.add_checked(rule, f"{counted(plugins, 'plugin')} of the descheduler")
    for ref, (history, message) in state.cached(faults_of, (file, 0)).items():
        is_old = before is not None and not _is_caused_by_manifests(context, before, ref)
        yield Violation(ref, message, steps, nodes=[history.first.pod.node], replays=False, already_there=is_old)
