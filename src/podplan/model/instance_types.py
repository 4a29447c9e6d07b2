"""Instance types: the machines that a cloud offers, with their sizes and prices."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct

from podplan.model.base import Labels
from podplan.model.quantities import Amounts

INSTANCE_TYPE = "node.kubernetes.io/instance-type"
CAPACITY_TYPE = "karpenter.sh/capacity-type"
ON_DEMAND, SPOT, RESERVED = "on-demand", "spot", "reserved"
HOURS_IN_A_MONTH = 730


class Offering(NamedTuple):
    """One way to buy an instance type."""

    zone: str = ""
    """Empty if the type is offered in every zone."""
    capacity_type: str = ON_DEMAND
    price: float | None = None
    """By the hour. None if it is not known."""


class InstanceType(Struct, frozen=True, eq=False):
    """A size of machine."""

    name: str
    labels: Labels
    """The labels that every node of this type has: its name, architecture and operating system, and the provider's."""
    capacity: Amounts
    allocatable: Amounts
    offerings: tuple[Offering, ...]
    """Only those that are available."""

    def price(self, zone: str, capacity_type: str) -> float | None:
        """Return the hourly price in a zone, or None if it is not known."""
        for offering in self.offerings:
            if offering.capacity_type == capacity_type and offering.zone in ("", zone):
                return offering.price
        return None


Catalog = Mapping[str, InstanceType]
"""Instance types by name."""
