"""A write, from the document that was sent to the one that is stored."""

from podplan.admission import preparation, validation
from podplan.admission.decoding import Misfits, decode
from podplan.admission.plugins import label_keys, limit_ranger, priority, runtime_class, tolerations
from podplan.model import schema
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.view import ClusterView

_POD = "io.k8s.api.core.v1.Pod"


def admit(document: Json, view: ClusterView, *, old: Json | None = None, strict: bool = True) -> Json:
    """What kube-apiserver would store for a create, or for an update of `old`. Raises ApiError if it would refuse.

    Quota, generated names and other metadata that the store owns, and status, are the caller's. Neither document is
    changed. A fault that `old` has too is let pass, since its cluster accepted it.
    """
    resource = schema.resource_for(document["apiVersion"], document["kind"])
    if resource is None:
        return _admit_custom(document, view, strict=strict)
    admitted, misfits = decode(document, resource.type)
    if misfits.mistyped or misfits.unknown:
        _settle(document, misfits, view, _unknown_paths(old, resource.type), strict=strict)
    before = None if old is None else _defaulted(old, resource.type)
    if resource.type == _POD:
        return _admit_pod(admitted, view, before, from_template=False)
    preparation.prepare(admitted, document, before, view)
    validation.validate(admitted, before)
    if resource.kind == "PersistentVolumeClaim":
        limit_ranger.check_claim(admitted, view)
    elif resource.kind == "PriorityClass":
        priority.check_sole_default(admitted, view)
    return admitted


def admit_template(pod: Json, view: ClusterView) -> Json:
    """`admit` for a pod that a controller makes from its template, whose fields were checked when that was stored."""
    admitted, misfits = decode(pod, _POD)
    if misfits.mistyped:
        _settle(pod, misfits, view, set(), strict=False)
    return _admit_pod(admitted, view, None, from_template=True)


def complete(document: Json, view: ClusterView) -> Json:
    """A hand-written object of a dump, as if a cluster had accepted it. One that is malformed comes back as it is."""
    resource = schema.resource_for(document.get("apiVersion", ""), document.get("kind", ""))
    if resource is None:
        return document
    completed, misfits = decode(document, resource.type)
    if misfits.mistyped:
        return document
    if resource.type == _POD:
        priority.complete(completed, view)
        tolerations.add_defaults(completed["spec"])
        runtime_class.complete(completed, view)
        label_keys.merge(completed, view.behaviours, again=False)
    return completed


def _admit_pod(pod: Json, view: ClusterView, old: Json | None, *, from_template: bool) -> Json:
    spec = pod["spec"]
    if old is not None:
        priority.preserve(spec, old["spec"])
        tolerations.add_defaults(spec)
        if spec.get("tolerations") != old["spec"].get("tolerations") and view.assumptions.extended_resource_toleration:
            tolerations.add_for_extended_resources(spec)
        preparation.prepare_pod(pod, old, view)
        validation.validate(pod, old)
        return pod
    limit_ranges = limit_ranger.ranges_for(pod, view)
    if limit_ranges:
        limit_ranger.fill(pod, limit_ranges)
    priority.resolve(pod, view)
    tolerations.add_defaults(spec)
    if view.assumptions.extended_resource_toleration:
        tolerations.add_for_extended_resources(spec)
    if "runtimeClassName" in spec:
        runtime_class.apply(pod, view)
    preparation.prepare_pod(pod, None, view)
    # The template of an owner that was inferred from its pods has had its keys merged.
    label_keys.merge(pod, view.behaviours, again=not from_template)
    validation.validate(pod, None)
    if limit_ranges:
        limit_ranger.check_pod(pod, limit_ranges)
    if "overhead" in spec:
        runtime_class.check_overhead(pod, view)
    return pod


def _admit_custom(document: Json, view: ClusterView, *, strict: bool) -> Json:
    from podplan.admission.kinds import refuse_if_built_in

    refuse_if_built_in(document["apiVersion"], document["kind"])
    # Any kind's type would do to read the metadata.
    head: Json = {key: document[key] for key in ("apiVersion", "kind", "metadata") if key in document}
    admitted, misfits = decode(head, "io.k8s.api.core.v1.ConfigMap")
    if misfits.mistyped or misfits.unknown:
        _settle(head, misfits, view, set(), strict=strict)
    validation.validate(admitted, None)
    return document | admitted


def _defaulted(old: Json, type_name: str) -> Json:
    decoded, misfits = decode(old, type_name)
    if misfits.mistyped:
        from podplan.admission.misfits import wrong_types

        raise ApiError(500, "InternalError", f"the stored object is malformed: {wrong_types(old, misfits.mistyped)}")
    return decoded


def _unknown_paths(old: Json | None, type_name: str) -> set[str]:
    from podplan.admission.misfits import paths

    return set(paths(old, decode(old, type_name)[1].unknown)) if old else set()


def _settle(document: Json, found: Misfits, view: ClusterView, accepted: set[str], *, strict: bool) -> None:
    """Refuses the document, or drops its unknown fields with a warning. Those at `accepted` paths stay."""
    from podplan.admission import misfits

    if found.mistyped:
        raise misfits.wrong_types(document, found.mistyped)
    located = zip(found.unknown, misfits.paths(document, found.unknown), strict=True)
    unknown = [(misfit, path) for misfit, path in located if path not in accepted]
    if unknown and strict and not view.behaviours.unknown_fields_only_warn:
        raise misfits.unknown_fields(document, unknown)
    subject = f"{document['kind']}/{(document.get('metadata') or {}).get('name', '')}"
    for misfit, path in unknown:
        del misfit.result[misfit.key]
        view.warnings.add(f"{misfits.unknown_field(misfit, path)} is ignored", subject)
