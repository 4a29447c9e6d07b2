"""scale-out: the workload cannot reach its HorizontalPodAutoscaler's maximum."""

from collections.abc import Iterator

from podplan.analysis.check import workload_status
from podplan.analysis.check.inspection import CheckRule, Harm, Inspection
from podplan.analysis.check.rules.needs_nodes import added_since, in_words
from podplan.analysis.check.scene import Scene, take, wait_out
from podplan.analysis.placement import active_pods
from podplan.cluster.production.scalers import target_of
from podplan.cluster.store import Ref, ref_of
from podplan.model.errors import LimitError
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.model.words import counted
from podplan.verbs.shell import kubectl


def _scalers(scene: Scene) -> dict[Ref, HorizontalPodAutoscaler]:
    """By workload, for those that have yet to reach their maximum."""
    targets = ((scaler, target_of(scene.plane, scaler)) for scaler in scene.plane.all(HorizontalPodAutoscaler))
    return {ref_of(t): scaler for scaler, t in targets if t and 0 < t.spec.replicas < scaler.spec.max_replicas}


def _try_maximum(scene: Scene, ref: Ref) -> Harm | None:
    plane, most = scene.plane.fork(), _scalers(scene)[ref].spec.max_replicas
    step = kubectl("scale", f"{ref.kind.lower()}/{ref.name}", "-n", ref.namespace, f"--replicas={most}")
    try:
        result = take(plane, step)
    except LimitError as error:
        return Harm(
            ref, f"its autoscaler's maximum of {most} was not tried: {error.cause}", severity="note", replays=False
        )
    if not result.ok:
        return Harm(ref, f"cannot be scaled to its autoscaler's maximum of {most}: {result.output[-1]}", [step])
    steps, workload = [step, *wait_out(plane)], plane.store.find(*ref)
    if workload and (stranded := workload_status.stranded(plane).get(ref)):
        running = sum(bool(pod.node) for pod in active_pods(plane, workload))
        return Harm(
            ref, f"reaches {running} of its autoscaler's maximum of {most}; {stranded[1]}", steps, plane.chooser.made
        )
    if added := added_since(scene.plane, plane):
        message = f"needs {in_words(added.values())} to reach its autoscaler's maximum of {most}"
        return Harm(ref, message, steps, plane.chooser.made, severity="note")
    return None


def _examine(inspection: Inspection) -> Iterator[Harm]:
    arrival = inspection.arrival
    scalers = _scalers(inspection.scene).items()
    refs = inspection.share(
        ref for ref, scaler in scalers if ref in arrival.subjects or ref_of(scaler) in arrival.applied
    )
    if refs:
        inspection.cover(RULE.name, f"{counted(len(refs), 'workload')} with an autoscaler")
    return filter(None, inspection.sweep("Scaling out", _try_maximum, refs))


def _recurs(scene: Scene, harm: Harm) -> bool:
    earlier = scene.recall(_try_maximum, harm.workload) if harm.workload in _scalers(scene) else None
    return earlier is not None and earlier.severity == harm.severity


RULE = CheckRule("scale-out", "warning", "The workload cannot reach its autoscaler's maximum.", _examine, _recurs)
