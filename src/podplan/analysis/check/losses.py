"""What `node-loss` and `zone-loss` share: they fail each domain, and report the workloads that end short."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from podplan.analysis.check.blame import Blame
from podplan.analysis.check.context import CheckContext, Violation, likewise
from podplan.analysis.check.failures import FailureDomain, FailureOutcome, try_failure
from podplan.analysis.check.steady_state import SteadyState
from podplan.cluster.store import Ref
from podplan.model.words import some


def violations(
    context: CheckContext, outcomes: Iterable[FailureOutcome], titles: Mapping[FailureDomain, Sequence[str]]
) -> Iterator[Violation]:
    """Yield a violation for each short workload's worst failure. `titles` names the domains that a trial stands for."""
    run = context.apply_run
    short_in: dict[Ref, list[FailureOutcome]] = {}
    caused_in: dict[Ref, list[FailureOutcome]] = {}
    blames: dict[FailureDomain, Blame] = {}
    for outcome in outcomes:
        if run.scope and run.before:
            blames[outcome.domain] = Blame(run.scope, run.before, run.steady_state, outcome)
        blame = blames.get(outcome.domain)
        for ref in filter(run.affected.__contains__, outcome.short):
            short_in.setdefault(ref, []).append(outcome)
            if blame is None or blame.is_caused_by_change(ref):
                caused_in.setdefault(ref, []).append(outcome)
    for ref, found in (short_in | caused_in).items():
        ready = min(outcome.ready[ref] for outcome in found)
        worst = [outcome for outcome in found if outcome.ready[ref] == ready]
        first, where = worst[0], likewise([title for outcome in worst for title in titles[outcome.domain]])
        message = f"if {where} fails, {first.short[ref]}"
        if milder := [title for outcome in found if outcome.ready[ref] > ready for title in titles[outcome.domain]]:
            message += f"; it also ends short, by less, without {some(milder)}"
        is_old: bool | None = None
        if ref not in caused_in:
            is_old = True
        elif blames and len(first.domain.nodes) > 1:  # a rollout leaves pods on other nodes, but in the same zones
            is_old = blames[first.domain].was_short_before(ref)
        yield Violation(ref, message, first.steps, first.choices, first.domain.nodes, already_there=is_old, ready=ready)


def ends_short(state: SteadyState, ref: Ref, domains: Iterable[FailureDomain]) -> bool:
    """Return True if the failure of any of the domains leaves the workload short of replicas."""
    at_risk = (domain for domain in domains if not state.can_spare(*domain.nodes))
    return ref in state.workloads and any(ref in state.cached(try_failure, domain).short for domain in at_risk)
