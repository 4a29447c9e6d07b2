"""The device taint eviction controller: deletes the pods that use a device with a NoExecute taint."""

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec.structs import replace

from podplan.apiserver import deletion
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.controllers import hot_loops
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.devices import AllocatedDevice, DeviceClass, DeviceTaintRule, ResourceClaim, ResourceSlice
from podplan.model.pods import Pod
from podplan.model.taints import NO_EXECUTE, Taint

if TYPE_CHECKING:
    from podplan.scheduler.cache.device_pools import PublishedDevice

_SOURCE, _REASON = "device-taint-eviction-controller", "DeviceTaintManagerEviction"

_FIRST_SEEN = ControllerState[tuple[str, Taint], datetime]("device taints that have no timeAdded")
"""By the name of a slice or a rule, when each of its taints was written. kube-apiserver would have recorded that."""


def _tolerated_seconds(result: AllocatedDevice, taint: Taint) -> int | None:
    """Return how long an allocated device may stay in use with a taint, or None for ever.

    Unlike on a node, only a toleration that names the effect counts, and of several the shortest.
    """
    seconds = [
        each.toleration_seconds for each in result.tolerations if each.effect == NO_EXECUTE and each.tolerates(taint)
    ]
    return None if None in seconds else min((max(each or 0, 0) for each in seconds), default=0)


def _taints_on(plane: ControlPlane, device: "PublishedDevice") -> Iterator[tuple[str, Taint]]:
    """Yield each taint that this controller sees on a device, with the name of the slice or rule that it comes from."""
    for taint in device.spec.taints:
        yield device.slice_name, taint
    for rule in plane.scheduler.devices.inventory.rules_for(device):
        if rule.spec.device_selector is not None or not plane.behaviours.device_eviction_needs_selector:
            yield rule.name, rule.spec.taint


def _evictions(plane: ControlPlane, claim: ResourceClaim) -> Iterator[tuple[datetime, str]]:
    """Yield a time and a cause for each NoExecute taint that the claim does not tolerate for ever."""
    inventory = plane.scheduler.devices.inventory
    for result in claim.allocated_devices:
        device = inventory.find((result.driver, result.pool), result.device)
        if device is None:
            continue
        for source, taint in _taints_on(plane, device):
            seconds = _tolerated_seconds(result, taint) if taint.effect == NO_EXECUTE else None
            if seconds is not None:
                added = taint.time_added or _FIRST_SEEN(plane).get((source, taint), plane.began)
                verb = f"tolerated {taint} for {seconds}s" if seconds else f"does not tolerate {taint}"
                yield plane.after(seconds, added), f"{verb} on device {result.pool}/{result.device}"


def sync(plane: ControlPlane, key: str) -> None:
    """Evict a pod, or set or cancel its timer."""
    pod, devices = plane.store.get_by_key(Pod, key), plane.scheduler.devices
    plane.workqueue.cancel(sync, key)
    if pod is None or not pod.node or not pod.active:
        return
    eviction = min((each for claim in devices.reserved_for(key) for each in _evictions(plane, claim)), default=None)
    if eviction is None:
        return
    deadline, cause = eviction
    if deadline > plane.now:
        plane.workqueue.add_at(deadline, sync, key)
        return
    plane.record(pod, _SOURCE, _REASON, "Marking for deletion")
    hot_loops.record_pod_loss(plane, pod, cause, WriteReason.TAINT_EVICTED)
    message = "Device Taint manager: deleting due to NoExecute taint"
    status = replace(pod.status, disruption="DeletionByDeviceTaintManager", disruption_message=message)
    deletion.delete(plane, plane.write(replace(pod, status=status)), cause, WriteReason.TAINT_EVICTED)


def sync_all(plane: ControlPlane, _: str) -> None:
    """Queue every pod that a claim is reserved for."""
    for claim in plane.store.all(ResourceClaim):
        for key in claim.pod_keys:
            plane.workqueue.add(sync, key)


def _taints(obj: Object | None) -> set[Taint]:
    if isinstance(obj, ResourceSlice):
        return {taint for device in obj.spec.devices for taint in (device.basic or device).taints}
    return {obj.spec.taint} if isinstance(obj, DeviceTaintRule) else set()


def on_devices(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if plane.behaviours.dra_device_taints and (obj := new or old):
        before, after = _taints(old), _taints(new)
        for taint in before - after:
            _FIRST_SEEN(plane).pop((obj.name, taint), None)
        _FIRST_SEEN(plane).update({(obj.name, taint): plane.now for taint in after - before if not taint.time_added})
        if before or after or plane.store.count(DeviceTaintRule):
            plane.workqueue.add(sync_all, "")


def on_claim(plane: ControlPlane, old: ResourceClaim | None, new: ResourceClaim | None) -> None:
    if plane.behaviours.dra_device_taints and plane.scheduler.devices.inventory.has_taints:
        for claim in filter(None, (old, new)):
            for key in claim.pod_keys:
                plane.workqueue.add(sync, key)


def start(plane: ControlPlane) -> None:
    if plane.scheduler.devices.has_slices and plane.scheduler.devices.inventory.has_taints:
        plane.workqueue.add(sync_all, "")


CONTROLLER = Controller(
    [Watch(ResourceSlice | DeviceClass | DeviceTaintRule, on_devices), Watch(ResourceClaim, on_claim)],
    start=start,
    state=[_FIRST_SEEN],
)
