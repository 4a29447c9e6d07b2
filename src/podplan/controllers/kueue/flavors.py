"""Chooses a flavor for each of a Job's resources within its queue's nominal quota, as Kueue's flavor assigner does."""

from collections import Counter
from typing import NamedTuple

from podplan.admission.write import admit_template, complete
from podplan.apiserver import writes
from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.controllers.kueue.state import FlavorResource, Hold, Prospect, QuotaReservation
from podplan.controllers.workloads.pod_control import pod_document
from podplan.model.errors import ApiError
from podplan.model.kueue import MIN_PARALLELISM, ClusterQueue, FlavorQuotas, QuotaEntry, ResourceFlavor, ResourceGroup
from podplan.model.pods import Pod
from podplan.model.podspec import PodSpec
from podplan.model.quantities import Amounts, amount, readable
from podplan.model.taints import HARD_EFFECTS, untolerated
from podplan.model.workloads import Job, Template

QuotaUsage = dict[str, Counter[FlavorResource]]
"""By ClusterQueue, the quota that is reserved."""


class QuotaRequest(NamedTuple):
    """What a Job asks of a queue."""

    job: Job
    pods: int
    per_pod: Amounts


_REQUESTS = ControllerState[str, tuple[Template, Amounts]]("requests of queued jobs")
"""By the Job's UID, its template and the requests of its pods, which Kueue works out once for each Workload."""


def _requests(plane: ControlPlane, job: Job) -> Amounts:
    """Return a pod's requests as Kueue counts them: with their defaults and their RuntimeClass's overhead."""
    document = pod_document(job, job.spec.template)
    document["metadata"]["name"] = job.name
    try:
        document = admit_template(document, plane)
    except ApiError:  # the Job controller reports that, once the Job runs
        document = complete(document, plane)
    pod = writes.decode(plane, document)
    assert isinstance(pod, Pod)
    return plane.scheduler.shape(pod).requests


def demand_of(plane: ControlPlane, job: Job, queue: ClusterQueue) -> QuotaRequest:
    """Return what a Job asks. Its pods count as a resource only in a queue that has a quota for them."""
    known = _REQUESTS(plane).get(job.uid)
    if known is None or known[0] is not job.spec.template:
        known = _REQUESTS(plane)[job.uid] = job.spec.template, _requests(plane, job)
    _, requests = known
    if any("pods" in group.covered_resources for group in queue.spec.resource_groups):
        requests = requests | {"pods": 1}
    return QuotaRequest(job, job.requested_pods, requests)


def _quota(queue: ClusterQueue, wanted: FlavorResource) -> QuotaEntry:
    flavor, resource = wanted
    flavors = (each for group in queue.spec.resource_groups for each in group.flavors if each.name == flavor)
    return next((one for each in flavors for one in each.resources if one.name == resource), QuotaEntry())


def _nominal(queue: ClusterQueue, wanted: FlavorResource) -> int:
    return amount(wanted[1], _quota(queue, wanted).nominal_quota)


def _matches_affinity(spec: PodSpec, flavor: ResourceFlavor) -> bool:
    """Return True if the flavor's labels meet the pod's node selection. Keys that the flavor lacks do not count."""
    labels = flavor.spec.node_labels
    if any(labels.get(key, value) != value for key, value in spec.node_selector.items()):
        return False
    required = spec.affinity.node_affinity.required
    terms = required.node_selector_terms if required else ()
    return not terms or any(
        all(need.allows(labels[need.key]) for need in term.match_expressions if need.key in labels) for term in terms
    )


def _flavor_mismatch(spec: PodSpec, flavor: ResourceFlavor) -> str | None:
    if taints := untolerated(flavor.spec.node_taints, spec.tolerations + flavor.spec.tolerations, HARD_EFFECTS):
        return f"it does not tolerate the taint {taints[0]} of flavor {flavor.name}"
    if not _matches_affinity(spec, flavor):
        return f"flavor {flavor.name} does not match its node affinity"
    return None


def _lack_of_quota(
    plane: ControlPlane, queue: ClusterQueue, usage: QuotaUsage, wanted: FlavorResource, needed: int
) -> Hold | None:
    """Return why a queue cannot give so much of one flavor's resource, or None if its nominal quota covers that."""
    flavor, resource = wanted
    nominal, used = _nominal(queue, wanted), usage[queue.name][wanted]
    asks = f"it needs {readable(resource, needed)} {resource}, and ClusterQueue {queue.name} has"
    quota = f"a nominal quota of {readable(resource, nominal)} in flavor {flavor}"
    if used + needed <= nominal:
        cohort = [other for other in plane.all(ClusterQueue) if queue.cohort and other.cohort == queue.cohort]
        if cohort and sum(_nominal(other, wanted) - usage[other.name][wanted] for other in cohort) < needed:
            lent = f"podplan cannot tell whether it gets back what cohort {queue.cohort} has borrowed"
            return Hold(f"{asks} {quota}; {lent}", Prospect.UNKNOWN)
        return None
    most, limit = nominal, _quota(queue, wanted).borrowing_limit
    if queue.cohort and limit is not None:
        most += amount(resource, limit)
        quota += f", with a borrowing limit of {readable(resource, most - nominal)}"
    reason = f"{asks} {readable(resource, max(nominal - used, 0))} left of {quota}"
    has_no_limit = queue.cohort and limit is None
    if needed > most and not has_no_limit:
        return Hold(f"{asks} {quota}", Prospect.NEVER)
    if has_no_limit or used + needed <= most:
        return Hold(f"{reason}; podplan cannot tell whether it borrows in cohort {queue.cohort}", Prospect.UNKNOWN)
    # Only the queue's own workloads count against its limit, so preempting others in its cohort would not help.
    if queue.spec.preemption.within_cluster_queue != "Never":
        return Hold(f"{reason}; podplan cannot tell whether it preempts other workloads", Prospect.UNKNOWN)
    return Hold(reason, Prospect.LATER)


