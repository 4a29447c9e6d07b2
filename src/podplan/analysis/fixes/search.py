"""Tries fix candidates, cheapest first. When one fails, its trial shows what to try with it next."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from podplan.analysis.fixes import causes, strategies
from podplan.analysis.fixes.blockers import Blockers, blockers_in
from podplan.analysis.fixes.candidate import Cost, ExtraCost, FixCandidate
from podplan.analysis.fixes.commands import commands_for, is_safe_name
from podplan.analysis.fixes.results import Advice, Attempt, Fix, Impact, RunTrial
from podplan.analysis.fixes.strategies import rollout, spread
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref

_MAX_CHANGES, _MAX_FOLLOW_UPS = 2, 2


class _Proposed(NamedTuple):
    """A candidate, and the blockers that it was derived from."""

    candidate: FixCandidate
    blockers: Blockers | None


class _Combination(NamedTuple):
    """What one trial applies: one or two changes, and the follow-ups that let their rollout finish."""

    changes: tuple[_Proposed, ...]
    follow_ups: tuple[FixCandidate, ...] = ()

    @property
    def candidates(self) -> list[FixCandidate]:
        return [*(change.candidate for change in self.changes), *self.follow_ups]

    @property
    def groups(self) -> frozenset[str]:
        return frozenset(change.candidate.group for change in self.changes)

    @property
    def needs_two_changes(self) -> bool:
        return len(self.changes) > 1 or self.changes[0].candidate.distance > 1

    @property
    def cost(self) -> int:
        total = sum(candidate.cost for candidate in self.candidates)
        return total + ExtraCost.SECOND_CHANGE if self.needs_two_changes else total

    @property
    def uses_control_plane(self) -> bool:
        return self.cost >= Cost.CONTROL_PLANE

    @property
    def summary(self) -> str:
        return ", and ".join(candidate.summary for candidate in self.candidates)

    def cause(self) -> str | None:
        """Describe the obstacles that these changes remove."""
        texts = (causes.cause_of(blockers, one.obstacle, one.nodes) for one, blockers in self.changes if blockers)
        return "; also, ".join(dict.fromkeys(texts)) or None


class _Success(NamedTuple):
    combination: _Combination
    fix: Fix

    def makes_pointless(self, other: _Combination) -> bool:
        """Return True if, with this fix in hand, the other combination is not worth a trial."""
        if self.combination.groups <= {candidate.group for candidate in other.candidates}:
            return True
        if other.uses_control_plane and not all(change.candidate.obstacle for change in other.changes):
            return True  # the pods were not meant for the control plane's nodes
        simpler = other.needs_two_changes and not self.combination.needs_two_changes
        return simpler and self.fix.impact is not Impact.DAMAGE

    def rank(self) -> tuple[bool, int, int]:
        return self.combination.uses_control_plane, self.fix.impact.rank, self.combination.cost


def _after_failure(failed: _Combination, target: Ref, end: ControlPlane | None) -> Iterator[_Combination]:
    """Yield what to try next: a stronger variant, a follow-up, or a second change for what still blocks the pods."""
    *kept, last = failed.changes
    if last.candidate.stronger and not failed.follow_ups:
        yield _Combination((*kept, last._replace(candidate=last.candidate.stronger)))
    blockers = blockers_in(end, target) if end else None
    if blockers is None:
        return
    if len(failed.follow_ups) < _MAX_FOLLOW_UPS:
        applied = {candidate.group for candidate in failed.candidates}
        for follow_up in rollout.follow_ups(blockers):
            if follow_up.group not in applied:
                yield _Combination(failed.changes, (*failed.follow_ups, follow_up))
    if len(failed.changes) < _MAX_CHANGES:
        for second in strategies.candidates(blockers):
            if second.distance == 1 and second.group not in failed.groups and second.cost != Cost.STRATEGY:
                yield _Combination((*failed.changes, _Proposed(second, blockers)), failed.follow_ups)


def search(
    plane: ControlPlane,
    target: Ref,
    run_trial: RunTrial,
    *,
    limit: int = 1,
    trials: int = 12,
    extra: Sequence[FixCandidate] = (),
) -> Advice:
    """Derive candidates from a plane in which the target has a fault, try them, and return the best `limit` fixes.

    The search ends with `limit` harmless fixes, or after `trials`. `extra` adds candidates that no strategy proposes.
    """
    workload, blockers = plane.store.find(*target), blockers_in(plane, target)
    if workload is None or not (is_safe_name(workload.name) and is_safe_name(workload.namespace)):
        return Advice(causes.cause_of(blockers) if blockers else None)
    # With no Pending pod, the fault is a rollout that ends skewed.
    proposed = strategies.candidates(blockers) if blockers else spread.by_revision(workload)
    singles = [_Combination((_Proposed(c, blockers),)) for c in (*extra, *proposed) if c.distance <= _MAX_CHANGES]
    order = count()
    queue = sorted((single.cost, next(order), single) for single in singles)
    already_run: set[tuple[str, ...]] = set()
    successes: list[_Success] = []
    failures: dict[frozenset[str], Attempt] = {}
    too_harmful: set[str] = set()  # changes that alone make the pods run, by taking another workload's place
    while queue and len(already_run) < trials:
        _, _, combination = heapq.heappop(queue)
        if any(success.makes_pointless(combination) for success in successes):
            continue
        if len(combination.changes) > 1 and combination.groups & too_harmful:
            continue
        steps, caveats, shown = commands_for(plane, workload, combination.candidates)
        if not steps or tuple(steps) in already_run:
            continue
        already_run.add(tuple(steps))
        trial, summary = run_trial(steps), combination.summary
        if trial.costs_others_pods and len(combination.changes) == 1:
            too_harmful |= combination.groups
        if not trial.works:
            failures[combination.groups] = Attempt(summary, trial.result)
            for following in _after_failure(combination, target, trial.end):
                heapq.heappush(queue, (following.cost, next(order), following))
        elif combination.uses_control_plane and not successes:
            failures[combination.groups] = Attempt(summary, f"{trial.result}, but the control plane is not for this")
        else:
            failures.pop(combination.groups, None)
            fix = Fix(
                summary, steps if shown is None else shown, trial.result, [*trial.moves, *caveats], impact=trial.impact
            )
            successes.append(_Success(combination, fix))
            if sum(success.fix.impact is Impact.NONE for success in successes) == limit:
                break

    cause = None
    if successes:
        cause = min((success.combination for success in successes), key=lambda found: found.cost).cause()
    elif blockers:
        cause = causes.cause_of(blockers)
    fixes = [success.fix for success in sorted(successes, key=_Success.rank)]
    return Advice(cause, fixes[:limit], list(failures.values()), len(already_run))
