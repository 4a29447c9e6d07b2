"""podplan's verdicts beside what a cluster recorded, and the running pods that could not come back."""

import re
from collections.abc import Hashable

from msgspec import Struct

from podplan.admission.write import admit_template
from podplan.analysis.faults import message_of
from podplan.analysis.summary import ClusterSummary, WarningSummary, summarize_cluster, warnings_of
from podplan.cluster.owners import inferred, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.model.errors import ApiError
from podplan.model.pods import Pod
from podplan.model.words import some
from podplan.model.workloads import Workload
from podplan.scheduler.cache.scopes import NodeOverlay
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.simulation import Simulation

_NODE_COUNT = re.compile(r"0/(\d+) nodes are available")
_NAMED_TAINT = re.compile(r"had untolerated taint \{")


class Difference(Struct, frozen=True):
    namespace: str
    workload: str
    pods: list[str]
    recorded: str
    podplan: str
    cause: str
    """The likely one."""


class Stranded(Struct, frozen=True):
    """Running pods, each of which could not come back if it alone were deleted."""

    namespace: str
    workload: str
    pods: list[str]
    message: str


class AuditedCounts(Struct, frozen=True):
    pending: int
    running: int
    untried: int
    """Pending pods about which the cluster has recorded nothing."""


class Audit(Struct, frozen=True):
    cluster: ClusterSummary
    checked: AuditedCounts
    differences: list[Difference]
    stranded: list[Stranded]
    warnings: list[WarningSummary]


class _Findings:
    """Pods of one workload with the same thing to be said are listed together."""

    def __init__(self, plane: ControlPlane) -> None:
        self._store = plane.store
        self.differences: dict[Hashable, Difference] = {}
        self.stranded: dict[Hashable, Stranded] = {}

    def differ(self, pod: Pod, *words: str) -> None:
        key = pod.namespace, str(workload_of(self._store, pod))
        self.differences.setdefault((key, words), Difference(*key, [], *words)).pods.append(pod.name)

    def strand(self, pod: Pod, message: str) -> None:
        key = pod.namespace, str(workload_of(self._store, pod))
        self.stranded.setdefault((key, message), Stranded(*key, [], message)).pods.append(pod.name)


def _foreign_cause(plane: ControlPlane, pod: Pod) -> str | None:
    if (name := pod.spec.scheduler_name) not in plane.scheduler.profiles:
        return f"a scheduler profile that was not given: add the KubeSchedulerConfiguration of {name} with -c"
    return None


def _pending_cause(plane: ControlPlane, pod: Pod, recorded: str, ours: str) -> str:
    counted, nodes = _NODE_COUNT.match(recorded), len(plane.scheduler.nodes)
    both_name_taints = "untolerated taint" in recorded and "untolerated taint" in ours
    causes = {
        "the scheduler met an error, which no model foresees": pod.status.waiting_reason == "SchedulerError",
        "the pod has resource claims, which podplan does not model": pod.spec.resource_claims,
        f"a stale message: it speaks of {counted and counted[1]} nodes, and there are {nodes} now": (
            counted and int(counted[1]) != nodes
        ),
        "another version of Kubernetes: give the scheduler's with --kube-version": (
            both_name_taints and bool(_NAMED_TAINT.search(recorded)) != bool(_NAMED_TAINT.search(ours))
        ),
        "the dump lacks the pod's claims or volumes": (
            pod.claim_names() and {"PersistentVolumeClaim", "PersistentVolume"} & plane.dump_info.unknown_kinds
        ),
    }
    stale = "a stale message: the cluster changed, and the scheduler has not tried the pod again. If the difference "
    stale += "outlasts five minutes, the scheduler has a profile that was not given, or podplan is wrong"
    return _foreign_cause(plane, pod) or next((cause for cause, holds in causes.items() if holds), stale)


def _verdict(plane: ControlPlane, pod: Pod) -> str:
    scheduler = plane.scheduler
    if len(rows := scheduler.best_nodes(pod)):
        return f"it fits on {some([scheduler.nodes[row].name for row in rows.tolist()])}"
    failure = scheduler.failure(pod, plane.now)
    preempts = f" It would preempt on {failure.candidates[0].node}." if failure.candidates else ""
    return failure.message + preempts


def _audit_pending(plane: ControlPlane, pods: list[Pod], findings: _Findings) -> None:
    verdicts: dict[PodShape, str] = {}
    for pod in pods:
        if pod.status.nominated_node:  # its message is from before its victims began to leave
            continue
        shape, recorded = plane.scheduler.shape(pod), message_of(pod) or ""
        ours = verdicts.get(shape) or verdicts.setdefault(shape, _verdict(plane, pod))
        if ours != recorded:
            findings.differ(pod, recorded, ours, _pending_cause(plane, pod, recorded, ours))


def _owner(plane: ControlPlane, pod: Pod) -> Workload | None:
    owner = plane.store.owner(pod) if pod.metadata.controller else None
    return owner if isinstance(owner, Workload) else None


def _was_scheduled(pod: Pod) -> bool:
    """A binding leaves a PodScheduled condition. A hand-written pod has no conditions at all."""
    return not pod.static and bool(pod.status.scheduled_at or not pod.status.ready_changed_at)


def _admission_refusal(plane: ControlPlane, owner: Workload) -> str | None:
    """Such as a PriorityClass that is gone, or a LimitRange that is new."""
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
    scheduler = simulation.scheduler
    unbound, row = simulation.remove_pod(pod), scheduler.nodes.rows[pod.node]
    for rejection in scheduler.prepare(unbound).rejections(scheduler.scope):
        if rejection.mask[row] and rejection.plugin.cause_if_running and rejection.filter.holds_while_running:
            cause = _foreign_cause(plane, pod) or rejection.plugin.cause_if_running
            findings.differ(pod, f"placed on {pod.node}", f"{pod.node} refuses it: {rejection.explain(row)}", cause)
            break
    if not simulation.best_nodes(unbound):
        failure = scheduler.failure(unbound, plane.now)
        if not failure.candidates:
            findings.strand(pod, failure.message)
    simulation.place_pod(pod, pod.node)


def _audit_running(plane: ControlPlane, pods: list[Pod], findings: _Findings) -> None:
    by_shape: dict[PodShape, list[Pod]] = {}
    for pod in pods:
        by_shape.setdefault(plane.scheduler.shape(pod), []).append(pod)
    refusals: dict[str, str | None] = {}
    simulation = Simulation(plane.scheduler)
    for alike in by_shape.values():
        owner = _owner(plane, alike[0])
        if owner and not inferred(owner):
            if owner.uid not in refusals:
                refusals[owner.uid] = _admission_refusal(plane, owner)
            if refusal := refusals[owner.uid]:
                for pod in alike:
                    findings.strand(pod, refusal)
        for pod in _misplaced(plane.scheduler, alike):
            if not (owner and owner.spec.template.spec.node_name):
                _audit_misplaced(plane, simulation, pod, findings)


def audit(plane: ControlPlane, namespace: str | None) -> Audit:
    """`plane` is as loaded. No controller runs, and it is left as it is."""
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
