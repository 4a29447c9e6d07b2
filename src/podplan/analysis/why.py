"""Why a pod waits, or why it goes where it does."""

from collections import Counter
from collections.abc import Hashable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from podplan.analysis import targets
from podplan.analysis.change import ApplyResult
from podplan.analysis.faults import faults_since, message_of
from podplan.analysis.fixes import Advice, Attempt, Fix, FixKind
from podplan.analysis.fixes.budget import cause_for, fixes_within_budget
from podplan.analysis.place import Refused, active_pods, refusals_in
from podplan.analysis.pools import PoolVerdict, autoscaler_word, pool_verdicts, with_pools
from podplan.analysis.rejections import NodeSet, Reason, node_sets, reasons_by_row, rejections_of
from podplan.analysis.summary import OWN_SCHEDULER, ClusterSummary, WarningSummary, summarize_cluster, warnings_of
from podplan.cluster.owners import pods_under, workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.scheduling import GATED, unseen_obstacle
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.scheduler.preemption import Candidate
from podplan.scheduler.scorers import FeasibleNodes

_UNTRIED = "No fixes were tried, to keep the answer quick: name this pod to have them tried."
_UNSEEN_VOLUME = "the cluster blames a volume that the dump lacks: add what `kubectl get pvc,pv,sc -A -o json` prints"
_PROVISIONING_MINUTES = 15


class NodeVerdict(Struct, frozen=True, gc=False):
    name: str
    feasible: bool
    scores: dict[str, int]
    """Each plugin's weight times its score."""
    reasons: Sequence[Reason]
    """Every rule that the node fails, where kube-scheduler stops at the first."""


class Eviction(Struct, frozen=True):
    node: str
    victims: list[str]


class ExplainedPreemption(Eviction, frozen=True):
    budgets_broken: int
    ties: list[Eviction]
    """All the choices that are as good, this one among them."""


class Explanation(Struct, frozen=True, kw_only=True):
    namespace: str
    name: str
    workload: str
    node: str | None
    message: str | None
    """kube-scheduler's, if the pod fits nowhere or is gated."""
    recorded_message: str | None
    """What the dump's own scheduler said, where that differs."""
    notes: list[str]
    best: list[str]
    """The nodes that tie for first place. Empty if the cluster blames what the dump lacks."""
    preemption: ExplainedPreemption | None
    refusing: list[NodeSet]
    """The nodes that refuse the pod, grouped by cause."""
    nodes: list[NodeVerdict]
    autoscaler: str | None = None
    """The latest Event about the pod from the dump's autoscaler."""
    pools: list[PoolVerdict] = []
    """For a pod that fits nowhere, whether a new node of each pool would take it."""
    cause: str | None = None
    """The root cause, in a sentence."""
    fixes: list[Fix] = []
    """Changes that worked on a fork, least invasive first."""
    tried: list[Attempt] = []
    """Changes that did not."""


class Case(Struct, frozen=True):
    """Pods that are alike, explained once."""

    pods: list[str]
    workload_pods: int
    explanation: Explanation
    workload_waiting: int = 0
    """With those that are unlike these, as a DaemonSet's pods all are."""


class Why(Struct, frozen=True):
    cluster: ClusterSummary
    cases: list[Case]
    refused: list[Refused]
    warnings: list[WarningSummary]
    ok: bool

    def each_pod(self) -> list[Explanation]:
        return [replace(case.explanation, name=name) for case in self.cases for name in case.pods]


def _eviction(candidate: Candidate) -> Eviction:
    return Eviction(candidate.node, [victim.key for victim in candidate.victims])


def _preemption(plane: ControlPlane, pod: Pod, candidates: list[Candidate]) -> ExplainedPreemption:
    chosen = candidates[
        plane.chooser.fork().choose("preemption", pod.key, len(candidates), lambda n: candidates[n].node)
    ]
    return ExplainedPreemption(
        chosen.node, _eviction(chosen).victims, chosen.violations, [_eviction(tie) for tie in candidates]
    )


