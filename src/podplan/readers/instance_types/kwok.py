"""Reads an instance type in the format of Karpenter's kwok provider."""

import re
from itertools import product
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct, field

from podplan.model.documents import Json
from podplan.model.instance_types import CAPACITY_TYPE, INSTANCE_TYPE, ON_DEMAND, InstanceType, Offering
from podplan.model.nodes import ARCH, OS, ZONE
from podplan.model.quantities import Quantity, amounts, canonical

_LABEL_PREFIX = "karpenter.kwok.sh/instance-"
_AWS_SIZE = re.compile(r"\w+\.(nano|micro|small|medium|large|\d*xlarge|metal)")
_RESERVED = {"cpu": 100, "memory": 10 * 2**20}
_DEFAULT_PODS = 110


class _Requirement(Struct):
    key: str
    values: Annotated[list[str], Meta(min_length=1)]
    operator: Literal["In"] = "In"


class _Offering(Struct):
    """Its field `available` is not read, since the provider offers everything that is listed."""

    price: Annotated[float, Meta(ge=0, le=1e9)] | None = None
    requirements: list[_Requirement] = []
    # The provider's earlier releases have these two in place of requirements.
    zone: str = ""
    capacity_type: str = field(default=ON_DEMAND, name="capacitytype")

    def expanded(self) -> list[Offering]:
        values = {requirement.key: requirement.values for requirement in self.requirements}
        pairs = product(values.get(ZONE, [self.zone]), values.get(CAPACITY_TYPE, [self.capacity_type]))
        return [Offering(zone, capacity_type, self.price) for zone, capacity_type in pairs]


class _Entry(Struct, rename="camel"):
    name: str
    resources: dict[str, Quantity]
    offerings: list[_Offering]
    architecture: str = "amd64"
    operating_systems: list[str] = []

    def __post_init__(self) -> None:
        for resource, quantity in ({"cpu": 0, "memory": 0} | self.resources).items():
            try:
                size = amounts({resource: quantity})[resource]
            except ValueError:
                raise ValueError(f"its {resource} is not a quantity, such as 4 or 16Gi") from None
            if size < 0 or (resource in _RESERVED and size <= _RESERVED[resource]):
                raise ValueError(f"its {resource} is missing or too small; write it as 4 for cpu, or 16Gi for memory")


def instance_type(
    name: str, resources: dict[str, Quantity], architecture: str, offerings: tuple[Offering, ...], os: str = "linux"
) -> InstanceType:
    """Return an instance type with the labels and the overhead that the kwok provider gives it."""
    cpu, size = canonical(resources["cpu"]), _AWS_SIZE.fullmatch(name)
    family, *rest = re.split("[.-]", name)
    labels = {
        INSTANCE_TYPE: name,
        ARCH: architecture,
        OS: os,
        f"{_LABEL_PREFIX}family": family if rest else name[:1],
        f"{_LABEL_PREFIX}size": size[1] if size else cpu,
        f"{_LABEL_PREFIX}cpu": cpu,
        f"{_LABEL_PREFIX}memory": canonical(resources["memory"]),
    }
    capacity = {"pods": _DEFAULT_PODS} | amounts(resources)
    allocatable = {resource: amount - _RESERVED.get(resource, 0) for resource, amount in capacity.items()}
    return InstanceType(name, labels, capacity, allocatable, offerings)


def parse(document: Json) -> InstanceType:
    """Convert one entry of the provider's list. Raises msgspec.ValidationError."""
    if isinstance(document.get("offerings"), list):
        document = document | {"offerings": list(map(_with_lower_case_keys, document["offerings"]))}
    entry = msgspec.convert(document, _Entry, strict=False)
    offerings = tuple(offering for listed in entry.offerings for offering in listed.expanded())
    systems = entry.operating_systems or ["linux"]
    os = "linux" if "linux" in systems else systems[0]
    return instance_type(entry.name, entry.resources, entry.architecture, offerings, os)


def _with_lower_case_keys(value: object) -> object:
    """Go reads a key in any case, and the provider's own files have both `Price` and `price`."""
    return {str(key).lower(): item for key, item in value.items()} if isinstance(value, dict) else value
