"""Server-side apply, as a three-way merge with what the same field manager last applied. No field is in conflict."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from podplan.admission import patches
from podplan.apiserver import writes
from podplan.cluster.plane import ControllerState, ControlPlane, WatchEvent
from podplan.model.base import LAST_APPLIED, Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError, ObjectName
from podplan.sandbox.rest import write
from podplan.sandbox.rest.request import ResourceRequest, well_formed

_APPLIED: ControllerState[str, dict[str, str]] = ControllerState("server-side apply")
"""By an object's UID and then by `MANAGER/SUBRESOURCE`, the JSON that was last applied."""

_SAVED_AS = "podplan.dev/applied-by-managers"
"""The annotation that holds an object's entry of `_APPLIED` in a saved sandbox. Clients never see it."""

_MANAGED_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")


def _last_applied(plane: ControlPlane, obj: Object, manager: str) -> Json | None:
    last = _APPLIED(plane).get(obj.uid, {}).get(manager)
    if last is None and manager == "kubectl/":  # it takes over from its own client-side apply
        last = obj.metadata.annotations.get(LAST_APPLIED)
    with suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(last or "null", type=Json | None)
    return None


def apply(request: ResourceRequest) -> tuple[Json, bool]:
    """Apply the request's body. Return the object, and whether it was created."""
    if not request.query.get("fieldManager"):
        why = "fieldManager: Required value: is required for apply patch"
        about = ObjectName("PatchOptions.meta.k8s.io", "")
        raise ApiError(422, "Invalid", f'{about.resource} "" is invalid: {why}', about=about)
    manager = f"{request.query['fieldManager']}/{request.subresource}"
    wanted = well_formed(request.parsed_body())
    wanted = write.matched_to_url(request, wanted | {"metadata": {"name": request.name} | wanted["metadata"]})
    old = request.get() if request.subresource else request.find()
    if old is None:
        result = write.create(request, wanted)
    else:
        last = _last_applied(request.plane, old, manager)
        merged = write.run_patch(patches.three_way_merge, request.present(old), last, wanted)
        result = request.present(write.update(request, old, merged))
    if not request.dry_run:
        # The rest of the metadata is the server's, which a later apply must not remove.
        managed = {key: wanted["metadata"][key] for key in _MANAGED_METADATA if key in wanted["metadata"]}
        applied, uid = _APPLIED(request.plane), result["metadata"]["uid"]
        applied[uid] = applied.get(uid, {}) | {manager: msgspec.json.encode(wanted | {"metadata": managed}).decode()}
    return result, old is None


def forget_deleted(plane: ControlPlane, changes: Sequence[WatchEvent]) -> None:
    for change in changes:
        if change.old and not change.new:
            _APPLIED(plane).pop(change.old.uid, None)


def annotate_for_saving(plane: ControlPlane, obj: Object, document: Json) -> None:
    """Add what managers applied to the object's document, for `restore` to read."""
    if applied := _APPLIED(plane).get(obj.uid):
        annotations = document["metadata"].get("annotations", {})
        document["metadata"]["annotations"] = annotations | {_SAVED_AS: msgspec.json.encode(applied).decode()}


def restore(plane: ControlPlane) -> None:
    """Take what managers applied out of the annotations of a saved sandbox."""
    for obj in [obj for obj in plane.store.all_objects() if _SAVED_AS in obj.metadata.annotations]:
        annotations = dict(obj.metadata.annotations)
        with suppress(msgspec.DecodeError):
            _APPLIED(plane)[obj.uid] = msgspec.json.decode(annotations.pop(_SAVED_AS), type=dict[str, str])
        writes.update_metadata(plane, obj, annotations=annotations)
