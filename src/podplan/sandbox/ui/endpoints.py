"""The page's routes: the page itself, updates of the cluster, a pod's `why` and fixes, and steps."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from pathlib import Path

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from podplan.model.errors import InputError
from podplan.report.html.document import Document, document
from podplan.sandbox.session import Session
from podplan.sandbox.ui.feed import Cursor, PageFeed
from podplan.sandbox.ui.timeline import PageTimeline

_POLL_SECONDS = 1  # also how often the page's clock ticks
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",  # the page's address holds its token
    "X-Content-Type-Options": "nosniff",
}


class _TypedStep(msgspec.Struct):
    line: str


@cache
def _page() -> Document:
    return document("podplan sandbox", Path(__file__).parent / "live.bundle.js", connects=True)


def _json(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, _HEADERS, "application/json")


async def _in_daemon_thread(work: Callable[[], Response]) -> Response:
    """Do the work off the event loop. With `asyncio.to_thread`, Ctrl-C would have to wait for it to end."""
    result: Future[Response] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, name="podplan fixes", daemon=True).start()
    return await asyncio.wrap_future(result)


def routes(session: Session) -> list[BaseRoute]:
    timeline = PageTimeline(session)
    feed = PageFeed(session, timeline)
    one_search = asyncio.Lock()  # each further thread would slow the API, and hold a fork

    async def page(_: Request) -> Response:
        # Only a header can forbid framing, by which another site could steer clicks to these buttons.
        policy = {"Content-Security-Policy": f"{_page().policy}; frame-ancestors 'none'"}
        return Response(_page().content, headers=_HEADERS | policy, media_type="text/html")

    async def update(request: Request) -> Response:
        """Answer with what has changed. If nothing has, wait briefly for a change."""
        try:
            cursor = msgspec.convert(dict(request.query_params), Cursor, strict=False)
        except msgspec.ValidationError as error:
            return _json({"message": str(error)}, 400)
        if cursor == feed.cursor and "wait" in request.query_params:
            await session.changed(cursor.version, _POLL_SECONDS)
        session.catch_up()
        return _json(feed.update(cursor))

    async def explain(request: Request) -> Response:
        from podplan.sandbox.ui.explanations import explain_pod

        session.catch_up()
        return _json(explain_pod(session.plane, request.query_params.get("pod", "")))

    async def fixes(request: Request) -> Response:
        from podplan.sandbox.ui.explanations import search_fixes

        async with one_search:
            session.catch_up()
            fork = session.plane.isolated_fork()
            return await _in_daemon_thread(lambda: _json(search_fixes(fork, request.query_params.get("pod", ""))))

    async def step(request: Request) -> Response:
        # No form can send this type, so a browser asks before it lets another site's page do so.
        if request.headers.get("content-type") != "application/json":
            return _json({"message": "send application/json"}, 415)
        try:
            line = msgspec.json.decode(await request.body(), type=_TypedStep).line
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            return _json({"message": str(error)}, 400)
        try:
            result = timeline.run(line)
        except InputError as error:
            return _json({"command": line, "ok": False, "output": str(error)})
        return _json({"command": line, "ok": result.ok and not result.errors, "output": "\n".join(result.output)})

    return [
        Route("/", page),
        Route("/update", update),
        Route("/why", explain),
        Route("/fixes", fixes),
        Route("/step", step, methods=["POST"]),
    ]