def _modelled(plane: ControlPlane, pod: Pod) -> bool:
    """Whether the pod's scheduler runs in the plane. If not, no trial can place it."""
    return pod.spec.scheduler_name in plane.scheduler.profiles


def _other_scheduler(name: str) -> str:
    if name == OWN_SCHEDULER:
        return "It is for `podplan scheduler`, which must be running to bind it; this is what the default one would do."
    return f"It is for the scheduler {name}; this is what the default one would do."


def _notes(plane: ControlPlane, pod: Pod) -> list[str]:
    gates = ", ".join(gate.name for gate in pod.spec.scheduling_gates)
    said = {
        f"It is not tried until its scheduling gates are removed: {gates}.": gates,
        _other_scheduler(pod.spec.scheduler_name): not _modelled(plane, pod),
        f"It is nominated for {pod.status.nominated_node}, and goes there if it fits.": pod.status.nominated_node,
        "It has its node, so it is not waiting for the scheduler: see its events and its containers' status.": (
            pod.node and pod.status.phase == "Pending"
        ),
        f"It has failed: {pod.status.failure_message or pod.status.failure_reason}": pod.status.phase == "Failed",
        "It is a static pod: its kubelet starts it, and no scheduler is asked.": pod.static,
    }
    return [sentence for sentence, holds in said.items() if holds]


def _unbound(plane: ControlPlane, pod: Pod) -> tuple[ControlPlane, Pod]:
    """A fork in which a pod has just been taken off its node."""
    fork = plane.fork()
    return fork, fork.write(replace(pod, node="", status=replace(pod.status, phase="Pending", ready=False, resized=())))


def explain(plane: ControlPlane, pod: Pod, *, every_node: bool = True) -> Explanation:
    """Judges one pod by itself. One that has a node is judged as if it arrived now, with all others in place.

    Without `every_node`, `nodes` has only the feasible ones, which saves a sentence for each of the rest.
    """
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
    failure = None if scores else scheduler.failure(waiting, plane.now)
    message = GATED if pod.spec.scheduling_gates else failure.message if failure and not pod.node else None
    as_loaded = plane.loaded.get(Pod, pod.namespace, pod.name)
    recorded = message_of(as_loaded) if as_loaded and not as_loaded.node and not pod.node else None
    held_back = bool(scores and recorded and unseen_obstacle(plane, pod))
    return Explanation(
        namespace=pod.namespace,
        name=pod.name,
        workload=str(workload_of(plane.store, pod)),
        node=pod.node or None,
        message=message,
        recorded_message=recorded if recorded != message else None,
        notes=_notes(plane, pod),
        best=[] if held_back else [nodes[row].key for row in scheduler.best_nodes(waiting).tolist()],
        cause=_UNSEEN_VOLUME if held_back else None,
        preemption=_preemption(plane, pod, failure.candidates) if failure and failure.candidates else None,
        autoscaler=None if pod.node else autoscaler_word(plane, pod),
        pools=pool_verdicts(judged_in, waiting) if failure and not failure.candidates else [],
        refusing=node_sets(rejections, nodes),
        nodes=[
            NodeVerdict(nodes[row].key, row in scores, scores.get(row, {}), reasons.get(row, ()))
            for row in (range(len(nodes)) if every_node else scores)
        ],
    )


def _alike(plane: ControlPlane, pods: list[Pod]) -> list[list[Pod]]:
    groups: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        workload = workload_of(plane.store, pod)
        shape = plane.scheduler.shape(pod)
        nominated = pod.status.nominated_node and pod.key
        groups.setdefault((shape, workload, nominated, message_of(pod)), []).append(pod)
    return list(groups.values())


def _asked_about(plane: ControlPlane, target: Object | None) -> list[Pod]:
    """The pods that wait or, if a workload has none, one that stands for the rest."""
    pods = pods_under(plane.store, target) if target else plane.store.all(Pod)
    waiting = [pod for pod in pods if not pod.node and pod.active]
    if waiting or target is None:
        return waiting
    return sorted(pods, key=lambda pod: (not pod.active, pod.status.phase == "Running"))[:1]


