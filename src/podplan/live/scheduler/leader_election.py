"""Leader election with a Lease, by the protocol and the default timings of client-go's `leaderelection`.

The leader renews the Lease every 2 seconds, and starts no write once its last renewal is 10 seconds old. A standby
takes the Lease when it has seen it unchanged for 15 seconds. Each measures time on its own monotonic clock, so the
timestamps in the Lease, and any skew between machines, play no part.
"""

import hashlib
import math
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus

from podplan.live.client.connection import Connection, RefusedError
from podplan.live.client.reading import parsed
from podplan.model import names
from podplan.model.documents import Json
from podplan.model.errors import PodplanError

LEASE_SECONDS = 15
RENEW_DEADLINE_SECONDS = 10
RETRY_SECONDS = 2

_REQUEST_SECONDS = 5
# Every cluster has this namespace, and it does not depend on where a copy runs, so all copies find the same Lease.
_NAMESPACE = "kube-system"
_LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{_NAMESPACE}/leases"


class LeaseLostError(Exception):
    """This process is no longer the leader. It is not a PodplanError, so nothing takes it for a failed request."""


def lease_name(scheduler_name: str) -> str:
    """Return the name of a scheduler's Lease. A scheduler name that an object's name cannot hold is hashed."""
    name = f"podplan-scheduler-{scheduler_name}"
    if names.subdomain(name):
        return f"podplan-scheduler-{hashlib.sha256(scheduler_name.encode()).hexdigest()[:16]}"
    return name


class LeaderElector:
    """A candidate for the Lease. It leads at most once: after a loss, make a new one, which has a new identity."""

    def __init__(self, connection: Connection, scheduler_name: str, warn: Callable[[str], None]) -> None:
        self._connection = connection
        self._warn = warn
        self._name = lease_name(scheduler_name)
        self.key = f"{_NAMESPACE}/{self._name}"
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._observed_spec: Json = {}
        self._observed_at = -math.inf
        self._renewed_at = -math.inf
        self._stopped = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    @property
    def holder(self) -> str:
        """The identity that held the Lease when it was last read."""
        return self._observed_spec.get("holderIdentity") or ""

    @property
    def is_leader(self) -> bool:
        return time.monotonic() < self._renewed_at + RENEW_DEADLINE_SECONDS

    def check(self) -> None:
        """Raise LeaseLostError unless this is the leader."""
        if not self.is_leader:
            raise LeaseLostError

    def write_deadline(self) -> float:
        """Check that a write may start, and return the earliest time at which a standby could take over."""
        self.check()
        return self._renewed_at + LEASE_SECONDS

    def try_acquire(self) -> bool:
        """Try once to become the leader. If that works, keep renewing the Lease in a thread until `stop`."""
        started = time.monotonic()
        try:
            if not self._acquire_or_renew():
                return False
        except RefusedError as error:
            if error.code == HTTPStatus.CONFLICT:  # another candidate was faster
                return False
            if error.code == HTTPStatus.FORBIDDEN:
                raise PodplanError(
                    f"the scheduler needs to get, create and update the Lease {self.key}: {error}\n"
                    f"Apply the Role and RoleBinding in deploy/scheduler.yaml, with {self._name} in resourceNames."
                ) from None
            raise
        self._renewed_at = started
        self._renewer.start()
        return True

    def stop(self, *, release: bool) -> None:
        """Stop leading. With `release`, clear the holder, so that a standby need not wait for the Lease to expire."""
        self._stopped.set()
        self._renewer.join()
        release = release and self.is_leader
        self._renewed_at = -math.inf
        if release:
            with suppress(PodplanError):  # the Lease then expires
                lease = self._read()
                if lease and self.holder == self.identity:
                    self._update(lease, {"holderIdentity": "", "leaseDurationSeconds": 1})

    def _keep_renewing(self) -> None:
        while not self._stopped.wait(RETRY_SECONDS) and self.is_leader:
            started = time.monotonic()
            try:
                renewed = self._acquire_or_renew()
            except PodplanError as error:
                self._warn(f"the Lease {self.key} cannot be renewed: {error}")
                continue
            # A renewal that comes too late does not restore the leadership.
            self._renewed_at = started if renewed and self.is_leader else -math.inf

    def _acquire_or_renew(self) -> bool:
        """Write this candidate into the Lease. Return False, and write nothing, if another still holds it."""
        lease = self._read()
        expires_at = self._observed_at + self._observed_spec.get("leaseDurationSeconds", LEASE_SECONDS)
        if self.holder not in ("", self.identity) and time.monotonic() < expires_at:
            return False
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self.identity, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        if lease is None:
            created = {"metadata": {"name": self._name}, "spec": spec | {"acquireTime": now}}
            self._connection.send("POST", _LEASES, created, time.monotonic() + _REQUEST_SECONDS)
        elif self.holder == self.identity:
            self._update(lease, spec)
        else:
            transitions = self._observed_spec.get("leaseTransitions", 0) + 1
            self._update(lease, spec | {"acquireTime": now, "leaseTransitions": transitions})
        return True

    def _read(self) -> Json | None:
        """Get the Lease, and note when it changed. A deleted Lease counts as unchanged: its holder may still write."""
        try:
            text = self._connection.get(f"{_LEASES}/{self._name}", deadline=time.monotonic() + _REQUEST_SECONDS)
        except RefusedError as error:
            if error.code == HTTPStatus.NOT_FOUND:
                return None
            raise
        lease = parsed(text, dict)
        spec = lease.get("spec", {})
        if spec != self._observed_spec:
            self._observed_spec, self._observed_at = spec, time.monotonic()
        return lease

    def _update(self, lease: Json, changes: Json) -> None:
        """Change the Lease's spec. Its resourceVersion makes the server refuse this if another has written since."""
        updated = lease | {"spec": self._observed_spec | changes}
        self._connection.send("PUT", f"{_LEASES}/{self._name}", updated, time.monotonic() + _REQUEST_SECONDS)
