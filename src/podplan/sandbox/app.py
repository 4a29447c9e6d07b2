"""The sandbox's two ASGI applications, the API and the page, each behind a token of its own."""

import logging
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from podplan.admission.refusals import bad_request
from podplan.model.errors import ApiError, InputError
from podplan.sandbox.client import STEP_PATH, StepRequest
from podplan.sandbox.guard import Guard
from podplan.sandbox.responses import error_response, json_response
from podplan.sandbox.rest.handler import ApiHandler
from podplan.sandbox.session import Session
from podplan.sandbox.ui.endpoints import routes


async def _internal_error(request: Request, error: Exception) -> Response:
    logging.getLogger("podplan").error("a fault in podplan, at %r", request.scope["path"], exc_info=error)
    return error_response(ApiError(500, "InternalError", f"Internal error occurred: {error!r}"))


def _bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token if scheme.lower() == "bearer" else ""


def _path_token(request: Request) -> str:
    path: str = request.scope["path"]
    return path.removeprefix("/ui/").partition("/")[0]


def api_app(session: Session, token: str) -> ASGIApp:
    """Return the Kubernetes API, with the route that `podplan step` posts to."""

    async def step(request: Request) -> Response:
        try:
            asked = msgspec.json.decode(await request.body(), type=StepRequest)
            return json_response(session.step(asked.line, Path(asked.folder), asked.namespace))
        except (InputError, msgspec.DecodeError, UnicodeDecodeError) as error:
            return error_response(bad_request(str(error)))

    app = Starlette(routes=[Route(STEP_PATH, step, methods=["POST"])], exception_handlers={Exception: _internal_error})
    app.router.default = ApiHandler(session)
    return Guard(app, token, _bearer_token)


def page_app(session: Session, token: str) -> ASGIApp:
    """Return the page, at `/ui/TOKEN/`. A cookie would not do: browsers send it to every port of the host."""
    app = Starlette(
        routes=[Mount(f"/ui/{token}", routes=routes(session))], exception_handlers={Exception: _internal_error}
    )
    return Guard(app, token, _path_token)
