"""Reports the state of every pod, node and workload."""

from collections.abc import Container, Mapping
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis.change import ApplyResult
from podplan.analysis.devices import DeviceState, device_states
from podplan.analysis.faults import Fault, faults_since, message_of
from podplan.analysis.forecast import Forecast, forecasts
from podplan.analysis.summary import ClusterSummary, WarningSummary, summarize_cluster, warnings_of
from podplan.autoscaling import controller
from podplan.autoscaling.base import Kept
from podplan.autoscaling.pools import pool_of, pools_of, price_of
from podplan.cluster.owners import pods_by_workload, pods_under
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.gangs.rules import gang_of
from podplan.controllers.workloads.operators.state import REPLICAS
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.quantities import Amounts
from podplan.model.workloads import CronJob, DaemonSet, Job, Scalable, Workload
from podplan.scheduler.cache.node_arrays import allocatable


class PodState(Struct, frozen=True, gc=False):
    """A pod: its owner, its node and its state."""

    namespace: str
    name: str
    workload: str
    """The top owner, such as `Deployment/web`, or `Pod/x`."""
    node: str | None
    state: str
    """`Running`, `Pending`, `Terminating`, `Succeeded` or `Failed`."""
    ready: bool
    message: str | None
    """Why the pod is Pending or has failed."""
    new: bool
    """True if the pod is not in the dump, so that podplan created it."""
    gang: str | None = None
    """The name of the group with which it starts, if it is in a gang. Gangs are named within a namespace."""
    autoscaler: str | None = None
    """What the autoscaler says of the pod, if it is unschedulable."""


class KeptState(Struct, frozen=True):
    """Why a node's autoscaler does not remove it."""

    reason: str
    """The autoscaler's own word, such as `NotUnderutilized`."""
    message: str


class NodeState(Struct, frozen=True):
    """A node: its labels and taints, and how much of it is requested."""

    name: str
    labels: dict[str, str]
    taints: list[str]
    zone: str | None
    ready: bool
    allocatable: Amounts
    """By resource: cpu in millicores, and the others in bytes or as counts."""
    requested: Amounts
    """The sum of the requests of the node's pods, in the same units."""
    pool: str | None = None
    price: float | None = None
    """What it costs by the hour, if that is known."""
    kept: KeptState | None = None
    """None if no autoscaler manages it, or it is being removed."""
    devices: list[DeviceState] = []
    """Those that ResourceSlices offer to the node."""


class WorkloadState(Struct, frozen=True):
    """A workload, with the number of pods that it wants and that it has in each state."""

    namespace: str
    workload: str
    wanted: int
    running: int
    ready: int
    pending: int
    changed: bool
    """Whether the manifests name it, or it has a pod that the dump lacked."""


class Refused(Struct, frozen=True):
    """A workload whose pods admission refuses, such as for a quota, with the API server's message."""

    namespace: str
    workload: str
    message: str


class Placement(Struct, frozen=True):
    """The result of `podplan place`."""

    cluster: ClusterSummary
    pods: list[PodState]
    nodes: list[NodeState]
    workloads: list[WorkloadState]
    refused: list[Refused]
    faults: list[Fault]
    forecasts: list[Forecast]
    """Empty if the clock runs, as in `what-if`, where the autoscaler really adds its nodes."""
    warnings: list[WarningSummary]

    @property
    def ok(self) -> bool:
        """True if the change brought no new fault."""
        return all(fault.status != "new" for fault in self.faults)

    def in_namespace(self, namespace: str, others: Container[tuple[str | None, str | None]] = ()) -> Self:
        """Return the result for one namespace's workloads, and for `others`, which are given by namespace and name."""

        def is_kept(one: PodState | WorkloadState | Refused | Fault | Forecast) -> bool:
            return one.namespace == namespace or (one.namespace, one.workload) in others

        lists = ("pods", "workloads", "refused", "faults", "forecasts")
        return replace(self, **{name: list(filter(is_kept, getattr(self, name))) for name in lists})


def pod_states(plane: ControlPlane, workload: Ref, pods: list[Pod]) -> list[PodState]:
    name, loaded = str(workload), plane.loaded
    verdicts = controller.verdicts(plane, [pod for pod in pods if not pod.node])
    return [
        PodState(
            pod.metadata.namespace,
            pod.metadata.name,
            name,
            pod.node or None,
            pod.state,
            pod.status.ready,
            None if pod.status.ready else message_of(pod),
            # A pod that nothing has written to is as the dump had it.
            pod.version > 0 and loaded.lacks(pod),
            str(gang.key) if (gang := gang_of(plane, pod)) else None,
            verdicts.get(pod.key),
        )
        for pod in pods
    ]


