"""Client-side `kubectl apply`: sets the manifest's fields, and removes those that only the last apply had."""

from typing import Any

from podplan.admission.patches.merge import bounded_depth
from podplan.admission.patches.patch_meta import PatchMeta
from podplan.admission.patches.strategic import DELETE_FROM, DIRECTIVE, RETAIN_KEYS, SET_ORDER, list_key, merge_objects
from podplan.model.documents import Json


def three_way_merge(live: Json, last_applied: Json | None, wanted: Json) -> Json:
    """Return the live object with the manifest `wanted` applied.

    Kinds that the schema lacks merge as plain JSON. The caller maintains the last-applied annotation.
    """
    meta = PatchMeta.of(live) or PatchMeta()
    with bounded_depth():
        return merge_objects(live, _patch(live, last_applied or {}, wanted, meta), meta)


def _patch(live: Json, last: Json, wanted: Json, meta: PatchMeta) -> Json:
    """Return the strategic merge patch that kubectl would send."""
    patch: Json = dict.fromkeys(key for key in last if key not in wanted)
    for key, value in wanted.items():
        present, field = live.get(key), meta.field(key)
        applied = last.get(key) if type(last.get(key)) is type(value) else None
        if isinstance(value, dict) and isinstance(present, dict) and "replace" not in field.strategies:
            if change := _patch(present, applied or {}, value, field):
                patch[key] = change
        elif isinstance(value, list) and isinstance(present, list) and field.merges:
            patch |= _list_patch(key, present, applied or [], value, field)
        elif value != present or type(value) is not type(present):
            patch[key] = value
    stated = [key for key, value in wanted.items() if value is not None]
    if "retainKeys" in meta.strategies and stated and (patch or live.keys() - wanted.keys()):
        patch[RETAIN_KEYS] = stated
    return patch


def _list_patch(name: str, live: list[Any], last: list[Any], wanted: list[Any], meta: PatchMeta) -> Json:
    """Return the entries of a patch for the merged list `name`: its changes and its directives."""
    # Of two items with one key, the first counts.
    present = {list_key(item, meta): item for item in reversed(live)}
    applied = {list_key(item, meta): item for item in reversed(last)}
    keys = [list_key(item, meta) for item in wanted]
    dropped = [item for key, item in applied.items() if key not in keys]
    if not meta.merge_key:
        return {name: wanted, DELETE_FROM + name: dropped, SET_ORDER + name: wanted}
    if len(set(keys)) < len(keys):  # such as one port for both TCP and UDP, which merging by key would fold into one
        return {name: [{DIRECTIVE: "replace"}, *wanted]}
    order = [{meta.merge_key: item[meta.merge_key]} for item in wanted]
    changes = []
    for key, item, key_field in zip(keys, wanted, order, strict=True):
        if key in present:
            changes.append(_patch(present[key], applied.get(key, {}), item, meta) | key_field)
        else:
            changes.append(item)
    changes += [{DIRECTIVE: "delete", meta.merge_key: item[meta.merge_key]} for item in dropped]
    return {name: changes, SET_ORDER + name: order}
