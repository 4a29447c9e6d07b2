"""A change to try, and what is known of the cluster when changes are proposed."""

import json
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from podplan.analysis.cost.bill import BilledNode, CostMeasure
from podplan.cluster.plane import ControlPlane
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.steps.parsing.shell import kubectl


class ProposedChange(NamedTuple):
    """A change that may lower the bill. `summary`, `steps`, `risk` and `manual` are as in a Saving."""

    summary: str
    steps: Sequence[str]
    gain: float
    """A guess at what it saves, which decides the order of the trials."""
    setting: Hashable
    """What it changes. Of the changes to one setting, only the best is advised."""
    risk: str | None = None
    manual: str | None = None
    frees: Sequence[str] = ()
    """The blocked nodes whose obstacle it lifts."""


class RestingCluster(NamedTuple):
    """The cluster at rest, and its nodes."""

    plane: ControlPlane
    measure: CostMeasure
    nodes: list[BilledNode]

    def of_pool(self, pool: str) -> list[BilledNode]:
        return [each for each in self.nodes if each.pool == pool]


def patch_command(resource: str, obj: Object, patch: Json | list[Json]) -> str:
    """Return the command for a JSON merge patch or, given a list, for a JSON patch."""
    namespace = ["-n", obj.namespace] if obj.namespace else []
    form = "--type=json" if isinstance(patch, list) else "--type=merge"
    return kubectl("patch", resource, obj.name, *namespace, form, "-p", json.dumps(patch, separators=(",", ":")))
