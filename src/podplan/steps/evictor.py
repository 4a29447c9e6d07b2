"""The part of a drain that takes time: evicting one node's pods, and waiting until they are gone."""

import math
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from podplan.apiserver import deletion, eviction
from podplan.cluster.budgets import current_budgets
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.reasons import WriteReason
from podplan.controllers.nodes import kubelet
from podplan.model.errors import ApiError
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.workloads import Scalable
from podplan.simulator import clock
from podplan.steps.context import Blocker
from podplan.steps.parsing.flags import go_duration

_RETRY_SECONDS = 5


class DrainOptions(NamedTuple):
    """The values of --timeout, --grace-period and --disable-eviction. None stands for a flag that was not given."""

    timeout: float | None
    grace: int | None
    disable_eviction: bool


class EvictionResult(NamedTuple):
    """How the eviction of one node's pods ended."""

    errors: list[str]
    blockers: list[Blocker]
    hangs: bool
    """Whether kubectl would wait for ever."""


def blocker(plane: ControlPlane, pod: Pod, reason: str, budgets: Sequence[PodDisruptionBudget] = ()) -> Blocker:
    """Describe a pod that blocks a drain for ever."""
    names = tuple(budget.name for budget in budgets)
    return Blocker(pod.node, pod.namespace, pod.name, str(workload_of(plane.store, pod)), names, reason, True)


def _owner_without_scale(plane: ControlPlane, budget: PodDisruptionBudget) -> str:
    """Name the workload that keeps a budget from working out how many pods it expects."""
    for pod in plane.store.select(budget.namespace, budget.spec.requirements):
        if pod.metadata.controller and not isinstance(plane.store.owner(pod), Scalable):
            return f"{workload_of(plane.store, pod)}, whose pods it selects"
    return "an owner whose pods it selects"


def _explain_blocker(plane: ControlPlane, pod: Pod) -> Blocker:
    """Say why a pod is still on its node at the end of a drain."""
    if pod.terminating:
        if pod.node in kubelet.UNREACHABLE_SINCE(plane):
            return blocker(plane, pod, "it stays Terminating, because its node does not answer")
        held_by = ", ".join(pod.metadata.finalizers)
        return blocker(plane, pod, f"it stays Terminating, held by {held_by}" if held_by else "it is still Terminating")
    budgets = current_budgets(plane, pod)
    if not budgets:
        return blocker(plane, pod, "the drain ran out of time before trying it again")
    if len(budgets) > 1:
        names = " and ".join(budget.name for budget in budgets)
        return blocker(plane, pod, f"budgets {names} each cover it, and eviction refuses a pod with several", budgets)
    status = budgets[0].status
    reason = f"needs {status.desired_healthy} healthy and has {status.current_healthy}"
    if any(condition.reason == "SyncFailed" for condition in status.conditions):
        reason = f"allows nothing, because it cannot count the replicas of {_owner_without_scale(plane, budgets[0])}"
    elif not status.expected_pods:
        reason = "allows nothing, because it expects no pods"
    return blocker(plane, pod, f"budget {budgets[0].name} {reason}", budgets)


