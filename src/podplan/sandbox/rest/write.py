"""Create, update and patch, for every kind. A write passes every check before the store is changed."""

from collections.abc import Callable

from msgspec.structs import replace

from podplan.admission import patches, refusals, schema_mismatches
from podplan.admission.custom.structural_schema import pruned_and_defaulted
from podplan.admission.refusals import bad_request, shown, unsupported_media
from podplan.apiserver import writes
from podplan.apiserver.resize import resize
from podplan.apiserver.warnings import for_write
from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json, without
from podplan.model.errors import ApiError, ObjectName
from podplan.model.policies import Service
from podplan.model.schema import Resource
from podplan.model.warnings import Warnings
from podplan.printers.conversion import convert, stored_version
from podplan.sandbox.discovery import catalog
from podplan.sandbox.rest import field_managers, services
from podplan.sandbox.rest.request import ResourceRequest, well_formed
from podplan.steps.patch import wrong_namespace

APPLY = "application/apply-patch+yaml"

_PATCHES = {
    "application/json-patch+json": patches.json_patch,
    "application/merge-patch+json": patches.merge_patch,
    "application/strategic-merge-patch+json": patches.strategic_patch,
}


def conflict(request: ResourceRequest, why: str) -> ApiError:
    about = ObjectName(request.resource.qualified, request.name)
    message = f'Operation cannot be fulfilled on {about.resource} "{about.name}": {why}'
    return ApiError(409, "Conflict", message, about=about)


def matched_to_url(request: ResourceRequest, document: Json) -> Json:
    """Return the document with the kind and namespace of its URL. Raise a 400 if it contradicts the URL."""
    resource, metadata = request.resource, dict(document["metadata"])
    api_version, kind, name = document.get("apiVersion"), document.get("kind"), metadata.get("name") or ""
    if api_version and api_version != resource.api_version:
        expected = f"the expected API version ({resource.api_version})"
        raise bad_request(f"the API version in the data ({api_version}) does not match {expected}")
    if kind and kind != resource.kind:
        raise bad_request(f'{kind} in version "{resource.version}" cannot be handled as a {resource.kind}')
    namespace = metadata.pop("namespace", None)
    if resource.namespaced:
        if namespace and namespace != request.namespace:
            raise wrong_namespace()
        metadata["namespace"] = request.namespace
    if request.name and name != request.name:
        raise bad_request(f"the name of the object ({name}) does not match the name on the URL ({request.name})")
    return document | {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}


def has_status_subresource(resource: Resource) -> bool:
    return any(sub.name == "status" for sub in resource.subresources)


def _checked_by_schema(request: ResourceRequest, document: Json, old: Object | None) -> Json:
    """Return a custom resource pruned and defaulted by its schema, or raise ApiError. Other kinds pass unchanged."""
    schema = catalog.schema_of(request.resource)
    if schema is None:
        return document
    from podplan.admission.custom.validation import causes_against

    document, unknown = pruned_and_defaulted(document, schema)
    notes, validation = [f"unknown field {shown(path)}" for path in unknown], request.query.get("fieldValidation")
    if notes and validation == "Strict":
        kind, version = request.resource.kind, shown(request.resource.version)
        why = f"strict decoding error: {', '.join(notes)}"
        raise bad_request(f"{kind} in version {version} cannot be handled as a {kind}: {why}")
    if validation != "Ignore":
        request.warnings.extend(notes)
    before = request.present(old) if old else {}
    if request.subresource == "status":
        document = without(before, "status") | {key: document[key] for key in ("metadata", "status") if key in document}
    elif has_status_subresource(request.resource):
        document = without(document, "status")
    causes = causes_against(document, schema)
    if causes and old:  # as with Kubernetes' ratcheting, a fault that the object already had is let through
        known = causes_against(pruned_and_defaulted(before, schema)[0], schema)
        causes = [cause for cause in causes if cause not in known]
    if causes:
        raise refusals.invalid(document, causes)
    return document


