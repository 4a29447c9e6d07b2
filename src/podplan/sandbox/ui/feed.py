"""What the page is told: the whole cluster once, and after that only what has changed."""

from msgspec import Struct

from podplan.analysis.setting import Caveat, Setting, setting_of, warnings_of
from podplan.cluster.controllers.kubelet import SILENT
from podplan.model.errors import ApiError
from podplan.report.html.frames import KINDS, Frame, Framer
from podplan.report.html.lines import Line
from podplan.sandbox.session import Session
from podplan.sandbox.ui.journal import Journal


class Place(Struct, frozen=True):
    """How much a page has been told."""

    version: int = 0
    """The cluster's resourceVersion, or 0 for a page that has nothing yet."""
    lines: int = 0


class Update(Struct, frozen=True, kw_only=True):
    place: Place
    whole: bool
    """Whether this stands in place of all that the page has."""
    frame: Frame
    lines: list[Line]
    silent: list[str]
    seconds: float
    speed: float
    setting: Setting
    warnings: list[Caveat]


class Feed:
    def __init__(self, session: Session, journal: Journal) -> None:
        self._session, self._journal = session, journal

    @property
    def place(self) -> Place:
        return Place(self._session.plane.version, self._journal.written)

    def _frame_since(self, place: Place) -> Frame | None:
        if not place.version:
            return None
        history = self._session.history
        try:
            changes = [change for kind in KINDS for change in history.after(kind, place.version)]
        except ApiError:
            return None
        return Framer(self._session.plane).forward(changes)

    def update(self, since: Place) -> Update:
        plane, changed = self._session.plane, self._frame_since(since)
        return Update(
            place=self.place,
            whole=changed is None,
            frame=changed or Framer(plane).whole(),
            lines=self._journal.after(since.lines if changed else 0),
            silent=list(SILENT(plane)),
            seconds=(plane.now - plane.began).total_seconds(),
            speed=self._session.speed,
            setting=setting_of(plane),
            warnings=warnings_of(plane),
        )
