"""Single requests to an API server, and their failures in plain words."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlencode

import msgspec

from podplan.live.kubeconfig import Address, Login, log_in
from podplan.model.documents import Json
from podplan.model.errors import ApiError, PodplanError

# isort: split
from urllib3 import BaseHTTPResponse, Timeout, exceptions  # it comes with the client, which kubeconfig has looked for

Query = Mapping[str, str | int]

_CONNECT_SECONDS, _READ_SECONDS = 10, 90


class UnreachableError(PodplanError):
    """No whole answer came, so a write may or may not have been made."""


class RefusedError(ApiError):
    def __init__(self, code: int, message: str, retry_after: float | None = None) -> None:
        super().__init__(code, "", message)
        self.retry_after = retry_after


def _refusal(response: BaseHTTPResponse, path: str) -> RefusedError:
    try:
        message = str(msgspec.json.decode(response.data)["message"])
    except (msgspec.DecodeError, KeyError, TypeError):
        message = f"the server answered {response.status} {response.reason} for {path}"
    wait = response.headers.get("Retry-After", "")
    return RefusedError(response.status, message, int(wait) if wait.isdecimal() else None)


class Connection:
    """Threads may share one."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._login = log_in(address)
        self._renewing = threading.Lock()
        self.context, self.server = self._login.context, self._login.server

    def get(self, path: str, query: Query | None = None) -> bytes:
        with self._translated():
            return self._open("GET", path, query, {"Accept-Encoding": "gzip"}).data

    def send(self, method: str, path: str, body: Json) -> None:
        media = "application/strategic-merge-patch+json" if method == "PATCH" else "application/json"
        with self._translated():
            self._open(method, path, None, {"Content-Type": media}, msgspec.json.encode(body)).read()

    def lines(self, path: str, query: Query, quiet_seconds: float) -> Iterator[bytes]:
        with self._translated():
            response, rest = self._open("GET", path, query, {}, read_seconds=quiet_seconds), b""
            try:
                for chunk in response.stream():
                    *whole, rest = (rest + chunk).split(b"\n")
                    yield from filter(None, whole)
            finally:
                response.close()

    def _open(
        self,
        method: str,
        path: str,
        query: Query | None,
        headers: dict[str, str],
        body: bytes | None = None,
        read_seconds: float = _READ_SECONDS,
    ) -> BaseHTTPResponse:
        def attempt(login: Login) -> BaseHTTPResponse:
            return login.pool.request(
                method,
                self.server + path + (f"?{urlencode(query)}" if query else ""),
                body=body,
                headers=login.headers | headers,
                timeout=Timeout(connect=_CONNECT_SECONDS, read=read_seconds),
                retries=False,
                preload_content=False,
            )

        response = attempt(login := self._login)
        if response.status == 401:  # tokens and certificates expire
            response.drain_conn()
            response = attempt(self._renewed(login))
        if response.status == 401:
            response.drain_conn()
            raise PodplanError(f"{self.server} does not accept the credentials of context {self.context}: log in again")
        if response.status >= 300:
            raise _refusal(response, path)
        return response

    def _renewed(self, stale: Login) -> Login:
        with self._renewing:
            if self._login is stale:
                # The current context may have been switched meanwhile, and another cluster's token must not go here.
                pinned = self._address._replace(context=self.context) if self.context != "in-cluster" else self._address
                self._login = log_in(pinned)
            return self._login

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (exceptions.HTTPError, OSError) as error:
            cause = str(error.__cause__ or error.__context__ or error)
            if "CERTIFICATE" in cause.upper() or "PEM" in cause or "UNKNOWN_CA" in cause or "MISMATCH" in cause:
                raise PodplanError(
                    f"TLS with {self.server} failed; check the context's certificates: {cause}"
                ) from None
            raise UnreachableError(f"{self.server} (context {self.context}) cannot be reached: {cause}") from None
        except ValueError:  # its text would quote the header
            raise PodplanError(f"the token of context {self.context} is malformed") from None
