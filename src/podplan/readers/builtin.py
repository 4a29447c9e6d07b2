"""The cluster that podplan uses when it is given none."""

from podplan.model.base import Object
from podplan.model.decoding import Decoder
from podplan.model.documents import Json
from podplan.model.nodes import ARCH, CONTROL_PLANE, HOSTNAME, OS
from podplan.model.taints import NO_SCHEDULE


def builtin_cluster(kind_name: str | None = None) -> list[Object]:
    """Return one tainted control plane node and three workers. With `kind_name`, name them as kind would."""
    prefix = f"{kind_name}-" if kind_name else ""
    control_plane = _node(f"{prefix}control-plane")
    control_plane["metadata"]["labels"][CONTROL_PLANE] = ""
    control_plane["spec"] = {"taints": [{"key": CONTROL_PLANE, "effect": NO_SCHEDULE}]}
    workers = [_node(prefix + name) for name in ("worker", "worker2", "worker3")]
    return list(map(Decoder().from_document, [control_plane, *workers]))


def _node(name: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {HOSTNAME: name, OS: "linux", ARCH: "amd64"}},
        "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}},
    }
