"""Relates a finding to its cause: the other findings that share it, and the line of the manifests that holds it."""

import json
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from podplan.analysis.check.context import Violation
from podplan.analysis.check.results import SEVERITIES, Finding, TriedFix
from podplan.cluster.store import Ref
from podplan.model.documents import Origin
from podplan.readers.manifests import Manifest
from podplan.readers.source_map import PathSegment

_FieldPath = tuple[PathSegment, ...]


def _is_same_loss(first: Violation, later: Violation) -> bool:
    """Return True if the later failure includes the first, and costs the workload no more replicas."""
    return first.ready is not None and first.ready == later.ready and set(first.nodes) <= set(later.nodes)


class Causes:
    """The findings so far. Two in one workload share a cause if they have the same fix, or are the same loss."""

    def __init__(self) -> None:
        self._seen: dict[Ref, list[tuple[Finding, Violation]]] = {}

    def linked(self, finding: Finding, violation: Violation) -> Finding:
        """Record a finding, and return it with `same_cause_as` set if an earlier one has its cause."""
        seen = self._seen.setdefault(violation.workload, [])
        for earlier, its_violation in seen:
            if SEVERITIES.index(earlier.severity) < SEVERITIES.index(finding.severity):
                continue
            has_same_fix = earlier.fix and finding.fix and earlier.fix.steps == finding.fix.steps
            if has_same_fix or _is_same_loss(its_violation, violation):
                finding = replace(finding, same_cause_as=earlier.same_cause_as or earlier.rule)
                break
        seen.append((finding, violation))
        return finding


def _changed_paths(patch: Any, value: Any, path: _FieldPath = ()) -> Iterator[tuple[bool, _FieldPath]]:
    """Yield (True, path) for each field that a strategic merge patch changes, and (False, path) where it adds one."""
    if isinstance(patch, dict) and isinstance(value, dict):
        for key, part in patch.items():
            if key in value:
                yield from _changed_paths(part, value[key], (*path, key))
            elif part is not None:
                yield False, path
    elif isinstance(patch, list) and isinstance(value, list):
        for index, (new, old) in enumerate(zip(_aligned(patch, value), value, strict=False)):
            if new is not None:
                yield from _changed_paths(new, old, (*path, index))
        yield False, path
    elif patch != value:
        yield True, path


def _aligned(patch: list[Any], items: list[Any]) -> list[Any]:
    """Return the patch of each item of a list. Containers are matched by name, and other items by position."""
    if not all(isinstance(item, dict) and "name" in item for item in (*patch, *items)):
        return patch
    by_name = {item["name"]: item for item in patch}
    return [by_name.get(item["name"]) for item in items]


def _patched_path(patch: Any, manifest: Manifest) -> _FieldPath:
    """Return the first field of the manifest that a patch changes, or else the deepest that it adds to."""
    if isinstance(patch, list):  # a JSON patch
        segments = (part.replace("~1", "/").replace("~0", "~") for part in patch[0]["path"].split("/")[1:])
        return tuple(int(part) if part.isdecimal() else part for part in segments)
    paths = list(_changed_paths(patch, manifest.document))
    changed = (path for is_there, path in paths if is_there)
    return next(changed, None) or max((path for _, path in paths), key=len, default=())


def line_to_change(fix: TriedFix, applied: Mapping[Ref, Manifest]) -> Origin | None:
    """Return the line of the manifests that a fix patches, if it patches one of their objects."""
    for step in fix.steps:
        match shlex.split(step):
            case ["kubectl", "patch", kind, name, "-n", namespace, *_, "-p", patch]:
                kinds = (kind, "poddisruptionbudget") if kind == "pdb" else (kind,)
                for ref, manifest in applied.items():
                    if (ref.namespace, ref.name) == (namespace, name) and manifest.document["kind"].lower() in kinds:
                        path = _patched_path(json.loads(patch), manifest)
                        return manifest.locate("".join(f"[{segment}]" for segment in path))
    return None
