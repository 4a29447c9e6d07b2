"""Changes to hard topology spread constraints."""

from collections.abc import Iterable, Iterator

import numpy as np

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


def remedies(situation: Situation) -> Iterator[Remedy]:
    skews = skews_of(situation)
    if not (skews and situation.editable and situation.pod.spec.topology_spread_constraints):
        return
    distance = situation.distance_of(situation.refused_by(SPREAD))

    def remedy(family: str, summary: str, cost: int, changed: Iterable[Skew], fields: Json) -> Remedy:
        edit = setting([skew.constraint for skew in changed], fields)
        return Remedy(family=family, summary=summary, cost=cost, obstacle=SPREAD, distance=distance, pod=edit)

    def of(skew: Skew) -> str:
        several = len(situation.pod.spec.topology_spread_constraints) > 1
        return f" for {skew.constraint.topology_key}" * several

    exceeded = [rule.about for rule, _ in situation.rules(SPREAD) if rule.test]
    closed = {
        "nodeTaintsPolicy": repelling(situation.facts, situation.pod.spec.tolerations),
        "nodeAffinityPolicy": situation.refused_by(LABELS),
    }
    hard = [constraint for constraint in situation.pod.spec.topology_spread_constraints if constraint.hard]
    for policy, nodes in closed.items():
        if any((skew.domains.nodes & nodes).any() for skew in exceeded):
            edit, summary = setting(hard, {policy: "Honor"}), f"set {policy}: Honor"
            yield Remedy(family=policy, summary=summary, cost=Cost.HONOR, obstacle=SPREAD, distance=distance, pod=edit)
    if exceeded and situation.outdated:
        yield from by_revision(situation.workload)
    for skew in exceeded:
        key, domains = skew.constraint.topology_key, len(skew.domains.codes)
        if skew.too_few_domains and domains:
            summary = f"set minDomains: {domains}{of(skew)}"
            yield remedy(f"minDomains {key}", summary, Cost.MIN_DOMAINS, [skew], {"minDomains": domains})
        yield from ladder(
            remedy(f"maxSkew {key}", f"set maxSkew: {value}{of(skew)}", Cost.MAX_SKEW, [skew], {"maxSkew": value})
            for value in _skews_to_try(situation, skew)
        )
    soft: Json = {"whenUnsatisfiable": "ScheduleAnyway", "minDomains": None}
    summary = "set whenUnsatisfiable: ScheduleAnyway"
    rungs = [remedy("soft spread", summary + of(skew), Cost.SOFT_RULE, [skew], soft) for skew in skews]
    if len(hard) > 1:
        rungs.append(
            Remedy(
                family="soft spread",
                summary=f"{summary} throughout",
                cost=Cost.SOFT_RULE,
                obstacle=SPREAD,
                distance=max(distance, 2),  # it is as much as two changes
                pod=setting(hard, soft),
            )
        )
    yield from ladder(rungs)
