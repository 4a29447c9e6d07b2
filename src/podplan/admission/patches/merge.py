"""JSON merge patch, RFC 7386."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from podplan.admission import refusals
from podplan.model.documents import Json


@contextmanager
def bounded_depth() -> Iterator[None]:
    """Turn a RecursionError into the ApiError for a patch that is nested too deeply."""
    try:
        yield
    except RecursionError:
        raise refusals.bad_request("error decoding patch: exceeded max depth") from None


def require_object(patch: Any) -> None:
    if not isinstance(patch, dict):
        raise refusals.bad_request("error decoding patch: it must be a JSON object")


def merge_patch(document: Json, patch: Any) -> Json:
    """Return the document with a JSON merge patch applied."""
    require_object(patch)
    with bounded_depth():
        return _merged(document, patch)


def _merged(target: Any, patch: Json) -> Json:
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = _merged(result.get(key), value) if isinstance(value, dict) else value
    return result
