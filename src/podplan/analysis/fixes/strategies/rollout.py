"""Proposes ways to unblock a rollout: let old pods stop first, resume it, or delete the pods that it waits for."""

from collections.abc import Iterator

from podplan.analysis.fixes.blockers import Blockers
from podplan.analysis.fixes.candidate import Cost, Edit, ExtraCost, FixCandidate
from podplan.analysis.fixes.commands import is_safe_name
from podplan.analysis.fixes.target import outdated_pods
from podplan.analysis.place import active_pods
from podplan.controllers.workloads.deployment_status import surge_and_unavailable
from podplan.controllers.workloads.statefulset import ordinal_of
from podplan.model.documents import Json
from podplan.model.pods import Pod
from podplan.model.words import some
from podplan.model.workloads import DaemonSet, Deployment, ReplicaSet, ReplicationController, StatefulSet
from podplan.scheduler.filters import ExistingAntiAffinityFilter, PodAffinityFilter, PodAntiAffinityFilter
from podplan.steps.parsing.shell import kubectl

OBSTACLE = "rollout"
"""Takes the place of a plugin's name where the obstacle is the workload's controller."""


def _set_rolling_update(field: str, limits: Json) -> Edit:
    return lambda spec: spec.setdefault(field, {}).setdefault("rollingUpdate", {}).update(limits)


def without_surge(field: str = "strategy", cost: int = Cost.STRATEGY + 1) -> FixCandidate:
    """Propose to stop each old pod before its replacement is created."""
    return FixCandidate(
        group="strategy",
        summary="set maxSurge: 0 and maxUnavailable: 1",
        cost=cost,
        obstacle=OBSTACLE,
        edit_workload=_set_rolling_update(field, {"maxSurge": 0, "maxUnavailable": 1}),
    )


def _retry_delay(blockers: Blockers) -> tuple[str, ...]:
    """Warn if only other pods' anti-affinity blocks the pod: kube-scheduler does not requeue it when they go."""
    own_terms = [*blockers.filters(PodAffinityFilter), *blockers.filters(PodAntiAffinityFilter)]
    if blockers.filters(ExistingAntiAffinityFilter) and not own_terms:
        return ("may pause until kube-scheduler's next retry, within 5 minutes",)
    return ()


def _for_deployment(blockers: Blockers, deployment: Deployment, cost: int) -> Iterator[FixCandidate]:
    if deployment.spec.paused:
        yield FixCandidate(
            group="resume",
            summary="resume the rollout",
            cost=cost,
            edit_workload=lambda spec: spec.update(paused=False),
            caveats=("rolls out every change that was made while it was paused",),
        )
    elif blockers.outdated and blockers.blocked_by_pods.any() and blockers.fits_without_old_pods:
        wanted, ready = deployment.spec.replicas, sum(pod.status.ready for pod in blockers.placed_pods)
        _, allowed = surge_and_unavailable(deployment)
        enough = max(allowed, wanted - ready) + 1
        for count in sorted({min(count, wanted) for count in (enough, enough + 1, wanted)}):
            summary, extra_cost = f"set maxUnavailable: {count}", count - enough
            if count == wanted:
                summary, extra_cost = f"{summary} (no pod may be up for a moment)", ExtraCost.OUTAGE
            yield FixCandidate(
                group="strategy",
                summary=summary,
                cost=cost + extra_cost,
                obstacle=OBSTACLE,
                edit_workload=_set_rolling_update("strategy", {"maxUnavailable": count}),
                caveats=_retry_delay(blockers),
            )


def stuck_pods(blockers: Blockers) -> list[Pod]:
    """Return the Pending pods that their controller will not replace, even if its template changes."""
    workload = blockers.workload
    if isinstance(workload, StatefulSet):
        return [pod for pod in outdated_pods(blockers.plane, workload) if not pod.node]
    on_delete = isinstance(workload, DaemonSet) and workload.spec.update_strategy.type == "OnDelete"
    if on_delete or isinstance(workload, ReplicaSet | ReplicationController):
        return [pod for pod in active_pods(blockers.plane, workload) if not pod.node]
    return []


def _delete(
    pods: list[Pod], group: str, summary: str, cost: int, caveats: tuple[str, ...] = ()
) -> Iterator[FixCandidate]:
    """Propose to delete pods. They are named one by one, since a selector could match another workload's too."""
    names = [pod.name for pod in pods]
    if names and all(map(is_safe_name, names)):
        step = kubectl("delete", "pod", *names, "-n", pods[0].namespace)
        yield FixCandidate(
            group=group, summary=summary, cost=cost, obstacle=OBSTACLE, steps_after=(step,), caveats=caveats
        )


def _for_stateful_set(blockers: Blockers, cost: int) -> Iterator[FixCandidate]:
    """A StatefulSet has no surge and stops at a Pending pod, so any pod that is in the way must be deleted by hand."""

    def summary(adjective: str, pods: list[Pod]) -> str:
        return f"delete the {adjective} {'pods' if len(pods) > 1 else 'pod'} {some([pod.name for pod in pods])}"

    if stuck := stuck_pods(blockers):
        yield from _delete(stuck, "deletion", summary("stuck", stuck), cost)
    elif blockers.blocked_by_pods.any() and blockers.fits_without_old_pods:
        old = sorted(blockers.outdated, key=ordinal_of, reverse=True)
        for pods, extra_cost in ((old[:1], 0), (old, ExtraCost.OUTAGE)):
            yield from _delete(pods, "making room", summary("old", pods), cost + extra_cost, _retry_delay(blockers))


def _unblock(blockers: Blockers, cost: int) -> Iterator[FixCandidate]:
    workload = blockers.workload
    if not blockers.editable:
        return
    if isinstance(workload, Deployment):
        yield from _for_deployment(blockers, workload, cost)
    elif isinstance(workload, StatefulSet):
        yield from _for_stateful_set(blockers, cost)
    elif stuck := stuck_pods(blockers):
        caveats = []
        if any(blockers.plane.loaded.lacks(pod) for pod in stuck):
            caveats.append("podplan created these pods, so on a real cluster they have other names")
        yield from _delete(stuck, "deletion", "delete its Pending pods", cost, tuple(caveats))
    elif isinstance(workload, DaemonSet) and workload.spec.update_strategy.rolling_update.max_surge not in (None, 0):
        yield without_surge("updateStrategy", cost)


def candidates(blockers: Blockers) -> Iterator[FixCandidate]:
    return _unblock(blockers, Cost.STRATEGY)


def follow_ups(blockers: Blockers) -> Iterator[FixCandidate]:
    """Yield the same changes as `candidates`, at the lower cost of completing a change that was needed anyway."""
    return _unblock(blockers, ExtraCost.FOLLOW_UP)
