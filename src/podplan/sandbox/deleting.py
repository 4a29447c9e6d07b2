"""Delete, delete-collection and eviction, with their options."""

import msgspec

from podplan.admission.refusals import bad_request
from podplan.cluster import deletion, eviction
from podplan.cluster.reasons import WriteReason
from podplan.model.base import Object, Part
from podplan.model.documents import Json, without_nulls
from podplan.model.pods import Pod
from podplan.sandbox import reading
from podplan.sandbox.calls import Call
from podplan.sandbox.protobuf import META
from podplan.sandbox.replies import success
from podplan.sandbox.selection import Selection
from podplan.sandbox.writing import conflict

_POLICIES = ("Foreground", "Background", "Orphan")
_ORPHANING_BY_DEFAULT = ("Job.batch", "ReplicationController")
_RETURNED_WHOLE = ("Pod", "Service", "ServiceAccount", "PersistentVolume", "PersistentVolumeClaim", "ResourceQuota")
_CAUSE = "deleted through the API"


class _Preconditions(Part, frozen=True):
    uid: str | None = None
    resource_version: str | None = None


class _Options(Part, frozen=True):
    grace_period_seconds: int | None = None
    propagation_policy: str = ""
    orphan_dependents: bool | None = None
    dry_run: tuple[str, ...] = ()
    preconditions: _Preconditions = _Preconditions()


def _options(call: Call, body: object) -> _Options:
    queried = {
        "gracePeriodSeconds": call.number("gracePeriodSeconds"),
        "propagationPolicy": call.query.get("propagationPolicy"),
        "orphanDependents": call.flag("orphanDependents") if "orphanDependents" in call.query else None,
        "dryRun": ["All"] if call.dry_run else None,
    }
    try:
        options = msgspec.convert(without_nulls(queried) | without_nulls(body), _Options)
    except (msgspec.ValidationError, TypeError) as error:
        raise bad_request(f"DeleteOptions cannot be read: {error}") from None
    if options.propagation_policy not in ("", *_POLICIES):
        raise bad_request(f"propagationPolicy must be one of {', '.join(_POLICIES)}")
    if abs(options.grace_period_seconds or 0) >= 2**63:
        raise bad_request("gracePeriodSeconds is out of range")
    return options


def _sent_options(call: Call) -> _Options:
    return _options(call, call.document(f"{META}.DeleteOptions") if call.body else {})


def _check(call: Call, obj: Object, options: _Options) -> None:
    deletion.check_deletable(obj)
    asked = options.preconditions
    for field, wanted, actual in (
        ("UID", asked.uid, obj.uid),
        ("ResourceVersion", asked.resource_version, obj.version),
    ):
        if wanted is not None and wanted != str(actual or 1):
            sides = f"{field} in precondition: {wanted}, {field} in object meta: {actual or 1}"
            raise conflict(call, f"Precondition failed: {sides}")


def _delete(call: Call, obj: Object, options: _Options) -> Object:
    if options.dry_run:
        return obj
    orphans = (
        obj.group_kind in _ORPHANING_BY_DEFAULT if options.orphan_dependents is None else options.orphan_dependents
    )
    unnamed = "" if options.orphan_dependents is None else "Background"  # none leaves an earlier deletion's policy
    policy = options.propagation_policy or ("Orphan" if orphans else unnamed)
    return deletion.delete(
        call.plane, obj, _CAUSE, WriteReason.DELETED, grace=options.grace_period_seconds, propagation=policy
    )


def delete(call: Call) -> Json:
    obj, options = call.stored(), _sent_options(call)
    _check(call, obj, options)
    last = _delete(call, obj, options)
    if obj.group_kind in _RETURNED_WHOLE or (last.terminating and call.find()):
        return call.show(last)
    group = {"group": call.resource.group} if call.resource.group else {}
    return success(details={"name": obj.name, **group, "kind": call.resource.plural, "uid": obj.uid})


def delete_collection(call: Call) -> Json:
    objects, options = Selection(call).objects(), _sent_options(call)
    for obj in objects:
        _check(call, obj, options)
    deleted = reading.many(call, objects, {"resourceVersion": str(call.plane.version)})
    for obj in objects:
        _delete(call, obj, options)
    return deleted


def evict(call: Call) -> Json:
    document = call.document("io.k8s.api.policy.v1.Eviction")
    if document["metadata"].get("name") != call.name:
        raise bad_request("name in URL does not match name in Eviction object")
    pod, options = call.stored(), _options(call, document.get("deleteOptions") or {})
    assert isinstance(pod, Pod)
    _check(call, pod, options)
    if options.dry_run:
        eviction.check(call.plane, pod)
    else:
        eviction.evict(call.plane, pod, grace=options.grace_period_seconds)
    return success(code=201)
