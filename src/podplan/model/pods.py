"""A Pod and its status. Its spec is in `podspec`."""

from datetime import datetime

from msgspec import Struct

from podplan.model.base import Object, Part
from podplan.model.podspec import PodSpec

MIRROR = "kubernetes.io/config.mirror"
DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
PREEMPTED = "PreemptionByScheduler"
REASON_UNSCHEDULABLE, REASON_SCHEDULER_ERROR = "Unschedulable", "SchedulerError"
"""Reasons of the PodScheduled condition."""

Resized = tuple[tuple[str, tuple[tuple[str, int], ...]], ...]
"""By container, the requests that count in place of its spec's while a resize is under way."""


class GeneratedClaim(Part, frozen=True, gc=False):
    """One entry of `resourceClaimStatuses`: the claim that was made from a template."""

    name: str = ""
    resource_claim_name: str = ""


class PodStatus(Struct, frozen=True, kw_only=True, gc=False):
    """A pod's status as flat fields. Its conditions are decoded into these, and rendered from them."""

    phase: str = "Pending"
    ready: bool = False
    ready_changed_at: datetime | None = None
    scheduled_at: datetime | None = None
    started_at: datetime | None = None
    waiting_reason: str = ""
    """With `waiting_message`, from the PodScheduled condition."""
    waiting_message: str = ""
    nominated_node: str = ""
    disruption: str = ""
    """The reason of the DisruptionTarget condition, if that is True."""
    disruption_message: str = ""
    failure_reason: str = ""
    failure_message: str = ""
    mount_error: str = ""
    """Why the kubelet cannot mount the pod's volumes, which keeps it Pending. Kubernetes shows this only in Events."""
    restarts: int = 0
    """The highest restart count of any container."""
    resized: Resized = ()
    resource_claims: tuple[GeneratedClaim, ...] = ()
    claim_error: str = ""
    """Why a claim cannot be made from its template. Kubernetes shows this only in Events."""


class Pod(Object, frozen=True, gc=False):
    """A pod. `node` is its `spec.nodeName`, which is kept apart so that replicas can share one spec."""

    KIND = "Pod"

    spec: PodSpec = PodSpec()
    node: str = ""
    status: PodStatus = PodStatus()
    needs_defaults: bool = False
    """True for a hand-written pod of a dump, whose `spec` has its defaults filled in and whose `document` does not."""

    @property
    def priority(self) -> int:
        return self.spec.priority or 0

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def active(self) -> bool:
        """True if the pod has not finished and is not being deleted, as in kube-controller-manager's `IsPodActive`."""
        return self.metadata.deletion_timestamp is None and self.status.phase not in ("Succeeded", "Failed")

    @property
    def static(self) -> bool:
        """True for the mirror pod of a kubelet's static pod."""
        return MIRROR in self.metadata.annotations

    @property
    def is_daemon(self) -> bool:
        """True for a DaemonSet's pod."""
        owner = self.metadata.controller
        return owner is not None and owner.kind == "DaemonSet"

    @property
    def state(self) -> str:
        """The phase as podplan reports it: a deleted pod is Terminating, and an Unknown one counts as Running."""
        if self.terminating:
            return "Terminating"
        return "Running" if self.status.phase == "Unknown" else self.status.phase

    def claim_names(self) -> list[str]:
        """Return the names of the pod's PersistentVolumeClaims, including those of its ephemeral volumes."""
        names = []
        for volume in self.spec.volumes:
            if volume.persistent_volume_claim:
                names.append(volume.persistent_volume_claim.claim_name)
            elif volume.ephemeral is not None:
                names.append(f"{self.name}-{volume.name}")
        return names
