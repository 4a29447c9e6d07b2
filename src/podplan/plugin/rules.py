"""Runs a user's Rule as a rule of `check`."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.rules import BUILT_IN_RULES
from podplan.analysis.check.steady_state import SteadyState
from podplan.analysis.place import pod_states
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.errors import PluginError
from podplan.model.words import counted
from podplan.plugin.errors import call_for_message, origin_of
from podplan.plugin.interface import Rule, WorkloadInfo

if TYPE_CHECKING:
    from podplan.api import Cluster


def _as_check_rule(rule: Rule, cluster_of: Callable[[ControlPlane], "Cluster"]) -> CheckRule:
    """Return a rule that asks the user's about each workload that is being checked. `cluster_of` wraps a fork."""

    def message(state: SteadyState, ref: Ref) -> str | None:
        if ref not in state.workloads:
            return None
        workload = WorkloadInfo(str(ref), ref.namespace, pod_states(state.plane, ref, state.workloads[ref]))
        return call_for_message(rule.check, workload, cluster_of(state.plane.fork()))

    def examine(context: CheckContext) -> Iterator[Violation]:
        refs = context.in_shard(context.apply_run.subjects)
        context.add_checked(rule.name, counted(len(refs), "workload"))
        for ref in refs:
            if found := message(context.steady_state, ref):
                yield Violation(ref, found, replays=False)

    return CheckRule(
        name=rule.name,
        severity=rule.severity,
        description=" ".join((type(rule).__doc__ or rule.name).split()),
        examine=examine,
        recurs=lambda state, violation: message(state, violation.workload) is not None,
    )


def registry_with(rules: Iterable[Rule], cluster_of: Callable[[ControlPlane], "Cluster"]) -> dict[str, CheckRule]:
    """Return the built-in rules and then the user's, by name. Raise PluginError if two have the same name."""
    registry = dict(BUILT_IN_RULES)
    for rule in rules:
        if rule.name in registry:
            raise PluginError(f"{origin_of(rule.check)}: there is a rule named {rule.name} already")
        registry[rule.name] = _as_check_rule(rule, cluster_of)
    return registry
