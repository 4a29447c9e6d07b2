"""Strategic merge patch: a merge patch in which some lists merge by a key, and `$` directives steer."""

from collections.abc import Hashable
from typing import Any

from podplan.admission import refusals
from podplan.admission.patches.merge import bounded_depth, require_object
from podplan.admission.patches.merging import Merging
from podplan.model.documents import Json
from podplan.model.errors import ApiError

DIRECTIVE, RETAIN_KEYS = "$patch", "$retainKeys"
SET_ORDER, DELETE_FROM = "$setElementOrder/", "$deleteFromPrimitiveList/"
_ACCEPTED = "application/json-patch+json, application/merge-patch+json, application/apply-patch+yaml"


def strategic_patch(document: Json, patch: Any) -> Json:
    merging = Merging.of(document)
    if merging is None:
        why = f"the body of the request was in an unknown format - accepted media types include: {_ACCEPTED}"
        raise ApiError(415, "UnsupportedMediaType", why)
    require_object(patch)
    with bounded_depth():
        return merge_objects(document, patch, merging)


def _failure(message: str) -> ApiError:
    """kube-apiserver reports most faults of a strategic patch as its own."""
    return ApiError(500, "", message)


def _in_go(value: Any) -> str:
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{_in_go(value[key])}' for key in sorted(value))}]"
    if isinstance(value, list):
        return f"[{' '.join(map(_in_go, value))}]"
    return "<nil>" if value is None else value if isinstance(value, str) else refusals.shown(value)


def merge_objects(original: Json, patch: Json, merging: Merging) -> Json:
    if DIRECTIVE in patch:
        if patch[DIRECTIVE] not in ("replace", "delete"):
            raise _failure(f"unknown patch type: {_in_go(patch[DIRECTIVE])} in map: {_in_go(patch)}")
        return {key: value for key, value in patch.items() if key != DIRECTIVE} if patch[DIRECTIVE] == "replace" else {}
    result = _retained(original, patch)
    for key, value in patch.items():
        if key == RETAIN_KEYS or key.startswith((SET_ORDER, DELETE_FROM)):
            continue
        before, field = result.get(key), merging.field(key)
        if value is None or (isinstance(value, dict) and DIRECTIVE in value and not isinstance(before, dict)):
            result.pop(key, None)
        elif "replace" in field.strategies:
            result[key] = value
        elif isinstance(value, dict) and isinstance(before, dict):
            result[key] = merge_objects(before, value, field)
        elif isinstance(value, list) and isinstance(before, list):
            result[key] = _merge_lists(before, value, field) if field.merges else value
        else:
            result[key] = _plain(value)
    for key, value in patch.items():
        if key.startswith((SET_ORDER, DELETE_FROM)):
            _steer_list(result, original, patch, key, value, merging)
    return result


def _plain(value: Any) -> Any:
    """A part of a patch that has nothing to merge with, less its nulls and the objects that are directives."""
    if isinstance(value, list):
        return [_plain(item) for item in value if not (isinstance(item, dict) and DIRECTIVE in item)]
    if isinstance(value, dict):
        kept = {k: v for k, v in value.items() if v is not None and not (isinstance(v, dict) and DIRECTIVE in v)}
        return {
            k: _plain(v) for k, v in kept.items() if k != RETAIN_KEYS and not k.startswith((SET_ORDER, DELETE_FROM))
        }
    return value


def _retained(original: Json, patch: Json) -> Json:
    if RETAIN_KEYS not in patch:
        return dict(original)
    keys = patch[RETAIN_KEYS]
    stated = [key for key, value in patch.items() if value is not None and not key.startswith("$")]
    if not isinstance(keys, list) or any(key not in keys for key in stated):
        raise refusals.bad_request("invalid patch format of retainKeys")
    return {key: value for key, value in original.items() if key in keys}


def identity(item: Any, merging: Merging) -> Hashable:
    """What tells the items of a merging list apart: the merge key's value, or a scalar itself."""
    if isinstance(item, dict) != bool(merging.merge_key):
        raise _failure(f"list element types are not identical: {_in_go(item)}")
    if merging.merge_key and merging.merge_key not in item:
        raise _failure(f"map: {_in_go(item)} does not contain declared merge key: {merging.merge_key}")
    value = item[merging.merge_key] if merging.merge_key else item
    return value if isinstance(value, Hashable) else _in_go(value)


def _merge_lists(original: list[Any], patch: list[Any], merging: Merging) -> list[Any]:
    directives = [item for item in patch if isinstance(item, dict) and DIRECTIVE in item]
    changes = [item for item in patch if not (isinstance(item, dict) and DIRECTIVE in item)]
    for directive in directives:
        if directive[DIRECTIVE] == "merge":
            raise _failure("merging lists cannot yet be specified in the patch")
        if directive[DIRECTIVE] not in ("delete", "replace"):
            raise _failure(f"unknown patch type: {_in_go(directive[DIRECTIVE])} in map: {_in_go(directive)}")
    deleted = {identity(directive, merging) for directive in directives if directive[DIRECTIVE] == "delete"}
    if any(directive[DIRECTIVE] == "replace" for directive in directives):
        return changes
    merged = [item for item in original if identity(item, merging) not in deleted]
    former = [identity(item, merging) for item in merged]
    present = former.copy()
    for change in changes:
        key = identity(change, merging)
        if key not in present:
            present.append(key)
            merged.append(_plain(change))
        elif merging.merge_key:
            merged[present.index(key)] = merge_objects(merged[present.index(key)], change, merging)
    return _ordered(merged, [identity(change, merging) for change in changes], former, merging)


def _ordered(items: list[Any], wanted: list[Hashable], former: list[Hashable], merging: Merging) -> list[Any]:
    """Items that the patch names go in its order. Another goes before one of those only if it did so formerly."""
    named = sorted(
        (i for i in items if identity(i, merging) in wanted), key=lambda i: wanted.index(identity(i, merging))
    )
    others = [item for item in items if identity(item, merging) not in wanted]
    result = []
    while named and others:
        other, next_named = identity(others[0], merging), identity(named[0], merging)
        was_before = other in former and next_named in former and former.index(other) < former.index(next_named)
        result.append((others if was_before else named).pop(0))
    return result + named + others


def _steer_list(result: Json, original: Json, patch: Json, directive: str, listed: Any, parent: Merging) -> None:
    name = directive.partition("/")[2]
    items, merging = result.get(name), parent.field(name)
    if not isinstance(listed, list):
        raise refusals.bad_request("invalid patch format of setElementOrder list")
    if not isinstance(items, list):
        return
    if directive.startswith(DELETE_FROM):
        result[name] = [item for item in items if item not in listed]
        return
    wanted = [identity(item, merging) for item in listed]
    changes = patch[name] if isinstance(patch.get(name), list) else []
    remaining = iter(wanted)
    if wanted and not all(identity(change, merging) in remaining for change in _plain(changes)):
        order = f"The order in patch list:\n{_in_go(changes)}\n doesn't match setElementOrder list:\n{_in_go(listed)}\n"
        raise _failure(order)
    former = [identity(item, merging) for item in (original[name] if isinstance(original.get(name), list) else [])]
    # Go deletes in place, so as many new items as were deleted count as having been at the list's end.
    deleted = [identity(c, merging) for c in changes if isinstance(c, dict) and c.get(DIRECTIVE) == "delete"]
    kept = [key for key in former if key not in deleted]
    added = [key for change in _plain(changes) if (key := identity(change, merging)) not in kept]
    result[name] = _ordered(items, wanted, (kept + added)[: len(former)], merging)
