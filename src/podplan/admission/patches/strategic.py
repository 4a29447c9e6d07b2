"""Strategic merge patch: a merge patch in which some lists merge by a key, and `$` directives control the merging."""

from collections.abc import Hashable
from typing import Any

from podplan.admission import refusals
from podplan.admission.patches.merge import bounded_depth, require_object
from podplan.admission.patches.patch_meta import PatchMeta
from podplan.model.documents import Json, without
from podplan.model.errors import ApiError

DIRECTIVE, RETAIN_KEYS = "$patch", "$retainKeys"
SET_ORDER, DELETE_FROM = "$setElementOrder/", "$deleteFromPrimitiveList/"
_ACCEPTED_MEDIA_TYPES = ("application/json-patch+json", "application/merge-patch+json", "application/apply-patch+yaml")


def strategic_patch(document: Json, patch: Any) -> Json:
    """Return the document with a strategic merge patch applied. Custom resources do not support it."""
    meta = PatchMeta.of(document)
    if meta is None:
        raise refusals.unsupported_media(*_ACCEPTED_MEDIA_TYPES)
    require_object(patch)
    with bounded_depth():
        return merge_objects(document, patch, meta)


def _internal_error(message: str) -> ApiError:
    """Return a 500 error, which is how kube-apiserver reports most mistakes in a strategic merge patch."""
    return ApiError(500, "", message)


def _go_format(value: Any) -> str:
    """Return a value as Go's `%v` prints it."""
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{_go_format(value[key])}' for key in sorted(value))}]"
    if isinstance(value, list):
        return f"[{' '.join(map(_go_format, value))}]"
    if value is None:
        return "<nil>"
    return value if isinstance(value, str) else refusals.shown(value)


def _is_directive(value: Any) -> bool:
    """Return True for a map such as `{"$patch": "delete"}`."""
    return isinstance(value, dict) and DIRECTIVE in value


def _is_directive_key(key: str) -> bool:
    return key == RETAIN_KEYS or key.startswith((SET_ORDER, DELETE_FROM))


def merge_objects(original: Json, patch: Json, meta: PatchMeta) -> Json:
    """Return the map `original` with the map `patch` merged into it."""
    if DIRECTIVE in patch:
        if patch[DIRECTIVE] == "replace":
            return without(patch, DIRECTIVE)
        if patch[DIRECTIVE] == "delete":
            return {}
        raise _internal_error(f"unknown patch type: {_go_format(patch[DIRECTIVE])} in map: {_go_format(patch)}")
    result = _retained(original, patch)
    for key, value in patch.items():
        if _is_directive_key(key):
            continue
        before, field = result.get(key), meta.field(key)
        if value is None or (_is_directive(value) and not isinstance(before, dict)):
            result.pop(key, None)
        elif "replace" in field.strategies:
            result[key] = value
        elif isinstance(value, dict) and isinstance(before, dict):
            result[key] = merge_objects(before, value, field)
        elif isinstance(value, list) and isinstance(before, list):
            result[key] = _merge_lists(before, value, field) if field.merges else value
        else:
            result[key] = _without_directives(value)
    for key, value in patch.items():
        if key.startswith((SET_ORDER, DELETE_FROM)):
            _apply_list_directive(result, original, patch, key, value, meta)
    return result


def _without_directives(value: Any) -> Any:
    """Return a part of a patch that has nothing to merge with, without its nulls and directives."""
    if isinstance(value, list):
        return [_without_directives(item) for item in value if not _is_directive(item)]
    if isinstance(value, dict):
        return {
            key: _without_directives(item)
            for key, item in value.items()
            if not (item is None or _is_directive(item) or _is_directive_key(key))
        }
    return value


def _retained(original: Json, patch: Json) -> Json:
    """Return a copy of `original`, with only the keys in the patch's `$retainKeys` if it has that."""
    if RETAIN_KEYS not in patch:
        return dict(original)
    keys = patch[RETAIN_KEYS]
    stated = [key for key, value in patch.items() if value is not None and not key.startswith("$")]
    if not isinstance(keys, list) or any(key not in keys for key in stated):
        raise refusals.bad_request("invalid patch format of retainKeys")
    return {key: value for key, value in original.items() if key in keys}


