"""Karpenter's NodePools: the labels, taints and sizes that they allow. No instance type is chosen."""

from collections.abc import Iterator, Mapping, Sequence

import msgspec

from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import to_json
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
_MOST_DEVICES = 8
_USUAL = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "karpenter.sh/capacity-type": "on-demand"}
# A pod may ask for any value of these that the pool does not rule out. Any other label, the pool must define.
_WELL_KNOWN = (*_USUAL, "node.kubernetes.io/instance-type", "karpenter.k8s.aws/", "karpenter.azure.com/")
_SIZE_LABELS = {"cpu": ("karpenter.k8s.aws/instance-cpu", 1000), "memory": ("karpenter.k8s.aws/instance-memory", 2**20)}


class _TemplateMetadata(Part, frozen=True):
    labels: Labels = {}


class _Claim(Part, frozen=True):
    taints: tuple[Taint, ...] = ()
    requirements: Selector = ()


class _NodeClaimTemplate(Part, frozen=True):
    metadata: _TemplateMetadata = _TemplateMetadata()
    spec: _Claim = _Claim()


class NodePool(Part, frozen=True):
    template: _NodeClaimTemplate = _NodeClaimTemplate()
    limits: dict[str, Quantity] = {}

    def __post_init__(self) -> None:
        amounts(self.limits)

    def demands_on(self, key: str) -> list[Requirement]:
        return [requirement for requirement in self.template.spec.requirements if requirement.key == key]


def read_node_pools(plane: ControlPlane) -> dict[str, NodePool]:
    found = {}
    for obj in plane.store.list_kind(KIND):
        try:
            found[obj.name] = msgspec.convert(
                without_nulls(msgspec.json.decode(obj.document)).get("spec", {}), NodePool
            )
        except msgspec.ValidationError as error:
            plane.warnings.add(f"a NodePool cannot be read, and is left out: {error}", obj.name)
    return found


def _value_meeting(demands: Sequence[Requirement], present: str | None) -> str | None:
    listed = [value for demand in demands if demand.operator == "In" for value in demand.values]
    bounds = [d for d in demands if d.operator in ("Gt", "Lt") and d.parses]
    near = [str(int(demand.values[0]) + (1 if demand.operator == "Gt" else -1)) for demand in bounds]
    values = (present, *listed, *near, None, "any")
    return next((value for value in values if all(demand.allows(value) for demand in demands)), present)


def _labels(pool: NodePool, base: Labels, wishes: Selector) -> Labels:
    """The pool's own requirements hold in any case, and the pod's where the two can be reconciled."""
    labels = base.copy()
    for key in dict.fromkeys(requirement.key for requirement in (*pool.template.spec.requirements, *wishes)):
        own = pool.demands_on(key)
        if key != ZONE and key not in pool.template.metadata.labels and (own or key.startswith(_WELL_KNOWN)):
            value = _value_meeting(own, labels.pop(key, None))
            value = _value_meeting([*own, *(wish for wish in wishes if wish.key == key)], value)
            labels |= {} if value is None else {key: value}
    return labels


def _speaks_of_gpus(demand: Requirement) -> bool:
    if demand.key.endswith(("instance-category", "instance-family", "instance-type")):
        # AWS's GPU families start with these letters.
        return demand.operator == "In" and any(value.startswith(("g", "p")) for value in demand.values)
    return "gpu" in demand.key and demand.operator != "DoesNotExist"


def _largest(pool: NodePool, like: Amounts, pod_asks: Amounts) -> Amounts:
    size = _LARGEST | {resource: count for resource, count in like.items() if resource not in _STEP}
    for resource, (key, unit) in _SIZE_LABELS.items():
        for demand in pool.demands_on(key):
            if demand.operator in ("In", "Lt") and demand.values and all(map(is_number, demand.values)):
                size[resource] = min(size[resource], (max(map(int, demand.values)) - (demand.operator == "Lt")) * unit)
    named = {*pool.limits, *(taint.key for taint in pool.template.spec.taints)}
    accelerated = any(map(_speaks_of_gpus, pool.template.spec.requirements))
    devices = [name for name in pod_asks if name in named or name in like or (accelerated and name.endswith("/gpu"))]
    return size | {name: max(_MOST_DEVICES, like.get(name, 0)) for name in devices if "/" in name}


def _document(pool: NodePool, labels: Labels, size: Amounts) -> Json:
    quantities = {resource: f"{count}m" if resource == "cpu" else str(count) for resource, count in size.items()}
    spec = {"taints": [to_json(taint) for taint in pool.template.spec.taints]}
    status = {"capacity": quantities, "allocatable": quantities}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"labels": labels}, "spec": spec, "status": status}


def size_of(model: Json | None) -> Amounts:
    status = model["status"] if model else {}
    return amounts(status.get("allocatable") or status.get("capacity") or {})


def zones_of(plane: ControlPlane, pool: NodePool) -> list[str]:
    demands = pool.demands_on(ZONE)
    zones = {node.zone for node in plane.loaded.all(Node)} | {
        v for d in demands if d.operator == "In" for v in d.values
    }
    return [zone for zone in sorted(zones - {""}) if all(demand.allows(zone) for demand in demands)] or [""]


def largest_nodes(name: str, pool: NodePool, zone: str, model: Json | None, pod: Pod, asks: Amounts) -> Iterator[Json]:
    """The roomiest node that the pool could make for a pod: one for each of the pod's node affinity terms."""
    inherited = model["metadata"]["labels"] if model else _USUAL
    base = inherited | pool.template.metadata.labels | {POOL_LABEL: name} | ({ZONE: zone} if zone else {})
    required = pod.spec.affinity.node_affinity.required
    for term in [term.match_expressions for term in required.node_selector_terms] if required else [()]:
        labels = _labels(pool, base, equal_to(pod.spec.node_selector) + term)
        yield _document(pool, labels, _largest(pool, size_of(model), asks))


def cut_to_size(pool: NodePool, node: Json, model: Json | None, needed: Mapping[str, int]) -> Json:
    """As large as the pool's present nodes, or as much larger as the pod and the DaemonSets need."""
    like = size_of(model)
    size = {}
    for resource, most in size_of(node).items():
        step = _STEP.get(resource, 1)
        least = -(-max(needed.get(resource, 0), 1) // step) * step
        size[resource] = most if resource == "pods" else min(max(like.get(resource, 0), least), most)
    return _document(pool, node["metadata"]["labels"], size)


def over_limit(pool: NodePool, present: Sequence[Node], node: Json) -> str | None:
    sizes = [*(amounts(member.status.capacity or member.status.allocatable) for member in present), size_of(node)]
    for resource, limit in amounts(pool.limits).items():
        total = len(sizes) if resource == "nodes" else sum(size.get(resource, 0) for size in sizes)
        if total > limit:
            return f"another node would pass the pool's limit of {readable(resource, limit)} {resource}"
    return None
