"""Finds the failures in which a run can end, by proof where it can and by search where it must.

Symmetry and state keys track only the workloads that moved in the first run. If a path moves another one, preempts or
binds a volume in a new way, the search adds that and starts again.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from podplan.analysis.check.pods import owner_key, pods_in
from podplan.analysis.check.proofs.ties import RunSummary, keeps_its_spread, ties_do_not_matter
from podplan.analysis.check.results import Conclusion
from podplan.analysis.check.search.resumable import ResumableRun
from podplan.analysis.check.search.tree import FinalState, SearchBudget, TieSearch
from podplan.analysis.check.workload_status import FailureKind
from podplan.analysis.place import active_pods
from podplan.analysis.spreads import have_hard_spread
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref

Failures = dict[tuple[FailureKind, Ref], str]
"""The failures of one final state, each with its message."""


class Counterexample(NamedTuple):
    """The first final state that had a failure."""

    message: str
    choices: list[str]
    occurrences: int
    """How many final states had the failure."""


@dataclass
class Exploration:
    """What was found in the final states of a run, and whether those that were not seen could hold more."""

    counterexamples: dict[tuple[FailureKind, Ref], Counterexample] = field(default_factory=dict)
    final_states: int = 0
    states: int = 0
    counts_are_decided: bool = False
    """True if no unseen final state can leave other pods Pending."""
    spreads_are_decided: bool = False
    """True if no unseen final state can break another spread constraint."""
    best_choices: list[str] = field(default_factory=list)
    """The choices of the first final state with the fewest failures."""
    _fewest_failures: int | None = None

    def add(self, failures: Failures, choices: list[str]) -> None:
        """Record one final state."""
        self.final_states += 1
        for key, message in failures.items():
            first = self.counterexamples.get(key, Counterexample(message, choices, 0))
            self.counterexamples[key] = first._replace(occurrences=first.occurrences + 1)
        if self._fewest_failures is None or len(failures) < self._fewest_failures:
            self._fewest_failures, self.best_choices = len(failures), choices

    def always(self, kind: FailureKind, ref: Ref) -> bool:
        """Return True if every final state that was seen has the failure."""
        counterexample = self.counterexamples.get((kind, ref))
        return counterexample is not None and counterexample.occurrences == self.final_states

    def conclusion(self, kind: FailureKind, ref: Ref) -> Conclusion:
        if (kind, ref) in self.counterexamples:
            return "found"
        decided = self.spreads_are_decided if kind == "skewed" else self.counts_are_decided
        return "proved absent" if decided else "not found within the budget"


def explore(
    run: ResumableRun,
    reference_run: ControlPlane,
    failures_of: Callable[[FinalState], Failures],
    budget: SearchBudget,
    *,
    spreads: Collection[Ref] = (),
    enough: Callable[[Exploration], bool] = lambda _: False,
    progress: Callable[[int], None] | None = None,
    needs_proofs: bool = True,
) -> Exploration:
    """Explore a run until every question is decided, `enough` is True, or the budget ends the search.

    `reference_run` is one whole run, with its log. `spreads` are the workloads whose final spread is in question.
    Without `needs_proofs`, only the counterexamples are wanted, and a proof is tried only to save a search.
    """
    found, choices = Exploration(), list(reference_run.chooser.made)

    def record(final: FinalState) -> None:
        failures = failures_of(final)
        new_kinds = {kind for kind, _ in failures.keys() - found.counterexamples.keys()}
        # Every kind but "skewed" quotes the scheduler. Only a failure's first message is shown.
        if new_kinds - {"skewed"}:
            failures = failures_of(final.with_messages())
        found.add(failures, final.choices)

    written = {owner_key(pod): pod for pod in pods_in(reference_run.log)}
    record(FinalState(reference_run, choices, list(written.values())))
    may_search = budget.allows_a_search(len(choices))
    if not may_search and not needs_proofs:
        return found
    summary = RunSummary(run.start, reference_run)
    found.counts_are_decided = ties_do_not_matter(summary)

    def spread_is_in_doubt(ref: Ref) -> bool:
        if not choices or not have_hard_spread(active_pods(reference_run, reference_run.store.find(*ref))):
            return False
        return not (found.counts_are_decided and keeps_its_spread(summary, ref))

    in_doubt = list(filter(spread_is_in_doubt, spreads))
    found.spreads_are_decided = not in_doubt

    def answered() -> bool:
        spreads_known = all(("skewed", ref) in found.counterexamples or found.always("stuck", ref) for ref in in_doubt)
        return (found.counts_are_decided and spreads_known) or enough(found)

    if may_search and not answered():
        search = TieSearch(run, reference_run, budget, progress)
        for final_state in search:
            record(final_state)
            if answered():
                break
        found.states = search.states
        if search.exhausted:
            found.counts_are_decided = found.spreads_are_decided = True
    return found
