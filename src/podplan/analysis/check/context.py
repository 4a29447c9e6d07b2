"""The interface of a rule of `check`: what it declares, what it is given, and what it yields."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from podplan.analysis.check.apply_run import ApplyRun
from podplan.analysis.check.parallel import results_of
from podplan.analysis.check.results import Checked, Conclusion, Severity, Skipped, TriedFix, Verdict
from podplan.analysis.check.search.tree import SearchBudget
from podplan.analysis.check.steady_state import SteadyState
from podplan.analysis.check.workload_status import FailureKind
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.words import some
from podplan.readers.sources import Text

if TYPE_CHECKING:
    from podplan.analysis.fixes import FixCandidate

Target = TypeVar("Target", bound=Hashable)
Result = TypeVar("Result")

Progress = Callable[[str, int, int], None]
"""Called with what is under way, how much of it is done, and how much there is."""

_ASSUMPTIONS = ["pods arrive in the manifests' order", "every node is scored"]


class Violation(NamedTuple):
    """A fault that a rule has found in a workload. The runner makes it a Finding."""

    workload: Ref
    message: str
    steps: Sequence[str] = ()
    choices: Sequence[str] = ()
    """With `steps`, these lead from the steady state to the fault."""
    nodes: Sequence[str] = ()
    on_apply: bool = False
    """True if applying the manifests is enough to cause it. Its choices then start with that run."""
    severity: Severity | None = None
    """Set if it differs from the rule's."""
    replays: bool = True
    """False for a fault that can happen, but for which no steps were found."""
    already_there: bool | None = None
    """Whether the fault was there before the manifests, if the rule knows. Otherwise the runner asks its `recurs`."""
    ready: int | None = None
    """How many replicas are ready once `nodes` have failed, if the fault is their failure."""

    def nodes_in(self, state: SteadyState) -> list[str]:
        """Return where to look for the fault in another state: on the same nodes, and on the workload's nodes there."""
        rows = state.plane.scheduler.nodes.rows
        return [node for node in dict.fromkeys([*self.nodes, *state.nodes_of([self.workload])]) if node in rows]


def likewise(names: Sequence[str]) -> str:
    """Return the first name, with the others in brackets: `n1 (likewise n2, n3)`."""
    return f"{names[0]} (likewise {some(names[1:])})" if len(names) > 1 else names[0]


class CheckRule(NamedTuple):
    """One rule of `check`. Only the first four fields are required."""

    name: str
    severity: Severity
    description: str
    examine: Callable[["CheckContext"], Iterable[Violation]]
    """Yields at most one violation for each workload."""
    recurs: Callable[[SteadyState, Violation], bool] = lambda *_: False
    """Returns True if the workload has the same fault in another state: before the manifests, or after a fix."""
    fix_candidates: Callable[[SteadyState, Violation], Sequence["FixCandidate"]] = lambda *_: ()
    """Returns fixes to try besides those that a Pending pod suggests."""
    searches_for: FailureKind | None = None
    """The failure that the search of ties must look for, if the rule reads its result."""
    related_objects: Callable[[SteadyState, Violation], Iterable[Ref]] = lambda *_: ()
    """Returns the objects whose manifests a finding should point at, if the workload's own is not among them."""
    remains: Callable[[ControlPlane, Violation], bool] = lambda *_: False
    """Returns True if the fault is still there after a fix, even though it would not recur."""
    find_fix: Callable[["CheckContext", Violation], TriedFix | None] | None = None
    """Returns a tried fix, for a rule whose faults the search of `why` does not cover."""


@dataclass
class CheckContext:
    """What the rules of one `check` share, and what they record of their work."""

    apply_run: ApplyRun
    rollout_failures: tuple[FailureKind, ...]
    """The failures that the chosen rules look for in rollouts."""
    budget: SearchBudget
    """What the search of the apply has left over."""
    shard: tuple[int, int]
    jobs: int
    progress: Progress
    policy: Text | None = None
    """A descheduler policy to check in place of the cluster's own."""
    verdicts: list[Verdict] = field(default_factory=list)
    checked: list[Checked] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def steady_state(self) -> SteadyState:
        return self.apply_run.steady_state

    @property
    def is_first_shard(self) -> bool:
        """True for the shard that also does the work which cannot be divided."""
        return self.shard[0] == 1

    def in_shard(self, targets: Iterable[Target]) -> list[Target]:
        """Return this shard's part of the targets."""
        return list(targets)[self.shard[0] - 1 :: self.shard[1]]

    def run_trials(
        self, label: str, trial: Callable[[SteadyState, Target], Result], targets: Sequence[Target], jobs: int = 0
    ) -> list[Result]:
        """Return a trial's result for each target, on at most `jobs` cores if that is given."""
        state = self.steady_state
        new = [target for target in targets if (trial, target) not in state.results]
        results = results_of(lambda target: trial(state, target), new, jobs or self.jobs)
        for done, (result, target) in enumerate(zip(results, new, strict=True), 1):
            state.results[trial, target] = result
            self.progress(label, done, len(new))
        return [state.results[trial, target] for target in targets]

    def add_verdict(self, rule: str, ref: Ref, conclusion: Conclusion, states: int, *assumptions: str) -> None:
        self.verdicts.append(Verdict(rule, ref.namespace, str(ref), conclusion, states, [*_ASSUMPTIONS, *assumptions]))

    def add_skipped(self, rule: str, reason: str, ref: Ref | None = None) -> None:
        if self.is_first_shard:
            self.skipped.append(Skipped(rule, reason, ref.namespace if ref else None, str(ref) if ref else None))

    def add_checked(self, rule: str, summary: str) -> None:
        self.checked.append(Checked(rule, summary))
