"""The containers of a pod spec that is still a document, and their resources."""

import msgspec

from podplan.model import quantities
from podplan.model.documents import Json
from podplan.model.podspec import PodSpec
from podplan.model.requests import peak

COMPUTE = ("cpu", "memory", "ephemeral-storage")


def every(spec: Json) -> list[Json]:
    """Containers, then init containers."""
    containers: list[Json] = spec.get("containers", [])
    return containers + spec["initContainers"] if "initContainers" in spec else containers


def total(spec: Json, side: str) -> dict[str, str]:
    """The containers' `requests` or `limits` at their peak, spelt like the one that sets it, or else the first."""
    typed = msgspec.convert({key: spec.get(key, []) for key in ("containers", "initContainers")}, PodSpec)
    sizes = peak(typed, lambda c: {name: quantities.nanos(size) for name, size in getattr(c.resources, side).items()})
    stated = [pair for container in reversed(every(spec)) for pair in container["resources"].get(side, {}).items()]
    like = dict(stated) | {name: text for name, text in stated if quantities.nanos(text) == sizes[name]}
    return {name: quantities.spell(size, like[name]) for name, size in sizes.items()}


def is_pod_level(resource: str) -> bool:
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def is_native(resource: str) -> bool:
    return "/" not in resource or "kubernetes.io/" in resource


def is_extended(resource: str) -> bool:
    return not is_native(resource) and not resource.startswith("requests.")
