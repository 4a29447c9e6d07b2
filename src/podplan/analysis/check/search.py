"""Tries every way in which the ties of a course can fall, once for each state that is really different."""

import heapq
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from podplan.analysis.check.course import Course
from podplan.analysis.check.likeness import family
from podplan.analysis.check.states import Lens, TooNarrow, Trace, pod_named, pods_in
from podplan.cluster.chance import Choice, ChoiceNeeded
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod

_MOST_FORKS_HELD = 128
_WRITES_THAT_COST_A_STATE = 16


class Ending(NamedTuple):
    plane: ControlPlane
    choices: list[str]
    pods: list[Pod]
    """One pod of each owner whose pods were written on the way."""


class _Point(NamedTuple):
    """A path that has stopped at a tie."""

    plane: ControlPlane
    stage: int
    trace: Trace
    choices: tuple[str, ...]
    doomed: list[Pod]
    """Those that a controller has picked for deletion, before it came to its next pick."""
    touched: dict[str, Pod]


class _Branch(NamedTuple):
    detours: int
    depth: int
    number: int
    point: _Point
    options: list[str]


class Search:
    """Iterate over it for the endings. Paths with few detours come first, so that one bad tie is found early."""

    def __init__(
        self, course: Course, witness: ControlPlane, budget: int, progress: Callable[[int], None] | None = None
    ) -> None:
        """`witness` is one run of the course, with its log."""
        self.states = 0
        self.exhausted = False
        """Whether every ending has been seen, but for mirror images."""
        self._course, self._witness, self._budget, self._progress = course, witness, budget, progress

    def __iter__(self) -> Iterator[Ending]:
        if self._budget <= 0:
            return
        lens = Lens(self._course.start, self._witness)
        while True:
            try:
                yield from self._explore(lens)
                return
            except TooNarrow:
                continue

    def _explore(self, lens: Lens) -> Iterator[Ending]:
        visited: set[Hashable] = set()
        branches: list[_Branch] = []
        detours, script = 0, tuple[str, ...]()
        point = _Point(self._course.start.fork(), -1, lens.start, (), [], {})
        while self.states < self._budget:
            point, choice = self._advance(lens, point, script)
            options = self._options(lens, point, choice, visited) if choice else []
            if choice is None:
                yield Ending(point.plane, list(point.choices), list(point.touched.values()))
            if len(options) > 1:
                held = point._replace(plane=point.plane.fork())
                heapq.heappush(branches, _Branch(detours + 1, len(point.choices), self.states, held, options[:0:-1]))
            if options:
                script = (options[0],)
            elif branches:
                detours, point, script = _next_branch(branches)
            else:
                self.exhausted = True
                return

    def _advance(self, lens: Lens, point: _Point, script: tuple[str, ...]) -> tuple[_Point, Choice | None]:
        """Runs the point's own plane to the next tie, or to the end."""
        plane, stage, stages, choice = point.plane, point.stage, self._course.stages, None
        plane.chooser.script, plane.chooser.stops = script, True
        try:
            if stage >= 0:
                stages[stage].resume(plane)
            while stage + 1 < len(stages):
                stage += 1
                stages[stage].begin(plane)
        except ChoiceNeeded as needed:
            choice = needed.choice
        self.states += max(stage - point.stage - 1, 1) if point.stage >= 0 else 1
        self.states += len(plane.log) // _WRITES_THAT_COST_A_STATE  # a pool that grows, say, is much work for one tie
        if self._progress:
            self._progress(self.states)
        touched = point.touched | {family(pod): pod for pod in pods_in(plane.log)}
        doomed: list[Pod] = []
        if choice and choice.kind == "deletion":
            picks = (pod_named(plane, choice, name) for name in (*(pod.name for pod in point.doomed), *script))
            doomed = [pod for pod in picks if pod and pod.active]
        return _Point(plane, stage, lens.follow(point.trace, plane), point.choices + script, doomed, touched), choice

    @staticmethod
    def _options(lens: Lens, point: _Point, choice: Choice, visited: set[Hashable]) -> list[str]:
        """Empty if this state has been seen."""
        layout, elsewhere = lens.layout(point.trace, point.doomed)
        options = lens.distinct(choice, layout, point.plane)
        if len(options) > 1:
            state = point.stage, choice.kind, layout.whole, elsewhere, lens.outlook(point.trace, point.plane)
            if state in visited:
                return []
            visited.add(state)
        return options


def _next_branch(branches: list[_Branch]) -> tuple[int, _Point, tuple[str, ...]]:
    """With too many forks held it goes depth first, which lets go of them soonest."""
    place = 0
    if len(branches) > _MOST_FORKS_HELD:
        place = max(range(len(branches)), key=lambda n: (branches[n].depth, branches[n].number))
    branch = branches[place]
    option, point = branch.options.pop(), branch.point
    if branch.options:
        point = point._replace(plane=point.plane.fork())
    else:
        del branches[place]
        heapq.heapify(branches)
    return branch.detours, point, (option,)
