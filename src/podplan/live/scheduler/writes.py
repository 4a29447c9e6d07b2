"""The scheduler's writes to pods and Events. Besides its Lease, podplan writes nothing else to a real cluster."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

from podplan.cluster.rendering import timestamp
from podplan.live.client.connection import Connection, RefusedError, UnreachableError, status_code
from podplan.live.client.reading import fetch, retrying
from podplan.live.scheduler.leader_election import LeaderElector
from podplan.model.documents import Json
from podplan.model.errors import PodplanError
from podplan.model.pods import PREEMPTED, Pod

_MAX_EVENT_MESSAGE = 1024


class PendingStatus(NamedTuple):
    """The reason and message of a pod's PodScheduled=False condition, and its nominatedNodeName."""

    reason: str
    message: str
    nominated_node: str = ""


def _path(pod: Pod) -> str:
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"


def _condition(kind: str, status: str, reason: str, message: str, since: datetime | None = None) -> Json:
    changed = timestamp(since or datetime.now(UTC))
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": changed}


def _until_answered(request: Callable[[], None]) -> None:
    """Repeat a request for as long as the server cannot be reached."""
    while True:
        with suppress(UnreachableError):
            return retrying(request)


class Writer:
    """Makes the leader's writes. Each try, a retry included, raises LeaseLostError unless the Lease is still held."""

    def __init__(self, connection: Connection, scheduler_name: str, elector: LeaderElector) -> None:
        self._connection = connection
        self._scheduler_name = scheduler_name
        self._elector = elector

    def bind(self, pod: Pod, node: str) -> None:
        """Bind a pod. Raise PodplanError only if it certainly did not get the node."""
        binding = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"kind": "Node", "name": node}}
        tries = 0

        def attempt() -> None:
            nonlocal tries
            tries += 1
            self._send("POST", f"{_path(pod)}/binding", binding)

        try:
            _until_answered(attempt)
        except PodplanError as error:
            # Unless the only try was refused, one may have worked and its response been lost.
            if (tries == 1 and isinstance(error, RefusedError)) or not self._is_bound(pod, node):
                raise

    def set_pending_status(self, pod: Pod, status: PendingStatus) -> None:
        condition = _condition("PodScheduled", "False", status.reason, status.message, pod.status.scheduled_at)
        self._patch_status(pod, {"conditions": [condition], "nominatedNodeName": status.nominated_node or None})

    def preempt(self, victim: Pod) -> None:
        """Give a pod the DisruptionTarget condition, and delete it."""
        message = f"{self._scheduler_name}: preempting to accommodate a higher priority pod"
        try:
            self._patch_status(victim, {"conditions": [_condition("DisruptionTarget", "True", PREEMPTED, message)]})
            _until_answered(lambda: self._send("DELETE", _path(victim), {"preconditions": {"uid": victim.uid}}))
        except RefusedError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise

    def record_event(self, pod: Pod, reason: str, message: str) -> None:
        now = timestamp(datetime.now(UTC))
        event = {
            "metadata": {"name": f"{pod.name[:230].rstrip('.-')}.{secrets.token_hex(8)}"},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                "namespace": pod.namespace,
                "name": pod.name,
                "uid": pod.uid,
            },
            "type": "Warning" if reason == "FailedScheduling" else "Normal",
            "reason": reason,
            "message": message[:_MAX_EVENT_MESSAGE],
            "source": {"component": self._scheduler_name},
            "reportingComponent": self._scheduler_name,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            retrying(lambda: self._send("POST", f"/api/v1/namespaces/{pod.namespace}/events", event))
        except RefusedError as error:
            if error.code != HTTPStatus.CONFLICT:  # an earlier try created it
                raise

    def _send(self, method: str, path: str, body: Json) -> None:
        self._connection.send(method, path, body, self._elector.write_deadline())

    def _patch_status(self, pod: Pod, status: Json) -> None:
        patch = {"metadata": {"uid": pod.uid}, "status": status}  # the UID protects a new pod of the same name
        _until_answered(lambda: self._send("PATCH", f"{_path(pod)}/status", patch))

    def _is_bound(self, pod: Pod, node: str) -> bool:
        """Return True if the pod is on the node. Retry even a 403, which a server that has just started gives."""
        while True:
            self._elector.check()
            try:
                found = fetch(self._connection, _path(pod), dict)
            except PodplanError as error:
                if status_code(error) == HTTPStatus.NOT_FOUND:
                    return False
                time.sleep(1)
            else:
                return (found["metadata"]["uid"], found["spec"].get("nodeName")) == (pod.uid, node)
