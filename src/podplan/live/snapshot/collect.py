"""Lists every kind that affects placement from a real cluster. It never asks for Secrets, and lists no ConfigMaps."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from podplan.cluster.inventory import FORMAT_VERSION, Inventory
from podplan.cluster.plane import ControlPlane
from podplan.live.client.connection import Connection, RefusedError
from podplan.live.client.reading import fetch, listing, parsed
from podplan.live.snapshot.config_maps import CONFIG_MAP, get_config_maps
from podplan.model import kinds, schema
from podplan.model.base import OwnerReference, Part
from podplan.model.decoding import Decoder
from podplan.model.errors import PodplanError
from podplan.model.kinds import ApiKind
from podplan.model.warnings import Warnings
from podplan.readers.dumps import ReadProgress
from podplan.readers.objects import gc_paused
from podplan.simulator.load import loader

_AUTOSCALERS = re.compile("autoscaler|karpenter|eks-auto-mode")
_EVENT_SELECTOR = "involvedObject.kind=Pod,source!=kubelet,source!=default-scheduler"
_OWNED_KINDS = ("Pod", "ReplicaSet", "Deployment", "StatefulSet", "Job")


class _ListedMetadata(Part, frozen=True, gc=False):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    owner_references: tuple[OwnerReference, ...] | None = None


class _NodeNameSpec(Part, frozen=True, gc=False):
    node_name: str = ""


class _ObjectSummary(Part, frozen=True, gc=False):
    metadata: _ListedMetadata = _ListedMetadata()
    spec: _NodeNameSpec = _NodeNameSpec()


class _ListedEvent(Part, frozen=True):
    involved_object: _ListedMetadata = _ListedMetadata()
    source: dict[str, str] = {}
    reporting_component: str = ""


class _VersionInfo(Part, frozen=True):
    git_version: str = ""
    group_version: str = ""


class _APIGroup(Part, frozen=True):
    name: str
    preferred_version: _VersionInfo = _VersionInfo()
    versions: tuple[_VersionInfo, ...] = ()


class _APIResource(Struct):
    name: str
    kind: str


class _Discovery(Struct):
    groups: list[_APIGroup] = []
    resources: list[_APIResource] = []


class ListedCluster(NamedTuple):
    """The objects that were listed from a cluster, as the server sent them: mostly without apiVersion and kind."""

    items: dict[ApiKind, list[Raw]]
    forbidden: dict[str, str]
    """For each kind that could not be listed, what answers miss."""
    kubernetes: str
    """The server's version."""

    def inventory(self) -> Inventory:
        # A kind that the cluster does not serve has no objects, so the snapshot lacks none.
        optional = (kind.group_kind for kind in kinds.OPTIONAL if kind.group_kind in kinds.TYPES)
        complete = [kind for kind in optional if kind not in self.forbidden]
        listed = tuple(dict.fromkeys([kind.group_kind for kind in self.items if kind is not CONFIG_MAP] + complete))
        return Inventory(
            format_version=FORMAT_VERSION, kinds=listed, kubernetes=self.kubernetes, forbidden=self.forbidden
        )


def server_version(connection: Connection) -> str:
    return fetch(connection, "/version", _VersionInfo).git_version


def _custom_kinds(
    connection: Connection, wanted: dict[tuple[str, str], str], forbidden: dict[str, str]
) -> Iterator[ApiKind]:
    """Find each wanted group and kind through discovery. One whose discovery is refused is added to `forbidden`."""
    groups = {group.name: group for group in fetch(connection, "/apis", _Discovery).groups}
    for (name, kind), missed in wanted.items():
        group = groups.get(name)
        for version in dict.fromkeys((group.preferred_version, *group.versions) if group else ()):
            try:
                served = fetch(connection, f"/apis/{version.group_version}", _Discovery).resources
            except RefusedError:  # the server behind an aggregated API may be down
                forbidden[f"{kind}.{name}"] = missed
                break
            if plural := next((r.name for r in served if r.kind == kind and "/" not in r.name), None):
                yield ApiKind(version.group_version, kind, plural, missed)
                break


def _references(items: dict[ApiKind, list[Raw]]) -> tuple[set[tuple[str, str]], set[str]]:
    """Return the groups and kinds of custom controllers, and the UIDs of the pods that have no node."""
    owners, waiting = set(), set()
    for kind in (kind for kind in items if kind.kind in _OWNED_KINDS):
        for summary in (parsed(raw, _ObjectSummary) for raw in items[kind]):
            owners |= {(o.api_version, o.kind) for o in summary.metadata.owner_references or () if o.controller}
            if kind is kinds.POD and not summary.spec.node_name:
                waiting.add(summary.metadata.uid)
    built_in = {resource.group for resource in schema.resources()}
    grouped = {(api_version.rpartition("/")[0], kind) for api_version, kind in owners}
    return {(group, kind) for group, kind in grouped if group not in built_in}, waiting


