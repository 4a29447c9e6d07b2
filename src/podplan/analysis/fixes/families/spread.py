"""Changes to hard topology spread constraints."""

from collections.abc import Iterable, Iterator

import numpy as np
from msgspec.structs import replace

from podplan.analysis.fixes.remedy import Cost, Edit, Remedy, ladder
from podplan.analysis.fixes.situation import LABELS, SPREAD, Situation
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.podspec import SpreadConstraint
from podplan.model.workloads import REVISION_HASH, TEMPLATE_HASH, Deployment, StatefulSet
from podplan.scheduler.plugins.podtopologyspread import Skew
from podplan.scheduler.plugins.tainttoleration import repelling


def setting(constraints: Iterable[SpreadConstraint], fields: Json) -> Edit:
    """Sets fields of these hard constraints. None takes a field out."""
    keys = {constraint.topology_key for constraint in constraints}

    def edit(spec: Json) -> None:
        for written in spec.get("topologySpreadConstraints", []):
            if written.get("topologyKey") in keys and written.get("whenUnsatisfiable") == "DoNotSchedule":
                written.update(fields)
                for field in [field for field, value in written.items() if value is None]:
                    del written[field]

    return edit


def _softening(constraints: Iterable[SpreadConstraint]) -> Edit:
    soften = setting(constraints, {"whenUnsatisfiable": "ScheduleAnyway", "minDomains": None})

    def edit(spec: Json) -> None:
        soften(spec)
        if written := spec.get("topologySpreadConstraints"):  # a key may have only one soft constraint
            distinct = {(one.get("topologyKey"), one.get("whenUnsatisfiable")): one for one in written}
            spec["topologySpreadConstraints"] = list(distinct.values())

    return edit


def skews_of(situation: Situation) -> list[Skew]:
    """The constraints that refuse some node."""
    return list(dict.fromkeys(rule.about for rule, _ in situation.rules(SPREAD)))


def by_revision(workload: Object) -> Iterator[Remedy]:
    """Counts each revision on its own, so that a rollout's old pods do not distort where the new ones go."""
    if not isinstance(workload, Deployment | StatefulSet):
        return
    key = TEMPLATE_HASH if isinstance(workload, Deployment) else REVISION_HASH
    constraints = workload.spec.template.spec.topology_spread_constraints
    if bare := [c for c in constraints if c.hard and c.label_selector and not c.match_label_keys]:
        yield Remedy(
            family="matchLabelKeys",
            summary=f"set matchLabelKeys: [{key}]",
            cost=Cost.REVISION_KEYS,
            obstacle=SPREAD,
            pod=setting(bare, {"matchLabelKeys": [key]}),
        )


def _skews_to_try(situation: Situation, skew: Skew) -> list[int]:
    """The least maxSkew that leaves enough places in the domains that can take a pod, and then looser ones."""
    codes = np.unique(skew.domains.column.codes[situation.clear_but_for(SPREAD) & skew.domains.nodes])
    pods = int(skew.counts.sums()[codes].sum()) + situation.missing
    least = max(-(-pods // max(len(codes), 1)) - skew.minimum(), skew.constraint.max_skew + 1)
    return sorted({least, least + 1, max(situation.wanted - skew.minimum(), least)})


def _remedy(situation: Situation, family: str, summary: str, cost: int, edit: Edit) -> Remedy:
    distance = situation.distance_of(situation.refused_by(SPREAD))
    return Remedy(family=family, summary=summary, cost=cost, obstacle=SPREAD, distance=distance, pod=edit)


def _which(situation: Situation, skew: Skew) -> str:
    several = sum(constraint.hard for constraint in situation.pod.spec.topology_spread_constraints) > 1
    return f" for {skew.constraint.topology_key}" * several


def _honouring(situation: Situation, exceeded: list[Skew], hard: list[SpreadConstraint]) -> Iterator[Remedy]:
    """Stops counting the nodes that the pods cannot use."""
    closed = {
        "nodeTaintsPolicy": repelling(situation.facts, situation.pod.spec.tolerations),
        "nodeAffinityPolicy": situation.refused_by(LABELS),
    }
    for policy, nodes in closed.items():
        if any((skew.domains.nodes & nodes).any() for skew in exceeded):
            yield _remedy(situation, policy, f"set {policy}: Honor", Cost.HONOR, setting(hard, {policy: "Honor"}))


def _loosening(situation: Situation, skew: Skew) -> Iterator[Remedy]:
    def remedy(field: str, value: int, cost: int) -> Remedy:
        family, summary = f"{field} {skew.constraint.topology_key}", f"set {field}: {value}{_which(situation, skew)}"
        return _remedy(situation, family, summary, cost, setting([skew.constraint], {field: value}))

    if skew.too_few_domains and len(skew.domains.codes):
        yield remedy("minDomains", len(skew.domains.codes), Cost.MIN_DOMAINS)
    yield from ladder(remedy("maxSkew", value, Cost.MAX_SKEW) for value in _skews_to_try(situation, skew))


def _soft(situation: Situation, hard: list[SpreadConstraint]) -> Iterator[Remedy]:
    def remedy(which: str, constraints: list[SpreadConstraint]) -> Remedy:
        summary = f"set whenUnsatisfiable: ScheduleAnyway{which}"
        return _remedy(situation, "soft spread", summary, Cost.SOFT_RULE, _softening(constraints))

    yield from (remedy(_which(situation, skew), [skew.constraint]) for skew in skews_of(situation))
    if len(hard) > 1:
        yield replace(remedy(" throughout", hard), distance=2)  # it is as much as two changes


def remedies(situation: Situation) -> Iterator[Remedy]:
    hard = [constraint for constraint in situation.pod.spec.topology_spread_constraints if constraint.hard]
    if not (hard and situation.editable and situation.refused_by(SPREAD).any()):
        return
    exceeded = [rule.about for rule, _ in situation.rules(SPREAD) if rule.test]
    yield from _honouring(situation, exceeded, hard)
    if exceeded and situation.outdated:
        yield from by_revision(situation.workload)
    for skew in exceeded:
        yield from _loosening(situation, skew)
    yield from ladder(_soft(situation, hard))
