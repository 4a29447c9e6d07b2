"""What an adapter is: the fields of a custom resource that it reads, and the pods that it works out from them."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Annotated, Generic, Literal, NamedTuple, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Store
from podplan.model.base import Labels, Metadata, Object, Part
from podplan.model.documents import Json, without_nulls
from podplan.model.limits import MAX_REPLICAS

API_TYPE = "api type"


def api_type(name: str) -> Meta:
    """Mark a field as being of a type of Kubernetes' API, so that it is validated and redacted as that type."""
    return Meta(extra={API_TYPE: f"io.k8s.{name}"})


Replicas = Annotated[int, Meta(ge=0, le=MAX_REPLICAS)]

# Parts of Kubernetes' API that an adapter copies into its pods without reading them.
AffinityJson = Annotated[Json, api_type("api.core.v1.Affinity")]
ClaimSpecJson = Annotated[Json, api_type("api.core.v1.PersistentVolumeClaimSpec")]
ClaimTemplateJson = Annotated[Json, api_type("api.core.v1.PersistentVolumeClaimTemplate")]
ContainerJson = Annotated[Json, api_type("api.core.v1.Container")]
PodTemplateJson = Annotated[Json, api_type("api.core.v1.PodTemplateSpec")]
QuantityText = Annotated[str, api_type("apimachinery.pkg.api.resource.Quantity")]
ResourcesJson = Annotated[Json, api_type("api.core.v1.ResourceRequirements")]
SpreadConstraintJson = Annotated[Json, api_type("api.core.v1.TopologySpreadConstraint")]
TolerationJson = Annotated[Json, api_type("api.core.v1.Toleration")]


class PodMetadata(Part, frozen=True):
    """Labels that a resource passes on to its pods."""

    labels: Labels = {}


class PlacementFields(Part, frozen=True):
    """The fields of a pod spec that many operators take under the same names, and copy into their pods."""

    affinity: AffinityJson = {}
    node_selector: Labels = {}
    tolerations: tuple[TolerationJson, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraintJson, ...] = ()
    priority_class_name: str = ""
    scheduler_name: str = ""

    def pod_fields(self) -> Json:
        """Return these fields as a pod spec has them."""
        return {each.encode_name: getattr(self, each.name) for each in msgspec.structs.fields(PlacementFields)}


class PerPodClaim(NamedTuple):
    """A PersistentVolumeClaim that the operator makes for each pod."""

    volume: str
    spec: Json
    prefix: str = ""
    suffix: str = ""

    def name_for(self, pod_name: str) -> str:
        """Return the name of a pod's claim."""
        return self.prefix + pod_name + self.suffix


class Dependency(NamedTuple):
    """Another set of the same resource, and the state that it must reach first."""

    name: str
    status: Literal["Ready", "Complete"] = "Ready"


class PodSet(NamedTuple):
    """A number of pods with one template."""

    name: str
    """The name of the StatefulSet or Job, or the start of the pods' generated names."""
    template: Json
    replicas: int
    kind: Literal["Pod", "StatefulSet", "Job"] = "Pod"
    """What the operator creates."""
    spec: Json = {}
    """The other fields of the StatefulSet's or Job's spec."""
    after: Sequence[Dependency] = ()
    """The sets that must be ready or complete before this one is created."""

    # The rest is for pods that the operator creates itself.
    selector: Labels | None = {}
    """Picks this set's pods from those that the resource has in a dump. With None, only `pod_names` do."""
    pod_names: Sequence[str] = ()
    """The pods' fixed names. Without them, names are generated."""
    name_labels: Sequence[str] = ()
    """The labels whose value is the pod's own name."""
    claims: Sequence[PerPodClaim] = ()
    update: Literal["RollingUpdate", "Recreate", "OnDelete"] = "RollingUpdate"
    """How pods are replaced when the template changes: one at a time, all at once, or only once they are deleted."""
    replaces_terminating: bool = False
    """Whether a pod is replaced as soon as its deletion begins, and not once it is gone."""
    max_replacements: int | None = None
    """How many lost pods are replaced in all. None means that there is no limit."""


class CustomResource(Part, frozen=True):
    """A custom resource. A subclass adds the fields that its adapter reads, which are all that a snapshot keeps.

    After a change to them, run `tools/generate_custom_schemas.py`.
    """

    metadata: Metadata = Metadata()

    @property
    def name(self) -> str:
        return self.metadata.name


ResourceType = TypeVar("ResourceType", bound=CustomResource)


def read(obj: Object, fields: type[ResourceType]) -> ResourceType:
    """Return an object's typed fields. Raise msgspec.ValidationError if one is malformed."""
    document = without_nulls(msgspec.json.decode(obj.document))
    return replace(msgspec.convert(document | {"metadata": {}}, fields), metadata=obj.metadata)


class Adapter(NamedTuple, Generic[ResourceType]):
    """How one kind's operator makes pods."""

    fields: type[ResourceType]
    """The class that a resource is decoded as."""
    pod_sets: Callable[[ResourceType, Store], list[PodSet]]
    """Returns the pods that a resource asks for. It may look up other resources of its operator in the store."""
    budgets: Callable[[ResourceType, Store], Mapping[str, Json]] = lambda resource, store: {}
    """Returns the specs of the PodDisruptionBudgets that the operator creates, by name."""
    reconcile: Callable[[ControlPlane, Object, ResourceType, Set[str]], None] | None = None
    """Does the rest of the operator's work, such as a failover.

    The last argument names the pods that were lost since the last call. It is empty unless `restarts_groups` is set.
    """
    restarts_groups: bool = False
    """Whether the loss of one pod may make the operator delete others."""
    is_batch: bool = False
    """Whether the resource runs to completion, as a Job does, and so has no replicas to keep."""
    warnings: Callable[[ResourceType, Store], Iterable[str]] = lambda resource, store: ()
    """Returns what a user should know about a resource that its pods do not show."""
