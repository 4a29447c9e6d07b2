"""The only writes that podplan ever makes to a real cluster."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeVar

from podplan.cluster.rendering import stamp
from podplan.live.connection import Connection, RefusedError, UnreachableError
from podplan.live.reading import fetch, retrying
from podplan.model.documents import Json
from podplan.model.errors import PodplanError
from podplan.model.pods import PREEMPTED, Pod

Result = TypeVar("Result")

_LONGEST_NOTE = 1024


def _path(pod: Pod) -> str:
    return f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}"


def _until_answered(request: Callable[[], Result]) -> Result:
    while True:
        with suppress(UnreachableError):
            return retrying(request)


def _is_bound(connection: Connection, pod: Pod, node: str) -> bool:
    """Asks until it knows: a server that has just started forbids everything for a moment."""
    while True:
        try:
            found = fetch(connection, _path(pod), dict)
        except PodplanError as error:
            if isinstance(error, RefusedError) and error.code == 404:
                return False
            time.sleep(1)
        else:
            return (found["metadata"]["uid"], found["spec"].get("nodeName")) == (pod.uid, node)


def bind(connection: Connection, pod: Pod, node: str) -> None:
    """Raises only if the pod did not get the node."""
    binding = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"kind": "Node", "name": node}}
    tries = 0

    def attempt() -> None:
        nonlocal tries
        tries += 1
        connection.send("POST", f"{_path(pod)}/binding", binding)

    try:
        _until_answered(attempt)
    except PodplanError:
        # An earlier try may have worked, and its answer been lost.
        if tries == 1 or not _is_bound(connection, pod, node):
            raise


def _patch_status(connection: Connection, pod: Pod, status: Json) -> None:
    patch = {"metadata": {"uid": pod.uid}, "status": status}  # the UID spares a successor of the same name
    _until_answered(lambda: connection.send("PATCH", f"{_path(pod)}/status", patch))


def _condition(kind: str, status: str, reason: str, message: str, since: datetime | None) -> Json:
    changed = stamp(since or datetime.now(UTC))
    return {"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": changed}


def mark_waiting(connection: Connection, pod: Pod, reason: str, message: str, nominated: str) -> None:
    condition = _condition("PodScheduled", "False", reason, message, pod.status.scheduled_at)
    _patch_status(connection, pod, {"conditions": [condition], "nominatedNodeName": nominated or None})


def preempt(connection: Connection, victim: Pod, scheduler: str) -> None:
    message = f"{scheduler}: preempting to accommodate a higher priority pod"
    try:
        _patch_status(
            connection, victim, {"conditions": [_condition("DisruptionTarget", "True", PREEMPTED, message, None)]}
        )
        _until_answered(lambda: connection.send("DELETE", _path(victim), {"preconditions": {"uid": victim.uid}}))
    except RefusedError as error:
        if error.code != 404:
            raise


def record(connection: Connection, pod: Pod, scheduler: str, reason: str, message: str) -> None:
    now = stamp(datetime.now(UTC))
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
        "message": message[:_LONGEST_NOTE],
        "source": {"component": scheduler},
        "reportingComponent": scheduler,
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        retrying(lambda: connection.send("POST", f"/api/v1/namespaces/{pod.namespace}/events", event))
    except RefusedError as error:
        if error.code != 409:  # an earlier try made it
            raise
