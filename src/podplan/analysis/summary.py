"""The parts that every result has: the cluster that was loaded, the assumptions and the warnings."""

from collections.abc import Container

from msgspec import Struct

from podplan.cluster.plane import ControlPlane
from podplan.controllers.workloads.operators.unchecked import not_checked
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.storage import PersistentVolumeClaim, StorageClass
from podplan.model.warnings import Topic
from podplan.scheduler.registry import PLUGINS
from podplan.simulator.load.partial_dumps import kubectl_hint

OWN_SCHEDULER = "podplan"
"""The schedulerName that `podplan scheduler` takes unless it is given another."""

_ADD_CLASSES = ": add what `kubectl get sc -o yaml` prints"


class NotChecked(Struct, frozen=True):
    """A custom resource that may make pods which the answer leaves out."""

    namespace: str
    workload: str
    reason: str


class ClusterSummary(Struct, frozen=True):
    """The cluster as it was loaded, and the assumptions that the answer depends on."""

    source: str
    nodes: int
    pods: int
    kubernetes: str
    assumptions: list[str]
    optional: list[str] = []
    """The names of the assumptions that `--without` drops."""
    not_checked: list[NotChecked] = []


class WarningSummary(Struct, frozen=True):
    """A warning, and how many things it is about."""

    message: str
    count: int


def summarize_cluster(plane: ControlPlane) -> ClusterSummary:
    assumptions = []
    if seconds := plane.assumptions.startup_seconds:
        assumptions.append(f"pods take {seconds:g}s to start")
    if plane.assumptions.use_grace_periods:
        assumptions.append("pods use their whole grace period")
    built_in = {plugin.name for plugin in PLUGINS}
    profile = next(iter(plane.scheduler.profiles.values()))
    if added := [plugin.name for plugin in profile.plugins if plugin.name not in built_in]:
        assumptions.append(f"the scheduler also runs {', '.join(added)}")
    assumptions += [f"{sentence} [{name}]" for sentence, name in plane.assumptions_used.items()]
    nodes, pods = plane.loaded.count(Node), plane.loaded.count(Pod)
    optional = list(dict.fromkeys(map(str, plane.assumptions_used.values())))
    left_out = [NotChecked(ref.namespace, str(ref), reason) for ref, reason in not_checked(plane).items()]
    version = str(plane.behaviours.version)
    return ClusterSummary(plane.dump_info.source, nodes, pods, version, assumptions, optional, left_out)


def _may_preempt(plane: ControlPlane) -> bool:
    """Return True if a pod that had no node in the dump has a higher priority than some other pod."""
    lowest = min((pod.priority for pod in plane.loaded.all(Pod)), default=0)
    higher = (plane.loaded.get_by_key(Pod, pod.key) for pod in plane.store.all(Pod) if pod.priority > lowest)
    return any(loaded is None or not loaded.node for loaded in higher)


def warnings_without_steps(plane: ControlPlane, *, controllers_ran: bool = True) -> list[WarningSummary]:
    """Return the warnings that bear on an answer in which nothing is drained, such as that of `place` or `why`."""
    unrelated = [] if controllers_ran else [Topic.REPLICA_COUNTS]
    if plane.unknown(PodDisruptionBudget) and not _may_preempt(plane):
        unrelated.append(Topic.EVICTIONS)
    return warnings_of(plane, unrelated)


def warnings_of(plane: ControlPlane, except_about: Container[Topic] = ()) -> list[WarningSummary]:
    warnings = [WarningSummary(str(warning), warning.subjects) for warning in plane.warnings.grouped(except_about)]
    if not plane.dump_info.has_pods and not plane.store.count(StorageClass):
        message = "claims stay unbound, as this cluster has no StorageClass"
        if unbound := sum(not claim.bound for claim in plane.store.all(PersistentVolumeClaim)):
            warnings.append(WarningSummary(message + kubectl_hint(plane, _ADD_CLASSES), unbound))
    return warnings
