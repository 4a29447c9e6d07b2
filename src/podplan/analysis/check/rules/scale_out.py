"""scale-out: the workload cannot reach its HorizontalPodAutoscaler's maximum."""

from collections.abc import Iterator

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.rules.needs_nodes import added_since, describe_nodes
from podplan.analysis.check.steady_state import SteadyState, rest_and_wait, run_step
from podplan.analysis.check.workload_status import missing_pods
from podplan.analysis.place import active_pods
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.workloads.hpa import target_of
from podplan.model.errors import LimitError
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.model.words import counted
from podplan.steps.parsing.shell import kubectl


def _autoscalers(state: SteadyState) -> dict[Ref, HorizontalPodAutoscaler]:
    """Return the HorizontalPodAutoscaler of each workload that is below its maximum."""
    targets = ((scaler, target_of(state.plane, scaler)) for scaler in state.plane.all(HorizontalPodAutoscaler))
    return {ref_of(t): scaler for scaler, t in targets if t and 0 < t.spec.replicas < scaler.spec.max_replicas}


def _try_maximum(state: SteadyState, ref: Ref) -> Violation | None:
    """Scale the workload to its autoscaler's maximum on a fork."""
    plane, maximum = state.plane.fork(), _autoscalers(state)[ref].spec.max_replicas
    step = kubectl("scale", f"{ref.kind.lower()}/{ref.name}", "-n", ref.namespace, f"--replicas={maximum}")
    try:
        result = run_step(plane, step)
    except LimitError as error:
        message = f"its autoscaler's maximum of {maximum} was not tried: {error.cause}"
        return Violation(ref, message, severity="note", replays=False)
    if not result.ok:
        return Violation(ref, f"cannot be scaled to its autoscaler's maximum of {maximum}: {result.output[-1]}", [step])
    steps, workload = [step, *rest_and_wait(plane, plane.now)], plane.store.find(*ref)
    if workload and (missing := missing_pods(plane).get(ref)):
        running = sum(bool(pod.node) for pod in active_pods(plane, workload))
        message = f"reaches {running} of its autoscaler's maximum of {maximum}; {missing.message}"
        return Violation(ref, message, steps, plane.chooser.made)
    if added := added_since(state.plane, plane):
        message = f"needs {describe_nodes(added.values())} to reach its autoscaler's maximum of {maximum}"
        return Violation(ref, message, steps, plane.chooser.made, severity="note")
    return None


def _examine(context: CheckContext) -> Iterator[Violation]:
    apply_run = context.apply_run
    scalers = _autoscalers(context.steady_state).items()
    refs = context.in_shard(
        ref for ref, scaler in scalers if ref in apply_run.subjects or ref_of(scaler) in apply_run.applied
    )
    if refs:
        context.add_checked(RULE.name, f"{counted(len(refs), 'workload')} with an autoscaler")
    return filter(None, context.run_trials("Scaling out", _try_maximum, refs))


def _recurs(state: SteadyState, violation: Violation) -> bool:
    earlier = state.cached(_try_maximum, violation.workload) if violation.workload in _autoscalers(state) else None
    return earlier is not None and earlier.severity == violation.severity


RULE = CheckRule("scale-out", "warning", "The workload cannot reach its autoscaler's maximum.", _examine, _recurs)
