"""What a cluster shows of its cluster autoscaler: its flags, its version and its two ConfigMaps."""

import re
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import msgspec

from podplan.cluster.observed import autoscaler_events
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.cluster.store import Ref, ref_of
from podplan.model.base import Object, Part
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec
from podplan.model.taints import DELETION_CANDIDATE, TO_BE_DELETED
from podplan.model.versions import Version
from podplan.model.workloads import Deployment
from podplan.readers import autoscaler_flags, autoscaler_maps
from podplan.readers.autoscaler_flags import IMAGE, Flags
from podplan.readers.autoscaler_maps import GroupSize

NAME = "cluster-autoscaler"
ANNOTATIONS = "cluster-autoscaler.kubernetes.io/"

_NODES_VALUE = re.compile(r"([0-9]{1,6}):([0-9]{1,6}):(.+)")


class ClusterAutoscalerSettings(NamedTuple):
    """How the cluster autoscaler is set up. Its properties are the rules that differ between versions."""

    flags: Flags
    version: Version
    """That of its image or, if the dump lacks it, the cluster's."""
    stopped: bool = False
    """Whether its Deployment has been deleted or scaled to zero since the dump."""

    def _since(self, first: int, backports: Mapping[int, int]) -> bool:
        """Return True from 1.`first` on, and from the given patch of each earlier minor version."""
        minor, patch = self.version
        return minor >= first or (minor in backports and patch >= backports[minor])

    @property
    def expanders(self) -> list[str]:
        default = "least-waste" if self.version.minor >= 33 else "random"
        return (self.flags.expander or default).split(",")

    @property
    def threshold_is_inclusive(self) -> bool:
        """Whether a node that is exactly at the utilization threshold may go."""
        return self._since(35, {32: 6, 33: 4, 34: 3})

    @property
    def system_pods_time_out(self) -> bool:
        """Whether a kube-system pod with no budget stops blocking its node once it is old enough."""
        return self.version.minor >= 33

    @property
    def waits_for_completion(self) -> bool:
        """Whether `safe-to-evict: on-completion` is understood."""
        return self.version.minor >= 36

    @property
    def drained_node_is_no_domain(self) -> bool:
        """Whether the node is taken out of the simulation in which its pods are moved, and not just emptied."""
        return self._since(33, {32: 5}) and not self.drained_node_is_tainted

    @property
    def drained_node_is_tainted(self) -> bool:
        """Whether the node stays in that simulation with the taint that it would have during its drain."""
        return self._since(36, {33: 5, 34: 4, 35: 1})


class _ConfigMapData(Part, frozen=True):
    data: dict[str, str] | None = None


def runs_it(spec: PodSpec) -> bool:
    """Return True if a pod with this spec is the cluster autoscaler."""
    return any(IMAGE in container.image for container in spec.containers)


def _find_workload(plane: ControlPlane) -> Ref | None:
    """Return the dump's Deployment of the autoscaler or, failing that, its pod."""
    store = plane.loaded
    one_per_spec = {id(pod.spec): pod for pod in store.all(Pod) if pod.active}.values()
    if pod := next((pod for pod in one_per_spec if runs_it(pod.spec)), None):
        owner = workload_of(store, pod)
        return owner if isinstance(store.find(*owner), Deployment) else ref_of(pod)
    deployments = [each for each in store.all(Deployment) if runs_it(each.spec.template.spec)]
    return ref_of(max(deployments, key=lambda each: each.spec.replicas)) if deployments else None


def _has_no_replicas(workload: Object | None) -> bool:
    return workload is None or (isinstance(workload, Deployment) and not workload.spec.replicas)


def workload(plane: ControlPlane) -> Ref | None:
    return plane.cached("the cluster autoscaler's workload", lambda: _find_workload(plane))


def _read_settings(plane: ControlPlane, obj: Object) -> ClusterAutoscalerSettings:
    container = autoscaler_flags.container_of(render(plane, obj)) or {}
    unreadable = "these flags of the cluster autoscaler cannot be read, so their defaults are used"
    flags = autoscaler_flags.parse(
        autoscaler_flags.words_of(container), lambda flag: plane.warnings.add(unreadable, flag)
    )
    tag = str(container.get("image")).partition("@")[0].rpartition(":")[2]
    return ClusterAutoscalerSettings(flags, Version.find(tag) or Version(plane.behaviours.version.minor))


def settings(plane: ControlPlane) -> ClusterAutoscalerSettings:
    """Return the autoscaler's present settings, which follow edits to its Deployment."""
    ref = workload(plane)
    if ref is None:
        return ClusterAutoscalerSettings(Flags(), Version(plane.behaviours.version.minor))
    present, loaded = plane.store.find(*ref), plane.loaded.find(*ref)
    obj = present if isinstance(present, Deployment) else loaded
    assert obj is not None
    key: Hashable = obj.spec.template if isinstance(obj, Deployment) else None
    found = plane.cached(("the cluster autoscaler's settings", key), lambda: _read_settings(plane, obj))
    was_running = isinstance(loaded, Deployment) and not _has_no_replicas(loaded)
    return found._replace(stopped=was_running and _has_no_replicas(present))


def _config_map_entry(plane: ControlPlane, name: str, key: str) -> str | None:
    obj = plane.store.find("ConfigMap", settings(plane).flags.namespace, name)
    try:
        return (msgspec.json.decode(obj.document, type=_ConfigMapData).data or {}).get(key) if obj else None
    except msgspec.ValidationError:
        return None


def is_shown(plane: ControlPlane) -> bool:
    """Return True if the dump has the autoscaler's pod, status, Events, taints or annotations, and it is not off."""
    store, flags = plane.loaded, Flags()
    if ref := workload(plane):
        return not _has_no_replicas(store.find(*ref))
    if store.find("ConfigMap", flags.namespace, flags.status_config_map_name):
        return True
    for node in store.all(Node):
        tainted = any(taint.key in (TO_BE_DELETED, DELETION_CANDIDATE) for taint in node.spec.taints)
        if tainted or any(key.startswith(ANNOTATIONS) for key in node.metadata.annotations):
            return True
    return any(event.source == NAME for event in autoscaler_events.latest(plane).values())


def group_sizes(plane: ControlPlane) -> dict[str, GroupSize]:
    """Return the bounds of each of the cloud's node groups that the status ConfigMap or `--nodes` names."""
    flags = settings(plane).flags
    status = _config_map_entry(plane, flags.status_config_map_name, autoscaler_maps.STATUS_KEY) or ""
    sizes = plane.cached(("node group sizes", status), lambda: autoscaler_maps.group_sizes(status))
    matches = filter(None, map(_NODES_VALUE.fullmatch, flags.nodes))
    return sizes | {match[3]: GroupSize(int(match[1]), int(match[2])) for match in matches}


def priorities(plane: ControlPlane) -> autoscaler_maps.Priorities:
    """Return the priority expander's patterns. There are none, with a warning, if its ConfigMap is missing or bad."""
    text = _config_map_entry(plane, autoscaler_maps.PRIORITY_MAP, autoscaler_maps.PRIORITY_KEY)
    found = plane.cached(("node group priorities", text), lambda: autoscaler_maps.priorities(text or ""))
    if not found:
        problem = "is not in the dump" if text is None else "cannot be read"
        plane.warnings.add(f"the priority expander's ConfigMap {problem}, so it prefers no pool")
    return found
