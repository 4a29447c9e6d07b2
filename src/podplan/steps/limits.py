"""podplan's own limits, checked before a step writes anything.

A real cluster would accept what is past them. So it is bad input, and not a step that fails.
"""

from collections.abc import Iterable

from podplan.cluster.plane import ControlPlane
from podplan.model.documents import Json
from podplan.model.errors import LimitError
from podplan.model.limits import MAX_GROUP_NODES, MAX_PODS, MAX_REPLICAS
from podplan.model.nodes import Node
from podplan.model.workloads import Workload


def check_replicas(plane: ControlPlane, documents: Iterable[Json]) -> None:
    """Raise LimitError if storing the documents would ask for too many pods, in one workload or in all."""
    requested: dict[tuple[str, str], int] = {}
    for document in documents:
        spec = document.get("spec")
        if not isinstance(spec, dict) or not spec.keys() & {"replicas", "parallelism"}:
            continue
        try:
            workload = plane.decoder.from_document(document)
        except (ValueError, KeyError):
            continue  # admission will say what is wrong with it
        if isinstance(workload, Workload):
            if max(getattr(workload.spec, field, 0) for field in ("replicas", "parallelism")) > MAX_REPLICAS:
                cause = f"podplan models at most {MAX_REPLICAS:,} pods a workload"
                raise LimitError(f"{workload.kind}/{workload.name} asks for too many replicas: {cause}")
            requested[workload.group_kind, workload.key] = workload.requested_pods
    if requested and sum((_requested_now(plane) | requested).values()) > MAX_PODS:
        raise LimitError(f"the workloads would ask for more than {MAX_PODS:,} pods, the most that podplan models")


def _requested_now(plane: ControlPlane) -> dict[tuple[str, str], int]:
    """Return the pods that each workload asks for. One with a controller is counted in its controller."""
    objects = (obj for kind in plane.store.kinds() if kind != "Pod" for obj in plane.store.list_kind(kind))
    workloads = (obj for obj in objects if isinstance(obj, Workload) and obj.metadata.controller is None)
    return {(workload.group_kind, workload.key): workload.requested_pods for workload in workloads}


def check_nodes(plane: ControlPlane, added: int) -> None:
    """Raise LimitError if the cluster cannot take so many more nodes."""
    if plane.store.count(Node) + added > MAX_GROUP_NODES:
        raise LimitError(f"the cluster would have more than {MAX_GROUP_NODES:,} nodes, the most that podplan models")
