"""The state of a sandbox, as a dump."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from podplan.cluster import gaps
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.intake.saving import privately
from podplan.model.decoding import TYPES


def _dump(plane: ControlPlane) -> Iterator[bytes]:
    # What the first dump left out is still unknown.
    inventory = gaps.inventory(list(TYPES.keys() - plane.recorded.unknown_kinds))
    yield b'{"apiVersion":"v1","kind":"List","items":[\n' + msgspec.json.encode(inventory)
    for obj in plane.store.everything():
        yield b",\n" + msgspec.json.encode(render(plane, obj))
    yield b"\n]}\n"


def save(plane: ControlPlane, path: Path) -> None:
    with privately(path) as file:
        file.writelines(_dump(plane))
