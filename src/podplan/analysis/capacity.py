"""Counts how many replicas of a workload fit by scaling it up on a fork, and how many nodes a larger count needs."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis import targets
from podplan.analysis.change import ApplyResult
from podplan.analysis.faults import message_of, top_owner
from podplan.analysis.fixes.blockers import Blockers, blockers_in
from podplan.analysis.fixes.causes import cause_of
from podplan.analysis.fixes.node_copies import Addition, nodes_needed
from podplan.analysis.fixes.target import target_of
from podplan.analysis.fixes.trial import scale_up_for
from podplan.analysis.forecast import MAX_FORECAST_NODES, can_grow, new_nodes_under
from podplan.analysis.operator_capacity import countable_parts, take_own_claims
from podplan.analysis.place import active_pods
from podplan.analysis.rejections import NodeSet, node_sets
from podplan.analysis.replicas import MAX_COUNTED, Filled, fill, fill_together, nodes_running, placed_pods, scale
from podplan.analysis.summary import ClusterSummary, WarningSummary, summarize_cluster, warnings_of
from podplan.apiserver import deletion, writes
from podplan.autoscaling.base import ADDED_NODES
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.kueue import controller as kueue
from podplan.controllers.kueue.state import Prospect
from podplan.controllers.workloads import templates
from podplan.controllers.workloads.operators import registry
from podplan.controllers.workloads.pod_control import FAILED_CREATES
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.errors import InputError
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import Node
from podplan.model.podgroups import VOLCANO_MIN_MEMBER
from podplan.model.pods import Pod
from podplan.model.warnings import Topic
from podplan.model.workloads import CronJob, DaemonSet, Job, Scalable, Template, Workload
from podplan.simulator import clock

if TYPE_CHECKING:
    from podplan.steps.runner import Step

_COPY = "podplan.dev/copy-of"


class WorkloadCapacity(Struct, frozen=True, kw_only=True):
    """How many replicas of one workload fit, and what limits them."""

    namespace: str
    workload: str
    running: int
    """The replicas that have a node now."""
    fits: int
    """The most replicas that run, its present ones included."""
    exact: bool
    """False if the count stopped at podplan's limit or at a quota that Kueue may exceed, so that more may fit."""
    limit: str
    """Why one more replica does not fit."""
    message: str | None
    """kube-scheduler's message for that replica."""
    nodes: dict[str, int]
    zones: dict[str, int]
    """The number of replicas on each node, and in each zone."""
    refusing: list[NodeSet]
    """The nodes that refuse the next, grouped by cause."""
    replicas: int | None = None
    """The count that was asked about."""
    add: list[Addition] | None = None
    """The nodes that this count needs. Empty if it fits now, and None if no count was given or nodes do not help."""
    growth: str | None = None
    """What the autoscaler would do for this count, in a sentence. None if it would add no node."""


class Capacity(Struct, frozen=True):
    """The result of `podplan capacity`."""

    cluster: ClusterSummary
    workloads: list[WorkloadCapacity]
    warnings: list[WarningSummary]


def without_preemption(plane: ControlPlane) -> ControlPlane:
    """Return a fork whose scheduler never preempts."""
    fork = plane.fork()
    fork.scheduler.may_preempt = False
    return fork


