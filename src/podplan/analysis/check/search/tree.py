"""Walks the tree of ties: every way in which they can fall, but only once for each set of equivalent states.

Every 16 writes between two ties count as one more state. Without `--budget`, the search measures its pace at each 32nd
of the budget, and stops, undecided, if the whole budget would cover under 1% of what is left of the tree.
"""

import heapq
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from podplan.analysis.check.pods import owner_key, pods_in
from podplan.analysis.check.search.hashing import PathState, RestartSearch, StateHasher, pod_to_delete
from podplan.analysis.check.search.resumable import ResumableRun
from podplan.cluster.choices import Choice, ChoiceNeeded
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.scheduler.engine import Messages
from podplan.simulator import clock

_MAX_FORKS_HELD = 128
_WRITES_PER_STATE = 16
"""So many writes count as one more state against the budget, since a scale-up, say, is much work for one tie."""
_STATES_TO_START = 10
"""Finding the interchangeable nodes reads the whole cluster, which takes as long as so many states."""
_NOT_BEGUN = -1
_PACE_CHECKS, _MIN_STATES_PER_CHECK = 32, 50
_HOPELESS_PACE = 0.01


class SearchBudget(NamedTuple):
    """The most states that a search may visit."""

    states: int
    may_give_up: bool = False
    """True if it may stop once, at its latest pace, the whole budget would cover under 1% of what is left."""

    def allows_a_search(self, ties: int) -> bool:
        """Return True if a search is worth starting for a run with so many ties, each of which costs a state."""
        return self.states > ties + (_STATES_TO_START if self.may_give_up else 0)


class FinalState(NamedTuple):
    """The end of one path through the ties."""

    plane: ControlPlane
    choices: list[str]
    pods: list[Pod]
    """One pod of each owner whose pods were written on the way."""

    def with_messages(self) -> "FinalState":
        """Return a fork of this state whose Pending pods have current messages. A search lets them go stale."""
        return self._replace(plane=clock.with_current_messages(self.plane))


class _Path(NamedTuple):
    """A run that has paused at a tie."""

    plane: ControlPlane
    phase: int
    state: PathState
    choices: tuple[str, ...]
    picked_for_deletion: list[Pod]
    """The pods that a controller has picked so far, if the tie is over the next one."""
    written_pods: dict[str, Pod]
    share: float
    """Its part of the whole tree, if every tie divides a part evenly among its options."""


class _Branch(NamedTuple):
    """A tie with options that are still to be tried. The first three fields order the branches."""

    deviations: int
    """At how many ties its paths take another option than the first."""
    depth: int
    number: int
    path: _Path
    options: list[str]
    """In reverse order."""


class TieSearch:
    """Iterate over it for the final states. Paths with few deviations come first, so one bad tie is found early."""

    def __init__(
        self,
        run: ResumableRun,
        reference_run: ControlPlane,
        budget: SearchBudget,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        """`reference_run` is one whole run, with its log."""
        self.states = 0
        self.exhausted = False
        """True once every final state, or one equivalent to it, has been seen."""
        self._run = run
        self._reference_run = reference_run
        self._budget = budget
        self._progress = progress

    def __iter__(self) -> Iterator[FinalState]:
        if self._budget.states <= 0:
            return
        hasher = StateHasher(self._run.start, self._reference_run)
        while True:
            try:
                yield from self._walk(hasher)
                return
            except RestartSearch:
                continue

    def _walk(self, hasher: StateHasher) -> Iterator[FinalState]:
        visited: set[Hashable] = set()
        branches: list[_Branch] = []
        deviations = 0
        script: tuple[str, ...] = ()
        path = _Path(self._run.start.fork(), _NOT_BEGUN, hasher.initial_state, (), [], {}, 1.0)
        limit, may_give_up = self._budget
        interval = max(limit // _PACE_CHECKS, _MIN_STATES_PER_CHECK)
        covered, covered_at_check, next_check = 0.0, 0.0, self.states + interval
        while self.states < limit:
            if may_give_up and self.states >= next_check:
                if covered and (covered - covered_at_check) * limit / interval < _HOPELESS_PACE * (1 - covered):
                    return
                covered_at_check, next_check = covered, self.states + interval
            path, choice = self._advance(hasher, path, script)
            if choice is None:
                yield FinalState(path.plane, list(path.choices), list(path.written_pods.values()))
                options = []
            else:
                options = _options_to_try(hasher, path, choice, visited)
            if not options:
                covered += path.share
            elif len(options) > 1:
                path = path._replace(share=path.share / len(options))
                held = path._replace(plane=path.plane.fork())
                others = list(reversed(options[1:]))
                heapq.heappush(branches, _Branch(deviations + 1, len(path.choices), self.states, held, others))
            if options:
                script = (options[0],)
            elif branches:
                deviations, path, script = _next_branch(branches)
            else:
                self.exhausted = True
                return

    def _advance(self, hasher: StateHasher, path: _Path, script: tuple[str, ...]) -> tuple[_Path, Choice | None]:
        """Run the path's own plane to its next tie, which is returned, or to the end."""
        plane, phase, phases, choice = path.plane, path.phase, self._run.phases, None
        plane.chooser.script, plane.chooser.stops = script, True
        plane.scheduler.messages = Messages.FIRST  # a search needs only placements, and each fork resets this
        try:
            if phase != _NOT_BEGUN:
                phases[phase].resume(plane)
            while phase + 1 < len(phases):
                phase += 1
                phases[phase].begin(plane)
        except ChoiceNeeded as needed:
            choice = needed.choice

        whole_phases = 0 if path.phase == _NOT_BEGUN else phase - path.phase - 1
        self.states += max(whole_phases, 1) + len(plane.log) // _WRITES_PER_STATE
        if self._progress:
            self._progress(self.states)
        written = path.written_pods | {owner_key(pod): pod for pod in pods_in(plane.log)}
        picked = []
        if choice and choice.kind == "deletion":
            for name in (*(pod.name for pod in path.picked_for_deletion), *script):
                pod = pod_to_delete(plane, choice, name)
                if pod and pod.active:
                    picked.append(pod)
        state = hasher.advance(path.state, plane)
        return _Path(plane, phase, state, path.choices + script, picked, written, path.share), choice


def _options_to_try(hasher: StateHasher, path: _Path, choice: Choice, visited: set[Hashable]) -> list[str]:
    """Return the options of a tie that are not equivalent, or none if an equivalent state was visited before."""
    if path.plane.scheduler.reads_pod_names:  # signatures leave names out, so they prove no equivalence
        return choice.options
    layout, other_pods = hasher.layout(path.state, path.plane, path.picked_for_deletion)
    options = hasher.distinct_options(choice, layout, path.plane)
    if len(options) > 1:
        key = path.phase, choice.kind, layout.number, other_pods, hasher.pending_work_key(path.state, path.plane)
        if key in visited:
            return []
        visited.add(key)
    return options


def _next_branch(branches: list[_Branch]) -> tuple[int, _Path, tuple[str, ...]]:
    """Take an option of the first branch. With too many forks held take the deepest, which frees them soonest."""
    index = 0
    if len(branches) > _MAX_FORKS_HELD:
        index = max(range(len(branches)), key=lambda n: (branches[n].depth, branches[n].number))
    branch = branches[index]
    option, path = branch.options.pop(), branch.path
    if branch.options:
        path = path._replace(plane=path.plane.fork())
    else:
        del branches[index]
        heapq.heapify(branches)
    return branch.deviations, path, (option,)
