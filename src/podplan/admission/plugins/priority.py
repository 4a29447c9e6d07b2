"""The Priority plugin: sets a pod's priority and preemption policy from its PriorityClass."""

from podplan.admission import refusals
from podplan.model.documents import Json
from podplan.model.policies import PriorityClass
from podplan.model.view import ClusterView

_DEFAULT_POLICY = "PreemptLowerPriority"


def _look_up(spec: Json, view: ClusterView) -> tuple[int, str] | None:
    """Return the priority and preemption policy of the pod's class, or None if the class is missing.

    If the pod names no class, use the global default and write its name into `spec`.
    """
    if name := spec.get("priorityClassName"):
        if named := view.get(PriorityClass, "", name):
            return named.value, named.preemption_policy
        return view.recorded_priority(name) if view.unknown(PriorityClass) else None
    default = None
    for candidate in view.all(PriorityClass):
        if candidate.global_default and (default is None or candidate.value < default.value):
            default = candidate
    if default is None:
        return 0, _DEFAULT_POLICY
    spec["priorityClassName"] = default.name
    return default.value, default.preemption_policy


def resolve(pod: Json, view: ClusterView) -> None:
    """Set a new pod's priority and preemption policy. Raises ApiError if the pod states different ones."""
    spec = pod["spec"]
    value, policy = _look_up(spec, view) or _handle_missing_class(pod, view)
    for field, computed, noun in (
        ("priority", value, "integer value of priority"),
        ("preemptionPolicy", policy or _DEFAULT_POLICY, "string value of PreemptionPolicy"),
    ):
        if spec.setdefault(field, computed) != computed and not view.unknown(PriorityClass):
            why = (
                f"the {noun} ({spec[field]}) must not be provided in pod spec; "
                f"priority admission controller computed {computed} from the given PriorityClass name"
            )
            raise refusals.forbidden("pods", pod["metadata"].get("name", ""), why, f"spec.{field}")


def _handle_missing_class(pod: Json, view: ClusterView) -> tuple[int, str]:
    """Raise ApiError or, if the dump does not list PriorityClasses, assume priority 0."""
    name = pod["spec"]["priorityClassName"]
    if not view.unknown(PriorityClass):
        why = f"no PriorityClass with name {name} was found"
        raise refusals.forbidden("pods", pod["metadata"].get("name", ""), why, "spec.priorityClassName")
    if "priority" not in pod["spec"]:
        view.warnings.add("a PriorityClass is not in the dump, and no pod there shows its value: taken as 0", name)
    return 0, _DEFAULT_POLICY


def complete(pod: Json, view: ClusterView) -> None:
    """Set the priority and preemption policy of a hand-written pod in a dump, where it states none."""
    spec = pod["spec"]
    if "priority" in spec and "priorityClassName" not in spec:
        spec.setdefault("preemptionPolicy", _DEFAULT_POLICY)
    elif found := _look_up(spec, view):
        value, policy = found
        spec.setdefault("priority", value)
        spec.setdefault("preemptionPolicy", policy or _DEFAULT_POLICY)


def preserve(spec: Json, old: Json) -> None:
    """Carry the priority and preemption policy over an update that does not state them."""
    for field in ("priority", "preemptionPolicy"):
        if field in old:
            spec.setdefault(field, old[field])


def check_single_default(priority_class: Json, view: ClusterView) -> None:
    """Raise ApiError if this class and another are both the global default."""
    name = priority_class["metadata"]["name"]
    others = [other.name for other in view.all(PriorityClass) if other.global_default and other.name != name]
    if others and priority_class.get("globalDefault"):
        why = f"PriorityClass {others[0]} is already marked as default. Only one default can exist"
        raise refusals.forbidden("priorityclasses.scheduling.k8s.io", name, why, "globalDefault")