def _create_stand_in(plane: ControlPlane, workload: Object) -> Object:
    """Create an empty workload with the pod template of one that cannot be scaled, such as a Job.

    It is a ReplicaSet, or a StatefulSet if an operator gives each pod claims of its own.
    """
    if workload.group_kind in registry.WITH_EQUAL_PODS:
        workload = active_pods(plane, workload)[-1]
    claims = []
    if isinstance(workload, Pod):
        copied = plane.behaviours.topology_labels_copied_to_pods
        template = templates.from_pod(render(plane, workload), "ReplicaSet", topology_copied=copied)
        if workload.metadata.controller:
            claims = take_own_claims(plane, workload, template)
    elif isinstance(workload, CronJob):
        template = Template.of(workload.spec.job_template.get("spec", {}).get("template", {})).document()
    else:
        assert isinstance(workload, Workload)
        template = workload.spec.template.document()
    mark = {_COPY: workload.uid}
    template["metadata"]["labels"] = template["metadata"].get("labels", {}) | mark
    metadata: Json = {"generateName": f"{workload.name}-", "namespace": workload.namespace}
    if minimum := workload.metadata.annotations.get(VOLCANO_MIN_MEMBER):
        metadata["annotations"] = {VOLCANO_MIN_MEMBER: minimum}
    spec: Json = {"replicas": 0, "selector": {"matchLabels": mark}, "template": template}
    document = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec}
    if claims:
        document["kind"] = "StatefulSet"
        spec |= {"volumeClaimTemplates": claims, "podManagementPolicy": "Parallel"}
    return writes.create(plane, document, verbatim=True)


def _delete_pending(plane: ControlPlane, workload: Object) -> None:
    """Delete a workload's Pending pods, which would take the new nodes from the stand-in that is counted for it."""
    for pod in active_pods(plane, workload):
        if not pod.node:
            owner = plane.store.owner(pod)
            if isinstance(owner, Job):
                writes.patch(plane, owner, {"spec": {"parallelism": len(placed_pods(plane, ref_of(owner)))}})
            elif owner and workload.group_kind in registry.WITH_EQUAL_PODS and not owner.terminating:
                deletion.delete(plane, owner, propagation="Orphan")  # or else its operator replaces the pod
            deletion.delete(plane, pod, "counted through a stand-in")


def _mount_error(plane: ControlPlane, ref: Ref) -> str | None:
    """Return why a replica that has a node cannot start, such as a disk that is attached to another."""
    return next((pod.status.mount_error for pod in placed_pods(plane, ref) if pod.status.mount_error), None)


def _limit(plane: ControlPlane, ref: Ref, blockers: Blockers | None) -> str:
    """Say why the next replica does not run."""
    if error := _mount_error(plane, ref):
        return error
    if blockers and blockers.distance.all():
        return cause_of(blockers)
    if blockers:
        return message_of(blockers.pod) or f"its pods are for the scheduler {blockers.pod.spec.scheduler_name}"
    for refused, refusal in FAILED_CREATES(plane).items():
        if ref in (refused, top_owner(plane, refused)):
            return refusal.message
    if ref.kind == DaemonSet.KIND:
        return "a DaemonSet has one pod on each node that it selects"
    return "its controller makes no more pods that run; `podplan place`, with the same options, says why"


def _additions(plane: ControlPlane, ref: Ref, replicas: int) -> list[Addition] | None:
    """Return the nodes to add so that so many replicas run, or None if more nodes do not help."""
    fork = plane.fork()
    scale(fork, ref, replicas)
    growth = nodes_needed(fork, ref, rounds=MAX_GROUP_NODES)
    return growth.additions if growth else None


def _describe_scale_up(plane: ControlPlane, ref: Ref, replicas: int, existing: int) -> str | None:
    """Say what the autoscaler would do for so many replicas, of which the `existing` ones do not belong to `ref`."""
    fork = plane.fork()
    scale(fork, ref, replicas - existing)
    cut_short = scale_up_for(fork, ref) >= MAX_FORECAST_NODES
    pods = placed_pods(fork, ref)
    nodes, running = new_nodes_under(fork, pods, ADDED_NODES(plane)), len(pods) + existing
    if not nodes:
        return None
    if running < replicas and cut_short:
        return f"the autoscaler should add at least {nodes}"
    outcome = f"and then only {running:,} run" if running < replicas else f"and then {replicas:,} run"
    return f"the autoscaler should add {nodes}, {outcome}"


