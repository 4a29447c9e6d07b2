"""Finds the instance types that could hold a pool's pods, and what the pods would cost on each."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from podplan.analysis.cost.bill import BilledNode, movable_pods
from podplan.analysis.cost.blocked import has_unknown_pods
from podplan.analysis.cost.changes.change import RestingCluster
from podplan.autoscaling.catalog import capacity_type_of
from podplan.autoscaling.karpenter.offerings import size_in_cpus
from podplan.model.instance_types import InstanceType
from podplan.model.nodes import ARCH

_BURSTABLE = re.compile(r"t[0-9][a-z]*\..*|e2-(micro|small|medium)|Standard_B.*")
"""Their cpus are shared, so they are no stand-in for another type's."""


class Alternative(NamedTuple):
    """An instance type that could hold some nodes' pods."""

    type: InstanceType
    cost: float
    """Of one node."""
    nodes: float
    """How many full nodes the pods would need."""


def _devices(resources: Iterable[str]) -> set[str]:
    return {name for name in resources if name.endswith(("/gpu", "/neuron"))}


def alternatives(
    cluster: RestingCluster, nodes: Sequence[BilledNode], types: Iterable[InstanceType]
) -> list[Alternative]:
    """Return each type that could stand in for these nodes."""
    plane, example = cluster.plane, nodes[0].node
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
        is_alike = one.labels.get(ARCH) == example.labels.get(ARCH, "amd64") and _devices(one.capacity) == devices
        if not is_alike or _BURSTABLE.fullmatch(one.name):
            continue
        if cluster.measure.priced:
            cost = one.price(example.zone, capacity_type_of(example.labels))
        else:
            cost = size_in_cpus(one.capacity)
        free = {name: one.allocatable.get(name, 0) - overhead[name] / len(nodes) for name in resources}
        if cost and all(free[name] >= max(largest[name], 1) for name in resources):
            found.append(Alternative(one, cost, max(requested[name] / free[name] for name in resources)))
    return found
