"""JSON patch, RFC 6902, with kube-apiserver's liberties: negative indices, and `replace` of an absent field."""

import re
from copy import deepcopy
from typing import Any

from podplan.admission import refusals
from podplan.admission.patches.merge import bounded_depth
from podplan.model.documents import Json
from podplan.model.errors import ApiError, Cause

_MAX_OPERATIONS = 10_000
_MAX_COPIED_BYTES = 3 * 2**20


class _InapplicableError(Exception):
    pass


def json_patch(document: Json, operations: Any) -> Json:
    if not isinstance(operations, list) or not all(isinstance(operation, dict) for operation in operations):
        raise refusals.bad_request("error decoding patch: it must be a JSON array of operations")
    if len(operations) > _MAX_OPERATIONS:
        why = f"The allowed maximum operations in a JSON patch is {_MAX_OPERATIONS}, got {len(operations)}"
        raise ApiError(413, "RequestEntityTooLarge", f"Request entity too large: {why}")
    with bounded_depth():
        root, copied = {"": deepcopy(document)}, 0
        for index, operation in enumerate(operations):
            try:
                copied += _apply(root, operation)
                if copied > _MAX_COPIED_BYTES:
                    raise _InapplicableError("the patch copies too much")
                if not isinstance(root.get(""), dict):
                    raise _InapplicableError("the result is not an object")
            except _InapplicableError as error:
                # The real server gives no more than this sentence; the cause is ours.
                cause = Cause("UnexpectedServerResponse", f"operation {index}: {error}")
                message = "the server rejected our request due to an error in our request"
                raise ApiError(422, "Invalid", message, [cause]) from None
    return root[""]


def _apply(root: Json, operation: Json) -> int:
    """Returns how many bytes it copied."""
    path, value = operation.get("path"), deepcopy(operation.get("value"))
    match operation.get("op"):
        case "add":
            _add(root, path, value)
        case "remove":
            _remove(root, path)
        case "replace":
            holder, key = _locate(root, path)
            holder[key] = value
        case "move":
            _add(root, path, _remove(root, operation.get("from")))
        case "copy":
            source = _get(root, operation.get("from"))
            _add(root, path, deepcopy(source))
            return len(str(source))
        case "test":
            if not _same(_get(root, path), value):
                raise _InapplicableError(f"testing value {path} failed")
        case other:
            raise _InapplicableError(f"unexpected kind: {other}")
    return 0


def _same(left: Any, right: Any) -> bool:
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _key(holder: Any, token: str, path: str, *, inserting: bool = False) -> Any:
    if isinstance(holder, dict):
        return token.replace("~1", "/").replace("~0", "~")
    if isinstance(holder, list):
        places = len(holder) + inserting
        if inserting and token == "-":
            return len(holder)
        if re.fullmatch(r"[-+]?[0-9]{1,18}", token) and -places <= int(token) < places:
            return int(token) % places
    raise _InapplicableError(f"doc is missing path: {path}")


def _locate(root: Json, path: Any, *, inserting: bool = False) -> tuple[Any, Any]:
    """The list or object that holds the path's end, and the index or key in it."""
    if not isinstance(path, str) or (path and "/" not in path):
        raise _InapplicableError(f"not a JSON pointer: {path}")
    *steps, last = ["", *path.split("/")[1:]]
    holder: Any = root
    for token in steps:
        key = _key(holder, token, path)
        holder = holder.get(key) if isinstance(holder, dict) else holder[key]
    return holder, _key(holder, last, path, inserting=inserting)


def _get(root: Json, path: Any) -> Any:
    holder, key = _locate(root, path)
    return holder.get(key) if isinstance(holder, dict) else holder[key]


def _add(root: Json, path: Any, value: Any) -> None:
    holder, key = _locate(root, path, inserting=True)
    if isinstance(holder, list):
        holder.insert(key, value)
    else:
        holder[key] = value


def _remove(root: Json, path: Any) -> Any:
    holder, key = _locate(root, path)
    if isinstance(holder, dict) and key not in holder:
        raise _InapplicableError(f"unable to remove nonexistent key: {path}")
    return holder.pop(key)
