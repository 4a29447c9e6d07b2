"""Server-side apply: sets a manager's fields, removes those that it has given up, and refuses to take another's."""

from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

import msgspec

from podplan.admission.custom.structural_schema import pruned_and_defaulted
from podplan.model.base import LAST_APPLIED, Object
from podplan.model.documents import Json, without, without_nulls
from podplan.model.errors import ApiError, Cause, ObjectName
from podplan.model.words import counted
from podplan.sandbox.discovery.catalog import schema_of
from podplan.sandbox.rest import field_managers, field_paths, write
from podplan.sandbox.rest.field_managers import FieldManager, FieldsByManager, managed_fields
from podplan.sandbox.rest.field_paths import FieldPath, MergeSchema
from podplan.sandbox.rest.request import ResourceRequest, well_formed

_KUBECTL = FieldManager("kubectl")


def _applied_document(request: ResourceRequest) -> Json:
    """Return the body with only the part that this request may set. Raise ApiError for a field that is not declared."""
    body = well_formed(without_nulls(request.parsed_body()))
    body = write.matched_to_url(request, body | {"metadata": {"name": request.name} | body["metadata"]})
    structural = schema_of(request.resource)
    unknown = pruned_and_defaulted(body, structural)[1] if structural else []
    if unknown:
        resource = request.resource
        subject = f"{request.namespace}/{request.name}; {resource.api_version}, Kind={resource.kind}"
        message = f"failed to create typed patch object ({subject}): .{unknown[0]}: field not declared in schema"
        raise ApiError(500, "", message)
    if request.subresource == "status":
        identity = without(body["metadata"], "labels", "annotations", "finalizers", "ownerReferences")
        return {key: body[key] for key in ("apiVersion", "kind", "status") if key in body} | {"metadata": identity}
    return without(body, "status") if write.has_status_subresource(request.resource) else body


def _take_over_client_side_apply(
    old: Object, live: Mapping[FieldPath, Any], managed: FieldsByManager, schema: MergeSchema
) -> None:
    """Give the manager `kubectl` the fields that are still as its client-side apply left them, in `managed` itself."""
    with suppress(msgspec.DecodeError, RecursionError):
        last = managed_fields(msgspec.json.decode(old.metadata.annotations[LAST_APPLIED], type=Json), schema)
        own = frozenset(path for path, value in last.items() if live.get(path) == value)
        managed |= {manager: paths - own for manager, paths in managed.items() if manager.updated_in}
        for manager in [manager for manager in managed if manager.name == "kubectl-client-side-apply"]:
            managed[manager] = frozenset(path for path in managed[manager] if f".{LAST_APPLIED}" in path)
        managed[_KUBECTL] = own


def _conflict(taken: Mapping[FieldManager, Set[FieldPath]]) -> ApiError:
    """Return the 409 for fields that other managers own."""
    fields = {manager: sorted(map("".join, taken[manager])) for manager in sorted(taken)}
    causes = [
        Cause("FieldManagerConflict", f"conflict with {manager}", path)
        for manager, paths in fields.items()
        for path in paths
    ]
    details = f"{causes[0].message}: {causes[0].field}"
    if len(causes) > 1:
        details = "\n".join("\n- ".join([f"conflicts with {manager}:", *paths]) for manager, paths in fields.items())
    return ApiError(409, "Conflict", f"Apply failed with {counted(len(causes), 'conflict')}: {details}", causes)


def _apply_to(
    request: ResourceRequest, old: Object, manager: FieldManager, wanted: Json
) -> tuple[Json, FieldsByManager]:
    """Return the object with a document applied, and its managers after that. Raise a 409 unless it is forced."""
    schema, document = field_paths.merge_schema_of(request.resource), request.present(old)
    live, applied = managed_fields(document, schema), managed_fields(wanted, schema)
    managed = field_managers.managers_of(request.plane, old, schema)
    if manager == _KUBECTL and manager not in managed and LAST_APPLIED in old.metadata.annotations:
        _take_over_client_side_apply(old, live, managed, schema)
    given_up = managed.pop(manager, frozenset()) - applied.keys()
    changed = {path for path, value in applied.items() if live.get(path, value) != value}
    taken = {other: paths & changed for other, paths in managed.items() if paths & changed}
    if taken and not request.flag("force"):
        raise _conflict(taken)
    managed = {other: paths - changed for other, paths in managed.items()} | {manager: frozenset(applied)}
    document = field_paths.without_fields(document, schema, given_up, frozenset().union(*managed.values()))
    return well_formed(field_paths.merged(document, wanted, schema)), managed


def apply(request: ResourceRequest) -> tuple[Json, bool]:
    """Apply the request's body. Return the object, and whether it was created."""
    if not request.query.get("fieldManager"):
        why = "fieldManager: Required value: is required for apply patch"
        about = ObjectName("PatchOptions.meta.k8s.io", "")
        raise ApiError(422, "Invalid", f'{about.resource} "" is invalid: {why}', about=about)
    manager, wanted = FieldManager(request.query["fieldManager"], request.subresource), _applied_document(request)
    old = request.get() if request.subresource else request.find()
    if old is None:
        result = write.create(request, wanted)
        managed = {manager: frozenset(managed_fields(wanted, field_paths.merge_schema_of(request.resource)))}
    else:
        document, managed = _apply_to(request, old, manager, wanted)
        result = request.present(write.update(request, old, document))
    if not request.dry_run:
        field_managers.set_managers(request.plane, result["metadata"]["uid"], managed)
    return result, old is None
