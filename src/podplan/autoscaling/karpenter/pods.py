"""What a pod asks of Karpenter. Its preferences count as requirements, until they are relaxed one by one."""

from collections.abc import Hashable, Iterable, Iterator
from enum import StrEnum
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from podplan.autoscaling.karpenter.requirements import Requirements, Values, merged, one_of, requirements_from
from podplan.cluster.plane import ControlPlane
from podplan.model.claims import binding_is_unknown, waits_for_consumer
from podplan.model.nodes import HOSTNAME, ZONE
from podplan.model.pods import Pod
from podplan.model.podspec import PodAffinity, PodAffinityTerm, PodSpec, SpreadConstraint
from podplan.model.selectors import NodeSelector, Requirement, Selector, equal_to, requirements_of, selects
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from podplan.model.taints import PREFER_NO_SCHEDULE, Toleration
from podplan.scheduler.cache.counters import PodQuery, selector_keys
from podplan.scheduler.cache.shapes import HostPort, PodShape
from podplan.scheduler.cache.table import NodeTable

FrozenRequirements = tuple[tuple[str, Values], ...]

_TOLERATES_PREFERENCES = Toleration(operator="Exists", effect=PREFER_NO_SCHEDULE)
_CACHED_NODE_NEEDS = 4096


class TopologyType(StrEnum):
    SPREAD = "topology spread"
    AFFINITY = "pod affinity"
    ANTI_AFFINITY = "pod anti-affinity"


class SelectedPods(PodQuery, frozen=True):
    """Counts the pods of some namespaces that a selector matches, unless they are terminating."""

    namespaces: frozenset[str]
    selector: Selector | None

    def weight(self, shape: PodShape) -> int:
        return shape.namespace in self.namespaces and not shape.terminating and selects(self.selector, shape.labels)

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return selector_keys(table, self.selector, self.namespaces)


class NodeFilter(Struct, frozen=True, cache_hash=True):
    """The nodes whose pods count for a spread constraint."""

    terms: tuple[FrozenRequirements, ...] = ()
    """Unless empty, only the nodes that meet one of these."""
    tolerations: tuple[Toleration, ...] | None = None
    """Unless None, only the nodes whose taints these tolerate."""


class TopologyRule(Struct, frozen=True, cache_hash=True):
    """A spread constraint or an inter-pod term. Pods with equal rules share their counts."""

    type: TopologyType
    key: str
    pods: SelectedPods
    namespace_selector: Selector | None = None
    """The pods of the namespaces that it selects count too."""
    max_skew: int = 0
    min_domains: int = 0
    node_filter: NodeFilter = NodeFilter()

    @property
    def is_per_node(self) -> bool:
        """True if whether a node takes a pod depends only on the pods of that node."""
        return self.key == HOSTNAME and self.type is not TopologyType.AFFINITY


def node_terms(spec: PodSpec) -> list[Requirements]:
    """Return the pod's nodeSelector together with each of its required node affinity terms."""
    required = spec.affinity.node_affinity.required
    terms = [term.match_expressions for term in required.node_selector_terms] if required else []
    selector = equal_to(spec.node_selector)
    return [requirements_from(selector + term) for term in terms] or [requirements_from(selector)]


def _spread_rule(shape: PodShape, spec: PodSpec, constraint: SpreadConstraint) -> TopologyRule:
    selector = requirements_of(constraint.label_selector)
    if selector is not None:
        selector += equal_to({key: shape.labels[key] for key in constraint.match_label_keys if key in shape.labels})
    terms = node_terms(spec) if constraint.node_affinity_policy == "Honor" else []
    return TopologyRule(
        TopologyType.SPREAD,
        constraint.topology_key,
        SelectedPods(frozenset([shape.namespace]), selector),
        max_skew=constraint.max_skew,
        min_domains=constraint.min_domains or 0,
        node_filter=NodeFilter(
            tuple(tuple(term.items()) for term in terms) if all(terms) else (),
            spec.tolerations if constraint.node_taints_policy == "Honor" else None,
        ),
    )


def _term_rules(shape: PodShape, rule_type: TopologyType, affinity: PodAffinity) -> Iterator[TopologyRule]:
    terms: list[PodAffinityTerm] = [*affinity.required, *(one.pod_affinity_term for one in affinity.preferred)]
    for term in terms:
        namespaces, namespace_selector = frozenset(term.namespaces), requirements_of(term.namespace_selector)
        if not namespaces and namespace_selector is None:
            namespaces = frozenset([shape.namespace])
        pods = SelectedPods(namespaces, requirements_of(term.label_selector))
        yield TopologyRule(rule_type, term.topology_key, pods, namespace_selector)


