"""Ranks instance types by what a pool's pods would cost on them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from podplan.analysis.cost.bill import BilledNode, movable_pods
from podplan.analysis.cost.blocked import has_unknown_pods
from podplan.analysis.cost.changes.change import Survey
from podplan.autoscaling.catalog import capacity_type_of
from podplan.autoscaling.karpenter.offerings import size_in_cpus
from podplan.model.instance_types import ARCH, InstanceType

_BURSTABLE = re.compile(r"t[0-9][a-z]*\..*|e2-(micro|small|medium)|Standard_B.*")
"""Their cpus are shared, so they are no stand-in for another type's."""


def _devices(resources: Iterable[str]) -> set[str]:
    return {name for name in resources if name.endswith(("/gpu", "/neuron"))}


def alternatives(
    survey: Survey, nodes: Sequence[BilledNode], types: Iterable[InstanceType]
) -> list[tuple[InstanceType, float, float]]:
    """Return each type that could stand in for these nodes, with its cost and how many full nodes their pods need."""
    plane, example = survey.plane, nodes[0].node
    moving = [plane.scheduler.shape(pod).usage for each in nodes for pod in movable_pods(plane, each.node.name)]
    if not moving or any(has_unknown_pods(plane, each) for each in nodes):
        return []
    requested, overhead = Counter[str](), Counter[str]()
    for usage in moving:
        requested.update(usage)
    for each in nodes:
        for requests in each.requests.values():
            overhead.update(requests)
    overhead.subtract(requested)
    resources = ("cpu", "memory", "pods", *_devices(requested))
    largest = {name: max(usage.get(name, 0) for usage in moving) for name in resources}
    devices = _devices(name for name, size in example.allocatable.items() if size)

    found = []
    for one in types:
        cost = (
            one.price(example.zone, capacity_type_of(example.labels))
            if survey.measure.priced
            else size_in_cpus(one.capacity)
        )
        free = {name: one.allocatable.get(name, 0) - overhead[name] / len(nodes) for name in resources}
        is_alike = one.labels.get(ARCH) == example.labels.get(ARCH, "amd64") and _devices(one.capacity) == devices
        if (
            cost
            and is_alike
            and not _BURSTABLE.fullmatch(one.name)
            and all(free[name] > largest[name] - 1 and free[name] > 0 for name in resources)
        ):
            found.append((one, cost, max(requested[name] / free[name] for name in resources)))
    return found
