"""rollout-stuck: in some ending, a rollout is not complete."""

from functools import partial
from typing import TYPE_CHECKING

from podplan.analysis.check import restarts
from podplan.analysis.check.inspection import CheckRule, Harm
from podplan.analysis.check.scene import Scene
from podplan.model.policies import ResourceQuota
from podplan.model.workloads import Deployment

if TYPE_CHECKING:
    from podplan.analysis.fixes import Remedy


def _remedies(scene: Scene, harm: Harm) -> list["Remedy"]:
    """A quota that refuses the surge leaves no Pending pod to learn from."""
    from podplan.analysis.fixes.families.rollout import without_surge

    store, ref = scene.plane.store, harm.workload
    return [without_surge()] if ref.kind == Deployment.KIND and store.all(ResourceQuota, ref.namespace) else []


RULE = CheckRule(
    restarts.RULES["stuck"],
    "error",
    "A rollout never completes: the one that the manifests start, or else a restart.",
    partial(restarts.examine, "stuck"),
    partial(restarts.recurs, "stuck"),
    _remedies,
    needs_search=True,
    needs_restarts=True,
)