def _without_heaviest(affinity: PodAffinity) -> PodAffinity:
    return replace(affinity, preferred=tuple(sorted(affinity.preferred, key=lambda term: -term.weight)[1:]))


def _relaxed(spec: PodSpec) -> PodSpec | None:
    """Return the spec without the next thing that Karpenter drops, or None if nothing is left to drop."""
    affinity, for_nodes = spec.affinity, spec.affinity.node_affinity
    if for_nodes.required and len(for_nodes.required.node_selector_terms) > 1:
        others = NodeSelector(node_selector_terms=for_nodes.required.node_selector_terms[1:])
        return replace(spec, affinity=replace(affinity, node_affinity=replace(for_nodes, required=others)))
    if affinity.pod_affinity.preferred:
        return replace(spec, affinity=replace(affinity, pod_affinity=_without_heaviest(affinity.pod_affinity)))
    if affinity.pod_anti_affinity.preferred:
        lighter = _without_heaviest(affinity.pod_anti_affinity)
        return replace(spec, affinity=replace(affinity, pod_anti_affinity=lighter))
    if for_nodes.preferred:
        preferred = tuple(sorted(for_nodes.preferred, key=lambda term: -term.weight)[1:])
        return replace(spec, affinity=replace(affinity, node_affinity=replace(for_nodes, preferred=preferred)))
    constraints = spec.topology_spread_constraints
    for index, constraint in enumerate(constraints):
        if not constraint.hard:
            return replace(spec, topology_spread_constraints=constraints[:index] + constraints[index + 1 :])
    return None


def without_preferences(spec: PodSpec) -> PodSpec:
    """Return the spec as Karpenter reads it under the preference policy `Ignore`."""
    affinity = replace(
        spec.affinity,
        node_affinity=replace(spec.affinity.node_affinity, preferred=()),
        pod_affinity=replace(spec.affinity.pod_affinity, preferred=()),
        pod_anti_affinity=replace(spec.affinity.pod_anti_affinity, preferred=()),
    )
    hard = tuple(constraint for constraint in spec.topology_spread_constraints if constraint.hard)
    return replace(spec, affinity=affinity, topology_spread_constraints=hard)


class NodeNeeds:
    """What a pod needs of its own node, volumes aside. Many workloads share one, and it is compared by identity."""

    def __init__(
        self,
        tolerations: tuple[Toleration, ...],
        requirements: FrozenRequirements,
        requests: tuple[tuple[str, int], ...],
        host_ports: tuple[HostPort, ...],
    ) -> None:
        self.tolerations = tolerations
        self.requirements: Requirements = dict(requirements)
        self.requests = dict(requests, pods=1)
        self.host_ports = host_ports


_shared_node_needs = lru_cache(_CACHED_NODE_NEEDS)(NodeNeeds)


def _node_needs(shape: PodShape, tolerations: tuple[Toleration, ...], requirements: Requirements) -> NodeNeeds:
    requests, host_ports = tuple(shape.requests.items()), tuple(shape.host_ports)
    return _shared_node_needs(tolerations, tuple(requirements.items()), requests, host_ports)


