"""Required affinity and anti-affinity to other pods."""

from collections.abc import Iterator

from podplan.analysis.fixes.families.labels import respell
from podplan.analysis.fixes.remedy import PREFERRED, REQUIRED, Cost, Edit, Remedy, ladder
from podplan.analysis.fixes.situation import NEIGHBOURS, Situation
from podplan.analysis.fixes.spelling import Slip, slips
from podplan.model.documents import Json
from podplan.model.selectors import selects
from podplan.model.workloads import DaemonSet
from podplan.scheduler.shapes import Term


def apart_from_itself(situation: Situation, term: Term) -> bool:
    return selects(term.selector, situation.pod.labels)


def _side(spec: Json, side: str) -> Json:
    found: Json = spec.get("affinity", {}).get(side, {})
    return found


def _preferring(side: str, keys: set[str]) -> Edit:
    def edit(spec: Json) -> None:
        rules = _side(spec, side)
        for term in rules.pop(REQUIRED, []):
            if term.get("topologyKey") in keys:
                rules.setdefault(PREFERRED, []).append({"weight": 100, "podAffinityTerm": term})
            else:
                rules.setdefault(REQUIRED, []).append(term)

    return edit


def _spreading(situation: Situation, keys: set[str]) -> Edit:
    """The terms that keep the workload's own pods apart become spreads, which go on past one pod a domain."""
    template = situation.pod.spec.affinity.pod_anti_affinity.required
    own = [
        term.topology_key in keys
        and term.label_selector is not None
        and selects(term.label_selector.requirements, situation.pod.labels)
        for term in template
    ]

    def edit(spec: Json) -> None:
        rules = _side(spec, "podAntiAffinity")
        for term, replaced in zip(rules.pop(REQUIRED, []), own, strict=False):
            if not replaced:
                rules.setdefault(REQUIRED, []).append(term)
                continue
            spread = {"topologyKey": term["topologyKey"], "whenUnsatisfiable": "DoNotSchedule"}
            constraints = spec.setdefault("topologySpreadConstraints", [])
            if not any(spread.items() <= constraint.items() for constraint in constraints):
                # No matchLabelKeys: kube-scheduler would then not retry a new pod when an old one goes.
                counted = {"labelSelector": term.get("labelSelector", {})}
                constraints.append(spread | {"maxSkew": 1, "nodeTaintsPolicy": "Honor"} | counted)

    return edit


def _respelling(slip: Slip) -> Edit:
    def edit(spec: Json) -> None:
        for term in _side(spec, "podAffinity").get(REQUIRED, []):
            selector = term.get("labelSelector", {})
            respell(selector.get("matchLabels", {}), selector.get("matchExpressions", []), slip)

    return edit


def companion_slips(situation: Situation, terms: tuple[Term, ...]) -> list[Slip]:
    found = []
    for term in terms:
        carriers = [
            shape.labels for namespace in sorted(term.namespaces) for shape in situation.table.tagged[namespace]
        ]
        for requirement in term.selector or ():
            if not any(selects((requirement,), labels) for labels in carriers):
                found += slips(requirement, carriers)
    return found


def remedies(situation: Situation) -> Iterator[Remedy]:
    if not situation.editable:
        return
    about = [rule.about for rule, _ in situation.rules(NEIGHBOURS)]
    distance = situation.distance_of(situation.refused_by(NEIGHBOURS))

    def remedy(family: str, summary: str, cost: int, edit: Edit) -> Remedy:
        return Remedy(family=family, summary=summary, cost=cost, obstacle=NEIGHBOURS, distance=distance, pod=edit)

    for terms in (terms for terms in about if isinstance(terms, tuple)):
        yield from ladder(
            remedy("companion", f"change {slip.written} to {slip.meant}", Cost.SPELLING, _respelling(slip))
            for slip in companion_slips(situation, terms)[:2]
        )
        edit = _preferring("podAffinity", {term.key for term in terms})
        yield remedy("soft affinity", "make its pod affinity a preference", Cost.SOFT_RULE, edit)
    repelling = [term for term in about if isinstance(term, Term)]
    own = {term.key for term in repelling if apart_from_itself(situation, term)}
    if own and not isinstance(situation.workload, DaemonSet):
        summary = f"spread over {' and '.join(sorted(own))} in place of the anti-affinity"
        yield remedy("spread instead", summary, Cost.SPREAD_INSTEAD, _spreading(situation, own))
    if repelling:
        edit = _preferring("podAntiAffinity", {term.key for term in repelling})
        yield remedy("soft anti-affinity", "make its anti-affinity a preference", Cost.SOFT_RULE, edit)
