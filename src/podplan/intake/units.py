"""Quantities that are valid, but hardly what their writer meant: `memory: 100m` is a tenth of a byte."""

import re
from typing import Any

from podplan.model.documents import Json

_BYTES = ("memory", "ephemeral-storage", "storage")
_FEWEST_BYTES = 65_536
_MOST_CORES = 200
_PARTS = re.compile(r"([0-9.]{1,30})([A-Za-z]*)")
_SIZE_SUFFIXES = frozenset(("k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti"))


def doubt_about(resource: str, quantity: Any) -> str | None:
    parts = _PARTS.fullmatch(str(quantity))
    if not parts:
        return None
    try:
        number, suffix = float(parts[1]), parts[2]
    except ValueError:
        return None
    if resource in _BYTES and number:
        # The API server itself writes 1.1Gi as 1181116006400m.
        if suffix == "m" and number < _FEWEST_BYTES * 1000:
            return f"{resource} with the suffix m is in thousandths of a byte; Mi is mebibytes"
        if not suffix and number < _FEWEST_BYTES:
            return f"{resource} with no suffix is in bytes; Mi and Gi are the usual units"
    if resource == "cpu" and suffix in _SIZE_SUFFIXES:
        return "cpu with a suffix such as M or Mi is thousands or millions of cores; m is millicores"
    if resource == "cpu" and not suffix and number >= _MOST_CORES:
        return "cpu with no suffix is in whole cores; m is millicores"
    return None


def doubts_in(document: Json) -> list[tuple[str, str]]:
    """Each doubt about the resources of an object or of its pod template, with the field."""
    spec, field = document.get("spec"), "spec"
    for template in ("jobTemplate", "template"):
        if type(spec) is dict and type(spec.get(template)) is dict:
            spec, field = spec[template].get("spec"), f"{field}.{template}.spec"
    if type(spec) is not dict:
        return []
    doubts = [(doubt, f"{field}.{rest}") for doubt, rest in _doubts(spec)] if "resources" in spec else []
    for group in ("containers", "initContainers"):
        if type(containers := spec.get(group)) is list:
            for index, container in enumerate(containers):
                for doubt, rest in _doubts(container):
                    doubts.append((doubt, f"{field}.{group}[{index}].{rest}"))
    return doubts


def _doubts(holder: Any) -> list[tuple[str, str]]:
    resources = holder.get("resources") if type(holder) is dict else None
    doubts = []
    for side, quantities in resources.items() if type(resources) is dict else ():
        for resource, quantity in quantities.items() if type(quantities) is dict else ():
            usual = type(quantity) is str and quantity[-1:] == ("m" if resource == "cpu" else "i")
            if not usual and (doubt := doubt_about(resource, quantity)):
                doubts.append((doubt, f"resources.{side}[{resource}]"))
    return doubts
