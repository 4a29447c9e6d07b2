"""Builds a control plane from a dump. Loading runs no controller; `wiring.start` does that."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from podplan.apiserver import quota
from podplan.autoscaling import controller
from podplan.cluster import inventory
from podplan.cluster.choices import Identities
from podplan.cluster.observed import clouds
from podplan.cluster.plane import ControlPlane
from podplan.model import versions
from podplan.model.base import Object
from podplan.model.errors import InputError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import ResourceQuota
from podplan.model.versions import Version
from podplan.model.view import Assumptions
from podplan.model.warnings import Warnings
from podplan.readers.builtin import builtin_cluster
from podplan.readers.dumps import ReadProgress, read_dump
from podplan.readers.sources import Source
from podplan.scheduler.configuration import check_configuration
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.framework import SchedulerPlugin
from podplan.simulator import sandbox_state, unmodelled, wiring
from podplan.simulator.load import devices, gates, inference, partial_dumps, unknown_values
from podplan.simulator.load.populate import populate_store

BUILT_IN = "built-in"

_DEFAULT_TIME = datetime(2026, 1, 1, tzinfo=UTC)  # for a dump that has no times
_LATEST_TIME = datetime(9000, 1, 1, tzinfo=UTC)  # far enough from the last date there is that the clock can still run


class Settings(NamedTuple):
    """The user's choices for a control plane, beside its dump."""

    seed: int = 0
    kube_version: str | None = None
    assumptions: Assumptions = Assumptions()
    now: datetime | None = None
    """Where the clock starts. By default, at the dump's newest time."""
    plugins: Sequence[SchedulerPlugin] = ()
    """The user's own, which every profile gets."""
    feature_gates: Mapping[str, bool] = {}
    instance_types: Sequence[Source] = ()
    """The files of machine sizes and prices. They take the place of a saved sandbox's."""


def open_cluster(
    sources: Sequence[Source],
    settings: Settings,
    *,
    kind: str | None = None,
    recursive: bool = False,
    progress: ReadProgress | None = None,
) -> ControlPlane:
    """Read and load a dump or, with no sources, the built-in cluster."""
    warnings = Warnings()
    if not sources:
        return load(builtin_cluster(kind), settings, warnings, BUILT_IN)
    objects = read_dump(
        sources, warnings, recursive=recursive, progress=progress, check_configuration=check_configuration
    )
    names = dict.fromkeys(map(_name_of, sources))
    return load(objects, settings, warnings, ", ".join(names))


def _name_of(source: Source) -> str:
    if isinstance(source, dict):
        return "given objects"
    return "standard input" if source == "-" else str(source)


def load(objects: Sequence[Object], settings: Settings, warnings: Warnings, source: str) -> ControlPlane:
    """Build a control plane that holds a dump's objects, with the owners that it lacks inferred from their pods."""
    pods = [obj for obj in objects if type(obj) is Pod]
    others = [obj for obj in objects if type(obj) is not Pod]
    nodes = [obj for obj in others if isinstance(obj, Node)]
    stated = inventory.read(others)
    saved = stated.sandbox
    reported = {stated.kubernetes}
    if saved is None:
        reported.update(node.status.node_info.kubelet_version for node in nodes)
    version = choose_version(settings.kube_version, reported, warnings)
    shown = stated.feature_gates
    if shown is None:
        shown = dict.fromkeys(gates.in_use(pods, others), True)
    behaviours = gates.choose_behaviours(version, shown, settings.feature_gates, warnings)
    now = settings.now or _newest_time(pods, nodes, others)
    if saved:
        now = min(max(now, saved.time), _LATEST_TIME)
    plane = ControlPlane(behaviours, _assumptions(settings, saved, warnings), warnings, settings.seed, now)
    plane.dump_info = partial_dumps.inspect_dump(source, stated, pods, others)
    if saved:
        plane.dump_info = sandbox_state.restore_dump_info(plane, saved)
    # A dump may be podplan's own, whose UIDs the same seed would give again.
    uids = "".join([obj.metadata.uid for obj in objects])
    plane.identities = Identities(settings.seed ^ (crc32(uids.encode()) << 32))
    clouds.set_admission(plane, nodes)
    populate_store(plane, pods, [obj for obj in others if obj.group_kind != inventory.KIND])
    inference.infer_owners(plane)
    if saved is None:
        plane.dump_info = plane.dump_info._replace(never_ready=partial_dumps.find_never_ready(plane))
    partial_dumps.warn(plane, pods)
    unknown_values.warn(warnings, pods, others)
    for resource_quota in plane.store.all(ResourceQuota):
        quota.start(plane, resource_quota)
    plane.scheduler = Scheduler(plane, clouds.profiles(plane, settings.plugins))
    devices.allocate_for_running_pods(plane)
    plane.loaded = plane.store.fork()
    wiring.connect(plane)
    for obj in (*others, *(pod for pod in pods if not pod.node)):
        unmodelled.notice(plane, obj)
    unmodelled.notice_api_server(plane)
    controller.announce(plane)
    return plane


def _assumptions(settings: Settings, saved: inventory.SandboxState | None, warnings: Warnings) -> Assumptions:
    """Return the user's assumptions, with the instance types of their files or else of the saved sandbox."""
    if settings.instance_types:
        from podplan.readers.instance_types import read_instance_types

        return replace(settings.assumptions, instance_types=read_instance_types(settings.instance_types, warnings))
    if saved:
        return replace(settings.assumptions, instance_types=saved.instance_types)
    return settings.assumptions


def choose_version(asked: str | None, reported: set[str], warnings: Warnings) -> Version:
    """Return the Kubernetes version to act as: the one asked for, or else the newest that the cluster reports."""
    known = [version for text in reported if (version := Version.find(text))]
    # No kubelet is newer than its control plane, so the newest is the best guess.
    version = Version.parse(asked) if asked else max(known, default=versions.DEFAULT)
    if version < versions.OLDEST and asked:
        raise InputError(f"podplan knows Kubernetes 1.{versions.OLDEST.minor} to {versions.NEWEST}, not {version}")
    nearest = max(versions.OLDEST, min(version, versions.NEWEST))
    if nearest != version:
        warnings.add(f"podplan does not know Kubernetes {version}, and acts as 1.{nearest.minor}")
    return nearest


def _newest_time(pods: list[Pod], nodes: list[Node], others: list[Object]) -> datetime:
    """Return the latest past time in a dump, which is the best guess at when it was taken."""
    times = [obj.metadata.creation_timestamp for obj in (*pods, *others)]
    times += [pod.status.ready_changed_at or pod.status.started_at or pod.status.scheduled_at for pod in pods]
    for pod in pods:
        deadline, grace = pod.metadata.deletion_timestamp, pod.metadata.deletion_grace_period_seconds
        if deadline and grace is not None and 0 <= grace < deadline.timestamp():
            times.append(deadline - timedelta(seconds=grace))  # when the pod was deleted
    for node in nodes:
        times += [c.last_heartbeat_time or c.last_transition_time for c in node.status.conditions]
        times += [taint.time_added for taint in node.spec.taints]
    return min(max(filter(None, times), default=_DEFAULT_TIME), _LATEST_TIME)
