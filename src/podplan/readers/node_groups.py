"""Reads podplan's own kind NodeGroup, which describes many identical nodes in a few lines."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import cycle
from typing import Any

from msgspec import Struct, to_builtins

from podplan.model import names as syntax
from podplan.model.documents import Json
from podplan.model.errors import InputError, LimitError
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import ARCH, HOSTNAME, OS, ZONE
from podplan.model.quantities import nanos
from podplan.model.taints import EFFECTS, Taint
from podplan.model.warnings import Warnings
from podplan.readers.quoting import did_you_mean, printable, quoted
from podplan.readers.source_map import Location
from podplan.readers.units import unit_warning

API_VERSION, KIND = "podplan.dev/v1", "NodeGroup"
GROUP_LABEL = "podplan.dev/node-group"
NODES_LISTED = "podplan.dev/nodes-listed"
"""An annotation that says that the dump lists the group's nodes, so the group creates none."""

_SPEC_FIELDS = (
    "count",
    "names",
    "min",
    "max",
    "price",
    "zones",
    "cpu",
    "memory",
    "pods",
    "resources",
    "labels",
    "taints",
)
_MAX_PRICE = 10**9
_ALPHANUMERIC_ENDS = "with a letter or digit at each end"
_SYNTAX: dict[str, tuple[syntax.NameRule, str]] = {
    # A node's name is also the value of its hostname label.
    "name": (
        lambda text: syntax.subdomain(text) + syntax.label_value(text),
        f"at most 63 lower-case letters, digits, - and ., {_ALPHANUMERIC_ENDS}",
    ),
    "key": (
        syntax.qualified_name,
        f"an optional prefix such as example.com/, then at most 63 letters, digits, -, _ and ., {_ALPHANUMERIC_ENDS}",
    ),
    "value": (syntax.label_value, f"at most 63 letters, digits, -, _ and ., {_ALPHANUMERIC_ENDS}"),
}


class NodeGroup(Struct, frozen=True, kw_only=True):
    """A NodeGroup that has been validated."""

    name: str
    names: tuple[str, ...]
    """The names of the nodes that the group starts with."""
    zones: tuple[str, ...]
    allocatable: dict[str, str]
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    max: int | None
    """The most nodes that an autoscaler may give it, if it has one."""
    min: int | None = None
    """The fewest nodes that an autoscaler may leave it. None stands for its starting size."""
    price: float | None = None
    """What one node costs by the hour."""


def is_node_group(api_version: str, kind: str) -> bool:
    """Return True if this type is meant as podplan's NodeGroup, even if misspelt. Other API groups have one too."""
    if api_version.startswith("podplan"):
        return kind not in ("Inventory", "WorkloadAdapter")
    return kind == KIND and "." not in api_version


def node_document(group: NodeGroup, name: str, zone: str = "") -> Json:
    """Return the Node object for one node of the group."""
    labels = {HOSTNAME: name, OS: "linux", ARCH: "amd64"}
    if zone:
        labels[ZONE] = zone
    labels[GROUP_LABEL] = group.name
    taints = to_builtins(list(group.taints))
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels | group.labels},
        "spec": {"taints": taints} if taints else {},
        "status": {"capacity": dict(group.allocatable), "allocatable": dict(group.allocatable)},
    }


class NodeGroupExpander:
    """Turns the node groups of one input into nodes, and checks that names are unique and the nodes not too many."""

    def __init__(self, warnings: Warnings) -> None:
        self._warnings = warnings
        self._group_of: dict[str, str] = {}

    def nodes_of(self, document: Json, location: Location) -> Iterator[Json]:
        """Return the Node objects that a NodeGroup starts with, in its zones by turns. Raises InputError."""
        group = parse(document, location)
        annotations = document["metadata"].get("annotations")
        if isinstance(annotations, dict) and NODES_LISTED in annotations:
            return iter(())
        for resource, quantity in group.allocatable.items():
            whole_cores = resource == "cpu" and quantity.isdigit()  # large machines have hundreds
            if not whole_cores and (warning := unit_warning(resource, quantity)):
                self._warnings.add(warning, f"{KIND} {group.name} at {location.locate(f'spec.{resource}')}")
        for name in group.names:
            if name in self._group_of:
                cause = f"{KIND} {group.name}: node {name} is already in {KIND} {self._group_of[name]}"
                raise InputError(cause, location.locate("spec.names"))
            self._group_of[name] = group.name
        if len(self._group_of) > MAX_GROUP_NODES:
            cause = f"the node groups have more than {MAX_GROUP_NODES:,} nodes together, the most that podplan allows"
            raise LimitError(cause, location.locate("spec.count"))
        zones = cycle(group.zones or [""])
        return (node_document(group, name, next(zones)) for name in group.names)


