"""Pods."""

from datetime import datetime

from msgspec import Struct

from podplan.model.base import Object
from podplan.model.podspec import PodSpec

MIRROR = "kubernetes.io/config.mirror"
PREEMPTED = "PreemptionByScheduler"

Resized = tuple[tuple[str, tuple[tuple[str, int], ...]], ...]
"""By container, the requests that count in place of its spec's while a resize is under way."""


class PodStatus(Struct, frozen=True, kw_only=True, gc=False):
    """The status, flat: its conditions are digested into these fields, and rendered from them."""

    phase: str = "Pending"
    ready: bool = False
    ready_changed_at: datetime | None = None
    scheduled_at: datetime | None = None
    started_at: datetime | None = None
    waiting_reason: str = ""
    waiting_message: str = ""
    nominated_node: str = ""
    disruption: str = ""
    disruption_message: str = ""
    failure_reason: str = ""
    failure_message: str = ""
    restarts: int = 0
    resized: Resized = ()


class Pod(Object, frozen=True, gc=False):
    KIND = "Pod"

    spec: PodSpec = PodSpec()
    node: str = ""
    status: PodStatus = PodStatus()
    sketched: bool = False
    """It comes from a hand-written dump: `spec` has had its defaults filled in, and `document` has not."""

    @property
    def priority(self) -> int:
        return self.spec.priority or 0

    @property
    def finished(self) -> bool:
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def active(self) -> bool:
        return self.metadata.deletion_timestamp is None and self.status.phase not in ("Succeeded", "Failed")

    @property
    def static(self) -> bool:
        return MIRROR in self.metadata.annotations

    @property
    def state(self) -> str:
        if self.terminating:
            return "Terminating"
        return "Running" if self.status.phase == "Unknown" else self.status.phase

    def claim_names(self) -> list[str]:
        return [
            volume.persistent_volume_claim.claim_name
            if volume.persistent_volume_claim
            else f"{self.name}-{volume.name}"
            for volume in self.spec.volumes
            if volume.persistent_volume_claim or volume.ephemeral is not None
        ]
