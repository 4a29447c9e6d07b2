"""Whether a workload's pods, as they stand, keep to their own hard spread constraints."""

from collections import Counter
from collections.abc import Iterable, Iterator

from podplan.analysis.place import active_pods
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.pods import Pod
from podplan.scheduler.filters import Skew, SpreadFilter

_MOST_DOMAINS_NAMED = 6


def have_hard_spread(pods: Iterable[Pod]) -> bool:
    return any(constraint.hard for pod in pods for constraint in pod.spec.topology_spread_constraints)


def hard_spreads(plane: ControlPlane, pod: Pod) -> Iterator[Skew]:
    """The pod's own hard constraints that count the pod itself."""
    if have_hard_spread([pod]):
        prepared = plane.scheduler.prepare(pod)
        for _, one in prepared.filters():
            if isinstance(one, SpreadFilter) and one.static_mask is None:
                skew = one.skew(prepared.scope)
                if skew.counter.query.weight(prepared.shape):
                    yield skew


def newest(pods: list[Pod]) -> Pod:
    return max(reversed(pods), key=lambda pod: t.timestamp() if (t := pod.metadata.creation_timestamp) else 0)


def skew_of(plane: ControlPlane, ref: Ref) -> str | None:
    """The counts by domain, in words, if they are further apart than maxSkew."""
    pods = active_pods(plane, plane.store.find(*ref))
    for skew in hard_spreads(plane, newest(pods)) if pods else ():
        domains, constraint = skew.domains, skew.constraint
        counts = skew.counter.sums()[domains.codes].tolist()
        if counts and max(counts) - skew.minimum() > constraint.max_skew:
            shares = Counter(dict(zip((domains.column.values[code] for code in domains.codes), counts, strict=True)))
            ranked = shares.most_common()
            shown = ranked if len(ranked) <= _MOST_DOMAINS_NAMED else [ranked[0], ranked[-1]]
            listed = ", ".join(f"{count} in {domain}" for domain, count in shown)
            return f"{listed}, though maxSkew over {constraint.topology_key} is {constraint.max_skew}"
    return None
