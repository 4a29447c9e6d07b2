"""Compares podplan's verdicts with what a cluster recorded, and finds running pods that could not be replaced."""

from collections.abc import Hashable

from msgspec import Struct

from podplan.admission.write import admit_template
from podplan.analysis.faults import message_of
from podplan.analysis.summary import ClusterSummary, WarningSummary, summarize_cluster, warnings_of
from podplan.cluster.owners import inferred, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.model import scheduler_messages
from podplan.model.devices import ResourceClaim, ResourceSlice
from podplan.model.errors import ApiError
from podplan.model.podgroups import group_key
from podplan.model.pods import REASON_SCHEDULER_ERROR, Pod
from podplan.model.words import some
from podplan.model.workloads import Workload
from podplan.scheduler.cache.scopes import NodeOverlay
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.simulation import Simulation

_STALE = (
    "a stale message: the cluster changed, and the scheduler has not tried the pod again. If the difference "
    "outlasts five minutes, the scheduler has a profile that was not given, or podplan is wrong"
)


class Difference(Struct, frozen=True):
    """Pods of one workload about which podplan and the cluster disagree."""

    namespace: str
    workload: str
    pods: list[str]
    recorded: str
    podplan: str
    cause: str
    """The likeliest reason for the difference."""


class Stranded(Struct, frozen=True):
    """Running pods, each of which could not come back if it alone were deleted."""

    namespace: str
    workload: str
    pods: list[str]
    message: str


class AuditedCounts(Struct, frozen=True):
    """The numbers of Pending and running pods that were compared."""

    pending: int
    running: int
    untried: int
    """Pending pods about which the cluster has recorded nothing."""


class Audit(Struct, frozen=True):
    """The result of `podplan audit`."""

    cluster: ClusterSummary
    checked: AuditedCounts
    differences: list[Difference]
    stranded: list[Stranded]
    warnings: list[WarningSummary]


class _Findings:
    """Collects findings, and groups the pods of a workload that have the same one."""

    def __init__(self, plane: ControlPlane) -> None:
        self._store = plane.store
        self.differences: dict[Hashable, Difference] = {}
        self.stranded: dict[Hashable, Stranded] = {}

    def add_difference(self, pod: Pod, *texts: str) -> None:
        key = pod.namespace, str(workload_of(self._store, pod))
        self.differences.setdefault((key, texts), Difference(*key, [], *texts)).pods.append(pod.name)

    def add_stranded(self, pod: Pod, message: str) -> None:
        key = pod.namespace, str(workload_of(self._store, pod))
        self.stranded.setdefault((key, message), Stranded(*key, [], message)).pods.append(pod.name)


def _missing_profile(plane: ControlPlane, pod: Pod) -> str | None:
    """Return a cause if the pod is for a scheduler whose profile podplan does not have."""
    if (name := pod.spec.scheduler_name) not in plane.scheduler.profiles:
        return f"a scheduler profile that was not given: add the KubeSchedulerConfiguration of {name} with -c"
    return None


def _pending_cause(plane: ControlPlane, pod: Pod, recorded: str, ours: str) -> str:
    """Return the likeliest reason why podplan's message for a Pending pod differs from the recorded one."""
    if cause := _missing_profile(plane, pod):
        return cause
    if group_key(pod):
        return "the pod is in a PodGroup, whose scheduler has messages of its own; `podplan why` explains it"
    if pod.status.waiting_reason == REASON_SCHEDULER_ERROR:
        return "the scheduler met an error, which no model foresees"
    if pod.spec.resource_claims and (plane.unknown(ResourceClaim) or plane.unknown(ResourceSlice)):
        return "the dump lacks the pod's resource claims or the nodes' devices"
    then, now = scheduler_messages.node_count(recorded), len(plane.scheduler.nodes)
    if then not in (None, now):
        return f"a stale message: it speaks of {then} nodes, and there are {now} now"
    if {scheduler_messages.names_taints(recorded), scheduler_messages.names_taints(ours)} == {True, False}:
        return "another version of Kubernetes: give the scheduler's with --kube-version"
    if pod.claim_names() and {"PersistentVolumeClaim", "PersistentVolume"} & plane.dump_info.unknown_kinds:
        return "the dump lacks the pod's claims or volumes"
    return _STALE


def _verdict(plane: ControlPlane, pod: Pod) -> str:
    """Return what podplan's scheduler says of a Pending pod, in a form that can be compared with its message."""
    scheduler = plane.scheduler
    if len(rows := scheduler.best_nodes(pod)):
        return f"it fits on {some([scheduler.nodes[row].name for row in rows.tolist()])}"
    failure = scheduler.failure(pod)
    preempts = f" It would preempt on {failure.candidates[0].node}." if failure.candidates else ""
    return failure.message + preempts


