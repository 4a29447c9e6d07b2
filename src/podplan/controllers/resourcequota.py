"""The ResourceQuota controller: keeps each quota's usage and status current, write by write."""

from collections.abc import Mapping

from msgspec.structs import replace

from podplan.apiserver.quota import OVERDUE_PODS, USED, count_usage, overdue_at, usage_of
from podplan.cluster.fields import EDITS, ObjectField
from podplan.cluster.plane import ControlPlane
from podplan.cluster.status import update_status
from podplan.controllers.base import Controller, Watch
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.policies import QuotaStatus, ResourceQuota
from podplan.model.quantities import Quantity, format_nanos

_RESYNC_SECONDS = 300


def _charge(plane: ControlPlane, quota: ResourceQuota, taken: Mapping[str, int], freed: Mapping[str, int]) -> None:
    """Add `taken` to a quota's usage, and subtract `freed`."""
    if taken != freed:
        before = USED(plane)[quota.key]
        USED(plane)[quota.key] = {n: max(size + taken.get(n, 0) - freed.get(n, 0), 0) for n, size in before.items()}
        plane.workqueue.add_when_idle(sync_status, quota.key)


def _stop_counting(plane: ControlPlane, key: str) -> None:
    """Release the quota of a pod that is stuck terminating, as the controller's periodic full count does."""
    if pod := plane.store.get_by_key(Pod, key):
        counted = [(quota, usage_of(plane, quota, pod)) for quota in plane.store.all(ResourceQuota, pod.namespace)]
        OVERDUE_PODS(plane)[pod.uid] = None
        for quota, freed in counted:
            _charge(plane, quota, usage_of(plane, quota, pod), freed)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """Charge a write to the quotas of its namespace, and set a timer for when a terminating pod is overdue."""
    obj = new or old
    if obj is None or not USED(plane):
        return
    quotas = plane.store.all(ResourceQuota, obj.metadata.namespace)
    for quota in quotas:
        if quota.key in USED(plane) and obj.uid != quota.uid:
            _charge(plane, quota, usage_of(plane, quota, new), usage_of(plane, quota, old))
    if not (isinstance(obj, Pod) and obj.terminating):
        return
    if new is None:
        plane.workqueue.cancel(_stop_counting, obj.key)
        OVERDUE_PODS(plane).pop(obj.uid, None)
    elif quotas and obj.uid not in OVERDUE_PODS(plane):
        plane.workqueue.add_at(plane.next_tick(_RESYNC_SECONDS, overdue_at(plane, obj)), _stop_counting, obj.key)


def on_quota(plane: ControlPlane, old: ResourceQuota | None, new: ResourceQuota | None) -> None:
    """Count the usage of a new or changed quota. Known figures are kept unless its scopes changed."""
    if new:
        same_scope = old and replace(old.spec, hard={}) == replace(new.spec, hard={})
        known = USED(plane).get(new.key, {}) if same_scope else {}
        USED(plane)[new.key] = {name: known.get(name, size) for name, size in count_usage(plane, new).items()}
        plane.workqueue.add_when_idle(sync_status, new.key)
    elif old:
        USED(plane).pop(old.key, None)


def sync_status(plane: ControlPlane, key: str) -> None:
    if quota := plane.store.get_by_key(ResourceQuota, key):
        hard = quota.spec.hard
        used: dict[str, Quantity] = {name: format_nanos(size, hard[name]) for name, size in USED(plane)[key].items()}
        update_status(plane, quota, QuotaStatus(hard=hard, used=used))


CONTROLLER = Controller(
    [Watch(ResourceQuota, on_quota, [ObjectField.SPEC]), Watch(Object, on_any, [*EDITS, ObjectField.READINESS])],
    state=[OVERDUE_PODS],
)
