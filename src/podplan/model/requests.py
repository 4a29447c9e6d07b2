"""Computes a pod's requests, limits and QoS class from its containers, pod-level resources and overhead."""

from collections.abc import Callable

from podplan.model.pods import Resized
from podplan.model.podspec import Container, PodSpec
from podplan.model.quantities import Amounts, amounts

ASSUMED_REQUESTS: Amounts = {"cpu": 100, "memory": 200 * 2**20}
"""What scoring counts for a container that names no request."""


def _add(total: Amounts, more: Amounts) -> Amounts:
    """Add `more` to `total` in place, and return `total`."""
    for resource, size in more.items():
        total[resource] = total.get(resource, 0) + size
    return total


def aggregate_containers(spec: PodSpec, needs: Callable[[Container], Amounts]) -> Amounts:
    """Return the most that the containers need at once.

    That is the greater of all containers and sidecars together, and any init container with the sidecars before it.
    """
    total: Amounts = {}
    init_phases = []
    for container in spec.init_containers:
        if container.restart_policy == "Always":
            _add(total, needs(container))
        else:
            init_phases.append(_add(total.copy(), needs(container)))
    for container in spec.containers:
        _add(total, needs(container))
    for phase in init_phases:
        for resource, size in phase.items():
            total[resource] = max(total.get(resource, 0), size)
    return total


def requests_of(
    spec: PodSpec, *, pod_level: bool = True, resized: Resized = (), assumed: Amounts | None = None
) -> Amounts:
    """Return a pod's requests, as upstream's `PodRequests` does. `assumed` fills in those that a container omits."""
    actual = dict(resized)

    def needs(container: Container) -> Amounts:
        asked = dict(actual[container.name]) if container.name in actual else amounts(container.resources.requests)
        return assumed | asked if assumed else asked

    total = aggregate_containers(spec, needs)
    if pod_level and spec.resources:
        total |= amounts(spec.resources.requests)
    return _add(total, amounts(spec.overhead)) if spec.overhead else total


def limits_of(spec: PodSpec) -> Amounts:
    """Return a pod's limits, as upstream's `PodLimits` does. Overhead is added only to a resource that has a limit."""
    total = aggregate_containers(spec, lambda container: amounts(container.resources.limits))
    if spec.resources:
        total |= amounts(spec.resources.limits)
    return _add(total, {resource: size for resource, size in amounts(spec.overhead).items() if total.get(resource)})


def qos_class(spec: PodSpec) -> str:
    """Return `Guaranteed`, `Burstable` or `BestEffort`."""
    parts = [container.resources for container in spec.containers + spec.init_containers]
    if spec.resources and (spec.resources.requests or spec.resources.limits):
        parts = [spec.resources]
    pairs = [
        (amounts(part.requests).get(resource, 0), amounts(part.limits).get(resource, 0))
        for part in parts
        for resource in ("cpu", "memory")
    ]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(request == limit > 0 for request, limit in pairs) else "Burstable"