class Evictor:
    """Evicts a set of pods together, and retries the refused evictions every five seconds, as kubectl does."""

    def __init__(self, plane: ControlPlane, pods: Sequence[Pod], options: DrainOptions, output: list[str]) -> None:
        self._plane, self._options, self._output = plane, options, output
        self._began, self._tried_at_version = plane.now, plane.version
        self._refused = list(pods)
        """The pods that have not been granted an eviction yet."""
        self._terminating: list[Pod] = []
        self._failed: list[tuple[Pod, str]] = []
        """The pods whose eviction got an error that kubectl does not retry, each with that error."""

    def run(self) -> EvictionResult:
        """Run the clock until the pods are gone, the timeout has passed, or nothing is left to happen."""
        timeout = self._options.timeout
        self._evict(first=True)
        self._retry_and_wait(None if timeout is None else self._plane.after(timeout))
        stuck = self._still_existing([*self._refused, *self._terminating])
        errors = [error for _, error in self._failed]
        errors += [f"{_evicting(pod)}: global timeout reached: {go_duration(timeout or 0)}" for pod in self._refused]
        errors += [f"{_waiting(pod)}: context deadline exceeded" for pod in self._terminating]
        blockers = [
            _explain_blocker(self._plane, pod)
            for pod in (*stuck, *self._still_existing([pod for pod, _ in self._failed]))
        ]
        if stuck and timeout is not None:
            in_time = {pod.key for pod in stuck} - self._stuck_for_ever()
            blockers = [replace(each, forever=f"{each.namespace}/{each.pod}" not in in_time) for each in blockers]
        return EvictionResult(errors, blockers, bool(stuck) and timeout is None)

    def _stuck_for_ever(self) -> set[str]:
        """Return the keys of the pods that would stay with no timeout, by going on in a fork."""
        fork = self._plane.fork()
        fork.chooser.script, fork.chooser.stops = (), False
        evictor = Evictor(fork, self._refused, self._options, [])
        evictor._terminating = self._terminating
        evictor._evict()
        evictor._retry_and_wait(None)
        return {pod.key for pod in (*evictor._refused, *evictor._terminating, *(pod for pod, _ in evictor._failed))}

    def _still_existing(self, pods: Sequence[Pod]) -> list[Pod]:
        """Return the current version of each pod that has not been deleted or replaced."""
        found = ((pod, self._plane.store.get_by_key(Pod, pod.key)) for pod in pods)
        return [now for pod, now in found if now and now.uid == pod.uid]

    def _evict(self, *, first: bool = False) -> None:
        """Try each remaining eviction once. kubectl prints its lines on every try; here only the `first` does."""
        plane, waiting, self._refused = self._plane, self._still_existing(self._refused), []
        if first and not self._options.disable_eviction:
            self._output += [f"evicting pod {pod.key}" for pod in waiting]
        for pod in waiting:
            try:
                if self._options.disable_eviction:
                    deletion.delete(plane, pod, "by the drain", WriteReason.DELETED, grace=self._options.grace)
                else:
                    eviction.evict(plane, pod, "by the drain", grace=self._options.grace)
                self._terminating = [*self._terminating, pod]
            except ApiError as error:
                if error.code != 429:
                    self._failed.append((pod, f"{_evicting(pod)}: {error.message}"))
                    continue
                self._refused.append(pod)
                if first:
                    self._output.append(f"{_evicting(pod)} (will retry after 5s): {error.message}")
        self._tried_at_version = plane.version
        clock.settle(plane)

    def _report_deleted(self) -> None:
        present = {pod.uid for pod in self._still_existing(self._terminating)}
        word = "deleted" if self._options.disable_eviction else "evicted"
        self._output += [f"pod/{pod.name} {word}" for pod in self._terminating if pod.uid not in present]
        self._terminating = [pod for pod in self._terminating if pod.uid in present]

    def _next_round(self, after: datetime) -> datetime:
        """Return the time of the first retry at or after this time."""
        rounds = math.ceil((after - self._began).total_seconds() / _RETRY_SECONDS)
        return self._plane.after(rounds * _RETRY_SECONDS, self._began)

    def _retry_and_wait(self, deadline: datetime | None) -> None:
        """Retry the refused evictions, and wait for the evicted pods to go.

        A retry can only succeed if the cluster has changed, so the rounds in between are skipped.
        """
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
            self._report_deleted()
            self._evict()
        if deadline is None or deadline >= plane.now:
            clock.run_until(plane, deadline, lambda: not self._still_existing(self._terminating))
        self._report_deleted()
        self._refused = self._still_existing(self._refused)


def _evicting(pod: Pod) -> str:
    return f'error when evicting pods/"{pod.name}" -n "{pod.namespace}"'


def _waiting(pod: Pod) -> str:
    return f'error when waiting for pod "{pod.name}" in namespace "{pod.namespace}" to terminate'
