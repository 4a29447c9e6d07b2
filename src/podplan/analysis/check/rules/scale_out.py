"""scale-out: the workload cannot reach its HorizontalPodAutoscaler's maximum."""

from collections.abc import Iterator

from podplan.analysis.check import workload_status
from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.rules.needs_nodes import added_since, in_words
from podplan.analysis.check.steady_state import SteadyState, take, wait_out
from podplan.analysis.place import active_pods
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.workloads.hpa import target_of
from podplan.model.errors import LimitError
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.model.words import counted
from podplan.steps.parsing.shell import kubectl


def _scalers(state: SteadyState) -> dict[Ref, HorizontalPodAutoscaler]:
    """By workload, for those that have yet to reach their maximum."""
    targets = ((scaler, target_of(state.plane, scaler)) for scaler in state.plane.all(HorizontalPodAutoscaler))
    return {ref_of(t): scaler for scaler, t in targets if t and 0 < t.spec.replicas < scaler.spec.max_replicas}


def _try_maximum(state: SteadyState, ref: Ref) -> Violation | None:
    plane, most = state.plane.fork(), _scalers(state)[ref].spec.max_replicas
    step = kubectl("scale", f"{ref.kind.lower()}/{ref.name}", "-n", ref.namespace, f"--replicas={most}")
    try:
        result = take(plane, step)
    except LimitError as error:
        return Violation(
            ref, f"its autoscaler's maximum of {most} was not tried: {error.cause}", severity="note", replays=False
        )
    if not result.ok:
        return Violation(ref, f"cannot be scaled to its autoscaler's maximum of {most}: {result.output[-1]}", [step])
    steps, workload = [step, *wait_out(plane)], plane.store.find(*ref)
    if workload and (stranded := workload_status.stranded(plane).get(ref)):
        running = sum(bool(pod.node) for pod in active_pods(plane, workload))
        return Violation(
            ref, f"reaches {running} of its autoscaler's maximum of {most}; {stranded[1]}", steps, plane.chooser.made
        )
    if added := added_since(state.plane, plane):
        message = f"needs {in_words(added.values())} to reach its autoscaler's maximum of {most}"
        return Violation(ref, message, steps, plane.chooser.made, severity="note")
    return None


def _examine(context: CheckContext) -> Iterator[Violation]:
    apply_run = context.apply_run
    scalers = _scalers(context.steady_state).items()
    refs = context.share(
        ref for ref, scaler in scalers if ref in apply_run.subjects or ref_of(scaler) in apply_run.applied
    )
    if refs:
        context.cover(RULE.name, f"{counted(len(refs), 'workload')} with an autoscaler")
    return filter(None, context.sweep("Scaling out", _try_maximum, refs))


def _recurs(state: SteadyState, violation: Violation) -> bool:
    earlier = state.recall(_try_maximum, violation.workload) if violation.workload in _scalers(state) else None
    return earlier is not None and earlier.severity == violation.severity


RULE = CheckRule("scale-out", "warning", "The workload cannot reach its autoscaler's maximum.", _examine, _recurs)
