"""Listening on loopback: in the main thread for `podplan serve`, or in another for tests."""

import errno
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import uvicorn

from podplan.analysis import change
from podplan.cluster import clock
from podplan.cluster.manifests import apply_manifests
from podplan.cluster.plane import ControlPlane
from podplan.intake.manifests import Manifest
from podplan.model.errors import InputError
from podplan.sandbox import kubeconfig
from podplan.sandbox.app import application
from podplan.sandbox.client import Sandbox
from podplan.sandbox.session import Session


def present() -> datetime:
    """Where a sandbox's clock starts, since kubectl works out ages from the wall's."""
    return datetime.now(UTC).replace(microsecond=0)


def start_session(
    plane: ControlPlane, speed: float, manifests: Sequence[Manifest] = (), namespace: str | None = None
) -> Session:
    """`plane` has just been loaded. If it was saved with its clock ahead of the wall's, it goes on from there."""
    created = (obj.metadata.creation_timestamp for obj in plane.store.everything())
    latest = max(filter(None, created), default=plane.now)
    plane.now = plane.began = max(plane.now, min(latest, plane.after(10**10)))
    change.bring_up(plane)
    apply_manifests(plane, manifests, namespace)
    clock.settle(plane)
    return Session(plane, speed)


def listen(port: int | None) -> socket.socket:
    """With no port named: the usual one or, if that is taken, any."""
    # asyncio turns Nagle's delay off only for sockets that name their protocol.
    listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    if os.name == "posix":  # on Windows this would let two servers share the port
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((kubeconfig.HOST, kubeconfig.DEFAULT_PORT if port is None else port))
        listener.listen()
    except OSError as error:
        listener.close()
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(0)
        raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
    return listener


class Server(uvicorn.Server):
    def __init__(self, session: Session, listener: socket.socket, path: Path, ready: Callable[[], None]) -> None:
        """The kubeconfig is at `path` from just before `ready` is called until the server ends."""
        self.access = kubeconfig.new_access(listener.getsockname()[1])
        self._listener, self._path, self._ready = listener, path, ready
        config = uvicorn.Config(
            application(session, self.access.token),
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="on",
            proxy_headers=False,
            access_log=False,
            log_config=None,
            log_level="critical",  # it takes a dropped watcher for an error; the application logs its own faults
            timeout_keep_alive=600,
            timeout_graceful_shutdown=0,  # watches never end of themselves
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        kubeconfig.write(self._path, self.access)
        self._ready()

    def serve_until_stopped(self) -> None:
        try:
            self.run([self._listener])
        finally:
            kubeconfig.withdraw(self._path, self.access)


@contextmanager
def in_background(session: Session, path: Path) -> Iterator[Sandbox]:
    ready = threading.Event()
    with listen(0) as listener:
        server = Server(session, listener, path, ready.set)
        thread = threading.Thread(target=server.serve_until_stopped, name="podplan sandbox", daemon=True)
        thread.start()
        try:
            while not ready.wait(0.1):
                if not thread.is_alive():
                    raise RuntimeError("the podplan sandbox did not start")
            yield Sandbox(path)
        finally:
            server.should_exit = True
            thread.join()
