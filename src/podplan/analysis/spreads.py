"""Checks a workload's running pods against their own DoNotSchedule topology spread constraints."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime

from podplan.analysis.place import active_pods
from podplan.cluster.owners import pods_by_workload
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.pods import Pod
from podplan.scheduler.filters import Skew, SpreadFilter

_MAX_DOMAINS_NAMED = 6
_LONG_AGO = datetime.fromtimestamp(0, UTC)


def have_hard_spread(pods: Iterable[Pod]) -> bool:
    """Return True if any of the pods has a spread constraint with whenUnsatisfiable: DoNotSchedule."""
    return any(constraint.hard for pod in pods for constraint in pod.spec.topology_spread_constraints)


def hard_spreads(plane: ControlPlane, pod: Pod) -> Iterator[Skew]:
    """Yield the counts of each of the pod's DoNotSchedule constraints that selects the pod itself."""
    if have_hard_spread([pod]):
        prepared = plane.scheduler.prepare(pod)
        for _, one in prepared.filters():
            if isinstance(one, SpreadFilter) and one.static_mask is None:
                skew = one.skew(prepared.scope)
                if skew.counter.query.weight(prepared.shape):
                    yield skew


def newest(pods: list[Pod]) -> Pod:
    """Return the pod that was created last. Of those created at the same time, return the last in the list."""
    return max(reversed(pods), key=lambda pod: pod.metadata.creation_timestamp or _LONG_AGO)


def describe_skew(skew: Skew) -> str | None:
    """Describe the pod counts by domain if they are further apart than maxSkew allows."""
    domains, constraint = skew.domains, skew.constraint
    counts = skew.counter.sums()[domains.codes].tolist()
    if not counts or max(counts) - skew.minimum() <= constraint.max_skew:
        return None
    names = (domains.column.values[code] for code in domains.codes)
    ranked = Counter(dict(zip(names, counts, strict=True))).most_common()
    shown = ranked if len(ranked) <= _MAX_DOMAINS_NAMED else [ranked[0], ranked[-1]]
    listed = ", ".join(f"{count} in {domain}" for domain, count in shown)
    text = f"{listed}, though maxSkew over {constraint.topology_key} is {constraint.max_skew}"
    return f"{text} and minDomains is {constraint.min_domains}" if skew.too_few_domains else text


def skew_of(plane: ControlPlane, ref: Ref) -> str | None:
    """Describe the first of a workload's hard spread constraints that its pods break."""
    pods = active_pods(plane, plane.store.find(*ref))
    if not pods:
        return None
    return next(filter(None, map(describe_skew, hard_spreads(plane, newest(pods)))), None)


def skews_since(before: ControlPlane, after: ControlPlane, moved: Collection[tuple[str, str]]) -> dict[Ref, str]:
    """Describe each workload that has come to break a hard spread constraint, or whose pods `moved` and still do.

    The scheduler checks a spread only when it places a pod, so a pod that goes or a node that comes can break it.
    """
    if not moved and before.scheduler.nodes is after.scheduler.nodes:
        return {}
    found = {}
    for ref, pods in pods_by_workload(after.store).items():
        if have_hard_spread(pods[-1:]) and (skew := skew_of(after, ref)):
            earlier = skew_of(before, ref)
            if earlier is None or ((ref.namespace, str(ref)) in moved and earlier != skew):
                found[ref] = skew
    return found
