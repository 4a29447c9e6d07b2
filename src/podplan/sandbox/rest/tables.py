"""Tables, which `kubectl get` asks for and prints as they come."""

from collections.abc import Callable, Iterable, Sequence

from podplan.cluster.rendering import to_json
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.paths import at
from podplan.printers.cells import age
from podplan.printers.tables import TableLayout
from podplan.sandbox.discovery.catalog import DefinedResource
from podplan.sandbox.rest.request import ResourceRequest

_META = "meta.k8s.io/v1"


def metadata_only(obj: Object) -> Json:
    """Return the object as a PartialObjectMetadata."""
    metadata = to_json(obj.metadata) | {"resourceVersion": str(obj.version or 1)}
    return {"kind": "PartialObjectMetadata", "apiVersion": _META, "metadata": metadata}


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
    attachments: dict[str, Callable[[Object], Json | None]] = {"None": lambda _: None, "Object": request.present}
    attach = attachments.get(request.query.get("includeObject", ""), metadata_only)
    resource = request.resource
    custom = resource.defined.additional_printer_columns if isinstance(resource, DefinedResource) else None
    layout = TableLayout(resource.kind, resource.api_version, custom)
    rows = [{"cells": layout.row(request.plane, obj), "object": attach(obj)} for obj in objects]
    return _table(layout.headings, rows, metadata)


def scale_table(request: ResourceRequest, obj: Object, scale: Json) -> Json:
    counts = at(scale, ".spec.replicas", 0), at(scale, ".status.replicas", 0)
    row = {"cells": [obj.name, *counts, age(obj.metadata.creation_timestamp, request.plane.now)], "object": scale}
    return _table(("Name", "Desired", "Available", "Age"), [row], {"resourceVersion": str(obj.version or 1)})
