"""The scheduler: it is told of each write in the cluster, and says what to do with the next waiting pod."""

import copy
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from enum import IntEnum
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from podplan.model.base import Object
from podplan.model.devices import DeviceClass, ResourceClaim
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.policies import PodDisruptionBudget
from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.devices import DEVICE_KINDS, DeviceCache
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField
from podplan.scheduler.cache.scopes import NodeScope
from podplan.scheduler.cache.shapes import MOST_DEVICES, NON_ZERO, PodShape, ShapeCache
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.diagnosis import Diagnosis, diagnose, fit_error_message
from podplan.scheduler.framework import PluginContext, PodField, PostFilterStatus, Reservation, SchedulerPlugin
from podplan.scheduler.hints import Change, ClusterEvent, queueing_hint
from podplan.scheduler.preemption import Candidate, Preemption, preemption_may_help
from podplan.scheduler.prepared import Generations, NominatedPods, PreparedPod, PreparedPodCache
from podplan.scheduler.profile import Profile
from podplan.scheduler.queue import QueuedPod, SchedulingQueue
from podplan.scheduler.scorers import FeasibleNodes
from podplan.scheduler.victims import VictimCache

_MAX_CACHED_FEASIBLE_SETS = 32  # more would only push the arrays in use out of the processor's cache


class Messages(IntEnum):
    """Which messages unschedulable pods get. The fewer are read, the less work it takes; no placement depends on it."""

    NONE = 0
    """A pod is marked unschedulable, with no message."""
    FIRST = 1
    """A pod keeps its first message, and is tried again only if it may succeed."""
    CURRENT = 2
    """A pod is tried again after any change, so that its message is true whenever the cluster is at rest."""


class FitFailure(NamedTuple):
    """Why a pod fits nowhere, and the equally good nodes on which preemption would make room."""

    message: str
    candidates: list[Candidate]
    keeps_nomination: bool = False
    """True if the pod was not eligible to preempt, so that it keeps any nominated node."""
    is_error: bool = False
    """True if a plugin failed, so that the attempt gave no verdict."""
    deallocated: ResourceClaim | None = None
    """A claim to write without its allocation, after which the pod is tried again."""


class Nomination(NamedTuple):
    node: str
    shape: PodShape


def _holds_resources(pod: Pod) -> bool:
    return bool(pod.node) and not pod.finished


def _same_shape(shape: PodShape, old: Pod, new: Pod) -> bool:
    """Return True if a write to a pod of this shape is sure to leave it so, as most writes of its status do."""
    unchanged = old.metadata is new.metadata and old.spec is new.spec and old.status.resized == new.status.resized
    return unchanged and not shape.device_claims


def _creation_time(pod: Pod) -> float:
    created = pod.metadata.creation_timestamp
    return created.timestamp() if created else 0


def _readers_of(plugins: list[SchedulerPlugin], kind: type) -> list[SchedulerPlugin]:
    return [plugin for plugin in plugins if issubclass(kind, plugin.reads.kinds)]


def _node_readers_of(plugins: list[SchedulerPlugin], fields: NodeField) -> list[SchedulerPlugin]:
    return [plugin for plugin in plugins if fields & plugin.reads.node_fields]


def _feasible_nodes(mask: bytes) -> FeasibleNodes:
    return FeasibleNodes(np.frombuffer(mask, np.bool_))


