"""What a plugin is given and what it gives back. It prepares once for a shape, and then judges nodes."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum
from typing import Any, TypeVar

from msgspec import Struct

from podplan.model.configuration import PluginArgs
from podplan.model.versions import Behaviours
from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Ints, Mask, Scores
from podplan.scheduler.facts import NodeFacts
from podplan.scheduler.scopes import Scope
from podplan.scheduler.shapes import Shape
from podplan.scheduler.table import NodeTable

Result = TypeVar("Result")

_NO_ARGS = PluginArgs()


class Subject(Struct):
    """A pod to be placed, and all that plugins may look at."""

    shape: Shape
    table: NodeTable
    facts: NodeFacts
    view: ClusterView
    behaviours: Behaviours
    arguments: dict[str, PluginArgs]

    def args(self, plugin: str) -> PluginArgs:
        return self.arguments.get(plugin, _NO_ARGS)


class Stage(IntEnum):
    PREFILTER = 0
    """Ends the attempt, whatever the nodes."""
    NARROWING = 1
    """Leaves nodes out before any filter runs."""
    FILTER = 2


class Rule(Struct, kw_only=True):
    """One way in which a plugin can refuse a node."""

    reason: str
    """kube-scheduler's words."""
    explain: Callable[[int], str]
    """Why the node in this row is refused, with the numbers."""
    fixed: Mask | None = None
    """The nodes refused, where that does not depend on their pods."""
    test: Callable[[Scope], Mask | None] | None = None
    """Else what finds them. None stands for no node."""
    hopeless: Callable[[], Mask] | None = None
    """Preemption can help against a `test`, but for these nodes."""
    about: Any = None
    """The part of the pod that the rule comes from: a resource's name, a constraint, a term, a claim."""
    closeness: Callable[[], Ints] | None = None
    """Higher for nodes that come nearer to passing."""
    reason_at: Callable[[int], str] | None = None
    """Where kube-scheduler's words differ from node to node."""
    stage: Stage = Stage.FILTER
    plugin: str = ""

    def refused(self, scope: Scope) -> Mask | None:
        if self.test:
            return self.test(scope)
        return None if self.fixed is None else scope.of(self.fixed)


def rejection(facts: NodeFacts, reason: str, explanation: str, about: Any = None) -> Rule:
    return Rule(
        reason=reason, explain=lambda _: explanation, fixed=facts.full(True), about=about, stage=Stage.PREFILTER
    )


def unsatisfied(plugins: Iterable[str]) -> str:
    """The reason given for nodes that were left out before any filter ran."""
    return f"node(s) didn't satisfy plugin(s) [{' '.join(sorted(plugins))}]"


class Feasible:
    """The nodes left to score. The same ones often are, so it remembers what was worked out for them."""

    __slots__ = ("_memory", "mask", "rows")

    def __init__(self, mask: Mask) -> None:
        self.mask = mask
        self.rows: Ints = mask.nonzero()[0]
        self._memory: dict[Hashable, Any] = {}

    def recall(self, key: Hashable, compute: Callable[["Feasible"], Result]) -> Result:
        if key not in self._memory:
            self._memory[key] = compute(self)
        result: Result = self._memory[key]
        return result


Scorer = Callable[[Feasible], Scores | None]
"""A score of 0 to 100 for each feasible node, or None if the plugin adds nothing."""
ResourceScorer = Callable[[Shape], Scores | None]
"""The same for every node, feasible or not, by the requests of any shape that is kin to the subject."""


def some(names: Sequence[str], shown: int = 2) -> str:
    rest = len(names) - shown
    return ", ".join(names[:shown]) + (f" and {rest} more" if rest > 0 else "")
