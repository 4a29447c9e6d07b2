"""RuntimeClass: a pod takes its class's overhead, node selector and tolerations."""

from collections.abc import Mapping

import msgspec

from podplan.admission import refusals
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.policies import RuntimeClass, RuntimeScheduling
from podplan.model.quantities import Quantity, canonical, nanos
from podplan.model.taints import NO_EXECUTE
from podplan.model.view import ClusterView


def _refusal(pod: Json, why: str, field: str) -> ApiError:
    return refusals.forbidden("pods", pod["metadata"].get("name", ""), why, f"spec.{field}")


def _class_of(pod: Json, view: ClusterView) -> RuntimeClass | None:
    name = pod["spec"].get("runtimeClassName")
    return view.get(RuntimeClass, "", name) if name else None


def _sizes(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {name: nanos(size) for name, size in quantities.items()}


def complete(pod: Json, view: ClusterView) -> None:
    runtime = _class_of(pod, view)
    if runtime and runtime.overhead and runtime.overhead.pod_fixed:
        pod["spec"].setdefault("overhead", {name: canonical(size) for name, size in runtime.overhead.pod_fixed.items()})


def apply(pod: Json, view: ClusterView) -> None:
    spec, runtime = pod["spec"], _class_of(pod, view)
    name = spec["runtimeClassName"]
    if runtime is None:
        if not view.unknown(RuntimeClass):
            raise _refusal(pod, f"pod rejected: RuntimeClass {refusals.shown(name)} not found", "runtimeClassName")
        view.warnings.add("a RuntimeClass is not in the dump: its overhead and node selection are not added", name)
        return
    complete(pod, view)
    if runtime.overhead and _sizes(spec.get("overhead", {})) != _sizes(runtime.overhead.pod_fixed):
        raise _refusal(pod, "pod rejected: Pod's Overhead doesn't match RuntimeClass's defined Overhead", "overhead")
    if runtime.scheduling:
        _schedule(pod, runtime.scheduling)


def check_overhead(pod: Json, view: ClusterView) -> None:
    runtime = _class_of(pod, view)
    unknowable = runtime is None and view.unknown(RuntimeClass)
    if not unknowable and not (runtime and runtime.overhead):
        why = "pod rejected: Pod Overhead set without corresponding RuntimeClass defined Overhead"
        raise _refusal(pod, why, "overhead")


def _schedule(pod: Json, scheduling: RuntimeScheduling) -> None:
    spec = pod["spec"]
    for key, value in scheduling.node_selector.items():
        if (own := spec.setdefault("nodeSelector", {}).setdefault(key, value)) != value:
            why = (
                f"conflict: runtimeClass.scheduling.nodeSelector[{key}] = {value}; pod.spec.nodeSelector[{key}] = {own}"
            )
            raise _refusal(pod, why, "nodeSelector")
    offered: list[Json] = [*spec["tolerations"], *msgspec.to_builtins(scheduling.tolerations)]
    kept: list[Json] = []
    for index, toleration in enumerate(offered):
        rivals = kept + [later for later in offered[index + 1 :] if later != toleration]
        if not any(_includes(rival, toleration) for rival in rivals):
            kept.append(toleration)
    spec["tolerations"] = kept


def _includes(wide: Json, narrow: Json) -> bool:
    """Whether `wide` tolerates all that `narrow` does, for at least as long."""
    if wide == narrow:
        return True
    any_value = wide.get("operator") == "Exists"
    forever = float("inf")
    return bool(
        (wide.get("key") == narrow.get("key") or ("key" not in wide and any_value))
        and wide.get("effect") in (None, narrow.get("effect"))
        and not (
            wide.get("effect") == NO_EXECUTE
            and narrow.get("tolerationSeconds", forever) > wide.get("tolerationSeconds", forever)
        )
        and (any_value or (narrow.get("operator") == "Equal" and narrow.get("value") == wide.get("value")))
    )