def _zones(plane: ControlPlane, nodes: list[str]) -> dict[str, int]:
    """Return the number of replicas in each zone, given the node of each."""
    zones = Counter(node.zone for name in nodes if (node := plane.get(Node, "", name)) and node.zone)
    return dict(sorted(zones.items()))


def _result(plane: ControlPlane, ref: Ref, filled: Filled, limiting: Ref) -> WorkloadCapacity:
    """Return a workload's count. `limiting` is the workload on the filled plane whose next replica does not run."""
    full, nodes = filled.plane, Counter(filled.nodes)
    blockers = blockers_in(full, limiting)
    return WorkloadCapacity(
        namespace=ref.namespace,
        workload=str(ref),
        running=len(nodes_running(plane, ref)),
        fits=len(filled.nodes),
        exact=filled.exact,
        limit=_limit(full, limiting, blockers) if filled.exact else f"podplan counts no further than {MAX_COUNTED:,}",
        message=message_of(blockers.pod) if blockers else None,
        nodes=dict(sorted(nodes.items())),
        zones=_zones(full, filled.nodes),
        refusing=node_sets(blockers.rejections, blockers.nodes) if blockers else [],
    )


def capacity_of(plane: ControlPlane, workload: Object, replicas: int | None = None) -> WorkloadCapacity:
    """Count the replicas that fit beside the other workloads. The plane must be settled, and is not changed."""
    if replicas is not None and not 0 < replicas <= MAX_COUNTED:
        raise InputError(f"replicas must be from 1 to {MAX_COUNTED:,}")
    if kueue.is_installed(plane) and isinstance(workload, Job | CronJob):
        return _capacity_in_queue(plane, workload, replicas)
    return _capacity_on_nodes(plane, workload, replicas)


def _capacity_in_queue(plane: ControlPlane, workload: Job | CronJob, replicas: int | None) -> WorkloadCapacity:
    """Count the pods of a Job that fit both on the nodes and in the quota that Kueue has left."""
    from podplan.controllers.kueue.queueing import room_for

    job = workload if isinstance(workload, Job) else next(iter(plane.store.owned(Job, workload)), None)
    room = room_for(plane, job) if job else None
    if room and isinstance(workload, Job) and workload.spec.suspend:  # it lacks its flavors' node labels as yet
        plane = plane.fork()
        workload = writes.patch(plane, workload, {"spec": {"template": room.template_patch}})
    found = _capacity_on_nodes(plane, workload, replicas)
    if room and replicas is not None and replicas > room.pods:
        limit = f"{found.limit}; and Kueue's quota covers {room.pods:,}"
        found = replace(found, limit=limit, add=None, growth=None)
    if room is None or room.pods > found.fits:
        return found
    kept = Counter(list(Counter(found.nodes).elements())[: room.pods])
    exact = room.limit.prospect is not Prospect.UNKNOWN
    nodes, zones = dict(kept), _zones(plane, list(kept.elements()))
    limit = f"with one more pod, {room.limit.message}"
    return replace(found, fits=room.pods, exact=exact, limit=limit, message=None, nodes=nodes, zones=zones, refusing=[])


def _capacity_on_nodes(plane: ControlPlane, workload: Object, replicas: int | None) -> WorkloadCapacity:
    plane, own = without_preemption(plane), ref_of(workload)
    daemon = isinstance(workload, DaemonSet)
    scaled, existing = own, []
    if not isinstance(workload, Scalable | DaemonSet):
        scaled, existing = ref_of(_create_stand_in(plane, workload)), nodes_running(plane, own)
        _delete_pending(plane, workload)
    filled = Filled(plane, nodes_running(plane, own), exact=True) if daemon else fill(plane, scaled)
    found = replace(_result(plane, own, filled._replace(nodes=existing + filled.nodes), scaled), replicas=replicas)
    if replicas is not None and replicas <= found.fits:
        return replace(found, add=[])
    if replicas is None or daemon or _mount_error(filled.plane, scaled):
        return found
    growth = _describe_scale_up(plane, scaled, replicas, len(existing)) if can_grow(plane) else None
    return replace(found, add=_additions(plane, scaled, replicas - len(existing)), growth=growth)


