"""What the scheduler sees of a pod. Replicas have one shape, and all work is shared by shape."""

from collections.abc import Hashable, Iterator
from enum import Enum
from typing import NamedTuple

from msgspec import Struct, msgpack
from msgspec.structs import replace

from podplan.model.base import Labels
from podplan.model.pods import Pod, Resized
from podplan.model.podspec import Affinity, PodAffinityTerm, PodSpec, Resources
from podplan.model.quantities import Amounts, amounts
from podplan.model.requests import ASSUMED_REQUESTS, requests_of
from podplan.model.selectors import Selector, requirements_of, selects
from podplan.model.versions import Behaviours
from podplan.scheduler.arrays import LARGEST_AMOUNT

ANY_ADDRESS = "0.0.0.0"
SCORED = {"cpu": "scored cpu", "memory": "scored memory"}
"""The names under which a node's usage is also summed with the requests that scoring assumes."""

USES_VOLUMES = object()

_NO_RESOURCES = Resources()
_REMEMBERED = 200_000


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str


class Role(Enum):
    REQUIRES = "required affinity"
    REPELS = "required anti-affinity"
    PREFERS = "preferred affinity or anti-affinity"


class Term(Struct, frozen=True, cache_hash=True):
    """An inter-pod term, with its owner's namespace filled in."""

    role: Role
    key: str
    selector: Selector | None
    namespaces: frozenset[str]
    namespace_selector: Selector | None

    def shelves(self) -> list[tuple[Role, str, tuple[str, str] | None]]:
        """Where the table files it: under each label of which a matching pod must have one, or else under None."""
        needed = next((term for term in self.selector or () if term.operator == "In"), None)
        labels = [(needed.key, value) for value in needed.values] if needed else [None]
        return [(self.role, self.key, label) for label in labels]

    def matches(self, namespace: str, namespace_labels: Labels, labels: Labels) -> bool:
        in_scope = namespace in self.namespaces or selects(self.namespace_selector, namespace_labels)
        return in_scope and selects(self.selector, labels)


def _terms(affinity: Affinity, namespace: str) -> dict[Term, int]:
    terms: dict[Term, int] = {}

    def add(role: Role, written: PodAffinityTerm, weight: int) -> None:
        namespace_selector = requirements_of(written.namespace_selector)
        namespaces = frozenset(written.namespaces or ([namespace] if namespace_selector is None else []))
        term = Term(role, written.topology_key, requirements_of(written.label_selector), namespaces, namespace_selector)
        terms[term] = terms.get(term, 0) + weight

    for role, sign, side in ((Role.REQUIRES, 1, affinity.pod_affinity), (Role.REPELS, -1, affinity.pod_anti_affinity)):
        for written in side.required:
            add(role, written, 1)
        for weighted in side.preferred:
            add(Role.PREFERS, weighted.pod_affinity_term, sign * weighted.weight)
    return terms


def _host_ports(spec: PodSpec, behaviours: Behaviours) -> list[HostPort]:
    sidecars = spec.sidecars if spec.init_containers and behaviours.sidecar_host_ports else ()
    return [
        HostPort(port.protocol or "TCP", port.host_port, port.host_ip or ANY_ADDRESS)
        for container in spec.containers + sidecars
        for port in container.ports
        if port.host_port > 0
    ]


def capped(amounts: Amounts) -> Amounts:
    return {name: size if size < LARGEST_AMOUNT else LARGEST_AMOUNT for name, size in amounts.items() if size > 0}


def _scored_at_start(spec: PodSpec) -> Amounts:
    """As if sidecars ended with the last init container. Each step gets the assumed requests once."""
    steps = [requests_of(PodSpec(containers=spec.containers), assumed=ASSUMED_REQUESTS)]
    for number, container in enumerate(spec.init_containers):
        earlier = PodSpec(init_containers=spec.init_containers[:number]).sidecars
        steps.append(ASSUMED_REQUESTS | requests_of(PodSpec(containers=(*earlier, container))))
    overhead = amounts(spec.overhead)
    return {resource: max(step.get(resource, 0) for step in steps) + overhead.get(resource, 0) for resource in SCORED}


