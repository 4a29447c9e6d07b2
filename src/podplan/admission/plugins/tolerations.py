"""The DefaultTolerationSeconds and ExtendedResourceToleration plugins."""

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
