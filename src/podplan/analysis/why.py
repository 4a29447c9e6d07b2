"""Explains why a pod is Pending, or why it goes where it does."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis import targets
from podplan.analysis.change import ApplyResult
from podplan.analysis.faults import faults_since, message_of
from podplan.analysis.fixes.budget import cause_for, fixes_within_budget
from podplan.analysis.fixes.results import Advice, Attempt, Fix, FixKind
from podplan.analysis.fixes.target import outdated_pods, target_of, waiting_pod
from podplan.analysis.other_causes import beyond_the_dump, waits_on_its_node, why_no_pods
from podplan.analysis.place import Refused, active_pods, refusals_in
from podplan.analysis.pools import PoolVerdict, pool_verdicts, with_pools
from podplan.analysis.rejections import NodeSet, Reason, node_sets, reasons_by_row, rejections_of
from podplan.analysis.summary import OWN_SCHEDULER, ClusterSummary, WarningSummary, summarize_cluster, warnings_of
from podplan.autoscaling.controller import verdict
from podplan.cluster.observed import autoscaler_events
from podplan.cluster.owners import pods_under, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref, ref_of
from podplan.controllers.gangs.attempt import GangAttempt, try_gang_of
from podplan.controllers.scheduling import GATED
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.words import some
from podplan.scheduler.preemption import Candidate
from podplan.scheduler.scorers import FeasibleNodes

_UNTRIED = "No fixes were tried, to keep the answer quick: name this pod to have them tried."
_PROVISIONING_MINUTES = 15


class NodeVerdict(Struct, frozen=True, gc=False):
    """What the scheduler's filters and scores say of one node."""

    name: str
    feasible: bool
    scores: dict[str, int]
    """Each plugin's weight times its score."""
    reasons: Sequence[Reason]
    """Every filter that the node fails. kube-scheduler stops at the first."""


class Eviction(Struct, frozen=True):
    """A node, and the pods that would be preempted on it."""

    node: str
    victims: list[str]


class ExplainedPreemption(Eviction, frozen=True):
    """The preemption that the scheduler would choose."""

    budgets_broken: int
    ties: list[Eviction]
    """All the choices that are as good, this one among them."""


class GangFit(Struct, frozen=True):
    """How far a gang that cannot start gets."""

    name: str
    minimum: int
    fit: int
    """The number of its pods that have a node or would find one, if the rest did."""
    next: str | None
    """The first pod that finds none. The explanation's nodes are then judged for that pod, with the others in place."""


class Explanation(Struct, frozen=True, kw_only=True):
    """Why one pod is Pending or has its node and, if it fits nowhere, the cause and the fixes."""

    namespace: str
    name: str
    workload: str
    node: str | None
    message: str | None
    """kube-scheduler's message, if the pod fits nowhere or is gated."""
    recorded_message: str | None
    """What the dump's own scheduler said, where that differs."""
    notes: list[str]
    """Other things to know about the pod, in sentences."""
    best: list[str]
    """The nodes that tie for first place. Empty if the cluster blames what the dump lacks."""
    preemption: ExplainedPreemption | None
    """What the pod would preempt, if it fits nowhere as things are."""
    refusing: list[NodeSet]
    """The nodes that refuse the pod, grouped by cause."""
    nodes: list[NodeVerdict]
    """Each node's scores, or its reasons for rejecting the pod."""
    autoscaler: str | None = None
    """The latest Event about the pod from the dump's autoscaler or, with none, what that would say."""
    pools: list[PoolVerdict] = []
    """For a pod that fits nowhere, whether a new node of each pool would take it."""
    cause: str | None = None
    """The root cause, in a sentence."""
    superseded: bool = False
    """True for a Pending pod of an earlier revision, if one of the current revision waits too. It gets no fixes."""
    fixes: list[Fix] = []
    """Changes that worked on a fork, least invasive first."""
    tried: list[Attempt] = []
    """Changes that were tried and did not work."""
    gang: GangFit | None = None
    """Set if the pod waits because its gang cannot start."""


class Case(Struct, frozen=True):
    """Equal pods of one workload, with the one explanation that holds for them all."""

    pods: list[str]
    workload_pods: int
    explanation: Explanation
    workload_waiting: int = 0
    """The number of the workload's waiting pods, including those of other cases."""


