"""The page's updates: the whole cluster once, and after that only what has changed."""

from msgspec import Struct

from podplan.analysis.forecast import ComingNode, coming_nodes
from podplan.analysis.summary import ClusterSummary, WarningSummary, summarize_cluster, warnings_of
from podplan.controllers.nodes.kubelet import UNREACHABLE_SINCE
from podplan.model.errors import ApiError
from podplan.report.html.frames import KINDS, Frame, FrameBuilder
from podplan.report.text.page import TimelineRow
from podplan.sandbox.session import Session
from podplan.sandbox.ui.timeline import PageTimeline


class Cursor(Struct, frozen=True):
    """How much a page has received. It sends this back with its next request."""

    version: int = 0
    """The cluster's resourceVersion, or 0 for a page that has nothing yet."""
    lines: int = 0
    """How many lines of the timeline there had been."""


class PageUpdate(Struct, frozen=True, kw_only=True):
    """What has happened since a page's cursor."""

    cursor: Cursor
    whole: bool
    """Whether this replaces all that the page has."""
    frame: Frame
    lines: list[TimelineRow]
    silent: list[str]
    """The nodes whose kubelets have stopped reporting."""
    coming: list[ComingNode]
    seconds: float
    speed: float
    summary: ClusterSummary
    warnings: list[WarningSummary]


class PageFeed:
    """Builds updates from the session's watch cache, so it keeps nothing for each open page."""

    def __init__(self, session: Session, timeline: PageTimeline) -> None:
        self._session, self._timeline = session, timeline
        self._coming: tuple[int, list[ComingNode]] | None = None

    @property
    def cursor(self) -> Cursor:
        return Cursor(self._session.plane.version, self._timeline.written)

    def _frame_since(self, cursor: Cursor) -> Frame | None:
        """Return the changes since the cursor, or None if the page needs the whole cluster."""
        if not cursor.version:
            return None
        cache = self._session.watch_cache
        try:
            changes = [change for kind in KINDS for change in cache.after(kind, cursor.version)]
        except ApiError:
            return None
        return FrameBuilder(self._session.plane).forward(changes)

    def _coming_nodes(self) -> list[ComingNode]:
        """Return the nodes that are on their way. That takes a fork, so it is done once for each resourceVersion."""
        plane = self._session.plane
        if self._coming is None or self._coming[0] != plane.version:
            self._coming = plane.version, coming_nodes(plane)
        return self._coming[1]

    def update(self, since: Cursor) -> PageUpdate:
        plane, changed = self._session.plane, self._frame_since(since)
        return PageUpdate(
            cursor=self.cursor,
            whole=changed is None,
            frame=changed or FrameBuilder(plane).whole(),
            lines=self._timeline.after(since.lines if changed else 0),
            silent=list(UNREACHABLE_SINCE(plane)),
            coming=self._coming_nodes(),
            seconds=(plane.now - plane.began).total_seconds(),
            speed=self._session.speed,
            summary=summarize_cluster(plane),
            warnings=warnings_of(plane),
        )
