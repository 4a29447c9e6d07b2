"""outage: all the ready replicas are on one node, or in one zone."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from podplan.analysis.check import failures
from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.failures import FailureDomain
from podplan.analysis.check.steady_state import SteadyState
from podplan.cluster.store import Ref
from podplan.model.nodes import HOSTNAME, ZONE
from podplan.model.words import counted
from podplan.model.workloads import TEMPLATE_HASH, Deployment, Scalable

if TYPE_CHECKING:
    from podplan.analysis.fixes import FixCandidate


def _replicated(state: SteadyState, refs: Iterable[Ref]) -> list[Ref]:
    found = ((ref, state.plane.store.find(*ref)) for ref in refs)
    return [ref for ref, workload in found if isinstance(workload, Scalable) and workload.spec.replicas > 1]


def _sites_holding_all(state: SteadyState, refs: Iterable[Ref]) -> Iterator[FailureDomain]:
    """For each workload that has one, the smallest site that holds all its ready pods."""
    zone_of = {node: domain for domain in failures.zone_domains(state) for node in domain.nodes}
    for ref in refs:
        nodes = list({pod.node: None for pod in state.workloads.get(ref, ()) if pod.status.ready})
        if len(nodes) == 1 and nodes[0] in state.plane.scheduler.nodes.rows:
            yield failures.node_domain(nodes[0])
        elif nodes and (zone := zone_of.get(nodes[0])) and all(zone_of.get(node) is zone for node in nodes):
            yield zone


def _examine(context: CheckContext) -> Iterable[Violation]:
    workloads = context.steady_state.workloads
    serving = (ref for ref in context.apply_run.subjects if any(pod.status.ready for pod in workloads.get(ref, ())))
    refs = _replicated(context.steady_state, serving)
    if not refs:
        context.skip(RULE.name, "no running workload has several replicas")
        return ()
    domains = sorted(
        set(_sites_holding_all(context.steady_state, refs)), key=lambda domain: (len(domain.nodes), domain.title)
    )
    losses, judged = failures.sweep(context, "Failing nodes and zones", domains), set(refs)
    context.cover(RULE.name, f"{counted(len(refs), 'workload')} of several replicas")
    violations = failures.violations_of(
        losses, lambda loss: loss.dark, "if {site} fails, no replica is ready {outcome}", {}
    )
    return [violation for violation in violations if violation.workload in judged]


def _recurs(state: SteadyState, violation: Violation) -> bool:
    return any(_sites_holding_all(state, _replicated(state, [violation.workload])))


def _remedies(state: SteadyState, violation: Violation) -> list["FixCandidate"]:
    from podplan.analysis.fixes import Cost, FixCandidate
    from podplan.cluster.rendering import to_json

    workload = state.plane.store.find(*violation.workload)
    selector = getattr(workload.spec, "selector", None) if isinstance(workload, Scalable) else None
    if not selector or isinstance(selector, dict):
        return []
    key = ZONE if failures.zone_domains(state) else HOSTNAME
    spread = {
        "maxSkew": 1,
        "topologyKey": key,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": to_json(selector),
    }
    if isinstance(workload, Deployment):
        spread["matchLabelKeys"] = [TEMPLATE_HASH]
    return [
        FixCandidate(
            group="spread",
            summary=f"spread its pods over {key}",
            cost=Cost.SPREAD_INSTEAD,
            edit_pod=lambda spec: spec.setdefault("topologySpreadConstraints", []).append(spread),
        )
    ]


RULE = CheckRule(
    "outage",
    "error",
    "One node's or zone's failure leaves none of several replicas ready.",
    _examine,
    _recurs,
    _remedies,
)
