"""The sandbox as an ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Mount

from podplan.sandbox import ui
from podplan.sandbox.guard import Guard
from podplan.sandbox.session import Session


def application(session: Session, token: str = "") -> Starlette:
    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        clock = asyncio.create_task(session.keep_time())
        yield
        clock.cancel()

    return Starlette(routes=[Mount("/ui", routes=ui.routes(session))], middleware=[Middleware(Guard)], lifespan=lifespan)
