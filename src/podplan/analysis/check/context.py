"""What a rule is, and what it is given to work with."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from podplan.analysis.check.apply_run import ApplyRun
from podplan.analysis.check.parallel import results_of
from podplan.analysis.check.results import Checked, Conclusion, Severity, Skipped, Verdict
from podplan.analysis.check.steady_state import SteadyState
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref

if TYPE_CHECKING:
    from podplan.analysis.fixes import FixCandidate

Target = TypeVar("Target", bound=Hashable)
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Told what is under way, how much of it is done, and how much there is."""

ASSUMPTIONS = ["pods arrive in the manifests' order", "every node is scored"]


class Violation(NamedTuple):
    workload: Ref
    message: str
    steps: Sequence[str] = ()
    choices: Sequence[str] = ()
    """Both from the scene on."""
    nodes: Sequence[str] = ()
    on_apply: bool = False
    """It comes with the manifests themselves, and its choices are from their start."""
    severity: Severity | None = None
    """If not its rule's."""
    replays: bool = True
    """False for what can happen, but was not made to."""


class CheckRule(NamedTuple):
    name: str
    severity: Severity
    description: str
    examine: Callable[["CheckContext"], Iterable[Violation]]
    """At most one harm for each workload."""
    recurs: Callable[[SteadyState, Violation], bool] = lambda *_: False
    """Whether the workload comes to such harm in another scene: before the manifests, or after a fix."""
    remedies: Callable[[SteadyState, Violation], Sequence["FixCandidate"]] = lambda *_: ()
    """Changes worth a trial that no Pending pod would suggest."""
    needs_search: bool = False
    """True if it judges the ways in which the ties of the manifests can fall."""
    needs_restarts: bool = False
    """True if it also searches restarts, for which a share of the budget is kept."""
    blame: Callable[[SteadyState, Violation], Iterable[Ref]] = lambda *_: ()
    """The objects whose manifests a finding should point at, if the workload's own is not among them."""
    remains: Callable[[ControlPlane, Violation], bool] = lambda *_: False
    """Whether the fault is still there after a fix, even though it would not recur."""


@dataclass
class CheckContext:
    apply_run: ApplyRun
    rules: frozenset[str]
    budget: int
    """The states that the arrival has left over."""
    shard: tuple[int, int]
    jobs: int
    progress: Progress
    verdicts: list[Verdict] = field(default_factory=list)
    checked: list[Checked] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def steady_state(self) -> SteadyState:
        return self.apply_run.steady_state

    @property
    def leads(self) -> bool:
        """What is not a sweep is reported by the first shard alone."""
        return self.shard[0] == 1

    def share(self, targets: Iterable[Target]) -> list[Target]:
        return list(targets)[self.shard[0] - 1 :: self.shard[1]]

    def sweep(
        self, label: str, trial: Callable[[SteadyState, Target], Result], targets: Sequence[Target]
    ) -> list[Result]:
        state = self.steady_state
        new = [target for target in targets if (trial, target) not in state.memory]
        results = results_of(lambda target: trial(state, target), new, self.jobs)
        for done, (result, target) in enumerate(zip(results, new, strict=True), 1):
            state.memory[trial, target] = result
            self.progress(label, done, len(new))
        return [state.recall(trial, target) for target in targets]

    def conclude(self, rule: str, ref: Ref, conclusion: Conclusion, states: int, *assumptions: str) -> None:
        self.verdicts.append(Verdict(rule, ref.namespace, str(ref), conclusion, states, [*ASSUMPTIONS, *assumptions]))

    def skip(self, rule: str, reason: str, ref: Ref | None = None) -> None:
        if self.leads:
            self.skipped.append(Skipped(rule, reason, ref.namespace if ref else None, str(ref) if ref else None))

    def cover(self, rule: str, summary: str) -> None:
        self.checked.append(Checked(rule, summary))
