"""Makes single requests to an API server, and reports their failures in plain words."""

import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import urlencode

import msgspec

from podplan.live.client.address import Address
from podplan.live.client.kubeconfig import IN_CLUSTER
from podplan.live.client.login import Login, log_in
from podplan.model.documents import Json
from podplan.model.errors import ApiError, PodplanError

# isort: split
from urllib3 import BaseHTTPResponse, Timeout, exceptions  # it comes with the client, which kubeconfig has looked for

Query = Mapping[str, str | int]

_CONNECT_SECONDS = 10
_READ_SECONDS = 90
_TLS_DROPPED = (ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)


class UnreachableError(PodplanError):
    """No complete response came, so a write may or may not have been made."""


class RefusedError(ApiError):
    """The server responded with an error status."""

    def __init__(self, code: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(code, "", message)
        self.retry_after = retry_after


def status_code(error: PodplanError) -> int | None:
    """Return the HTTP status of a refusal, or None for any other error."""
    return error.code if isinstance(error, RefusedError) else None


def _refusal(response: BaseHTTPResponse, path: str) -> RefusedError:
    try:
        message = str(msgspec.json.decode(response.data)["message"])
    except (msgspec.DecodeError, KeyError, TypeError):
        message = f"the server answered {response.status} {response.reason} for {path}"
    wait = response.headers.get("Retry-After", "")
    return RefusedError(response.status, message, int(wait) if wait.isdecimal() else None)


class Connection:
    """An authenticated client of one API server. Threads may share one.

    A `deadline` is a `time.monotonic()` at which both the client and the server give the request up.
    """

    def __init__(self, address: Address) -> None:
        self._address = address
        self._login = log_in(address)
        self._login_lock = threading.Lock()
        self._url = self._login.server
        self.context = self._login.context
        self.server = self._url._replace(path=None, query=None, fragment=None).url
        """The scheme, host and port, for messages. The rest of the URL may hold a credential."""

    def get(self, path: str, query: Query | None = None, deadline: float | None = None) -> bytes:
        with self._plain_errors():
            return self._request("GET", path, query or {}, {"Accept-Encoding": "gzip"}, deadline=deadline).data

    def send(self, method: str, path: str, body: Json, deadline: float) -> None:
        """Make a write. A PATCH is a strategic merge patch."""
        media = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        with self._plain_errors():
            self._request(method, path, {}, {"Content-Type": media}, msgspec.json.encode(body), deadline).read()

    def lines(self, path: str, query: Query, idle_seconds: float) -> Iterator[bytes]:
        """Yield the lines of a streamed response as they come. Fail if the server is silent for `idle_seconds`."""
        with self._plain_errors():
            response = self._request("GET", path, query, {}, read_seconds=idle_seconds)
            rest = b""
            try:
                for chunk in response.stream():
                    *whole, rest = (rest + chunk).split(b"\n")
                    yield from filter(None, whole)
            finally:
                response.close()

    def _request(
        self,
        method: str,
        path: str,
        query: Query,
        headers: dict[str, str],
        body: bytes | None = None,
        deadline: float | None = None,
        read_seconds: float = _READ_SECONDS,
    ) -> BaseHTTPResponse:
        """Return a successful response with its body unread. After a 401, log in again and repeat the request once."""

        def attempt(login: Login) -> BaseHTTPResponse:
            parameters, seconds_left = dict(query), None
            if deadline is not None:
                seconds_left = deadline - time.monotonic()
                if seconds_left < 0.001:  # the server reads a timeout of 0 as none
                    raise TimeoutError("timed out")
                parameters["timeout"] = f"{seconds_left:.3f}s"
            return login.pool.request(
                method,
                self._url.url + path + (f"?{urlencode(parameters)}" if parameters else ""),
                body=body,
                headers=login.headers | headers,
                timeout=Timeout(total=seconds_left, connect=_CONNECT_SECONDS, read=read_seconds),
                retries=False,
                preload_content=False,
            )

        login = self._login
        response = attempt(login)
        if response.status == 401:  # tokens and certificates expire
            response.drain_conn()
            response = attempt(self._log_in_again(login))
        if response.status == 401:
            response.drain_conn()
            raise PodplanError(f"{self.server} does not accept the credentials of context {self.context}: log in again")
        if response.status >= 300:
            raise _refusal(response, path)
        return response

    def _log_in_again(self, expired: Login) -> Login:
        with self._login_lock:
            if self._login is expired:  # or else another thread has just done it
                # The current context may have been switched meanwhile, and another cluster's token must not go here.
                pinned = self._address if self.context == IN_CLUSTER else replace(self._address, context=self.context)
                self._login = log_in(pinned)
            return self._login

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        """Turn urllib3's errors into podplan's. Only an UnreachableError is worth a retry."""
        try:
            yield
        except (exceptions.HTTPError, OSError) as error:
            cause = error.__cause__ or error.__context__ or error
            if isinstance(error, exceptions.SSLError) and not isinstance(cause, _TLS_DROPPED):
                raise PodplanError(
                    f"TLS with {self.server} failed; check the context's certificates: {cause}"
                ) from None
            route = " through its proxy" if self._login.has_proxy else ""
            title = f"{self.server} (context {self.context})"
            raise UnreachableError(f"{title} cannot be reached{route}: {cause}") from None
        except ValueError:  # its text would quote the header
            raise PodplanError(f"the token of context {self.context} is malformed") from None
