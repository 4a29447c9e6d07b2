"""What the scheduler sees of a pod. Replicas have the same shape, so work that is done for one serves them all."""

from collections.abc import Hashable, Iterator
from enum import StrEnum
from typing import NamedTuple
from weakref import WeakValueDictionary

from msgspec import Struct, msgpack
from msgspec.structs import replace

from podplan.model.base import Labels
from podplan.model.podgroups import VOLCANO_SCHEDULER, group_key
from podplan.model.pods import Pod, Resized
from podplan.model.podspec import Affinity, PodAffinityTerm, PodSpec, Resources
from podplan.model.quantities import Amounts, amounts
from podplan.model.requests import ASSUMED_REQUESTS, requests_of
from podplan.model.selectors import Selector, requirements_of, selects
from podplan.model.versions import Behaviours
from podplan.scheduler.arrays import LARGEST_AMOUNT
from podplan.scheduler.cache.devices import PodClaim

ANY_ADDRESS = "0.0.0.0"
NON_ZERO = {"cpu": "non-zero cpu", "memory": "non-zero memory"}
"""The keys in a shape's usage for kube-scheduler's NonZeroRequested, where a missing request counts as a default."""
MOST_DEVICES = "most devices"
"""The key in a shape's usage for the most devices that its claims can take."""
EVERY_POD = object()
"""The index key that every shape has."""
HAS_VOLUMES = object()
"""The index key of every shape that has volumes."""

_NO_RESOURCES = Resources()


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str


class TermType(StrEnum):
    AFFINITY = "required affinity"
    ANTI_AFFINITY = "required anti-affinity"
    PREFERRED = "preferred affinity or anti-affinity"


class AffinityTerm(Struct, frozen=True, cache_hash=True):
    """An inter-pod affinity or anti-affinity term, with the default namespace filled in."""

    type: TermType
    key: str
    """The topology key."""
    selector: Selector | None
    namespaces: frozenset[str]
    namespace_selector: Selector | None

    def index_keys(self) -> list[tuple[TermType, str, tuple[str, str] | None]]:
        """Return a key for each label of which a matching pod must have one, or a single key with None for a label."""
        for requirement in self.selector or ():
            if requirement.operator == "In":
                return [(self.type, self.key, (requirement.key, value)) for value in requirement.values]
        return [(self.type, self.key, None)]

    def matches(self, namespace: str, namespace_labels: Labels, labels: Labels) -> bool:
        """Return True if the term selects a pod with this namespace and these labels."""
        in_namespace = namespace in self.namespaces or selects(self.namespace_selector, namespace_labels)
        return in_namespace and selects(self.selector, labels)

    def may_match(self, shape: "PodShape") -> bool:
        """Return True if the term selects the pod, assuming that any namespace selector selects its namespace."""
        in_namespace = self.namespace_selector is not None or shape.namespace in self.namespaces
        return in_namespace and selects(self.selector, shape.labels)


def _weighted_terms(affinity: Affinity, namespace: str) -> dict[AffinityTerm, int]:
    """Return each term with its weight. That is 1 for a required term, and negative for preferred anti-affinity."""
    terms: dict[AffinityTerm, int] = {}

    def add(term_type: TermType, written: PodAffinityTerm, weight: int) -> None:
        namespace_selector = requirements_of(written.namespace_selector)
        namespaces = frozenset(written.namespaces)
        if not namespaces and namespace_selector is None:
            namespaces = frozenset([namespace])
        selector = requirements_of(written.label_selector)
        term = AffinityTerm(term_type, written.topology_key, selector, namespaces, namespace_selector)
        terms[term] = terms.get(term, 0) + weight

    for written in affinity.pod_affinity.required:
        add(TermType.AFFINITY, written, 1)
    for weighted in affinity.pod_affinity.preferred:
        add(TermType.PREFERRED, weighted.pod_affinity_term, weighted.weight)
    for written in affinity.pod_anti_affinity.required:
        add(TermType.ANTI_AFFINITY, written, 1)
    for weighted in affinity.pod_anti_affinity.preferred:
        add(TermType.PREFERRED, weighted.pod_affinity_term, -weighted.weight)
    return terms


def _host_ports(spec: PodSpec, behaviours: Behaviours) -> list[HostPort]:
    sidecars = spec.sidecars if behaviours.sidecar_host_ports else ()
    return [
        HostPort(port.protocol or "TCP", port.host_port, port.host_ip or ANY_ADDRESS)
        for container in spec.containers + sidecars
        for port in container.ports
        if port.host_port > 0
    ]


def capped(amounts: Amounts) -> Amounts:
    """Return the positive amounts, none of them above LARGEST_AMOUNT."""
    return {name: size if size < LARGEST_AMOUNT else LARGEST_AMOUNT for name, size in amounts.items() if size > 0}


def _non_zero_requests_of_old_versions(spec: PodSpec) -> Amounts:
    """Return what 1.31 counts for a placed pod with sidecars, which it takes to end with the last init container."""
    stages = [requests_of(PodSpec(containers=spec.containers), assumed=ASSUMED_REQUESTS)]
    for number, container in enumerate(spec.init_containers):
        earlier = PodSpec(init_containers=spec.init_containers[:number]).sidecars
        stages.append(ASSUMED_REQUESTS | requests_of(PodSpec(containers=(*earlier, container))))
    overhead = amounts(spec.overhead)
    return {name: max(stage.get(name, 0) for stage in stages) + overhead.get(name, 0) for name in NON_ZERO}


