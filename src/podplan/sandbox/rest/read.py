"""Get and list, which answer with whole objects, their metadata alone, or a Table."""

import re
import secrets
from collections.abc import Sequence
from typing import NamedTuple

from podplan.admission.refusals import bad_request
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import ApiError, Cause
from podplan.sandbox.rest import tables
from podplan.sandbox.rest.request import ResourceRequest
from podplan.sandbox.rest.selection import ObjectSelection

_MAX_PAGED_LISTS = 32
_JSON_TYPES = ("application/json", "application/*", "*/*")


def accepted_form(request: ResourceRequest) -> str:
    """Return the first JSON form in the Accept header: "Table", "PartialObjectMetadata", or "" for whole objects."""
    for accepted in (request.headers.get("accept") or "*/*").split(","):
        media, *parameters = (part.strip() for part in accepted.split(";"))
        form = next((part.removeprefix("as=") for part in parameters if part.startswith("as=")), "")
        if media in _JSON_TYPES and form.removesuffix("List") in ("", "Table", "PartialObjectMetadata"):
            return form.removesuffix("List")
    raise ApiError(406, "NotAcceptable", "only the following media types are accepted: application/json")


def encode_object(request: ResourceRequest, obj: Object) -> Json:
    """Return the object in the form that the client accepts."""
    match accepted_form(request):
        case "Table":
            return tables.table(request, [obj], {"resourceVersion": str(obj.version or 1)})
        case "PartialObjectMetadata":
            return tables.metadata_only(obj)
    return request.present(obj)


def encode_list(request: ResourceRequest, objects: Sequence[Object], metadata: Json) -> Json:
    """Return the objects as a list, in the form that the client accepts."""
    match accepted_form(request):
        case "Table":
            return tables.table(request, objects, metadata)
        case "PartialObjectMetadata":
            head = {"kind": "PartialObjectMetadataList", "apiVersion": "meta.k8s.io/v1", "metadata": metadata}
            return head | {"items": list(map(tables.metadata_only, objects))}
    items = list(map(request.present, objects))
    if request.resource.type:  # only the items of custom resources say what they are
        for item in items:
            del item["apiVersion"], item["kind"]
    head = {"kind": f"{request.resource.kind}List", "apiVersion": request.resource.api_version, "metadata": metadata}
    return head | {"items": items}


def requested_version(request: ResourceRequest) -> int:
    """Return the request's resourceVersion, or 0 if any will do. Raise a 504 if it is in the future."""
    version = request.number("resourceVersion") or 0
    if version > request.plane.version:
        why = f"Timeout: Too large resource version: {version}, current: {request.plane.version}"
        raise ApiError(504, "Timeout", why, [Cause("ResourceVersionTooLarge", "Too large resource version")])
    return version


class _PagedList(NamedTuple):
    """The whole result of a list that is being read in pages."""

    kind_and_namespace: tuple[str, str]
    version: int
    objects: list[Object]


class Paginator:
    """Serves lists in pages. The objects are selected once, so that every page shows the same instant.

    A continue token is `HANDLE-INDEX`: which list, and where its next page starts.
    """

    def __init__(self) -> None:
        self._open: dict[str, _PagedList] = {}

    def page(self, request: ResourceRequest) -> Json:
        limit, token = max(request.number("limit") or 0, 0), request.query.get("continue")
        handle, start, listed = self._resume(request, token) if token else self._begin(request)
        end = start + limit if limit else len(listed.objects)
        metadata: Json = {"resourceVersion": str(listed.version)}
        if end < len(listed.objects):
            metadata |= {"continue": f"{handle}-{end}", "remainingItemCount": len(listed.objects) - end}
        content = encode_list(request, listed.objects[start:end], metadata)
        if token or "continue" in metadata:  # the last page too may be asked for again
            self._open.pop(handle, None)
            self._open[handle] = listed
        if len(self._open) > _MAX_PAGED_LISTS:
            del self._open[next(iter(self._open))]
        return content

    def _begin(self, request: ResourceRequest) -> tuple[str, int, _PagedList]:
        version, now = requested_version(request), request.plane.version
        if request.choice("resourceVersionMatch", "Exact", "NotOlderThan") == "Exact" and version != now:
            raise ApiError(410, "Expired", f"too old resource version: {version} ({now})")
        listed = _PagedList((request.kind, request.namespace), now, ObjectSelection(request).objects())
        return secrets.token_hex(8), 0, listed

    def _resume(self, request: ResourceRequest, token: str) -> tuple[str, int, _PagedList]:
        handle, _, start = token.partition("-")
        listed = self._open.get(handle)
        is_of_another_list = listed and listed.kind_and_namespace != (request.kind, request.namespace)
        if is_of_another_list or not re.fullmatch("[0-9]{1,11}", start):
            raise bad_request("invalid continue token")
        if listed is None:
            why = "The provided continue parameter is too old to display a consistent list result."
            raise ApiError(410, "Expired", f"{why} You can start a new list without the continue parameter.")
        return handle, int(start), listed
