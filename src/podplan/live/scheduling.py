"""podplan's engine as a real cluster's scheduler."""

import random
import time
from collections.abc import Callable, Hashable
from datetime import UTC, datetime
from functools import partial

from podplan.cluster.loading import choose_version
from podplan.live import writes
from podplan.live.beliefs import Beliefs
from podplan.live.connection import Connection, RefusedError
from podplan.live.errands import Couriers, Inbox, Outcome, Task
from podplan.live.feeds import WATCHED, Feed
from podplan.live.mirror import Mirror
from podplan.live.refusals import refusal_of
from podplan.live.survey import server_version
from podplan.model.errors import PodplanError
from podplan.model.pods import Pod
from podplan.model.versions import Behaviours, behaviours_of
from podplan.model.warnings import Warnings
from podplan.scheduler.preemption import Candidate

_UNSCHEDULABLE, _ERROR = "Unschedulable", "SchedulerError"
_MOST_WRITES, _MOST_EVENTS = 128, 10_000
_FIRST_REST, _LONGEST_REST, _CALM, _FAREWELL = 1, 10, 1, 5
"""Seconds. Pods that are alike are explained at most once in _CALM, however busy the cluster is."""


def _behaviours(reported: str, complain: Callable[[str], None]) -> Behaviours:
    version = choose_version(None, {reported}, warnings := Warnings())
    for warning in warnings.folded():
        complain(str(warning))
    return behaviours_of(version)


