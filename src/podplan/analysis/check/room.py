"""Whether a pod is sure to find a node, wherever some other pods land first. False only means that it is not sure."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from podplan.model.nodes import REGION, ZONE
from podplan.model.selectors import selects
from podplan.scheduler.arrays import Floats, Ints, Mask
from podplan.scheduler.cycle import Plan
from podplan.scheduler.facts import Column, allocatable, label_column
from podplan.scheduler.plugins import interpodaffinity, noderesourcesfit
from podplan.scheduler.plugins.nodeports import clash
from podplan.scheduler.plugins.podtopologyspread import Skew
from podplan.scheduler.rules import Rule
from podplan.scheduler.scopes import EVERY_NODE
from podplan.scheduler.shapes import Role, Shape, Term
from podplan.scheduler.tallies import Tally

_Numbers = NDArray[Any]
_ROUNDING = 1e-6


def may_match(term: Term, shape: Shape) -> bool:
    in_scope = term.namespace_selector is not None or shape.namespace in term.namespaces
    return in_scope and selects(term.selector, shape.labels)


def repelling_keys(one: Shape, other: Shape) -> set[str]:
    """The topology keys of the domains that two pods may not share."""
    pairs = ((one, other), (other, one))
    return {t.key for holder, pod in pairs for t in holder.terms if t.role is Role.REPELS and may_match(t, pod)}


def shared(column: Column[str]) -> bool:
    """Whether some domain has several nodes."""
    return len(column.values) < int(np.count_nonzero(column.present))


def ports_clash(one: Shape, other: Shape) -> bool:
    return any(clash(mine, theirs) for mine in one.host_ports for theirs in other.host_ports)


def reads_copied_labels(plan: Plan) -> bool:
    """Newer versions give a bound pod its node's zone, so that what a selector matches depends on the ties."""
    shape = plan.subject.shape
    if not plan.subject.behaviours.topology_labels_copied_to_pods:
        return False
    spreads = (c.label_selector.requirements for c in shape.spec.topology_spread_constraints if c.label_selector)
    selectors = [*spreads, *(term.selector or () for term in shape.terms)]
    return any(requirement.key in (ZONE, REGION) for selector in selectors for requirement in selector)


def is_affinity(rule: Rule) -> bool:
    return rule.plugin == interpodaffinity.NAME and isinstance(rule.about, tuple)


def swayed(rule: Rule, shapes: Collection[Shape] | None) -> bool:
    """Whether the coming of one of these pods could open a node, or its going close one. None stands for any pod."""
    if isinstance(rule.about, Skew):
        return rule.test is not None and (shapes is None or any(map(rule.about.counts.weight, shapes)))
    return is_affinity(rule) and (shapes is None or any(may_match(t, shape) for shape in shapes for t in rule.about))


def closed_to(plan: Plan) -> Mask:
    """The nodes that refuse a pod whatever they hold."""
    closed = plan.subject.facts.full(False)
    for rule in plan.rules:
        if rule.fixed is not None:
            closed |= rule.fixed
    return closed


def within_reach(plan: Plan) -> Mask:
    """The nodes that the pod's selectors and tolerations allow, and that are large enough."""
    nodes, subject = ~closed_to(plan), plan.subject
    for rule in plan.rules:
        if rule.plugin == noderesourcesfit.NAME:
            nodes &= allocatable(subject.facts, rule.about) >= subject.shape.usage[rule.about]
    return nodes


class Room:
    """The nodes that take a pod now, and would go on doing so as `moving` pods come and go, but for being full."""

    def __init__(self, plan: Plan, moving: Collection[Shape] | None) -> None:
        self._plan, self._shape, self._facts = plan, plan.subject.shape, plan.subject.facts
        self._unsteady = [rule for rule in plan.rules if swayed(rule, moving)]
        self.open = ~closed_to(plan)
        self._spare: dict[str, Ints] = {}
        for rule in plan.rules:
            if rule.test and not any(rule is other for other in self._unsteady):
                if (refused := rule.test(EVERY_NODE)) is not None:
                    self.open &= ~refused
                if rule.plugin == noderesourcesfit.NAME and rule.closeness:
                    self._spare[rule.about] = rule.closeness()

    @cached_property
    def _parts(self) -> tuple[Ints, Ints] | None:
        """Each node's part of the cluster, and the parts that must all have room. None if there is no such rule.

        A hard spread always lets a pod into its emptiest domain, which may be any.
        """
        if reads_copied_labels(self._plan):
            return None
        if not self._unsteady:
            return np.zeros(self._facts.size, np.int64), np.zeros(1, np.int64)
        skew = self._unsteady[0].about
        if len(self._unsteady) > 1 or not isinstance(skew, Skew) or skew.too_few_domains:
            return None
        return skew.domains.column.codes, skew.domains.codes

    def _each_part(self, values: _Numbers) -> Floats:
        assert self._parts
        codes, parts = self._parts
        return np.bincount(codes, values, int(parts.max()) + 1)[parts].astype(np.float64)

    def spare_nodes(self) -> int:
        """How many pods, of whatever kind, must come first to leave this one no node."""
        for rule in self._plan.rules:
            if isinstance(rule.about, Term) and shared(label_column(self._facts, rule.about.key)):
                return 0
            if isinstance(rule.about, Tally) and rule.about.pods() and rule.about.column and shared(rule.about.column):
                return 0
        return int(self._each_part(self.open).min()) if self._parts else 0

    def outlasts(self, rivals: Mapping[Shape, int], lost: Mask | None = None) -> bool:
        """Whether a node that is not lost is left, once the rivals have landed in the worst way."""
        open_ = self.open if lost is None else self.open & ~lost
        if self._parts is None:
            return False
        closers: Counter[str | None] = Counter()
        for rival, count in rivals.items():
            if rival.terms or self._shape.terms:
                closers.update(dict.fromkeys(repelling_keys(self._shape, rival), count))
            # A rival with claims may take the node's last attachment.
            closers[None] += count * (ports_clash(self._shape, rival) or bool(self._shape.claims and rival.claims))
        asks = {r: np.array([rival.usage.get(r, 0) for rival in rivals], float) for r in self._spare}
        asks = {resource: sizes for resource, sizes in asks.items() if sizes.any()}
        counts = np.array(list(rivals.values()), float)
        if not asks or not open_.any():
            return self._withstands(open_ * 1.0, 0, closers)
        # To fill a node takes so many of the largest rivals, and also so great a share of a typical node.
        by_number = np.min([self._spare[r] // sizes.max() + 1 for r, sizes in asks.items()], axis=0)
        if self._withstands(by_number * open_, counts.sum(), closers):
            return True
        typical = {r: self._spare[r][open_].mean() + 1 for r in asks}
        by_share = np.min([(self._spare[r] + 1) / typical[r] for r in asks], axis=0) * open_
        shares = np.max([sizes / typical[r] for r, sizes in asks.items()], axis=0).clip(0, by_share.max())
        return self._withstands(by_share, shares @ counts + _ROUNDING, closers)

    def _withstands(self, strength: _Numbers, force: float, closers: Mapping[str | None, int]) -> bool:
        """Whether each part has more strength than all the rivals have force, without the domains that they close."""
        assert self._parts
        codes, parts = self._parts
        left = self._each_part(strength)
        for key, count in closers.items():
            if count:
                column = None if key is None else label_column(self._facts, key)
                domains = np.arange(len(codes)) if column is None else column.codes
                exposed = strength if column is None else strength * column.present
                left = left - [np.sort(np.bincount(domains, exposed * (codes == p)))[-count:].sum() for p in parts]
        return bool(left.min() > force + _ROUNDING)
