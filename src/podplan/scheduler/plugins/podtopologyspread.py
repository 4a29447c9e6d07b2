"""PodTopologySpread: keeps matching pods even over zones, nodes or any other label's domains."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from podplan.model.nodes import HOSTNAME, ZONE
from podplan.model.podspec import SpreadConstraint
from podplan.model.policies import Service
from podplan.model.selectors import Selector, equal_to, requirements_of, selects
from podplan.model.taints import Toleration
from podplan.model.workloads import ReplicaSet, ReplicationController, StatefulSet, Workload
from podplan.scheduler.arrays import Floats, Ints, Mask, Scores, highest, lowest
from podplan.scheduler.facts import Aspect, Column, NodeFacts, derived, label_column
from podplan.scheduler.plugins.nodeaffinity import Selection, excluded, selection_of
from podplan.scheduler.plugins.tainttoleration import repelling
from podplan.scheduler.rules import Feasible, Rule, Scorer, Subject, some
from podplan.scheduler.scopes import Scope
from podplan.scheduler.shapes import Shape
from podplan.scheduler.table import NodeTable
from podplan.scheduler.tallies import Question, Tally, shapes_selected, tally

NAME = "PodTopologySpread"
REASON = "node(s) didn't match pod topology spread constraints"

_SYSTEM_DEFAULTS = (
    SpreadConstraint(topology_key=HOSTNAME, max_skew=3, when_unsatisfiable="ScheduleAnyway"),
    SpreadConstraint(topology_key=ZONE, max_skew=5, when_unsatisfiable="ScheduleAnyway"),
)
_SPREADING_OWNERS: dict[str, type[Workload]] = {
    kind.KIND: kind for kind in (ReplicaSet, StatefulSet, ReplicationController)
}


class _Peers(Question, frozen=True):
    namespace: str
    selector: Selector | None

    def matches(self, shape: Shape) -> int:
        return shape.namespace == self.namespace and selects(self.selector, shape.labels)

    def weight(self, shape: Shape) -> int:
        return bool(self.selector) and not shape.terminating and self.matches(shape)

    def candidates(self, table: NodeTable) -> Iterable[Shape]:
        return shapes_selected(table, self.selector, [self.namespace]) if self.selector else ()


def _default_selector(subject: Subject) -> Selector:
    shape, view = subject.shape, subject.view
    labels: dict[str, str] = {}
    for service in view.all(Service, shape.namespace):
        if service.spec.selector and service.spec.selector.items() <= shape.labels.items():
            labels |= service.spec.selector
    reference = shape.example.metadata.controller
    kind = _SPREADING_OWNERS.get(reference.group_kind) if reference else None
    owner = view.get(kind, shape.namespace, reference.name) if kind and reference else None
    return equal_to(labels) + ((owner and owner.spec.requirements) or ())


def _constraints(subject: Subject, *, hard: bool) -> list[tuple[SpreadConstraint, _Peers]]:
    shape, args = subject.shape, subject.args(NAME)
    own = shape.spec.topology_spread_constraints
    written = own or (args.default_constraints if args.defaulting_type == "List" else _SYSTEM_DEFAULTS)
    wanted = [constraint for constraint in written if constraint.hard == hard]
    if not own:
        selector = _default_selector(subject) if wanted else ()
        return [(constraint, _Peers(shape.namespace, selector)) for constraint in wanted if selector]
    return [(constraint, _Peers(shape.namespace, selector_of(constraint, shape.labels))) for constraint in wanted]


def selector_of(constraint: SpreadConstraint, labels: dict[str, str]) -> Selector | None:
    selector = requirements_of(constraint.label_selector)
    if selector is None or not constraint.match_label_keys:
        return selector
    merged = equal_to({key: labels[key] for key in constraint.match_label_keys if key in labels})
    return tuple(dict.fromkeys(selector + merged))


@derived(Aspect.LABELS)
def _having(facts: NodeFacts, keys: tuple[str, ...]) -> Mask:
    mask = facts.full(True)
    for key in keys:
        mask &= label_column(facts, key).present
    return mask


class Domains(NamedTuple):
    """The nodes whose pods count towards a constraint, and the codes of the domains that they make up."""

    column: Column[str]
    nodes: Mask
    codes: Ints


@derived(Aspect.LABELS | Aspect.TAINTS)
def _domains(
    facts: NodeFacts,
    key: str,
    needed: tuple[str, ...],
    selection: Selection | None,
    tolerations: tuple[Toleration, ...] | None,
) -> Domains:
    column = label_column(facts, key)
    nodes = _having(facts, needed) & column.present
    if selection is not None:
        nodes &= ~excluded(facts, selection)
    if tolerations is not None:
        nodes &= ~repelling(facts, tolerations)
    return Domains(column, nodes, np.bincount(column.codes[nodes]).nonzero()[0])


def _domains_of(subject: Subject, constraint: SpreadConstraint, needed: tuple[str, ...]) -> Domains:
    spec = subject.shape.spec
    selection = selection_of(spec) if constraint.node_affinity_policy == "Honor" else None
    tolerations = spec.tolerations if constraint.node_taints_policy == "Honor" else None
    return _domains(subject.facts, constraint.topology_key, needed, selection, tolerations)


class Skew:
    """One hard constraint, with its counts."""

    def __init__(self, subject: Subject, constraint: SpreadConstraint, peers: _Peers, keys: tuple[str, ...]) -> None:
        self.constraint = constraint
        self.domains = domains = _domains_of(subject, constraint, keys)
        self.counts = tally(subject.table, peers, domains.column, domains.nodes)
        self.too_few_domains = len(domains.codes) < (constraint.min_domains or 1)
        self._peers = peers
        self._itself = int(peers.matches(subject.shape))

    def minimum(self) -> int:
        return 0 if self.too_few_domains else lowest(self.counts.sums().take(self.domains.codes))

    def emptiest(self) -> list[str]:
        """The domains that hold the minimum."""
        codes = self.domains.codes
        return [self.domains.column.values[code] for code in codes[self.counts.sums()[codes] == self.minimum()]]

    def _minimum_elsewhere(self, scope: Scope) -> Ints:
        counts = self.counts.sums().take(self.domains.codes)
        first = counts.argmin()
        runner_up = np.delete(counts, first).min(initial=2**31)
        in_emptiest = scope.of(self.domains.column.codes) == self.domains.codes[first]
        minimums: Ints = np.where(in_emptiest, runner_up, counts[first])
        return minimums

    def exceeded(self, scope: Scope) -> Mask:
        """Never where the node lacks the label."""
        column, allowance = self.domains.column, self.constraint.max_skew - self._itself
        if not scope.hypothetical:
            by_domain = self.counts.sums() > self.minimum() + allowance
            by_domain[column.absent] = False
            return column.spread(by_domain)
        # kube-scheduler moves a count for any matching pod, even one that it did not count.
        here = scope.of(self.counts.by_node()) + scope.change(self._peers.matches) * scope.of(self.domains.nodes)
        minimum = 0 if self.too_few_domains else np.minimum(here, self._minimum_elsewhere(scope))
        exceeded: Mask = (here > minimum + allowance) & scope.of(column.present)
        return exceeded

    def explainer(self) -> "_SkewSentence":
        return _SkewSentence(self, " + this pod" * self._itself)


class _SkewSentence:
    """Finds the minimum once for each state of the counts, though it explains thousands of nodes."""

    def __init__(self, skew: Skew, itself: str) -> None:
        self._skew, self._itself = skew, itself
        self._least = (-1, "")

    def __call__(self, row: int) -> str:
        skew = self._skew
        constraint, column = skew.constraint, skew.domains.column
        here, code = skew.counts.sums()[column.codes[row]], column.codes[row]
        if self._least[0] != skew.counts.seen:
            self._least = (skew.counts.seen, self._describe_minimum())
        place = "here" if constraint.topology_key == HOSTNAME else f"in {column.values[code]}"
        sum_ = f"{here} {place}{self._itself} - {self._least[1]}"
        return f"spread over {constraint.topology_key}: {sum_} > maxSkew {constraint.max_skew}"

    def _describe_minimum(self) -> str:
        skew, constraint = self._skew, self._skew.constraint
        if skew.too_few_domains:
            return f"0 ({len(skew.domains.codes)} domains are fewer than minDomains {constraint.min_domains or 1})"
        return f"{skew.minimum()} {'on' if constraint.topology_key == HOSTNAME else 'in'} {some(skew.emptiest())}"


def _rules_of(skew: Skew) -> Iterator[Rule]:
    present = skew.domains.column.present
    lacking = f"spread over {skew.constraint.topology_key}: the node has no such label"
    yield Rule(reason=f"{REASON} (missing required label)", fixed=~present, explain=lambda _: lacking, about=skew)
    yield Rule(reason=REASON, test=skew.exceeded, explain=skew.explainer(), about=skew)


def rules(subject: Subject) -> Iterator[Rule]:
    constraints = _constraints(subject, hard=True)
    keys = tuple([constraint.topology_key for constraint, _ in constraints])
    for constraint, peers in constraints:
        yield from _rules_of(Skew(subject, constraint, peers, keys))


class _Contest(NamedTuple):
    """The feasible nodes that are scored and, for each constraint, what depends on them alone."""

    rows: Ints
    places: Ints | None
    codes: list[Ints]
    weights: list[float]
    lacking: list[Ints]


def _contest(facts: NodeFacts, feasible: Feasible, keys: tuple[str, ...], needed: tuple[str, ...]) -> _Contest:
    rows, places = feasible.rows, None
    if (feasible.mask > _having(facts, needed)).any():
        places = _having(facts, needed).take(rows).nonzero()[0]
        rows = rows[places]
    contest = _Contest(rows, places, [], [], [])
    for key in keys:
        column = label_column(facts, key)
        codes = rows if key == HOSTNAME else column.codes.take(rows)
        size = len(rows) if key == HOSTNAME else np.count_nonzero(np.bincount(codes))
        contest.codes.append(codes)
        contest.weights.append(math.log(size + 2))
        contest.lacking.append(rows[:0] if needed else (~column.present.take(rows)).nonzero()[0])
    return contest


def _soft_tally(subject: Subject, constraint: SpreadConstraint, peers: _Peers, needed: tuple[str, ...]) -> Tally:
    if constraint.topology_key == HOSTNAME:
        return tally(subject.table, peers)
    domains = _domains_of(subject, constraint, needed)
    return tally(subject.table, peers, domains.column, domains.nodes)


def _crowding(contest: _Contest, number: int, counts: Ints, max_skew: int) -> Floats:
    codes, weight = contest.codes[number], contest.weights[number]
    if len(counts) < len(codes):  # the same sum, on whichever is fewer: domains or nodes
        crowding = (counts * weight + (max_skew - 1)).take(codes)
    else:
        crowding = counts.take(codes) * weight
        if max_skew != 1:
            crowding += max_skew - 1
    if len(contest.lacking[number]):
        crowding[contest.lacking[number]] = 0
    return crowding


def _normalised(raw: Floats) -> Scores:
    """It overwrites `raw`: whole numbers, on which floats give the integers' answer sooner."""
    most = highest(raw)
    if not most:
        return np.full(len(raw), 100, np.int32)
    raw -= most + lowest(raw)
    raw *= -100.0
    raw /= most
    return raw.astype(np.int32)


def scorer(subject: Subject) -> Scorer | None:
    constraints = _constraints(subject, hard=False)
    if not constraints:
        return None
    facts = subject.facts
    keys = tuple([constraint.topology_key for constraint, _ in constraints])
    system_defaults = (
        not subject.shape.spec.topology_spread_constraints and subject.args(NAME).defaulting_type != "List"
    )
    needed = () if system_defaults else keys
    tallies = [(_soft_tally(subject, c, peers, needed), c.max_skew) for c, peers in constraints]

    def score(feasible: Feasible) -> Scores:
        contest = feasible.recall((keys, needed), lambda nodes: _contest(facts, nodes, keys, needed))
        if not len(contest.rows):
            return np.zeros(len(feasible.rows), np.int32)
        total, *others = [_crowding(contest, n, counts.sums(), skew) for n, (counts, skew) in enumerate(tallies)]
        for other in others:
            total += other
        total += 0.5
        scores = _normalised(np.floor(total, total))
        if contest.places is None:
            return scores
        padded = np.zeros(len(feasible.rows), np.int32)
        padded[contest.places] = scores
        return padded

    return score
