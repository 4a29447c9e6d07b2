"""Reads the files of `--instance-types`: the kwok provider's JSON, EC2's descriptions, and price lists in CSV."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.model.instance_types import InstanceType
from podplan.model.limits import MAX_MANIFEST_BYTES
from podplan.model.names import label_value
from podplan.model.warnings import Warnings
from podplan.readers.dumps import field_error
from podplan.readers.instance_types import ec2, kwok, price_list
from podplan.readers.objects import top_level_values
from podplan.readers.quoting import quoted
from podplan.readers.source_map import Location
from podplan.readers.sources import InputFile, Source, open_sources

_JSON_OR_YAML = re.compile(rb"(\s*#.*\n)*\s*([{\[]|---|- |(InstanceTypes|NextToken|apiVersion|kind):)")
_FORMATS = "give the kwok provider's JSON, the output of `aws ec2 describe-instance-types`, or a CSV"


def read_instance_types(sources: Iterable[Source], warnings: Warnings) -> tuple[InstanceType, ...]:
    """Return the instance types of the files. Raises InputError.

    A type that is in several files has the size that the first gives, and the prices of the last that has any.
    """
    types: dict[str, InstanceType] = {}
    for file in open_sources(sources, MAX_MANIFEST_BYTES, warnings):
        for name, found in _types_of(file, warnings).items():
            known = types.setdefault(name, found)
            if any(offering.price is not None for offering in found.offerings):
                types[name] = replace(known, offerings=found.offerings)
    return tuple(types.values())


def _types_of(file: InputFile, warnings: Warnings) -> dict[str, InstanceType]:
    read = _read_documents if _JSON_OR_YAML.match(file.data) else price_list.read
    types: dict[str, InstanceType] = {}
    for found, location in read(file, warnings):
        if not found.name or label_value(found.name):
            cause = f"{quoted(found.name)} is not the name of an instance type, such as m5.large"
            raise InputError(cause, _origin(location))
        earlier = types.setdefault(found.name, found)
        if (earlier.capacity, earlier.offerings) != (found.capacity, found.offerings):
            raise InputError(f"{found.name} is listed twice, with different sizes or prices", _origin(location))
    if not types:
        raise InputError(f"this lists no instance type; {_FORMATS}", Origin(file.name))
    return types


def _origin(place: Location | Origin) -> Origin:
    return place.origin if isinstance(place, Location) else place


def _read_documents(file: InputFile, warnings: Warnings) -> Iterator[tuple[InstanceType, Location]]:
    for value, location in top_level_values(file, warnings):
        if isinstance(value, dict) and "InstanceTypes" in value:
            if value.get("NextToken"):
                warnings.add("a list of instance types has a NextToken, so it may lack later pages", file.name)
            value, location = value["InstanceTypes"], location.child("InstanceTypes")
        if isinstance(value, list):
            entries = [(entry, location.child(index)) for index, entry in enumerate(value)]
        else:
            entries = [] if value is None else [(value, location)]
        for entry, place in entries:
            if found := _parse_entry(entry, place):
                yield found, place


def _parse_entry(entry: Any, location: Location) -> InstanceType | None:
    if not isinstance(entry, dict) or entry.keys().isdisjoint(("InstanceType", "name", "offerings")):
        raise InputError(f"this is not an instance type; {_FORMATS}", location.origin)
    try:
        return ec2.parse(entry) if "InstanceType" in entry else kwok.parse(entry)
    except msgspec.ValidationError as error:
        name = str(entry.get("InstanceType") or entry.get("name") or "an instance type")
        raise field_error(str(error), name, location) from None
