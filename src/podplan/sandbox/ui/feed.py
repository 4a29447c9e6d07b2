"""What the page is told: the whole cluster once, and after that only what has changed."""

import secrets

from msgspec import Struct

from podplan.analysis.setting import Caveat, Setting, setting_of, warnings_of
from podplan.cluster.controllers.kubelet import SILENT
from podplan.model.errors import ApiError
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.report.html import frames
from podplan.sandbox.session import Session


class Update(Struct, frozen=True, kw_only=True):
    sandbox: str
    """Differs between two sandboxes that have served on one port, whose versions do not compare."""
    version: int
    whole: bool
    frame: frames.Frame
    silent: list[str]
    seconds: float
    speed: float
    setting: Setting
    warnings: list[Caveat]


class Feed:
    def __init__(self, session: Session) -> None:
        self.name = secrets.token_hex(4)
        self._session = session

    def _frame_since(self, version: int) -> frames.Frame | None:
        history = self._session.history
        try:
            changes = history.after(Node.KIND, version) + history.after(Pod.KIND, version)
        except ApiError:
            return None
        return frames.forward(self._session.plane, changes)

    def update(self, version: int | None) -> Update:
        plane = self._session.plane
        changed = None if version is None else self._frame_since(version)
        return Update(
            sandbox=self.name,
            version=plane.version,
            whole=changed is None,
            frame=changed or frames.whole(plane),
            silent=list(SILENT(plane)),
            seconds=(plane.now - plane.began).total_seconds(),
            speed=self._session.speed,
            setting=setting_of(plane),
            warnings=warnings_of(plane),
        )
