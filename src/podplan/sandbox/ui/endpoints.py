"""The page, and the three things that it asks for."""

import asyncio
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from podplan.analysis.change import NO_CHANGE
from podplan.model.errors import InputError
from podplan.model.pods import Pod
from podplan.report.html.document import Document, document
from podplan.sandbox.session import Session
from podplan.sandbox.ui.feed import Feed, Place
from podplan.sandbox.ui.journal import Journal

_LONGEST_WAIT = 1  # wall seconds, and so how often the page's clock ticks
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class _Step(msgspec.Struct):
    line: str


@cache
def _page() -> Document:
    return document("podplan sandbox", Path(__file__).parent / "live.bundle.js", connects=True)


def _json(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, _HEADERS, "application/json")


def routes(session: Session) -> list[BaseRoute]:
    journal = Journal(session)
    feed = Feed(session, journal)

    async def page(_: Request) -> Response:
        # Only a header can forbid framing, by which another site could steer clicks to these buttons.
        policy = {"Content-Security-Policy": f"{_page().policy}; frame-ancestors 'none'"}
        return Response(_page().content, headers=_HEADERS | policy, media_type="text/html")

    async def update(request: Request) -> Response:
        """If the page is up to date, this waits briefly for a change."""
        try:
            place = msgspec.convert(dict(request.query_params), Place, strict=False)
        except msgspec.ValidationError as error:
            return _json({"message": str(error)}, 400)
        if place == feed.place and "wait" in request.query_params:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_WAIT):
                    await session.changed(place.version)
        session.catch_up()
        return _json(feed.update(place))

    async def explain(request: Request) -> Response:
        from podplan.analysis.why import why
        from podplan.report.html.verdicts import verdicts_of

        session.catch_up()
        pod = session.plane.store.at(Pod, request.query_params.get("pod", ""))
        if pod is None:
            return _json(None)
        fixes = "fixes" in request.query_params
        answer = why(session.plane, NO_CHANGE, f"pod/{pod.name}", pod.namespace, every_node=False, fixes=fixes)
        return _json(next(iter(verdicts_of(answer.cases)), None))

    async def step(request: Request) -> Response:
        # No form can send this type, so a browser asks before it lets another site's page do so.
        if request.headers.get("content-type") != "application/json":
            return _json({"message": "send application/json"}, 415)
        try:
            line = msgspec.json.decode(await request.body(), type=_Step).line
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return _json({"message": str(error)}, 400)
        try:
            result = journal.run(line)
        except InputError as error:
            return _json({"command": line, "ok": False, "output": str(error)})
        return _json({"command": line, "ok": result.ok, "output": "\n".join(result.output)})

    return [Route("/", page), Route("/update", update), Route("/why", explain), Route("/step", step, methods=["POST"])]
