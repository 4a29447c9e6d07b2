"""The state of a sandbox, as a dump."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from podplan.cluster import gaps
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.intake import node_groups
from podplan.intake.saving import privately
from podplan.model.decoding import TYPES


def lines_of(plane: ControlPlane) -> Iterator[bytes]:
    # What the first dump left out is still unknown.
    inventory = gaps.inventory(list(TYPES.keys() - plane.recorded.unknown_kinds))
    yield b'{"apiVersion":"v1","kind":"List","items":[\n' + msgspec.json.encode(inventory)
    for obj in plane.store.everything():
        document = render(plane, obj)
        if node_groups.claims(obj.api_version, obj.kind):
            document |= {"metadata": {"name": obj.name, "annotations": {node_groups.NODES_LISTED: "true"}}}
        yield b",\n" + msgspec.json.encode(document)
    yield b"\n]}\n"


def save(plane: ControlPlane, path: Path) -> None:
    with privately(path) as file:
        file.writelines(lines_of(plane))
