"""InterPodAffinity: draws pods to, or keeps them from, the domains of other pods. Both sides' terms count."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from podplan.model.nodes import HOSTNAME
from podplan.model.policies import Namespace
from podplan.model.selectors import Selector, describe, selects
from podplan.scheduler.arrays import Ints, Mask, Scores, highest, lowest
from podplan.scheduler.facts import label_column
from podplan.scheduler.rules import Feasible, Rule, Scorer, Subject, some
from podplan.scheduler.scopes import Scope
from podplan.scheduler.shapes import Role, Shape, Term
from podplan.scheduler.table import NodeTable
from podplan.scheduler.tallies import Question, Tally, shapes_selected, tally

NAME = "InterPodAffinity"

_Target = tuple[Selector | None, frozenset[str] | None]
"""A selector, and its namespaces. None for those is every namespace."""


class _Matching(Question, frozen=True):
    """Counts the pods that match all of the incoming pod's targets."""

    targets: tuple[_Target, ...]

    def weight(self, shape: Shape) -> int:
        return all(
            (namespaces is None or shape.namespace in namespaces) and selects(selector, shape.labels)
            for selector, namespaces in self.targets
        )

    def candidates(self, table: NodeTable) -> Iterable[Shape]:
        selector, namespaces = self.targets[0]
        return () if selector is None else shapes_selected(table, selector, namespaces)


class _Holding(Question, frozen=True):
    """Sums the weights of placed pods' terms, of one role and key, that match the incoming pod."""

    ABOUT_TERMS = True

    role: Role
    key: str
    namespace: str
    namespace_labels: tuple[tuple[str, str], ...]
    labels: tuple[tuple[str, str], ...]

    def matching(self, terms: Iterable[Term]) -> list[Term]:
        pod = self.namespace, dict(self.namespace_labels), dict(self.labels)
        return [term for term in terms if term.role is self.role and term.key == self.key and term.matches(*pod)]

    def weight(self, shape: Shape) -> int:
        return sum(shape.terms[term] for term in self.matching(shape.terms)) if shape.terms else 0

    def candidates(self, table: NodeTable) -> Iterable[Shape]:
        terms = self.matching(
            [term for label in (None, *self.labels) for term in table.terms[self.role, self.key, label]]
        )
        return dict.fromkeys(shape for term in terms for shape in table.tagged[term])


def _target(subject: Subject, term: Term) -> _Target:
    chooser = term.namespace_selector
    if chooser is None:
        return term.selector, term.namespaces
    if not chooser or (subject.behaviours.namespace_selector_tried_on_no_labels and selects(chooser, {})):
        return term.selector, None
    chosen = {namespace.name for namespace in subject.view.all(Namespace) if selects(chooser, namespace.labels)}
    return term.selector, term.namespaces | chosen


def _sought(subject: Subject, terms: Iterable[Term], key: str) -> Tally:
    question = _Matching(tuple([_target(subject, term) for term in terms]))
    return tally(subject.table, question, label_column(subject.facts, key))


def _held(subject: Subject, role: Role) -> dict[str, Tally]:
    """By topology key, the tally of placed pods' terms that match this pod."""
    keys = [key for held_role, key in subject.table.term_kinds if held_role is role]
    if not keys:
        return {}
    shape = subject.shape
    namespace = subject.view.get(Namespace, "", shape.namespace)
    pod = shape.namespace, tuple(namespace.labels.items()) if namespace else (), tuple(shape.labels.items())
    return {key: tally(subject.table, _Holding(role, key, *pod), label_column(subject.facts, key)) for key in keys}


def _in_domain(counts: Tally, scope: Scope) -> Ints:
    assert counts.counted is not None
    here = scope.of(counts.by_node())
    return here + scope.change(counts.weight) * scope.of(counts.counted) if scope.hypothetical else here


def _place(subject: Subject, key: str, row: int) -> str:
    return "on this node" if key == HOSTNAME else f"in {key}={subject.facts.nodes[row].labels[key]}"


