"""The client of a running sandbox, for `podplan step` and the pytest fixture."""

import ssl
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPSConnection
from pathlib import Path

import msgspec

from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.sandbox import kubeconfig

STEP_PATH = "/podplan/step"


class StepRequest(msgspec.Struct):
    """The body of a POST to `STEP_PATH`."""

    line: str | list[str]
    folder: str
    """The client's working folder, to which the step's files are relative."""
    namespace: str | None = None


class StepResponse(msgspec.Struct, frozen=True):
    ok: bool
    """False if kubectl would have failed."""
    output: list[str]
    """The lines that kubectl would have printed."""


class _FailureStatus(msgspec.Struct):
    message: str


@dataclass(frozen=True)
class Sandbox:
    """A running sandbox, reached through its kubeconfig."""

    kubeconfig: Path
    page_url: str = field(default="", repr=False)
    """The address of its page. Only the process that started the sandbox knows it."""

    @property
    def url(self) -> str:
        """The API's address."""
        return kubeconfig.read(self.kubeconfig).url

    @property
    def token(self) -> str:
        """The bearer token that every request to the API must carry."""
        return kubeconfig.read(self.kubeconfig).token

    @property
    def ssl_context(self) -> ssl.SSLContext:
        """A client's context that trusts this sandbox's certificate, and no other."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=kubeconfig.read(self.kubeconfig).certificate_authority.decode())
        return context

    def step(self, line: str | Sequence[str]) -> StepResponse:
        """Run a step, given as a line or as its words. Raise InputError if it is not a step."""
        config = kubeconfig.read(self.kubeconfig)
        request = StepRequest(line if isinstance(line, str) else list(line), str(Path.cwd()), config.namespace)
        headers = {"Authorization": f"Bearer {config.token}", "Content-Type": "application/json"}
        try:
            with closing(HTTPSConnection(kubeconfig.HOST, config.port, context=self.ssl_context)) as connection:
                connection.request("POST", STEP_PATH, msgspec.json.encode(request), headers)
                response = connection.getresponse()
                if response.status != 200:
                    raise InputError(msgspec.json.decode(response.read(), type=_FailureStatus).message)
                return msgspec.json.decode(response.read(), type=StepResponse)
        except UnicodeEncodeError:
            raise InputError("the step, or the name of the working folder, is not UTF-8") from None
        except (OSError, ValueError, HTTPException, msgspec.DecodeError):
            cause = f"no sandbox answers at {config.url}: start one with `podplan serve`"
            raise InputError(cause, Origin(str(self.kubeconfig))) from None
