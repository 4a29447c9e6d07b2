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
"""By a quota's key, its usage of each resource, in billionths."""
OVERDUE_PODS = ControllerState[str, None]("pods that have been terminating too long to count")


def usage_of(plane: ControlPlane, quota: ResourceQuota, obj: Object | None) -> Mapping[str, int]:
    """Return what an object counts for in a quota. An overdue pod counts only as an object."""
    if obj is None or not rules.covers(quota, obj):
        return {}
    if obj.metadata.uid in OVERDUE_PODS(plane):
        return {name: size for name, size in rules.usage(obj).items() if name.startswith("count/")}
    return rules.usage(obj)


def count_usage(plane: ControlPlane, quota: ResourceQuota) -> dict[str, int]:
    """Return a quota's usage, counted from all the objects of its namespace."""
    used: Counter[str] = Counter()
    for obj in plane.store.all_objects(quota.namespace):
        used.update(usage_of(plane, quota, obj))
    return {name: used[name] for name in quota.spec.hard}


def start(plane: ControlPlane, quota: ResourceQuota) -> None:
    """Set a loaded quota's usage. Its own status is preferred, because that counts objects that the dump leaves out."""
    for pod in plane.store.all(Pod, quota.namespace):
        if pod.metadata.deletion_timestamp and overdue_at(plane, pod) < plane.now:
            OVERDUE_PODS(plane)[pod.uid] = None
    recorded = {name: nanos(size) for name, size in quota.status.used.items() if name in quota.spec.hard}
    USED(plane)[quota.key] = recorded if len(recorded) == len(quota.spec.hard) else count_usage(plane, quota) | recorded


def check(plane: ControlPlane, obj: Object, old: Object | None = None) -> None:
    """Raise ApiError if a quota has no room for a new object, or for an update of `old`."""
    if old and not rules.applies_to_update(obj, old):
        return
    for quota in plane.store.all(ResourceQuota, obj.metadata.namespace):
        if rules.covers(quota, obj):
            rules.check(obj, quota, USED(plane)[quota.key], old)


def overdue_at(plane: ControlPlane, pod: Pod) -> datetime:
    """Return the time from which a pod that is stuck terminating stops counting, as in upstream's `QuotaV1Pod`."""
    return plane.after(pod.metadata.deletion_grace_period_seconds or 0, pod.metadata.deletion_timestamp)
