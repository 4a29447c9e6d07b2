"""Changes that lift what blocks a node: an annotation on the node or on a pod, or a PodDisruptionBudget."""

from collections.abc import Hashable, Iterable, Iterator, Mapping

from podplan.analysis.cost.blocked import KeptNode
from podplan.analysis.cost.changes.change import ProposedChange, RestingCluster, patch_command
from podplan.analysis.fixes.commands import is_safe_name
from podplan.autoscaling.base import Obstacle
from podplan.autoscaling.cluster_autoscaler.drainability import (
    LOCAL_STORAGE,
    SAFE_TO_EVICT,
    SAFE_VOLUMES,
    local_volumes,
)
from podplan.autoscaling.cluster_autoscaler.eligibility import SCALE_DOWN_DISABLED
from podplan.autoscaling.karpenter.candidates import DO_NOT_DISRUPT
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.workloads import Deployment, StatefulSet
from podplan.steps.parsing.shell import kubectl


def _unannotate_node(node: Node) -> ProposedChange | None:
    keys = [key for key in (DO_NOT_DISRUPT, SCALE_DOWN_DISABLED) if key in node.metadata.annotations]
    if not keys or not is_safe_name(node.name):
        return None
    step = kubectl("annotate", "node", node.name, *(f"{key}-" for key in keys))
    risk = "someone marked this node to be kept, and it will be drained"
    return ProposedChange(f"remove {' and '.join(keys)} from node {node.name}", [step], 0, step, risk)


def _annotate_pods(
    plane: ControlPlane, pod: Pod, annotations: Mapping[str, str | None], risk: str
) -> ProposedChange | None:
    """Change the annotations of a workload's template. A Job's pod, or a bare one, would not come back, so is left."""
    workload = plane.store.find(*workload_of(plane.store, pod))
    if not isinstance(workload, Deployment | StatefulSet) or not all(map(is_safe_name, workload.key.split("/"))):
        return None
    step = patch_command(
        workload.kind.lower(), workload, {"spec": {"template": {"metadata": {"annotations": annotations}}}}
    )
    edits = [f"set {key}={value} on" if value else f"remove {key} from" for key, value in annotations.items()]
    summary = f"{' and '.join(edits)} the pods of {workload.kind}/{workload.name} in {workload.namespace}"
    return ProposedChange(summary, [step], 0, step, risk)


def _loosen_budget(budget: PodDisruptionBudget) -> ProposedChange | None:
    if not all(map(is_safe_name, budget.key.split("/"))):
        return None
    step = patch_command("poddisruptionbudget", budget, {"spec": {"minAvailable": None, "maxUnavailable": 1}})
    summary = f"let the PodDisruptionBudget {budget.name} in {budget.namespace} allow one disruption"
    return ProposedChange(summary, [step], 0, step, "one of its pods at a time may be down, which it forbids now")


def _lift(plane: ControlPlane, kept_node: KeptNode) -> ProposedChange | None:
    """Return the change that removes a node's obstacle, if kubectl can."""
    kept = kept_node.kept
    if kept.obstacle is Obstacle.NODE_ANNOTATION:
        return _unannotate_node(kept_node.billed.node)
    if kept.obstacle is Obstacle.BUDGET and kept.budget:
        return _loosen_budget(kept.budget)
    if kept.obstacle is Obstacle.POD_ANNOTATION and kept.pod:
        keys = [key for key in (DO_NOT_DISRUPT, SAFE_TO_EVICT) if key in kept.pod.metadata.annotations]
        risk = "its pods restart now, and may be evicted in the middle of their work"
        return _annotate_pods(plane, kept.pod, dict.fromkeys(keys), risk)
    if kept.reason == LOCAL_STORAGE and kept.pod:
        risk = "its pods restart now, and may be evicted with the loss of what those volumes hold"
        return _annotate_pods(plane, kept.pod, {SAFE_VOLUMES: ",".join(local_volumes(kept.pod))}, risk)
    if kept.obstacle is Obstacle.POD and kept.pod:
        risk = "its pods restart now, and the autoscaler may then evict them whatever they hold or do"
        return _annotate_pods(plane, kept.pod, {SAFE_TO_EVICT: "true"}, risk)
    return None


def propose(cluster: RestingCluster, kept_nodes: Iterable[KeptNode]) -> Iterator[ProposedChange]:
    """Yield one change for each obstacle, with all the nodes that it keeps."""
    changes: dict[Hashable, ProposedChange] = {}
    for kept_node in kept_nodes:
        if change := _lift(cluster.plane, kept_node):
            known, billed = changes.get(change.setting, change), kept_node.billed
            gain = cluster.measure.sum([billed]) if kept_node.is_spare else cluster.measure.idle([billed]) / 2
            changes[change.setting] = known._replace(gain=known.gain + gain, frees=[*known.frees, billed.node.name])
    return iter(changes.values())
