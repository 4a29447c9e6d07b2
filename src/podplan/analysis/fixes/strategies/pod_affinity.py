"""Proposes fixes for required pod affinity and anti-affinity: correct a typo, soften the rule, or spread instead."""

from collections.abc import Iterator

from podplan.analysis.fixes.blockers import POD_AFFINITY, Blockers
from podplan.analysis.fixes.candidate import Cost, Edit, FixCandidate, escalation
from podplan.analysis.fixes.strategies.labels import correct_typo
from podplan.analysis.fixes.typos import Typo, find_typos
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.podspec import PREFERRED, REQUIRED
from podplan.model.selectors import selects
from podplan.model.workloads import DaemonSet
from podplan.scheduler.cache.shapes import AffinityTerm
from podplan.scheduler.filters import PodAffinityFilter, PodAntiAffinityFilter


def selects_own_pods(blockers: Blockers, term: AffinityTerm) -> bool:
    """Return True if an anti-affinity term selects the workload's own pods."""
    return selects(term.selector, blockers.pod.labels)


def _affinity(spec: Json, field: str) -> Json:
    found: Json = spec.get("affinity", {}).get(field, {})
    return found


def _make_preferred(field: str, keys: set[str]) -> Edit:
    """Return an edit that turns the required terms with these topology keys into preferred ones."""

    def edit(spec: Json) -> None:
        rules = _affinity(spec, field)
        for term in rules.pop(REQUIRED, []):
            if term.get("topologyKey") in keys:
                rules.setdefault(PREFERRED, []).append({"weight": 100, "podAffinityTerm": term})
            else:
                rules.setdefault(REQUIRED, []).append(term)

    return edit


def _replace_with_spread(blockers: Blockers, keys: set[str]) -> Edit:
    """Return an edit that turns anti-affinity among the replicas into a spread, which allows several in a domain."""
    template = blockers.pod.spec.affinity.pod_anti_affinity.required
    own = [
        term.topology_key in keys
        and term.label_selector is not None
        and selects(term.label_selector.requirements, blockers.pod.labels)
        for term in template
    ]

    def edit(spec: Json) -> None:
        rules = _affinity(spec, "podAntiAffinity")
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


def _correct_typo_edit(typo: Typo) -> Edit:
    def edit(spec: Json) -> None:
        for term in _affinity(spec, "podAffinity").get(REQUIRED, []):
            selector = term.get("labelSelector", {})
            correct_typo(selector.get("matchLabels", {}), selector.get("matchExpressions", []), typo)

    return edit


def affinity_typos(blockers: Blockers, terms: tuple[AffinityTerm, ...]) -> list[Typo]:
    """Return likely typos in affinity terms that select no running pod."""
    found = []
    for term in terms:
        pods = (pod for namespace in sorted(term.namespaces) for pod in blockers.plane.all(Pod, namespace))
        label_sets = list({id(pod.labels): pod.labels for pod in pods if pod.node and not pod.finished}.values())
        for requirement in term.selector or ():
            if not any(selects((requirement,), labels) for labels in label_sets):
                found += find_typos(requirement, label_sets)
    return found


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    if not blockers.editable:
        return
    distance = blockers.distance_of(blockers.rejected_by(POD_AFFINITY))

    def candidate(group: str, summary: str, cost: int, edit: Edit) -> FixCandidate:
        return FixCandidate(
            group=group, summary=summary, cost=cost, obstacle=POD_AFFINITY, distance=distance, edit_pod=edit
        )

    for terms in (affinity.terms for affinity in blockers.filters(PodAffinityFilter)):
        yield from escalation(
            candidate("affinity typo", typo.summary, Cost.SPELLING, _correct_typo_edit(typo))
            for typo in affinity_typos(blockers, terms)[:2]
        )
        edit = _make_preferred("podAffinity", {term.key for term in terms})
        yield candidate("soft affinity", "make its pod affinity a preference", Cost.SOFT_RULE, edit)
    anti_affinity = [one.term for one in blockers.filters(PodAntiAffinityFilter)]
    own = {term.key for term in anti_affinity if selects_own_pods(blockers, term)}
    if own and not isinstance(blockers.workload, DaemonSet):
        summary = f"spread over {' and '.join(sorted(own))} in place of the anti-affinity"
        yield candidate("spread instead", summary, Cost.SPREAD_INSTEAD, _replace_with_spread(blockers, own))
    if anti_affinity:
        edit = _make_preferred("podAntiAffinity", {term.key for term in anti_affinity})
        yield candidate("soft anti-affinity", "make its anti-affinity a preference", Cost.SOFT_RULE, edit)
