"""Admits queued Jobs in Kueue's order, and suspends the others."""

from bisect import bisect_left
from collections import Counter, defaultdict
from typing import NamedTuple

from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import to_json
from podplan.controllers.kueue import flavors
from podplan.controllers.kueue.flavors import QuotaUsage
from podplan.controllers.kueue.state import HOLDS, RESERVATIONS, RESERVED_BY_OTHERS, Hold, Prospect, QuotaReservation
from podplan.controllers.workloads.ownership import created_at
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.kueue import (
    PRIORITY_LABEL,
    QUEUE_LABEL,
    ClusterQueue,
    LocalQueue,
    ResourceFlavor,
    WorkloadPriorityClass,
)
from podplan.model.limits import MAX_REPLICAS
from podplan.model.policies import NAMESPACE_NAME, Namespace, PriorityClass
from podplan.model.quantities import amount, format_nanos
from podplan.model.selectors import requirements_of, selects
from podplan.model.view import AssumptionName
from podplan.model.workloads import CronJob, Job

_UNMANAGED_NAMESPACES = ("kube-system", "kueue-system")
_NOT_DUMPED = "the queues or flavors of these Jobs are not in the dump, so no quota of Kueue's holds them back"
_UNMODELLED = "Kueue's admission checks and topology-aware scheduling are not modelled: Jobs are taken to pass them"


def _queue_name(plane: ControlPlane, job: Job) -> str | None:
    """Return the name of the Job's LocalQueue. A new Job that names none gets the one called `default`."""
    owner = job.metadata.controller
    if job.finished or job.terminating or job.namespace in _UNMANAGED_NAMESPACES:
        return None
    if owner and owner.group_kind != CronJob.KIND:  # Kueue admits the owner, such as a JobSet, as a whole
        return None
    if QUEUE_LABEL not in job.labels and plane.loaded.lacks(job) and plane.get(LocalQueue, job.namespace, "default"):
        return "default"
    return job.labels.get(QUEUE_LABEL)


def _absent(plane: ControlPlane, kind: type[Object], name: str) -> Hold | None:
    """Return the hold for an object that does not exist, or None if the dump leaves out its kind."""
    return None if plane.unknown(kind) else Hold(f"{kind.__name__} {name} does not exist", Prospect.NEVER)


def _cluster_queue(plane: ControlPlane, job: Job, name: str) -> ClusterQueue | Hold | None:
    """Return the ClusterQueue behind a LocalQueue, or why there is no usable one. None if the dump cannot tell."""
    local = plane.get(LocalQueue, job.namespace, name)
    if local is None:
        return _absent(plane, LocalQueue, name)
    queue = plane.get(ClusterQueue, "", local.spec.cluster_queue)
    if queue is None:
        return _absent(plane, ClusterQueue, local.spec.cluster_queue)
    for group in queue.spec.resource_groups:
        for flavor in group.flavors:
            if plane.get(ResourceFlavor, "", flavor.name) is None:
                return _absent(plane, ResourceFlavor, flavor.name)
    return queue


def _stopped(plane: ControlPlane, job: Job, name: str, policies: tuple[str, ...]) -> Hold | None:
    """Return a hold if the Job's LocalQueue or ClusterQueue has one of these stop policies."""
    local = plane.get(LocalQueue, job.namespace, name)
    for queue in (local, plane.get(ClusterQueue, "", local.spec.cluster_queue) if local else None):
        if queue and queue.spec.stop_policy in policies:
            return Hold(f"{queue.kind} {queue.name} is stopped", Prospect.NEVER)
    return None


def _closed_to(plane: ControlPlane, job: Job, name: str, queue: ClusterQueue) -> Hold | None:
    """Return why a queue admits no such Job, whatever its quota."""
    namespace = plane.get(Namespace, "", job.namespace)
    labels = {NAMESPACE_NAME: job.namespace} | (namespace.labels if namespace else {})
    if not selects(requirements_of(queue.spec.namespace_selector), labels):
        return Hold(
            f"the namespaceSelector of ClusterQueue {queue.name} does not select {job.namespace}", Prospect.NEVER
        )
    priority_class = job.labels.get(PRIORITY_LABEL)
    is_absent = priority_class and not plane.get(WorkloadPriorityClass, "", priority_class)
    if is_absent and not plane.unknown(WorkloadPriorityClass):  # Kueue cannot create the Job's Workload
        return Hold(f"WorkloadPriorityClass {priority_class} does not exist", Prospect.NEVER)
    return _stopped(plane, job, name, ("Hold", "HoldAndDrain"))


def _priority(plane: ControlPlane, job: Job) -> int:
    if own := plane.get(WorkloadPriorityClass, "", job.labels.get(PRIORITY_LABEL, "")):
        return own.value
    name = job.spec.template.spec.priority_class_name
    return next(
        (one.value for one in plane.all(PriorityClass) if one.name == name or (one.global_default and not name)), 0
    )


