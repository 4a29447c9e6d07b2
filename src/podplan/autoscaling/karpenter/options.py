"""The options of Karpenter's controller that change its decisions, as its own pod shows them."""

import re
from typing import NamedTuple

from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.model.documents import Json
from podplan.model.paths import every
from podplan.model.pods import Pod


class KarpenterOptions(NamedTuple):
    spot_to_spot: bool = False
    """The feature gate SpotToSpotConsolidation."""
    ignores_preferences: bool = False
    """Whether the preference policy is `Ignore`."""


def _option(pod: Json, flag: str) -> str:
    """Return the value of a flag or, failing that, of the environment variable that is its default."""
    arguments = " ".join(map(str, every(pod, ".spec.containers[*].args[*]")))
    if given := re.search(rf"-{flag}[= ](\S+)", arguments):
        return given[1]
    name = flag.upper().replace("-", "_")
    variables = (one for one in every(pod, ".spec.containers[*].env[*]") if isinstance(one, dict))
    return next((str(one.get("value")) for one in variables if one.get("name") == name), "")


def read_options(plane: ControlPlane) -> KarpenterOptions:
    """Return the options of the dump's Karpenter, or the defaults if the dump lacks its pod."""
    for pod in plane.loaded.all(Pod):
        if pod.labels.get("app.kubernetes.io/name") == "karpenter":
            document = render(plane, pod)
            return KarpenterOptions(
                spot_to_spot="SpotToSpotConsolidation=true" in _option(document, "feature-gates"),
                ignores_preferences=_option(document, "preference-policy") == "Ignore",
            )
    return KarpenterOptions()
