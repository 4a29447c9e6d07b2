"""The Inventory: the first item of a snapshot or a saved sandbox, which says what its objects cannot.

Its fields are a stored format. Every later release must read them, so add fields and never rename one.
"""

from collections.abc import Iterable

import msgspec

from podplan.model.base import Object, Part, Time
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.instance_types import InstanceType

KIND = "Inventory.podplan.dev"
FORMAT_VERSION = 2


class NeverReady(Part, frozen=True):
    """A workload whose pods do not become ready while they have these images."""

    kind: str
    namespace: str
    name: str
    images: tuple[str, ...]


class SandboxState(Part, frozen=True):
    """What a saved sandbox knew beyond its objects. Pods are named `namespace/name`."""

    time: Time
    # What the sandbox learnt from its own dump, which the saved objects may no longer show.
    has_pods: bool = False
    partial_kinds: tuple[str, ...] = ()
    """The kinds that the dump lacked, of which the sandbox has inferred or made some objects."""
    priorities: dict[str, tuple[int, str]] = {}
    claim_zones: tuple[tuple[str, str, str], ...] = ()
    never_ready: tuple[NeverReady, ...] = ()
    deleted_nodes: tuple[Json, ...] = ()
    instance_types: tuple[InstanceType, ...] = ()
    """Those of `--instance-types`."""
    # What was under way.
    failed_nodes: dict[str, Time] = {}
    """Since when each has been unreachable."""
    unreachable_pods: tuple[str, ...] = ()
    """Those that will be ready again when their node is."""
    starting_pods: dict[str, Time] = {}
    """When each will be ready."""
    stopping_pods: tuple[str, ...] = ()
    """Those that their kubelet will end at their deletion time."""
    taint_evictions: dict[str, tuple[Time, str]] = {}
    """When each pod will be evicted, and why."""
    pod_collections: dict[str, Time] = {}
    """When the pods of each deleted or out-of-service node will be garbage collected."""


class Inventory(Part, frozen=True):
    """The kinds that a dump holds in full, the key of its digests, and a saved sandbox's state."""

    format_version: int = 1
    kinds: tuple[str, ...] = ()
    """The dump holds every object of these kinds (`Deployment.apps`), even if that is none."""
    kubernetes: str = ""
    feature_gates: dict[str, bool] | None = None
    """In a saved sandbox: the gates that are not at the version's default."""
    forbidden: dict[str, str] = {}
    """For each kind that the cluster would not list, what answers miss."""
    key_id: str = ""
    """Names the key of the digests or, with `encrypted_salt`, the key that decrypts it."""
    salt: str = ""
    """In version 1 only: the salt of the digests."""
    encrypted_salt: str = ""
    """In a sandbox that was saved from a version 1 snapshot: that snapshot's salt."""
    sandbox: SandboxState | None = None

    def document(self) -> Json:
        """Return the inventory as the object that is written to a dump."""
        head = {"apiVersion": "podplan.dev/v1", "kind": "Inventory", "metadata": {"name": "kinds"}}
        fields: Json = msgspec.to_builtins(self)
        return head | fields | {"kinds": sorted(self.kinds), "forbidden": self.forbidden}


class _FormatHeader(Part, frozen=True):
    format_version: int = 1


def _decode(obj: Object) -> Inventory:
    try:
        version = msgspec.json.decode(obj.document, type=_FormatHeader).format_version
        if version > FORMAT_VERSION:
            known = f"it has version {version}, and the latest known is {FORMAT_VERSION}"
            raise InputError(f"this snapshot is in a later format than this podplan reads ({known}): upgrade podplan")
        return msgspec.json.decode(obj.document, type=Inventory)
    except msgspec.ValidationError as error:
        raise InputError(f"the dump's Inventory cannot be read: {error}") from None


def read(objects: Iterable[Object]) -> Inventory:
    """Return a dump's inventory. Of several files' inventories the kinds are merged, and the first states the rest."""
    found = [_decode(obj) for obj in objects if obj.group_kind == KIND]
    found.sort(key=lambda each: not (each.sandbox or each.key_id or each.salt))
    return msgspec.structs.replace(
        found[0] if found else Inventory(),
        kinds=tuple(kind for each in found for kind in each.kinds),
        forbidden={kind: missed for each in found for kind, missed in each.forbidden.items()},
    )
