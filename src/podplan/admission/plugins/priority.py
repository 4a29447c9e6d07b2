"""Priority: a pod's priority and preemption policy come from its class."""

from podplan.admission import refusals
from podplan.model.documents import Json
from podplan.model.policies import PriorityClass
from podplan.model.view import ClusterView

_PREEMPTS = "PreemptLowerPriority"


def _look_up(spec: Json, view: ClusterView) -> tuple[int, str] | None:
    """None if the class is not there. A pod that names no class is given the default one's name."""
    if name := spec.get("priorityClassName"):
        if named := view.get(PriorityClass, "", name):
            return named.value, named.preemption_policy
        return view.recorded_priority(name) if view.unknown(PriorityClass) else None
    default = None
    for candidate in view.all(PriorityClass):
        if candidate.global_default and (default is None or candidate.value < default.value):
            default = candidate
    if default is None:
        return 0, _PREEMPTS
    spec["priorityClassName"] = default.name
    return default.value, default.preemption_policy


def resolve(pod: Json, view: ClusterView) -> None:
    spec = pod["spec"]
    found = _look_up(spec, view)
    if found is None:
        found = _assume(pod, view)
    value, policy = found[0], found[1] or _PREEMPTS
    for field, computed, noun in (
        ("priority", value, "integer value of priority"),
        ("preemptionPolicy", policy, "string value of PreemptionPolicy"),
    ):
        if spec.setdefault(field, computed) != computed and not view.unknown(PriorityClass):
            why = (
                f"the {noun} ({spec[field]}) must not be provided in pod spec; "
                f"priority admission controller computed {computed} from the given PriorityClass name"
            )
            raise refusals.forbidden("pods", pod["metadata"].get("name", ""), why, f"spec.{field}")


def _assume(pod: Json, view: ClusterView) -> tuple[int, str]:
    name = pod["spec"]["priorityClassName"]
    if not view.unknown(PriorityClass):
        why = f"no PriorityClass with name {name} was found"
        raise refusals.forbidden("pods", pod["metadata"].get("name", ""), why, "spec.priorityClassName")
    if "priority" not in pod["spec"]:
        view.warnings.add("a PriorityClass is not in the dump, and no pod there shows its value: taken as 0", name)
    return 0, _PREEMPTS


def complete(pod: Json, view: ClusterView) -> None:
    spec = pod["spec"]
    if "priority" in spec and "priorityClassName" not in spec:
        spec.setdefault("preemptionPolicy", _PREEMPTS)
    elif found := _look_up(spec, view):
        spec.setdefault("priority", found[0])
        spec.setdefault("preemptionPolicy", found[1] or _PREEMPTS)


def preserve(spec: Json, old: Json) -> None:
    for field in ("priority", "preemptionPolicy"):
        if field in old:
            spec.setdefault(field, old[field])


def check_sole_default(priority_class: Json, view: ClusterView) -> None:
    name = priority_class["metadata"]["name"]
    others = [other.name for other in view.all(PriorityClass) if other.global_default and other.name != name]
    if others and priority_class.get("globalDefault"):
        why = f"PriorityClass {others[0]} is already marked as default. Only one default can exist"
        raise refusals.forbidden("priorityclasses.scheduling.k8s.io", name, why, "globalDefault")
