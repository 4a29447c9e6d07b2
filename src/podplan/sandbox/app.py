"""The sandbox as an ASGI application: the API, the page and steps."""

import asyncio
import logging
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from podplan.admission.refusals import bad_request
from podplan.model.errors import ApiError, InputError
from podplan.sandbox import ui
from podplan.sandbox.api import Api
from podplan.sandbox.client import STEP_PATH, StepRequest
from podplan.sandbox.guard import Guard
from podplan.sandbox.replies import refusal, reply
from podplan.sandbox.session import Session


async def _own_fault(request: Request, error: Exception) -> Response:
    logging.getLogger("podplan").error("a fault in podplan, at %r", request.scope["path"], exc_info=error)
    return refusal(ApiError(500, "InternalError", f"Internal error occurred: {error!r}"))


def application(session: Session, token: str = "") -> Starlette:
    """`token` is asked of `podplan step`, whose steps read files with the rights of the sandbox's owner."""

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        clock = asyncio.create_task(session.keep_time())
        yield
        clock.cancel()

    async def step(request: Request) -> Response:
        offered = request.headers.get("authorization", "").encode()
        if not token or not secrets.compare_digest(offered, f"Bearer {token}".encode()):
            return refusal(ApiError(401, "Unauthorized", "this kubeconfig is another sandbox's"))
        try:
            asked = msgspec.json.decode(await request.body(), type=StepRequest)
            return reply(session.step(asked.line, Path(asked.folder), asked.namespace))
        except (InputError, msgspec.DecodeError, UnicodeDecodeError) as error:
            return refusal(bad_request(str(error)))

    api = Api(session)
    app = Starlette(
        routes=[Route(STEP_PATH, step, methods=["POST"]), Mount("/ui", routes=ui.routes(session))],
        middleware=[Middleware(Guard)],
        exception_handlers={Exception: _own_fault},
        lifespan=lifespan,
    )
    app.router.default = api
    return app
