"""The page's routes: the page itself, updates of the cluster, a pod's `why`, and steps."""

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

from podplan.analysis.change import NO_CHANGE
from podplan.cluster.plane import ControlPlane
from podplan.model.errors import InputError
from podplan.model.pods import Pod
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


def _explain(plane: ControlPlane, key: str, *, fixes: bool) -> Response:
    """Answer with the `why` of one pod, or with null if the pod is gone."""
    from podplan.analysis.why import why
    from podplan.report.html.explanations import pod_explanations

    pod = plane.store.get_by_key(Pod, key)
    if pod is None:
        return _json(None)
    answer = why(plane, NO_CHANGE, f"pod/{pod.name}", pod.namespace, every_node=False, fixes=fixes)
    return _json(next(iter(pod_explanations(answer.cases)), None))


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
        key = request.query_params.get("pod", "")
        if "fixes" not in request.query_params:
            session.catch_up()
            return _explain(session.plane, key, fixes=False)
        async with one_search:
            session.catch_up()
            fork = session.plane.isolated_fork()
            return await _in_daemon_thread(lambda: _explain(fork, key, fixes=True))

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
        return _json({"command": line, "ok": result.ok, "output": "\n".join(result.output)})

    return [Route("/", page), Route("/update", update), Route("/why", explain), Route("/step", step, methods=["POST"])]
