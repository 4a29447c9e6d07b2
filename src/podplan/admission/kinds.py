"""Tells a custom resource from a built-in kind that is misspelt, or whose API version is not served."""

from podplan.model import schema
from podplan.model.errors import ApiError, Cause
from podplan.model.words import close_matches

# Some supported versions of Kubernetes serve these in beta. None affects placement as podplan models it.
_LATELY_IN_BETA = ("resource.k8s.io/", "flowcontrol.apiserver.k8s.io/v1beta3")
_KINDS_LATELY_IN_BETA = ("IPAddress", "ServiceCIDR", "VolumeAttributesClass")


def refuse_if_built_in(api_version: str, kind: str) -> None:
    """Raise kubectl's `no matches for kind`, as an ApiError, unless this unknown type could be a custom resource."""
    if api_version.startswith(_LATELY_IN_BETA) or kind in _KINDS_LATELY_IN_BETA:
        return
    group = api_version.rpartition("/")[0]
    groups = {"extensions", *(resource.group for resource in schema.resources())}
    same_kind = [resource for resource in schema.resources() if resource.kind == kind]
    if group in groups and same_kind:
        current = next((resource for resource in same_kind if resource.group == group), same_kind[0])
        field, advice = "apiVersion", f": use apiVersion {current.api_version}"
    elif group in groups and "." not in group:  # a custom resource's group must have a dot
        close = close_matches(kind, [resource.kind for resource in schema.resources()], cutoff=0.8)
        field = "kind"
        advice = f' (did you mean "{close[0]}"?)' if close else ""
    else:
        return
    message = f'no matches for kind "{kind}" in version "{api_version}"{advice}'
    raise ApiError(404, "NotFound", message, [Cause("FieldValueNotSupported", message, field)])
