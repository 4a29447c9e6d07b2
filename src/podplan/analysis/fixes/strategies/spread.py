"""Proposes changes to topology spread constraints that have whenUnsatisfiable: DoNotSchedule."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from podplan.analysis.fixes.blockers import NODE_AFFINITY, SPREAD, Blockers
from podplan.analysis.fixes.candidate import Cost, Edit, FixCandidate, escalation
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.podspec import SpreadConstraint
from podplan.model.workloads import REVISION_HASH, TEMPLATE_HASH, Deployment, StatefulSet
from podplan.scheduler.cache.matching import with_untolerated_taint
from podplan.scheduler.filters import Skew


def _set_fields(constraints: Iterable[SpreadConstraint], fields: Json) -> Edit:
    """Return an edit that sets fields of these constraints. A value of None removes the field."""
    keys = {constraint.topology_key for constraint in constraints}

    def edit(spec: Json) -> None:
        for written in spec.get("topologySpreadConstraints", []):
            if written.get("topologyKey") in keys and written.get("whenUnsatisfiable") == "DoNotSchedule":
                written.update(fields)
                for field in [field for field, value in written.items() if value is None]:
                    del written[field]

    return edit


def _schedule_anyway_edit(constraints: Iterable[SpreadConstraint]) -> Edit:
    soften = _set_fields(constraints, {"whenUnsatisfiable": "ScheduleAnyway", "minDomains": None})

    def edit(spec: Json) -> None:
        soften(spec)
        if written := spec.get("topologySpreadConstraints"):  # a key may have only one soft constraint
            distinct = {(one.get("topologyKey"), one.get("whenUnsatisfiable")): one for one in written}
            spec["topologySpreadConstraints"] = list(distinct.values())

    return edit


def by_revision(workload: Object) -> Iterator[FixCandidate]:
    """Propose to count each revision separately, so that a rollout's old pods do not distort where the new ones go."""
    if not isinstance(workload, Deployment | StatefulSet):
        return
    key = TEMPLATE_HASH if isinstance(workload, Deployment) else REVISION_HASH
    constraints = workload.spec.template.spec.topology_spread_constraints
    if unkeyed := [c for c in constraints if c.hard and c.label_selector and not c.match_label_keys]:
        yield FixCandidate(
            group="matchLabelKeys",
            summary=f"set matchLabelKeys: [{key}]",
            cost=Cost.MATCH_LABEL_KEYS,
            obstacle=SPREAD,
            edit_pod=_set_fields(unkeyed, {"matchLabelKeys": [key]}),
        )


def _skews_to_try(blockers: Blockers, skew: Skew) -> list[int]:
    """Return the least maxSkew that leaves enough places in the domains that can take a pod, and then looser ones."""
    codes = np.unique(skew.domains.column.codes[blockers.rejected_only_by(SPREAD) & skew.domains.counted])
    pods = int(skew.counter.sums()[codes].sum()) + blockers.missing
    least = max(math.ceil(pods / max(len(codes), 1)) - skew.minimum(), skew.constraint.max_skew + 1)
    return sorted({least, least + 1, max(blockers.wanted - skew.minimum(), least)})


def _candidate(blockers: Blockers, group: str, summary: str, cost: int, edit: Edit) -> FixCandidate:
    distance = blockers.distance_of(blockers.rejected_by(SPREAD))
    return FixCandidate(group=group, summary=summary, cost=cost, obstacle=SPREAD, distance=distance, edit_pod=edit)


def _which(blockers: Blockers, skew: Skew) -> str:
    """Name the constraint for a summary, if the pod has more than one."""
    several = sum(constraint.hard for constraint in blockers.pod.spec.topology_spread_constraints) > 1
    return f" for {skew.constraint.topology_key}" if several else ""


def _inclusion_policies(
    blockers: Blockers, exceeded: list[Skew], hard: list[SpreadConstraint]
) -> Iterator[FixCandidate]:
    """Propose to stop counting the nodes that the pods cannot use."""
    closed = {
        "nodeTaintsPolicy": with_untolerated_taint(blockers.nodes, blockers.pod.spec.tolerations),
        "nodeAffinityPolicy": blockers.rejected_by(NODE_AFFINITY),
    }
    for policy, nodes in closed.items():
        if any((skew.domains.counted & nodes).any() for skew in exceeded):
            yield _candidate(
                blockers, policy, f"set {policy}: Honor", Cost.INCLUSION_POLICY, _set_fields(hard, {policy: "Honor"})
            )


def _looser_limits(blockers: Blockers, skew: Skew) -> Iterator[FixCandidate]:
    def candidate(field: str, value: int, cost: int) -> FixCandidate:
        group, summary = f"{field} {skew.constraint.topology_key}", f"set {field}: {value}{_which(blockers, skew)}"
        return _candidate(blockers, group, summary, cost, _set_fields([skew.constraint], {field: value}))

    if skew.too_few_domains and len(skew.domains.codes):
        yield candidate("minDomains", len(skew.domains.codes), Cost.MIN_DOMAINS)
    yield from escalation(candidate("maxSkew", value, Cost.MAX_SKEW) for value in _skews_to_try(blockers, skew))


def _schedule_anyway(blockers: Blockers, hard: list[SpreadConstraint]) -> Iterator[FixCandidate]:
    def candidate(which: str, constraints: list[SpreadConstraint]) -> FixCandidate:
        summary = f"set whenUnsatisfiable: ScheduleAnyway{which}"
        keys = {constraint.topology_key for constraint in constraints}
        caveats = []
        if any(constraint.min_domains for constraint in constraints):
            caveats.append("removes minDomains, which needs DoNotSchedule")
        for other in blockers.pod.spec.topology_spread_constraints:
            if not other.hard and other.topology_key in keys:
                caveats.append(f"keeps only the last of its two constraints on {other.topology_key}")
        soft = _candidate(blockers, "soft spread", summary, Cost.SOFT_RULE, _schedule_anyway_edit(constraints))
        return replace(soft, caveats=tuple(caveats))

    yield from (candidate(_which(blockers, skew), [skew.constraint]) for skew in blockers.skews())
    if len(hard) > 1:
        yield replace(candidate(" throughout", hard), distance=2)  # it is as much as two changes


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    hard = [constraint for constraint in blockers.pod.spec.topology_spread_constraints if constraint.hard]
    if not (hard and blockers.editable and blockers.rejected_by(SPREAD).any()):
        return
    exceeded = blockers.skews(exceeded=True)
    yield from _inclusion_policies(blockers, exceeded, hard)
    if exceeded and blockers.outdated:
        yield from by_revision(blockers.workload)
    for skew in exceeded:
        yield from _looser_limits(blockers, skew)
    yield from escalation(_schedule_anyway(blockers, hard))
