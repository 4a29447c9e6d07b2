"""Delete, delete-collection and eviction, with their options."""

import msgspec

from podplan.admission.refusals import bad_request
from podplan.apiserver import deletion, eviction
from podplan.cluster.reasons import WriteReason
from podplan.model.base import Object, Part
from podplan.model.documents import Json, without_nulls
from podplan.model.pods import Pod
from podplan.sandbox.responses import success_status
from podplan.sandbox.rest import read
from podplan.sandbox.rest.protobuf import META
from podplan.sandbox.rest.request import ResourceRequest
from podplan.sandbox.rest.selection import ObjectSelection
from podplan.sandbox.rest.write import conflict

_POLICIES = ("Foreground", "Background", "Orphan")
_ORPHANING_BY_DEFAULT = ("Job.batch", "ReplicationController")
_RETURNED_WHOLE = ("Pod", "Service", "ServiceAccount", "PersistentVolume", "PersistentVolumeClaim", "ResourceQuota")
_CAUSE = "through the API"


class _Preconditions(Part, frozen=True):
    uid: str | None = None
    resource_version: str | None = None


class _DeleteOptions(Part, frozen=True):
    grace_period_seconds: int | None = None
    propagation_policy: str = ""
    orphan_dependents: bool | None = None
    dry_run: tuple[str, ...] = ()
    preconditions: _Preconditions = _Preconditions()


def _parse_options(request: ResourceRequest, body: object) -> _DeleteOptions:
    """Merge the DeleteOptions of the query and the body. The body's take precedence."""
    queried = {
        "gracePeriodSeconds": request.number("gracePeriodSeconds"),
        "propagationPolicy": request.query.get("propagationPolicy"),
        "orphanDependents": request.flag("orphanDependents") if "orphanDependents" in request.query else None,
        "dryRun": ["All"] if request.dry_run else None,
    }
    try:
        options = msgspec.convert(without_nulls(queried) | without_nulls(body), _DeleteOptions)
    except (msgspec.ValidationError, TypeError) as error:
        raise bad_request(f"DeleteOptions cannot be read: {error}") from None
    if options.propagation_policy not in ("", *_POLICIES):
        raise bad_request(f"propagationPolicy must be one of {', '.join(_POLICIES)}")
    if abs(options.grace_period_seconds or 0) >= 2**63:
        raise bad_request("gracePeriodSeconds is out of range")
    return options


def _options_of(request: ResourceRequest) -> _DeleteOptions:
    return _parse_options(request, request.document(f"{META}.DeleteOptions") if request.body else {})


def _check_preconditions(request: ResourceRequest, obj: Object, options: _DeleteOptions) -> None:
    deletion.check_deletable(obj)
    asked = options.preconditions
    for field, wanted, actual in (
        ("UID", asked.uid, obj.uid),
        ("ResourceVersion", asked.resource_version, obj.version),
    ):
        if wanted is not None and wanted != str(actual or 1):
            sides = f"{field} in precondition: {wanted}, {field} in object meta: {actual or 1}"
            raise conflict(request, f"Precondition failed: {sides}")


def _propagation_policy(obj: Object, options: _DeleteOptions) -> str:
    """Return the policy for the object's dependents, or "" to keep that of an earlier deletion."""
    if options.propagation_policy:
        return options.propagation_policy
    if options.orphan_dependents is not None:
        return "Orphan" if options.orphan_dependents else "Background"
    return "Orphan" if obj.group_kind in _ORPHANING_BY_DEFAULT else ""


def _delete(request: ResourceRequest, obj: Object, options: _DeleteOptions) -> Object:
    if options.dry_run:
        return obj
    policy = _propagation_policy(obj, options)
    return deletion.delete(
        request.plane, obj, _CAUSE, WriteReason.DELETED, grace=options.grace_period_seconds, propagation=policy
    )


def delete(request: ResourceRequest) -> Json:
    """Delete one object. Return it if it is still terminating or its kind is always returned, else a Status."""
    obj, options = request.get(), _options_of(request)
    _check_preconditions(request, obj, options)
    last = _delete(request, obj, options)
    if obj.group_kind in _RETURNED_WHOLE or (last.terminating and request.find()):
        return request.present(last)
    group = {"group": request.resource.group} if request.resource.group else {}
    return success_status(details={"name": obj.name, **group, "kind": request.resource.plural, "uid": obj.uid})


def delete_collection(request: ResourceRequest) -> Json:
    """Delete the selected objects, or none if any is refused. Return them as they were."""
    objects, options = ObjectSelection(request).objects(), _options_of(request)
    for obj in objects:
        _check_preconditions(request, obj, options)
    deleted = read.encode_list(request, objects, {"resourceVersion": str(request.plane.version)})
    for obj in objects:
        _delete(request, obj, options)
    return deleted


def evict(request: ResourceRequest) -> Json:
    """Serve `pods/NAME/eviction`."""
    document = request.document("io.k8s.api.policy.v1.Eviction")
    if document["metadata"].get("name") != request.name:
        raise bad_request("name in URL does not match name in Eviction object")
    pod, options = request.get(), _parse_options(request, document.get("deleteOptions") or {})
    assert isinstance(pod, Pod)
    _check_preconditions(request, pod, options)
    if options.dry_run:
        eviction.check(request.plane, pod)
    else:
        eviction.evict(request.plane, pod, grace=options.grace_period_seconds)
    return success_status(code=201)