def _try_flavor(
    plane: ControlPlane, queue: ClusterQueue, usage: QuotaUsage, demand: QuotaRequest, group: ResourceGroup, name: str
) -> Hold | None:
    """Return why one flavor cannot give the Job its resources of one group, or None if it can."""
    flavor = plane.get(ResourceFlavor, "", name)
    assert flavor is not None
    if mismatch := _flavor_mismatch(demand.job.spec.template.spec, flavor):
        return Hold(mismatch, Prospect.NEVER)
    holds = [
        _lack_of_quota(plane, queue, usage, (name, resource), size * demand.pods)
        for resource, size in demand.per_pod.items()
        if resource in group.covered_resources
    ]
    return _worst([hold for hold in holds if hold])


def _worst(holds: list[Hold]) -> Hold | None:
    """Return the hold that decides, of several that must all end."""
    return min(holds, key=lambda hold: hold.prospect, default=None)


def _groups_needed(queue: ClusterQueue, demand: QuotaRequest) -> list[ResourceGroup]:
    return [
        group for group in queue.spec.resource_groups if not demand.per_pod.keys().isdisjoint(group.covered_resources)
    ]


def _per_pod(demand: QuotaRequest, group: ResourceGroup, flavor: FlavorQuotas) -> list[tuple[FlavorResource, int]]:
    return [((flavor.name, name), size) for name, size in demand.per_pod.items() if name in group.covered_resources]


def assign(
    plane: ControlPlane, queue: ClusterQueue, usage: QuotaUsage, demand: QuotaRequest
) -> QuotaReservation | Hold:
    """Return the quota that a Job gets, from the first flavor of each group that has enough, or why it gets none."""
    covered = {resource for group in queue.spec.resource_groups for resource in group.covered_resources}
    if uncovered := sorted(demand.per_pod.keys() - covered):
        return Hold(f"it requests {uncovered[0]}, which ClusterQueue {queue.name} does not cover", Prospect.NEVER)
    per_pod: list[tuple[FlavorResource, int]] = []
    holds = []
    for group in _groups_needed(queue, demand):
        refusals: list[Hold] = []
        for flavor in group.flavors:
            if refusal := _try_flavor(plane, queue, usage, demand, group, flavor.name):
                refusals.append(refusal)
                continue
            if any(earlier.prospect is Prospect.UNKNOWN for earlier in refusals):
                warning = "podplan cannot tell whether Kueue borrows or preempts to give these Jobs an earlier flavor"
                plane.warnings.add(warning, demand.job.key)
            per_pod += _per_pod(demand, group, flavor)
            break
        else:
            best = max((refusal.prospect for refusal in refusals), default=Prospect.NEVER)
            holds.append(Hold("; ".join(refusal.reason for refusal in refusals) or "its queue has no flavor", best))
    hold = _worst(holds)
    if hold and MIN_PARALLELISM in demand.job.metadata.annotations:
        return Hold(f"{hold.reason}; podplan cannot tell whether it is admitted with fewer pods", Prospect.UNKNOWN)
    return hold or QuotaReservation(queue.name, demand.pods, tuple(per_pod))


def infer(plane: ControlPlane, queue: ClusterQueue, usage: QuotaUsage, demand: QuotaRequest) -> QuotaReservation:
    """Return the quota that a Job of the dump holds. Kueue has added its flavors' labels to its nodeSelector."""
    selector = demand.job.spec.template.spec.node_selector

    def rank(group: ResourceGroup, name: str) -> tuple[bool, int, bool]:
        """Return a key that sorts first the flavor with the most labels in the selector, and then one with quota."""
        flavor = plane.get(ResourceFlavor, "", name)
        assert flavor is not None
        labels, is_full = flavor.spec.node_labels, bool(_try_flavor(plane, queue, usage, demand, group, name))
        return not labels.items() <= selector.items(), -len(labels), is_full

    per_pod = []
    for group in _groups_needed(queue, demand):
        if group.flavors:
            per_pod += _per_pod(demand, group, min(group.flavors, key=lambda flavor: rank(group, flavor.name)))
    return QuotaReservation(queue.name, demand.pods, tuple(per_pod))
