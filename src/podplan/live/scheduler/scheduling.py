"""The scheduling loop of a real cluster: it asks the engine where each pod goes, and writes the answer."""

import random
import threading
import time
from collections.abc import Callable, Hashable
from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from podplan.live.client.connection import Connection, status_code
from podplan.live.scheduler.assume_cache import AssumeCache
from podplan.live.scheduler.event_loop import EventLoop, OnDone, RequestPool
from podplan.live.scheduler.informer_cache import InformerCache
from podplan.live.scheduler.leader_election import LeaderElector
from podplan.live.scheduler.reflector import WATCHED_KINDS, Changed, Listed, Reflector
from podplan.live.scheduler.unsupported import why_unsupported
from podplan.live.scheduler.writes import PendingStatus, Writer
from podplan.live.snapshot.collect import server_version
from podplan.model.errors import PodplanError
from podplan.model.pods import REASON_SCHEDULER_ERROR, REASON_UNSCHEDULABLE, Pod
from podplan.model.versions import Behaviours, behaviours_of
from podplan.model.warnings import Warnings
from podplan.scheduler.preemption import Candidate
from podplan.scheduler.profile import Profile
from podplan.simulator.load.loader import choose_version

_MAX_PENDING_WRITES = 128  # decisions that ran far ahead of their writes would be stale when they land
_MAX_PENDING_EVENTS = 10_000
_INITIAL_BACKOFF_SECONDS = 1
_MAX_BACKOFF_SECONDS = 10
_DIAGNOSIS_SECONDS = 1  # replicas that fit nowhere get a new message at most this often, however busy the cluster is
_SHUTDOWN_SECONDS = 5


class Log(NamedTuple):
    """Where the scheduler's lines go."""

    event: Callable[[str], None]
    status: Callable[[str], None]
    warning: Callable[[str], None]


def _server_behaviours(connection: Connection, log: Log) -> Behaviours:
    warnings = Warnings()
    version = choose_version(None, {server_version(connection)}, warnings)
    for warning in warnings.grouped():
        log.warning(str(warning))
    return behaviours_of(version)


