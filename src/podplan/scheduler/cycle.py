"""One scheduling cycle: filter the nodes, score those that are left, and say why the others are not."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from podplan.scheduler.arrays import Ints, Mask, Scores
from podplan.scheduler.plugins.noderesourcesfit import fits_anywhere
from podplan.scheduler.profiles import (
    FILTERS,
    FIT,
    GIVE_EVERY_REASON,
    NEIGHBOUR_SCORERS,
    NODE_SCORERS,
    RESOURCE_SCORERS,
    Profile,
)
from podplan.scheduler.rules import Feasible, Rule, Stage, Subject, unsatisfied
from podplan.scheduler.scopes import EVERY_NODE, Scope, Trial
from podplan.scheduler.shapes import Shape

Nominees = Mapping[int, list[Shape]]
"""By row, the waiting pods for which a node is being kept and to which this pod must give way."""

Refusals = list[tuple[Rule, Mask]]
Made = TypeVar("Made")
Given = TypeVar("Given")
Start = TypeVar("Start", Scores, None)

_REMEMBERED_TOTALS = 8
_HEAVY = 2**20  # from this weight on, a total could pass 32 bits


def _rules_of(plugin: str, subject: Subject) -> list[Rule]:
    rules = list(FILTERS[plugin](subject))
    for rule in rules:
        rule.plugin = plugin
    return rules


def _prepared(
    plugins: Mapping[str, Callable[[Subject], Made | None]], subject: Subject, profile: Profile
) -> dict[str, Made]:
    return {name: made for name, make in plugins.items() if name in profile.weights and (made := make(subject))}


def _weighted(scores: Scores, weight: int) -> Scores:
    return scores if weight == 1 else scores * (weight if abs(weight) < _HEAVY else np.int64(weight))


def _add_up(
    total: Start, scorers: Mapping[str, Callable[[Given], Scores | None]], given: Given, weights: dict[str, int]
) -> Start | Scores:
    sum_: Start | Scores = total
    for name, scorer in scorers.items():
        if (scores := scorer(given)) is not None:
            scores = _weighted(scores, weights[name])
            sum_ = scores if sum_ is None else sum_ + scores
    return sum_


def _tied(totals: Scores) -> Ints:
    places: Ints = (totals == totals[totals.argmax()]).nonzero()[0]
    return places


class _Common:
    """The part of a plan that does not depend on the pod's requests."""

    def __init__(self, subject: Subject, profile: Profile) -> None:
        self.rules_of = {name: _rules_of(name, subject) for name in profile.filters if name != FIT}
        rules = [rule for rules in self.rules_of.values() for rule in rules]
        self.tests = [rule.test for rule in rules if rule.test]
        self.never = subject.facts.full(False)
        for rule in rules:
            if rule.fixed is not None:
                self.never |= rule.fixed
        self.possible = ~self.never
        self.node_scorers = _prepared(NODE_SCORERS, subject, profile)
        self.neighbour_scorers = _prepared(NEIGHBOUR_SCORERS, subject, profile)
        self.resource_scorers = _prepared(RESOURCE_SCORERS, subject, profile)
        self._weights = profile.weights
        self._node_totals: dict[tuple[Feasible, bool], Scores] = {}
        self._width: Any = np.int32 if max(map(abs, self._weights.values()), default=0) < _HEAVY else np.int64

    def node_total(self, feasible: Feasible, *, padded: bool) -> Scores:
        """The sum of the scores that no pod changes. Padded, it has the other nodes too, out of the running."""
        total = self._node_totals.get((feasible, padded))
        if total is None:
            if len(self._node_totals) >= _REMEMBERED_TOTALS:
                self._node_totals.clear()
            total = _add_up(np.zeros(len(feasible.rows), self._width), self.node_scorers, feasible, self._weights)
            if padded:
                scores, total = total, np.full(len(feasible.mask), np.iinfo(self._width).min // 2, self._width)
                total[feasible.rows] = scores
            self._node_totals[feasible, padded] = total
        return total


class Plan:
    """The rules and scorers of one shape. It serves every replica, until the table's layout changes."""

    def __init__(self, subject: Subject, profile: Profile, kin: "Plan | None" = None) -> None:
        """`kin` is the plan of a shape that differs only in its resources, from which all else is taken over."""
        self.subject, self.profile = subject, profile
        self._common: _Common = kin._common if kin else _Common(subject, profile)

    @cached_property
    def _room(self) -> list[Rule]:
        return _rules_of(FIT, self.subject) if FIT in self.profile.filters else []

    @cached_property
    def rules(self) -> list[Rule]:
        rules_of = self._common.rules_of | {FIT: self._room}
        return [rule for name in self.profile.filters for rule in rules_of[name]]

    def refused(self, scope: Scope) -> Mask:
        """Never write to the result."""
        refused, tests = scope.of(self._common.never), self._common.tests
        if scope.hypothetical or not fits_anywhere(self.subject):
            tests = tests + [rule.test for rule in self._room if rule.test]
        for test in tests:
            if (mask := test(scope)) is not None:
                refused = refused | mask
        return refused

    def feasible(self, nominees: Nominees) -> Mask:
        """A node must pass both with and without its nominees. Never write to the result."""
        refused = self.refused(EVERY_NODE)
        feasible = self._common.possible if refused is self._common.never and not nominees else ~refused
        if nominees:
            trial = with_nominees(nominees)
            feasible[trial.rows] &= ~self.refused(trial)
        return feasible

    def scores(self, feasible: Feasible) -> Iterator[tuple[str, Scores]]:
        """Each plugin's weighted scores."""
        common = self._common
        found = {name: scorer(feasible) for name, scorer in (common.node_scorers | common.neighbour_scorers).items()}
        for name, scorer in common.resource_scorers.items():
            found[name] = None if (scores := scorer(self.subject.shape)) is None else scores.take(feasible.rows)
        for name, weight in self.profile.weights.items():
            if (scores := found.get(name)) is not None:
                yield name, _weighted(scores, weight)

    def best(self, feasible: Feasible) -> Ints:
        """The rows that tie for the highest sum of `scores`."""
        common, shape, rows, weights = self._common, self.subject.shape, feasible.rows, self.profile.weights
        if len(rows) < 2:
            return rows
        by_neighbours = _add_up(None, common.neighbour_scorers, feasible, weights)
        if by_neighbours is None:
            return _tied(_add_up(common.node_total(feasible, padded=True), common.resource_scorers, shape, weights))
        total = common.node_total(feasible, padded=False) + by_neighbours
        if (by_resources := _add_up(None, common.resource_scorers, shape, weights)) is not None:
            total = total + by_resources.take(rows)
        return rows.take(_tied(total))

    def refusals(self, scope: Scope) -> Refusals:
        """Every rule that refuses a node, in the order in which kube-scheduler would come to it."""
        masks = ((rule, rule.refused(scope)) for rule in sorted(self.rules, key=lambda rule: rule.stage))
        return [(rule, mask) for rule, mask in masks if mask is not None and mask.any()]

    def rejection(self) -> Rule | None:
        return next((rule for rule in self.rules if rule.stage is Stage.PREFILTER), None)


def with_nominees(nominees: Nominees) -> Trial:
    return Trial(np.array(list(nominees), np.int64), [Counter(shapes) for shapes in nominees.values()])


class Reported:
    """What kube-scheduler reports of refused nodes: only the first plugin that fails on each."""

    def __init__(self, size: int) -> None:
        self.reasons: Counter[str] = Counter()
        self.refused = np.zeros(size, np.bool_)
        self.hopeless = np.zeros(size, np.bool_)
        self.plugins: list[tuple[str, Ints]] = []

    def add(self, refusals: Iterable[tuple[Rule, Mask]], scope: Scope) -> None:
        """Nodes already reported keep their reasons."""
        plugin = ""
        open_ = scope.of(~self.refused)
        rows = scope.of(np.arange(len(self.refused)))
        said: dict[str, Mask] = {}
        for rule, mask in refusals:
            if rule.plugin != plugin or rule.plugin not in GIVE_EVERY_REASON:
                plugin, open_, said = rule.plugin, scope.of(~self.refused), {}
            already = said.setdefault(rule.reason, np.zeros_like(mask))
            fresh = rows[mask & open_ & ~already]
            already |= mask
            if rule.reason_at:
                self.reasons.update(rule.reason_at(int(row)) for row in fresh)
            elif len(fresh):
                self.reasons[rule.reason] += len(fresh)
            self.refused[fresh] = True
            self.plugins.append((plugin, fresh))
            if rule.fixed is not None or rule.hopeless:
                self.hopeless[fresh] |= rule.hopeless()[fresh] if rule.hopeless else True


def report(plan: Plan, nominees: Nominees, nominated: str) -> Reported:
    """The pod's own nominated node is filtered first, even if its affinity names only others."""
    facts = plan.subject.facts
    reported, first = Reported(facts.size), facts.named([nominated])
    narrowing = {rule.plugin: rule.fixed for rule in plan.rules if rule.stage is Stage.NARROWING}
    for mask in narrowing.values():
        assert mask is not None
        reported.refused |= mask & ~first
    reported.hopeless |= reported.refused
    left_out = int(reported.refused.sum())
    for scope in (with_nominees(nominees), EVERY_NODE) if nominees else (EVERY_NODE,):
        reported.add(((rule, mask) for rule, mask in plan.refusals(scope) if rule.stage is not Stage.NARROWING), scope)
    if left_out and plan.subject.behaviours.unnamed_nodes_reported:
        blamed = {*narrowing, *(plugin for plugin, rows in reported.plugins if first[rows].any())}
        reported.reasons[unsatisfied(blamed)] = left_out
    return reported


def unavailable(nodes: int, reasons: Mapping[str, int]) -> str:
    items = sorted(f"{count} {reason}" for reason, count in reasons.items() if count)
    return f"0/{nodes} nodes are available:" + (f" {', '.join(items)}." if items else "")
