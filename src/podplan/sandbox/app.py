"""The sandbox's two ASGI applications, the API and the page, each behind a token of its own."""

import logging
from collections.abc import Callable
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.types import ASGIApp

from podplan.admission.refusals import bad_request
from podplan.model.errors import ApiError, InputError, PluginError
from podplan.sandbox.client import STEP_PATH, StepRequest
from podplan.sandbox.guard import Guard
from podplan.sandbox.responses import error_response, json_response
from podplan.sandbox.rest.handler import ApiHandler
from podplan.sandbox.session import Session
from podplan.sandbox.ui.endpoints import routes

OnPluginError = Callable[[PluginError], None]


def _application(served: list[BaseRoute], on_plugin_error: OnPluginError) -> Starlette:
    """Return an application that answers any error with a 500. It reports a plugin's, and logs podplan's own."""

    async def internal_error(request: Request, error: Exception) -> Response:
        if isinstance(error, PluginError):
            on_plugin_error(error)
        else:
            logging.getLogger("podplan").error("a fault in podplan, at %r", request.scope["path"], exc_info=error)
        return error_response(ApiError(500, "InternalError", f"Internal error occurred: {error!r}"))

    return Starlette(routes=served, exception_handlers={Exception: internal_error})


def _bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _path_token(request: Request) -> str:
    path: str = request.scope["path"]
    return path.removeprefix("/ui/").partition("/")[0]


def api_app(session: Session, token: str, on_plugin_error: OnPluginError) -> ASGIApp:
    """Return the Kubernetes API, with the route that `podplan step` posts to."""

    async def step(request: Request) -> Response:
        try:
            asked = msgspec.json.decode(await request.body(), type=StepRequest)
            return json_response(session.step(asked.line, Path(asked.folder), asked.namespace))
        except (InputError, msgspec.DecodeError, UnicodeDecodeError) as error:
            return error_response(bad_request(str(error)))

    app = _application([Route(STEP_PATH, step, methods=["POST"])], on_plugin_error)
    app.router.default = ApiHandler(session)
    return Guard(app, token, _bearer_token)


def page_app(session: Session, token: str, on_plugin_error: OnPluginError) -> ASGIApp:
    """Return the page, at `/ui/TOKEN/`. A cookie would not do: browsers send it to every port of the host."""
    app = _application([Mount(f"/ui/{token}", routes=routes(session))], on_plugin_error)
    return Guard(app, token, _path_token)
