"""Requirements as sets of label values, which Karpenter intersects to narrow what a node may be."""

from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from podplan.autoscaling.node_pools import PoolRequirement
from podplan.model.instance_types import INSTANCE_TYPE
from podplan.model.names import is_number
from podplan.model.nodes import ARCH, BETA_REGION, BETA_ZONE, HOSTNAME, OS, REGION, ZONE
from podplan.model.selectors import Requirement

EBS_ZONE = "topology.ebs.csi.aws.com/zone"
ALIASES = {
    BETA_ZONE: ZONE,
    BETA_REGION: REGION,
    "beta.kubernetes.io/arch": ARCH,
    "beta.kubernetes.io/os": OS,
    "beta.kubernetes.io/instance-type": INSTANCE_TYPE,
    EBS_ZONE: ZONE,
    "topology.disk.csi.azure.com/zone": ZONE,
}
"""The labels that Karpenter reads as another."""

_VALUES_SHOWN = 5


class Values(NamedTuple):
    """The values that a label may have: those listed or, for a complement, all others within the bounds."""

    listed: frozenset[str] = frozenset()
    complement: bool = False
    at_least: int | None = None
    at_most: int | None = None
    min_values: int = 0

    @property
    def operator(self) -> str:
        if self.complement:
            return "NotIn" if self.listed else "Exists"
        return "In" if self.listed else "DoesNotExist"

    @property
    def is_empty(self) -> bool:
        return not self.complement and not self.listed

    @property
    def allows_absence(self) -> bool:
        return self.operator in ("NotIn", "DoesNotExist")

    def allows(self, value: str | None) -> bool:
        """Return True if a label may have this value. None stands for an absent label."""
        if value is None:
            return self.allows_absence
        return (value in self.listed) != self.complement and self._within_bounds(value)

    def _within_bounds(self, value: str) -> bool:
        if self.at_least is None and self.at_most is None:
            return True
        if not is_number(value):
            return False
        too_small = self.at_least is not None and int(value) < self.at_least
        return not too_small and (self.at_most is None or int(value) <= self.at_most)

    def any_value(self) -> str | None:
        """Return one of the values, or None if the label must be absent."""
        if not self.complement:
            return min(self.listed, default=None)
        start = self.at_least if self.at_least is not None else min(self.at_most or 0, 0)
        return next(value for value in map(str, count(start)) if value not in self.listed)

    def describe(self, key: str) -> str:
        """Return the requirement in the words of Karpenter's Events."""
        text = f"{key} {self.operator}"
        if values := sorted(self.listed):
            if len(values) > _VALUES_SHOWN:
                values[_VALUES_SHOWN:] = [f"and {len(values) - _VALUES_SHOWN} others"]
            text += f" [{' '.join(values)}]"
        if self.at_least is not None:
            text += f" >={self.at_least}"
        if self.at_most is not None:
            text += f" <={self.at_most}"
        return f"{text} minValues {self.min_values}" if self.min_values else text


ANY = Values(complement=True)
Requirements = Mapping[str, Values]
"""By the label's key. A label that is not there may have any value."""


def one_of(*values: str) -> Values:
    return Values(frozenset(values))


@lru_cache(maxsize=4096)
def intersection(one: Values, other: Values) -> Values:
    """Return the values that both allow."""
    min_values = max(one.min_values, other.min_values)
    if not one.complement or not other.complement:
        listed = frozenset(value for value in one.listed | other.listed if one.allows(value) and other.allows(value))
        return Values(listed, min_values=min_values)
    at_least = max((each.at_least for each in (one, other) if each.at_least is not None), default=None)
    at_most = min((each.at_most for each in (one, other) if each.at_most is not None), default=None)
    if at_least is not None and at_most is not None and at_least > at_most:
        return Values(min_values=min_values)
    return Values(one.listed | other.listed, True, at_least, at_most, min_values)


def values_of(requirement: Requirement | PoolRequirement) -> Values:
    """Return the values that one requirement allows."""
    operator, listed = requirement.operator, requirement.values
    if operator in ("In", "NotIn"):
        values = Values(frozenset(listed), complement=operator == "NotIn")
    elif operator == "Exists":
        values = ANY
    elif operator == "DoesNotExist" or len(listed) != 1 or not is_number(listed[0]):
        values = Values()
    else:
        bound = int(listed[0])
        at_least, at_most = {"Gt": bound + 1, "Gte": bound}, {"Lt": bound - 1, "Lte": bound}
        values = ANY._replace(at_least=at_least.get(operator), at_most=at_most.get(operator))
    return values._replace(min_values=requirement.min_values) if isinstance(requirement, PoolRequirement) else values


def requirements_from(listed: Iterable[Requirement | PoolRequirement]) -> dict[str, Values]:
    """Return the intersection of a list of requirements, with each alias read as its label."""
    found: dict[str, Values] = {}
    for requirement in listed:
        key = ALIASES.get(requirement.key, requirement.key)
        found[key] = intersection(found.get(key, ANY), values_of(requirement))
    return found


def merged(one: Requirements, other: Requirements) -> Requirements:
    """Return the intersection of two sets of requirements."""
    if not other:
        return one
    return {**one, **{key: intersection(one.get(key, ANY), values) for key, values in other.items()}}


def incompatibility(node: Requirements, wanted: Requirements, is_well_known: Callable[[str], bool]) -> str | None:
    """Say why a node cannot have the wanted labels, or return None. It can have any well-known label."""
    for key, values in wanted.items():
        own = node.get(key)
        if own is None:
            if not values.allows_absence and not is_well_known(key):
                return f'label "{key}" does not have known values'
        elif intersection(own, values).is_empty and not (own.allows_absence and values.allows_absence):
            return f"key {key}, {values.describe(key)} not in {own.describe(key)}"
    return None


def describe(requirements: Requirements) -> str:
    """Return requirements in the words of Karpenter's Events."""
    return ", ".join(sorted(values.describe(key) for key, values in requirements.items() if key != HOSTNAME))
