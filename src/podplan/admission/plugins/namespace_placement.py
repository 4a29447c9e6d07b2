"""The PodNodeSelector and PodTolerationRestriction plugins, which read a namespace's annotations.

Both are off unless a cluster turns them on. Their cluster-wide defaults are in a file that no dump has.
"""

from collections.abc import Mapping

import msgspec

from podplan.admission import containers, refusals
from podplan.admission.plugins import tolerations
from podplan.model.documents import Json
from podplan.model.errors import ApiError
from podplan.model.policies import DEFAULT_TOLERATIONS, NODE_SELECTOR, TOLERATIONS_WHITELIST, Namespace
from podplan.model.taints import MEMORY_PRESSURE, NO_SCHEDULE, Toleration
from podplan.model.view import ClusterView


def _plain_error(message: str) -> ApiError:
    """Return what kube-apiserver makes of a plugin's error that is not a Status: code 500, with no reason."""
    return ApiError(500, "", message)


def _annotations(pod: Json, view: ClusterView) -> Mapping[str, str]:
    """Return the annotations of the pod's namespace."""
    namespace = view.get(Namespace, "", pod["metadata"].get("namespace", "default"))
    return namespace.metadata.annotations if namespace else {}


def parse_selector(annotation: str) -> dict[str, str]:
    """Parse `key=value,key=value`. Raises ApiError for any other text."""
    selector: dict[str, str] = {}
    if not annotation:
        return selector
    for pair in annotation.split(","):
        parts = pair.split("=")
        if len(parts) != 2:
            raise _plain_error(f"invalid selector: [{' '.join(parts)}]")
        selector[parts[0].strip()] = parts[1].strip()
    return selector


def add_node_selector(pod: Json, view: ClusterView) -> None:
    """Give a new pod its namespace's node selector. Raises ApiError if the pod's own conflicts with it."""
    for key, value in parse_selector(_annotations(pod, view).get(NODE_SELECTOR, "")).items():
        if pod["spec"].setdefault("nodeSelector", {}).setdefault(key, value) != value:
            why = "pod node label selector conflicts with its namespace node label selector"
            raise refusals.forbidden("pods", pod["metadata"].get("name", ""), why)


def _tolerations_in(annotation: str, pod: Json, view: ClusterView) -> list[Json]:
    """Return the tolerations that an annotation of the pod's namespace lists. Raises ApiError if it is malformed."""
    try:
        found = msgspec.json.decode(_annotations(pod, view).get(annotation) or "[]", type=list[Toleration] | None)
    except msgspec.DecodeError as error:
        raise _plain_error(f"the namespace's annotation {annotation} cannot be read: {error}") from None
    listed: list[Json] = msgspec.to_builtins(found or [])
    return listed


def _is_best_effort(spec: Json) -> bool:
    stated = [spec.get("resources", {}), *(container["resources"] for container in containers.all_containers(spec))]
    sides = [resources.get(side, {}) for resources in stated for side in ("requests", "limits")]
    return all(side.get(name, "0") == "0" for side in sides for name in ("cpu", "memory"))


def add_tolerations(pod: Json, view: ClusterView) -> None:
    """Give a new pod its namespace's default tolerations and, unless it is BestEffort, one for memory pressure."""
    added = _tolerations_in(DEFAULT_TOLERATIONS, pod, view)
    if not _is_best_effort(pod["spec"]):
        added.append({"key": MEMORY_PRESSURE, "operator": "Exists", "effect": NO_SCHEDULE})
    if added:
        tolerations.merge(pod["spec"], added)


def check_tolerations(pod: Json, view: ClusterView) -> None:
    """Raise ApiError if the namespace lists the tolerations that it allows, and the pod has another."""
    allowed = _tolerations_in(TOLERATIONS_WHITELIST, pod, view)
    for toleration in pod["spec"]["tolerations"]:
        if allowed and not any(tolerations.is_superset(wide, toleration) for wide in allowed):
            merged = "possibly merged with namespace default tolerations"
            raise _plain_error(f"pod tolerations ({merged}) conflict with its namespace whitelist")
