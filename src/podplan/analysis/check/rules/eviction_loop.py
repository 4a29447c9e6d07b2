"""eviction-loop: a descheduler that evicts a workload's pods for ever, or leaves them Pending."""

from collections.abc import Iterator

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.results import TriedFix
from podplan.analysis.check.steady_state import SteadyState
from podplan.autoscaling.descheduler.controller import INSTALLED, NOT_RUN
from podplan.cluster.store import Ref


def _examine(context: CheckContext) -> Iterator[Violation]:
    plane = context.steady_state.plane
    if not context.is_first_shard:
        return
    if context.policy is None:
        for name, cause in NOT_RUN(plane).items():
            context.add_skipped(RULE.name, f"podplan cannot run the descheduler {name}: {cause}")
        if not INSTALLED(plane):
            if not NOT_RUN(plane):
                context.add_checked(RULE.name, "the input has no descheduler")
            return
    # Few clusters have a descheduler, so the rest is imported on use.
    from podplan.analysis.check.rules.eviction_loop_trials import violations

    yield from violations(context, RULE.name)


def _descheduler_objects(state: SteadyState, _: Violation) -> Iterator[Ref]:
    """Yield each descheduler's ConfigMap and workload."""
    for installation in INSTALLED(state.plane).values():
        yield from filter(None, (installation.config_map, installation.workload))


def _find_fix(context: CheckContext, violation: Violation) -> TriedFix | None:
    from podplan.analysis.check.rules.eviction_loop_fixes import find_fix

    return find_fix(context, violation.workload)


RULE = CheckRule(
    "eviction-loop",
    "error",
    "The descheduler evicts the workload's pods for ever, or leaves them Pending.",
    _examine,
    related_objects=_descheduler_objects,
    find_fix=_find_fix,
)
