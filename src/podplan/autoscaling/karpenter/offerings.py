"""Offerings: an instance type in one zone and capacity type, with its labels and its size."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from podplan.autoscaling.catalog import AUTO_MODE_PREFIX, AWS_PREFIX
from podplan.autoscaling.karpenter.providers import Provider
from podplan.autoscaling.karpenter.requirements import (
    Values,
)
from podplan.model.base import Labels
from podplan.model.instance_types import CAPACITY_TYPE, ON_DEMAND, RESERVED, SPOT, InstanceType
from podplan.model.names import is_number
from podplan.model.nodes import ZONE
from podplan.model.quantities import Amounts

REGISTERED, INITIALIZED = "karpenter.sh/registered", "karpenter.sh/initialized"
CAPACITY_TYPES = (RESERVED, SPOT, ON_DEMAND)
"""In the order in which a provider prefers them."""

_GIB_LIKE_A_CPU, _CPUS_LIKE_A_DEVICE = 8, 16
_ABSENT_UNLESS_STATED = ("-gpu-", "-accelerator-", "-local-nvme", "/windows-build")


class OfferingRow(NamedTuple):
    """An instance type in one zone and capacity type, with the labels that a node of it would have."""

    type: InstanceType
    labels: Labels
    price: float | None

    @property
    def zone(self) -> str:
        return self.labels.get(ZONE, "")

    @property
    def capacity_type(self) -> str:
        return self.labels.get(CAPACITY_TYPE, ON_DEMAND)


def size_in_cpus(capacity: Amounts) -> float:
    """Return one number for a node's size. It stands in for the price where there is none."""
    devices = sum(count for resource, count in capacity.items() if resource.endswith("/gpu"))
    gib = capacity.get("memory", 0) / 2**30
    return capacity.get("cpu", 0) / 1000 + gib / _GIB_LIKE_A_CPU + devices * _CPUS_LIKE_A_DEVICE


def nominal_size(one: InstanceType) -> Amounts:
    """Return a type's capacity with its advertised cpus and memory, if known. What nodes report varies a little."""
    size = one.capacity.copy()
    for resource, unit in (("cpu", 1000), ("memory", 2**20)):
        advertised = one.labels.get(AWS_PREFIX + resource, "")
        if is_number(advertised):
            size[resource] = int(advertised) * unit
    return size


def may_have(key: str, values: Values, value: str | None) -> bool:
    """Return True if a type with this value of a label can meet a requirement.

    A type that does not state a label, such as its bandwidth, may have any value. It has no devices unless it says so.
    """
    if value is None and not any(part in key for part in _ABSENT_UNLESS_STATED):
        return True
    return values.allows(value)


def rows_of(provider: Provider, types: Iterable[InstanceType], zones: dict[str, Labels]) -> Iterator[OfferingRow]:
    """Yield the offerings of these types. `zones` has the labels of each zone, for types that are offered in all."""
    for one in types:
        labels = one.labels
        if provider is Provider.AUTO_MODE:
            labels = {key.replace(AWS_PREFIX, AUTO_MODE_PREFIX): value for key, value in labels.items()}
            labels["eks.amazonaws.com/compute-type"] = "auto"
        for offering in one.offerings:
            for zone in [offering.zone] if offering.zone else zones:
                of_zone = zones.get(zone, {ZONE: zone})
                yield OfferingRow(one, labels | of_zone | {CAPACITY_TYPE: offering.capacity_type}, offering.price)
