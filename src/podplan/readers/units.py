"""Warns of quantities that are valid, but hardly what was meant: `memory: 100m` is a tenth of a byte."""

import re
from collections.abc import Iterator
from typing import Any

from podplan.model.documents import Json

_BYTE_RESOURCES = ("memory", "ephemeral-storage", "storage")
_MIN_PLAUSIBLE_BYTES = 65_536
_MAX_PLAUSIBLE_CORES = 200
_NUMBER_AND_SUFFIX = re.compile(r"([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})([A-Za-z]*)")
_SIZE_SUFFIXES = frozenset(("k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"))


def unit_warning(resource: str, quantity: Any) -> str | None:
    """Return a warning if the quantity's unit looks like a mistake."""
    parts = _NUMBER_AND_SUFFIX.fullmatch(str(quantity))
    if not parts:
        return None
    number, suffix = float(parts[1]), parts[2]
    if resource in _BYTE_RESOURCES and number:
        # The API server itself writes 1.1Gi as 1181116006400m.
        if suffix == "m" and number < _MIN_PLAUSIBLE_BYTES * 1000:
            return f"{resource} with the suffix m is in thousandths of a byte; Mi is mebibytes"
        if not suffix and number < _MIN_PLAUSIBLE_BYTES:
            return f"{resource} with no suffix is in bytes; Mi and Gi are the usual units"
    if resource == "cpu" and suffix in _SIZE_SUFFIXES:
        return "cpu with a suffix such as M or Mi is thousands or millions of cores; m is millicores"
    if resource == "cpu" and not suffix and number >= _MAX_PLAUSIBLE_CORES:
        return "cpu with no suffix is in whole cores; m is millicores"
    return None


def unit_warnings(document: Json) -> Iterator[tuple[str, str]]:
    """Yield each warning about the resources of an object or of its pod template, with the field's path.

    The document has not been validated yet, so any field may have the wrong type.
    """
    spec, path = _map_at(document, "spec"), "spec"
    for template in ("jobTemplate", "template"):
        if template in spec:
            spec, path = _map_at(_map_at(spec, template), "spec"), f"{path}.{template}.spec"
    yield from _resource_warnings(spec, path)
    for group in ("containers", "initContainers"):
        containers = spec.get(group)
        if isinstance(containers, list):
            for index, container in enumerate(containers):
                yield from _resource_warnings(container, f"{path}.{group}[{index}]")


def _resource_warnings(parent: Any, path: str) -> Iterator[tuple[str, str]]:
    resources = _map_at(parent, "resources")
    for section in resources:
        for resource, quantity in _map_at(resources, section).items():
            usual_suffix = "m" if resource == "cpu" else "i"
            if not str(quantity).endswith(usual_suffix) and (warning := unit_warning(resource, quantity)):
                yield warning, f"{path}.resources.{section}[{resource}]"


def _map_at(parent: Any, key: str) -> Json:
    """Return the map under a key, or an empty one if there is none."""
    value = parent.get(key) if isinstance(parent, dict) else None
    return value if isinstance(value, dict) else {}
