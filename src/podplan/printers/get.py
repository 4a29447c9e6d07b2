"""What `kubectl get` prints, in each of its output formats."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

import msgspec
import yaml

from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model import schema
from podplan.model.base import Object
from podplan.model.custom_kinds import DEFINITIONS
from podplan.model.documents import Json
from podplan.model.paths import at, every
from podplan.model.quantities import nanos
from podplan.printers.cells import NONE, joined, labels_text
from podplan.printers.presentation import presented
from podplan.printers.tables import PrinterColumn, TableLayout
from podplan.printers.tabwriter import aligned

REDACTED = "REDACTED"


class TableOptions(NamedTuple):
    """The flags of `kubectl get` that shape a table."""

    wide: bool = False
    headers: bool = True
    namespaces: bool = False
    kinds: bool = False
    labels: bool = False
    label_columns: Sequence[str] = ()


def document_of(plane: ControlPlane, obj: Object) -> Json:
    """Return an object as kubectl would receive it, but without a Secret's values, since output ends up in logs."""
    document = presented(plane, obj, obj.api_version)
    document["metadata"].pop("managedFields", None)
    if obj.group_kind == "Secret":
        for field in {"data", "stringData"} & document.keys():
            document[field] = dict.fromkeys(document[field], REDACTED) if isinstance(document[field], dict) else None
        if annotations := document["metadata"].get("annotations"):  # kubectl apply keeps a copy there
            document["metadata"]["annotations"] = dict.fromkeys(annotations, REDACTED)
    return document


def as_list(documents: list[Json]) -> Json:
    return {"apiVersion": "v1", "items": documents, "kind": "List", "metadata": {"resourceVersion": ""}}


def as_json(document: Json) -> str:
    return json.dumps(document, indent=4, sort_keys=True, ensure_ascii=False)


class _Dumper(yaml.SafeDumper):
    """Quotes strings as kubectl does, and writes no aliases."""

    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        tag, style = "tag:yaml.org,2002:str", None
        if "\n" in text:
            style = "|"
        elif self.resolve(yaml.ScalarNode, text, (True, False)) != tag:  # type: ignore[no-untyped-call]
            style = '"'
        return self.represent_scalar(tag, text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def as_yaml(document: Json) -> str:
    return yaml.dump(document, Dumper=_Dumper, allow_unicode=True)


def sort_key(value: object) -> tuple[int, int, list[str]]:
    """Order the values of --sort-by: missing ones, then numbers and quantities, then text with its digits by size."""
    if value is None:
        return 0, 0, []
    with suppress(ValueError):
        return 1, nanos(str(value)), []
    return 2, 0, [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(value))]


def _go_text(value: object) -> str:
    """Format a value as Go's `%v` does, on one line."""
    if isinstance(value, dict):
        return "map[" + " ".join(f"{key}:{_go_text(item)}" for key, item in sorted(value.items())) + "]"
    if isinstance(value, list):
        return "[" + " ".join(map(_go_text, value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    first, newline, _ = str(value).partition("\n")
    return f"{first}..." if newline else first


def table_lines(headings: Sequence[str], rows: list[list[str]], headers: bool) -> list[str]:
    """Return a table's lines, spaced as `kubectl get` spaces them."""
    return aligned([headings, *rows] if headers else rows, padding=3, min_width=6)


def custom_columns(documents: list[Json], paths: Sequence[tuple[str, str]], headers: bool) -> list[str]:
    """Return the lines of `-o custom-columns`. `paths` has each column's heading and path."""
    rows = [[joined(map(_go_text, every(document, path)), NONE) for _, path in paths] for document in documents]
    return table_lines([heading for heading, _ in paths], rows, headers)


def layout_of(plane: ControlPlane, obj: Object) -> TableLayout:
    """Return the columns of the object's kind. A custom kind has those of its definition, if the cluster has that."""
    if schema.resource_for(obj.api_version, obj.kind):
        return TableLayout(obj.kind, obj.api_version)
    group, _, version = obj.api_version.rpartition("/")
    custom: list[PrinterColumn] = []
    for definition in plane.store.list_kind(DEFINITIONS):
        spec = render(plane, definition).get("spec")
        if (at(spec, ".group"), at(spec, ".names.kind")) == (group, obj.kind):
            columns = at(spec, f'.versions[?(@.name=="{version}")].additionalPrinterColumns', [])
            with suppress(msgspec.ValidationError):
                custom = msgspec.convert(columns, list[PrinterColumn])
    return TableLayout(obj.kind, obj.api_version, custom)


def _table(plane: ControlPlane, objects: Sequence[Object], options: TableOptions) -> list[str]:
    layout = layout_of(plane, objects[0])
    shown = [n for n, heading in enumerate(layout.headings) if options.wide or not heading.startswith("+")]
    headings = [layout.headings[n].removeprefix("+").upper() for n in shown]
    has_names, has_namespaces = headings[0] == "NAME", options.namespaces and bool(objects[0].namespace)
    headings += [key.rpartition("/")[2].upper() for key in options.label_columns]
    if options.labels:
        headings.append("LABELS")
    rows = []
    for obj in objects:
        cells = layout.row(plane, obj)
        row = ["" if cells[n] is None else _go_text(cells[n]) for n in shown]
        if options.kinds and has_names:
            row[0] = f"{obj.group_kind.lower()}/{row[0]}"
        row += [obj.labels.get(key, "") for key in options.label_columns]
        if options.labels:
            row.append(labels_text(obj.labels))
        rows.append([obj.namespace, *row] if has_namespaces else row)
    return table_lines(["NAMESPACE", *headings] if has_namespaces else headings, rows, options.headers)


def tables(plane: ControlPlane, objects: Sequence[Object], options: TableOptions) -> list[str]:
    """Return a table for each run of objects of one kind."""
    lines: list[str] = []
    for _, group in groupby(objects, lambda obj: obj.group_kind):
        if lines and options.headers:
            lines.append("")
        lines += _table(plane, list(group), options)
    return lines
