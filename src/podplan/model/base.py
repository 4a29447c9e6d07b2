"""What every stored object has: metadata, and the document that it was decoded from."""

from datetime import datetime
from typing import Annotated, ClassVar

from msgspec import Meta, Raw, Struct, field

from podplan.model.documents import group_kind
from podplan.model.names import is_number

Time = Annotated[datetime, Meta(tz=True)]
Int32 = Annotated[int, Meta(ge=-(2**31), le=2**31 - 1)]
Int64 = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Labels = dict[str, str]

NO_DOCUMENT = Raw(b"{}")
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Part(Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """A part of an object. It has only the fields that podplan reads; the document keeps the rest."""


class OwnerReference(Part, frozen=True, gc=False, cache_hash=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False
    block_owner_deletion: bool = False

    @property
    def group_kind(self) -> str:
        return group_kind(self.api_version, self.kind)


class Metadata(Part, frozen=True, gc=False):
    """The fields of ObjectMeta that podplan reads."""

    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    uid: str = ""
    generation: Int64 = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: Int64 | None = None
    labels: Labels = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()

    @property
    def controller(self) -> OwnerReference | None:
        """The owner reference that is marked as the controller, if there is one."""
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


class Condition(Part, frozen=True, gc=False):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: Time | None = None
    last_update_time: Time | None = None
    last_heartbeat_time: Time | None = None


class Phase(Part, frozen=True):
    """A status of which podplan reads only the phase."""

    phase: str = ""


def find_condition(conditions: tuple[Condition, ...], kind: str) -> Condition | None:
    for condition in conditions:
        if condition.type == kind:
            return condition
    return None


def key_of(namespace: str, name: str) -> str:
    """Return `namespace/name`, or the name alone for a cluster-scoped object."""
    return f"{namespace}/{name}" if namespace else name


class Object(Part, frozen=True):
    """Any Kubernetes object. Kinds that podplan reads have a subclass, which sets `KIND`."""

    KIND: ClassVar[str] = ""
    NAMESPACED: ClassVar[bool] = True

    api_version: str = ""
    kind: str = ""
    metadata: Metadata = Metadata()
    # These are podplan's own, so their JSON names are ones that no document has.
    document: Raw = field(default=NO_DOCUMENT, name="$document")
    """The whole object as JSON, with the fields that podplan does not read."""
    version: int = field(default=0, name="$version")
    """The resourceVersion in podplan's own store."""
    key: str = field(default="", name="$key")

    @property
    def group_kind(self) -> str:
        return self.KIND or group_kind(self.api_version, self.kind)

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def uid(self) -> str:
        return self.metadata.uid

    @property
    def labels(self) -> Labels:
        return self.metadata.labels

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None


def number_in(obj: Object, annotation: str) -> int:
    """Return the number in an annotation, or 0 if there is none."""
    text = obj.metadata.annotations.get(annotation, "")
    return int(text) if is_number(text) else 0
