"""Gives a dump's running pods their devices, where the dump does not show which they hold."""

from podplan.cluster.plane import ControlPlane
from podplan.controllers.devices import claims
from podplan.model.devices import ResourceClaim
from podplan.model.pods import Pod

_GUESSED = "the dump does not show which devices these pods hold, so each is taken to hold the first that suit it"
_UNKNOWN = "the dump does not show which devices these pods hold, and podplan cannot tell, so those count as free"


def allocate_for_running_pods(plane: ControlPlane) -> None:
    """Allocate and reserve the claims of each running pod that has none. The writes are not logged."""
    scheduler = plane.scheduler
    if not scheduler.devices.has_slices:
        return
    for pod in list(plane.store.all(Pod)):
        holds_devices = pod.node in scheduler.nodes.rows and pod.status.phase in ("Running", "Unknown")
        if not holds_devices or scheduler.devices.reserved_for(pod.key) or not scheduler.shape(pod).device_claims:
            continue
        reserved = [each for each in scheduler.reserve(pod, pod.node) if isinstance(each, ResourceClaim)]
        if not all(_was_allocated(plane, claim) for claim in reserved):
            plane.warnings.add(_GUESSED, pod.key)
        elif not reserved and pod.spec.resource_claims:
            plane.warnings.add(_UNKNOWN, pod.key)
        for claim in reserved:
            claims.write(plane, claim)
    plane.log.clear()


def _was_allocated(plane: ControlPlane, claim: ResourceClaim) -> bool:
    stored = plane.store.get(ResourceClaim, claim.namespace, claim.name)
    return stored is not None and stored.status.allocation is not None
