"""Get and list, as objects, as metadata alone or as Tables."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

from podplan.admission.refusals import bad_request
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError, Cause
from podplan.sandbox import tables
from podplan.sandbox.calls import Call
from podplan.sandbox.selection import Selection

_OPEN_LISTS = 32
_JSON_TYPES = ("application/json", "application/*", "*/*")


def form_of(call: Call) -> str:
    """`Table`, `PartialObjectMetadata`, or nothing for whole objects: the first that the client accepts as JSON."""
    for accepted in (call.headers.get("accept") or "*/*").split(","):
        media, *parameters = (part.strip() for part in accepted.split(";"))
        form = next((part.removeprefix("as=") for part in parameters if part.startswith("as=")), "")
        if media in _JSON_TYPES and form.removesuffix("List") in ("", "Table", "PartialObjectMetadata"):
            return form.removesuffix("List")
    raise ApiError(406, "NotAcceptable", "only the following media types are accepted: application/json")


def one(call: Call, obj: Object) -> Json:
    match form_of(call):
        case "Table":
            return tables.table(call, [obj], {"resourceVersion": str(obj.version or 1)})
        case "PartialObjectMetadata":
            return tables.metadata_only(obj)
    return call.show(obj)


def many(call: Call, objects: Sequence[Object], metadata: Json) -> Json:
    match form_of(call):
        case "Table":
            return tables.table(call, objects, metadata)
        case "PartialObjectMetadata":
            head = {"kind": "PartialObjectMetadataList", "apiVersion": "meta.k8s.io/v1", "metadata": metadata}
            return head | {"items": list(map(tables.metadata_only, objects))}
    items = list(map(call.show, objects))
    for item in items if call.resource.type else ():  # only the items of custom resources say what they are
        del item["apiVersion"], item["kind"]
    head = {"kind": f"{call.resource.kind}List", "apiVersion": call.resource.api_version, "metadata": metadata}
    return head | {"items": items}


def asked_version(call: Call) -> int:
    """0 if any will do."""
    version = call.number("resourceVersion") or 0
    if version > call.plane.version:
        why = f"Timeout: Too large resource version: {version}, current: {call.plane.version}"
        raise ApiError(504, "Timeout", why, [Cause("ResourceVersionTooLarge", "Too large resource version")])
    return version


class _Snapshot(NamedTuple):
    about: tuple[str, str]
    version: int
    objects: list[Object]


class Lists:
    """Objects never change, so a list in pages is selected and sorted once, and every page is of that instant."""

    def __init__(self) -> None:
        self._open: dict[str, _Snapshot] = {}

    def page(self, call: Call) -> Json:
        limit, token = max(call.number("limit") or 0, 0), call.query.get("continue")
        handle, start, snapshot = self._resume(call, token) if token else self._begin(call)
        end = start + limit if limit else len(snapshot.objects)
        metadata: Json = {"resourceVersion": str(snapshot.version)}
        if end < len(snapshot.objects):
            metadata |= {"continue": f"{handle}-{end}", "remainingItemCount": len(snapshot.objects) - end}
        content = many(call, snapshot.objects[start:end], metadata)
        if token or "continue" in metadata:  # the last page too may be asked for again
            self._open.pop(handle, None)
            self._open[handle] = snapshot
        if len(self._open) > _OPEN_LISTS:
            del self._open[next(iter(self._open))]
        return content

    def _begin(self, call: Call) -> tuple[str, int, _Snapshot]:
        version, now = asked_version(call), call.plane.version
        if call.choice("resourceVersionMatch", "Exact", "NotOlderThan") == "Exact" and version != now:
            raise ApiError(410, "Expired", f"too old resource version: {version} ({now})")
        return secrets.token_hex(8), 0, _Snapshot((call.kind, call.namespace), now, Selection(call).objects())

    def _resume(self, call: Call, token: str) -> tuple[str, int, _Snapshot]:
        handle, _, start = token.partition("-")
        snapshot = self._open.get(handle)
        if not (start.isascii() and start.isdigit() and len(start) < 12) or (
            snapshot and snapshot.about != (call.kind, call.namespace)
        ):
            raise bad_request("invalid continue token")
        if snapshot is None:
            why = "The provided continue parameter is too old to display a consistent list result."
            raise ApiError(410, "Expired", f"{why} You can start a new list without the continue parameter.")
        return handle, int(start), snapshot
