"""The scheduler: it is told of each change in the cluster, and says what to do with a waiting pod."""

import copy
from datetime import datetime
from typing import NamedTuple

from podplan.model import storage
from podplan.model.base import Object
from podplan.model.configuration import SchedulerConfiguration
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import Namespace, Service
from podplan.model.view import ClusterView
from podplan.model.workloads import ReplicaSet, ReplicationController, StatefulSet
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cycle import Nominees, Plan, report, unavailable
from podplan.scheduler.news import News, only_gains_taints
from podplan.scheduler.plugins import volumebinding
from podplan.scheduler.preemption import Candidate, preempt
from podplan.scheduler.profiles import Profile, profiles_of
from podplan.scheduler.queue import Queue, Turn
from podplan.scheduler.rules import Feasible, Subject
from podplan.scheduler.shapes import Shape
from podplan.scheduler.table import NodeTable

GATED = "Scheduling is blocked due to non-empty scheduling gates"

_READ_BY_PLUGINS = (
    Namespace, Service, storage.PersistentVolumeClaim, storage.PersistentVolume, storage.StorageClass,
    storage.CSINode, storage.CSIDriver, storage.CSIStorageCapacity, storage.VolumeAttachment,
)  # fmt: skip
_SPREADING_OWNERS = (ReplicaSet, ReplicationController, StatefulSet)
_REMEMBERED_PLANS, _REMEMBERED_OUTCOMES = 128, 32  # more would only push the arrays in use out of the cache


class Failure(NamedTuple):
    """Why no node takes a pod, and the equally good nodes on which preemption would make room."""

    message: str
    candidates: list[Candidate]
    keeps_nomination: bool = False


def _holds_room(pod: Pod) -> bool:
    return bool(pod.node) and pod.status.phase not in ("Succeeded", "Failed")


