"""Finds the fewest pods to replace, one after another, so that a workload keeps its constraints again.

It is an iterative-deepening search, from the constraints' lower bound upwards. The scheduler chooses each replacement's
node, so the search follows every placement that its ties allow, and a sequence must work in all of them.
"""

from collections.abc import Hashable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from podplan.analysis.check.rules.skew_constraints import Constraint
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.scheduler.arrays import Ints
from podplan.scheduler.simulation import Simulation

_MAX_MOVES = 200
_MAX_PLACEMENTS = 12
"""The most outcomes of ties that are followed. Beyond that, those furthest from the goal are kept."""
_BASE_CYCLES = 1500
"""The scheduling cycles that a search may spend beyond those of going straight to the goal."""


class Replacements(NamedTuple):
    """The pods to replace, in order."""

    pods: list[Pod]
    fewest: bool
    """False if the search for a shorter sequence ran out of cycles."""


class ReplacementSearch:
    """One search. A placement is an array with the row of each pod's node."""

    def __init__(
        self,
        plane: ControlPlane,
        pods: Sequence[Pod],
        rows: Ints,
        constraints: Sequence[Constraint],
        movable: list[int],
    ) -> None:
        """`rows` are the pods' nodes, and `movable` the indexes of those that may be replaced."""
        self._pods, self._start, self._constraints, self._movable = pods, rows, constraints, movable
        self._simulation, self._rows = Simulation(plane.scheduler), rows.copy()
        shapes = [plane.scheduler.shape(pod) for pod in pods]
        numbers = {shape: number for number, shape in enumerate(dict.fromkeys(shapes))}
        self._offsets = np.array([numbers[shape] for shape in shapes]) * len(plane.scheduler.nodes)
        """Added to a placement, these give one number to the pods that are alike and on the same node."""
        self._random = Random(0)
        self._cycles_left = 0
        self._dead_ends: set[Hashable] = set()

    def run(self) -> Replacements | None:
        """Return the shortest sequence or, if that search runs out of cycles, any that works."""
        least, most = self._moves_needed(self._start), min(len(self._movable), _MAX_MOVES)
        if least > most:
            return None
        cycles = self._cycles_left = _BASE_CYCLES + least * _MAX_PLACEMENTS
        for limit in range(least, most + 1):
            if found := self._extend([], [self._start], limit):
                return Replacements([self._pods[index] for index in found], fewest=True)
            if self._cycles_left <= 0:
                break
        else:
            return None
        self._cycles_left = cycles
        found = self._extend([], [self._start], most)
        return Replacements([self._pods[index] for index in found], fewest=False) if found else None

    def _moves_needed(self, rows: Ints) -> int:
        return max(constraint.moves_needed(rows) for constraint in self._constraints)

    def _key(self, rows: Ints) -> bytes:
        return np.sort(self._offsets + rows).tobytes()

    def _extend(self, moved: list[int], placements: list[Ints], limit: int) -> list[int] | None:
        """Return a sequence of at most `limit` pods that begins with `moved` and works, if one is found."""
        needed = self._moves_needed(placements[0])  # the worst comes first
        if not needed:
            return moved
        gone = np.sort((self._offsets + self._start)[moved]).tobytes()
        state = limit, gone, frozenset(map(self._key, placements))
        if len(moved) + needed > limit or state in self._dead_ends:
            return None
        for index in self._candidates(moved, placements[0]):
            if self._cycles_left <= 0:
                return None
            following = self._after_replacing(index, placements)
            if following and (found := self._extend([*moved, index], following, limit)):
                return found
        self._dead_ends.add(state)
        return None

    def _candidates(self, moved: list[int], rows: Ints) -> list[int]:
        """Return one of each set of interchangeable pods that have not moved, the most promising first."""
        excess = np.sum([constraint.excess(rows) for constraint in self._constraints], axis=0).tolist()
        classes, done = (self._offsets + self._start).tolist(), set(moved)
        distinct = {classes[index]: index for index in self._movable if index not in done}
        return sorted(distinct.values(), key=lambda index: -excess[index])

    def _after_replacing(self, index: int, placements: list[Ints]) -> list[Ints]:
        """Return the placements that replacing a pod can lead to, the worst first, or none if it may stay Pending."""
        found = {}
        for rows in placements:
            ties = self._best_rows(index, rows)
            if not ties:
                return []
            for row in self._random.sample(ties, min(len(ties), _MAX_PLACEMENTS)):
                following = rows.copy()
                following[index] = row
                found[self._key(following)] = following
        return sorted(found.values(), key=self._moves_needed, reverse=True)[:_MAX_PLACEMENTS]

    def _best_rows(self, index: int, rows: Ints) -> list[int]:
        """Return the nodes that tie for a pod's replacement, with the workload's other pods on these rows."""
        self._cycles_left -= 1
        simulation, nodes = self._simulation, self._simulation.scheduler.nodes
        for other in (rows != self._rows).nonzero()[0].tolist():
            pod = replace(self._pods[other], node=nodes[self._rows[other]].name)
            simulation.place_pod(simulation.remove_pod(pod), nodes[rows[other]].name)
        self._rows = rows
        pod = self._pods[index]
        ties: list[int] = simulation.scheduler.best_nodes(simulation.remove_pod(pod)).tolist()
        simulation.place_pod(pod, pod.node)
        return ties
