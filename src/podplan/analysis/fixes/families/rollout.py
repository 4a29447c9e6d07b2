"""What a rollout needs in order to move: room to stop old pods first, or the deletion of a pod that it waits for."""

from collections.abc import Iterator

from msgspec.structs import replace

from podplan.analysis.fixes import patient
from podplan.analysis.fixes.commands import sound
from podplan.analysis.fixes.remedy import Cost, Edit, Remedy, Surcharge
from podplan.analysis.fixes.situation import NEIGHBOURS, Situation
from podplan.analysis.placement import active_pods
from podplan.cluster.controllers.deployment_status import surge_and_unavailable
from podplan.cluster.controllers.statefulset import ordinal_of
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.selectors import describe
from podplan.model.workloads import (
    DaemonSet,
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Workload,
)
from podplan.scheduler.rules import some
from podplan.scheduler.tallies import Tally
from podplan.verbs.shell import kubectl

OBSTACLE = "rollout"


def _limits(field: str, limits: Json) -> Edit:
    return lambda spec: spec.setdefault(field, {}).setdefault("rollingUpdate", {}).update(limits)


def without_surge(field: str = "strategy", cost: int = Cost.STRATEGY + 1) -> Remedy:
    return Remedy(
        family="strategy",
        summary="set maxSurge: 0 and maxUnavailable: 1",
        cost=cost,
        obstacle=OBSTACLE,
        spec=_limits(field, {"maxSurge": 0, "maxUnavailable": 1}),
    )


def _delay(situation: Situation) -> str:
    """kube-scheduler does not wake a pod when one that repelled it goes, unless the rule is the waiting pod's too."""
    about = [rule.about for rule, _ in situation.rules(NEIGHBOURS)]
    unwoken = bool(about) and all(isinstance(one, Tally) for one in about)
    return "may pause until kube-scheduler's next retry, within 5 minutes" * unwoken


def _deployment(situation: Situation, deployment: Deployment, cost: int) -> Iterator[Remedy]:
    if deployment.spec.paused:
        yield Remedy(family="resume", summary="resume the rollout", cost=cost, spec=lambda s: s.update(paused=False))
    elif situation.outdated and situation.crowded.any() and situation.fits_afresh:
        wanted, ready = deployment.spec.replicas, sum(pod.status.ready for pod in situation.own)
        enough = max(surge_and_unavailable(deployment)[1], wanted - ready) + 1
        for count in sorted({min(count, wanted) for count in (enough, enough + 1, wanted)}):
            outage = count == wanted
            yield Remedy(
                family="strategy",
                summary=f"set maxUnavailable: {count}" + " (no pod may be up for a moment)" * outage,
                cost=cost + (Surcharge.OUTAGE if outage else count > enough),
                obstacle=OBSTACLE,
                spec=_limits("strategy", {"maxUnavailable": count}),
                caveat=_delay(situation),
            )


def stuck_pods(situation: Situation) -> list[Pod]:
    """The waiting pods that their controller will not replace, though its template may have changed."""
    workload = situation.workload
    if isinstance(workload, StatefulSet):
        return [pod for pod in patient.outdated_pods(situation.plane, workload) if not pod.node]
    on_delete = isinstance(workload, DaemonSet) and workload.spec.update_strategy.type == "OnDelete"
    replaces = not on_delete and not isinstance(workload, ReplicaSet | ReplicationController)
    return [] if replaces else [pod for pod in active_pods(situation.plane, workload) if not pod.node]


def _deleting(family: str, summary: str, cost: int, workload: Workload, which: list[str]) -> Remedy:
    step = kubectl("delete", "pod", *which, "-n", workload.namespace)
    return Remedy(family=family, summary=summary, cost=cost, obstacle=OBSTACLE, after=(step,))


def _stateful(situation: Situation, workload: StatefulSet, cost: int) -> Iterator[Remedy]:
    """It has no surge, and replaces no pod while a higher one waits. So old pods that are in the way go by hand."""

    def deleting(family: str, adjective: str, pods: list[Pod], cost: int) -> Iterator[Remedy]:
        if (names := [pod.name for pod in pods]) and all(map(sound, names)):
            summary = f"delete the {adjective} pod{'s' * bool(names[1:])} {some(names)}"
            caveat = _delay(situation) if adjective == "old" else ""
            yield replace(_deleting(family, summary, cost, workload, names), caveat=caveat)

    if stuck := stuck_pods(situation):
        yield from deleting("deletion", "stuck", stuck, cost)
    elif situation.crowded.any() and situation.fits_afresh:
        old = sorted(situation.outdated, key=ordinal_of, reverse=True)
        yield from deleting("making room", "old", old[:1], cost)
        yield from deleting("making room", "old", old, cost + Surcharge.OUTAGE)


def _moves(situation: Situation, cost: int) -> Iterator[Remedy]:
    workload = situation.workload
    if not situation.editable or not isinstance(workload, Workload):
        return
    if isinstance(workload, Deployment):
        yield from _deployment(situation, workload, cost)
    elif isinstance(workload, StatefulSet):
        yield from _stateful(situation, workload, cost)
    elif stuck_pods(situation):
        # Their names cannot be foreseen, if the workload is only now being applied.
        which = [f"--selector={describe(workload.spec.requirements)}", "--field-selector=status.phase=Pending"]
        yield _deleting("deletion", "delete its Pending pods", cost, workload, which)
    elif isinstance(workload, DaemonSet) and workload.spec.update_strategy.rolling_update.max_surge not in (None, 0):
        yield without_surge("updateStrategy", cost)


def remedies(situation: Situation) -> Iterator[Remedy]:
    return _moves(situation, Cost.STRATEGY)


def follow_ups(situation: Situation) -> Iterator[Remedy]:
    return _moves(situation, Surcharge.FOLLOW_UP)
