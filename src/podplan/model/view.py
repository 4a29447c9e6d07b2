"""The read-only view of a cluster that admission and the scheduler work from."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Protocol, TypeVar

from msgspec import Struct

from podplan.model.base import Object
from podplan.model.instance_types import InstanceType
from podplan.model.storage import PersistentVolume
from podplan.model.versions import Behaviours
from podplan.model.warnings import Warnings

Kind = TypeVar("Kind", bound=Object)


class AssumptionName(StrEnum):
    """An assumption about a production cluster that the user can turn off. The values are those of `--without`."""

    GROWTH = "growth"
    SCALE_DOWN = "scale-down"
    DESCHEDULER = "descheduler"
    ADDITIONS = "additions"
    CUSTOM_OWNERS = "custom-owners"
    HPA_MINIMUM = "hpa-minimum"
    EXTENDED_RESOURCE_TOLERATION = "extended-resource-toleration"
    POD_NODE_SELECTOR = "pod-node-selector"
    POD_TOLERATION_RESTRICTION = "pod-toleration-restriction"
    GKE_SCHEDULER = "gke-scheduler"
    GANGS = "gangs"
    KUEUE = "kueue"
    TIMING = "timing"


class Assumptions(Struct, frozen=True, kw_only=True):
    """What podplan takes to be true of a cluster, where its objects do not say."""

    extended_resource_toleration: bool = False
    pod_node_selector: bool = False
    pod_toleration_restriction: bool = False
    startup_seconds: float = 0
    use_grace_periods: bool = False
    job_seconds: float | None = None
    """How long the pods of Jobs run before they succeed. With None, they run for ever."""
    hooks_finish: bool = False
    """Whether the Jobs and Pods of Helm's hooks succeed as soon as they run."""
    without: frozenset[AssumptionName] = frozenset()
    grow: tuple[tuple[str, int | None], ...] = ()
    """Pools that grow whatever the dump shows, each with its maximum."""
    grow_seconds: float = 120
    pool_label: str = ""
    instance_types: tuple[InstanceType, ...] = ()
    """Those of `--instance-types`, or of the sandbox that was saved. Empty if there is no such file."""
    clock_runs: bool = True
    """False for an answer about one instant, in which pods start at once and no pool has time to grow."""


class ClusterView(Protocol):
    """Read access to a cluster's objects. The simulated control plane and the live scheduler's cache implement it."""

    @property
    def behaviours(self) -> Behaviours: ...

    @property
    def assumptions(self) -> Assumptions: ...

    @property
    def warnings(self) -> Warnings: ...

    def get(self, kind: type[Kind], namespace: str, name: str) -> Kind | None:
        """Return an object, or None. `namespace` is empty for a cluster-scoped kind."""

    def all(self, kind: type[Kind], namespace: str | None = None) -> Iterable[Kind]: ...

    def candidate_volumes(self, claim_key: str) -> Iterable[PersistentVolume]:
        """Return at least the volumes whose claimRef names this claim, and those that have no claimRef."""

    def unknown(self, kind: type[Object]) -> bool:
        """Return True if the dump left this kind out, so that an absent object may still exist."""

    def lacks_service_account(self, namespace: str, name: str) -> bool:
        """Return True if the ServiceAccount is known not to exist."""

    def recorded_priority(self, class_name: str) -> tuple[int, str] | None:
        """Return the priority and preemption policy that the dump's pods show for a PriorityClass."""

    def recorded_zone(self, namespace: str, claim: str) -> str | None:
        """Return the zone in which a pod of the dump uses the claim."""
