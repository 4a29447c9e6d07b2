"""The table of a kind: its headings, and the cells of each object."""

from collections.abc import Sequence
from datetime import datetime

import msgspec

from podplan.cluster.plane import ControlPlane
from podplan.model.base import Object, Part
from podplan.model.documents import Json, group_kind
from podplan.model.paths import at
from podplan.model.pods import Pod
from podplan.printers import columns, pods
from podplan.printers.cells import age
from podplan.printers.presentation import presented

_READ_AS = {"Event": "v1", "HorizontalPodAutoscaler": "autoscaling/v2"}
"""The API version whose fields the columns of these kinds read."""


class PrinterColumn(Part, frozen=True):
    """One of a CustomResourceDefinition's `additionalPrinterColumns`."""

    name: str = ""
    type: str = "string"
    priority: int = 0
    json_path: str = ""


def _custom_cell(column: PrinterColumn) -> columns.CellGetter:
    def cell(document: Json, now: datetime) -> object:
        value = at(document, column.json_path)
        if value is None or column.type not in ("date", "string"):
            return value
        if column.type == "date":
            return age(value, now, "<invalid>")
        return msgspec.json.encode(value).decode() if isinstance(value, dict | list | bool) else str(value)

    return cell


class TableLayout:
    """The columns of one kind. A heading that starts with `+` is shown only by `-o wide`."""

    def __init__(self, kind: str, api_version: str, custom: Sequence[PrinterColumn] | None = None) -> None:
        """`custom` is None for a built-in kind, and else the columns that the kind's definition adds."""
        name = ("Name", columns.name_cell(group_kind(api_version, kind)))
        if custom is None:
            self._api_version = _READ_AS.get(kind, api_version)
            own = list(columns.BY_KIND.get(kind, columns.CREATED).items())
            self._columns = own if kind == "Event" else [name, *own]
        else:
            self._api_version = api_version
            own = [(f"+{column.name}" if column.priority else column.name, _custom_cell(column)) for column in custom]
            self._columns = [name, *(own or columns.AGE.items())]
        is_pod = group_kind(api_version, kind) == Pod.KIND
        self.headings: Sequence[str] = pods.HEADINGS if is_pod else [heading for heading, _ in self._columns]

    def row(self, plane: ControlPlane, obj: Object) -> list[object]:
        if isinstance(obj, Pod):
            return pods.row(obj, plane.now)
        document = presented(plane, obj, self._api_version)
        return [cell(document, plane.now) for _, cell in self._columns]
