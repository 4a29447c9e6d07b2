"""Karpenter's NodePools: the fields that podplan reads, with the defaults of their CustomResourceDefinition."""

import re
from functools import cached_property, lru_cache
from typing import Annotated, Literal
from zlib import crc32

import durationpy
import msgspec
from msgspec import Meta
from msgspec.structs import replace

from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Store
from podplan.model.base import Condition, Count, Labels, Part, find_condition
from podplan.model.documents import without_nulls
from podplan.model.quantities import Quantity, amounts
from podplan.model.taints import Taint

KIND = "NodePool.karpenter.sh"
CLAIM_KIND = "NodeClaim.karpenter.sh"
POOL_LABEL = "karpenter.sh/nodepool"

NEVER = "Never"
_DURATION = r"^([0-9]{1,7}(\.[0-9]{1,9})?[hms]){1,9}$"
Duration = Annotated[str, Meta(pattern=_DURATION)]
DurationOrNever = Annotated[str, Meta(pattern=f"{_DURATION}|^{NEVER}$")]
DisruptionReason = Literal["Empty", "Drifted", "Underutilized"]
_INTEGER = re.compile(r"[0-9]{1,18}")


@lru_cache(maxsize=256)
def seconds_of(duration: str | None) -> float | None:
    """Return the length of one of a NodePool's durations, or None if it is `Never` or is not set."""
    if duration is None or duration == NEVER:
        return None
    seconds: float = durationpy.from_str(duration).total_seconds()
    return seconds


class PoolRequirement(Part, frozen=True):
    """A node selector requirement, with the operators and the `minValues` that Karpenter adds."""

    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"]
    values: tuple[str, ...] = ()
    min_values: Count = 0

    def __post_init__(self) -> None:
        is_bound = self.operator in ("Gt", "Lt", "Gte", "Lte")
        if is_bound and not (len(self.values) == 1 and _INTEGER.fullmatch(self.values[0])):
            raise ValueError(f"{self.operator} needs a single integer")


class NodeClassReference(Part, frozen=True):
    group: str = ""
    kind: str = ""
    name: str = ""


class TemplateMetadata(Part, frozen=True):
    labels: Labels = {}
    annotations: dict[str, str] = {}


class NodeClaimSpec(Part, frozen=True):
    taints: tuple[Taint, ...] = ()
    startup_taints: tuple[Taint, ...] = ()
    requirements: tuple[PoolRequirement, ...] = ()
    node_class_ref: NodeClassReference | None = None
    expire_after: DurationOrNever = "720h"
    termination_grace_period: Duration | None = None


class NodeClaimTemplate(Part, frozen=True):
    metadata: TemplateMetadata = TemplateMetadata()
    spec: NodeClaimSpec = NodeClaimSpec()


class NodePoolBudget(Part, frozen=True):
    """A limit on the nodes that may be disrupted at once."""

    nodes: Annotated[str, Meta(pattern=r"^((100|[0-9]{1,2})%|[0-9]{1,9})$")] = "10%"
    reasons: tuple[DisruptionReason, ...] | None = None
    schedule: str | None = None
    duration: Duration | None = None


class Disruption(Part, frozen=True):
    consolidation_policy: str = "WhenEmptyOrUnderutilized"
    consolidate_after: DurationOrNever = "0s"
    budgets: tuple[NodePoolBudget, ...] = (NodePoolBudget(),)


class NodePoolSpec(Part, frozen=True, dict=True):
    """A NodePool's spec."""

    template: NodeClaimTemplate = NodeClaimTemplate()
    limits: dict[str, Quantity] = {}
    weight: Count = 0
    replicas: Count | None = None
    """If set, the pool is static: it keeps so many nodes, whatever the pods need."""
    disruption: Disruption = Disruption()
    ready: bool = msgspec.field(default=True, name="$ready")
    """False if its status says that it is not Ready."""

    def __post_init__(self) -> None:
        amounts(self.limits)  # raises if a quantity is invalid

    @property
    def is_complete(self) -> bool:
        """False if the spec lacks a field that the API requires, as in old snapshots. It may then lack others too."""
        return self.template.spec.node_class_ref is not None or self.disruption != Disruption()

    @cached_property
    def consolidate_after_seconds(self) -> float | None:
        return seconds_of(self.disruption.consolidate_after)


class _NodePoolStatus(Part, frozen=True):
    conditions: tuple[Condition, ...] = ()


class _NodePoolDocument(Part, frozen=True):
    spec: NodePoolSpec = NodePoolSpec()
    status: _NodePoolStatus = _NodePoolStatus()


@lru_cache(maxsize=256)
def _parse(document: bytes) -> NodePoolSpec:
    parsed = msgspec.convert(without_nulls(msgspec.json.decode(document)), _NodePoolDocument)
    ready = find_condition(parsed.status.conditions, "Ready")
    return replace(parsed.spec, ready=ready is None or ready.status == "True")


def read_node_pools(plane: ControlPlane, store: Store | None = None) -> dict[str, NodePoolSpec]:
    """Return the NodePools of `store`, or else of the plane, by name. One that cannot be read is left out."""
    found = {}
    for obj in (store or plane.store).list_kind(KIND):
        try:
            found[obj.name] = _parse(bytes(obj.document))
        except msgspec.ValidationError as error:
            plane.warnings.add(f"a NodePool cannot be read, and is left out: {error}", obj.name)
    return found


def node_class_hash(store: Store, spec: NodePoolSpec) -> str:
    """Return a digest of the spec of a pool's node class, or an empty string if the store lacks that."""
    reference = spec.template.spec.node_class_ref
    if reference is None:
        return ""
    # With no definition of the kind, a manifest of it has been put in a namespace.
    found = [obj for obj in store.list_kind(f"{reference.kind}.{reference.group}") if obj.name == reference.name]
    if not found:
        return ""
    class_spec = msgspec.json.decode(max(found, key=lambda obj: obj.version).document).get("spec")
    return f"{crc32(msgspec.json.encode(class_spec, order='sorted')):08x}"