def _affinity_rule(subject: Subject, terms: list[Term]) -> Rule:
    facts = subject.facts
    companions = {term.key: _sought(subject, terms, term.key) for term in terms}
    keyed = np.logical_and.reduce([label_column(facts, key).present for key in companions])
    may_be_first = bool(companions[terms[0].key].weight(subject.shape))

    def test(scope: Scope) -> Mask:
        passes = np.logical_and.reduce([_in_domain(counts, scope) > 0 for counts in companions.values()])
        if may_be_first:
            passes |= sum(counts.pods() + scope.change(counts.weight) for counts in companions.values()) == 0
        refused: Mask = ~(passes & scope.of(keyed))
        return refused

    def explain(row: int) -> str:
        if lacking := [key for key in companions if key not in facts.nodes[row].labels]:
            return f"pod affinity over {lacking[0]}: the node has no such label"
        wanted = " and ".join(dict.fromkeys(describe(term.selector) for term in terms))
        if not any(counts.pods() for counts in companions.values()):
            namespaces = _target(subject, terms[0])[1]
            scope = "any namespace" if namespaces is None else f"namespace {some(sorted(namespaces)) or '<none>'}"
            return f"pod affinity needs a pod with {wanted} in {scope}, and no node has one"
        empty = [key for key, counts in companions.items() if not counts.by_node()[row]]
        return f"pod affinity needs a pod with {wanted} {_place(subject, (empty or [*companions])[0], row)}"

    reason = "node(s) didn't match pod affinity rules"
    return Rule(reason=reason, test=test, hopeless=lambda: facts.full(True), explain=explain, about=tuple(terms))


def _occupied(counts: Tally, scope: Scope) -> Mask | None:
    return _in_domain(counts, scope) > 0 if scope.hypothetical or counts.pods() else None


def _anti_affinity_rule(subject: Subject, term: Term) -> Rule:
    rivals = _sought(subject, [term], term.key)
    return Rule(
        reason="node(s) didn't match pod anti-affinity rules",
        test=lambda scope: _occupied(rivals, scope),
        explain=lambda row: (
            f"anti-affinity to {describe(term.selector)}: {some(rivals.culprits(row))} {_place(subject, term.key, row)}"
        ),
        about=term,
    )


def _repelled_rule(subject: Subject, key: str, holders: Tally, runs: Callable[[], bool]) -> Rule:
    return Rule(
        reason="node(s) didn't satisfy existing pods anti-affinity rules",
        test=lambda scope: None if scope.hypothetical and not runs() else _occupied(holders, scope),
        explain=lambda row: (
            f"repelled by the anti-affinity of {some(holders.culprits(row))} {_place(subject, key, row)}"
        ),
        about=holders,
    )


def rules(subject: Subject) -> Iterator[Rule]:
    terms = subject.shape.terms
    if required := [term for term in terms if term.role is Role.REQUIRES]:
        yield _affinity_rule(subject, required)
    for term in terms:
        if term.role is Role.REPELS:
            yield _anti_affinity_rule(subject, term)
    held = _held(subject, Role.REPELS)

    def runs() -> bool:
        """kube-scheduler skips a filter that has nothing to do, and decides that before it looks at nominees."""
        return any(term.role is not Role.PREFERS for term in terms) or any(map(Tally.pods, held.values()))

    for key, holders in held.items():
        yield _repelled_rule(subject, key, holders, runs)


def scorer(subject: Subject) -> Scorer | None:
    args = subject.args(NAME)
    pulls = [
        (weight, _sought(subject, [term], term.key))
        for term, weight in subject.shape.terms.items()
        if term.role is Role.PREFERS
    ]
    if not pulls and args.ignore_preferred_terms_of_existing_pods:
        return None
    pulls += [(1, holders) for holders in _held(subject, Role.PREFERS).values()]
    pulls += [(args.hard_pod_affinity_weight, holders) for holders in _held(subject, Role.REQUIRES).values()]

    def score(feasible: Feasible) -> Scores | None:
        sums = [
            counts.column.spread(weight * counts.sums()) for weight, counts in pulls if counts.column and counts.pods()
        ]
        if not sums:
            return None
        raw = sum(sums[1:], sums[0]).take(feasible.rows)
        least, most = lowest(raw), highest(raw)
        return (100 * ((raw - least) / max(most - least, 1))).astype(np.int32)

    return score if pulls else None