def _audit_pending(plane: ControlPlane, pods: list[Pod], findings: _Findings) -> None:
    verdicts: dict[PodShape, str] = {}
    for pod in pods:
        if pod.status.nominated_node:  # its message is from before its victims began to leave
            continue
        shape, recorded = plane.scheduler.shape(pod), message_of(pod) or ""
        ours = verdicts[shape] = verdicts.get(shape) or _verdict(plane, pod)
        if ours != recorded:
            findings.add_difference(pod, recorded, ours, _pending_cause(plane, pod, recorded, ours))


def _was_scheduled(pod: Pod) -> bool:
    """Return True if a scheduler bound the pod. That leaves a PodScheduled condition; a hand-written pod has none."""
    return not pod.static and bool(pod.status.scheduled_at or not pod.status.ready_changed_at)


def _admission_refusal(plane: ControlPlane, owner: Workload) -> str | None:
    """Return why admission would refuse the owner's next pod, such as a PriorityClass that is gone."""
    template = owner.spec.template.document()
    metadata = template["metadata"] | {"name": owner.name, "namespace": owner.namespace}
    try:
        admit_template({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}, plane)
    except ApiError as error:
        return error.message if error.code == 403 else None
    return None


def _misplaced(scheduler: Scheduler, replicas: list[Pod]) -> list[Pod]:
    """Return the replicas that their own node would not take back. One pass judges all nodes, each less one replica."""
    rows, shape = scheduler.nodes.rows, scheduler.shape(replicas[0])
    overlay = NodeOverlay(scheduler.scope, {rows[pod.node]: {shape: -1} for pod in replicas})
    rejected = set(overlay.rows[scheduler.prepare(replicas[0]).rejected(overlay)].tolist())
    return [pod for pod in replicas if rows[pod.node] in rejected]


def _audit_misplaced(plane: ControlPlane, simulation: Simulation, pod: Pod, findings: _Findings) -> None:
    """Record why a pod's own node would refuse it, and whether any other would take it."""
    scheduler = simulation.scheduler
    unbound, row = simulation.remove_pod(pod), scheduler.nodes.rows[pod.node]
    for rejection in scheduler.prepare(unbound).rejections(scheduler.scope):
        if rejection.mask[row] and rejection.plugin.cause_if_running and rejection.filter.holds_while_running:
            cause = _missing_profile(plane, pod) or rejection.plugin.cause_if_running
            findings.add_difference(
                pod, f"placed on {pod.node}", f"{pod.node} refuses it: {rejection.explain(row)}", cause
            )
            break
    if not simulation.best_nodes(unbound):
        failure = scheduler.failure(unbound)
        if not failure.candidates:
            findings.add_stranded(pod, failure.message)
    simulation.place_pod(pod, pod.node)


def _audit_running(plane: ControlPlane, pods: list[Pod], findings: _Findings) -> None:
    by_shape: dict[PodShape, list[Pod]] = {}
    for pod in pods:
        by_shape.setdefault(plane.scheduler.shape(pod), []).append(pod)
    refusals: dict[str, str | None] = {}
    simulation = Simulation(plane.scheduler)
    for alike in by_shape.values():
        owner = plane.store.owner(alike[0])
        if isinstance(owner, Workload) and not inferred(owner):
            if owner.uid not in refusals:
                refusals[owner.uid] = _admission_refusal(plane, owner)
            if refusal := refusals[owner.uid]:
                for pod in alike:
                    findings.add_stranded(pod, refusal)
        if not (isinstance(owner, Workload) and owner.spec.template.spec.node_name):
            for pod in _misplaced(plane.scheduler, alike):
                _audit_misplaced(plane, simulation, pod, findings)


def audit(plane: ControlPlane, namespace: str | None) -> Audit:
    """Audit a plane that has just been loaded. No controller runs, and the plane is not changed."""
    fork, findings = plane.fork(), _Findings(plane)
    pods = [pod for pod in plane.store.all(Pod, namespace) if pod.active]
    waiting = [pod for pod in pods if not pod.node and not pod.spec.scheduling_gates]
    tried = [pod for pod in waiting if pod.status.waiting_message and pod.status.waiting_reason != "SchedulingGated"]
    running = [pod for pod in pods if pod.node in plane.scheduler.nodes.rows and _was_scheduled(pod)]
    _audit_pending(fork, tried, findings)
    _audit_running(fork, running, findings)
    return Audit(
        summarize_cluster(plane),
        AuditedCounts(len(tried), len(running), len(waiting) - len(tried)),
        list(findings.differences.values()),
        list(findings.stranded.values()),
        warnings_of(plane),
    )
