"""Groups the pods that can change places, by what the scheduler's own filters ask of each."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import HOSTNAME
from podplan.model.pods import Pod
from podplan.model.policies import Namespace
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.bounds import ConflictBound
from podplan.scheduler.cache.counters import PodQuery
from podplan.scheduler.cache.shapes import AffinityTerm, PodShape
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.filters import (
    ConflictFilter,
    PodAffinityFilter,
    PodAntiAffinityFilter,
    ResourceFilter,
    SpreadFilter,
)


class RuleType(Enum):
    SPREAD = auto()
    AFFINITY = auto()
    ANTI_AFFINITY = auto()


class InterPodRule(NamedTuple):
    """A hard rule between the pods that have it and the pods that it selects."""

    type: RuleType
    key: str
    """The topology key."""
    selects: AffinityTerm | PodQuery
    max_skew: int = 0
    domains: tuple[str, ...] = ()
    """Those that a spread counts. Empty for the hostname, and if there are fewer than minDomains."""


class Needs(NamedTuple):
    """What one pod's filters ask."""

    requests: dict[str, int]
    allowed: Mask
    """The nodes that would take the pod, rules aside."""
    rules: tuple[InterPodRule, ...]
    conflicts: list[ConflictBound]
    """Of its host ports."""


@dataclass(eq=False)
class PackingGroup:
    """Pods that have the same needs, and that the same rules select."""

    needs: Needs
    shape: PodShape
    selected_by: tuple[InterPodRule, ...]
    pods: list[Pod] = field(default_factory=list)


def needs_of(scheduler: Scheduler, pod: Pod, rows: Ints) -> Needs:
    """Read a pod's filters. `allowed` is for these rows of the scheduler's nodes."""
    prepared, scope = scheduler.prepare(pod), scheduler.scope
    rejected, requests, rules, conflicts = prepared.statically_rejected(), {}, [], []
    for _, one in prepared.filters():
        if one.static_mask is not None:
            continue
        if isinstance(one, SpreadFilter):
            skew = one.skew(scope)
            key, domains = skew.constraint.topology_key, skew.domains
            listed = key != HOSTNAME and not skew.too_few_domains
            names = tuple(domains.column.values[code] for code in domains.codes) if listed else ()
            rules.append(InterPodRule(RuleType.SPREAD, key, skew.counter.query, skew.constraint.max_skew, names))
            continue
        if isinstance(one, PodAffinityFilter):
            rules += [InterPodRule(RuleType.AFFINITY, term.key, term) for term in one.terms]
            continue
        if isinstance(one, PodAntiAffinityFilter):
            rules.append(InterPodRule(RuleType.ANTI_AFFINITY, one.term.key, one.term))
        elif isinstance(one, ResourceFilter):
            requests[one.resource] = one.requested
        elif isinstance(one, ConflictFilter) and isinstance(bound := one.bound(scope, None), ConflictBound):
            conflicts.append(bound)
        if (mask := one.evaluate(scope)) is not None:
            rejected |= mask
    return Needs(requests or {"pods": 1}, ~rejected[rows], tuple(rules), conflicts)


def selected_shapes(plane: ControlPlane, rules: Iterable[InterPodRule]) -> dict[InterPodRule, list[PodShape]]:
    """Return, for each rule, the shapes of the plane's placed pods that it selects."""
    scheduler = plane.scheduler
    shapes = {shape: None for node in scheduler.nodes.rows for shape in scheduler.pods_on(node).values()}
    by_label: dict[Hashable, list[PodShape]] = defaultdict(list, {None: list(shapes)})
    for shape in shapes:
        for label in shape.labels.items():
            by_label[label].append(shape)
    namespace_labels = {namespace.name: namespace.labels for namespace in plane.all(Namespace)}

    def selected(by: AffinityTerm | PodQuery) -> list[PodShape]:
        if isinstance(by, PodQuery):
            return [shape for shape in by.candidates(scheduler.scope.table) if shape in shapes and by.weight(shape)]
        candidates = (shape for *_, label in by.index_keys() for shape in by_label[label])
        return [s for s in candidates if by.matches(s.namespace, namespace_labels.get(s.namespace, {}), s.labels)]

    return {rule: selected(rule.selects) for rule in dict.fromkeys(rules)}


def group_pods(
    pods: dict[PodShape, list[Pod]], needs: dict[PodShape, Needs], selected: dict[InterPodRule, list[PodShape]]
) -> Sequence[PackingGroup]:
    """Merge the shapes that no rule tells apart, even those of different workloads."""
    selected_by: dict[PodShape, list[InterPodRule]] = defaultdict(list)
    for rule, shapes in selected.items():
        for shape in shapes:
            selected_by[shape].append(rule)
    groups: dict[Hashable, PackingGroup] = {}
    for shape, own in needs.items():
        rules = tuple(selected_by[shape])
        key = tuple(sorted(own.requests.items())), own.allowed.tobytes(), own.rules, rules, tuple(shape.host_ports)
        groups.setdefault(key, PackingGroup(own, shape, rules)).pods += pods[shape]
    return list(groups.values())