def _queued_jobs(plane: ControlPlane) -> list[tuple[Job, str]]:
    """Return each Job that Kueue manages, with its LocalQueue: those of higher priority first, and then the older."""
    queued = [(job, name) for job in plane.all(Job) if (name := _queue_name(plane, job))]
    return sorted(queued, key=lambda pair: (-_priority(plane, pair[0]), created_at(plane, pair[0])))


def _reserve(usage: QuotaUsage, job: Job, reservation: QuotaReservation) -> None:
    """Count a Job's quota as used, less that of the pods which it no longer needs."""
    left = (job.spec.completions or job.spec.parallelism) - job.status.succeeded
    for wanted, size in reservation.per_pod:
        usage[reservation.queue][wanted] += size * max(min(job.requested_pods, left), 0)


def _usage(plane: ControlPlane, jobs: list[Job]) -> QuotaUsage:
    """Return the quota that these Jobs hold, and that the dump's workloads of other kinds do."""
    usage: QuotaUsage = defaultdict(Counter)
    for (queue, wanted), size in RESERVED_BY_OTHERS(plane).items():
        usage[queue][wanted] += size
    for job in jobs:
        if reservation := RESERVATIONS(plane).get(job.uid):
            _reserve(usage, job, reservation)
    return usage


def _has_run_since_the_dump(plane: ControlPlane, job: Job) -> bool:
    loaded = plane.loaded.get_by_key(Job, job.key)
    return loaded is not None and loaded.uid == job.uid and not loaded.spec.suspend and not job.spec.suspend


def _adopt(plane: ControlPlane, queued: list[tuple[Job, str]]) -> QuotaUsage:
    """Give a reservation to each of the dump's running Jobs that has none yet, and return what they take."""
    usage: QuotaUsage = defaultdict(Counter)
    for job, name in queued:
        if job.uid not in RESERVATIONS(plane) and _has_run_since_the_dump(plane, job):
            queue = _cluster_queue(plane, job, name)
            if isinstance(queue, ClusterQueue):
                RESERVATIONS(plane)[job.uid] = flavors.infer(plane, queue, usage, flavors.demand_of(plane, job, queue))
                _reserve(usage, job, RESERVATIONS(plane)[job.uid])
    return usage


def read_dump(plane: ControlPlane) -> None:
    """Work out the quota that the dump's running Jobs hold, and from the queues' statuses what others do."""
    usage = _adopt(plane, _queued_jobs(plane))
    for queue in plane.all(ClusterQueue):
        for flavor in queue.status.flavors_reservation:
            for resource in flavor.resources:
                wanted = flavor.name, resource.name
                others = amount(resource.name, resource.total) - usage[queue.name][wanted]
                RESERVED_BY_OTHERS(plane)[queue.name, wanted] = max(others, 0)


def _flavors_of(plane: ControlPlane, reservation: QuotaReservation) -> list[ResourceFlavor]:
    names = dict.fromkeys(flavor for (flavor, _), _ in reservation.per_pod)
    return [flavor for name in names if (flavor := plane.get(ResourceFlavor, "", name))]


def _template_patch(plane: ControlPlane, job: Job, reservation: QuotaReservation) -> Json:
    """Return the merge patch that gives a Job's pod template its flavors' node labels and tolerations."""
    spec, assigned = job.spec.template.spec, _flavors_of(plane, reservation)
    patch: Json = {}
    if labels := {key: value for flavor in assigned for key, value in flavor.spec.node_labels.items()}:
        patch["nodeSelector"] = labels
    if added := [one for flavor in assigned for one in flavor.spec.tolerations if one not in spec.tolerations]:
        patch["tolerations"] = [to_json(one) for one in (*spec.tolerations, *added)]
    return {"spec": patch}


def _admit(plane: ControlPlane, job: Job, queue: ClusterQueue, reservation: QuotaReservation) -> None:
    RESERVATIONS(plane)[job.uid] = reservation
    has_checks = queue.spec.admission_checks or queue.spec.admission_checks_strategy
    if has_checks or any(flavor.spec.topology_name for flavor in _flavors_of(plane, reservation)):
        plane.warnings.add(_UNMODELLED, job.key)
    changes = {"suspend": False, "template": _template_patch(plane, job, reservation)}
    writes.patch(plane, job, {"spec": changes}, f"admitted by ClusterQueue {queue.name}")
    plane.record(job, "kueue", "Started", f"Admitted by clusterQueue {queue.name}")


def _suspend(plane: ControlPlane, job: Job) -> None:
    if not job.spec.suspend:
        writes.patch(plane, job, {"spec": {"suspend": True}}, "suspended by Kueue")
        plane.record(job, "kueue", "Stopped", "Not admitted by cluster queue")


def _report_usage(plane: ControlPlane, queue: ClusterQueue, usage: QuotaUsage) -> None:
    """Write a queue's reserved quota to its status, from which a saved sandbox has it again."""
    reported = {
        (f.name, r.name): amount(r.name, r.total) for f in queue.status.flavors_reservation for r in f.resources
    }
    if Counter(reported) == usage[queue.name]:
        return
    by_flavor: dict[str, list[Json]] = {}
    for (flavor, resource), size in sorted(usage[queue.name].items()):
        total = format_nanos(size * (10**6 if resource == "cpu" else 10**9))
        by_flavor.setdefault(flavor, []).append({"name": resource, "total": total})
    reservation = [{"name": flavor, "resources": resources} for flavor, resources in by_flavor.items()]
    writes.patch(plane, queue, {"status": {"flavorsReservation": reservation}})


