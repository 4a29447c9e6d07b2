"""Explains a node: what fills it, why its autoscaler keeps it, and whose next pod it would take."""

from collections import Counter

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis.drain_risk import drain_risk
from podplan.analysis.place import NodeState, node_states
from podplan.analysis.rejections import rejections_of
from podplan.analysis.spreads import newest
from podplan.analysis.summary import ClusterSummary, WarningSummary, summarize_cluster, warnings_of
from podplan.autoscaling import controller
from podplan.cluster.budgets import sync_budget
from podplan.cluster.owners import pods_by_workload
from podplan.cluster.plane import ControlPlane
from podplan.model import schema
from podplan.model.errors import InputError
from podplan.model.nodes import Node
from podplan.model.pods import Pod, PodStatus
from podplan.model.policies import BudgetStatus, PodDisruptionBudget
from podplan.model.quantities import Amounts
from podplan.model.words import close_matches
from podplan.model.workloads import DaemonSet


class WorkloadOnNode(Struct, frozen=True):
    """A workload's pods on the node, and the sum of their requests."""

    namespace: str
    workload: str
    pods: list[str]
    requested: Amounts


class NextPod(Struct, frozen=True):
    """What the node says to a workload's Pending pod or, if it has none, to one more like its newest."""

    namespace: str
    workload: str
    pending: bool
    reasons: list[str]
    """kube-scheduler's words for each filter that rejects the pod. Empty if the node would take it."""


class NodeExplanation(Struct, frozen=True):
    """The result of `podplan why node/NAME`."""

    cluster: ClusterSummary
    node: NodeState
    workloads: list[WorkloadOnNode]
    """The largest share of any resource first."""
    next_pods: list[NextPod]
    warnings: list[WarningSummary]
    remedy: str | None = None
    """What would lift the obstacle that `node.kept` names."""
    risk: str | None = None
    """With a `remedy`, what would be lost if the node were then drained."""


def node_named(plane: ControlPlane, target: str) -> Node | None:
    """Return the node that `node/NAME` means, or None if the target is of another kind."""
    word, _, name = target.rpartition("/")
    resource = schema.resource_named(word) if word else None
    if resource is None or resource.kind != Node.KIND:
        return None
    node = plane.get(Node, "", name)
    if node is None and plane.get(Pod, word, name) is None:
        near = close_matches(name, plane.scheduler.nodes.rows)
        raise InputError(f"there is no node {name}" + (f"; did you mean {near[0]}?" if near else ""))
    return node


def _reasons(plane: ControlPlane, pod: Pod, row: int) -> list[str]:
    rejections = rejections_of(plane.scheduler, replace(pod, node="", status=PodStatus()))
    return list(dict.fromkeys(rejection.reason(row) for rejection in rejections if rejection.mask[row]))


def _with_budgets_counted(plane: ControlPlane) -> ControlPlane:
    """Return a fork in which each PodDisruptionBudget has a status. One with none would seem to allow nothing."""
    fork = plane.fork()
    for budget in plane.all(PodDisruptionBudget):
        if budget.status == BudgetStatus():
            sync_budget(fork, budget.key)
    return fork


def explain_node(plane: ControlPlane, node: Node) -> NodeExplanation:
    """Explain a node as it is now. DaemonSets and running bare pods have no next pod."""
    row, shapes = plane.scheduler.nodes.rows[node.name], plane.scheduler.pods_on(node.name)
    plane = _with_budgets_counted(plane)
    kept = controller.kept(plane, [node])
    state = node_states(plane, kept)[row]
    workloads, next_pods = [], []
    for ref, pods in pods_by_workload(plane.store).items():
        if here := [pod for pod in pods if pod.key in shapes]:
            requested = sum((Counter(shapes[pod.key].requests) for pod in here), Counter(pods=len(here)))
            workloads.append(WorkloadOnNode(ref.namespace, str(ref), [pod.name for pod in here], dict(requested)))
        active = [pod for pod in pods if pod.active]
        pending = [pod for pod in active if not pod.node]
        if ref.kind != DaemonSet.KIND and (pending or (active and ref.kind != Pod.KIND)):
            reasons = _reasons(plane, newest(pending or active), row)
            next_pods.append(NextPod(ref.namespace, str(ref), bool(pending), reasons))

    def largest_share(workload: WorkloadOnNode) -> float:
        return max(size / max(state.allocatable.get(name, 0), 1) for name, size in workload.requested.items())

    workloads.sort(key=largest_share, reverse=True)
    next_pods.sort(key=lambda pod: not pod.pending)
    remedy = kept[node.name].remedy if node.name in kept else ""
    found = NodeExplanation(summarize_cluster(plane), state, workloads, next_pods, warnings_of(plane))
    return replace(found, remedy=remedy, risk=drain_risk(plane, node.name)) if remedy else found
