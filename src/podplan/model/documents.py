"""Objects as plain JSON, and where they were read from."""

import re
from typing import Any, NamedTuple

Json = dict[str, Any]

DIGEST = re.compile("redacted-[0-9a-f]{16}")
"""What a snapshot holds in place of text that podplan does not read."""


class Origin(NamedTuple):
    """The file and line at which something was read."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


def group_kind(api_version: str, kind: str) -> str:
    """Return a kind with its API group, such as `Deployment.apps`, or `Pod` for the core group."""
    group = api_version.rpartition("/")[0]
    return f"{kind}.{group}" if group else kind


def pod_spec_in(document: Json) -> Json:
    """Return the pod spec of a pod, a workload or a CronJob. It is empty if it is absent or malformed."""
    spec = document.get("spec")
    for holder in ("jobTemplate", "template"):
        if isinstance(spec, dict) and isinstance(spec.get(holder), dict):
            spec = spec[holder].get("spec")
    return spec if isinstance(spec, dict) else {}


def without(holder: Json, *fields: str) -> Json:
    """Return a shallow copy that lacks these fields."""
    return {field: value for field, value in holder.items() if field not in fields}


def without_nulls(value: Any) -> Any:
    """Return a deep copy with no nulls. Kubernetes treats a null field as an absent one."""
    if isinstance(value, dict):
        return {
            key: item if type(item) is str else without_nulls(item) for key, item in value.items() if item is not None
        }
    if isinstance(value, list):
        return [without_nulls(item) for item in value if item is not None]
    return value
