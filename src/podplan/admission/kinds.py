"""Telling a custom kind from a built-in one that is misspelt, or whose API version is gone."""

import difflib

from podplan.model import schema
from podplan.model.errors import ApiError, Cause

# Some supported versions of Kubernetes serve these in beta. None bears on placement as podplan models it.
_LATELY_IN_BETA = ("resource.k8s.io/", "flowcontrol.apiserver.k8s.io/v1beta3")
_KINDS_LATELY_IN_BETA = ("IPAddress", "ServiceCIDR", "VolumeAttributesClass")


def refuse_if_built_in(api_version: str, kind: str) -> None:
    if api_version.startswith(_LATELY_IN_BETA) or kind in _KINDS_LATELY_IN_BETA:
        return
    group = api_version.rpartition("/")[0]
    groups = {"extensions", *(resource.group for resource in schema.resources())}
    namesakes = [resource for resource in schema.resources() if resource.kind == kind]
    if group in groups and namesakes:
        current = next((resource for resource in namesakes if resource.group == group), namesakes[0])
        field, advice = "apiVersion", f": use apiVersion {current.api_version}"
    elif group in groups and "." not in group:  # a custom resource's group must have a dot
        kinds = {resource.kind.lower(): resource.kind for resource in schema.resources()}
        close = difflib.get_close_matches(kind.lower(), kinds, n=1, cutoff=0.8)
        field, advice = "kind", f' (did you mean "{kinds[close[0]]}"?)' if close else ""
    else:
        return
    message = f'no matches for kind "{kind}" in version "{api_version}"{advice}'
    raise ApiError(404, "NotFound", message, [Cause("FieldValueNotSupported", message, field)])
