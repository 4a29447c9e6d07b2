"""Admits a write to a pod's `resize` subresource, which changes its containers' cpu and memory in place."""

import copy

from podplan.admission import refusals, schema_mismatches
from podplan.admission.decoding import decode
from podplan.admission.plugins import limit_ranger
from podplan.admission.refusals import FieldErrors
from podplan.admission.validation.pods import check_pod
from podplan.model.decoding import Decoder
from podplan.model.documents import Json, without
from podplan.model.paths import at
from podplan.model.pods import MIRROR, Pod
from podplan.model.quantities import nanos
from podplan.model.requests import qos_class
from podplan.model.view import ClusterView

_POD = "io.k8s.api.core.v1.Pod"
_LISTS, _SIDES = ("containers", "initContainers"), ("requests", "limits")


def _decoded(document: Json) -> Json:
    decoded, mismatches = decode(document, _POD)
    if mismatches.mistyped:
        raise schema_mismatches.wrong_types_error(document, mismatches.mistyped)
    return decoded


def _qos_class(document: Json) -> str:
    pod = Decoder().from_document(document)
    assert isinstance(pod, Pod)
    return qos_class(pod.spec)


def _sizes(container: Json, *ignored: str) -> Json:
    """Return a container's requests and limits as numbers, so that `1Ki` equals `1024`."""
    sides = {side: without(at(container, f".resources.{side}", {}), *ignored) for side in _SIDES}
    return {side: {name: nanos(size) for name, size in sizes.items()} for side, sizes in sides.items()}


def _with_resources_of(old: Json, sent: Json, errors: FieldErrors) -> Json:
    """Return `old` with the resources and resize policies of `sent`. The subresource ignores other changes."""
    pod = copy.deepcopy(old)
    for field in _LISTS:
        containers, wanted = pod["spec"].get(field, []), sent["spec"].get(field, [])
        if len(containers) != len(wanted):
            errors.forbidden(f"spec.{field}", f"{field} may not be added or removed on resize")
            continue
        for index, (container, other) in enumerate(zip(containers, wanted, strict=True)):
            if container.get("name") != other.get("name"):
                errors.forbidden(f"spec.{field}[{index}].name", f"{field} may not be renamed or reordered on resize")
            container.pop("resizePolicy", None)
            container |= {key: other[key] for key in ("resources", "resizePolicy") if key in other}
    return pod


def _check_resize(pod: Json, old: Json, errors: FieldErrors) -> None:
    """Add an error for each change that an in-place resize may not make."""
    if MIRROR in at(old, ".metadata.annotations", {}):
        errors.forbidden("", "static pods cannot be resized")
    elif at(old, ".spec.os.name") == "windows":
        errors.forbidden("", "windows pods cannot be resized")
    elif at(old, ".spec.resources"):
        errors.forbidden("", "pods with pod-level resources cannot be resized")
    if errors:
        return
    if _qos_class(pod) != _qos_class(old):
        errors.invalid("spec", _qos_class(old), "Pod QOS Class may not change as a result of resizing")
    for field in _LISTS:
        for index, (now, before) in enumerate(zip(pod["spec"].get(field, ()), old["spec"].get(field, ()), strict=True)):
            if field == "initContainers" and now.get("restartPolicy") != "Always":
                if _sizes(now) != _sizes(before):
                    errors.forbidden("spec", "resources for non-sidecar init containers are immutable")
                continue
            for side in _SIDES:
                if _sizes(before)[side].keys() - _sizes(now)[side].keys():
                    errors.forbidden(f"spec.{field}[{index}].resources.{side}", f"resource {side} cannot be removed")
            if _sizes(now, "cpu", "memory") != _sizes(before, "cpu", "memory"):
                errors.forbidden("spec", "only cpu and memory resources are mutable")


def admit_resize(document: Json, old: Json, view: ClusterView) -> Json:
    """Return the pod that kube-apiserver would store for this resize of `old`. Raise ApiError if it refuses."""
    old, errors = _decoded(old), FieldErrors()
    pod = _with_resources_of(old, _decoded(document), errors)
    limit_ranges = limit_ranger.ranges_for(pod, view)
    if not errors:
        check_pod(pod, pod, errors)
    if not errors:
        _check_resize(pod, old, errors)
    if errors:
        raise refusals.invalid(pod, errors)
    if limit_ranges:
        limit_ranger.check_pod(pod, limit_ranges)
    return pod