def _scored(spec: PodSpec, resized: Resized, requests: Amounts, behaviours: Behaviours) -> Amounts:
    if not behaviours.placed_sidecars_scored and spec.sidecars:
        return _scored_at_start(spec)
    assumed = ASSUMED_REQUESTS
    if behaviours.pod_level_resources and spec.resources and spec.resources.requests:
        assumed = {resource: size for resource, size in assumed.items() if resource not in requests}
    elif not resized and all(
        assumed.keys() <= c.resources.requests.keys() for c in spec.containers + spec.init_containers
    ):
        return requests
    return requests_of(spec, pod_level=behaviours.pod_level_resources, resized=resized, assumed=assumed)


def _tags(shape: "Shape") -> Iterator[Hashable]:
    yield shape.namespace
    yield from shape.labels.items()
    yield from shape.terms
    for port in shape.host_ports:
        yield port.port
    if shape.spec.volumes:
        yield USES_VOLUMES


class Shape:
    """Compared by identity. `example` is the first pod seen with it, and keeps its key's ids alive."""

    __slots__ = (
        "claims", "example", "host_ports", "kin", "labels", "namespace", "priority", "requests", "spec", "tags",
        "terminating", "terms", "usage",
    )  # fmt: skip

    def __init__(self, pod: Pod, behaviours: Behaviours, kin: "Shape | None") -> None:
        self.example = pod
        self.spec = spec = pod.spec
        self.namespace = pod.metadata.namespace
        self.labels = pod.metadata.labels
        self.priority = spec.priority or 0
        self.terminating = pod.metadata.deletion_timestamp is not None
        self.kin: Shape = kin or self
        """The first of the shapes that differ from this one only in what they request."""
        self.claims: list[str] = kin.claims if kin else pod.claim_names()
        self.host_ports: list[HostPort] = kin.host_ports if kin else _host_ports(spec, behaviours)
        self.terms: dict[Term, int] = kin.terms if kin else _terms(spec.affinity, self.namespace)
        self.tags: list[Hashable] = kin.tags if kin else list(_tags(self))
        """What the table indexes the shape under, so that a question need not look at every pod."""
        resized = pod.status.resized if behaviours.in_place_resize else ()
        requests = requests_of(spec, pod_level=behaviours.pod_level_resources, resized=resized)
        scored = _scored(spec, resized, requests, behaviours)
        self.requests = capped(requests)
        self.usage = self.requests | {"pods": 1}
        scored = self.requests if scored is requests else capped(scored)
        for resource, name in SCORED.items():
            self.usage[name] = scored.get(resource, 0)


def _without_resources(spec: PodSpec) -> bytes:
    containers = [replace(container, resources=_NO_RESOURCES) for container in spec.containers]
    return msgpack.encode(replace(spec, containers=containers, resources=None))


class Shapes:
    """Gives replicas the same Shape, by the identity of the spec and labels that they share."""

    def __init__(self, behaviours: Behaviours) -> None:
        self._behaviours = behaviours
        self._known: dict[Hashable, Shape] = {}

    def of(self, pod: Pod) -> Shape:
        metadata, spec = pod.metadata, pod.spec
        identity = (
            id(metadata.labels),
            metadata.namespace,
            metadata.deletion_timestamp is None,
            metadata.owner_references,
            # An ephemeral volume's claim belongs to one pod.
            metadata.uid if spec.volumes and any(volume.ephemeral is not None for volume in spec.volumes) else None,
        )
        key = identity, id(spec), pod.status.resized
        shape = self._known.get(key)
        if shape is None:
            if len(self._known) > _REMEMBERED:
                self._known.clear()
            kinship = identity, _without_resources(spec)
            shape = self._known[key] = Shape(pod, self._behaviours, self._known.get(kinship))
            self._known.setdefault(kinship, shape)
        return shape
