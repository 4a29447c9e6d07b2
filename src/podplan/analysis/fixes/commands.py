"""Remedies as kubectl commands that are safe to paste."""

import copy
import json
import re
from collections.abc import Iterator, Sequence

from podplan.analysis.fixes.remedy import Remedy
from podplan.cluster.owners import inferred
from podplan.cluster.plane import ControlPlane
from podplan.cluster.production.custom import source_of
from podplan.cluster.rendering import render
from podplan.model.base import Object
from podplan.model.documents import Json, without_nulls
from podplan.model.pods import Pod
from podplan.model.workloads import CustomWorkload
from podplan.verbs.shell import kubectl

_MERGE_KEYS = {"containers": "name", "initContainers": "name", "topologySpreadConstraints": "topologyKey"}
_NAME = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?")
_LABEL = re.compile(rf"({_NAME.pattern}/)?{_NAME.pattern}")


def sound(name: str) -> bool:
    """A dump is read leniently, so it may hold a name that kubectl would take for a flag, a kind or a label."""
    return bool(_NAME.fullmatch(name))


def sound_label(key: str, value: str) -> bool:
    return bool(_LABEL.fullmatch(key)) and (not value or sound(value))


def _merged_list(before: list[Json], after: list[Json], key: str) -> list[Json]:
    old = {item.get(key): item for item in before}
    keys = {item.get(key) for item in after}
    if len(old) < len(before) or len(keys) < len(after) or not keys >= old.keys():
        return [*after, {"$patch": "replace"}]  # the key does not tell the items apart, or has itself changed
    return [{key: item[key]} | difference(old.get(item[key], {}), item) for item in after if item != old.get(item[key])]


def difference(before: Json, after: Json) -> Json:
    """A strategic merge patch. It names list items by key, never by index, so it also suits an inferred template."""
    patch: Json = {field: None for field in before if field not in after}
    for field, value in after.items():
        old = before.get(field)
        if value == old:
            continue
        if isinstance(value, dict) and isinstance(old, dict):
            patch[field] = difference(old, value)
        else:
            patch[field] = _merged_list(old, value, _MERGE_KEYS[field]) if old and field in _MERGE_KEYS else value
    return patch


def _operations(path: str, before: object, after: object) -> Iterator[Json]:
    """A JSON patch, for a custom resource, which takes no strategic one. It tests the name of what it indexes."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for field in {**before, **after}:
            inner = f"{path}/{field.replace('~', '~0').replace('/', '~1')}"
            if field in after:
                yield from _operations(inner, before.get(field), after[field])
            else:
                yield {"op": "remove", "path": inner}
    elif isinstance(before, list) and isinstance(after, list) and len(before) <= len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=False)):
            if old != new and isinstance(old, dict) and "name" in old:
                yield {"op": "test", "path": f"{path}/{index}/name", "value": old["name"]}
            yield from _operations(f"{path}/{index}", old, new)
        yield from ({"op": "add", "path": f"{path}/-", "value": item} for item in after[len(before) :])
    else:
        yield {"op": "add" if before is None else "replace", "path": path, "value": after}


def _patch(plane: ControlPlane, owner: Object, remedies: Sequence[Remedy]) -> list[str]:
    workload = source_of(plane, owner) if isinstance(owner, CustomWorkload) else owner
    if workload is None:
        return []
    before = without_nulls(render(plane, workload))["spec"]
    after = copy.deepcopy(before)
    for remedy in remedies:
        if remedy.pod:
            remedy.pod(after if isinstance(workload, Pod) else after["template"]["spec"])
        if remedy.spec:
            remedy.spec(after)
    patch = difference(before, after)
    if not patch:
        return []
    if inferred(workload) and "strategy" in patch:
        patch["strategy"]["type"] = "RollingUpdate"  # the real one may say Recreate
    body: object = {"spec": patch}
    kind: tuple[str, ...] = ()
    if isinstance(workload, Pod) and patch.keys() == {"tolerations"} and before.get("tolerations"):
        added = after["tolerations"][len(before["tolerations"]) :]  # a pod must keep all that it has
        body, kind = [{"op": "add", "path": "/spec/tolerations/-", "value": one} for one in added], ("--type=json",)
    elif isinstance(workload, CustomWorkload):
        body, kind = list(_operations("/spec", before, after)), ("--type=json",)
    text = json.dumps(body, separators=(",", ":"))
    return [kubectl("patch", workload.kind.lower(), workload.name, "-n", workload.namespace, *kind, "-p", text)]


def steps_of(plane: ControlPlane, workload: Object, remedies: Sequence[Remedy]) -> list[str]:
    """All changes to the workload go in one patch, so that they make one rollout."""
    before = [step for remedy in remedies for step in remedy.before]
    after = [step for remedy in remedies for step in remedy.after]
    return list(dict.fromkeys([*before, *_patch(plane, workload, remedies), *after]))
