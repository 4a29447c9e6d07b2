"""Proves that a hard spread constraint leaves a workload short when a whole domain, such as a zone, is lost.

The lost domain still counts, with no pods. So once its last pod has gone, no other domain may grow past maxSkew.
"""

from collections.abc import Sequence

from podplan.analysis.check.proofs.fit_bound import only_domain
from podplan.analysis.forecast import can_grow
from podplan.analysis.spreads import hard_spreads, newest
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.scheduler.arrays import Mask
from podplan.scheduler.filters import Skew


def _others_are_full(skew: Skew, lost: Mask) -> bool:
    """Return True if these nodes are all those of one domain, and every other domain has at least maxSkew pods."""
    domains = skew.domains
    code = only_domain(lost & domains.counted, domains)
    if code is None or code in domains.column.codes[domains.counted & ~lost]:
        return False
    sums, others = skew.counter.sums(), domains.codes[domains.codes != code]
    return bool(sums[code] and (sums[others] >= skew.constraint.max_skew).all())


def spread_forbids_replacement(plane: ControlPlane, replicas: list[Pod], lost: Sequence[str]) -> bool:
    """Return True only if, however ties fall, some replica of the lost nodes is never replaced."""
    if can_grow(plane):  # a new node could join the lost domain
        return False
    for skew in hard_spreads(plane, newest(replicas)):
        counts_only_these = skew.counter.pod_count() == len(replicas)
        ignores_taints = skew.constraint.node_taints_policy != "Honor"
        if counts_only_these and ignores_taints and _others_are_full(skew, plane.scheduler.nodes.named(lost)):
            return True
    return False
