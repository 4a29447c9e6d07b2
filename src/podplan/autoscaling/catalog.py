"""The instance types that a cluster can have: those of `--instance-types`, or else those that the dump suggests."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from podplan.autoscaling.node_pools import POOL_LABEL, NodePoolSpec
from podplan.cluster.plane import ControlPlane
from podplan.model import aws
from podplan.model.instance_types import CAPACITY_TYPE, INSTANCE_TYPE, ON_DEMAND, SPOT, Catalog, InstanceType
from podplan.model.nodes import ARCH, OS, ZONE, Node
from podplan.model.quantities import readable

AUTO_MODE_PREFIX = "eks.amazonaws.com/instance-"
AWS_PREFIX = f"{aws.LABEL_PREFIX}instance-"
TYPE_LABEL_PREFIXES = (AWS_PREFIX, AUTO_MODE_PREFIX, "karpenter.kwok.sh/instance-", "karpenter.azure.com/sku-")
"""The prefixes of the labels with which providers describe an instance type."""

_SPOT_LABELS = {
    CAPACITY_TYPE: SPOT,
    "eks.amazonaws.com/capacityType": "SPOT",
    "cloud.google.com/gke-spot": "true",
    "kubernetes.azure.com/scalesetpriority": "spot",
}
_GENERIC_CPUS = (2, 4, 8, 16, 32, 48, 64, 96)
_GENERIC_GIB_PER_CPU = (2, 4, 8)


def capacity_type_of(labels: Mapping[str, str]) -> str:
    """Return how a node with these labels is bought, in Karpenter's words."""
    if any(labels.get(key) == value for key, value in _SPOT_LABELS.items()):
        return SPOT
    return labels.get(CAPACITY_TYPE, ON_DEMAND)


def price_of(plane: ControlPlane, labels: Mapping[str, str]) -> float | None:
    """Return the hourly price of a node with these labels, if `--instance-types` gives it."""
    given = plane.cached("given instance types", lambda: {one.name: one for one in plane.assumptions.instance_types})
    found = given.get(labels.get(INSTANCE_TYPE, ""))
    return found.price(labels.get(ZONE, ""), capacity_type_of(labels)) if found else None


def type_of(node: Node) -> InstanceType:
    """Return the instance type that a node shows. One with no label for it is named after its size."""
    allocatable = node.allocatable
    capacity = allocatable | node.capacity
    size = "-".join(readable(resource, capacity.get(resource, 0)) for resource in ("cpu", "memory"))
    name = node.labels.get(INSTANCE_TYPE, size)
    labels = aws.labels_from_name(name)
    if named := aws.from_name(name):
        labels |= named.labels
    for key, value in node.labels.items():
        if key in (INSTANCE_TYPE, ARCH, OS) or key.startswith(TYPE_LABEL_PREFIXES):
            labels[key.replace(AUTO_MODE_PREFIX, AWS_PREFIX)] = value
    return InstanceType(name, labels, capacity, allocatable, aws.UNPRICED)


def _types_in_dump(plane: ControlPlane) -> dict[str, InstanceType]:
    """Return the types of the dump's nodes. One of Karpenter's own nodes shows best what it would launch."""
    nodes = sorted((*plane.loaded.all(Node), *plane.dump_info.deleted_nodes), key=lambda n: POOL_LABEL in n.labels)
    examples = {node.labels[INSTANCE_TYPE]: node for node in nodes if INSTANCE_TYPE in node.labels}
    return {name: type_of(node) for name, node in sorted(examples.items())}


def _aws_types(names: Iterable[str]) -> dict[str, InstanceType]:
    return {found.name: found for found in map(aws.from_name, names) if found}


def _with_sizes_of_dump(given: Iterable[InstanceType], seen: Catalog) -> Iterator[InstanceType]:
    for one in given:
        if example := seen.get(one.name):
            yield replace(
                one, labels=example.labels | one.labels, capacity=example.capacity, allocatable=example.allocatable
            )
        else:
            yield one


def catalog_of(plane: ControlPlane) -> Catalog:
    """Return the types of `--instance-types` or, with no file, those of the dump. A node's real size wins."""

    def build() -> Catalog:
        given, seen = plane.assumptions.instance_types, _types_in_dump(plane)
        return {one.name: one for one in _with_sizes_of_dump(given, seen)} if given else seen

    return plane.cached("catalog", build)


def aws_types_for(pool: NodePoolSpec) -> Catalog:
    """Return the EC2 types whose names give their sizes: the common families, and any others that the pool names."""
    names: list[str] = []
    families = list(aws.COMMON_FAMILIES)
    for requirement in pool.template.spec.requirements:
        if requirement.key == INSTANCE_TYPE:
            names += requirement.values
        elif requirement.key.endswith("/instance-family"):
            families += requirement.values
    return _aws_types([*(name for family in families for name in aws.names_in(family)), *names])


def unconfirmed_families(plane: ControlPlane, pool: NodePoolSpec) -> list[str]:
    """Return the EC2 families that a pool asks for and that only their names vouch for. One may be a misspelling."""
    known = {*aws.COMMON_FAMILIES, *(name.partition(".")[0] for name in catalog_of(plane))}
    asked = (one for one in pool.template.spec.requirements if one.operator == "In")
    families = (family for one in asked if one.key.endswith("/instance-family") for family in one.values)
    return [family for family in families if family not in known and aws.names_in(family)]


def generic_types(cpu_label: str) -> Catalog:
    """Return the sizes that every cloud has, for a provider of which podplan knows no instance types."""
    found = {}
    for architecture in ("amd64", "arm64"):
        for cpus in _GENERIC_CPUS:
            for gib in (cpus * ratio for ratio in _GENERIC_GIB_PER_CPU):
                name = f"{cpus}cpu-{gib}gi-{architecture}"
                like = aws.instance_type(name, cpus, gib * 1024, architecture=architecture, max_pods=110)
                labels = {INSTANCE_TYPE: name, ARCH: architecture, OS: "linux", cpu_label: str(cpus)}
                found[name] = replace(like, labels=labels)
    return found
