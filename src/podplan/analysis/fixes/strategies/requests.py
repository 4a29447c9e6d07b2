"""Proposes the largest resource requests with which every replica fits."""

import math
from bisect import bisect_left
from collections.abc import Iterator

from podplan.analysis.fixes.blockers import POD_AFFINITY, PORTS, RESOURCES, SPREAD, Blockers
from podplan.analysis.fixes.candidate import Cost, Edit, FixCandidate, escalation
from podplan.model.documents import Json
from podplan.model.podspec import Container, PodSpec
from podplan.model.policies import HorizontalPodAutoscaler
from podplan.model.quantities import Amounts, amount, format_nanos
from podplan.model.requests import aggregate_containers, qos_class
from podplan.model.workloads import DaemonSet
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.node_arrays import allocatable
from podplan.scheduler.filters import ResourceFilter

_MEBIBYTE = 2**20
_IN_BYTES = ("memory", "ephemeral-storage")


def _quantity(resource: str, size: int) -> str:
    """Format millicores, bytes or a count as a Kubernetes quantity."""
    if resource == "cpu":
        return format_nanos(size * 10**6)
    return format_nanos(size * 10**9, "1Mi" if size >= _MEBIBYTE else "")


def _free_without_own_pods(blockers: Blockers, resource: str) -> Ints:
    """Return what each node would have free without the workload's own pods, which a rollout replaces."""
    room = allocatable(blockers.nodes, resource) - blockers.scheduler.scope.used(resource)
    for pod in blockers.placed_pods:
        room[blockers.nodes.rows[pod.node]] += blockers.scheduler.shape(pod).requests.get(resource, 0)
    return room.clip(0)


def _largest_request(room: Ints, pods: int, most_each: int, asked: int) -> int:
    """Return the largest request, up to `asked`, with which so many pods fit with at most `most_each` on a node."""

    def too_large(size: int) -> bool:
        return int((room // size).clip(max=most_each).sum()) < pods

    return bisect_left(range(1, asked + 1), True, key=too_large)


def _request_of(container: Container, resource: str) -> int:
    return amount(resource, container.resources.requests.get(resource, 0))


def _lowered_requests(spec: PodSpec, resource: str, excess: int) -> dict[str, int]:
    """Return new requests, by container, that lower the pod's total by `excess`.

    The largest container gives way, and so does any init container that would then exceed the total.
    """
    main = max(spec.containers + spec.sidecars, key=lambda container: _request_of(container, resource))
    total = aggregate_containers(spec, lambda one: {resource: _request_of(one, resource)})[resource] - excess
    running = sum(_request_of(container, resource) for container in spec.containers + spec.sidecars)
    sidecars = sum(_request_of(container, resource) for container in spec.sidecars)
    cuts = {c.name: total - sidecars for c in spec.init_containers if _request_of(c, resource) > total - sidecars}
    cuts = {name: size for name, size in cuts.items() if name not in {sidecar.name for sidecar in spec.sidecars}}
    if running > total:
        cuts[main.name] = _request_of(main, resource) - (running - total)
    if cuts and min(cuts.values()) <= 0:  # no one container can bear it, so all shrink alike
        sizes = {c.name: _request_of(c, resource) for c in spec.containers + spec.init_containers}
        cuts = {name: size * total // (total + excess) for name, size in sizes.items() if size}
    grain = _MEBIBYTE if resource in _IN_BYTES else 1
    return {name: size - size % grain for name, size in cuts.items()}


def _set_requests(cuts: dict[str, dict[str, int]]) -> Edit:
    def edit(spec: Json) -> None:
        for container in (*spec.get("containers", []), *spec.get("initContainers", [])):
            for resource, sizes in cuts.items():
                if size := sizes.get(container.get("name")):
                    # The API wants the limit of any other resource to equal its request.
                    for part in ("requests",) if resource in ("cpu", *_IN_BYTES) else ("requests", "limits"):
                        container.setdefault("resources", {}).setdefault(part, {})[resource] = _quantity(resource, size)

    return edit


def _consequences(blockers: Blockers, resources: set[str]) -> Iterator[str]:
    """Say what else depends on the requests for these resources."""
    for resource in sorted(resources - {"cpu", *_IN_BYTES}):
        yield f"lowers its {resource} limit too"
    if resources.isdisjoint({"cpu", "memory"}):
        return
    if qos_class(blockers.pod.spec) == "Guaranteed":
        yield "lowers its QoS class from Guaranteed to Burstable"
    for scaler in blockers.plane.all(HorizontalPodAutoscaler, blockers.pod.namespace):
        if scaler.spec.scale_target_ref.name == blockers.workload.name:
            yield f"raises its utilization, so the HorizontalPodAutoscaler {scaler.name} may add replicas"


def _candidate(blockers: Blockers, sizes: Amounts, nodes: Mask) -> Iterator[FixCandidate]:
    spec, asked = blockers.pod.spec, blockers.requests
    excesses = {name: asked[name] - size for name, size in sizes.items() if size < asked[name]}
    cuts = {name: _lowered_requests(spec, name, excess) for name, excess in excesses.items()}
    if not cuts or not all(by_container and min(by_container.values()) > 0 for by_container in cuts.values()):
        return
    parts = []
    for resource, by_container in cuts.items():
        for container, size in by_container.items():
            which = f" for {container}" if len(spec.containers + spec.init_containers) > 1 else ""
            parts.append(f"{resource} {_quantity(resource, size)}{which}")
    deep = any(sizes[name] * 2 < asked[name] or name not in ("cpu", *_IN_BYTES) for name in cuts)
    yield FixCandidate(
        group="requests",
        summary=f"request {' and '.join(parts)}",
        cost=Cost.MUCH_LOWER_REQUEST if deep else Cost.REQUEST,
        obstacle=RESOURCES,
        distance=blockers.distance_of(nodes & blockers.rejected_by(RESOURCES)),
        edit_pod=_set_requests(cuts),
        caveats=tuple(_consequences(blockers, set(cuts))),
    )


def _ever_smaller(blockers: Blockers, nodes: Mask) -> Iterator[FixCandidate]:
    """Yield requests that fit if the pods are packed tightly; then if they are spread evenly; then half of that."""
    fits, asked = blockers.filters(ResourceFilter), blockers.requests
    short = [fit.resource for fit, mask in fits.items() if fit.resource != "pods" and (mask & nodes).any()]
    rooms = {resource: _free_without_own_pods(blockers, resource)[nodes] for resource in short}
    pods = packed = blockers.wanted
    if isinstance(blockers.workload, DaemonSet):
        pods, packed = int(nodes.sum()), 1
    even = math.ceil(pods / nodes.sum())
    tried: list[Amounts] = []
    for most_each, divisor in ((packed, 1), (even, 1), (even, 2)):
        shares = {name: _largest_request(room, pods, most_each, asked[name]) for name, room in rooms.items()}
        sizes = {name: size // divisor if size < asked[name] else size for name, size in shares.items()}
        if sizes not in tried:
            tried.append(sizes)
            yield from _candidate(blockers, sizes, nodes)


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    pod_level = blockers.pod.spec.resources and blockers.pod.spec.resources.requests
    if not (blockers.editable and blockers.pod.spec.containers and blockers.rejected_by(RESOURCES).any()) or pod_level:
        return
    if isinstance(blockers.workload, DaemonSet):
        nodes = blockers.nodes.named(blockers.daemon_set_nodes)
    else:
        nodes = blockers.rejected_only_by(RESOURCES, SPREAD, POD_AFFINITY, PORTS)
    if nodes.any():
        yield from escalation(_ever_smaller(blockers, nodes))
