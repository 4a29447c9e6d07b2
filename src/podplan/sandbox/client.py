"""A running sandbox, from outside."""

from collections.abc import Sequence
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import msgspec

from podplan.model.documents import Origin
from podplan.model.errors import InputError
from podplan.sandbox import kubeconfig

STEP_PATH = "/podplan/step"


class StepRequest(msgspec.Struct):
    line: str | list[str]
    folder: str
    namespace: str | None = None


class Outcome(msgspec.Struct, frozen=True):
    ok: bool
    """False if kubectl would have failed."""
    output: list[str]
    """The lines that kubectl would have printed."""


class _Refusal(msgspec.Struct):
    message: str


@dataclass(frozen=True)
class Sandbox:
    kubeconfig: Path

    @property
    def url(self) -> str:
        return kubeconfig.read(self.kubeconfig).url

    def step(self, line: str | Sequence[str]) -> Outcome:
        """Runs a step, given as a line or as its words. Raises InputError if it is none."""
        access = kubeconfig.read(self.kubeconfig)
        request = StepRequest(line if isinstance(line, str) else list(line), str(Path.cwd()), access.namespace)
        connection = HTTPConnection(kubeconfig.HOST, access.port)
        try:
            headers = {"Authorization": f"Bearer {access.token}", "Content-Type": "application/json"}
            connection.request("POST", STEP_PATH, msgspec.json.encode(request), headers)
            response = connection.getresponse()
            if response.status != 200:
                raise InputError(msgspec.json.decode(response.read(), type=_Refusal).message)
            return msgspec.json.decode(response.read(), type=Outcome)
        except UnicodeEncodeError:
            raise InputError("the step, or the name of the working folder, is not UTF-8") from None
        except (OSError, HTTPException, msgspec.DecodeError):
            cause = f"no sandbox answers at {access.url}: start one with `podplan serve`"
            raise InputError(cause, Origin(str(self.kubeconfig))) from None
        finally:
            connection.close()
