"""Refuses a kind that is misspelt, or built in and not served by this cluster, and lets a custom resource pass."""

from podplan.model import schema
from podplan.model.errors import ApiError, Cause
from podplan.model.kinds import OPTIONAL, TYPES
from podplan.model.schema import Resource
from podplan.model.versions import Behaviours
from podplan.model.words import close_matches, near_miss

_NODE_CLASSES = ("EC2NodeClass.karpenter.k8s.aws", "AKSNodeClass.karpenter.azure.com", "NodeClass.eks.amazonaws.com")


def _no_matches(api_version: str, kind: str, field: str, advice: str) -> ApiError:
    message = f'no matches for kind "{kind}" in version "{api_version}"{advice}'
    return ApiError(404, "NotFound", message, [Cause("FieldValueNotSupported", message, field)])


def _other_version_advice(kind: str, group: str, behaviours: Behaviours) -> str:
    """Name the API version in which this version of Kubernetes has a kind, if it has it."""
    same_kind = [one for one in schema.resources_of(behaviours.version.minor) if one.kind == kind]
    current = next((one for one in same_kind if one.group == group), next(iter(same_kind), None))
    return f": use apiVersion {current.api_version}" if current else ""


def refuse_if_not_served(resource: Resource, behaviours: Behaviours) -> None:
    """Raise kubectl's `no matches for kind` if the version lacks a built-in resource, or its feature gate is off."""
    minor = behaviours.version.minor
    if not resource.exists_in(minor):
        advice = _other_version_advice(resource.kind, resource.group, behaviours)
        if minor < resource.since:
            lead = f"{advice}, or" if advice else ": use"
            advice = f"{lead} --kube-version 1.{resource.since}"
        raise _no_matches(resource.api_version, resource.kind, "apiVersion", advice)
    if behaviours.first_gate_off([resource.gate]):
        advice = f": it needs --feature-gates {resource.gate}=true"
        raise _no_matches(resource.api_version, resource.kind, "kind", advice)


def refuse_if_built_in(api_version: str, kind: str, behaviours: Behaviours) -> None:
    """Raise kubectl's `no matches for kind`, as an ApiError, unless this unknown type could be a custom resource."""
    group = api_version.rpartition("/")[0]
    if group not in {"extensions", *(resource.group for resource in schema.resources())}:
        return
    if advice := _other_version_advice(kind, group, behaviours):
        raise _no_matches(api_version, kind, "apiVersion", advice)
    if "." not in group:  # a custom resource's group must have a dot
        close = close_matches(kind, [resource.kind for resource in schema.resources()], cutoff=0.8)
        raise _no_matches(api_version, kind, "kind", f' (did you mean "{close[0]}"?)' if close else "")


def refuse_if_misspelt(api_version: str, kind: str) -> None:
    """Raise kubectl's `no matches for kind` for a near miss of a kind that podplan knows in the same API group."""
    group = api_version.rpartition("/")[0]
    known = [one.kind for one in schema.resources() if one.group == group]
    known += [one.kind for one in OPTIONAL if one.group == group]
    known += [name.partition(".")[0] for name in (*TYPES, *_NODE_CLASSES) if name.partition(".")[2] == group]
    if kind not in known and (meant := near_miss(kind, known)):
        raise _no_matches(api_version, kind, "kind", f' (did you mean "{meant}"?)')
