"""Checks a workload's running pods against their own DoNotSchedule topology spread constraints."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from podplan.analysis.place import active_pods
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


def skew_of(plane: ControlPlane, ref: Ref) -> str | None:
    """Describe a workload's pod counts by domain if they are further apart than maxSkew allows."""
    pods = active_pods(plane, plane.store.find(*ref))
    if not pods:
        return None
    for skew in hard_spreads(plane, newest(pods)):
        domains, constraint = skew.domains, skew.constraint
        counts = skew.counter.sums()[domains.codes].tolist()
        if counts and max(counts) - skew.minimum() > constraint.max_skew:
            shares = Counter(dict(zip((domains.column.values[code] for code in domains.codes), counts, strict=True)))
            ranked = shares.most_common()
            shown = ranked if len(ranked) <= _MAX_DOMAINS_NAMED else [ranked[0], ranked[-1]]
            listed = ", ".join(f"{count} in {domain}" for domain, count in shown)
            return f"{listed}, though maxSkew over {constraint.topology_key} is {constraint.max_skew}"
    return None
