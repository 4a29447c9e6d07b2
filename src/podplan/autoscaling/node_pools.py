"""Karpenter's NodePools: the labels, taints and sizes that they allow. No instance type is chosen."""

import math
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import to_json
from podplan.cluster.store import Store
from podplan.model.base import Labels, Part
from podplan.model.documents import Json, without_nulls
from podplan.model.names import is_number
from podplan.model.nodes import ZONE, Node
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts, Quantity, amounts, readable
from podplan.model.selectors import Requirement, Selector, equal_to
from podplan.model.taints import Taint

KIND = "NodePool.karpenter.sh"
POOL_LABEL = "karpenter.sh/nodepool"

_GIB = 2**30
_LARGEST: Amounts = {"cpu": 192_000, "memory": 1536 * _GIB, "ephemeral-storage": 16384 * _GIB, "pods": 110}
_STEP: Amounts = {"cpu": 1000, "memory": _GIB, "ephemeral-storage": _GIB}
_MAX_DEVICES = 8
_DEFAULT_LABELS = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "karpenter.sh/capacity-type": "on-need"}
# A pod may ask for any value of these that the pool does not rule out. Any other label, the pool must define.
_WELL_KNOWN = (*_DEFAULT_LABELS, "node.kubernetes.io/instance-type", "karpenter.k8s.aws/", "karpenter.azure.com/")
_SIZE_LABELS = {"cpu": ("karpenter.k8s.aws/instance-cpu", 1000), "memory": ("karpenter.k8s.aws/instance-memory", 2**20)}


class _TemplateMetadata(Part, frozen=True):
    labels: Labels = {}


class _NodeClaimSpec(Part, frozen=True):
    taints: tuple[Taint, ...] = ()
    requirements: Selector = ()


class _NodeClaimTemplate(Part, frozen=True):
    metadata: _TemplateMetadata = _TemplateMetadata()
    spec: _NodeClaimSpec = _NodeClaimSpec()


class NodePool(Part, frozen=True):
    """The fields of a NodePool's spec that bear on placement."""

    template: _NodeClaimTemplate = _NodeClaimTemplate()
    limits: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        amounts(self.limits)  # raises if a quantity is invalid

    def requirements_on(self, key: str) -> list[Requirement]:
        return [requirement for requirement in self.template.spec.requirements if requirement.key == key]

    @property
    def own_labels(self) -> set[str]:
        """The labels that its nodes have only because its template names them."""
        keys = (*self.template.metadata.labels, *(requirement.key for requirement in self.template.spec.requirements))
        return {key for key in keys if not key.startswith(_WELL_KNOWN)}


def read_node_pools(plane: ControlPlane, store: Store | None = None) -> dict[str, NodePool]:
    """Return the NodePools of `store`, or else of the plane, by name. One that cannot be read is left out."""
    found = {}
    for obj in (store or plane.store).list_kind(KIND):
        try:
            spec = without_nulls(msgspec.json.decode(obj.document)).get("spec", {})
            found[obj.name] = msgspec.convert(spec, NodePool)
        except msgspec.ValidationError as error:
            plane.warnings.add(f"a NodePool cannot be read, and is left out: {error}", obj.name)
    return found


def _value_meeting(needs: Sequence[Requirement], present: str | None) -> str | None:
    """Return a label value that meets all the requirements, by preference the present one. None means no label."""
    listed = [value for need in needs if need.operator == "In" for value in need.values]
    bounds = [need for need in needs if need.operator in ("Gt", "Lt") and need.parses]
    near = [str(int(need.values[0]) + (1 if need.operator == "Gt" else -1)) for need in bounds]
    values = (present, *listed, *near, None, "any")
    return next((value for value in values if all(need.allows(value) for need in needs)), present)


def _labels(pool: NodePool, base: Labels, pod_needs: Selector) -> Labels:
    """Return a new node's labels. They meet the pool's requirements, and the pod's too where both can be met."""
    labels = base.copy()
    for key in dict.fromkeys(requirement.key for requirement in (*pool.template.spec.requirements, *pod_needs)):
        own = pool.requirements_on(key)
        if key != ZONE and key not in pool.template.metadata.labels and (own or key.startswith(_WELL_KNOWN)):
            value = _value_meeting(own, labels.pop(key, None))
            value = _value_meeting([*own, *(need for need in pod_needs if need.key == key)], value)
            if value is not None:
                labels[key] = value
    return labels


