"""Taints and tolerations."""

import re
from collections.abc import Iterable

from podplan.model.base import Int64, Part, Time

NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE = "NoSchedule", "PreferNoSchedule", "NoExecute"
EFFECTS = (NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE)
HARD_EFFECTS = (NO_SCHEDULE, NO_EXECUTE)

NOT_READY = "node.kubernetes.io/not-ready"
UNREACHABLE = "node.kubernetes.io/unreachable"
UNSCHEDULABLE = "node.kubernetes.io/unschedulable"
MEMORY_PRESSURE = "node.kubernetes.io/memory-pressure"
DISK_PRESSURE = "node.kubernetes.io/disk-pressure"
PID_PRESSURE = "node.kubernetes.io/pid-pressure"
NETWORK_UNAVAILABLE = "node.kubernetes.io/network-unavailable"
OUT_OF_SERVICE = "node.kubernetes.io/out-of-service"

TO_BE_DELETED, DELETION_CANDIDATE = "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler"
KARPENTER_DISRUPTED = "karpenter.sh/disrupted"
AUTOSCALER_DRAINS = (TO_BE_DELETED, KARPENTER_DISRUPTED, "karpenter.sh/disruption")
"""The keys of the taints on a node that an autoscaler is draining. The last is Karpenter's before 1.0."""

COMPARISONS = ("Gt", "Lt")
"""The operators that tolerate a taint whose value is above, or below, the toleration's."""
CANONICAL_INTEGER = re.compile(r"0|-?[1-9][0-9]*")


def comparable(value: str) -> int | None:
    """Return a value as a number if Gt and Lt can compare it: a 64-bit integer with no plus sign or leading zero."""
    if len(value) <= 20 and CANONICAL_INTEGER.fullmatch(value) and -(2**63) <= int(value) < 2**63:
        return int(value)
    return None


class Taint(Part, frozen=True, gc=False, cache_hash=True):
    key: str = ""
    value: str = ""
    effect: str = ""
    time_added: Time | None = None

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(Part, frozen=True, gc=False, cache_hash=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""
    toleration_seconds: Int64 | None = None

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in COMPARISONS:
            bound, value = comparable(self.value), comparable(taint.value)
            if bound is None or value is None:
                return False
            return value > bound if self.operator == "Gt" else value < bound
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


def first_match(tolerations: Iterable[Toleration], taint: Taint) -> Toleration | None:
    """Return the first toleration that tolerates the taint, if any does."""
    for toleration in tolerations:
        if toleration.tolerates(taint):
            return toleration
    return None


def untolerated(taints: Iterable[Taint], tolerations: tuple[Toleration, ...], effects: tuple[str, ...]) -> list[Taint]:
    """Return the taints that have one of these effects and that no toleration tolerates."""
    return [taint for taint in taints if taint.effect in effects and first_match(tolerations, taint) is None]
