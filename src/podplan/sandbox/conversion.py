"""One stored object under each of the API versions that serve it."""

import json
from contextlib import suppress

from podplan.model.documents import Json
from podplan.model.schema import Resource
from podplan.sandbox import events

_V2_SPEC = "podplan.dev/autoscaling-v2"
"""Carries what autoscaling/v1 has no fields for, so that a round trip loses nothing."""


def stored_kind(resource: Resource) -> str:
    return "Event" if resource.api_version == events.NEWER_VERSION else resource.group_kind


def stored_version(resource: Resource) -> str:
    return "v1" if resource.api_version == events.NEWER_VERSION else resource.api_version


def _cpu_metric(percent: object) -> Json:
    target = {"type": "Utilization", "averageUtilization": percent}
    return {"type": "Resource", "resource": {"name": "cpu", "target": target}}


def _autoscaler_as_v1(document: Json) -> Json:
    spec, metadata = dict(document.get("spec") or {}), document["metadata"]
    rest = {key: spec.pop(key) for key in ("metrics", "behavior") if key in spec}
    for metric in rest.get("metrics") or ():
        match metric:
            case {"resource": {"name": "cpu", "target": {"averageUtilization": percent}}}:
                spec["targetCPUUtilizationPercentage"] = percent
    if rest and rest != {"metrics": [_cpu_metric(spec.get("targetCPUUtilizationPercentage"))]}:
        metadata = metadata | {"annotations": (metadata.get("annotations") or {}) | {_V2_SPEC: json.dumps(rest)}}
    return document | {"metadata": metadata, "spec": spec}


def _autoscaler_as_v2(document: Json) -> Json:
    spec, metadata = dict(document.get("spec") or {}), dict(document["metadata"])
    if _V2_SPEC in (metadata.get("annotations") or {}):
        metadata["annotations"] = dict(metadata["annotations"])
        spec |= json.loads(metadata["annotations"].pop(_V2_SPEC))
    if percent := spec.pop("targetCPUUtilizationPercentage", None):
        others = [m for m in spec.get("metrics") or () if (m.get("resource") or {}).get("name") != "cpu"]
        spec["metrics"] = [*others, _cpu_metric(percent)]
    return document | {"metadata": metadata, "spec": spec}


def convert(document: Json, api_version: str) -> Json:
    """The versions of a custom resource differ in name alone, as they do without a conversion webhook."""
    match document["apiVersion"], api_version:
        case "v1", events.NEWER_VERSION:
            return events.as_newer(document)
        case events.NEWER_VERSION, "v1":
            return events.as_core(document)
        case ("autoscaling/v1", "autoscaling/v2") | ("autoscaling/v2", "autoscaling/v1"):
            with suppress(ValueError, TypeError, AttributeError):  # admission has the words for a malformed one
                document = (_autoscaler_as_v1 if api_version.endswith("1") else _autoscaler_as_v2)(document)
    return document | {"apiVersion": api_version}
