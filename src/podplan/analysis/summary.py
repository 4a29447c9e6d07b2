"""What an answer rests on: the cluster, the version and the assumptions."""

from msgspec import Struct

from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolumeClaim, StorageClass
from podplan.scheduler.registry import PLUGINS

OWN_SCHEDULER = "podplan"
"""The schedulerName that `podplan scheduler` takes unless it is given another."""

_NO_CLASS = "claims stay unbound, as this cluster has no StorageClass: add what `kubectl get sc -o yaml` prints"


class ClusterSummary(Struct, frozen=True):
    source: str
    nodes: int
    pods: int
    kubernetes: str
    assumptions: list[str]


class WarningSummary(Struct, frozen=True):
    """A warning, and how many things it is about."""

    message: str
    count: int


def summarize_cluster(plane: ControlPlane) -> ClusterSummary:
    assumed = plane.assumptions
    said = {
        f"pods take {assumed.startup_seconds:g}s to start": assumed.startup_seconds,
        "pods use their whole grace period": assumed.use_grace_periods,
    }
    built_in = {plugin.name for plugin in PLUGINS}
    profile = next(iter(plane.scheduler.profiles.values()))
    if added := [plugin.name for plugin in profile.plugins if plugin.name not in built_in]:
        said[f"the scheduler also runs {', '.join(added)}"] = True
    return ClusterSummary(
        source=plane.dump_info.source,
        nodes=plane.loaded.count(Node),
        pods=plane.loaded.count(Pod),
        kubernetes=str(plane.behaviours.version),
        assumptions=[sentence for sentence, holds in said.items() if holds]
        + [f"{sentence} [{assumption}]" for sentence, assumption in plane.assumptions_used.items()],
    )


def warnings_of(plane: ControlPlane) -> list[WarningSummary]:
    caveats = [WarningSummary(str(warning), warning.subjects) for warning in plane.warnings.grouped()]
    if not plane.dump_info.has_pods and not plane.store.count(StorageClass):
        unbound = sum(not claim.bound for claim in plane.store.all(PersistentVolumeClaim))
        caveats += [WarningSummary(_NO_CLASS, unbound)] * bool(unbound)
    return caveats
