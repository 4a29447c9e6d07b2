"""`kubectl apply`: set what is wanted, remove what was applied last time and no longer is, and keep the rest."""

from typing import Any

from podplan.admission.patches.merge import bounded_depth
from podplan.admission.patches.merging import Merging
from podplan.admission.patches.strategic import DELETE_FROM, DIRECTIVE, RETAIN_KEYS, SET_ORDER, identity, merge_objects
from podplan.model.documents import Json


def three_way_merge(live: Json, last_applied: Json | None, wanted: Json) -> Json:
    """Kinds that the schema lacks merge as plain JSON. The last-applied annotation is the caller's to keep."""
    merging = Merging.of(live) or Merging()
    with bounded_depth():
        return merge_objects(live, _patch(live, last_applied or {}, wanted, merging), merging)


def _patch(live: Json, last: Json, wanted: Json, merging: Merging) -> Json:
    """The strategic patch that kubectl would send."""
    patch: Json = dict.fromkeys(key for key in last if key not in wanted)
    for key, value in wanted.items():
        present, field = live.get(key), merging.field(key)
        applied = last[key] if type(last.get(key)) is type(value) and key in last else None
        if isinstance(value, dict) and isinstance(present, dict) and "replace" not in field.strategies:
            if change := _patch(present, applied or {}, value, field):
                patch[key] = change
        elif isinstance(value, list) and isinstance(present, list) and field.merges:
            patch |= _list_patch(key, present, applied or [], value, field)
        elif value != present or type(value) is not type(present):
            patch[key] = value
    stated = [key for key, value in wanted.items() if value is not None]
    if "retainKeys" in merging.strategies and stated and (patch or live.keys() - wanted.keys()):
        patch[RETAIN_KEYS] = stated
    return patch


def _list_patch(name: str, live: list[Any], last: list[Any], wanted: list[Any], merging: Merging) -> Json:
    present, applied = ({identity(item, merging): item for item in reversed(items)} for items in (live, last))
    keys = [identity(item, merging) for item in wanted]
    dropped = [item for key, item in applied.items() if key not in keys]
    if not merging.merge_key:
        return {name: wanted, DELETE_FROM + name: dropped, SET_ORDER + name: wanted}
    if len(set(keys)) < len(keys):  # such as one port for both TCP and UDP, which merging by key would fold into one
        return {name: [{DIRECTIVE: "replace"}, *wanted]}
    order = [{merging.merge_key: item[merging.merge_key]} for item in wanted]
    changes = [
        _patch(present[key], applied.get(key, {}), item, merging) | named if key in present else item
        for key, item, named in zip(keys, wanted, order, strict=True)
    ]
    changes += [{DIRECTIVE: "delete", merging.merge_key: item[merging.merge_key]} for item in dropped]
    return {name: changes, SET_ORDER + name: order}