class Scheduler:
    def __init__(self, view: ClusterView, profiles: dict[str, Profile] | None = None) -> None:
        """It takes the pods whose schedulerName has a profile: by default, those that the view configures."""
        self.view = view
        self.profiles = profiles or profiles_of(view.all(SchedulerConfiguration), view.warnings)
        self.table = NodeTable(view.all(Node), filter(_holds_room, view.all(Pod)), view.behaviours)
        self.queue = Queue()
        self._spreads_by_default = any(
            args.default_constraints for profile in self.profiles.values() for args in profile.arguments.values()
        )
        self.nominations: dict[str, tuple[str, Shape]] = {}
        self.moment = 0
        """Counts the changes that could alter a verdict."""
        self.hurried = False
        """Whether a pod that no change could have helped is left alone, though its message may then be stale."""
        self._news = News(sweeping=True)
        self._may_have_room = False
        self._layout = self.table.layout
        self._plans: dict[Shape, Plan] = {}
        """By kin, the plan of the latest shape."""
        self._outcomes: dict[bytes, Feasible] = {}
        self._latest: tuple[Mask, Feasible] | None = None
        unbound = [pod for pod in view.all(Pod) if not pod.node]
        for pod in sorted(unbound, key=lambda pod: t.timestamp() if (t := pod.metadata.creation_timestamp) else 0):
            self._track_waiting(pod)

    def fork(self, view: ClusterView) -> "Scheduler":
        twin = copy.copy(self)
        twin.view, twin.table, twin.queue = view, self.table.fork(), self.queue.fork()
        twin.nominations = self.nominations.copy()
        twin.hurried, twin._news = False, News(sweeping=True)
        twin._forget()
        return twin

    def observe(self, old: Object | None, new: Object | None) -> None:
        """Takes in one write: a creation has no `old`, and a deletion no `new`."""
        obj = new or old
        if type(obj) is Pod:
            self._observe_pod(old, new)  # type: ignore[arg-type]
        elif isinstance(obj, Node):
            if new is None:
                self.table.remove_node(obj.name)
            if new is None or self.table.put_node(obj):
                narrow = isinstance(old, Node) and new is not None and only_gains_taints(old, obj)
                if narrow and isinstance(old, Node):
                    self._news.tainted.add(old.spec.taints)
                self._stir(sweeping=not narrow)
        elif isinstance(obj, _READ_BY_PLUGINS) or (
            isinstance(obj, _SPREADING_OWNERS) and (not old or not new or isinstance(obj, ReplicationController))
        ):
            self._plans = {}
            self._stir()

    def next_turn(self) -> Turn | None:
        """The pod to try now. It stays first until it is bound, nominated or parked."""
        only = self._news.concerns if self.hurried and not self._spreads_by_default else None
        if self._may_have_room:
            self._may_have_room = False
            self.queue.wake(only=only)
        turn = self.queue.peek()
        if turn is None and self.queue.wake(unless_tried_at=self.moment, only=only):
            turn = self.queue.peek()
        if turn is None:
            self._news = News()
        return turn

    def plan(self, pod: Pod) -> Plan:
        if self._layout != self.table.layout:
            self._forget()
        shape = self.table.shapes.of(pod)
        plan = self._plans.get(shape.kin)
        if plan is None or plan.subject.shape is not shape:
            profile = self.profiles.get(pod.spec.scheduler_name) or next(iter(self.profiles.values()))
            subject = Subject(shape, self.table, self.table.facts, self.view, self.view.behaviours, profile.arguments)
            if len(self._plans) >= _REMEMBERED_PLANS:
                self._plans.clear()
            plan = self._plans[shape.kin] = Plan(subject, profile, plan)
        return plan

    def nominees(self, pod: Pod) -> Nominees:
        nominees: dict[int, list[Shape]] = {}
        for key, (node, shape) in self.nominations.items():
            if key != pod.key and shape.priority >= pod.priority and node in self.table.facts.rows:
                nominees.setdefault(self.table.facts.rows[node], []).append(shape)
        return nominees

    def best_nodes(self, pod: Pod) -> Ints:
        """The rows of the nodes that tie for the pod, which are none if it fits nowhere."""
        plan = self.plan(pod)
        mask = plan.feasible(self.nominees(pod))
        if pod.status.nominated_node:
            nominated = mask & self.table.facts.named([pod.status.nominated_node])
            mask = nominated if nominated.any() else mask
        return plan.best(self._feasible(mask))

    def failure(self, pod: Pod, now: datetime) -> Failure:
        """The verdict on a pod that fits nowhere."""
        size, plan = self.table.facts.size, self.plan(pod)
        if not size:
            return Failure("no nodes available to schedule pods", [])
        nominees = self.nominees(pod)
        reported = report(plan, nominees, pod.status.nominated_node)
        if rejection := plan.rejection():
            message = f"0/{size} nodes are available: {rejection.reason}."
            if self.view.behaviours.prefilter_failure_ends_message:
                return Failure(message, [])
        else:
            message = unavailable(size, reported.reasons)
        if not plan.profile.preempts:
            return Failure(message, [], keeps_nomination=True)
        found = preempt(plan, pod, reported, nominees, now)
        tail = f" preemption: {found.message}" if found.message else ""
        return Failure(message + tail, found.candidates, found.keeps_nomination)

    def volume_bindings(
        self, pod: Pod, node: str
    ) -> list[tuple[storage.PersistentVolumeClaim, storage.PersistentVolume | None]]:
        return volumebinding.bindings(self.plan(pod).subject, self.table.facts.rows[node])

    def _feasible(self, mask: Mask) -> Feasible:
        if self._latest and self._latest[0] is mask:
            return self._latest[1]
        key = mask.tobytes()
        feasible = self._outcomes.get(key)
        if feasible is None:
            if len(self._outcomes) >= _REMEMBERED_OUTCOMES:
                self._outcomes.clear()
            feasible = self._outcomes[key] = Feasible(mask)
        self._latest = mask, feasible
        return feasible

    def _forget(self) -> None:
        self._layout = self.table.layout
        self._plans, self._outcomes, self._latest = {}, {}, None

    def _stir(self, *, sweeping: bool = True) -> None:
        self._news.sweeping |= sweeping
        self.moment += 1
        self._may_have_room = True

    def _observe_pod(self, old: Pod | None, new: Pod | None) -> None:
        table = self.table
        before = table.pods_on[old.node].get(old.key) if old and old.node else None
        if before and old and new and _only_status_changed(old, new):
            return
        after = table.shapes.of(new) if new and _holds_room(new) else None
        if old and before:
            table.remove_pod(old.key, old.node)
            self._stir(sweeping=not (new and after and _stays_as_it_is(old, new)))
        if new and after:
            self._news.note_pod(after)
            table.add_pod(new.key, after, new.node)
            self.moment += 1
        if new and not new.node:
            self._track_waiting(new)
        elif old and not old.node:
            self.queue.remove(old.key)
            if self.nominations.pop(old.key, None):
                self._stir()

    def _track_waiting(self, pod: Pod) -> None:
        spec = pod.spec
        waits = pod.active and not spec.scheduling_gates and spec.scheduler_name in self.profiles
        shape, nominated = self.table.shapes.of(pod), pod.status.nominated_node if waits else ""
        if waits:
            self.queue.put(pod.key, (pod.key, shape) if nominated else shape, shape.priority)
        else:
            self.queue.remove(pod.key)
        if self.nominations.get(pod.key, ("", shape)) != (nominated, shape):
            self.nominations.pop(pod.key, None)
            if nominated:
                self.nominations[pod.key] = (nominated, shape)
                self.table.expect(shape)
            self._stir()


def _stays_as_it_is(old: Pod, new: Pod) -> bool:
    """It may have begun to terminate."""
    same = old.spec is new.spec and old.metadata.labels is new.metadata.labels and old.node == new.node
    return same and old.status.resized == new.status.resized and _holds_room(new)


def _only_status_changed(old: Pod, new: Pod) -> bool:
    return old.metadata is new.metadata and _stays_as_it_is(old, new)
