"""The entry point of admission: takes the document of a create or an update, and returns the one to store."""

from podplan.admission import preparation, schema_mismatches, validation, versioned_fields
from podplan.admission.decoding import SchemaMismatches, decode
from podplan.admission.kinds import refuse_if_built_in, refuse_if_misspelt, refuse_if_not_served
from podplan.admission.plugins import (
    label_keys,
    limit_ranger,
    namespace_placement,
    pod_security,
    priority,
    runtime_class,
    service_account,
    tolerations,
)
from podplan.model import schema
from podplan.model.documents import Json, group_kind
from podplan.model.errors import ApiError
from podplan.model.view import ClusterView

_POD = "io.k8s.api.core.v1.Pod"


def admit(document: Json, view: ClusterView, *, old: Json | None = None, strict: bool = True) -> Json:
    """Return what kube-apiserver would store for a create, or for an update of `old`. Raises ApiError if it refuses.

    The caller handles quota, status, generated names and the other metadata that the store sets. Neither document is
    changed. An error that `old` has too is ignored, since its cluster accepted it. Unless `strict`, an unknown field
    is dropped with a warning.
    """
    resource = schema.resource_for(document["apiVersion"], document["kind"])
    if resource is None:
        return _admit_custom(document, view, old, strict=strict)
    if old is None and strict and (resource.gate or resource.since or resource.until):
        refuse_if_not_served(resource, view.behaviours)
    admitted, mismatches = decode(document, resource.type)
    if mismatches.versioned and not mismatches.mistyped:
        versioned_fields.drop_disabled(mismatches, old, resource.type, view, _subject(document))
    if mismatches.mistyped or mismatches.unknown:
        accepted = set(schema_mismatches.unknown_paths(old, resource.type)) if old else set()
        _handle_mismatches(document, mismatches, view, accepted, strict=strict)
    old_defaulted = None if old is None else _defaulted(old, resource.type)
    if resource.type == _POD:
        return _admit_pod(admitted, view, old_defaulted, from_template=False)
    preparation.prepare(admitted, document, old_defaulted, view)
    validation.validate(admitted, old_defaulted, view.behaviours)
    if resource.kind == "PersistentVolumeClaim":
        limit_ranger.check_claim(admitted, view)
    elif resource.kind == "PriorityClass":
        priority.check_single_default(admitted, view)
    elif resource.kind == "Namespace":
        pod_security.check_labels(admitted, old_defaulted)
    return admitted


def admit_template(pod: Json, view: ClusterView) -> Json:
    """Like `admit`, for a pod that a controller makes from a template whose fields were already checked."""
    admitted, mismatches = decode(pod, _POD)
    if mismatches.mistyped:
        _handle_mismatches(pod, mismatches, view, set(), strict=False)
    return _admit_pod(admitted, view, None, from_template=True)


def admit_copy(pod: Json, view: ClusterView) -> Json:
    """Like `admit`, for a copy of a pod that its cluster has admitted, and so has changed already.

    Its ServiceAccount may since have gone, or its namespace's Pod Security level been raised.
    """
    completed = complete(pod, view)
    if completed is not pod:  # otherwise it is malformed
        service_account.check(completed, view)
        pod_security.enforce(completed, view)
    return completed


def complete(document: Json, view: ClusterView) -> Json:
    """Return a hand-written object of a dump with the defaults that a cluster would have given it.

    Nothing is validated, and a malformed object is returned as it is.
    """
    resource = schema.resource_for(document.get("apiVersion", ""), document.get("kind", ""))
    if resource is None:
        return document
    completed, mismatches = decode(document, resource.type)
    if mismatches.mistyped:
        return document
    if resource.type == _POD:
        priority.complete(completed, view)
        tolerations.add_defaults(completed["spec"])
        runtime_class.complete(completed, view)
        preparation.copy_app_armor_annotations(completed)
        label_keys.merge(completed, view.behaviours, allow_duplicates=False)
    return completed