def _admit(request: ResourceRequest, document: Json, old: Object | None) -> Object:
    """Run admission on a create (if `old` is None) or an update, and return the object without storing it."""
    plane, validation = request.plane, request.choice("fieldValidation", "Ignore", "Strict", "Warn") or "Warn"
    strict = validation == "Strict"
    # What admission says of unknown fields is for this client, and not among the cluster's own warnings.
    warnings, plane.warnings = plane.warnings, Warnings()
    try:
        if old is None:
            obj = writes.create(plane, convert(document, stored_version(request.resource)), strict=strict, dry_run=True)
        elif request.subresource == "resize":
            obj = resize(plane, old, document, dry_run=True)
        else:
            stored, status = convert(document, old.api_version), request.subresource in ("status", "approval")
            obj = writes.update(plane, old, stored, status=status, strict=strict, dry_run=True)
        if plane.warnings.grouped() and validation != "Ignore" and request.resource.type:
            unknown = schema_mismatches.unknown_paths(document, request.resource.type)
            request.warnings.extend(f"unknown field {shown(path)}" for path in unknown)
        if obj is not old and not request.subresource:
            request.warnings.extend(for_write(plane, old, obj, render(plane, obj)))
    finally:
        plane.warnings = warnings
    return obj


def _prepare_kind(request: ResourceRequest, obj: Object, sent: Json) -> Object:
    """Do what a few kinds need beyond admission.

    Check a CustomResourceDefinition, allocate a Service's addresses, and keep the status that was sent for a custom
    resource that has no status subresource.
    """
    plane, resource = request.plane, request.resource
    if obj.group_kind == DEFINITIONS:
        catalog.check_definition(obj)
    keeps_status = not resource.type and not has_status_subresource(resource)
    if not (keeps_status or isinstance(obj, Service)):
        return obj
    document = render(plane, obj)
    if keeps_status:
        document.pop("status", None)
        if "status" in sent:
            document["status"] = sent["status"]
    else:
        allocator = services.ServiceAllocator(plane)
        allocator.check(obj.key, document)
        allocator.fill(obj.key, document)
    return obj if document == render(plane, obj) else writes.decode(plane, document)


def _store(request: ResourceRequest, obj: Object) -> Object:
    written = request.plane.write(obj)
    field_managers.note_write(request, written, is_apply=request.media_type == APPLY)
    return written


def create(request: ResourceRequest, document: Json) -> Json:
    document, dry_run = _checked_by_schema(request, matched_to_url(request, document), None), request.dry_run
    if document["metadata"].get("resourceVersion") and not dry_run:
        raise bad_request("resourceVersion should not be set on objects to be created")
    obj = _prepare_kind(request, _admit(request, document, None), document)
    if not dry_run:
        return request.present(_store(request, obj))
    result = request.present(obj)
    del result["metadata"]["resourceVersion"]
    return result


def update(request: ResourceRequest, old: Object, document: Json) -> Object:
    document, dry_run = _checked_by_schema(request, matched_to_url(request, document), old), request.dry_run
    uid = document["metadata"].get("uid")
    if uid and uid != old.uid:
        raise conflict(request, f"Precondition failed: UID in precondition: {uid}, UID in object meta: {old.uid}")
    obj = _prepare_kind(request, _admit(request, document, old), document)
    return replace(obj, version=old.version) if dry_run or obj is old else _store(request, obj)


def run_patch(patch: Callable[..., Json], *documents: Json | None) -> Json:
    """Call a patch function, and check that its result is an object."""
    try:
        return well_formed(patch(*documents))
    except ApiError as error:
        # kube-apiserver calls a malformed strategic patch its own fault. With no reason, kubectl prints the same.
        if error.code == 500:
            raise ApiError(400, error.reason, error.message) from None
        raise


def patched(request: ResourceRequest, live: Json) -> Json:
    """Return `live` with the request's patch applied."""
    if request.media_type == APPLY:
        return run_patch(patches.three_way_merge, live, None, well_formed(request.parsed_body()))
    if request.media_type not in _PATCHES:
        raise unsupported_media(*_PATCHES, APPLY)
    patch = _PATCHES[request.media_type]
    if request.subresource == "scale" and patch is patches.strategic_patch:
        patch = patches.merge_patch  # the same, since a Scale holds no list
    return run_patch(patch, live, request.parsed_body())
