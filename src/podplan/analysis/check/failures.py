"""One run in which a node or a zone fails for good, and what it does to each workload."""

import shlex
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from podplan.analysis.check.pods import owner_key
from podplan.analysis.check.search.resumable import run_to_rest
from podplan.analysis.check.steady_state import SteadyState, rest_and_wait, run_step, tied_to_node
from podplan.analysis.check.workload_status import missing_pods
from podplan.analysis.place import replicas_of
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.names import label_value
from podplan.model.nodes import BETA_ZONE, CONTROL_PLANE, ZONE, Node
from podplan.model.pods import Pod
from podplan.model.words import span
from podplan.scheduler.engine import Messages
from podplan.simulator import clock
from podplan.steps.parsing.shell import kubectl

ONLY_WORKER = "the cluster has no second worker node"


class FailureDomain(NamedTuple):
    """A node or a zone, with the `what-if` step that fails it."""

    title: str
    nodes: tuple[str, ...]
    step: str


class FailureOutcome(NamedTuple):
    """What one domain's failure did, with the steps and choices that replay it."""

    domain: FailureDomain
    steps: list[str]
    choices: list[str]
    short: dict[Ref, str]
    """The workloads that end short of replicas, each with how many are left and why."""
    outages: dict[Ref, str]
    """The workloads of several replicas that had none ready, each with for how long."""
    ready: dict[Ref, int]
    """How many replicas are ready at the end, for each workload that is short."""


def node_domain(name: str) -> FailureDomain:
    return FailureDomain(f"node {name}", (name,), shlex.join(["fail", "node", name]))


def only_worker(state: SteadyState) -> str | None:
    """Return the one node outside the control plane, if there is just one. No manifest could survive its failure."""
    nodes = state.plane.store.all(Node)
    workers = (node.name for node in nodes if all(taint.key != CONTROL_PLANE for taint in node.spec.taints))
    first_two = list(islice(workers, 2))
    return first_two[0] if len(first_two) == 1 else None


def zone_domains(state: SteadyState) -> list[FailureDomain]:
    """Return the cluster's zones, or none if it has only one."""
    nodes, domains = state.plane.scheduler.nodes, []
    for zone in sorted({node.zone for node in nodes} - {""}):
        arguments = names = tuple(node.key for node in nodes if node.zone == zone)
        for key in (BETA_ZONE, ZONE):
            if not label_value(zone) and names == tuple(node.key for node in nodes if node.labels.get(key) == zone):
                arguments = "-l", f"{key}={zone}"
        domains.append(FailureDomain(f"zone {zone}", names, shlex.join(["fail", "node", *arguments])))
    return domains if len(domains) > 1 else []


def _is_ready(pod: object) -> bool:
    return isinstance(pod, Pod) and pod.status.ready and pod.active


class _ReadyReplicas:
    """The ready replicas of each workload that a run changed, worked out from the run's log."""

    def __init__(self, start: SteadyState, end: ControlPlane) -> None:
        self._end = end
        self._at_start: dict[Ref, int] = {}
        self._ready: Counter[Ref] = Counter()
        self._outage_began: dict[Ref, datetime] = {}
        self._outage_ended: dict[Ref, datetime] = {}
        self._written: dict[str, Pod] = {}
        """By `owner_key`, the last of the owner's pods to be written."""
        owners: dict[str, Ref] = {}
        for event in end.log:
            pod = event.new or event.old
            if not isinstance(pod, Pod):
                continue
            owner = owner_key(pod)
            self._written[owner] = pod
            change = _is_ready(event.new) - _is_ready(event.old)
            if change and not tied_to_node(pod):
                ref = owners.get(owner) or owners.setdefault(owner, workload_of(end.store, pod))
                if ref not in self._at_start:
                    self._at_start[ref] = self._ready[ref] = sum(map(_is_ready, start.workloads.get(ref, ())))
                self._ready[ref] += change
                if not self._ready[ref]:
                    self._outage_began.setdefault(ref, event.time)
                elif ref in self._outage_began:
                    self._outage_ended.setdefault(ref, event.time)

    def count(self, ref: Ref) -> int:
        return self._ready[ref]

    def shortfalls(self) -> Iterator[tuple[Ref, str]]:
        """Yield each workload that ends with fewer ready replicas, with the scheduler's latest message."""
        short = [ref for ref, count in self._at_start.items() if self._ready[ref] < count]
        if not short:
            return
        self._end.scheduler.messages = Messages.CURRENT
        clock.settle(self._end)
        missing = missing_pods(self._end, self._written.values())
        for ref in short:
            replicas, ready = replicas_of(self._end, ref), self._ready[ref]
            if ref.kind == Pod.KIND:
                yield ref, "it is lost, since no controller replaces it"
            elif ready < replicas:
                why = missing[ref].message if ref in missing else "its new pods do not become ready"
                yield ref, f"{ready} of {replicas} replicas are ready; {why}"
            elif ref in missing:
                yield ref, missing[ref].message

    def outages(self, failed_at: datetime, forced_at: datetime) -> Iterator[tuple[Ref, str]]:
        """Yield each workload of several replicas that had none ready, with for how long."""
        for ref, began in self._outage_began.items():
            ended = self._outage_ended.get(ref)
            if replicas_of(self._end, ref) <= 1:
                continue
            if ended is None:
                yield ref, "ever again"
            elif ended > forced_at:
                yield ref, "until its dead pods are force-deleted"
            else:
                unnoticed = span((began - failed_at).total_seconds())
                yield ref, f"for {span((ended - began).total_seconds())}, after {unnoticed} in which nothing shows"


def _force_deletions(plane: ControlPlane, domain: FailureDomain) -> list[str]:
    """Return the commands that remove the pods which are left on the failed nodes."""
    names: dict[str, list[str]] = {}
    for pod in (pod for node in domain.nodes for pod in plane.store.pods_on(node)):
        if not tied_to_node(pod) and not pod.finished:
            names.setdefault(pod.namespace, []).append(pod.name)
    flags = "--force", "--grace-period=0", "--wait=false"
    return [kubectl("delete", "pod", "-n", namespace, *flags, *sorted(pods)) for namespace, pods in names.items()]


def try_failure(state: SteadyState, domain: FailureDomain) -> FailureOutcome:
    """Fail a domain on a fork, wait for the evictions, force-delete the pods that are left, and run to rest."""
    plane = state.plane.fork()
    plane.scheduler.messages = Messages.NONE  # they are read only at the end, and only if a workload is short
    run_step(plane, domain.step)
    failed_at = plane.now
    steps = [domain.step, *rest_and_wait(plane, failed_at)]
    forced_at = plane.now
    for step in _force_deletions(plane, domain):
        run_step(plane, step)
        steps.append(step)
    run_to_rest(plane)
    replicas = _ReadyReplicas(state, plane)
    short, outages = dict(replicas.shortfalls()), dict(replicas.outages(failed_at, forced_at))
    if not short and not outages:
        return FailureOutcome(domain, steps, [], short, outages, {})
    state.keep_run(steps, plane)
    return FailureOutcome(
        domain, steps, plane.chooser.made, short, outages, {ref: replicas.count(ref) for ref in short}
    )