class _FieldError(Exception):
    """A bad field. `parse` adds the file and line."""

    def __init__(self, field: str, cause: str) -> None:
        self.field, self.cause = field, cause


def parse(document: Json, location: Location | None = None) -> NodeGroup:
    """Validate a NodeGroup document. Raises InputError, with the field's line if `location` is given."""
    try:
        return _parse_group(document)
    except _FieldError as error:
        origin = location.locate(error.field) if location else None
        raise InputError(f"{KIND}: {printable(error.field)}: {error.cause}", origin) from None


def _parse_group(document: Json) -> NodeGroup:
    _one_of(document.get("apiVersion"), "apiVersion", [API_VERSION])
    _one_of(document.get("kind"), "kind", [KIND])
    _known_fields(document, "", ("apiVersion", "kind", "metadata", "spec"), required=("metadata", "spec"))
    metadata = _known_fields(document["metadata"], "metadata", ("name", "annotations", "labels"), required=("name",))
    if metadata.get("labels"):
        raise _FieldError("metadata.labels", "the nodes' labels go in spec.labels")
    name = _valid_string(metadata["name"], "metadata.name", "name")
    spec = _known_fields(document["spec"], "spec", _SPEC_FIELDS, required=("cpu", "memory"))
    names = _names(name, spec)
    max_size = _count(spec["max"], "spec.max") if "max" in spec else None
    if max_size is not None and max_size < len(names):
        raise _FieldError("spec.max", f"it is less than the {len(names)} nodes that the group starts with")
    if not names and not max_size:
        raise _FieldError("spec.count", "a group that starts empty needs a max above 0")
    min_size = _count(spec["min"], "spec.min") if "min" in spec else None
    if min_size is not None and max_size is None:
        raise _FieldError("spec.min", "only a group that has a max is autoscaled")
    if min_size is not None and max_size is not None and min_size > max_size:
        raise _FieldError("spec.min", f"it is more than the max of {max_size}")
    zones = _list_of(spec, "zones", lambda zone, field: _valid_string(zone, field, "value", allow_empty=False))
    return NodeGroup(
        name=name,
        names=names,
        zones=zones,
        allocatable=_allocatable(spec),
        labels=_labels(spec, zones),
        taints=_taints(spec),
        max=max_size,
        min=min_size,
        price=_price(spec["price"]) if "price" in spec else None,
    )


def _names(group: str, spec: Json) -> tuple[str, ...]:
    if ("count" in spec) == ("names" in spec):
        raise _FieldError("spec", "give either count or names")
    if "names" in spec:
        return _list_of(spec, "names", lambda name, field: _valid_string(name, field, "name"))
    count = _count(spec["count"], "spec.count")
    _valid_string(f"{group}-{count}", "metadata.name", "name")
    return tuple(f"{group}-{number}" for number in range(1, count + 1))


def _allocatable(spec: Json) -> dict[str, str]:
    allocatable = {name: _quantity(spec.get(name, 110), f"spec.{name}", name) for name in ("cpu", "memory", "pods")}
    for name, quantity in _map(spec.get("resources", {}), "spec.resources").items():
        field = f"spec.resources[{name}]"
        if name in allocatable:
            raise _FieldError(field, f"this goes in spec.{name}")
        if "/" not in _valid_string(name, field, "key") and not name.startswith("hugepages-"):
            _one_of(name, field, ["ephemeral-storage", "hugepages-2Mi", "hugepages-1Gi", "nvidia.com/gpu"])
        allocatable[name] = _quantity(quantity, field, name)
    return allocatable


def _labels(spec: Json, zones: tuple[str, ...]) -> dict[str, str]:
    labels = {}
    for key, value in _map(spec.get("labels", {}), "spec.labels").items():
        field = f"spec.labels[{key}]"
        if key in (HOSTNAME, GROUP_LABEL) or (key == ZONE and zones):
            raise _FieldError(field, f"this label comes from {'spec.zones' if key == ZONE else 'the names'}")
        labels[_valid_string(key, field, "key")] = _valid_string("" if value is None else value, field, "value")
    return labels


