"""Computes the patch that turns one JSON document into another."""

from collections.abc import Iterator

from podplan.model.documents import Json

_MERGE_KEYS = {"containers": "name", "initContainers": "name", "topologySpreadConstraints": "topologyKey"}


def _merge_list(before: list[Json], after: list[Json], key: str) -> list[Json]:
    old = {item.get(key): item for item in before}
    keys = {item.get(key) for item in after}
    if len(old) < len(before) or len(keys) < len(after) or not keys >= old.keys():
        return [*after, {"$patch": "replace"}]  # the key does not tell the items apart, or has itself changed
    changed = (item for item in after if item != old.get(item[key]))
    return [{key: item[key]} | strategic_merge_patch(old.get(item[key], {}), item) for item in changed]


def strategic_merge_patch(before: Json, after: Json) -> Json:
    """Return a patch that names list items by their merge key, so that it does not depend on their order."""
    patch: Json = {field: None for field in before if field not in after}
    for field, value in after.items():
        old = before.get(field)
        if value == old:
            continue
        if isinstance(value, dict) and isinstance(old, dict):
            patch[field] = strategic_merge_patch(old, value)
        elif old and field in _MERGE_KEYS:
            patch[field] = _merge_list(old, value, _MERGE_KEYS[field])
        else:
            patch[field] = value
    return patch


def json_patch(path: str, before: object, after: object) -> Iterator[Json]:
    """Yield RFC 6902 operations. They append to lists, and test the name of any item that they address by index."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for field in {**before, **after}:
            inner = f"{path}/{field.replace('~', '~0').replace('/', '~1')}"
            if field in after:
                yield from json_patch(inner, before.get(field), after[field])
            else:
                yield {"op": "remove", "path": inner}
    elif isinstance(before, list) and isinstance(after, list) and len(before) <= len(after):
        for index, (old, new) in enumerate(zip(before, after, strict=False)):
            if old != new and isinstance(old, dict) and "name" in old:
                yield {"op": "test", "path": f"{path}/{index}/name", "value": old["name"]}
            yield from json_patch(f"{path}/{index}", old, new)
        yield from ({"op": "add", "path": f"{path}/-", "value": item} for item in after[len(before) :])
    else:
        yield {"op": "add" if before is None else "replace", "path": path, "value": after}
