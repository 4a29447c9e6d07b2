"""Serves a session on loopback: in the main thread for `podplan serve`, or in another for tests."""

import asyncio
import errno
import logging
import os
import secrets
import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import trustme
import uvicorn
from msgspec.structs import replace
from starlette.types import ASGIApp

from podplan.cluster.plane import ControlPlane
from podplan.model.errors import InputError, PluginError
from podplan.readers.manifests import Manifest
from podplan.sandbox import kubeconfig
from podplan.sandbox.app import api_app, page_app
from podplan.sandbox.client import Sandbox
from podplan.sandbox.kubeconfig import Kubeconfig
from podplan.sandbox.rest import field_managers
from podplan.sandbox.session import Session
from podplan.simulator import clock
from podplan.simulator.apply import apply_manifests
from podplan.simulator.phases import start_cluster


def present() -> datetime:
    """Return the time at which a sandbox's clock starts. It is the real one, from which kubectl computes ages."""
    return datetime.now(UTC).replace(microsecond=0)


def start_session(
    plane: ControlPlane, speed: float, manifests: Sequence[Manifest] = (), namespace: str | None = None
) -> Session:
    """Start the controllers of a plane that has just been loaded, and apply the manifests.

    A sandbox that was saved with its clock ahead of real time goes on from there.
    """
    created = (obj.metadata.creation_timestamp for obj in plane.store.all_objects())
    latest = max(filter(None, created), default=plane.now)
    plane.now = plane.began = max(plane.now, min(latest, plane.after(10**10)))
    plane.assumptions = replace(plane.assumptions, hooks_finish=True)
    field_managers.restore(plane)  # before a Deployment copies the annotation to its ReplicaSet
    start_cluster(plane)
    apply_manifests(plane, manifests, namespace)
    clock.settle(plane)
    return Session(plane, speed)


def listen(port: int | None) -> socket.socket:
    """Return a listening socket. With no port, use the default one or, if that is taken, any."""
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


class _Uvicorn(uvicorn.Server):
    """Serves one application: over TLS if given a context, else over plain HTTP."""

    def __init__(self, app: ASGIApp, tls: ssl.SSLContext | None = None) -> None:
        config = uvicorn.Config(
            app,
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            proxy_headers=False,
            access_log=False,
            log_config=None,
            log_level="critical",  # it takes a dropped watcher for an error; the application logs its own faults
            timeout_keep_alive=600,
            timeout_graceful_shutdown=0,  # watches never end of themselves
        )
        config.load()
        config.ssl = tls  # uvicorn's own options take only files
        super().__init__(config)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the caller, who has two servers to stop."""
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # A graceful close of TLS waits for the client to reply, which an idle one never does.
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        await super().shutdown(sockets)


class Server:
    """Serves a session: the API over TLS on `listener`, and the page over plain HTTP on any free port.

    kubectl sends a token only over TLS, and a browser would warn of the certificate. The page has a token of its own,
    because its address ends up in the browser's history, and the API's token can have the owner's files read.
    """

    def __init__(self, session: Session, listener: socket.socket) -> None:
        authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(kubeconfig.HOST, "localhost").configure_cert(tls)
        api_token, page_token = kubeconfig.TOKEN_PREFIX + secrets.token_hex(16), secrets.token_hex(16)
        self._session = session
        self._plugin_error: PluginError | None = None
        self._config = Kubeconfig(listener.getsockname()[1], api_token, authority.cert_pem.bytes())
        self._api, self._api_listener = _Uvicorn(api_app(session, api_token, self._fail), tls), listener
        self._page, self._page_listener = _Uvicorn(page_app(session, page_token, self._fail)), listen(0)
        self.page_url = f"http://{kubeconfig.HOST}:{self._page_listener.getsockname()[1]}/ui/{page_token}/"

    @contextmanager
    def published(self, path: Path) -> Iterator[None]:
        """Keep the kubeconfig at `path` during the block. Clients that connect before `run` wait to be accepted."""
        with self._page_listener:
            kubeconfig.write(path, self._config)
            try:
                yield
            finally:
                kubeconfig.remove(path, self._config)

    def run(self) -> None:
        """Answer requests and run the cluster's clock, until `stop` is called or a plugin raises PluginError."""
        asyncio.run(self._serve())
        if self._plugin_error:
            raise self._plugin_error

    def stop(self) -> None:
        """Make `run` return. Any thread or signal handler may call this."""
        self._api.should_exit = self._page.should_exit = True

    def _fail(self, error: PluginError) -> None:
        """Stop, since no placement can be trusted without the plugin. `run` raises the first such error."""
        self._plugin_error = self._plugin_error or error
        self.stop()

    async def _keep_time(self) -> None:
        try:
            await self._session.keep_time()
        except PluginError as error:
            self._fail(error)
        except Exception:
            logging.getLogger("podplan").exception("a fault in podplan: timers now fire only at requests")

    async def _serve(self) -> None:
        timers = asyncio.create_task(self._keep_time())
        await asyncio.gather(self._api.serve([self._api_listener]), self._page.serve([self._page_listener]))
        timers.cancel()


@contextmanager
def in_background(session: Session, path: Path) -> Iterator[Sandbox]:
    """Serve the session from another thread during the block, with its kubeconfig at `path`."""
    with listen(0) as listener:
        server = Server(session, listener)
        with server.published(path):
            thread = threading.Thread(target=server.run, name="podplan sandbox", daemon=True)
            thread.start()
            try:
                yield Sandbox(path, server.page_url)
            finally:
                server.stop()
                thread.join()
