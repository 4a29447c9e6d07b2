"""JSON patch, RFC 6902. Like kube-apiserver, it also accepts negative indices and `replace` of an absent field."""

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
    """An operation cannot be applied."""


def json_patch(document: Json, operations: Any) -> Json:
    """Return the document with a JSON patch applied."""
    if not isinstance(operations, list) or not all(isinstance(operation, dict) for operation in operations):
        raise refusals.bad_request("error decoding patch: it must be a JSON array of operations")
    if len(operations) > _MAX_OPERATIONS:
        why = f"The allowed maximum operations in a JSON patch is {_MAX_OPERATIONS}, got {len(operations)}"
        raise ApiError(413, "RequestEntityTooLarge", f"Request entity too large: {why}")
    with bounded_depth():
        root = {"": deepcopy(document)}  # gives the whole document a parent, like any other value
        copied = 0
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
    """Apply one operation in place, and return how many bytes it copied."""
    path, value = operation.get("path"), deepcopy(operation.get("value"))
    match operation.get("op"):
        case "add":
            _add(root, path, value)
        case "remove":
            _remove(root, path)
        case "replace":
            parent, key = _locate(root, path)
            parent[key] = value
        case "move":
            _add(root, path, _remove(root, operation.get("from")))
        case "copy":
            source = _get(root, operation.get("from"))
            _add(root, path, deepcopy(source))
            return len(str(source))
        case "test":
            if not _json_equal(_get(root, path), value):
                raise _InapplicableError(f"testing value {path} failed")
        case other:
            raise _InapplicableError(f"unexpected kind: {other}")
    return 0


def _json_equal(left: Any, right: Any) -> bool:
    """Return True if two values are equal in JSON, where true is not 1."""
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def _key(parent: Any, token: str, path: str, *, inserting: bool = False) -> Any:
    """Return the key or index in `parent` that one token of a JSON pointer names."""
    if isinstance(parent, dict):
        return token.replace("~1", "/").replace("~0", "~")
    if isinstance(parent, list):
        positions = len(parent) + 1 if inserting else len(parent)
        if inserting and token == "-":
            return len(parent)
        if re.fullmatch(r"[-+]?[0-9]{1,18}", token) and -positions <= int(token) < positions:
            return int(token) % positions
    raise _InapplicableError(f"doc is missing path: {path}")


def _locate(root: Json, path: Any, *, inserting: bool = False) -> tuple[Any, Any]:
    """Return the list or map that holds the value at a JSON pointer, and the value's index or key in it."""
    if not isinstance(path, str) or (path and "/" not in path):
        raise _InapplicableError(f"not a JSON pointer: {path}")
    *ancestors, last = ["", *path.split("/")[1:]]
    parent: Any = root
    for token in ancestors:
        key = _key(parent, token, path)
        parent = parent.get(key) if isinstance(parent, dict) else parent[key]
    return parent, _key(parent, last, path, inserting=inserting)


def _get(root: Json, path: Any) -> Any:
    parent, key = _locate(root, path)
    return parent.get(key) if isinstance(parent, dict) else parent[key]


def _add(root: Json, path: Any, value: Any) -> None:
    parent, key = _locate(root, path, inserting=True)
    if isinstance(parent, list):
        parent.insert(key, value)
    else:
        parent[key] = value


def _remove(root: Json, path: Any) -> Any:
    parent, key = _locate(root, path)
    if isinstance(parent, dict) and key not in parent:
        raise _InapplicableError(f"unable to remove nonexistent key: {path}")
    return parent.pop(key)