class LiveScheduler:
    def __init__(
        self,
        connection: Connection,
        name: str,
        *,
        dry_run: bool,
        say: Callable[[str], None],
        complain: Callable[[str], None],
    ) -> None:
        """Lists the cluster. A failure here is final, where later ones are waited out."""
        self._connection, self._name, self._dry_run = connection, name, dry_run
        self._say, self._complain = say, complain
        self._feeds = [Feed(connection, kind) for kind in WATCHED]
        mirror = Mirror(_behaviours(server_version(connection), complain))
        for feed in self._feeds:
            for obj in feed.relist().objects:
                mirror.put(obj)
        self._beliefs = Beliefs(mirror, name)
        self._engine = self._beliefs.engine
        self._inbox = Inbox()
        self._writers, self._recorders = Couriers(self._inbox, 8), Couriers(self._inbox, 2)
        self._resting: set[str] = set()
        self._rests: dict[str, float] = {}
        self._calm: dict[Hashable, bool] = {}
        """The groups that were just explained, and whether another attempt has been put off since."""
        self._stopping = False

    def stop(self) -> None:
        """Safe in a signal handler, and from any thread."""
        self._stopping = True

    def run(self) -> None:
        inbox = self._inbox
        for feed in self._feeds:
            inbox.spawn(
                partial(feed.follow, lambda news: inbox.post(partial(self._beliefs.learn, news)), self._complain)
            )
        while not self._stopping:
            # Decisions do not run far ahead of their writes, or they would be stale when they land.
            decided = self._writers.under_way < _MOST_WRITES and self._take_turn()
            inbox.work(wait=not decided)
        deadline = time.monotonic() + _FAREWELL
        while (self._writers.under_way or self._recorders.under_way) and time.monotonic() < deadline:
            inbox.work(wait=True)

    def _take_turn(self) -> bool:
        engine = self._engine
        turn = engine.next_turn()
        if turn is None:
            return False
        pod = self._beliefs.pod(turn.pod)
        assert pod is not None
        if pod.uid in self._resting:
            engine.queue.remove(pod.key)
        elif refusal := refusal_of(self._beliefs.mirror, pod):
            self._park(pod, refusal, "")
        elif len(rows := engine.best_nodes(pod)):
            self._bind(pod, engine.table.facts.nodes[rows[random.randrange(len(rows))]].name)
        elif turn.retry:
            engine.queue.park(pod.key, None)
        else:
            self._fail(pod)
        return True

    def _write(self, pod: Pod, request: Task, outcome: Outcome) -> None:
        if self._dry_run:
            outcome(None)
        else:
            self._writers.send(pod.key, request, outcome)

    def _record(self, pod: Pod, reason: str, message: str) -> None:
        def recorded(error: PodplanError | None) -> None:
            if error:
                self._complain(f"an Event about {pod.key} was lost: {error}")

        self._say(f"{'(dry run) ' * self._dry_run}{reason} {pod.key}: {message}")
        if not self._dry_run and self._recorders.under_way < _MOST_EVENTS:
            request = partial(writes.record, self._connection, pod, self._name, reason, message)
            self._recorders.send(pod.key, request, recorded)

    def _bind(self, pod: Pod, node: str) -> None:
        def answered(error: PodplanError | None) -> None:
            if error is None:
                self._rests.pop(pod.uid, None)
                self._record(pod, "Scheduled", f"Successfully assigned {pod.key} to {node}")
                return
            self._beliefs.assume(pod, node="")
            self._rest(pod)
            if not (isinstance(error, RefusedError) and error.code in (404, 409)):  # gone, or bound by another
                self._tell(pod, _ERROR, f"Binding rejected: {error}", "")

        self._beliefs.assume(pod, node=node)
        self._write(pod, partial(writes.bind, self._connection, pod, node), answered)

    def _rest(self, pod: Pod) -> None:
        """Keeps a pod out of the queue for a while, twice as long each time."""

        def wake() -> None:
            self._resting.discard(pod.uid)
            current = self._beliefs.pod(pod.key)
            if current and current.uid == pod.uid and not current.node:
                self._engine.observe(current, current)
                self._engine.queue.wake()
            else:
                self._rests.pop(pod.uid, None)

        if pod.uid not in self._resting:
            self._resting.add(pod.uid)
            seconds = self._rests[pod.uid] = min(2 * self._rests.get(pod.uid, _FIRST_REST / 2), _LONGEST_REST)
            self._inbox.after(seconds, wake)

    def _tell(self, pod: Pod, reason: str, message: str, nominated: str) -> None:
        def answered(error: PodplanError | None) -> None:
            if error and not (isinstance(error, RefusedError) and error.code == 404):
                self._complain(f"the status of {pod.key} cannot be written: {error}")
                self._beliefs.assume(pod, waiting=None)
                self._rest(pod)

        status, waiting = pod.status, (reason, message, nominated)
        if (status.waiting_reason, status.waiting_message, status.nominated_node) != waiting:
            self._beliefs.assume(pod, waiting=waiting)
            self._write(pod, partial(writes.mark_waiting, self._connection, pod, *waiting), answered)
        if message != status.waiting_message:
            self._record(pod, "FailedScheduling", message)

    def _park(self, pod: Pod, message: str, nominated: str) -> None:
        for key in list(self._engine.queue.park(pod.key, self._engine.moment)):
            if (alike := self._beliefs.pod(key)) and alike.uid not in self._resting:
                self._tell(alike, _UNSCHEDULABLE, message, nominated)

    def _fail(self, pod: Pod) -> None:
        engine, nominated = self._engine, pod.status.nominated_node
        group = engine.table.shapes.of(pod), nominated and pod.key
        if group in self._calm:
            self._calm[group] = True
            engine.queue.park(pod.key, engine.moment)
            return
        failure = engine.failure(pod, datetime.now(UTC))
        if failure.candidates:
            candidate = random.choice(failure.candidates)
            self._tell(pod, _UNSCHEDULABLE, failure.message, candidate.node)
            self._preempt(pod, candidate)
        elif nominated and not failure.keeps_nomination:
            self._tell(pod, _UNSCHEDULABLE, failure.message, "")
        else:
            self._park(pod, failure.message, nominated)
            self._calm[group] = False
            self._inbox.after(_CALM, lambda: self._calm.pop(group) and engine.queue.wake())

    def _preempt(self, pod: Pod, candidate: Candidate) -> None:
        def answered(victim: Pod, error: PodplanError | None) -> None:
            if error is None:
                self._record(victim, "Preempted", f"Preempted by pod {pod.uid} on node {candidate.node}")
                return
            self._beliefs.assume(victim, evicted_at=None)
            self._rest(pod)
            if (current := self._beliefs.pod(pod.key)) and current.uid == pod.uid and not current.node:
                self._tell(current, _ERROR, f"{victim.key} cannot be preempted: {error}", "")

        for victim in candidate.victims:
            self._beliefs.assume(victim, evicted_at=datetime.now(UTC))
            self._write(
                victim, partial(writes.preempt, self._connection, victim, self._name), partial(answered, victim)
            )
        for key, (node, shape) in list(self._engine.nominations.items()):
            if node == candidate.node and shape.priority < pod.priority and (nominee := self._beliefs.pod(key)):
                self._tell(nominee, nominee.status.waiting_reason, nominee.status.waiting_message, "")
