"""The part of a drain that takes time: evicting one node's pods together, and waiting until they are gone."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from podplan.cluster import clock, deletion, eviction
from podplan.cluster.controllers import disruption, kubelet
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.model.errors import ApiError
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.workloads import Scalable
from podplan.verbs.flags import go_duration
from podplan.verbs.session import Blocker

_RETRY_SECONDS = 5


class Manner(NamedTuple):
    timeout: float | None
    grace: int | None
    disable_eviction: bool


class Outcome(NamedTuple):
    errors: list[str]
    blockers: list[Blocker]
    hangs: bool


def blocker(plane: ControlPlane, pod: Pod, reason: str, budgets: Sequence[PodDisruptionBudget] = ()) -> Blocker:
    names = tuple(budget.name for budget in budgets)
    return Blocker(pod.node, pod.namespace, pod.name, str(workload_of(plane.store, pod)), names, reason, True)


def _unscalable(plane: ControlPlane, budget: PodDisruptionBudget) -> str:
    for pod in plane.store.select(budget.namespace, budget.spec.requirements):
        if pod.metadata.controller and not isinstance(plane.store.owner(pod), Scalable):
            return f"{workload_of(plane.store, pod)}, whose pods it selects"
    return "an owner whose pods it selects"


def _held(plane: ControlPlane, pod: Pod) -> Blocker:
    if pod.terminating:
        if pod.node in kubelet.SILENT(plane):
            return blocker(plane, pod, "it stays Terminating, because its node does not answer")
        held_by = ", ".join(pod.metadata.finalizers)
        return blocker(plane, pod, f"it stays Terminating, held by {held_by}" if held_by else "it is still Terminating")
    budgets = disruption.current_budgets(plane, pod)
    if not budgets:
        return blocker(plane, pod, "the drain ran out of time before trying it again")
    if len(budgets) > 1:
        names = " and ".join(budget.name for budget in budgets)
        return blocker(plane, pod, f"budgets {names} each cover it, and eviction refuses a pod with several", budgets)
    status = budgets[0].status
    reason = f"needs {status.desired_healthy} healthy and has {status.current_healthy}"
    if any(condition.reason == "SyncFailed" for condition in status.conditions):
        reason = f"allows nothing, because it cannot count the replicas of {_unscalable(plane, budgets[0])}"
    elif not status.expected_pods:
        reason = "allows nothing, because it expects no pods"
    return blocker(plane, pod, f"budget {budgets[0].name} {reason}", budgets)


class Evacuation:
    def __init__(self, plane: ControlPlane, pods: Sequence[Pod], manner: Manner, output: list[str]) -> None:
        self._plane, self._manner, self._output = plane, manner, output
        self._began, self._tried_at_version = plane.now, plane.version
        self._refused = list(pods)
        """Yet to be granted an eviction."""
        self._leaving: list[Pod] = []
        self._failed: list[tuple[Pod, str]] = []

    def run(self) -> Outcome:
        timeout = self._manner.timeout
        self._evict(first=True)
        self._persist(None if timeout is None else self._plane.after(timeout))
        stuck = self._present([*self._refused, *self._leaving])
        errors = [error for _, error in self._failed]
        errors += [f"{_evicting(pod)}: global timeout reached: {go_duration(timeout or 0)}" for pod in self._refused]
        errors += [f"{_waiting(pod)}: context deadline exceeded" for pod in self._leaving]
        blockers = [_held(self._plane, pod) for pod in (*stuck, *self._present([pod for pod, _ in self._failed]))]
        if stuck and timeout is not None:
            in_time = {pod.key for pod in stuck} - self._stuck_for_ever()
            blockers = [replace(each, forever=f"{each.namespace}/{each.pod}" not in in_time) for each in blockers]
        return Outcome(errors, blockers, bool(stuck) and timeout is None)

    def _stuck_for_ever(self) -> set[str]:
        """Goes on in a fork, with no timeout."""
        twin = self._plane.fork()
        twin.chooser.script, twin.chooser.stops = (), False
        patient = Evacuation(twin, self._refused, self._manner, [])
        patient._leaving = self._leaving
        patient._evict()
        patient._persist(None)
        return {pod.key for pod in (*patient._refused, *patient._leaving, *(pod for pod, _ in patient._failed))}

    def _present(self, pods: Sequence[Pod]) -> list[Pod]:
        found = ((pod, self._plane.store.at(Pod, pod.key)) for pod in pods)
        return [now for pod, now in found if now and now.uid == pod.uid]

    def _evict(self, *, first: bool = False) -> None:
        """One round, all at one instant. kubectl repeats its lines at each round; these are said once."""
        plane, waiting, self._refused = self._plane, self._present(self._refused), []
        if first and not self._manner.disable_eviction:
            self._output += [f"evicting pod {pod.key}" for pod in waiting]
        for pod in waiting:
            try:
                if self._manner.disable_eviction:
                    deletion.delete(plane, pod, "deleted by the drain", grace=self._manner.grace)
                else:
                    eviction.evict(plane, pod, "evicted by the drain", grace=self._manner.grace)
                self._leaving = [*self._leaving, pod]
            except ApiError as error:
                if error.code != 429:
                    self._failed.append((pod, f"{_evicting(pod)}: {error.message}"))
                    continue
                self._refused.append(pod)
                if first:
                    self._output.append(f"{_evicting(pod)} (will retry after 5s): {error.message}")
        self._tried_at_version = plane.version
        clock.settle(plane)

    def _note_departures(self) -> None:
        present = {pod.uid for pod in self._present(self._leaving)}
        word = "deleted" if self._manner.disable_eviction else "evicted"
        self._output += [f"pod/{pod.name} {word}" for pod in self._leaving if pod.uid not in present]
        self._leaving = [pod for pod in self._leaving if pod.uid in present]

    def _next_round(self, after: datetime) -> datetime:
        rounds = math.ceil((after - self._began).total_seconds() / _RETRY_SECONDS)
        return self._plane.after(rounds * _RETRY_SECONDS, self._began)

    def _persist(self, deadline: datetime | None) -> None:
        """A retry can only fare better if something has changed, so the rounds in between are skipped."""
        plane = self._plane
        while self._refused:
            tried = plane.now
            changed = clock.run_until(plane, deadline, lambda: plane.version != self._tried_at_version)
            if not changed and deadline is None:
                break
            retry = self._next_round(max(plane.now, plane.after(1, tried)))
            if deadline is not None and (not changed or retry >= deadline):
                clock.run_until(plane, self._next_round(deadline))
                break
            clock.run_until(plane, retry)
            self._note_departures()
            self._evict()
        if deadline is None or deadline >= plane.now:
            clock.run_until(plane, deadline, lambda: not self._present(self._leaving))
        self._note_departures()
        self._refused = self._present(self._refused)


def _evicting(pod: Pod) -> str:
    return f'error when evicting pods/"{pod.name}" -n "{pod.namespace}"'


def _waiting(pod: Pod) -> str:
    return f'error when waiting for pod "{pod.name}" in namespace "{pod.namespace}" to terminate'