class Scheduler:
    """kube-scheduler's cache, queue and scheduling cycle. It writes nothing, so its caller binds and evicts."""

    def __init__(self, view: ClusterView, profiles: Mapping[str, Profile]) -> None:
        """Load the view's nodes and pods. The queue takes the pods whose schedulerName has a profile."""
        self.view = view
        self.profiles = profiles
        self.queue = SchedulingQueue()
        self.nominations: dict[str, Nomination] = {}
        """By pod key."""
        self.generation = 0
        """Counts the writes that could change a verdict."""
        self.messages = Messages.CURRENT
        self.may_preempt = True

        plugins = [plugin for profile in profiles.values() for plugin in profile.plugins]
        self.reads_pod_names = any(PodField.NAME in plugin.reads.pod_fields for plugin in plugins)
        """True if a plugin may treat replicas differently, so that no two pods are interchangeable."""
        self._shapes = ShapeCache(view.behaviours, by_name=self.reads_pod_names)
        self.devices = DeviceCache(view)
        self._table = NodeTable(view.all(Node), filter(_holds_resources, view.all(Pod)), self._shapes, self.devices)
        self.scope = NodeScope(self._table, view)
        """Every node, as it is."""
        self._plugins = list(dict.fromkeys(plugins))
        self._generations: Generations = {key: object() for key in (*self._plugins, *NodeField)}
        self._readers: Callable[[type], list[SchedulerPlugin]] = cache(partial(_readers_of, self._plugins))
        self._node_readers = cache(partial(_node_readers_of, self._plugins))
        self._prepared = PreparedPodCache()
        self._victims = VictimCache(self.scope)
        self._feasible_nodes = lru_cache(_MAX_CACHED_FEASIBLE_SETS)(_feasible_nodes)
        self._vacated: set[str] = set()
        """The nodes that a pod or a nomination has left since the last scheduling cycle."""
        for pod in sorted((pod for pod in view.all(Pod) if not pod.node), key=_creation_time):
            self._observe_waiting_pod(pod)

    def fork(self, view: ClusterView) -> "Scheduler":
        """Return an independent scheduler for a fork of the view."""
        fork = copy.copy(self)
        fork.view = view
        fork.queue = self.queue.fork()
        fork.nominations = self.nominations.copy()
        fork.messages = Messages.CURRENT
        fork.devices = self.devices.fork(view)
        fork._table = self._table.fork(fork.devices)
        fork.scope = NodeScope(fork._table, view)
        fork._victims = VictimCache(fork.scope)
        fork._vacated = self._vacated.copy()
        return fork

    # What the cache holds

    @property
    def nodes(self) -> NodeArrays:
        return self._table.nodes

    def shape(self, pod: Pod) -> PodShape:
        return self._shapes.of(pod, self.devices.claims_of(pod))

    def pods_on(self, node: str) -> Mapping[str, PodShape]:
        """Return, by key, the pods that hold resources on a node."""
        return self._table.pods_on[node]

    def requested_resources(self) -> list[str]:
        """Return the resources that some placed pod requests, and `pods`."""
        return [name for name in self._table.resources() if name not in (MOST_DEVICES, *NON_ZERO.values())]

    def has_pods_below(self, priority: int) -> bool:
        """Return True if a placed pod has a lower priority, so that preemption might find a victim."""
        return min(self._table.priorities, default=priority) < priority

    # The scheduling cycle

    def next_pod(self) -> QueuedPod | None:
        """Return the pod to try now. It stays first until it is bound, nominated or marked unschedulable."""
        queue = self.queue
        if self._vacated:
            rows = [self.nodes.rows[node] for node in self._vacated if node in self.nodes.rows]
            self._vacated.clear()
            queue.mark_due(queue.hints.with_room_on(self.scope, rows, self._nominated_from))
            queue.retry_due()
        if queued := queue.peek():
            return queued
        queue.retry_due()
        if self.messages is Messages.CURRENT and queue.peek() is None:
            queue.retry_outdated(self.generation)
        return queue.peek()

    def prepare(self, pod: Pod) -> PreparedPod:
        """Return the pod's filters and scorers. A pod of an unknown scheduler gets those of the first profile."""
        shape = self.shape(pod)
        return self._prepared.prepare(shape, self._profile(shape), self.scope, self._generations)

    def nominated_pods(self, pod: Pod) -> NominatedPods:
        """Return the other pods that are nominated for a node and have no lower a priority."""
        return self._nominated_from(pod.priority, except_for=pod.key)

    def best_nodes(self, pod: Pod) -> Ints:
        """Return the rows of the nodes that tie for the highest score. There are none if the pod fits nowhere."""
        prepared = self.prepare(pod)
        feasible = prepared.feasible(self.nominated_pods(pod))
        if pod.status.nominated_node:
            row = self.nodes.rows.get(pod.status.nominated_node)
            if row is not None and feasible[row]:
                return np.array([row])
        return prepared.best(self._feasible_nodes(feasible.tobytes()))

    def post_filter_may_help(self, pod: Pod) -> bool:
        """Return False if `failure` would give a pod that fits nowhere nothing but a message."""
        prepared = self.prepare(pod)
        if pod.status.nominated_node or prepared.shape.device_claims:
            return True
        return self._preempts(prepared) and self.has_pods_below(pod.priority) and preemption_may_help(prepared)

    def _preempts(self, prepared: PreparedPod) -> bool:
        never = prepared.shape.spec.preemption_policy == "Never"
        return self.may_preempt and prepared.profile.preemption is not None and not never

    def failure(self, pod: Pod) -> FitFailure:
        """Return the message and the preemption candidates of a pod that fits nowhere."""
        if not self.nodes:
            return FitFailure("no nodes available to schedule pods", [])
        prepared, nominated = self.prepare(pod), self.nominated_pods(pod)
        if error := prepared.error(nominated):
            return FitFailure(error, [], is_error=True)
        diagnosis = diagnose(prepared, nominated, pod.status.nominated_node)
        plugin, status = self._post_filter(prepared, pod, diagnosis)
        if diagnosis.pre_filter_reason:
            message = f"0/{len(self.nodes)} nodes are available: {diagnosis.pre_filter_reason}."
            # A PostFilter plugin whose own PreFilter has not run fails too, and preemption then gets no turn.
            if self.view.behaviours.prefilter_failure_ends_message and plugin is not diagnosis.pre_filter_plugin:
                return FitFailure(message, [])
        else:
            message = fit_error_message(len(self.nodes), diagnosis.reasons)
        if prepared.profile.preemption is None or not self.may_preempt:
            return FitFailure(
                f"{message} {status.message}".rstrip(), [], keeps_nomination=True, deallocated=status.deallocated
            )
        result = Preemption(prepared, pod, nominated, self._victims).run(diagnosis, prepared.profile.preemption)
        if result.message:
            earlier = f"{status.message}, " if status.message and not result.is_error else ""
            message += f" {earlier}preemption: {result.message}"
        return FitFailure(message, result.candidates, result.keeps_nomination, deallocated=status.deallocated)

    def _post_filter(
        self, prepared: PreparedPod, pod: Pod, diagnosis: Diagnosis
    ) -> tuple[SchedulerPlugin | None, PostFilterStatus]:
        """Return the first plugin that has something to say of the failed attempt, and what it says."""
        context = self._context(pod)
        for plugin in prepared.profile.post_filter_plugins:
            if status := plugin.post_filter(context, pod, diagnosis.rows_of(plugin)):
                return plugin, status
        return None, PostFilterStatus("")

    def mark_unschedulable(self, pod: Pod, failure: FitFailure | None = None) -> None:
        """Set a pod and its replicas aside until a change may help them."""
        hint = self.queue.hint_of(pod.key)
        if hint is None:
            prepared = self.prepare(pod)
            preempts = not failure.keeps_nomination if failure else self._preempts(prepared)
            hint = queueing_hint(prepared, pod.status.nominated_node, preempts=preempts)
        self.queue.mark_unschedulable(pod.key, self.message_generation, hint)

    @property
    def message_generation(self) -> int | None:
        """The generation for which the message of a pod that fails now is true, or None if it may get no new one."""
        return self.generation if self.messages is Messages.CURRENT else None

    def reserve(self, pod: Pod, node: str) -> list[Reservation]:
        """Return what must be bound together with the pod on a node that passed the filters."""
        context = self._context(pod)
        plugins, row = self._profile(context.pod).reserve_plugins, context.nodes.rows[node]
        return [binding for plugin in plugins for binding in plugin.reserve(context, pod, row)]

    def unreserve(self, pod: Pod) -> list[ResourceClaim]:
        """Return the claims that a pod gives up when it leaves its node, as they then are."""
        context = self._context(pod)
        return [
            claim for plugin in self._profile(context.pod).reserve_plugins for claim in plugin.unreserve(context, pod)
        ]

    def _context(self, pod: Pod) -> PluginContext:
        return PluginContext(self.shape(pod), self.nodes, self.view, self.devices)

    def _profile(self, shape: PodShape) -> Profile:
        return self.profiles.get(shape.spec.scheduler_name) or next(iter(self.profiles.values()))

    def _nominated_from(self, priority: int, except_for: str = "") -> NominatedPods:
        nominated: dict[int, Counter[PodShape]] = {}
        for key, (node, shape) in self.nominations.items():
            if key != except_for and shape.priority >= priority and node in self.nodes.rows:
                nominated.setdefault(self.nodes.rows[node], Counter())[shape] += 1
        return nominated

    # Following the cluster's writes

    def observe(self, old: Object | None, new: Object | None) -> None:
        """Take in one write. A creation has no `old`, and a deletion no `new`."""
        obj = new or old
        if type(obj) is Pod:
            self._observe_pod(old, new)  # type: ignore[arg-type]
        elif isinstance(obj, Node):
            self._observe_node(obj, deleted=new is None)
        else:
            if isinstance(obj, PodDisruptionBudget):
                self._observe_budget(old, new)  # type: ignore[arg-type]
            if isinstance(obj, DEVICE_KINDS):
                self._observe_devices(obj, deleted=new is None)
            if affected := [plugin for plugin in self._readers(type(obj)) if plugin.is_affected_by(old, new)]:
                self._invalidate(affected, affected)

    def _observe_budget(self, old: PodDisruptionBudget | None, new: PodDisruptionBudget | None) -> None:
        if old is None or new is None or old.spec.requirements != new.spec.requirements:
            self._victims = VictimCache(self.scope)
        else:
            self._victims.update_budget(old, new)

    def _observe_devices(self, obj: Object, *, deleted: bool) -> None:
        self.devices.observe(obj, deleted=deleted)
        if isinstance(obj, DeviceClass):  # it may back a resource that a waiting pod requests
            for key in list(self.queue):
                if pod := self.view.get(Pod, *key.split("/", 1)):
                    self._observe_waiting_pod(pod)

    def _observe_node(self, node: Node, *, deleted: bool) -> None:
        if deleted:
            self._remove_node(node.key)
        elif node.key in self.nodes.rows:
            self._update_node(node)
        else:
            self._table.add_node(node)
            self._invalidate(self._plugins, ())
            self.queue.retry_unschedulable()

    def _remove_node(self, name: str) -> None:
        hints = self.queue.hints
        hints.remove_row(self.nodes.rows[name])
        self._table.remove_node(name)
        self._invalidate(self._plugins, [Change.NODE_REMOVED, name])
        for shape in self.pods_on(name).values():  # they stay until deleted, but no longer count in any domain
            self._requeue(hints.concerned_by_pod(shape, name))

    def _update_node(self, node: Node) -> None:
        old_taints = self.nodes[self.nodes.rows[node.key]].spec.taints
        changed = self._table.update_node(node)
        readers = self._node_readers(changed)
        if not readers:
            return
        events: list[ClusterEvent] = [node.key]
        if NodeField.TAINTS in changed and set(old_taints) <= set(node.spec.taints):
            events += [Change.TAINT_ADDED, *self._node_readers(changed & ~NodeField.TAINTS)]
        else:
            events += readers
        self._invalidate(changed, events)

    def _invalidate(self, changed: Iterable[SchedulerPlugin | NodeField], events: Iterable[ClusterEvent]) -> None:
        """Have these plugins, and those that read these node fields, prepare again."""
        self._generations = {**self._generations, **{key: object() for key in changed}}
        self._requeue(self.queue.hints.concerned_by(events))

    def _requeue(self, groups: Iterable[Hashable]) -> None:
        """Count a change to the cluster, and retry the groups that it concerns."""
        self.generation += 1
        self.queue.mark_due(groups)
        self.queue.retry_due()

    def _observe_pod(self, old: Pod | None, new: Pod | None) -> None:
        before = None
        if old and old.node:
            self._victims.forget_pod(old)
            before = self._table.pods_on[old.node].get(old.key)
        after = None
        if new and _holds_resources(new):
            self._victims.forget_pod(new)
            after = before if before and old and _same_shape(before, old, new) else self.shape(new)
        same_node = old is not None and new is not None and old.node == new.node
        if same_node and before and before is after:
            return
        same_room = same_node and before and after and (before.usage, before.priority) == (after.usage, after.priority)
        rank = None
        if new and not new.node:
            self._observe_waiting_pod(new)
        elif old and not old.node:
            rank = self.queue.remove(old.key)
            self._nominate(old.key, None)
        if old and before:
            if not same_room:
                self._table.remove_pod(old.key, old.node)
                self._vacated.add(old.node)
            self._requeue(self.queue.hints.concerned_by_pod(before, old.node))
        if new and after:
            if same_room:
                self._table.update_pod(new.key, after, new.node)
            else:
                self._table.add_pod(new.key, after, new.node)
            self.generation += 1
            self.queue.mark_due(self.queue.hints.concerned_by_pod(after, new.node))
            # Pods that had their turn before this one wait for the rest of the queue, as in kube-scheduler's back-off.
            self.queue.retry_due(after_rank=rank)

    def _observe_waiting_pod(self, pod: Pod) -> None:
        shape, nomination = self.shape(pod), None
        if not pod.active or pod.spec.scheduling_gates or pod.spec.scheduler_name not in self.profiles:
            self.queue.remove(pod.key)
        elif pod.status.nominated_node:
            nomination = Nomination(pod.status.nominated_node, shape)
            self.queue.add(pod.key, (pod.key, shape), shape.priority)
        else:
            self.queue.add(pod.key, shape, shape.priority)
        self._nominate(pod.key, nomination)

    def _nominate(self, pod: str, nomination: Nomination | None) -> None:
        """Set, change or clear a pod's nomination."""
        if nomination == self.nominations.get(pod):
            return
        if old := self.nominations.pop(pod, None):
            self._vacated.add(old.node)
            self._requeue(self.queue.hints.concerned_by_pod(old.shape, old.node))
        if nomination:
            self.nominations[pod] = nomination
            self._table.add_terms(nomination.shape)
            self._requeue(self.queue.hints.concerned_by_pod(nomination.shape, nomination.node))
