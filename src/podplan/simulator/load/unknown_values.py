"""Warns of a dump's operators, effects and policies that podplan does not know, and so would quietly misread."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from podplan.model.base import Object
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.podspec import SpreadConstraint
from podplan.model.policies import PodDisruptionBudget
from podplan.model.selectors import Requirement
from podplan.model.storage import PersistentVolume
from podplan.model.taints import COMPARISONS, HARD_EFFECTS, PREFER_NO_SCHEDULE, Taint, Toleration
from podplan.model.warnings import Warnings
from podplan.model.workloads import Workload
from podplan.readers.quoting import quoted

_EFFECTS = (*HARD_EFFECTS, PREFER_NO_SCHEDULE)
_POLICIES = ("Honor", "Ignore")
_KNOWN: dict[type, list[tuple[str, str, tuple[str, ...]]]] = {
    Taint: [("taint effect", "effect", _EFFECTS)],
    Toleration: [
        ("toleration operator", "operator", ("", "Equal", "Exists", *COMPARISONS)),
        ("toleration effect", "effect", ("", *_EFFECTS)),
    ],
    Requirement: [("selector operator", "operator", ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))],
    SpreadConstraint: [
        ("whenUnsatisfiable", "when_unsatisfiable", ("DoNotSchedule", "ScheduleAnyway")),
        ("nodeAffinityPolicy", "node_affinity_policy", _POLICIES),
        ("nodeTaintsPolicy", "node_taints_policy", _POLICIES),
    ],
}


def _unknown_in(part: object) -> Iterator[str]:
    if isinstance(part, Struct):
        for title, field, known in _KNOWN.get(type(part), ()):
            if (value := getattr(part, field)) not in known:
                yield f"{title} {quoted(value)}"
        part = tuple([getattr(part, field) for field in part.__struct_fields__])
    if isinstance(part, tuple):
        for inner in part:
            if inner and not isinstance(inner, str):
                yield from _unknown_in(inner)


def _rules(pods: Sequence[Pod], others: Sequence[Object]) -> Iterator[tuple[Object, object]]:
    """Replicas share a spec, so one of them speaks for all."""
    for pod in {id(pod.spec): pod for pod in pods}.values():
        yield pod, (pod.spec.tolerations, pod.spec.affinity, pod.spec.topology_spread_constraints)
    for obj in others:
        if isinstance(obj, Node | PodDisruptionBudget | PersistentVolume):
            yield obj, obj.spec
        elif isinstance(obj, Workload):
            yield obj, obj.spec.requirements  # its template is validated as each pod is made


def warn(warnings: Warnings, pods: Sequence[Pod], others: Sequence[Object]) -> None:
    for obj, rules in _rules(pods, others):
        for unknown in _unknown_in(rules):
            message = f"the {unknown} is not modelled, so answers that rest on it may be wrong"
            warnings.add(message, f"{obj.kind} {obj.key}")
