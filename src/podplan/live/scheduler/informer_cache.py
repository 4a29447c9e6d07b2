"""The scheduler's copy of the watched objects."""

from collections.abc import Iterable

from podplan.cluster.store import Store
from podplan.model.base import Object
from podplan.model.storage import PersistentVolume
from podplan.model.versions import Behaviours
from podplan.model.view import Assumptions
from podplan.model.warnings import Warnings


class InformerCache(Store):
    """A Store that serves as the engine's ClusterView. Unlike a dump, it lacks no kind."""

    def __init__(self, behaviours: Behaviours) -> None:
        super().__init__()
        self.behaviours, self.assumptions, self.warnings = behaviours, Assumptions(), Warnings()

    def candidate_volumes(self, claim_key: str) -> Iterable[PersistentVolume]:
        return self.all(PersistentVolume)

    def unknown(self, kind: type[Object]) -> bool:
        return False

    def lacks_service_account(self, namespace: str, name: str) -> bool:
        return False

    def recorded_priority(self, class_name: str) -> tuple[int, str] | None:
        return None

    def recorded_zone(self, namespace: str, claim: str) -> str | None:
        return None
