"""Tables, which `kubectl get` asks for and prints as they come."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime

import msgspec

from podplan.cluster.rendering import plain
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.paths import at
from podplan.model.pods import Pod
from podplan.sandbox import columns, pod_rows
from podplan.sandbox.calls import Call
from podplan.sandbox.catalog import CustomResource, PrinterColumn
from podplan.sandbox.cells import age
from podplan.sandbox.presentation import presented

_META = "meta.k8s.io/v1"
_READ_AS = {"Event": "v1", "HorizontalPodAutoscaler": "autoscaling/v2"}


def metadata_only(obj: Object) -> Json:
    metadata = plain(obj.metadata) | {"resourceVersion": str(obj.version or 1)}
    return {"kind": "PartialObjectMetadata", "apiVersion": _META, "metadata": metadata}


def _custom_cell(column: PrinterColumn) -> columns.Cell:
    def cell(document: Json, now: datetime) -> object:
        value = at(document, column.json_path)
        if value is None or column.type not in ("date", "string"):
            return value
        if column.type == "date":
            return age(value, now, "<invalid>")
        return msgspec.json.encode(value).decode() if isinstance(value, dict | list | bool) else str(value)

    return cell


def _columns(call: Call) -> list[tuple[str, columns.Cell]]:
    resource, named = call.resource, columns.name_cell(call.kind)
    if isinstance(resource, CustomResource):
        own = [("+" * bool(c.priority) + c.name, _custom_cell(c)) for c in resource.defined.additional_printer_columns]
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


def table(call: Call, objects: Sequence[Object], metadata: Json) -> Json:
    plane, resource, now = call.plane, call.resource, call.plane.now
    attachments: dict[str, Callable[[Object], Json | None]] = {"None": lambda _: None, "Object": call.show}
    attach = attachments.get(call.query.get("includeObject", ""), metadata_only)
    layout = _columns(call)
    api_version = _READ_AS.get(resource.kind, resource.api_version) if resource.type else resource.api_version

    def cells(obj: Object) -> list[object]:
        if isinstance(obj, Pod):
            return pod_rows.row(obj, now)
        document = presented(plane, obj, api_version)
        return [cell(document, now) for _, cell in layout]

    headings = pod_rows.HEADINGS if call.kind == Pod.KIND else [heading for heading, _ in layout]
    return _table(headings, [{"cells": cells(obj), "object": attach(obj)} for obj in objects], metadata)


def scale_table(call: Call, obj: Object, scale: Json) -> Json:
    counts = at(scale, ".spec.replicas", 0), at(scale, ".status.replicas", 0)
    row = {"cells": [obj.name, *counts, age(obj.metadata.creation_timestamp, call.plane.now)], "object": scale}
    return _table(("Name", "Desired", "Available", "Age"), [row], {"resourceVersion": str(obj.version or 1)})
