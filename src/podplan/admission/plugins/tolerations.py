"""The DefaultTolerationSeconds and ExtendedResourceToleration plugins, and the merging of tolerations."""

import math

from podplan.admission import containers
from podplan.model.documents import Json
from podplan.model.taints import NO_EXECUTE, NO_SCHEDULE, NOT_READY, UNREACHABLE

DEFAULTS = [
    {"key": key, "operator": "Exists", "effect": NO_EXECUTE, "tolerationSeconds": 300}
    for key in (NOT_READY, UNREACHABLE)
]


def add_defaults(spec: Json) -> None:
    """Make the pod tolerate a not-ready or unreachable node for five minutes, unless it has its own toleration."""
    tolerations = spec.setdefault("tolerations", [])
    covered = [t.get("key") for t in tolerations if t.get("effect", NO_EXECUTE) == NO_EXECUTE]
    for default in DEFAULTS:
        if default["key"] not in covered and None not in covered:  # a toleration with no key covers all keys
            tolerations.append(default.copy())


def add_for_extended_resources(spec: Json) -> None:
    """Make the pod tolerate the NoSchedule taint that is named after each extended resource that it requests."""
    requested = {
        name for container in containers.all_containers(spec) for name in container["resources"].get("requests", ())
    }
    for name in sorted(filter(containers.is_extended, requested)):
        toleration = {"key": name, "operator": "Exists", "effect": NO_SCHEDULE}
        if toleration not in spec.setdefault("tolerations", []):
            spec["tolerations"].append(toleration)


def merge(spec: Json, added: list[Json]) -> None:
    """Add tolerations to a pod, and drop those that others make redundant."""
    combined: list[Json] = [*spec["tolerations"], *added]
    kept: list[Json] = []
    for index, toleration in enumerate(combined):
        others = kept + [later for later in combined[index + 1 :] if later != toleration]
        if not any(is_superset(other, toleration) for other in others):
            kept.append(toleration)
    spec["tolerations"] = kept


def is_superset(wide: Json, narrow: Json) -> bool:
    """Return True if `wide` tolerates every taint that `narrow` does, for at least as long."""
    if wide == narrow:
        return True
    any_value = wide.get("operator") == "Exists"
    if wide.get("key") != narrow.get("key") and not (any_value and "key" not in wide):
        return False
    if wide.get("effect") not in (None, narrow.get("effect")):
        return False
    ends_sooner = wide.get("tolerationSeconds", math.inf) < narrow.get("tolerationSeconds", math.inf)
    if wide.get("effect") == NO_EXECUTE and ends_sooner:
        return False
    return bool(any_value or (narrow.get("operator") == "Equal" and narrow.get("value") == wide.get("value")))