def _from_an_autoscaler(raw: Raw, waiting: set[str]) -> bool:
    """Return True if an Event is an autoscaler's, about one of the pods that have no node."""
    event = parsed(raw, _ListedEvent)
    source = event.source.get("component") or event.reporting_component
    return event.involved_object.uid in waiting and bool(_AUTOSCALERS.search(source))


def _pod_webhook_name(raw: Raw) -> Iterator[Raw]:
    """Yield a webhook configuration's name alone, if it sees pods. Its address may hold a credential."""
    configuration = parsed(raw, dict)
    rules = (rule for webhook in configuration.get("webhooks") or () for rule in webhook.get("rules") or ())
    if any({"pods", "*", "*/*"} & set(rule.get("resources") or ()) for rule in rules):
        yield Raw(msgspec.json.encode({"metadata": {"name": configuration["metadata"]["name"]}}))


def _name_only(raw: Raw) -> Raw:
    metadata = parsed(raw, _ObjectSummary).metadata
    return Raw(msgspec.json.encode({"metadata": {"name": metadata.name, "namespace": metadata.namespace}}))


def list_cluster(connection: Connection, progress: ReadProgress | None = None) -> ListedCluster:
    """List the built-in kinds, the custom kinds that own pods, known add-ons, and autoscalers' Events."""
    listed_cluster = ListedCluster({}, {}, server_version(connection))

    def read(kind: ApiKind, selector: str = "", advance: Callable[[float], None] | None = None) -> list[Raw]:
        try:
            listed_cluster.items[kind] = listing(connection, kind.path, selector, advance).items
        except RefusedError as error:
            if error.code == 403:
                listed_cluster.forbidden[kind.group_kind] = kind.if_missing
            elif error.code != 404 or kind in (kinds.POD, kinds.NODE):  # every API server serves these two
                raise PodplanError(f"{kind.plural} cannot be listed: {error}") from None
        return listed_cluster.items.get(kind, [])

    report = progress or (lambda done, total: None)
    read(kinds.POD, advance=lambda share: report(int(share * 60), 100))  # pods are most of the bytes
    for number, kind in enumerate(kinds.BUILT_IN[1:]):
        report(60 + 40 * number // len(kinds.BUILT_IN), 100)
        read(kind)
    if kinds.POD not in listed_cluster.items and kinds.NODE not in listed_cluster.items:
        raise PodplanError(f"context {connection.context} may list neither the cluster's nodes nor all of its pods")
    if accounts := listed_cluster.items.get(kinds.SERVICE_ACCOUNT):
        listed_cluster.items[kinds.SERVICE_ACCOUNT] = [_name_only(raw) for raw in accounts]
    for kind in kinds.WEBHOOKS:
        if found := read(kind):
            listed_cluster.items[kind] = [named for raw in found for named in _pod_webhook_name(raw)]
    owners, waiting = _references(listed_cluster.items)
    wanted = dict.fromkeys(sorted(owners), kinds.IF_OWNERS_MISSING)
    wanted |= {(kind.group, kind.kind): kind.if_missing for kind in kinds.OPTIONAL}
    for kind in _custom_kinds(connection, wanted, listed_cluster.forbidden):
        read(kind)
    if waiting and (found := read(kinds.EVENT, _EVENT_SELECTOR)):
        listed_cluster.items[kinds.EVENT] = [raw for raw in found if _from_an_autoscaler(raw, waiting)]
    if config_maps := get_config_maps(connection, listed_cluster.items, listed_cluster.forbidden):
        listed_cluster.items[CONFIG_MAP] = config_maps
    return listed_cluster


def open_live(connection: Connection, settings: loader.Settings, progress: ReadProgress | None = None) -> ControlPlane:
    """Load a control plane straight from a real cluster. Nothing is redacted, since nothing is saved."""
    decoder = Decoder()
    with gc_paused():
        listed_cluster = list_cluster(connection, progress)
        objects = [decoder.from_document(listed_cluster.inventory().document())]
        for kind, items in listed_cluster.items.items():
            try:
                objects += [decoder.decode(raw, kind.api_version, kind.kind) for raw in items]
            except ValueError as error:
                raise PodplanError(f"one of the cluster's {kind.plural} cannot be read: {error}") from None
    return loader.load(objects, settings, Warnings(), f"context {connection.context}")