def _keeps_its_quota(plane: ControlPlane, job: Job, name: str) -> bool:
    """Return True for an admitted Job that has not grown, and whose queue is not being drained."""
    reservation = RESERVATIONS(plane).get(job.uid)
    if reservation is None or job.requested_pods > reservation.pods:
        return False
    return not _stopped(plane, job, name, ("HoldAndDrain",))


def admit_jobs(plane: ControlPlane) -> None:
    """Admit each waiting Job that its queue has the quota for, and hold the rest."""
    queued, reservations, holds = _queued_jobs(plane), RESERVATIONS(plane), HOLDS(plane)
    _adopt(plane, queued)
    admitted = {job.uid: job for job, name in queued if _keeps_its_quota(plane, job, name)}
    for uid in reservations.keys() - admitted.keys():
        del reservations[uid]
    holds.clear()
    usage = _usage(plane, list(admitted.values()))
    heads: dict[str, Hold] = {}  # by StrictFIFO queue, the hold that its first waiting Job puts on the others
    for job, name in queued:
        if job.uid in admitted:
            if job.spec.suspend:
                writes.patch(plane, job, {"spec": {"suspend": False}}, "resumed by Kueue")
            continue
        queue = _cluster_queue(plane, job, name)
        if queue is None:
            plane.warnings.add(_NOT_DUMPED, job.key)
            continue
        if isinstance(queue, Hold) and _has_run_since_the_dump(plane, job):
            continue  # it was admitted before its queue went
        plane.assume(AssumptionName.KUEUE, "Kueue admits a queued Job once its queue's nominal quota covers it")
        verdict = queue if isinstance(queue, Hold) else _decide(plane, job, name, queue, usage, heads)
        if isinstance(verdict, Hold):
            holds[job.key] = verdict
            _suspend(plane, job)
            if verdict.prospect is Prospect.UNKNOWN:
                plane.warnings.add("podplan cannot tell whether Kueue admits these Jobs, and leaves them out", job.key)
        elif plane.store.pod_counts(job)[0]:
            _suspend(plane, job)  # its pods must go first, as they may lack its flavors' labels
            _reserve(usage, job, verdict)
        elif isinstance(queue, ClusterQueue):
            _admit(plane, job, queue, verdict)
            _reserve(usage, job, verdict)
    for queue in list(plane.all(ClusterQueue)):
        _report_usage(plane, queue, usage)


def _decide(
    plane: ControlPlane, job: Job, name: str, queue: ClusterQueue, usage: QuotaUsage, heads: dict[str, Hold]
) -> QuotaReservation | Hold:
    """Return a Job's quota or its hold. In a StrictFIFO queue, one that lacks quota goes into `heads`."""
    if closed := _closed_to(plane, job, name, queue):
        return closed
    verdict = flavors.assign(plane, queue, usage, flavors.demand_of(plane, job, queue))
    if queue.name in heads and not (isinstance(verdict, Hold) and verdict.prospect is Prospect.NEVER):
        return heads[queue.name]
    if isinstance(verdict, Hold) and queue.spec.queueing_strategy == "StrictFIFO":
        behind = f"it is behind Job {job.key} in the StrictFIFO ClusterQueue {queue.name}"
        heads.setdefault(queue.name, Hold(behind, verdict.prospect))
    return verdict


class Room(NamedTuple):
    """The most pods with which a Job would be admitted."""

    pods: int
    template_patch: Json
    """What its pod template would then get from its flavors."""
    limit: Hold
    """Why it would not be admitted with one more."""


def room_for(plane: ControlPlane, job: Job) -> Room | None:
    """Return how large a Job could be beside the other admitted ones, or None if no quota limits it."""
    name = _queue_name(plane, job)
    queue = _cluster_queue(plane, job, name) if name else None
    if name is None or queue is None:
        return None
    if isinstance(queue, Hold):
        return Room(0, {}, queue)
    if closed := _closed_to(plane, job, name, queue):
        return Room(0, {}, closed)
    usage = _usage(plane, [other for other in plane.all(Job) if other.uid != job.uid])
    demand, fork = flavors.demand_of(plane, job, queue), plane.fork()  # the fork takes the warnings

    def verdict(pods: int) -> QuotaReservation | Hold:
        return flavors.assign(fork, queue, usage, demand._replace(pods=pods))

    most = bisect_left(range(1, MAX_REPLICAS), True, key=lambda pods: isinstance(verdict(pods), Hold))
    largest, limit = verdict(most), verdict(most + 1)
    if not isinstance(limit, Hold):
        return None
    return Room(most, _template_patch(plane, job, largest) if isinstance(largest, QuotaReservation) else {}, limit)
