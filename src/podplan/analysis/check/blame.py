"""Decides whether the manifests are the cause when a failure leaves a workload short of replicas.

Where a failure leaves too little room for all, chance decides whose pods stay Pending. So it proves nothing that a
workload is short in one run after the change, and was not in one run before it.
"""

from functools import cached_property

from podplan.analysis.check.change_scope import ChangeScope
from podplan.analysis.check.failures import FailureOutcome, try_failure
from podplan.analysis.check.headroom import Headroom
from podplan.analysis.check.proofs.lost_domain import spread_forbids_replacement
from podplan.analysis.check.steady_state import SteadyState
from podplan.analysis.place import active_pods
from podplan.analysis.spreads import newest
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.pods import Pod


class Blame:
    """Judges the workloads that one failure leaves short. It runs that failure without the change only if it must."""

    def __init__(self, scope: ChangeScope, before: SteadyState, after: SteadyState, outcome: FailureOutcome) -> None:
        self._scope, self._before, self._after, self._outcome = scope, before, after, outcome

    def is_caused_by_change(self, ref: Ref) -> bool:
        """Return False if the workload would have been short, or as likely to be short, without the change."""
        if ref in self._scope.growing or not self._before.workloads.get(ref):
            return True  # it is new, or asks for more itself
        if self._scope.constrains(ref) or (self._scope.changes_policies and not self._scope.growing):
            return not self._was_at_risk(ref)
        if not self._scope.growing:
            return False  # nothing takes its room
        pending = self._pending_pods(ref)
        if not pending:
            return False  # it does not lack room
        if self._loses_its_last_room(ref):
            return True
        if not self._end_without_added_usage.allowed_nodes(pending[0]).any():
            return False  # more room would not help it
        return not self._is_left_to_chance(ref, pending[0], len(pending)) and not self._was_at_risk(ref)

    def was_short_before(self, ref: Ref) -> bool | None:
        """Return whether this failure could leave the workload short before the change, or None if it hit no pod."""
        domain = self._outcome.domain
        if set(domain.nodes).isdisjoint(self._before.nodes_of([ref])):
            return None
        if ref in self._scope.growing and self._scope.changes_only_size(ref) and self._was_at_risk_at_old_size(ref):
            return True
        return ref in self._before.cached(try_failure, domain).short

    def _was_at_risk_at_old_size(self, ref: Ref) -> bool:
        """Return True if a workload that has grown is seen, with no further run, to have had its shortage before."""
        pending, old_pods = self._pending_pods(ref), self._before.workloads[ref]
        if not pending:
            return False
        if not self._end_without_added_usage.allowed_nodes(pending[0]).any():
            return spread_forbids_replacement(self._before.plane, old_pods, self._outcome.domain.nodes)
        placed = len(active_pods(self._end, self._end.store.find(*ref))) - len(pending)
        still_needed = max(len(old_pods) - placed, 0)
        return not self._loses_its_last_room(ref) and self._is_left_to_chance(ref, newest(old_pods), still_needed)

    def _pending_pods(self, ref: Ref) -> list[Pod]:
        return [pod for pod in active_pods(self._end, self._end.store.find(*ref)) if not pod.node]

    def _is_left_to_chance(self, ref: Ref, pod: Pod, replicas: int) -> bool:
        """Return True if, even without the room that the change takes, others would leave none for these replicas."""
        if self._scope.changes_policies:
            return False
        return self._end_without_added_usage.is_oversubscribed(pod, replicas, {ref, *self._scope.growing})

    @cached_property
    def _end(self) -> ControlPlane:
        return self._after.replay(self._outcome.steps, self._outcome.choices)

    @cached_property
    def _end_without_added_usage(self) -> Headroom:
        return Headroom(self._end, self._scope.added_usage(self._end))

    @cached_property
    def _start_with_and_without_change(self) -> tuple[Headroom, Headroom]:
        plane = self._after.plane
        return Headroom(plane), Headroom(plane, self._scope.added_usage(plane))

    def _loses_its_last_room(self, ref: Ref) -> bool:
        """Return True if the change leaves the other nodes too little room, even if this workload's pods come first."""
        with_change, without = self._start_with_and_without_change
        pods = self._after.workloads.get(ref, [])
        earlier_pods = self._before.workloads[ref] if ref in self._scope.growing else pods
        return not self._has_room_elsewhere(with_change, pods) and self._has_room_elsewhere(without, earlier_pods)

    def _has_room_elsewhere(self, headroom: Headroom, replicas: list[Pod]) -> bool:
        """Return True if the nodes that do not fail have room for those of the replicas whose nodes do."""
        failed = set(self._outcome.domain.nodes)
        lost = [pod for pod in replicas if pod.node in failed]
        if not lost:
            return True
        nodes = headroom.allowed_nodes(lost[0]) & ~self._after.plane.scheduler.nodes.named(failed)
        return bool(headroom.replicas_by_node(lost[0])[nodes].sum() >= len(lost))

    def _was_at_risk(self, ref: Ref) -> bool:
        """Return True if, before the change, the workload ended short or other pods could have taken its room."""
        domain, rows = self._outcome.domain, self._before.plane.scheduler.nodes.rows
        if not any(node in rows for node in domain.nodes):
            return False
        outcome = self._before.cached(try_failure, domain)
        if ref in outcome.short or not outcome.short:
            return ref in outcome.short
        end = self._before.replay(outcome.steps, outcome.choices)
        new = [pod for pod in active_pods(end, end.store.find(*ref)) if self._before.plane.store.lacks(pod)]
        headroom = Headroom(end, [(pod, end.scheduler.shape(pod).usage) for pod in new])
        return bool(new) and headroom.is_oversubscribed(newest(new), len(new), {ref})
