"""Create, update and patch, for every kind. A write is worked out whole before the store hears of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from podplan.admission import misfits, patches
from podplan.admission.decoding import decode
from podplan.admission.refusals import bad_request, shown
from podplan.cluster import writes
from podplan.cluster.plane import Change
from podplan.cluster.rendering import render
from podplan.model.base import LAST_APPLIED, Object
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.policies import Service
from podplan.model.warnings import Warnings
from podplan.sandbox import catalog, services
from podplan.sandbox.calls import Call, unsupported_media, well_formed
from podplan.sandbox.conversion import convert, stored_version
from podplan.verbs.patching import wrong_namespace

APPLY = "application/apply-patch+yaml"

_MANAGED_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_PATCHES = {
    "application/json-patch+json": patches.json_patch,
    "application/merge-patch+json": patches.merge_patch,
    "application/strategic-merge-patch+json": patches.strategic_patch,
}


def conflict(call: Call, why: str) -> ApiError:
    return ApiError(409, "Conflict", f'Operation cannot be fulfilled on {call.resource.qualified} "{call.name}": {why}')


def _addressed(call: Call, document: Json) -> Json:
    """The document with the kind and namespace of its URL, which it must not contradict."""
    resource, metadata = call.resource, dict(document["metadata"])
    if (given := document.get("apiVersion") or resource.api_version) != resource.api_version:
        expected = f"the expected API version ({resource.api_version})"
        raise bad_request(f"the API version in the data ({given}) does not match {expected}")
    if (given := document.get("kind") or resource.kind) != resource.kind:
        raise bad_request(f'{given} in version "{resource.version}" cannot be handled as a {resource.kind}')
    if (metadata.pop("namespace", None) or call.namespace) != call.namespace and resource.namespaced:
        raise wrong_namespace()
    if call.name and (given := metadata.get("name") or "") != call.name:
        raise bad_request(f"the name of the object ({given}) does not match the name on the URL ({call.name})")
    metadata |= {"namespace": call.namespace} if resource.namespaced else {}
    return document | {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}


def _unknown_fields(call: Call, document: Json) -> list[str]:
    return misfits.paths(document, decode(document, call.resource.type)[1].unknown) if call.resource.type else []


def _admitted(call: Call, document: Json, old: Object | None) -> Object:
    plane, validation = call.plane, call.choice("fieldValidation", "Ignore", "Strict", "Warn") or "Warn"
    strict = validation == "Strict"
    # What admission says of unknown fields is for this client, and not among the cluster's own warnings.
    warnings, plane.warnings = plane.warnings, Warnings()
    try:
        if old is None:
            obj = writes.create(plane, convert(document, stored_version(call.resource)), strict=strict, dry_run=True)
        else:
            stored, status = convert(document, old.api_version), call.subresource in ("status", "approval")
            obj = writes.update(plane, old, stored, status=status, strict=strict, dry_run=True)
        if plane.warnings.folded() and validation != "Ignore":
            call.warnings.extend(f"unknown field {shown(path)}" for path in _unknown_fields(call, document))
    finally:
        plane.warnings = warnings
    return obj


def _finished(call: Call, obj: Object, sent: Json) -> Object:
    """What the server does for a few kinds beyond admission."""
    plane, resource = call.plane, call.resource
    if obj.group_kind == DEFINITIONS:
        catalog.check_definition(obj)
    keeps_status = not resource.type and all(sub.name != "status" for sub in resource.subresources)
    if not (keeps_status or isinstance(obj, Service)):
        return obj
    document = render(plane, obj)
    if keeps_status:
        document.pop("status", None)
        document |= {"status": sent["status"]} if "status" in sent else {}
    else:
        allocator = services.Allocator(plane)
        allocator.check(obj.key, document)
        allocator.fill(obj.key, document)
    return obj if document == render(plane, obj) else writes.decode(plane, document)


def create(call: Call, document: Json) -> Json:
    document, dry_run = _addressed(call, document), call.dry_run
    if document["metadata"].get("resourceVersion") and not dry_run:
        raise bad_request("resourceVersion should not be set on objects to be created")
    obj = _finished(call, _admitted(call, document, None), document)
    if not dry_run:
        return call.show(call.plane.write(obj))
    result = call.show(obj)
    del result["metadata"]["resourceVersion"]
    return result


def update(call: Call, old: Object, document: Json) -> Object:
    document, dry_run = _addressed(call, document), call.dry_run
    if (uid := document["metadata"].get("uid")) and uid != old.uid:
        raise conflict(call, f"Precondition failed: UID in precondition: {uid}, UID in object meta: {old.uid}")
    obj = _finished(call, _admitted(call, document, old), document)
    return replace(obj, version=old.version) if dry_run or obj is old else call.plane.write(obj)


def _merged(patch: Callable[..., Json], *documents: Json | None) -> Json:
    try:
        return well_formed(patch(*documents))
    except ApiError as error:
        # kube-apiserver calls a malformed strategic patch its own fault. With no reason, kubectl prints the same.
        raise (ApiError(400, error.reason, error.message) if error.code == 500 else error) from None


def patched(call: Call, live: Json) -> Json:
    if call.media_type == APPLY:
        return _merged(patches.three_way_merge, live, None, well_formed(call.value()))
    if call.media_type not in _PATCHES:
        raise unsupported_media(*_PATCHES, APPLY)
    # A Scale holds no list, so to merge it strategically is to merge it.
    plain = call.subresource == "scale" and "merge" in call.media_type
    return _merged(patches.merge_patch if plain else _PATCHES[call.media_type], live, call.value())


class Managers:
    """Server-side apply: a three-way merge with what the same manager last applied. No field is in conflict."""

    def __init__(self) -> None:
        self._applied: dict[str, dict[tuple[str, str], bytes]] = {}

    def apply(self, call: Call) -> tuple[Json, bool]:
        """The object, and whether it was created."""
        if not (manager := call.query.get("fieldManager")):
            why = "fieldManager: Required value: is required for apply patch"
            raise ApiError(422, "Invalid", f'PatchOptions.meta.k8s.io "" is invalid: {why}')
        wanted = well_formed(call.value())
        wanted = _addressed(call, wanted | {"metadata": {"name": call.name} | wanted["metadata"]})
        old, owner = call.stored() if call.subresource else call.find(), (manager, call.subresource)
        if old is None:
            result = create(call, wanted)
        else:
            merged = _merged(patches.three_way_merge, call.show(old), self._last(old, owner), wanted)
            result = call.show(update(call, old, merged))
        if not call.dry_run:
            # The store's own fields are no manager's to drop next time.
            own = {key: wanted["metadata"][key] for key in _MANAGED_METADATA if key in wanted["metadata"]}
            remembered = msgspec.json.encode(wanted | {"metadata": own})
            self._applied.setdefault(result["metadata"]["uid"], {})[owner] = remembered
        return result, old is None

    def _last(self, old: Object, owner: tuple[str, str]) -> Json | None:
        last: bytes | str | None = self._applied.get(old.uid, {}).get(owner)
        if last is None and owner == ("kubectl", ""):  # it takes over from its own client-side apply
            last = old.metadata.annotations.get(LAST_APPLIED)
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(last or "null", type=Json | None)
        return None

    def follow(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if change.old and not change.new:
                self._applied.pop(change.old.uid, None)