class Why(Struct, frozen=True):
    """The result of `podplan why`."""

    cluster: ClusterSummary
    cases: list[Case]
    refused: list[Refused]
    warnings: list[WarningSummary]
    ok: bool
    no_pods: str | None = None
    """If the named workload has no pods, a sentence that says why."""

    def each_pod(self) -> list[Explanation]:
        """Return a separate explanation for every pod of every case."""
        return [replace(case.explanation, name=name) for case in self.cases for name in case.pods]


def _preemption(plane: ControlPlane, pod: Pod, candidates: list[Candidate]) -> ExplainedPreemption:
    ties = [Eviction(candidate.node, [victim.key for victim in candidate.victims]) for candidate in candidates]
    chosen = plane.chooser.fork().choose("preemption", pod.key, len(ties), lambda index: ties[index].node)
    return ExplainedPreemption(ties[chosen].node, ties[chosen].victims, candidates[chosen].violations, ties)


def _has_profile(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if the plane has a profile for the pod's scheduler. If not, no trial can place it."""
    return pod.spec.scheduler_name in plane.scheduler.profiles


def _notes(plane: ControlPlane, pod: Pod) -> Iterator[str]:
    """Yield what the user should know about a pod besides the scheduler's verdict."""
    if gates := ", ".join(gate.name for gate in pod.spec.scheduling_gates):
        yield f"It is not tried until its scheduling gates are removed: {gates}."
    if not _has_profile(plane, pod):
        whose = f"the scheduler {pod.spec.scheduler_name}"
        if pod.spec.scheduler_name == OWN_SCHEDULER:
            whose = "`podplan scheduler`, which must be running to bind it"
        yield f"It is for {whose}; this is what the default one would do."
    if pod.status.nominated_node:
        yield f"It is nominated for {pod.status.nominated_node}, and goes there if it fits."
    if pod.node and pod.status.phase == "Pending" and not waits_on_its_node(pod):
        yield "It has its node, so it is not waiting for the scheduler: see its events and its containers' status."
    if pod.status.phase == "Failed":
        yield f"It has failed: {pod.status.failure_message or pod.status.failure_reason}"
    if pod.static:
        yield "It is a static pod: its kubelet starts it, and no scheduler is asked."


def _unbound(plane: ControlPlane, pod: Pod) -> tuple[ControlPlane, Pod]:
    """Return a fork on which the pod has just been taken off its node, and the pod as it is there."""
    fork = plane.fork()
    for claim in fork.scheduler.unreserve(pod):
        fork.write(claim)
    return fork, fork.write(replace(pod, node="", status=replace(pod.status, phase="Pending", ready=False, resized=())))


def explain(plane: ControlPlane, pod: Pod, *, every_node: bool = True) -> Explanation:
    """Explain one pod. One that has a node is judged as if it arrived now, with all other pods in place.

    Without `every_node`, `nodes` has only the feasible ones, which saves wording a reason for each of the rest.
    """
    tried = try_gang_of(plane, pod)
    if tried and tried.obstacle:
        return _explain_gang(plane, pod, tried, every_node=every_node)
    found = _explain_alone(plane, pod, every_node=every_node)
    if tried:
        note = f"It starts only with its gang {tried.gang.key}, for which there is room as ties or preemption may fall."
        return replace(found, notes=[*found.notes, note])
    return found


def _explain_gang(plane: ControlPlane, pod: Pod, tried: GangAttempt, *, every_node: bool) -> Explanation:
    """Explain a pod by what stops its gang: the next member, if it gets as far as that."""
    found, stuck = _explain_alone(plane, pod, every_node=every_node), tried.stuck
    gang = GangFit(str(tried.gang.key), tried.gang.minimum, tried.fitting, stuck.name if stuck else None)
    found = replace(found, gang=gang, message=tried.message, best=[], preemption=None, cause=None)
    if stuck is None:
        return found
    behind = _explain_alone(tried.plane, stuck, every_node=every_node)
    notes = found.notes
    if nodes := list(dict.fromkeys(assignment.node for assignment in tried.assignments)):
        notes = [
            *notes,
            f"The next is {stuck.name}. Nodes are judged with those that fit in place, on {some(nodes, 3)}.",
        ]
    return replace(found, notes=notes, refusing=behind.refusing, nodes=behind.nodes, pools=behind.pools)


def _explain_alone(plane: ControlPlane, pod: Pod, *, every_node: bool) -> Explanation:
    judged_in, waiting = _unbound(plane, pod) if pod.node else (plane, pod)
    scheduler = judged_in.scheduler
    prepared, nodes = scheduler.prepare(waiting), scheduler.nodes
    feasible = FeasibleNodes(prepared.feasible(scheduler.nominated_pods(waiting)))
    scores: dict[int, dict[str, int]] = {row: {} for row in feasible.rows.tolist()}
    if scores:
        by_plugin = prepared.scores(feasible)
        for plugin in filter(by_plugin.__contains__, prepared.profile.score_weights):
            for of_node, score in zip(scores.values(), by_plugin[plugin].tolist(), strict=True):
                of_node[plugin.name] = score
    rejections = rejections_of(scheduler, waiting)
    reasons = reasons_by_row(rejections) if every_node else {}
    failure = None if scores else scheduler.failure(waiting)
    message = failure.message if failure and not pod.node else None
    if pod.spec.scheduling_gates:
        message = GATED
    event = None if pod.node else autoscaler_events.latest(plane).get(pod.key)
    as_loaded = plane.loaded.get(Pod, pod.namespace, pod.name)
    recorded = message_of(as_loaded) if as_loaded and not as_loaded.node and not pod.node else None
    unseen = beyond_the_dump(plane, pod, recorded) if scores and recorded else None
    return Explanation(
        namespace=pod.namespace,
        name=pod.name,
        workload=str(workload_of(plane.store, pod)),
        node=pod.node or None,
        message=message,
        recorded_message=recorded if recorded != message else None,
        notes=list(_notes(plane, pod)),
        best=[] if unseen else [nodes[row].key for row in scheduler.best_nodes(waiting).tolist()],
        cause=waits_on_its_node(pod) if pod.node and pod.active else unseen,
        preemption=_preemption(plane, pod, failure.candidates) if failure and failure.candidates else None,
        autoscaler=str(event) if event else verdict(plane, pod),
        pools=pool_verdicts(judged_in, waiting) if failure and not failure.candidates else [],
        refusing=node_sets(rejections, nodes),
        nodes=[
            NodeVerdict(nodes[row].key, row in scores, scores.get(row, {}), reasons.get(row, ()))
            for row in (range(len(nodes)) if every_node else scores)
        ],
    )


def _equal_pods(plane: ControlPlane, pods: list[Pod]) -> list[list[Pod]]:
    """Group the pods that would get the same explanation. A nominated pod is a group of its own."""
    groups: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        workload = workload_of(plane.store, pod)
        alone = pod.key if pod.status.nominated_node else None
        groups.setdefault((plane.scheduler.shape(pod), workload, alone, message_of(pod)), []).append(pod)
    return list(groups.values())


def _asked_about(plane: ControlPlane, target: Object | None) -> list[Pod]:
    """Return the waiting pods or, if a workload has none, one pod that stands for the rest."""
    pods = pods_under(plane.store, target) if target else plane.store.all(Pod)
    waiting = [pod for pod in pods if pod.active and (not pod.node or pod.status.mount_error)]
    if waiting or target is None:
        return waiting
    return sorted(pods, key=lambda pod: (not pod.active, pod.status.phase == "Running", pod.status.ready))[:1]


def _refused_pod(plane: ControlPlane, change: ApplyResult, name: str) -> Ref | None:
    """Return the manifests' pod of this name, if admission refused it."""
    absent = (ref for ref in change.applied if not plane.store.find(*ref))
    return next((r for r in absent if targets.is_named(str(r), name.removeprefix(f"{r.namespace}/"))), None)


def _overdue_note(plane: ControlPlane, pod: Pod, found: Explanation) -> list[str]:
    """Return a note if the autoscaler should have added a node for the pod long ago."""
    minutes = int((plane.now - (pod.status.scheduled_at or plane.now)).total_seconds() // 60)
    if minutes <= _PROVISIONING_MINUTES or not any(p.grows and p.takes and not p.hindrance for p in found.pools):
        return []
    return [f"It has waited {minutes:,} minutes, which is too long for a new node: see the autoscaler's log."]


def _is_unschedulable(plane: ControlPlane, pod: Pod, found: Explanation) -> bool:
    """Return True if no node takes a waiting pod, and its scheduler is one that podplan can speak for."""
    is_modelled = _has_profile(plane, pod) or pod.spec.scheduler_name == OWN_SCHEDULER
    return is_modelled and found.message is not None and not pod.spec.scheduling_gates


def _successor(plane: ControlPlane, pod: Pod) -> Pod | None:
    """If the pod is of an earlier revision of its workload, return a waiting pod of the current one."""
    workload = plane.store.find(*target_of(plane, pod))
    if workload is None:
        return None
    outdated = {each.key for each in outdated_pods(plane, workload)}
    newest = waiting_pod(plane, workload) if pod.key in outdated else None
    return newest if newest and newest.key not in outdated else None


def _with_advice(plane: ControlPlane, pod: Pod, found: Explanation, advice: Advice | None) -> Explanation:
    """Add the cause and the fixes of an unschedulable pod. `advice` is None if no trials were left for it."""
    if successor := _successor(plane, pod):  # the advice is about the current template, which this pod does not have
        cause = f"it is of an earlier revision, which the rollout is replacing; the current one has {successor.name}"
        return replace(found, cause=cause, superseded=True)
    notes = [*found.notes, *_overdue_note(plane, pod, found)]
    if advice is None:
        advice, notes = Advice(), [*notes, _UNTRIED]
    falls_short = any(attempt.kind is FixKind.WAIT for attempt in advice.tried)
    cause = with_pools(advice.cause or cause_for(plane, pod), found.pools, falls_short=falls_short)
    return replace(found, cause=cause, notes=notes, fixes=advice.fixes, tried=advice.tried)


def _case_of(plane: ControlPlane, group: list[Pod], found: Explanation, waiting: Counter[Ref]) -> Case:
    ref = workload_of(plane.store, group[0])
    members = active_pods(plane, plane.store.find(*ref)) or group  # the dump may lack the owner
    return Case([pod.name for pod in group], len(members), found, max(sum(not p.node for p in members), waiting[ref]))


def why(
    plane: ControlPlane,
    change: ApplyResult,
    name: str | None,
    namespace: str | None,
    *,
    every_node: bool,
    fixes: bool = True,
    started: bool = True,
) -> Why:
    """Explain the named pod or workload or, with no name, every waiting pod. The plane is not changed.

    `started` says whether the plane's controllers have run. Workloads with a new fault come first.
    """
    refused_pod = _refused_pod(plane, change, name) if name else None
    target = targets.find(plane, name, namespace) if name and not refused_pod else None
    pods = [] if refused_pod else _asked_about(plane, target)
    faults = faults_since(change.before, plane)
    top = workload_of(plane.store, target) if target else refused_pod
    if isinstance(target, Pod) and target.state == "Running":
        faults = []
    elif top:
        faults = [fault for fault in faults if (fault.namespace, fault.workload) == (top.namespace, str(top))]
    elif namespace:
        pods = [pod for pod in pods if pod.namespace == namespace]
        faults = [fault for fault in faults if fault.namespace == namespace]
    new = {(fault.namespace, fault.workload) for fault in faults if fault.status == "new"}

    explained = [(group, explain(plane, group[0], every_node=every_node)) for group in _equal_pods(plane, pods)]
    explained.sort(key=lambda pair: (pair[1].namespace, pair[1].workload) not in new)
    stuck = {group[0].key: group[0] for group, found in explained if _is_unschedulable(plane, group[0], found)}
    to_fix = [pod for pod in stuck.values() if fixes and _has_profile(plane, pod)]
    advice = fixes_within_budget(plane, to_fix, started=started, named=bool(name))
    cases, waiting = [], Counter(workload_of(plane.store, pod) for pod in pods if not pod.node)
    for group, found in explained:
        if pod := stuck.get(group[0].key):
            found = _with_advice(plane, pod, found, advice.get(pod.key, Advice()))
        cases.append(_case_of(plane, group, found, waiting))

    refused = refusals_in(faults)
    shown = {(found.namespace, found.workload) for _, found in explained}
    ok = new.isdisjoint(shown | {(refusal.namespace, refusal.workload) for refusal in refused})
    no_pods = None
    if target and not pods and not refused:
        no_pods = f"{ref_of(target)} has no pods: {why_no_pods(plane, target, started=started)}."
    return Why(summarize_cluster(plane), cases, refused, warnings_of(plane), ok, no_pods)