def _non_zero_requests(spec: PodSpec, resized: Resized, requests: Amounts, behaviours: Behaviours) -> Amounts:
    """Return the requests that scoring counts: those of the pod, with a default for each that a container omits."""
    if not behaviours.placed_sidecars_scored and spec.sidecars:
        return _non_zero_requests_of_old_versions(spec)
    defaults = ASSUMED_REQUESTS
    containers = spec.containers + spec.init_containers
    if behaviours.pod_level_resources and spec.resources and spec.resources.requests:
        defaults = {resource: size for resource, size in defaults.items() if resource not in requests}
    elif not resized and all(defaults.keys() <= container.resources.requests.keys() for container in containers):
        return requests
    return requests_of(spec, pod_level=behaviours.pod_level_resources, resized=resized, assumed=defaults)


def _index_keys(shape: "PodShape") -> Iterator[Hashable]:
    yield EVERY_POD
    yield shape.namespace
    yield from shape.labels.items()
    for term in shape.terms:
        yield from term.index_keys()
    for port in shape.host_ports:
        yield port.port
    if shape.spec.volumes:
        yield HAS_VOLUMES


class PodShape:
    """A pod as the plugins read it, like kube-scheduler's PodInfo. Replicas share one, and it is compared by identity.

    Shapes that differ only in their requests form an equivalence class, which the first of them stands for.
    """

    __slots__ = (
        "__weakref__", "_equivalent", "claims", "device_claims", "example", "host_ports", "index_keys", "labels",
        "namespace", "priority", "requests", "spec", "terminating", "terms", "usage",
    )  # fmt: skip

    claims: list[str]
    host_ports: list[HostPort]
    terms: dict[AffinityTerm, int]
    index_keys: list[Hashable]
    """The keys under which the node table indexes the shape, so that a query need not look at every pod."""

    def __init__(
        self, pod: Pod, behaviours: Behaviours, equivalent: "PodShape | None", device_claims: tuple[PodClaim, ...]
    ) -> None:
        self.example = pod
        """The first pod that was seen with this shape."""
        self.spec = spec = pod.spec
        self.namespace = pod.metadata.namespace
        self.labels = pod.metadata.labels
        self.priority = spec.priority or 0
        self.terminating = pod.metadata.deletion_timestamp is not None
        self.device_claims = device_claims
        self._equivalent = equivalent
        if equivalent:
            self.claims, self.host_ports = equivalent.claims, equivalent.host_ports
            self.terms, self.index_keys = equivalent.terms, equivalent.index_keys
        else:
            self.claims = pod.claim_names()
            self.host_ports = _host_ports(spec, behaviours)
            self.terms = _weighted_terms(spec.affinity, self.namespace)
            self.index_keys = list(_index_keys(self))

        resized = pod.status.resized if behaviours.in_place_resize else ()
        requests = requests_of(spec, pod_level=behaviours.pod_level_resources, resized=resized)
        non_zero = _non_zero_requests(spec, resized, requests, behaviours)
        self.requests = capped(requests)
        self.usage = self.requests | {"pods": 1}
        """What the pod adds to its node's sums: its requests, one of `pods`, and its NON_ZERO requests."""
        if device_claims:
            self.usage[MOST_DEVICES] = sum(claim.most_devices for claim in device_claims)
        for resource, name in NON_ZERO.items():
            self.usage[name] = max(0, min(non_zero.get(resource, 0), LARGEST_AMOUNT))

    @property
    def equivalence_class(self) -> "PodShape":
        return self._equivalent or self  # a stored reference to itself would be freed only by a full collection


def _encode_without_resources(spec: PodSpec) -> bytes:
    containers = [replace(container, resources=_NO_RESOURCES) for container in spec.containers]
    return msgpack.encode(replace(spec, containers=containers, resources=None))


class ShapeCache:
    """Gives replicas the same PodShape. A shape is dropped once nothing else refers to it."""

    def __init__(self, behaviours: Behaviours, *, by_name: bool) -> None:
        """With `by_name`, every pod has a shape of its own, for plugins that tell pods apart by name."""
        self._behaviours = behaviours
        self._by_name = by_name
        self._shapes = WeakValueDictionary[Hashable, PodShape]()
        self._classes = WeakValueDictionary[Hashable, PodShape]()
        self._latest: tuple[Pod, PodShape] | None = None

    def of(self, pod: Pod, device_claims: tuple[PodClaim, ...] = ()) -> PodShape:
        if self._latest:  # one pod is asked about several times on its way to a node
            latest, shape = self._latest
            if (
                latest.metadata is pod.metadata
                and latest.spec is pod.spec
                and latest.status.resized == pod.status.resized
                and shape.device_claims == device_claims
            ):
                return shape
        shape = self._look_up(pod, device_claims)
        self._latest = pod, shape
        return shape

    def _look_up(self, pod: Pod, device_claims: tuple[PodClaim, ...]) -> PodShape:
        metadata, spec = pod.metadata, pod.spec
        # An ephemeral volume's claim is named after its pod.
        unique = self._by_name or (spec.volumes and any(volume.ephemeral is not None for volume in spec.volumes))
        # Replicas share their labels and spec. The ids stay valid, because a shape keeps its example alive.
        identity = (
            id(metadata.labels),
            metadata.namespace,
            metadata.deletion_timestamp is None,
            metadata.owner_references,
            (metadata.name, metadata.uid) if unique else None,
            device_claims,
            group_key(pod) if spec.scheduler_name == VOLCANO_SCHEDULER else None,  # an annotation names it
        )
        key = identity, id(spec), pod.status.resized
        shape = self._shapes.get(key)
        if shape is None:
            class_key = identity, _encode_without_resources(spec)
            equivalent = self._classes.get(class_key)
            shape = self._shapes[key] = PodShape(pod, self._behaviours, equivalent, device_claims)
            if equivalent is None:
                self._classes[class_key] = shape
        return shape
