"""zone-loss: one zone fails for good, and the workload does not get its replicas back."""

from collections.abc import Iterable

from podplan.analysis.check import losses
from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.failures import try_failure, zone_domains
from podplan.analysis.check.steady_state import SteadyState
from podplan.model.words import counted


def _examine(context: CheckContext) -> Iterable[Violation]:
    state, zones = context.steady_state, zone_domains(context.steady_state)
    if not zones:
        context.add_skipped(RULE.name, "the cluster has no second zone")
        return ()
    nodes = set(state.nodes_of(context.apply_run.affected))
    at_risk = [zone for zone in zones if not nodes.isdisjoint(zone.nodes) and not state.can_spare(*zone.nodes)]
    # Blame reads the cluster that a failure leaves, which another process could not hand back.
    jobs = 1 if context.apply_run.before else 0
    outcomes = context.run_trials("Failing zones", try_failure, context.in_shard(at_risk), jobs)
    context.add_checked(RULE.name, f"{counted(len(zones), 'zone')}, of which {len(outcomes)} needed a trial")
    return losses.violations(context, outcomes, {zone: [zone.title] for zone in zones})


def _recurs(state: SteadyState, violation: Violation) -> bool:
    zones = sorted(zone_domains(state), key=lambda zone: zone.nodes != violation.nodes)  # its own zone comes first
    return losses.ends_short(state, violation.workload, zones)


RULE = CheckRule("zone-loss", "error", "One zone's failure leaves the workload short of replicas.", _examine, _recurs)