def _capacity_together(plane: ControlPlane, workloads: Sequence[Object]) -> list[WorkloadCapacity]:
    """Count the replicas that fit if the workloads all grow, in their present proportions."""
    scalable = {ref_of(workload): workload for workload in workloads if isinstance(workload, Scalable)}
    for workload in workloads:
        if ref_of(workload) not in scalable:
            raise InputError(f"a {workload.kind} cannot be scaled together with other workloads: name it alone")
    counts, limiting = fill_together(without_preemption(plane), list(scalable.values()))
    results = []
    for ref, filled in zip(scalable, counts, strict=True):
        found = _result(plane, ref, filled, limiting or ref)
        if limiting not in (None, ref):
            found = replace(found, limit=f"it is scaled with {limiting}, which has no room", message=None, refusing=[])
        results.append(found)
    return results


def workload_named(plane: ControlPlane, name: str, namespace: str | None) -> Object:
    """Find the workload to count. The name of a pod means the workload that owns it."""
    found = targets.find(plane, name, namespace)
    if isinstance(found, Pod):
        owner = plane.store.owner(found)
        if owner and owner.group_kind in registry.WITH_EQUAL_PODS and found.active:
            return owner
        return plane.store.find(*target_of(plane, found)) or found
    if isinstance(found, Workload | CronJob):
        return found
    parts = countable_parts(plane, found) if found.group_kind in registry.MODULES else []
    if len(parts) != 1:
        raise InputError(f"podplan cannot scale a {found.kind}: name one of its pods")
    return parts[0]


def _applied(plane: ControlPlane, change: ApplyResult) -> Sequence[Object]:
    found: list[Object] = []
    uncounted = []
    for obj in filter(None, (plane.store.find(*ref) for ref in change.applied)):
        if isinstance(obj, Workload | CronJob | Pod):
            found.append(obj)
        elif registry.has_adapter(plane.store, obj.group_kind) and active_pods(plane, obj):
            parts = countable_parts(plane, obj)
            found += parts
            if not parts:
                uncounted.append(obj)
    for obj in uncounted:
        cause = f"podplan cannot scale a {obj.kind}: name one of its pods"
        if not found:
            raise InputError(cause)
        plane.warnings.add(cause, obj.key)
    if not found:
        raise InputError("there is no workload to count: give one with -f, or name one of the cluster's")
    return found


def run_steps(plane: ControlPlane, steps: Sequence["Step"]) -> None:
    """Play steps as `what-if` does, preemption included, until nothing is due. Raise InputError if one fails."""
    from podplan.steps.runner import run  # slow to import

    plane.scheduler.may_preempt = True
    plane.scheduler.queue.retry_unschedulable()
    for step in steps:
        result = run(plane, step)
        if not result.ok:
            raise InputError(f"nothing was counted, as this step fails: {' '.join(result.output[-1:])}", step.origin)
    clock.run_until(plane, None)


def capacity(
    plane: ControlPlane,
    change: ApplyResult,
    names: Sequence[str],
    namespace: str | None,
    replicas: int | None,
    *,
    ran_steps: bool,
) -> Capacity:
    """Count the named workloads, scaled together if there are several, or else each workload in the manifests."""
    named = [workload_named(plane, name, namespace) for name in names]
    if len(named) > 1:
        counts = _capacity_together(plane, named)
    else:
        counts = [capacity_of(plane, workload, replicas) for workload in named or _applied(plane, change)]
    unrelated = [] if ran_steps else [Topic.EVICTIONS]  # only a step evicts or preempts
    return Capacity(summarize_cluster(plane), counts, warnings_of(plane, unrelated))
