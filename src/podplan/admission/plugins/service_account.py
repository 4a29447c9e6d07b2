"""The ServiceAccount plugin's one effect on placement: it refuses a pod whose ServiceAccount does not exist."""

from podplan.admission import refusals
from podplan.model.documents import Json
from podplan.model.view import ClusterView


def check(pod: Json, view: ClusterView) -> None:
    """Raise ApiError if the pod's ServiceAccount is known to be missing. Every namespace is given a `default`."""
    namespace, name = pod["metadata"].get("namespace", "default"), pod["spec"].get("serviceAccountName", "default")
    if name != "default" and view.lacks_service_account(namespace, name):
        why = f"error looking up service account {namespace}/{name}: serviceaccount {refusals.shown(name)} not found"
        raise refusals.forbidden("pods", pod["metadata"].get("name", ""), why)
