"""Writes the state of a sandbox as a dump that `-c` reads."""

from collections.abc import Iterator

from msgspec.structs import replace

from podplan.autoscaling.actuation import without_drain_taint
from podplan.cluster.inventory import FORMAT_VERSION, Inventory
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.kinds import TYPES
from podplan.model.nodes import Node
from podplan.readers import node_groups, snapshot_key
from podplan.readers.saving import dump_lines
from podplan.sandbox.rest.field_managers import annotate_for_saving
from podplan.simulator import sandbox_state


def _inventory(plane: ControlPlane) -> Inventory:
    dump = plane.dump_info
    inventory = replace(
        dump.inventory,
        format_version=FORMAT_VERSION,
        kinds=tuple(TYPES.keys() - dump.unknown_kinds),
        kubernetes=f"v{plane.behaviours.version}",
        feature_gates=dict(plane.behaviours.feature_gates),
        sandbox=sandbox_state.capture(plane),
        salt="",
    )
    if dump.inventory.salt:
        # A version 1 snapshot's salt would let any reader of the new file check guesses.
        try:
            key = snapshot_key.get_or_create()
        except (OSError, InputError):  # the sandbox's state matters more; loading will say that the key is missing
            key = snapshot_key.generate()
        encrypted = snapshot_key.encrypt(dump.inventory.salt, key)
        inventory = replace(inventory, key_id=snapshot_key.id_of(key), encrypted_salt=encrypted)
    return inventory


def _documents(plane: ControlPlane) -> Iterator[Json]:
    yield _inventory(plane).document()
    for obj in plane.store.all_objects():
        # An autoscaler's drains are not saved. It starts afresh, and a real one then removes its taints too.
        document = render(plane, without_drain_taint(plane, obj) if isinstance(obj, Node) else obj)
        annotate_for_saving(plane, obj, document)
        if node_groups.is_node_group(obj.api_version, obj.kind):
            document |= {"metadata": {"name": obj.name, "annotations": {node_groups.NODES_LISTED: "true"}}}
        yield document


def lines_of(plane: ControlPlane) -> Iterator[bytes]:
    """Return the bytes of a dump that holds the Inventory and then every object."""
    return dump_lines(_documents(plane))
