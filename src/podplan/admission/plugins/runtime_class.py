"""The RuntimeClass plugin: gives a pod the overhead, node selector and tolerations of its RuntimeClass."""

from collections.abc import Mapping

import msgspec

from podplan.admission import refusals
from podplan.admission.plugins import tolerations
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.policies import RuntimeClass, RuntimeScheduling
from podplan.model.quantities import Quantity, canonical, nanos
from podplan.model.view import ClusterView


def _forbidden(pod: Json, why: str, field: str) -> ApiError:
    return refusals.forbidden("pods", pod["metadata"].get("name", ""), why, f"spec.{field}")


def _class_of(pod: Json, view: ClusterView) -> RuntimeClass | None:
    name = pod["spec"].get("runtimeClassName")
    return view.get(RuntimeClass, "", name) if name else None


def _in_nanos(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {name: nanos(size) for name, size in quantities.items()}


def complete(pod: Json, view: ClusterView) -> None:
    """Set the pod's overhead from its class, unless it states one."""
    runtime = _class_of(pod, view)
    if runtime and runtime.overhead and runtime.overhead.pod_fixed:
        pod["spec"].setdefault("overhead", {name: canonical(size) for name, size in runtime.overhead.pod_fixed.items()})


def apply(pod: Json, view: ClusterView) -> None:
    """Apply the class that a new pod names. Raises ApiError if the class is missing or conflicts with the pod."""
    spec, runtime = pod["spec"], _class_of(pod, view)
    name = spec["runtimeClassName"]
    if runtime is None:
        if not view.unknown(RuntimeClass):
            raise _forbidden(pod, f"pod rejected: RuntimeClass {refusals.shown(name)} not found", "runtimeClassName")
        view.warnings.add("a RuntimeClass is not in the dump: its overhead and node selection are not added", name)
        return
    complete(pod, view)
    if runtime.overhead and _in_nanos(spec.get("overhead", {})) != _in_nanos(runtime.overhead.pod_fixed):
        raise _forbidden(pod, "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead", "overhead")
    if runtime.scheduling:
        _merge_scheduling(pod, runtime.scheduling)


def check_overhead(pod: Json, view: ClusterView) -> None:
    """Raise ApiError for a pod that has an overhead, unless its class defines one."""
    runtime = _class_of(pod, view)
    class_unknown = runtime is None and view.unknown(RuntimeClass)
    if not class_unknown and not (runtime and runtime.overhead):
        why = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        raise _forbidden(pod, why, "overhead")


def _merge_scheduling(pod: Json, scheduling: RuntimeScheduling) -> None:
    """Add the class's node selector and tolerations to the pod, and drop tolerations that others make redundant."""
    spec = pod["spec"]
    for key, value in scheduling.node_selector.items():
        own = spec.setdefault("nodeSelector", {}).setdefault(key, value)
        if own != value:
            why = (
                f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; pod.spec.nodeSelector[{key}] = {own}"
            )
            raise _forbidden(pod, why, "nodeSelector")
    tolerations.merge(spec, msgspec.to_builtins(scheduling.tolerations))
