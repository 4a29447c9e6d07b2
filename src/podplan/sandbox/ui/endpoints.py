"""The page, and the three things that it asks for."""

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from podplan.analysis.why import explain
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.report.html.document import Document, document
from podplan.report.html.verdicts import verdict_of
from podplan.sandbox.session import Session
from podplan.sandbox.ui.feed import Feed

_LONGEST_WAIT = 1  # wall seconds, and so how often the page's clock ticks
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class _Step(msgspec.Struct):
    line: str


@cache
def _page() -> Document:
    return document("podplan sandbox", Path(__file__).parent / "live.js", connects=True)


def _json(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, _HEADERS, "application/json")


def routes(session: Session) -> list[BaseRoute]:
    feed = Feed(session)

    async def page(_: Request) -> Response:
        # Only a header can forbid framing, by which another site could steer clicks to these buttons.
        policy = {"Content-Security-Policy": f"{_page().policy}; frame-ancestors 'none'"}
        return Response(_page().content, headers=_HEADERS | policy, media_type="text/html")

    async def update(request: Request) -> Response:
        """Waits briefly for a change after the version that the page has."""
        version = None
        if request.query_params.get("sandbox") == feed.name:
            with suppress(ValueError, TimeoutError):
                version = int(request.query_params.get("version", ""))
                async with asyncio.timeout(_LONGEST_WAIT * ("wait" in request.query_params)):
                    await session.changed(version)
        session.catch_up()
        return _json(feed.update(version))

    async def why(request: Request) -> Response:
        session.catch_up()
        pod = session.plane.store.at(Pod, request.query_params.get("pod", ""))
        return _json(pod and verdict_of(explain(session.plane, pod, every_node=False), [pod.name]))

    async def step(request: Request) -> Response:
        # No form can send this type, so a browser asks before it lets another site's page do so.
        if request.headers.get("content-type") != "application/json":
            return _json({"message": "send application/json"}, 415)
        try:
            line = msgspec.json.decode(await request.body(), type=_Step).line
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return _json({"message": str(error)}, 400)
        try:
            result = session.step(line)
        except InputError as error:
            return _json({"command": line, "ok": False, "output": str(error)})
        return _json({"command": line, "ok": result.ok, "output": result.output})

    return [Route("/", page), Route("/update", update), Route("/why", why), Route("/step", step, methods=["POST"])]
