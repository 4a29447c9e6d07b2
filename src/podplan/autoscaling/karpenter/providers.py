"""Karpenter's cloud providers: the labels that each puts on nodes, and the instance types that each offers."""

from collections.abc import Iterable, Sequence
from enum import Enum

from msgspec.structs import replace

from podplan.autoscaling import catalog
from podplan.autoscaling.node_pools import POOL_LABEL, NodePoolSpec
from podplan.cluster.observed.clouds import cloud_of
from podplan.cluster.plane import ControlPlane
from podplan.model import aws
from podplan.model.base import Labels
from podplan.model.instance_types import CAPACITY_TYPE, INSTANCE_TYPE, InstanceType
from podplan.model.nodes import ARCH, OS, REGION, ZONE, Node

ZONE_ID = "topology.k8s.aws/zone-id"

_WELL_KNOWN = frozenset(
    {POOL_LABEL, ZONE, REGION, INSTANCE_TYPE, ARCH, OS, CAPACITY_TYPE, "node.kubernetes.io/windows-build"}
)
_AUTO_MODE_MAX_PODS, _AUTO_MODE_STORAGE = 110, 80 * 2**30


class Provider(Enum):
    """Each value holds the prefixes of the provider's well-known labels."""

    AWS = ("karpenter.k8s.aws/instance-", "karpenter.k8s.aws/capacity-reservation-", ZONE_ID)
    AUTO_MODE = (catalog.AUTO_MODE_PREFIX, "eks.amazonaws.com/compute-type", ZONE_ID)
    AZURE = ("karpenter.azure.com/", "kubernetes.azure.com/")
    OTHER = ("karpenter.kwok.sh/instance-",)


_BY_NODE_CLASS = {"EC2NodeClass": Provider.AWS, "NodeClass": Provider.AUTO_MODE, "AKSNodeClass": Provider.AZURE}


def is_well_known(provider: Provider, key: str) -> bool:
    return key in _WELL_KNOWN or key.startswith(provider.value)


def provider_of(spec: NodePoolSpec, nodes: Sequence[Node]) -> Provider:
    """Return the provider that the pool's node class names or, with none, that the labels suggest."""
    if (node_class := spec.template.spec.node_class_ref) and node_class.kind:
        return _BY_NODE_CLASS.get(node_class.kind, Provider.OTHER)
    keys = [*(one.key for one in spec.template.spec.requirements), *(key for node in nodes for key in node.labels)]
    if any(key.startswith(catalog.AUTO_MODE_PREFIX) for key in keys):
        return Provider.AUTO_MODE
    return {"AKS": Provider.AZURE, "GKE": Provider.OTHER}.get(cloud_of(nodes) or "", Provider.AWS)


def zone_labels(nodes: Iterable[Node], specs: Iterable[NodePoolSpec]) -> dict[str, Labels]:
    """Return the zones that the nodes are in or that the pools name, each with the labels that a node there has."""
    zones: dict[str, Labels] = {}
    region: Labels = {}
    for node in nodes:
        if REGION in node.labels:
            region = {REGION: node.labels[REGION]}
        if node.zone:
            zones.setdefault(node.zone, {}).update({key: node.labels[key] for key in [ZONE_ID] if key in node.labels})
    for spec in specs:
        for requirement in spec.template.spec.requirements:
            if requirement.key == ZONE and requirement.operator == "In":
                zones = {zone: {} for zone in requirement.values} | zones
    return {zone: region | labels | {ZONE: zone} for zone, labels in sorted(zones.items())} or {"": region}


def _with_node_class(example: Node | None, provider: Provider, one: InstanceType) -> InstanceType:
    """Return an EC2 type with the settings of a pool's node class, as far as one of the pool's nodes shows them."""
    settings = {}
    if provider is Provider.AUTO_MODE:
        settings = {"pods": min(one.capacity["pods"], _AUTO_MODE_MAX_PODS), "ephemeral-storage": _AUTO_MODE_STORAGE}
    if example:
        shown = catalog.type_of(example)
        usual = aws.from_name(shown.name)
        settings |= {
            resource: amount
            for resource, amount in shown.capacity.items()
            if resource == "ephemeral-storage" or resource.startswith("vpc.amazonaws.com/")
        }
        if usual and shown.capacity.get("pods", usual.capacity["pods"]) != usual.capacity["pods"]:
            settings["pods"] = shown.capacity["pods"]
    capacity = one.capacity | settings
    return replace(one, capacity=capacity, allocatable=aws.allocatable(capacity)) if settings else one


def instance_types(
    plane: ControlPlane, spec: NodePoolSpec, provider: Provider, nodes: Sequence[Node]
) -> list[InstanceType]:
    """Return the types that the provider offers to a pool with these nodes. Those of the dump come first."""
    known = catalog.catalog_of(plane)
    if plane.assumptions.instance_types:
        return list(known.values())
    if provider in (Provider.AWS, Provider.AUTO_MODE):
        example = nodes[0] if nodes else None
        others = [_with_node_class(example, provider, one) for one in catalog.aws_types_for(spec).values()]
    else:
        cpu_label = "karpenter.azure.com/sku-cpu" if provider is Provider.AZURE else "karpenter.kwok.sh/instance-cpu"
        others = list(catalog.generic_types(cpu_label).values())
    return [*known.values(), *(one for one in others if one.name not in known)]
