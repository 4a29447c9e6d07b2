"""ResourceQuota admission: what each quota has used, and whether it has room for a new object."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from podplan.admission import quota as rules
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.policies import ResourceQuota
from podplan.model.quantities import nanos

USED = ControllerState[str, Mapping[str, int]]("quota used")
WRITTEN_OFF = ControllerState[str, None]("pods that have been terminating too long to count")


def usage_of(plane: ControlPlane, quota: ResourceQuota, obj: Object | None) -> Mapping[str, int]:
    if obj is None or not rules.covers(quota, obj):
        return {}
    if obj.metadata.uid in WRITTEN_OFF(plane):
        return {name: size for name, size in rules.usage(obj).items() if name.startswith("count/")}
    return rules.usage(obj)


def count_usage(plane: ControlPlane, quota: ResourceQuota) -> dict[str, int]:
    used: Counter[str] = Counter()
    for obj in plane.store.all_objects(quota.namespace):
        used.update(usage_of(plane, quota, obj))
    return {name: used[name] for name in quota.spec.hard}


def start(plane: ControlPlane, quota: ResourceQuota) -> None:
    """A dump's quota knows of objects that the dump leaves out, so its own figures stand."""
    for pod in plane.store.all(Pod, quota.namespace):
        if pod.metadata.deletion_timestamp and overdue_at(plane, pod) < plane.now:
            WRITTEN_OFF(plane)[pod.uid] = None
    recorded = {name: nanos(size) for name, size in quota.status.used.items() if name in quota.spec.hard}
    USED(plane)[quota.key] = recorded if len(recorded) == len(quota.spec.hard) else count_usage(plane, quota) | recorded


def check(plane: ControlPlane, obj: Object) -> None:
    """Raises ApiError if a quota has no room for this new object."""
    for quota in plane.store.all(ResourceQuota, obj.metadata.namespace):
        if rules.covers(quota, obj):
            rules.check(obj, quota, USED(plane)[quota.key])


def overdue_at(plane: ControlPlane, pod: Pod) -> datetime:
    return plane.after(pod.metadata.deletion_grace_period_seconds or 0, pod.metadata.deletion_timestamp)