def list_key(item: Any, meta: PatchMeta) -> Hashable:
    """Return what identifies an item of a merged list: the value of its merge key, or a scalar itself."""
    if isinstance(item, dict) != bool(meta.merge_key):
        raise _internal_error(f"list element types are not identical: {_go_format(item)}")
    if meta.merge_key and meta.merge_key not in item:
        raise _internal_error(f"map: {_go_format(item)} does not contain declared merge key: {meta.merge_key}")
    value = item[meta.merge_key] if meta.merge_key else item
    return value if isinstance(value, Hashable) else _go_format(value)


def _merge_lists(original: list[Any], patch: list[Any], meta: PatchMeta) -> list[Any]:
    directives = [item for item in patch if _is_directive(item)]
    changes = [item for item in patch if not _is_directive(item)]
    for directive in directives:
        if directive[DIRECTIVE] == "merge":
            raise _internal_error("merging lists cannot yet be specified in the patch")
        if directive[DIRECTIVE] not in ("delete", "replace"):
            raise _internal_error(
                f"unknown patch type: {_go_format(directive[DIRECTIVE])} in map: {_go_format(directive)}"
            )
    deleted = {list_key(directive, meta) for directive in directives if directive[DIRECTIVE] == "delete"}
    if any(directive[DIRECTIVE] == "replace" for directive in directives):
        return changes
    merged = [item for item in original if list_key(item, meta) not in deleted]
    former = [list_key(item, meta) for item in merged]
    present = former.copy()
    for change in changes:
        key = list_key(change, meta)
        if key not in present:
            present.append(key)
            merged.append(_without_directives(change))
        elif meta.merge_key:
            merged[present.index(key)] = merge_objects(merged[present.index(key)], change, meta)
    return _ordered(merged, [list_key(change, meta) for change in changes], former, meta)


def _ordered(items: list[Any], wanted: list[Hashable], former: list[Hashable], meta: PatchMeta) -> list[Any]:
    """Return the items with those that the patch names in its order, `wanted`.

    Any other item goes before one of those only if it did in the `former` order.
    """
    named = [item for item in items if list_key(item, meta) in wanted]
    named.sort(key=lambda item: wanted.index(list_key(item, meta)))
    others = [item for item in items if list_key(item, meta) not in wanted]
    result = []
    while named and others:
        other, next_named = list_key(others[0], meta), list_key(named[0], meta)
        was_before = other in former and next_named in former and former.index(other) < former.index(next_named)
        result.append(others.pop(0) if was_before else named.pop(0))
    return result + named + others


def _list_at(parent: Json, name: str) -> list[Any]:
    value = parent.get(name)
    return value if isinstance(value, list) else []


def _apply_list_directive(
    result: Json, original: Json, patch: Json, directive: str, argument: Any, parent: PatchMeta
) -> None:
    """Apply a `$setElementOrder` or `$deleteFromPrimitiveList` directive to its list in `result`."""
    name = directive.partition("/")[2]
    items, meta = result.get(name), parent.field(name)
    if not isinstance(argument, list):
        raise refusals.bad_request("invalid patch format of setElementOrder list")
    if not isinstance(items, list):
        return
    if directive.startswith(DELETE_FROM):
        result[name] = [item for item in items if item not in argument]
        return
    wanted = [list_key(item, meta) for item in argument]
    changes = _list_at(patch, name)
    remaining = iter(wanted)  # `in` consumes it, so the changes must come in the same order
    if wanted and not all(list_key(change, meta) in remaining for change in _without_directives(changes)):
        given, order = _go_format(changes), _go_format(argument)
        raise _internal_error(f"The order in patch list:\n{given}\n doesn't match setElementOrder list:\n{order}\n")
    former = [list_key(item, meta) for item in _list_at(original, name)]
    # Go deletes in place, so as many new items as were deleted count as having been at the list's end.
    deleted = [list_key(item, meta) for item in changes if _is_directive(item) and item[DIRECTIVE] == "delete"]
    kept = [key for key in former if key not in deleted]
    added = [list_key(item, meta) for item in _without_directives(changes) if list_key(item, meta) not in kept]
    result[name] = _ordered(items, wanted, (kept + added)[: len(former)], meta)