def _refused_pod(plane: ControlPlane, change: ApplyResult, name: str) -> Ref | None:
    """The manifests' pod of this name, if admission kept it out of the store."""
    absent = (ref for ref in change.applied if not plane.store.find(*ref))
    return next((r for r in absent if targets.is_named(str(r), name.removeprefix(f"{r.namespace}/"))), None)


def _overdue(plane: ControlPlane, pod: Pod, found: Explanation) -> list[str]:
    minutes = int((plane.now - (pod.status.scheduled_at or plane.now)).total_seconds() // 60)
    if minutes <= _PROVISIONING_MINUTES or not any(p.grows and p.takes and not p.hindrance for p in found.pools):
        return []
    return [f"It has waited {minutes:,} minutes, which is too long for a new node: see the autoscaler's log."]


def _advised(plane: ControlPlane, cases: list[Case], *, fixes: bool, started: bool, named: bool) -> list[Case]:
    """Gives each pod that the scheduler refuses its cause and, as far as the trials reach, its fixes."""
    stuck: dict[int, Pod] = {}
    for number, found in enumerate(case.explanation for case in cases):
        pod = plane.store.get(Pod, found.namespace, found.name)
        known = pod and (_modelled(plane, pod) or pod.spec.scheduler_name == OWN_SCHEDULER)
        if pod and known and found.message not in (None, GATED):
            stuck[number] = pod
    to_try = {number: pod for number, pod in stuck.items() if fixes and _modelled(plane, pod)}
    advice = dict(
        zip(to_try, fixes_within_budget(plane, list(to_try.values()), started=started, named=named), strict=True)
    )
    cases = cases.copy()
    for number, pod in stuck.items():
        found, given = cases[number].explanation, advice.get(number, Advice())
        cause = (given and given.cause) or cause_for(plane, pod)
        falls_short = given is not None and any(attempt.kind is FixKind.WAIT for attempt in given.tried)
        cause = with_pools(cause, found.pools, falls_short=falls_short)
        found = replace(found, cause=cause, notes=[*found.notes, *_overdue(plane, pod, found)])
        if given is None:
            found = replace(found, notes=[*found.notes, _UNTRIED])
        else:
            found = replace(found, fixes=given.fixes, tried=given.tried)
        cases[number] = replace(cases[number], explanation=found)
    return cases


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
    """`started` says whether the plane's controllers have run. It is not changed either way."""
    refused_pod = _refused_pod(plane, change, name) if name else None
    target = targets.find(plane, name, namespace) if name and not refused_pod else None
    pods = [] if refused_pod else _asked_about(plane, target)
    faults = faults_since(change.before, plane)
    if top := workload_of(plane.store, target) if target else refused_pod:
        faults = [fault for fault in faults if (fault.namespace, fault.workload) == (top.namespace, str(top))]
        faults = [] if isinstance(target, Pod) and target.state == "Running" else faults
    elif namespace:
        pods = [pod for pod in pods if pod.namespace == namespace]
        faults = [fault for fault in faults if fault.namespace == namespace]
    new = {(fault.namespace, fault.workload) for fault in faults if fault.status == "new"}
    cases, asked = [], Counter(workload_of(plane.store, pod) for pod in pods if not pod.node)
    for group in _alike(plane, pods):
        ref = workload_of(plane.store, group[0])
        members = active_pods(plane, plane.store.find(*ref)) or group
        waiting = max(sum(not pod.node for pod in members), asked[ref])  # an owner may be missing from the dump
        found = explain(plane, group[0], every_node=every_node)
        cases.append(Case([pod.name for pod in group], len(members), found, waiting))
    cases.sort(key=lambda case: (case.explanation.namespace, case.explanation.workload) not in new)
    cases = _advised(plane, cases, fixes=fixes, started=started, named=bool(name))
    shown = {(case.explanation.namespace, case.explanation.workload) for case in cases}
    refused = refusals_in(faults)
    ok = not new & (shown | {(refusal.namespace, refusal.workload) for refusal in refused})
    return Why(summarize_cluster(plane), cases, refused, warnings_of(plane), ok)
