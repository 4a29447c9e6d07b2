"""zone-loss: one zone fails for good, and the workload does not get its replicas back."""

from collections.abc import Iterable

from podplan.analysis.check import failures
from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.steady_state import SteadyState
from podplan.model.words import counted


def _suspects(state: SteadyState) -> list[failures.FailureDomain]:
    return [domain for domain in failures.zone_domains(state) if not state.can_spare(*domain.nodes)]


def _examine(context: CheckContext) -> Iterable[Violation]:
    domains = failures.zone_domains(context.steady_state)
    if not domains:
        context.skip(RULE.name, "the cluster has no second zone")
        return ()
    losses = failures.sweep(context, "Failing zones", _suspects(context.steady_state))
    context.cover(RULE.name, f"{counted(len(domains), 'zone')}, of which {len(losses)} needed a trial")
    return failures.violations_of(losses, lambda loss: loss.short, "if {site} fails, {outcome}", {})


def _recurs(state: SteadyState, violation: Violation) -> bool:
    if violation.workload not in state.workloads:
        return False
    domains = sorted(_suspects(state), key=lambda domain: list(domain.nodes) != list(violation.nodes))
    return any(violation.workload in state.recall(failures.try_failure, domain).short for domain in domains)


RULE = CheckRule("zone-loss", "error", "One zone's failure leaves the workload short of replicas.", _examine, _recurs)
