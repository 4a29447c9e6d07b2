"""LimitRanger: a namespace's default, least and greatest requests and limits."""

from collections.abc import Iterator, Mapping

from podplan.admission import containers, refusals
from podplan.model.documents import Json
from podplan.model.policies import LimitRange, LimitRangeItem
from podplan.model.quantities import Quantity, canonical, nanos
from podplan.model.view import ClusterView

_NOTE = "kubernetes.io/limit-ranger"
_CONTAINERS = {"containers": "container", "initContainers": "init container"}


def ranges_for(document: Json, view: ClusterView) -> list[LimitRange]:
    return list(view.all(LimitRange, document["metadata"].get("namespace", "default")))


def fill(pod: Json, ranges: list[LimitRange]) -> None:
    for limit_range in ranges:
        items = [item for item in limit_range.spec.limits if item.type == "Container"]
        defaults = {
            "request": {name: size for item in items for name, size in item.default_request.items()},
            "limit": {name: size for item in items for name, size in item.default.items()},
        }
        notes = []
        for field, noun in _CONTAINERS.items():
            for container in pod["spec"].get(field, ()):
                for side, sizes in defaults.items():
                    if missing := sorted(sizes.keys() - container["resources"].get(f"{side}s", ())):
                        filled = {name: canonical(sizes[name]) for name in missing}
                        container["resources"].setdefault(f"{side}s", {}).update(filled)
                        notes.append(f"{', '.join(missing)} {side} for {noun} {container['name']}")
        if notes:
            pod["metadata"].setdefault("annotations", {})[_NOTE] = "LimitRanger plugin set: " + "; ".join(notes)


def check_pod(pod: Json, ranges: list[LimitRange]) -> None:
    spec = pod["spec"]
    for limit_range in ranges:
        complaints: list[str] = []
        for item in limit_range.spec.limits:
            if item.type == "Container":
                for resources in (container["resources"] for container in containers.every(spec)):
                    complaints += _breaches(item, resources.get("requests", {}), resources.get("limits", {}))
            elif item.type == "Pod":
                own = spec.get("resources", {})
                requests, limits = (containers.total(spec, side) | own.get(side, {}) for side in ("requests", "limits"))
                complaints += _breaches(item, requests, limits)
        if complaints:
            raise refusals.forbidden("pods", pod["metadata"]["name"], refusals.listed(complaints), "spec.containers")


def check_claim(claim: Json, view: ClusterView) -> None:
    requests = claim["spec"]["resources"].get("requests", {})
    for limit_range in ranges_for(claim, view):
        items = [item for item in limit_range.spec.limits if item.type == "PersistentVolumeClaim"]
        complaints = [
            complaint
            for item in items
            for word, bounds in (("minimum", item.min), ("maximum", item.max))
            for complaint in _out_of_bounds(word, item.type, bounds, request=requests)
        ]
        if complaints:
            name, why = claim["metadata"]["name"], refusals.listed(complaints)
            raise refusals.forbidden("persistentvolumeclaims", name, why, "spec.resources")


def _breaches(item: LimitRangeItem, requests: Mapping[str, str], limits: Mapping[str, str]) -> Iterator[str]:
    yield from _out_of_bounds("minimum", item.type, item.min, request=requests, limit=limits)
    yield from _out_of_bounds("maximum", item.type, item.max, limit=limits, request=requests)
    for name, most in item.max_limit_request_ratio.items():
        rule = f"{name} max limit to request ratio per {item.type} is {canonical(most)}"
        request, limit = nanos(requests.get(name, 0)), nanos(limits.get(name, 0))
        if not request or not limit:
            side = "limit" if request else "request"
            yield f"{rule}, but no {side} is specified or {side} is 0"
        elif limit / request * 1000 > nanos(most) // 10**6:
            yield f"{rule}, but provided ratio is {limit / request:f}"


def _out_of_bounds(word: str, per: str, bounds: Mapping[str, Quantity], **sides: Mapping[str, str]) -> Iterator[str]:
    """The first of `sides` must name each bounded resource; the other need not."""
    needed = next(iter(sides))
    sign = 1 if word == "maximum" else -1
    for name, bound in bounds.items():
        rule = f"{word} {name} usage per {per} is {canonical(bound)}"
        beyond = [side for side, sizes in sides.items() if sign * (nanos(sizes.get(name, bound)) - nanos(bound)) > 0]
        if name not in sides[needed]:
            yield f"{rule}.  No {needed} is specified"
        elif beyond:
            yield f"{rule}, but {beyond[0]} is {sides[beyond[0]][name]}"