def node_states(plane: ControlPlane, kept: Mapping[str, Kept] | None = None) -> list[NodeState]:
    """Return the state of each node. `kept` says why they stay, and is by default worked out for them all."""
    scheduler, pools = plane.scheduler, pools_of(plane)
    kept = controller.kept(plane) if kept is None else kept
    reasons = {name: KeptState(each.reason, each.message) for name, each in kept.items()}
    node_pools = [pool_of(pools, node) for node in scheduler.nodes]
    resources = dict.fromkeys(("cpu", "memory", "pods", *sorted(scheduler.requested_resources())))
    offered = zip(*(allocatable(scheduler.nodes, resource).tolist() for resource in resources), strict=True)
    taken = zip(*(scheduler.scope.used(resource).tolist() for resource in resources), strict=True)
    return [
        NodeState(
            node.key,
            node.metadata.labels,
            [str(taint) for taint in node.spec.taints],
            node.zone or None,
            node.ready,
            dict(zip(resources, whole, strict=True)),
            dict(zip(resources, used, strict=True)),
            pool.name if pool else None,
            price_of(plane, pool, node.metadata.labels),
            reasons.get(node.key),
            devices,
        )
        for node, pool, whole, used, devices in zip(
            scheduler.nodes, node_pools, offered, taken, device_states(plane), strict=True
        )
    ]


def active_pods(plane: ControlPlane, workload: Object | None) -> list[Pod]:
    """Return the workload's pods that are neither finished nor terminating. A workload that is gone has none."""
    return [pod for pod in pods_under(plane.store, workload) if pod.active] if workload else []


def replicas_of(plane: ControlPlane, ref: Ref) -> int:
    """Return how many pods a scalable workload or an operator's resource keeps running. Any other has no replicas."""
    workload = plane.store.find(*ref)
    return REPLICAS(plane).get(ref, workload.spec.replicas if isinstance(workload, Scalable) else 0)


def wanted_of(workload: Object | None, active: int) -> int:
    """Return how many pods a workload should have. One that names no count wants its `active` ones."""
    if isinstance(workload, Scalable):
        return workload.spec.replicas
    if isinstance(workload, DaemonSet):
        return max(workload.status.desired_number_scheduled, 0)
    if isinstance(workload, Job) and not workload.finishing and not workload.spec.suspend and not active:
        return min(workload.spec.parallelism, workload.spec.completions or 1)
    return active


def refusals_in(faults: list[Fault]) -> list[Refused]:
    """Return the faults that are refusals by admission and have not been cured."""
    refused = (fault for fault in faults if fault.kind == "refused" and fault.status != "cured")
    return [Refused(fault.namespace, fault.workload, fault.messages[0]) for fault in refused]


def placement_of(plane: ControlPlane, change: ApplyResult) -> Placement:
    """Return the cluster's present state, with its faults compared to those before the change."""
    groups = pods_by_workload(plane.store)
    for ref in change.applied:
        if ref not in groups and isinstance(plane.store.find(*ref), Workload | CronJob):
            groups[ref] = []
    pods: list[PodState] = []
    workloads = []
    for ref, members in groups.items():
        states = pod_states(plane, ref, members)
        pods += states
        running = [pod for pod in states if pod.state == "Running"]
        ready, pending = sum(pod.ready for pod in running), sum(pod.state == "Pending" for pod in states)
        changed = ref in change.applied or any(pod.new for pod in states)
        wanted = replicas_of(plane, ref) or wanted_of(plane.store.find(*ref), len(running) + pending)
        workloads.append(WorkloadState(ref.namespace, str(ref), wanted, len(running), ready, pending, changed))
    faults = faults_since(change.before, plane)
    return Placement(
        cluster=summarize_cluster(plane),
        pods=pods,
        nodes=node_states(plane),
        workloads=workloads,
        refused=refusals_in(faults),
        faults=faults,
        forecasts=[] if plane.assumptions.clock_runs else forecasts(plane, faults),
        warnings=warnings_of(plane),
    )
