"""ResourceQuota: what each quota has used, kept current write by write."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from podplan.admission import quota as rules
from podplan.cluster.plane import ControlPlane, Notes
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.policies import QuotaStatus, ResourceQuota
from podplan.model.quantities import nanos, spell

_USED = Notes[str, Mapping[str, int]]("quota used")
_WRITTEN_OFF = Notes[str, None]("pods that have been terminating too long to count")
_RECOUNT_SECONDS = 300


def _usage(plane: ControlPlane, quota: ResourceQuota, obj: Object | None) -> Mapping[str, int]:
    if obj is None or not rules.covers(quota, obj):
        return {}
    if obj.metadata.uid in _WRITTEN_OFF(plane):
        return {name: size for name, size in rules.usage(obj).items() if name.startswith("count/")}
    return rules.usage(obj)


def _count(plane: ControlPlane, quota: ResourceQuota) -> dict[str, int]:
    used: Counter[str] = Counter()
    for obj in plane.store.everything(quota.namespace):
        used.update(_usage(plane, quota, obj))
    return {name: used[name] for name in quota.spec.hard}


def start(plane: ControlPlane, quota: ResourceQuota) -> None:
    """A dump's quota knows of objects that the dump leaves out, so its own figures stand."""
    for pod in plane.store.all(Pod, quota.namespace):
        if pod.metadata.deletion_timestamp and _overdue_at(plane, pod) < plane.now:
            _WRITTEN_OFF(plane)[pod.uid] = None
    recorded = {name: nanos(size) for name, size in quota.status.used.items() if name in quota.spec.hard}
    _USED(plane)[quota.key] = recorded if len(recorded) == len(quota.spec.hard) else _count(plane, quota) | recorded


def check(plane: ControlPlane, obj: Object) -> None:
    """Raises ApiError if a quota has no room for this new object."""
    for quota in plane.store.all(ResourceQuota, obj.metadata.namespace):
        if rules.covers(quota, obj):
            rules.check(obj, quota, _USED(plane)[quota.key])


def _overdue_at(plane: ControlPlane, pod: Pod) -> datetime:
    return plane.after(pod.metadata.deletion_grace_period_seconds or 0, pod.metadata.deletion_timestamp)


def _charge(plane: ControlPlane, quota: ResourceQuota, taken: Mapping[str, int], freed: Mapping[str, int]) -> None:
    if taken != freed:
        before = _USED(plane)[quota.key]
        _USED(plane)[quota.key] = {n: max(size + taken.get(n, 0) - freed.get(n, 0), 0) for n, size in before.items()}
        plane.agenda.later(report, quota.key)


def _write_off(plane: ControlPlane, key: str) -> None:
    """A pod that is stuck terminating, as on a dead node, stops counting at the controller's next full count."""
    if pod := plane.store.at(Pod, key):
        counted = [(quota, _usage(plane, quota, pod)) for quota in plane.store.all(ResourceQuota, pod.namespace)]
        _WRITTEN_OFF(plane)[pod.uid] = None
        for quota, freed in counted:
            _charge(plane, quota, _usage(plane, quota, pod), freed)


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if not plane.notes.get(_USED.name) or (obj := new or old) is None:
        return
    quotas = plane.store.all(ResourceQuota, obj.metadata.namespace)
    for quota in quotas:
        if quota.key in _USED(plane) and obj.uid != quota.uid:
            _charge(plane, quota, _usage(plane, quota, new), _usage(plane, quota, old))
    if quotas and isinstance(obj, Pod) and obj.terminating:
        if new is None:
            plane.agenda.cancel(_write_off, obj.key)
        elif obj.uid not in _WRITTEN_OFF(plane):
            plane.agenda.at(plane.next_round(_RECOUNT_SECONDS, _overdue_at(plane, obj)), _write_off, obj.key)


def on_quota(plane: ControlPlane, old: ResourceQuota | None, new: ResourceQuota | None) -> None:
    if new and (not old or old.spec != new.spec):
        same_scope = old and replace(old.spec, hard={}) == replace(new.spec, hard={})
        known = _USED(plane).get(new.key, {}) if same_scope else {}
        _USED(plane)[new.key] = {name: known.get(name, size) for name, size in _count(plane, new).items()}
        plane.agenda.later(report, new.key)
    elif old and not new:
        _USED(plane).pop(old.key, None)


def report(plane: ControlPlane, key: str) -> None:
    if quota := plane.store.at(ResourceQuota, key):
        hard = quota.spec.hard
        status = QuotaStatus(
            hard=hard, used={name: spell(size, hard[name]) for name, size in _USED(plane)[key].items()}
        )
        if status != quota.status:
            plane.write(replace(quota, status=status))