def _admit_pod(pod: Json, view: ClusterView, old: Json | None, *, from_template: bool) -> Json:
    """Run the mutating plugins, validation and the validating plugins on a pod, in kube-apiserver's order."""
    spec = pod["spec"]
    if old is not None:
        priority.preserve(spec, old["spec"])
        tolerations.add_defaults(spec)
        if spec.get("tolerations") != old["spec"].get("tolerations") and view.assumptions.extended_resource_toleration:
            tolerations.add_for_extended_resources(spec)
        preparation.prepare_pod(pod, old, view)
        validation.validate(pod, old, view.behaviours)
        if pod_security.changes_images(pod, old):
            pod_security.enforce(pod, view)
        if spec.get("tolerations") != old["spec"].get("tolerations") and view.assumptions.pod_toleration_restriction:
            namespace_placement.check_tolerations(pod, view)
        return pod
    limit_ranges = limit_ranger.ranges_for(pod, view)
    if limit_ranges:
        limit_ranger.set_defaults(pod, limit_ranges)
    service_account.check(pod, view)
    if view.assumptions.pod_node_selector:
        namespace_placement.add_node_selector(pod, view)
    priority.resolve(pod, view)
    tolerations.add_defaults(spec)
    if view.assumptions.pod_toleration_restriction:
        namespace_placement.add_tolerations(pod, view)
    if view.assumptions.extended_resource_toleration:
        tolerations.add_for_extended_resources(spec)
    if "runtimeClassName" in spec:
        runtime_class.apply(pod, view)
    preparation.prepare_pod(pod, None, view)
    # The template of an owner that was inferred from its pods has its label keys in its selectors already.
    label_keys.merge(pod, view.behaviours, allow_duplicates=not from_template)
    validation.validate(pod, None, view.behaviours)
    if limit_ranges:
        limit_ranger.check_pod(pod, limit_ranges)
    pod_security.enforce(pod, view)
    if view.assumptions.pod_toleration_restriction:
        namespace_placement.check_tolerations(pod, view)
    if "overhead" in spec:
        runtime_class.check_overhead(pod, view)
    return pod


def _admit_custom(document: Json, view: ClusterView, old: Json | None, *, strict: bool) -> Json:
    """Admit a custom resource. Unless podplan reads its kind, only its metadata and pod template are checked."""
    from podplan.admission.custom import fields, karpenter

    refuse_if_built_in(document["apiVersion"], document["kind"], view.behaviours)
    if old is None:
        refuse_if_misspelt(document["apiVersion"], document["kind"])
    # Any built-in type will do to decode the metadata.
    common_fields: Json = {key: document[key] for key in ("apiVersion", "kind", "metadata") if key in document}
    admitted, mismatches = decode(common_fields, "io.k8s.api.core.v1.ConfigMap")
    if mismatches.mistyped or mismatches.unknown:
        _handle_mismatches(common_fields, mismatches, view, set(), strict=strict)
    admitted = document | admitted
    fields.check(admitted, old, view, strict=strict)
    validation.validate(admitted, old, view.behaviours)
    if group_kind(document["apiVersion"], document["kind"]) == "NodePool.karpenter.sh":
        karpenter.check(admitted, old, view)
    return admitted


def _defaulted(old: Json, type_name: str) -> Json:
    """Return a stored object with its defaults, so that an update can be compared with it."""
    decoded, mismatches = decode(old, type_name)
    if mismatches.mistyped:
        cause = schema_mismatches.wrong_types_error(old, mismatches.mistyped)
        raise ApiError(500, "InternalError", f"the stored object is malformed: {cause}")
    return decoded


def _subject(document: Json) -> str:
    return f"{document['kind']}/{(document.get('metadata') or {}).get('name', '')}"


def _handle_mismatches(
    document: Json, found: SchemaMismatches, view: ClusterView, accepted: set[str], *, strict: bool
) -> None:
    """Raise ApiError, or drop the unknown fields with a warning. Those at `accepted` paths stay."""
    if found.mistyped:
        raise schema_mismatches.wrong_types_error(document, found.mistyped)
    located = zip(found.unknown, schema_mismatches.paths(document, found.unknown), strict=True)
    unknown = [(mismatch, path) for mismatch, path in located if path not in accepted]
    messages = {path: schema_mismatches.unknown_field_message(mismatch, path) for mismatch, path in unknown}
    if unknown and strict and not view.behaviours.unknown_fields_only_warn:
        raise schema_mismatches.unknown_fields_error(document, messages)
    for mismatch, path in unknown:
        mismatch.result.pop(mismatch.key, None)
        view.warnings.add(f"{messages[path]} is ignored", _subject(document))
