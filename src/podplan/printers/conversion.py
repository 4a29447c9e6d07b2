"""Conversion between the API versions that serve one stored object."""

import json
from contextlib import suppress

from podplan.model.documents import Json
from podplan.model.schema import Resource

_V2_SPEC = "podplan.dev/autoscaling-v2"
"""Carries what autoscaling/v1 has no fields for, so that a round trip loses nothing."""

_EVENTS_V1 = "events.k8s.io/v1"
_EVENTS_V1_FIELDS = {
    "involvedObject": "regarding",
    "message": "note",
    "source": "deprecatedSource",
    "count": "deprecatedCount",
    "firstTimestamp": "deprecatedFirstTimestamp",
    "lastTimestamp": "deprecatedLastTimestamp",
    "reportingComponent": "reportingController",
}
_RENAMED_FIELDS = {
    ("v1", _EVENTS_V1): _EVENTS_V1_FIELDS,
    (_EVENTS_V1, "v1"): {newer: core for core, newer in _EVENTS_V1_FIELDS.items()},
}


def stored_kind(resource: Resource) -> str:
    """Return the kind in the store. The Events of both API groups are stored as core ones."""
    return "Event" if resource.api_version == _EVENTS_V1 else resource.group_kind


def stored_version(resource: Resource) -> str:
    return "v1" if resource.api_version == _EVENTS_V1 else resource.api_version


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
    """Return the document in this version. For a custom resource only `apiVersion` changes, as with no webhook."""
    versions = document["apiVersion"], api_version
    if renamed := _RENAMED_FIELDS.get(versions):
        document = {renamed.get(key, key): value for key, value in document.items()}
    with suppress(ValueError, TypeError, AttributeError):  # admission reports a malformed autoscaler
        if versions == ("autoscaling/v2", "autoscaling/v1"):
            document = _autoscaler_as_v1(document)
        elif versions == ("autoscaling/v1", "autoscaling/v2"):
            document = _autoscaler_as_v2(document)
    return document | {"apiVersion": api_version}