def _asks_for_gpus(need: Requirement) -> bool:
    if need.key.endswith(("instance-category", "instance-family", "instance-type")):
        # AWS's GPU families start with these letters.
        return need.operator == "In" and any(value.startswith(("g", "p")) for value in need.values)
    return "gpu" in need.key and need.operator != "DoesNotExist"


def _largest(pool: NodePool, like: Amounts, requests: Amounts) -> Amounts:
    """Return the largest allocatable resources that the pool allows, with the devices that it may offer the pod."""
    size = _LARGEST | {resource: count for resource, count in like.items() if resource not in _STEP}
    for resource, (key, unit) in _SIZE_LABELS.items():
        for need in pool.requirements_on(key):
            if need.operator in ("In", "Lt") and need.values and all(map(is_number, need.values)):
                size[resource] = min(size[resource], (max(map(int, need.values)) - (need.operator == "Lt")) * unit)
    named = {*pool.limits, *(taint.key for taint in pool.template.spec.taints)}
    accelerated = any(map(_asks_for_gpus, pool.template.spec.requirements))
    devices = [name for name in requests if name in named or name in like or (accelerated and name.endswith("/gpu"))]
    return size | {name: max(_MAX_DEVICES, like.get(name, 0)) for name in devices if "/" in name}


def _document(pool: NodePool, labels: Labels, size: Amounts) -> Json:
    quantities = {resource: f"{count}m" if resource == "cpu" else str(count) for resource, count in size.items()}
    spec = {"taints": [to_json(taint) for taint in pool.template.spec.taints]}
    status = {"capacity": quantities, "allocatable": quantities}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"labels": labels}, "spec": spec, "status": status}


def size_of(example: Json | None) -> Amounts:
    """Return the allocatable resources of a Node's document."""
    status = example["status"] if example else {}
    return amounts(status.get("allocatable") or status.get("capacity") or {})


def zones_of(plane: ControlPlane, pool: NodePool) -> list[str]:
    """Return the zones in which the pool may add a node: those of the cluster and those that it lists."""
    needs = pool.requirements_on(ZONE)
    zones = {node.zone for node in plane.loaded.all(Node)}
    zones.update(value for need in needs if need.operator == "In" for value in need.values)
    return [zone for zone in sorted(zones - {""}) if all(need.allows(zone) for need in needs)] or [""]


def largest_nodes(
    name: str, pool: NodePool, zone: str, example: Json | None, pod: Pod, requests: Amounts
) -> Iterator[Json]:
    """Yield the largest node that the pool could make for a pod, once for each of the pod's node affinity terms."""
    inherited = example["metadata"]["labels"] if example else _DEFAULT_LABELS
    base = inherited | pool.template.metadata.labels | {POOL_LABEL: name} | ({ZONE: zone} if zone else {})
    required = pod.spec.affinity.node_affinity.required
    for term in [term.match_expressions for term in required.node_selector_terms] if required else [()]:
        labels = _labels(pool, base, equal_to(pod.spec.node_selector) + term)
        yield _document(pool, labels, _largest(pool, size_of(example), requests))


def cut_to_size(pool: NodePool, node: Json, example: Json | None, needed: Mapping[str, int]) -> Json:
    """Shrink a node to the size of the pool's present ones, or to what the pod and the DaemonSets need if more."""
    like = size_of(example)
    size = {}
    for resource, most in size_of(node).items():
        step = _STEP.get(resource, 1)
        least = math.ceil(max(needed.get(resource, 0), 1) / step) * step
        size[resource] = most if resource == "pods" else min(max(like.get(resource, 0), least), most)
    return _document(pool, node["metadata"]["labels"], size)


def over_limit(pool: NodePool, present: Sequence[Node], node: Json) -> str | None:
    """Say which of the pool's `spec.limits` one more node would exceed, if any."""
    sizes = [*(amounts(member.status.capacity or member.status.allocatable) for member in present), size_of(node)]
    for resource, limit in amounts(pool.limits).items():
        total = len(sizes) if resource == "nodes" else sum(size.get(resource, 0) for size in sizes)
        if total > limit:
            return f"another node would pass the pool's limit of {readable(resource, limit)} {resource}"
    return None
