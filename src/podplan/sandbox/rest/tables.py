"""Tables, which `kubectl get` asks for and prints as they come."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

import msgspec

from podplan.cluster.rendering import to_json
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.paths import at
from podplan.model.pods import Pod
from podplan.sandbox.discovery.catalog import DefinedResource, PrinterColumn
from podplan.sandbox.printers import columns, pods
from podplan.sandbox.printers.cells import age
from podplan.sandbox.rest.presentation import presented
from podplan.sandbox.rest.request import ResourceRequest

_META = "meta.k8s.io/v1"
_READ_AS = {"Event": "v1", "HorizontalPodAutoscaler": "autoscaling/v2"}
"""The API version whose fields the columns of these kinds read."""


def metadata_only(obj: Object) -> Json:
    """Return the object as a PartialObjectMetadata."""
    metadata = to_json(obj.metadata) | {"resourceVersion": str(obj.version or 1)}
    return {"kind": "PartialObjectMetadata", "apiVersion": _META, "metadata": metadata}


def _custom_cell(column: PrinterColumn) -> columns.CellGetter:
    def cell(document: Json, now: datetime) -> object:
        value = at(document, column.json_path)
        if value is None or column.type not in ("date", "string"):
            return value
        if column.type == "date":
            return age(value, now, "<invalid>")
        return msgspec.json.encode(value).decode() if isinstance(value, dict | list | bool) else str(value)

    return cell


def _columns(request: ResourceRequest) -> list[tuple[str, columns.CellGetter]]:
    """Return each column's heading, with a leading `+` if only `-o wide` shows it, and its cell getter."""
    resource, named = request.resource, columns.name_cell(request.kind)
    if isinstance(resource, DefinedResource):
        own = [
            (f"+{column.name}" if column.priority else column.name, _custom_cell(column))
            for column in resource.defined.additional_printer_columns
        ]
        return [("Name", named), *(own or columns.AGE.items())]
    own = list(columns.BY_KIND.get(resource.kind, columns.CREATED).items())
    return own if resource.kind == "Event" else [("Name", named), *own]


def _table(headings: Iterable[str], rows: list[Json], metadata: Json) -> Json:
    definitions = [
        {
            "name": heading.removeprefix("+"),
            "type": "string",
            "format": "name" if heading.removeprefix("+") == "Name" else "",
            "description": "",
            "priority": int(heading.startswith("+")),
        }
        for heading in headings
    ]
    return {"kind": "Table", "apiVersion": _META, "metadata": metadata, "columnDefinitions": definitions, "rows": rows}


def table(request: ResourceRequest, objects: Sequence[Object], metadata: Json) -> Json:
    """Return a Table of the objects. Each row carries as much of its object as `includeObject` asks for."""
    plane, resource, now = request.plane, request.resource, request.plane.now
    attachments: dict[str, Callable[[Object], Json | None]] = {"None": lambda _: None, "Object": request.present}
    attach = attachments.get(request.query.get("includeObject", ""), metadata_only)
    layout = _columns(request)
    api_version = _READ_AS.get(resource.kind, resource.api_version) if resource.type else resource.api_version

    def cells(obj: Object) -> list[object]:
        if isinstance(obj, Pod):
            return pods.row(obj, now)
        document = presented(plane, obj, api_version)
        return [cell(document, now) for _, cell in layout]

    headings = pods.HEADINGS if request.kind == Pod.KIND else [heading for heading, _ in layout]
    return _table(headings, [{"cells": cells(obj), "object": attach(obj)} for obj in objects], metadata)


def scale_table(request: ResourceRequest, obj: Object, scale: Json) -> Json:
    counts = at(scale, ".spec.replicas", 0), at(scale, ".status.replicas", 0)
    row = {"cells": [obj.name, *counts, age(obj.metadata.creation_timestamp, request.plane.now)], "object": scale}
    return _table(("Name", "Desired", "Available", "Age"), [row], {"resourceVersion": str(obj.version or 1)})
