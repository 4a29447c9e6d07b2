"""One run in which some nodes fail for good, and what it does to each workload."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from podplan.analysis.check import workload_status
from podplan.analysis.check.context import CheckContext, Violation
from podplan.analysis.check.pods import owner_key, pods_in
from podplan.analysis.check.search.resumable import run_to_rest
from podplan.analysis.check.steady_state import SteadyState, take, tied_to_node, wait_out
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.names import label_value
from podplan.model.nodes import BETA_ZONE, ZONE
from podplan.model.pods import Pod
from podplan.model.words import some, span
from podplan.model.workloads import Scalable
from podplan.steps.parsing.shell import kubectl


class FailureDomain(NamedTuple):
    """A node or a zone."""

    title: str
    nodes: tuple[str, ...]
    step: str


class Loss(NamedTuple):
    domain: FailureDomain
    steps: list[str]
    choices: list[str]
    short: dict[Ref, str]
    """What each workload that ends short is left with, and why."""
    dark: dict[Ref, str]
    """For how long each workload of several replicas has none ready."""


def node_domain(name: str) -> FailureDomain:
    return FailureDomain(f"node {name}", (name,), shlex.join(["fail", "node", name]))


def zone_domains(state: SteadyState) -> list[FailureDomain]:
    """Empty if the cluster has only one zone."""
    nodes = state.plane.scheduler.nodes
    domains = []
    for zone in sorted({node.zone for node in nodes} - {""}):
        names = tuple(node.key for node in nodes if node.zone == zone)
        keys = (key for key in (ZONE, BETA_ZONE) if names == tuple(n.key for n in nodes if n.labels.get(key) == zone))
        which = next((("-l", f"{key}={zone}") for key in keys if not label_value(zone)), names)
        domains.append(FailureDomain(f"zone {zone}", names, shlex.join(["fail", "node", *which])))
    return domains if domains[1:] else []


def _serving(pod: object) -> bool:
    return isinstance(pod, Pod) and pod.active and pod.status.ready


class _Ledger:
    """Each workload's ready pods over time, from the change log alone."""

    def __init__(self, state: SteadyState, plane: ControlPlane) -> None:
        self.before: dict[Ref, int] = {}
        self.ready: Counter[Ref] = Counter()
        self.dark_since: dict[Ref, datetime] = {}
        self.dark_until: dict[Ref, datetime] = {}
        owners: dict[str, Ref] = {}
        for change in plane.log:
            step, pod = _serving(change.new) - _serving(change.old), change.new or change.old
            if step and isinstance(pod, Pod) and not tied_to_node(pod):
                ref = owners.get(owner_key(pod)) or owners.setdefault(owner_key(pod), workload_of(plane.store, pod))
                if ref not in self.before:
                    self.before[ref] = self.ready[ref] = sum(map(_serving, state.workloads.get(ref, ())))
                self.ready[ref] += step
                if not self.ready[ref]:
                    self.dark_since.setdefault(ref, change.time)
                elif ref in self.dark_since:
                    self.dark_until.setdefault(ref, change.time)


def _force_deletions(plane: ControlPlane, domain: FailureDomain) -> Iterator[str]:
    dead: dict[str, list[str]] = {}
    for pod in (pod for node in domain.nodes for pod in plane.store.pods_on(node)):
        if not tied_to_node(pod) and not pod.finished:
            dead.setdefault(pod.namespace, []).append(pod.name)
    for namespace, names in dead.items():
        yield kubectl("delete", "pod", "-n", namespace, "--force", "--grace-period=0", "--wait=false", *sorted(names))


def _shortfalls(plane: ControlPlane, ledger: _Ledger) -> Iterator[tuple[Ref, str]]:
    short = [ref for ref, before in ledger.before.items() if ledger.ready[ref] < before]
    stranded = workload_status.stranded(plane, {owner_key(p): p for p in pods_in(plane.log)}.values()) if short else {}
    for ref in short:
        workload, ready = plane.store.find(*ref), ledger.ready[ref]
        if ref.kind == Pod.KIND:
            yield ref, "it is lost, since no controller replaces it"
        elif isinstance(workload, Scalable) and ready < workload.spec.replicas:
            why = stranded[ref][1] if ref in stranded else "its new pods do not become ready"
            yield ref, f"{ready} of {workload.spec.replicas} replicas are ready; {why}"
        elif ref in stranded:
            yield ref, stranded[ref][1]


def _outages(
    plane: ControlPlane, ledger: _Ledger, failed_at: datetime, forced_at: datetime
) -> Iterator[tuple[Ref, str]]:
    for ref, since in ledger.dark_since.items():
        workload, until = plane.store.find(*ref), ledger.dark_until.get(ref)
        if isinstance(workload, Scalable) and workload.spec.replicas > 1:
            unnoticed = span((since - failed_at).total_seconds())
            if until is None:
                yield ref, "ever again"
            elif until > forced_at:
                yield ref, "until its dead pods are force-deleted"
            else:
                yield ref, f"for {span((until - since).total_seconds())}, after {unnoticed} in which nothing shows"


def try_failure(state: SteadyState, domain: FailureDomain) -> Loss:
    plane = state.plane.fork()
    take(plane, domain.step)
    failed_at = plane.now
    steps = [domain.step, *wait_out(plane)]
    forced_at = plane.now
    for step in list(_force_deletions(plane, domain)):
        take(plane, step)
        steps.append(step)
    run_to_rest(plane)
    ledger = _Ledger(state, plane)
    short, dark = dict(_shortfalls(plane, ledger)), dict(_outages(plane, ledger, failed_at, forced_at))
    return Loss(domain, steps, plane.chooser.made if short or dark else [], short, dark)


def violations_of(
    losses: Iterable[Loss], of: Callable[[Loss], Mapping[Ref, str]], wording: str, alike: Mapping[str, Sequence[str]]
) -> Iterator[Violation]:
    """One for each workload: the first loss that hurts it, and the others by name."""
    hurt: dict[Ref, list[Loss]] = {}
    for loss in losses:
        for ref in of(loss):
            hurt.setdefault(ref, []).append(loss)
    for ref, (first, *rest) in hurt.items():
        titles = []
        for domain in (loss.domain for loss in (first, *rest)):
            like = alike.get(domain.nodes[0], ()) if domain == node_domain(domain.nodes[0]) else ()
            titles += [node_domain(name).title for name in like] or [domain.title]
        also = f" (likewise {some(titles[1:])})" * bool(titles[1:])
        message = wording.format(site=first.domain.title + also, outcome=of(first)[ref])
        yield Violation(ref, message, first.steps, first.choices, first.domain.nodes)


def sweep(context: CheckContext, label: str, domains: Iterable[FailureDomain]) -> list[Loss]:
    return context.sweep(label, try_failure, context.share(domains))


def nodes_to_retry(state: SteadyState, violation: Violation) -> list[str]:
    """Where the same harm would show in another scene: on the same nodes, or on those that hold the workload there."""
    rows = state.plane.scheduler.nodes.rows
    return [node for node in dict.fromkeys([*violation.nodes, *state.nodes_of([violation.workload])]) if node in rows]