class PodNeeds:
    """What the pods of one shape need of a node, at one stage of relaxation. It is compared by identity."""

    def __init__(self, shape: PodShape, spec: PodSpec) -> None:
        self.shape = shape
        self.spec = spec
        self.strict_requirements = node_terms(spec)[0]
        """Those of the nodeSelector and of the first required term."""
        requirements = self.strict_requirements
        if preferred := spec.affinity.node_affinity.preferred:
            heaviest = max(preferred, key=lambda term: term.weight)
            requirements = merged(requirements, requirements_from(heaviest.preference.match_expressions))
        self.node_needs = _node_needs(shape, spec.tolerations, requirements)
        """Its requirements include those of the heaviest preferred term."""
        self.rules = [
            *(_spread_rule(shape, spec, constraint) for constraint in spec.topology_spread_constraints),
            *_term_rules(shape, TopologyType.AFFINITY, spec.affinity.pod_affinity),
            *_term_rules(shape, TopologyType.ANTI_AFFINITY, spec.affinity.pod_anti_affinity),
        ]

    @cached_property
    def _relaxed(self) -> "PodNeeds | None":
        spec = _relaxed(self.spec)
        return PodNeeds(self.shape, spec) if spec else None

    @cached_property
    def _tolerating_preferences(self) -> "PodNeeds | None":
        if _TOLERATES_PREFERENCES in self.spec.tolerations:
            return None
        return PodNeeds(self.shape, replace(self.spec, tolerations=(*self.spec.tolerations, _TOLERATES_PREFERENCES)))

    @cached_property
    def relaxed_node_needs(self) -> tuple[NodeNeeds, ...]:
        """A node that takes the pod at any stage of relaxation meets one of these."""
        tolerations = (*self.spec.tolerations, _TOLERATES_PREFERENCES)
        stages = self.stages(tolerate_preferences=False)
        return tuple(dict.fromkeys(_node_needs(self.shape, tolerations, one.node_needs.requirements) for one in stages))

    def stages(self, *, tolerate_preferences: bool) -> Iterator["PodNeeds"]:
        """Yield these needs, and then ever fewer. The last may tolerate PreferNoSchedule taints."""
        needs = self
        yield needs
        while needs._relaxed:
            needs = needs._relaxed
            yield needs
        if tolerate_preferences and needs._tolerating_preferences:
            yield needs._tolerating_preferences


class PodToPlace(NamedTuple):
    """A pod to be placed."""

    pod: Pod
    needs: PodNeeds
    order: tuple[int, int, float, str]
    """Lowest for the pod that is placed first: that with most cpu, then with most memory, then the oldest."""


def pod_to_place(pod: Pod, needs: PodNeeds) -> PodToPlace:
    requests, created = needs.shape.requests, pod.metadata.creation_timestamp
    age = created.timestamp() if created else 0
    return PodToPlace(pod, needs, (-requests.get("cpu", 0), -requests.get("memory", 0), age, pod.metadata.uid))


def _claim_alternatives(plane: ControlPlane, namespace: str, name: str) -> list[Requirements]:
    """Return the requirements of which a node must meet one set to use a claim. There are none if any node will do."""
    claim = plane.get(PersistentVolumeClaim, namespace, name)
    if claim and not claim.spec.volume_name:
        storage_class = plane.get(StorageClass, "", claim.class_name)
        if storage_class is None:
            return []
        return [
            requirements_from(
                Requirement(key=one.key, operator="In", values=one.values) for one in term.match_label_expressions
            )
            for term in storage_class.allowed_topologies
        ]
    volume = plane.get(PersistentVolume, "", claim.spec.volume_name) if claim else None
    if volume is None:
        zone = plane.recorded_zone(namespace, name)
        return [{ZONE: one_of(zone)}] if zone else []
    if required := volume.spec.node_affinity.required:
        return [requirements_from(term.match_expressions) for term in required.node_selector_terms]
    zones = volume.labels.get(ZONE)
    return [{ZONE: one_of(*zones.split("__"))}] if zones else []


def volume_alternatives(plane: ControlPlane, shape: PodShape) -> list[Requirements]:
    """Return the requirements of which a node must meet one set to reach all of the pod's volumes."""
    alternatives: list[Requirements] = [{}]
    for name in shape.claims:
        if of_claim := _claim_alternatives(plane, shape.namespace, name):
            alternatives = [merged(one, other) for one, other in product(alternatives, of_claim)]
    return alternatives


def why_ignored(plane: ControlPlane, shape: PodShape) -> str | None:
    """Say why Karpenter launches no node for a pod whatever its NodePools are, or return None."""
    if shape.spec.resource_claims:
        return "pod has Dynamic Resource Allocation requirements that are not yet supported by Karpenter"
    for name in shape.claims:
        claim = plane.get(PersistentVolumeClaim, shape.namespace, name)
        if claim is None:
            if not plane.unknown(PersistentVolumeClaim):
                return f'PersistentVolumeClaim "{name}" not found'
        elif claim.terminating or claim.status.phase == "Lost":
            return f'PersistentVolumeClaim "{name}" is being deleted, or has lost its volume'
        elif not (claim.bound or waits_for_consumer(plane, claim) or binding_is_unknown(plane, claim)):
            return f"pvc with immediate volume binding mode must be bound (PersistentVolumeClaim={claim.key})"
    return None
