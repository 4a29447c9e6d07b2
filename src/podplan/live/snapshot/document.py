"""Writes the objects that were listed from a cluster as a snapshot: a redacted List that `-c` reads."""

from collections.abc import Callable, Iterator

import msgspec
from msgspec.structs import replace

from podplan.controllers.workloads.operators.registry import snapshot_fields
from podplan.live.snapshot.anonymizing import Anonymizer
from podplan.live.snapshot.collect import ListedCluster
from podplan.live.snapshot.config_maps import CONFIG_MAP
from podplan.model.documents import Json, group_kind
from podplan.readers import snapshot_key
from podplan.readers.dumps import ReadProgress
from podplan.readers.redaction import redact
from podplan.readers.saving import dump_lines


def _documents(listed_cluster: ListedCluster) -> Iterator[Json]:
    for kind, items in listed_cluster.items.items():
        for raw in items:
            yield {"apiVersion": kind.api_version, "kind": kind.kind} | msgspec.json.decode(raw)


def redacted_object(document: Json, key: bytes) -> Json:
    """Return an object as a snapshot holds it, with the fields that its adapter reads if it has one."""
    kind = group_kind(document["apiVersion"], document["kind"])
    is_reduced_already = kind == CONFIG_MAP.group_kind
    return document if is_reduced_already else redact(document, key, kept=snapshot_fields(kind))


def _key(warn: Callable[[str], None]) -> bytes:
    try:
        return snapshot_key.get_or_create()
    except OSError as error:
        problem = f"the snapshot key cannot be kept in {snapshot_key.path()} ({error.strerror})"
        warn(f"{problem}, so environments cannot be compared with this snapshot's; set {snapshot_key.VARIABLE}")
        return snapshot_key.generate()


def _redacted(listed_cluster: ListedCluster, key: bytes) -> Iterator[Json]:
    yield replace(listed_cluster.inventory(), key_id=snapshot_key.id_of(key)).document()
    for document in _documents(listed_cluster):
        yield redacted_object(document, key)


def _anonymized(listed_cluster: ListedCluster) -> Iterator[Json]:
    anonymizer, inventory = Anonymizer.for_cluster(_documents(listed_cluster)), listed_cluster.inventory()
    kinds = tuple(map(anonymizer.text, inventory.kinds))
    forbidden = {anonymizer.text(kind): missed for kind, missed in inventory.forbidden.items()}
    yield replace(inventory, kinds=kinds, forbidden=forbidden).document()
    key = snapshot_key.generate()  # kept nowhere, since no manifest applies to the renamed objects
    for document in _documents(listed_cluster):
        yield anonymizer.document(redacted_object(document, key))


def lines_of(
    listed_cluster: ListedCluster, *, anonymize: bool, warn: Callable[[str], None], progress: ReadProgress | None = None
) -> Iterator[bytes]:
    """Yield the bytes of a snapshot."""
    documents = _anonymized(listed_cluster) if anonymize else _redacted(listed_cluster, _key(warn))
    total = sum(map(len, listed_cluster.items.values()))
    for done, line in enumerate(dump_lines(documents)):
        if progress and done % 500 == 0:
            progress(min(done, total), total)
        yield line
