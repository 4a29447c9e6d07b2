"""ResourceQuota: what each quota has used, kept current write by write."""

from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace

from podplan.admission import quota as rules
from podplan.cluster.plane import ControlPlane, Notes
from podplan.model.base import Object
from podplan.model.policies import QuotaStatus, ResourceQuota
from podplan.model.quantities import nanos, spell

_USED = Notes[str, Mapping[str, int]]("quota used")


def _count(plane: ControlPlane, quota: ResourceQuota) -> dict[str, int]:
    used: Counter[str] = Counter()
    for obj in plane.store.everything(quota.namespace):
        if rules.covers(quota, obj):
            used.update(rules.usage(obj))
    return {name: used[name] for name in quota.spec.hard}


def start(plane: ControlPlane, quota: ResourceQuota) -> None:
    """A dump's quota knows of objects that the dump leaves out, so its own figures stand."""
    recorded = {name: nanos(size) for name, size in quota.status.used.items() if name in quota.spec.hard}
    _USED(plane)[quota.key] = recorded if len(recorded) == len(quota.spec.hard) else _count(plane, quota) | recorded


def check(plane: ControlPlane, obj: Object) -> None:
    """Raises ApiError if a quota has no room for this new object."""
    for quota in plane.store.all(ResourceQuota, obj.metadata.namespace):
        if rules.covers(quota, obj):
            rules.check(obj, quota, _USED(plane)[quota.key])


def on_any(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    if not plane.notes.get(_USED.name) or (obj := new or old) is None:
        return
    for quota in plane.store.all(ResourceQuota, obj.metadata.namespace):
        before = _USED(plane).get(quota.key)
        if before is None or obj.uid == quota.uid:
            continue
        taken, freed = (rules.usage(side) if side and rules.covers(quota, side) else {} for side in (new, old))
        if taken != freed:
            _USED(plane)[quota.key] = {
                n: max(size + taken.get(n, 0) - freed.get(n, 0), 0) for n, size in before.items()
            }
            plane.agenda.later(report, quota.key)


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