def _taints(spec: Json) -> tuple[Taint, ...]:
    taints, seen = _list_of(spec, "taints", _taint), set()
    for index, taint in enumerate(taints):
        if (taint.key, taint.effect) in seen:
            raise _FieldError(f"spec.taints[{index}]", "an earlier taint has the same key and effect")
        seen.add((taint.key, taint.effect))
    return taints


def _taint(value: Any, field: str) -> Taint:
    """Parse a taint that is written as in a Node, or as `key=value:Effect`."""
    if isinstance(value, str):
        if not (parts := re.fullmatch("([^=:]*)(?:=([^:]*))?:([^:]*)", value)):
            raise _FieldError(field, f"{quoted(value)} is not key=value:Effect or key:Effect")
        value = dict(zip(("key", "value", "effect"), parts.groups(""), strict=True))
    taint = _known_fields(value, field, ("key", "value", "effect"), required=("key", "effect"))
    return Taint(
        key=_valid_string(taint["key"], f"{field}.key", "key"),
        value=_valid_string(taint.get("value", ""), f"{field}.value", "value"),
        effect=_one_of(taint["effect"], f"{field}.effect", EFFECTS),
    )


def _map(value: Any, field: str) -> Json:
    if not isinstance(value, dict):
        raise _FieldError(field, "it must be a map")
    return value


def _known_fields(value: Any, field: str, known: Collection[str], required: Collection[str]) -> Json:
    """Return a map's fields that are not null, after checking that all are known and the required ones are there."""
    prefix = f"{field}." if field else ""
    for key in _map(value, field):
        if key not in known:
            raise _FieldError(prefix + key, f"unknown field; {did_you_mean(key, known)}")
    for key in required:
        if value.get(key) is None:
            raise _FieldError(prefix + key, "it is required")
    return {key: item for key, item in value.items() if item is not None}


def _list_of(spec: Json, name: str, read: Callable[[Any, str], Any]) -> tuple[Any, ...]:
    """Return the items of a list in the spec, each parsed by `read`, which also gets the item's path."""
    values = spec.get(name, [])
    if not isinstance(values, list):
        raise _FieldError(f"spec.{name}", "it must be a list")
    return tuple(read(value, f"spec.{name}[{index}]") for index, value in enumerate(values))


def _one_of(value: Any, field: str, known: Collection[str]) -> str:
    if not isinstance(value, str) or value not in known:
        raise _FieldError(field, f"{quoted(value)} is not known; {did_you_mean(str(value), known)}")
    return value


def _valid_string(value: Any, field: str, what: str, *, allow_empty: bool = True) -> str:
    """Return the value if it is a valid node name, label key or label value, as `what` says."""
    if not isinstance(value, str):
        raise _FieldError(field, "it must be a string; quote a number, true, false, yes, no, y or n")
    errors_in, rule = _SYNTAX[what]
    if errors_in(value) or not (value or allow_empty):
        raise _FieldError(field, f"{quoted(value)} is not a valid {what}: {rule}")
    return value


def _count(value: Any, field: str) -> int:
    if type(value) is not int or not 0 <= value <= MAX_GROUP_NODES:
        raise _FieldError(field, f"it must be a whole number from 0 to {MAX_GROUP_NODES:,}")
    return value


def _price(value: Any) -> float:
    if type(value) not in (int, float) or not 0 <= value <= _MAX_PRICE:
        raise _FieldError("spec.price", "it must be a number from 0 up with no currency, such as 0.192 for an hour")
    return float(value)


def _quantity(value: Any, field: str, resource: str) -> str:
    text = str(value).strip()
    try:
        size = nanos(text) if re.match(r"[-+]?\.?[0-9]", text) else None
    except ValueError:
        size = None
    if size is None:
        units = re.fullmatch(r"([0-9.]{1,20}) ?([kmgt])i?b?", text.lower())
        hint = f"; did you mean {units[1]}{units[2].upper()}i?" if units and resource != "cpu" else ""
        raise _FieldError(field, f"{quoted(value)} is not a quantity, such as 4, 3920m or 16Gi{hint}")
    if size < 0:
        raise _FieldError(field, "it must not be negative")
    if size % nanos(1) and (resource == "pods" or "/" in resource):
        raise _FieldError(field, "it must be a whole number")
    return text
