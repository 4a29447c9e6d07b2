"""The largest requests with which every replica fits."""

from bisect import bisect_left
from collections.abc import Iterator

from podplan.analysis.fixes.remedy import Cost, Edit, Remedy, ladder
from podplan.analysis.fixes.situation import NEIGHBOURS, PORTS, ROOM, SPREAD, Situation
from podplan.model.documents import Json
from podplan.model.podspec import Container, PodSpec
from podplan.model.quantities import Amounts, amount, spell
from podplan.model.requests import peak
from podplan.model.workloads import DaemonSet
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.facts import allocatable

_MEBIBYTE = 2**20
_IN_BYTES = ("memory", "ephemeral-storage")


def _spelt(resource: str, size: int) -> str:
    return spell(size * 10**6) if resource == "cpu" else spell(size * 10**9, "1Mi" if size >= _MEBIBYTE else "")


def _room(situation: Situation, resource: str) -> Ints:
    """What each node would have free without the workload's own pods, which a rollout replaces."""
    room = allocatable(situation.facts, resource) - situation.table.used(resource)
    for pod in situation.own:
        room[situation.facts.rows[pod.node]] += situation.table.shapes.of(pod).requests.get(resource, 0)
    return room.clip(0)


def _largest_share(room: Ints, pods: int, most_each: int, asked: int) -> int:
    def too_large(size: int) -> bool:
        return int((room // size).clip(max=most_each).sum()) < pods

    return bisect_left(range(1, asked + 1), True, key=too_large)


def _asks(container: Container, resource: str) -> int:
    return amount(resource, container.resources.requests.get(resource, 0))


def _cuts(spec: PodSpec, resource: str, excess: int) -> dict[str, int]:
    """By container, requests that take so much off the pod's. The largest gives way, and any init container above."""
    main = max(spec.containers + spec.sidecars, key=lambda container: _asks(container, resource))
    total = peak(spec, lambda container: {resource: _asks(container, resource)})[resource] - excess
    running = sum(_asks(container, resource) for container in spec.containers + spec.sidecars)
    sidecars = sum(_asks(container, resource) for container in spec.sidecars)
    cuts = {c.name: total - sidecars for c in spec.init_containers if _asks(c, resource) > total - sidecars}
    cuts = {name: size for name, size in cuts.items() if name not in {sidecar.name for sidecar in spec.sidecars}}
    if running > total:
        cuts[main.name] = _asks(main, resource) - (running - total)
    if cuts and min(cuts.values()) <= 0:  # no one container can bear it, so all shrink alike
        everyone = spec.containers + spec.init_containers
        cuts = {c.name: _asks(c, resource) * total // (total + excess) for c in everyone if _asks(c, resource)}
    grain = _MEBIBYTE if resource in _IN_BYTES else 1
    return {name: size - size % grain for name, size in cuts.items()}


def _requesting(cuts: dict[str, dict[str, int]]) -> Edit:
    def edit(spec: Json) -> None:
        for container in (*spec.get("containers", []), *spec.get("initContainers", [])):
            for resource, sizes in cuts.items():
                if size := sizes.get(container.get("name")):
                    # The API wants the limit of any other resource to equal its request.
                    for part in ("requests",) if resource in ("cpu", *_IN_BYTES) else ("requests", "limits"):
                        container.setdefault("resources", {}).setdefault(part, {})[resource] = _spelt(resource, size)

    return edit


def _remedy(situation: Situation, sizes: Amounts, nodes: Mask) -> Iterator[Remedy]:
    spec, asked = situation.pod.spec, situation.requests
    cuts = {name: _cuts(spec, name, asked[name] - size) for name, size in sizes.items() if size < asked[name]}
    if not cuts or not all(by_container and min(by_container.values()) > 0 for by_container in cuts.values()):
        return
    several = len(spec.containers + spec.init_containers) > 1
    said = [
        f"{resource} {_spelt(resource, size)}" + f" for {container}" * several
        for resource, by_container in cuts.items()
        for container, size in by_container.items()
    ]
    deep = any(sizes[name] * 2 < asked[name] or name not in ("cpu", *_IN_BYTES) for name in cuts)
    yield Remedy(
        family="requests",
        summary=f"request {' and '.join(said)}",
        cost=Cost.DEEP_CUT if deep else Cost.REQUEST,
        obstacle=ROOM,
        distance=situation.distance_of(nodes & situation.refused_by(ROOM)),
        pod=_requesting(cuts),
    )


def _rungs(situation: Situation, nodes: Mask) -> Iterator[Remedy]:
    """Packed as tightly as can be; then shared evenly, as a spread would have it; then with half of that."""
    short = [rule.about for rule, mask in situation.rules(ROOM) if rule.about != "pods" and (mask & nodes).any()]
    rooms = {resource: _room(situation, resource)[nodes] for resource in short}
    pods = int(nodes.sum()) if isinstance(situation.workload, DaemonSet) else situation.wanted
    even, tried = -(-pods // int(nodes.sum())), list[Amounts]()
    for most_each, divisor in ((1 if isinstance(situation.workload, DaemonSet) else pods, 1), (even, 1), (even, 2)):
        shares = {name: _largest_share(room, pods, most_each, situation.requests[name]) for name, room in rooms.items()}
        sizes = {name: size // divisor if size < situation.requests[name] else size for name, size in shares.items()}
        if sizes not in tried:
            tried.append(sizes)
            yield from _remedy(situation, sizes, nodes)


def remedies(situation: Situation) -> Iterator[Remedy]:
    pod_level = situation.pod.spec.resources and situation.pod.spec.resources.requests
    if not (situation.editable and situation.pod.spec.containers and situation.refused_by(ROOM).any()) or pod_level:
        return
    if isinstance(situation.workload, DaemonSet):
        nodes = situation.facts.named(situation.daemon_nodes)
    else:
        nodes = situation.clear_but_for(ROOM, SPREAD, NEIGHBOURS, PORTS)
    if nodes.any():
        yield from ladder(_rungs(situation, nodes))
