"""Helpers for the containers of a pod spec in its JSON form, and for the names of their resources."""

import msgspec

from podplan.model import quantities
from podplan.model.documents import Json
from podplan.model.podspec import Container, PodSpec
from podplan.model.requests import aggregate_containers

COMPUTE = ("cpu", "memory", "ephemeral-storage")


def all_containers(spec: Json) -> list[Json]:
    """Return the containers, followed by the init containers."""
    return [*spec.get("containers", ()), *spec.get("initContainers", ())]


def total(spec: Json, side: str) -> dict[str, str]:
    """Return the most that a pod's containers need at one time. `side` is "requests" or "limits".

    Each sum takes the notation of the container that alone sets it, or else of the first that names the resource.
    """

    def amounts_of(container: Container) -> dict[str, int]:
        return {name: quantities.nanos(size) for name, size in getattr(container.resources, side).items()}

    typed = msgspec.convert({key: spec.get(key, []) for key in ("containers", "initContainers")}, PodSpec)
    totals = {}
    for name, size in aggregate_containers(typed, amounts_of).items():
        sections = (container["resources"].get(side, {}) for container in all_containers(spec))
        written = [section[name] for section in sections if name in section]
        notation = next((text for text in written if quantities.nanos(text) == size), written[0])
        totals[name] = quantities.format_nanos(size, notation)
    return totals


def is_pod_level(resource: str) -> bool:
    """Return True if the resource may be set in a pod's own `spec.resources`."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def is_native(resource: str) -> bool:
    """Return True if Kubernetes itself defines the resource."""
    return "/" not in resource or "kubernetes.io/" in resource


def is_extended(resource: str) -> bool:
    """Return True for an extended resource, such as nvidia.com/gpu."""
    return not is_native(resource) and not resource.startswith("requests.")
