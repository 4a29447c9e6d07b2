"""outage: all the ready replicas are on one node, or in one zone."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from podplan.analysis.check import failures
from podplan.analysis.check.context import CheckContext, CheckRule, Violation, likewise
from podplan.analysis.check.failures import FailureDomain, FailureOutcome
from podplan.analysis.check.steady_state import SteadyState
from podplan.analysis.place import replicas_of
from podplan.cluster.store import Ref
from podplan.model.nodes import HOSTNAME, ZONE
from podplan.model.words import counted
from podplan.model.workloads import TEMPLATE_HASH, Deployment, Scalable

if TYPE_CHECKING:
    from podplan.analysis.fixes import FixCandidate


def _replicated(state: SteadyState, refs: Iterable[Ref]) -> list[Ref]:
    """Return the workloads that have more than one replica."""
    return [ref for ref in refs if replicas_of(state.plane, ref) > 1]


def _domains_holding_all(state: SteadyState, refs: Iterable[Ref]) -> Iterator[FailureDomain]:
    """Yield, for each workload that has one, the smallest domain that holds all its ready pods."""
    zone_of = {node: domain for domain in failures.zone_domains(state) for node in domain.nodes}
    for ref in refs:
        nodes = list({pod.node: None for pod in state.workloads.get(ref, ()) if pod.status.ready})
        if len(nodes) == 1 and nodes[0] in state.plane.scheduler.nodes.rows:
            yield failures.node_domain(nodes[0])
        elif nodes and (zone := zone_of.get(nodes[0])) and all(zone_of.get(node) is zone for node in nodes):
            yield zone


def _examine(context: CheckContext) -> Iterator[Violation]:
    state = context.steady_state
    serving = (ref for ref in context.apply_run.subjects if any(p.status.ready for p in state.workloads.get(ref, ())))
    refs = _replicated(state, serving)
    if not refs:
        context.add_skipped(RULE.name, "no running workload has several replicas")
        return
    domains = sorted(set(_domains_holding_all(state, refs)), key=lambda domain: (len(domain.nodes), domain.title))
    if (only := failures.only_worker(state)) and failures.node_domain(only) in domains:
        context.add_skipped(RULE.name, failures.ONLY_WORKER)
        domains.remove(failures.node_domain(only))
        if not domains:
            return
    found: dict[Ref, list[FailureOutcome]] = {}
    for outcome in context.run_trials("Failing nodes and zones", failures.try_failure, context.in_shard(domains)):
        for ref in outcome.outages:
            found.setdefault(ref, []).append(outcome)
    context.add_checked(RULE.name, f"{counted(len(refs), 'workload')} of several replicas")
    for ref in filter(found.__contains__, refs):
        first, where = found[ref][0], likewise([outcome.domain.title for outcome in found[ref]])
        message = f"if {where} fails, no replica is ready {first.outages[ref]}"
        yield Violation(ref, message, first.steps, first.choices, first.domain.nodes, ready=0)


def _recurs(state: SteadyState, violation: Violation) -> bool:
    return any(_domains_holding_all(state, _replicated(state, [violation.workload])))


def _fix_candidates(state: SteadyState, violation: Violation) -> list["FixCandidate"]:
    """Suggest a soft spread constraint over zones or, with one zone, over nodes."""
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
    _fix_candidates,
)
