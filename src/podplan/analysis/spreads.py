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


def _pods_by_domain(skew: Skew) -> Counter[str]:
    domains, sums = skew.domains, skew.counter.sums()
    return Counter({domains.column.values[code]: sums.item(code) for code in domains.codes})


def _is_broken(skew: Skew) -> bool:
    counts = skew.counter.sums()[skew.domains.codes]
    return len(counts) > 0 and int(counts.max()) - skew.minimum() > skew.constraint.max_skew


def describe_skew(skew: Skew) -> str:
    """Describe the pod counts by domain of a constraint that is broken."""
    constraint, ranked = skew.constraint, _pods_by_domain(skew).most_common()
    shown = ranked if len(ranked) <= _MAX_DOMAINS_NAMED else [ranked[0], ranked[-1]]
    listed = ", ".join(f"{count} in {domain}" for domain, count in shown)
    text = f"{listed}, though maxSkew over {constraint.topology_key} is {constraint.max_skew}"
    return f"{text} and minDomains is {constraint.min_domains}" if skew.too_few_domains else text


def _first_broken(plane: ControlPlane, ref: Ref) -> Skew | None:
    pods = active_pods(plane, plane.store.find(*ref))
    return next(filter(_is_broken, hard_spreads(plane, newest(pods))), None) if pods else None


def skew_of(plane: ControlPlane, ref: Ref) -> str | None:
    """Describe the first of a workload's hard spread constraints that its pods break."""
    skew = _first_broken(plane, ref)
    return describe_skew(skew) if skew else None


def skews_since(before: ControlPlane, after: ControlPlane, moved: Collection[tuple[str, str]]) -> dict[Ref, str]:
    """Describe each workload that has come to break a hard spread constraint, or whose pods `moved` and still do.

    The scheduler checks a spread only when it places a pod, so a pod that goes or a node that comes can break it.
    """
    if not moved and before.scheduler.nodes is after.scheduler.nodes:
        return {}
    found = {}
    for ref, pods in pods_by_workload(after.store).items():
        if have_hard_spread(pods[-1:]) and (skew := _first_broken(after, ref)):
            earlier, has_moved = _first_broken(before, ref), (ref.namespace, str(ref)) in moved
            if earlier is None or (has_moved and _pods_by_domain(earlier) != _pods_by_domain(skew)):
                found[ref] = describe_skew(skew)
    return found
