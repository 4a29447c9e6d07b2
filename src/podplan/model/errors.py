"""The errors that podplan raises on purpose."""

from collections.abc import Sequence
from typing import NamedTuple

from podplan.model.documents import Origin


class PodplanError(Exception):
    """The base of every error that podplan raises on purpose."""


class InputError(PodplanError):
    """A file, step or argument that podplan cannot use."""

    def __init__(self, cause: str, origin: Origin | None = None) -> None:
        super().__init__(f"{origin}: {cause}" if origin else cause)
        self.cause = cause
        self.origin = origin


class LimitError(InputError):
    """Input past one of podplan's own limits, which a real cluster might well accept."""


class PluginError(PodplanError):
    """A user's plugin or rule cannot be loaded, has raised an exception, or has returned something invalid."""


class Cause(NamedTuple):
    """One entry of a Status's `details.causes`."""

    reason: str
    message: str
    field: str = ""


class ObjectName(NamedTuple):
    """The object that an ApiError is about, for its Status's `details`."""

    resource: str
    """As the message has it: a resource or a kind, with its group (`deployments.apps`, `Deployment.apps`)."""
    name: str


class ApiError(PodplanError):
    """A request that kube-apiserver would refuse, with the code, reason and message of its Status.

    `message` is kube-apiserver's own. `str()` gives it `with_advice`, if podplan has any to add.
    """

    def __init__(
        self,
        code: int,
        reason: str,
        message: str,
        causes: Sequence[Cause] = (),
        *,
        about: ObjectName | None = None,
        with_advice: str = "",
    ) -> None:
        super().__init__(with_advice or message)
        self.code = code
        self.reason = reason
        self.message = message
        self.causes = tuple(causes)
        self.about = about