class LiveScheduler:
    """Schedules pods for one leadership. With no `elector` it is a dry run, which takes every write to succeed.

    As in kube-scheduler, a decision is assumed in the cache at once, and undone if its write fails.
    """

    def __init__(
        self, connection: Connection, name: str, profile: Profile, log: Log, elector: LeaderElector | None
    ) -> None:
        """List the cluster. Raise PodplanError if that fails."""
        self._log = log
        self._elector = elector
        self._writer = Writer(connection, name, elector) if elector else None
        self._backing_off: set[str] = set()
        self._last_backoff: dict[str, float] = {}
        """Seconds, by the UID of each pod for which a write has failed."""
        self._just_diagnosed: dict[Hashable, bool] = {}
        """The groups of replicas that just got a message, and whether another attempt has been put off since."""

        self._reflectors = [Reflector(connection, kind) for kind in WATCHED_KINDS]
        objects = InformerCache(_server_behaviours(connection, log))
        for reflector in self._reflectors:
            for obj in reflector.relist().objects:
                objects.put(obj)
        self._cache = AssumeCache(objects, {name: profile}, on_pod_deleted=self._forget_backoff)
        self._engine = self._cache.engine
        self._loop = EventLoop()
        self._writes = RequestPool(self._loop, threads=8)
        self._events = RequestPool(self._loop, threads=8)  # with fewer, a backlog grows under steady load
        log.status(f"Scheduling the pods whose schedulerName is {name}, at {connection.server}")

    @property
    def has_pending_writes(self) -> bool:
        return self._writes.pending > 0

    def run(self, should_stop: Callable[[], bool]) -> None:
        """Schedule until `should_stop` returns True, then finish the writes. Raise LeaseLostError if the Lease goes."""

        def post(update: Listed | Changed) -> None:
            self._loop.post(partial(self._cache.apply, update))

        stopped = threading.Event()
        for reflector in self._reflectors:
            self._loop.start_thread(partial(reflector.run, post, self._log.warning, stopped))
        try:
            while not should_stop():
                if self._elector:
                    self._elector.check()
                busy = self._writes.pending < _MAX_PENDING_WRITES and self._schedule_one()
                self._loop.run_once(wait=not busy)
            deadline = time.monotonic() + _SHUTDOWN_SECONDS
            while (self._writes.pending or self._events.pending) and time.monotonic() < deadline:
                self._loop.run_once(wait=True)
        finally:
            stopped.set()
            self._writes.close()
            self._events.close()

    def _schedule_one(self) -> bool:
        """Try the first pod in the queue. Return False if there is none."""
        engine = self._engine
        queued = engine.next_pod()
        if queued is None:
            return False
        pod = self._cache.pod(queued.key)
        assert pod is not None
        if pod.uid in self._backing_off:
            engine.queue.remove(pod.key)
        elif message := why_unsupported(self._cache.objects, pod):
            self._mark_unschedulable(pod, PendingStatus(REASON_UNSCHEDULABLE, message))
        elif len(rows := engine.best_nodes(pod)):
            self._bind(pod, engine.nodes[rows[random.randrange(len(rows))]].name)
        else:
            self._handle_no_fit(pod)
        return True

    def _bind(self, pod: Pod, node: str) -> None:
        def on_done(error: PodplanError | None) -> None:
            if error is None:
                self._forget_backoff(pod)
                self._record_event(pod, "Scheduled", f"Successfully assigned {pod.key} to {node}")
                return
            self._cache.assume(pod, node="")
            self._back_off(pod)
            if status_code(error) not in (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT):  # gone, or bound by another
                self._set_status(pod, PendingStatus(REASON_SCHEDULER_ERROR, f"Binding rejected: {error}"))

        self._cache.assume(pod, node=node)
        self._write(pod, lambda writer: writer.bind(pod, node), on_done)

    def _handle_no_fit(self, pod: Pod) -> None:
        """Preempt for a pod that fits nowhere, or else say why it is Pending."""
        engine, nominated = self._engine, pod.status.nominated_node
        # A nominated pod is a group of its own.
        group = engine.shape(pod), pod.key if nominated else ""
        if group in self._just_diagnosed:
            self._just_diagnosed[group] = True
            engine.queue.mark_unschedulable(pod.key, engine.generation)
            return

        def allow_diagnosis() -> None:
            if self._just_diagnosed.pop(group):
                engine.queue.retry_unschedulable()

        failure = engine.failure(pod)
        if failure.candidates:
            candidate = random.choice(failure.candidates)
            self._set_status(pod, PendingStatus(REASON_UNSCHEDULABLE, failure.message, candidate.node))
            self._preempt(pod, candidate)
        elif nominated and not failure.keeps_nomination:
            self._set_status(pod, PendingStatus(REASON_UNSCHEDULABLE, failure.message))
        else:
            self._mark_unschedulable(pod, PendingStatus(REASON_UNSCHEDULABLE, failure.message, nominated))
            self._just_diagnosed[group] = False
            self._loop.call_later(_DIAGNOSIS_SECONDS, allow_diagnosis)

    def _preempt(self, pod: Pod, candidate: Candidate) -> None:
        """Delete the victims, and clear the nominations of lower-priority pods for their node."""

        def on_done(victim: Pod, error: PodplanError | None) -> None:
            if error is None:
                self._record_event(victim, "Preempted", f"Preempted by pod {pod.uid} on node {candidate.node}")
                return
            self._cache.assume(victim, preempted_at=None)
            self._back_off(pod)
            current = self._cache.latest(pod)
            if current and not current.node:
                self._set_status(
                    current, PendingStatus(REASON_SCHEDULER_ERROR, f"{victim.key} cannot be preempted: {error}")
                )

        for victim in candidate.victims:
            self._cache.assume(victim, preempted_at=datetime.now(UTC))
            self._write(victim, partial(Writer.preempt, victim=victim), partial(on_done, victim))
        for key, (node, shape) in list(self._engine.nominations.items()):
            nominee = self._cache.pod(key)
            if nominee and node == candidate.node and shape.priority < pod.priority:
                self._set_status(nominee, PendingStatus(nominee.status.waiting_reason, nominee.status.waiting_message))

    def _mark_unschedulable(self, pod: Pod, status: PendingStatus) -> None:
        """Give a pod and its replicas this status, and leave them until the cluster changes."""
        self._engine.queue.mark_unschedulable(pod.key, self._engine.generation)
        for key in self._engine.queue.replicas_of(pod.key):
            replica = self._cache.pod(key)
            if replica and replica.uid not in self._backing_off:
                self._set_status(replica, status)

    def _set_status(self, pod: Pod, status: PendingStatus) -> None:
        """Write a Pending pod's status if it has changed, and record an Event if its message has."""

        def on_done(error: PodplanError | None) -> None:
            if error and status_code(error) != HTTPStatus.NOT_FOUND:
                self._log.warning(f"the status of {pod.key} cannot be written: {error}")
                self._cache.assume(pod, pending_status=None)
                self._back_off(pod)

        old = PendingStatus(pod.status.waiting_reason, pod.status.waiting_message, pod.status.nominated_node)
        if status != old:
            self._cache.assume(pod, pending_status=status)
            self._write(pod, lambda writer: writer.set_pending_status(pod, status), on_done)
        if status.message != old.message:
            self._record_event(pod, "FailedScheduling", status.message)

    def _back_off(self, pod: Pod) -> None:
        """Keep a pod out of the queue after a failed write, twice as long each time."""

        def requeue() -> None:
            self._backing_off.discard(pod.uid)
            current = self._cache.latest(pod)
            if current and not current.node:
                self._engine.observe(current, current)
                self._engine.queue.retry_unschedulable()
            else:
                self._forget_backoff(pod)

        if pod.uid not in self._backing_off:
            last = self._last_backoff.get(pod.uid)
            seconds = min(2 * last, _MAX_BACKOFF_SECONDS) if last else _INITIAL_BACKOFF_SECONDS
            self._backing_off.add(pod.uid)
            self._last_backoff[pod.uid] = seconds
            self._loop.call_later(seconds, requeue)

    def _forget_backoff(self, pod: Pod) -> None:
        self._last_backoff.pop(pod.uid, None)

    def _write(self, pod: Pod, request: Callable[[Writer], None], on_done: OnDone) -> None:
        if self._writer:
            self._writes.submit(pod.key, partial(request, self._writer), on_done)
        else:
            on_done(None)

    def _record_event(self, pod: Pod, reason: str, message: str) -> None:
        def on_done(error: PodplanError | None) -> None:
            if error:
                self._log.warning(f"an Event about {pod.key} was lost: {error}")

        if self._writer is None:
            self._log.event(f"(dry run) {reason} {pod.key}: {message}")
            return
        self._log.event(f"{reason} {pod.key}: {message}")
        if self._events.pending < _MAX_PENDING_EVENTS:
            self._events.submit(pod.key, partial(self._writer.record_event, pod, reason, message), on_done)
