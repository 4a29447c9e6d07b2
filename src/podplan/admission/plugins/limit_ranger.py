"""The LimitRanger plugin: applies a namespace's default, minimum and maximum requests and limits."""

import operator
from collections.abc import Iterator, Mapping

from podplan.admission import containers, refusals
from podplan.model.documents import Json
from podplan.model.policies import LimitRange, LimitRangeItem
from podplan.model.quantities import Quantity, canonical, nanos
from podplan.model.view import ClusterView

_ANNOTATION = "kubernetes.io/limit-ranger"
_CONTAINER_NOUNS = {"containers": "container", "initContainers": "init container"}


def ranges_for(document: Json, view: ClusterView) -> list[LimitRange]:
    """Return the LimitRanges of the document's namespace."""
    return list(view.all(LimitRange, document["metadata"].get("namespace", "default")))


def set_defaults(pod: Json, ranges: list[LimitRange]) -> None:
    """Give containers the default requests and limits that they lack, and record that in an annotation."""
    for limit_range in ranges:
        items = [item for item in limit_range.spec.limits if item.type == "Container"]
        defaults = {
            "request": {name: size for item in items for name, size in item.default_request.items()},
            "limit": {name: size for item in items for name, size in item.default.items()},
        }
        notes = []
        for field, noun in _CONTAINER_NOUNS.items():
            for container in pod["spec"].get(field, ()):
                for side, sizes in defaults.items():
                    if missing := sorted(sizes.keys() - container["resources"].get(f"{side}s", ())):
                        filled = {name: canonical(sizes[name]) for name in missing}
                        container["resources"].setdefault(f"{side}s", {}).update(filled)
                        notes.append(f"{', '.join(missing)} {side} for {noun} {container['name']}")
        if notes:
            pod["metadata"].setdefault("annotations", {})[_ANNOTATION] = "LimitRanger plugin set: " + "; ".join(notes)


def check_pod(pod: Json, ranges: list[LimitRange]) -> None:
    """Raise ApiError if the pod or one of its containers violates a LimitRange."""
    spec = pod["spec"]
    for limit_range in ranges:
        violations: list[str] = []
        for item in limit_range.spec.limits:
            if item.type == "Container":
                for container in containers.all_containers(spec):
                    resources = container["resources"]
                    violations += _violations(item, resources.get("requests", {}), resources.get("limits", {}))
            elif item.type == "Pod":
                pod_level = spec.get("resources", {})
                requests = containers.total(spec, "requests") | pod_level.get("requests", {})
                limits = containers.total(spec, "limits") | pod_level.get("limits", {})
                violations += _violations(item, requests, limits)
        if violations:
            raise refusals.forbidden("pods", pod["metadata"]["name"], refusals.listed(violations), "spec.containers")


def check_claim(claim: Json, view: ClusterView) -> None:
    """Raise ApiError if the claim's storage request violates a LimitRange."""
    requests = claim["spec"]["resources"].get("requests", {})
    for limit_range in ranges_for(claim, view):
        violations: list[str] = []
        for item in limit_range.spec.limits:
            if item.type == "PersistentVolumeClaim":
                violations += _out_of_bounds("minimum", item.type, item.min, request=requests)
                violations += _out_of_bounds("maximum", item.type, item.max, request=requests)
        if violations:
            name, why = claim["metadata"]["name"], refusals.listed(violations)
            raise refusals.forbidden("persistentvolumeclaims", name, why, "spec.resources")


def _violations(item: LimitRangeItem, requests: Mapping[str, str], limits: Mapping[str, str]) -> Iterator[str]:
    """Yield a message for each constraint of the item that these requests and limits violate."""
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


def _out_of_bounds(
    bound_name: str, item_type: str, bounds: Mapping[str, Quantity], **sides: Mapping[str, str]
) -> Iterator[str]:
    """Yield a message for each resource that is beyond its "minimum" or "maximum".

    `sides` holds the `request` and `limit` quantities. The first given must name every bounded resource.
    """
    required_side = next(iter(sides))
    is_beyond = operator.gt if bound_name == "maximum" else operator.lt
    for name, bound in bounds.items():
        rule = f"{bound_name} {name} usage per {item_type} is {canonical(bound)}"
        beyond = [side for side, sizes in sides.items() if is_beyond(nanos(sizes.get(name, bound)), nanos(bound))]
        if name not in sides[required_side]:
            yield f"{rule}.  No {required_side} is specified"
        elif beyond:
            yield f"{rule}, but {beyond[0]} is {sides[beyond[0]][name]}"
