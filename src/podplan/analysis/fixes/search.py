"""Tries remedies, least invasive first, and adds to each what its failed trial shows that it needs."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

from podplan.analysis.fixes import causes, families
from podplan.analysis.fixes.commands import sound, steps_of
from podplan.analysis.fixes.remedy import Cost, Remedy, Surcharge
from podplan.analysis.fixes.results import Advice, Attempt, Fix, Judge
from podplan.analysis.fixes.situation import Situation, situation_in
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref

_MOST_CHANGES, _MOST_FOLLOW_UPS = 2, 2


class _Change(NamedTuple):
    remedy: Remedy
    seen_in: Situation | None


class _Course(NamedTuple):
    """One or two changes, and their follow-ups."""

    changes: tuple[_Change, ...]
    follow_ups: tuple[Remedy, ...] = ()

    @property
    def remedies(self) -> list[Remedy]:
        return [*(change.remedy for change in self.changes), *self.follow_ups]

    @property
    def family(self) -> frozenset[str]:
        return frozenset(change.remedy.family for change in self.changes)

    @property
    def paired(self) -> bool:
        """Whether it has two changes, or is known to need a second."""
        return len(self.changes) > 1 or self.changes[0].remedy.distance > 1

    @property
    def cost(self) -> int:
        return sum(remedy.cost for remedy in self.remedies) + Surcharge.PAIR * self.paired

    @property
    def summary(self) -> str:
        return ", and ".join(remedy.summary for remedy in self.remedies)

    def adds_nothing_to(self, working: "_Course") -> bool:
        """It has all of a fix that works, or takes two changes where one will do, or intrudes on the control plane."""
        includes = working.family <= {remedy.family for remedy in self.remedies}
        intrudes = self.cost >= Cost.CONTROL_PLANE and not all(change.remedy.obstacle for change in self.changes)
        return includes or intrudes or (self.paired and not working.paired)

    def cause(self) -> str | None:
        said = (causes.cause_of(seen_in, remedy.obstacle) for remedy, seen_in in self.changes if seen_in)
        return "; also, ".join(dict.fromkeys(said)) or None


def _next_courses(course: _Course, patient: Ref, end: ControlPlane | None) -> Iterator[_Course]:
    *kept, last = course.changes
    if last.remedy.stronger and not course.follow_ups:
        yield _Course((*kept, last._replace(remedy=last.remedy.stronger)))
    situation = situation_in(end, patient) if end else None
    if situation is None:
        return
    if len(course.follow_ups) < _MOST_FOLLOW_UPS:
        done = {remedy.family for remedy in course.remedies}
        needed = [remedy for remedy in families.follow_ups(situation) if remedy.family not in done]
        yield from (course._replace(follow_ups=(*course.follow_ups, remedy)) for remedy in needed)
    if len(course.changes) < _MOST_CHANGES:
        for remedy in families.remedies(situation):
            if remedy.distance == 1 and remedy.family not in course.family and remedy.cost != Cost.STRATEGY:
                # What the first change needed, the pair needs too.
                yield _Course((*course.changes, _Change(remedy, situation)), course.follow_ups)


def search(
    faulty: ControlPlane, patient: Ref, judge: Judge, *, limit: int = 1, trials: int = 12, also: Sequence[Remedy] = ()
) -> Advice:
    """Derives changes to a workload from a state in which it has a fault, and has `judge` try their steps.

    It ends with `limit` fixes or after so many `trials`. `also` has remedies that no refusal would suggest.
    """
    workload, situation = faulty.store.find(*patient), situation_in(faulty, patient)
    if workload is None or not (sound(workload.name) and sound(workload.namespace)):
        return Advice(causes.cause_of(situation) if situation else None)
    first = [*also, *(families.remedies(situation) if situation else families.precautions(workload))]
    order = count()
    courses = (_Course((_Change(remedy, situation),)) for remedy in first if remedy.distance <= _MOST_CHANGES)
    queue = sorted((course.cost, next(order), course) for course in courses)
    seen: set[tuple[str, ...]] = {()}
    working: dict[frozenset[str], tuple[_Course, Fix]] = {}
    tried: dict[frozenset[str], Attempt] = {}
    while queue and len(working) < limit and len(seen) <= trials:
        course = heapq.heappop(queue)[2]
        if any(course.adds_nothing_to(found) for found, _ in working.values()):
            continue
        steps = steps_of(faulty, workload, course.remedies)
        if tuple(steps) in seen:
            continue
        seen.add(tuple(steps))
        trial = judge(steps)
        if trial.works and course.cost >= Cost.CONTROL_PLANE and not working:
            tried[course.family] = Attempt(course.summary, f"{trial.result}, but the control plane is not for this")
        elif trial.works:
            moves = [*trial.moves, *(remedy.caveat for remedy in course.remedies if remedy.caveat)]
            working[course.family] = course, Fix(course.summary, steps, trial.result, moves)
        else:
            tried[course.family] = Attempt(course.summary, trial.result)
            for following in _next_courses(course, patient, trial.end):
                heapq.heappush(queue, (following.cost, next(order), following))
    ranked = sorted(working.values(), key=lambda found: found[0].cost)
    cause = ranked[0][0].cause() if ranked else causes.cause_of(situation) if situation else None
    in_vain = [attempt for family, attempt in tried.items() if family not in working]
    return Advice(cause, [fix for _, fix in ranked], in_vain, len(seen) - 1)
