"""The nodes that a NodePool can launch: one row for each instance type, zone and capacity type that it allows."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from podplan.autoscaling.catalog import AUTO_MODE_PREFIX, AWS_PREFIX
from podplan.autoscaling.karpenter.providers import Provider, is_well_known
from podplan.autoscaling.karpenter.requirements import (
    ALIASES,
    Requirements,
    Values,
    merged,
    one_of,
    requirements_from,
)
from podplan.autoscaling.node_pools import POOL_LABEL, NodePoolSpec
from podplan.model.base import Labels
from podplan.model.instance_types import CAPACITY_TYPE, ON_DEMAND, RESERVED, SPOT, InstanceType
from podplan.model.names import is_number
from podplan.model.nodes import HOSTNAME, ZONE
from podplan.model.quantities import Amounts
from podplan.model.selectors import equal_to
from podplan.scheduler.arrays import LARGEST_AMOUNT, Ints, Mask
from podplan.scheduler.cache.node_arrays import Column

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


def pool_requirements(name: str, spec: NodePoolSpec) -> Requirements:
    """Return what is known of the labels of every new node of a pool."""
    labels = spec.template.metadata.labels | {POOL_LABEL: name, REGISTERED: "true", INITIALIZED: "true"}
    if (node_class := spec.template.spec.node_class_ref) and node_class.group:
        labels[f"{node_class.group}/{node_class.kind.lower()}"] = node_class.name
    found = requirements_from([*spec.template.spec.requirements, *equal_to(labels)])
    return merged(found, {HOSTNAME: one_of("hostname-placeholder")})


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


class NodePool:
    """A NodePool's spec, with its offerings as arrays. A set of offerings is a mask over `rows`."""

    def __init__(
        self, name: str, spec: NodePoolSpec, provider: Provider, rows: Iterable[OfferingRow], *, priced: bool
    ) -> None:
        """Keep those of the rows that the pool allows. If `priced`, they cost their price, and otherwise their size."""
        self.name = name
        self.spec = spec
        self.provider = provider
        self.taints = spec.template.spec.taints
        self.requirements = pool_requirements(name, spec)
        self._min_values = [(key, values.min_values) for key, values in self.requirements.items() if values.min_values]
        self.column = lru_cache(None)(self._column)
        self.matching = lru_cache(1024)(self._matching)
        self.launched_as = lru_cache(256)(self._launched_as)
        self.outside_zones = lru_cache(16)(self._outside_zones)
        self.capacity = lru_cache(None)(self._capacity)
        self.nominal = lru_cache(None)(self._nominal)
        self.allocatable = lru_cache(None)(self._allocatable)
        self.rows = [] if self._contradicts_itself() else [row for row in rows if self._allows(row)]
        self.label_keys = {key for row in self.rows for key in row.labels}
        self.types = Column([row.type.name for row in self.rows])
        self.sizes = {row.type.name: nominal_size(row.type) for row in self.rows}
        """By the type's name."""
        prices = [math.inf if row.price is None else row.price for row in self.rows]
        self.costs = np.array(prices if priced else [size_in_cpus(self.sizes[row.type.name]) for row in self.rows])

    def _contradicts_itself(self) -> bool:
        """Return True if the pool requires a label for which it leaves no value."""
        template = self.spec.template
        required = [one.key for one in template.spec.requirements if one.operator not in ("NotIn", "DoesNotExist")]
        return any(self.requirements[ALIASES.get(key, key)].is_empty for key in (*required, *template.metadata.labels))

    def _allows(self, row: OfferingRow) -> bool:
        for key, values in self.requirements.items():
            value = row.labels.get(key)
            if (value is not None or self.is_provided(key)) and not may_have(key, values, value):
                return False
        return True

    def is_provided(self, key: str) -> bool:
        """Return True for a label that the provider, and not the NodePool, puts on a node."""
        return is_well_known(self.provider, key)

    def is_well_known(self, key: str) -> bool:
        """Return True for a label that a pod may ask for although the pool does not name it."""
        return key in self.label_keys or self.is_provided(key)

    def _column(self, key: str) -> Column[str]:
        return Column([row.labels.get(key) for row in self.rows])

    def _matching(self, key: str, values: Values) -> Mask:
        if not self.is_well_known(key):
            return self.everything()
        return self.column(key).where(lambda value: may_have(key, values, value))

    def _outside_zones(self, zones: frozenset[str]) -> Mask:
        return self.column(ZONE).where(lambda zone: zone not in zones)

    def _launched_as(self, labels: tuple[tuple[str, str], ...]) -> tuple[Requirements, Mask]:
        """Return the requirements and the offering of a node that has been launched with these labels."""
        exactly = {key: one_of(value) for key, value in labels}
        return {**self.requirements, **exactly}, self.meeting(exactly)

    def _capacity(self, resource: str) -> Ints:
        return _array(row.type.capacity.get(resource, 0) for row in self.rows)

    def _nominal(self, resource: str) -> Ints:
        return _array(self.sizes[row.type.name].get(resource, 0) for row in self.rows)

    def _allocatable(self, resource: str) -> Ints:
        return _array(row.type.allocatable.get(resource, 0) for row in self.rows)

    def everything(self) -> Mask:
        return np.ones(len(self.rows), np.bool_)

    def meeting(self, requirements: Requirements) -> Mask:
        """Return a new mask of the offerings whose labels can meet the requirements."""
        mask = self.everything()
        for key, values in requirements.items():
            mask &= self.matching(key, values)
        return mask

    def of_same_types(self, mask: Mask) -> Mask:
        """Return a mask of every offering of the types that have one in this mask."""
        present = np.zeros(self.types.absent_code + 1, np.bool_)
        present[self.types.codes[mask]] = True
        return present[self.types.codes]

    def values(self, key: str, mask: Mask) -> list[str]:
        """Return the values that a label has on these offerings."""
        column = self.column(key)
        return [column.values[code] for code in np.unique(column.codes[mask & column.present])]

    def below_min_values(self, mask: Mask) -> list[str]:
        """Return the labels of which the types of these offerings have fewer values than the pool's `minValues`."""
        return [key for key, least in self._min_values if len(self.values(key, self.of_same_types(mask))) < least]

    def rows_in(self, mask: Mask) -> Sequence[OfferingRow]:
        """Return the rows that are set in a mask."""
        return [self.rows[index] for index in mask.nonzero()[0].tolist()]


def _array(amounts: Iterable[int]) -> Ints:
    return np.array([min(amount, LARGEST_AMOUNT) for amount in amounts], np.int64)
