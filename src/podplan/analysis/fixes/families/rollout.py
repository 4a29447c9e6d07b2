"""What a rollout needs in order to move: room to stop old pods first, or the deletion of a pod that it waits for."""

from collections.abc import Iterator

from podplan.analysis.fixes import patient
from podplan.analysis.fixes.commands import kubectl, sound
from podplan.analysis.fixes.remedy import Cost, Edit, Remedy, Surcharge
from podplan.analysis.fixes.situation import Situation
from podplan.cluster.controllers.deployment_status import surge_and_unavailable
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.selectors import describe
from podplan.model.workloads import (
    REVISION_HASH,
    DaemonSet,
    Deployment,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Workload,
)

OBSTACLE = "rollout"


def _limits(field: str, limits: Json) -> Edit:
    return lambda spec: spec.setdefault(field, {}).setdefault("rollingUpdate", {}).update(limits)


def _deployment(situation: Situation, deployment: Deployment, cost: int) -> Iterator[Remedy]:
    if deployment.spec.paused:
        yield Remedy(family="resume", summary="resume the rollout", cost=cost, spec=lambda s: s.update(paused=False))
    elif situation.outdated and situation.crowded.any():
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
            )


def stuck_pods(situation: Situation) -> list[Pod]:
    """The waiting pods of an earlier template that their controller will not replace."""
    workload = situation.workload
    waiting = [pod for pod in patient.active_pods(situation.plane, workload) if not pod.node]
    if isinstance(workload, StatefulSet):
        return [pod for pod in waiting if pod.labels.get(REVISION_HASH) != workload.status.update_revision]
    on_delete = isinstance(workload, DaemonSet) and workload.spec.update_strategy.type == "OnDelete"
    return waiting if on_delete or isinstance(workload, ReplicaSet | ReplicationController) else []


def _deletion(situation: Situation, workload: Workload, cost: int) -> Iterator[Remedy]:
    names = [pod.name for pod in stuck_pods(situation)]
    if not names:
        return
    # Only a StatefulSet's pods have names that can be foreseen.
    which = (
        names
        if isinstance(workload, StatefulSet) and all(map(sound, names))
        else [f"--selector={describe(workload.spec.requirements)}", "--field-selector=status.phase=Pending"]
    )
    yield Remedy(
        family="deletion",
        summary=f"delete the stuck {'pods' if names[1:] else f'pod {names[0]}' if which is names else 'pod'}",
        cost=cost,
        obstacle=OBSTACLE,
        after=(kubectl("delete", "pod", *which, "-n", workload.namespace),),
    )


def _moves(situation: Situation, cost: int) -> Iterator[Remedy]:
    workload = situation.workload
    if not situation.editable or not isinstance(workload, Workload):
        return
    if isinstance(workload, Deployment):
        yield from _deployment(situation, workload, cost)
    elif isinstance(workload, DaemonSet) and workload.spec.update_strategy.rolling_update.max_surge not in (None, 0):
        yield Remedy(
            family="strategy",
            summary="set maxSurge: 0 and maxUnavailable: 1",
            cost=cost,
            obstacle=OBSTACLE,
            spec=_limits("updateStrategy", {"maxSurge": 0, "maxUnavailable": 1}),
        )
    yield from _deletion(situation, workload, cost)


def remedies(situation: Situation) -> Iterator[Remedy]:
    return _moves(situation, Cost.STRATEGY)


def follow_ups(situation: Situation) -> Iterator[Remedy]:
    return _moves(situation, Surcharge.FOLLOW_UP)
