"""Validates the fieldRef and the resourceFieldRef of an environment variable or of a downwardAPI volume."""

import re

from podplan.admission.refusals import FieldErrors
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.quantities import canonical

VARIABLE_FIELDS = (
    "metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
    "status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs",
)  # fmt: skip
VOLUME_FIELDS = ("metadata.annotations", "metadata.labels", "metadata.name", "metadata.namespace", "metadata.uid")
_POD_FIELDS = {*VARIABLE_FIELDS, *VOLUME_FIELDS, "spec.restartPolicy", "spec.schedulerName", "status.phase"}
_RESOURCES = tuple(
    f"{side}.{name}" for side in ("limits", "requests") for name in ("cpu", "ephemeral-storage", "memory")
)
_SIZES = ("1", "1k", "1M", "1G", "1T", "1P", "1E", "1Ki", "1Mi", "1Gi", "1Ti", "1Pi", "1Ei")
_DIVISORS = {
    "cpu": (("1m", "1"), "cpu"),
    "memory": (_SIZES, "memory"),
    "ephemeral-storage": (_SIZES, "local ephemeral storage"),
    "hugepages": (_SIZES, "hugepages"),
}
_SUBSCRIPT = re.compile(r"(.+?)\['(.*)'\]")


def check_field_ref(reference: Json, supported: tuple[str, ...], path: str, errors: FieldErrors) -> None:
    field = reference.get("fieldPath", "")
    subscript = _SUBSCRIPT.fullmatch(field)
    if not field:
        errors.required(f"{path}.fieldPath")
    elif reference["apiVersion"] != "v1":
        cause = f"unsupported pod version: {reference['apiVersion']}"
        errors.invalid(f"{path}.fieldPath", field, f"error converting fieldPath: {cause}")
    elif subscript and subscript[1] == "metadata.labels":
        errors.invalid(path, subscript[2], *names.qualified_name(subscript[2]))
    elif subscript and subscript[1] == "metadata.annotations":
        errors.invalid(path, subscript[2], *names.qualified_name(subscript[2].lower()))
    elif field in _POD_FIELDS:
        errors.check_choice(f"{path}.fieldPath", field, supported)
    elif field != "spec.host":  # the old name of spec.nodeName
        cause = "does not support subscript" if subscript else "not supported"
        errors.invalid(f"{path}.fieldPath", field, f"error converting fieldPath: field label {cause}: {field}")


def check_resource_ref(reference: Json, path: str, errors: FieldErrors) -> None:
    resource = reference.get("resource", "")
    if not resource.startswith(("limits.hugepages-", "requests.hugepages-")):
        errors.check_stated_choice(f"{path}.resource", resource, _RESOURCES)
    name, divisor = resource.partition(".")[2], canonical(reference.get("divisor", "0"))
    kind = "hugepages" if name.startswith("hugepages-") else name
    if divisor == "0" or kind not in _DIVISORS:
        return
    allowed, noun = _DIVISORS[kind]
    if divisor not in allowed:
        values = " and ".join(allowed) if kind == "cpu" else ", ".join(allowed)
        errors.invalid(
            f"{path}.divisor", resource, f"only divisor's values {values} are supported with the {noun} resource"
        )
