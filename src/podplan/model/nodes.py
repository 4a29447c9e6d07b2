"""The fields of a Node that bear on placement, and its well-known labels."""

from podplan.model.base import Condition, Int64, Object, Part, find_condition
from podplan.model.quantities import Amounts, Quantity, amounts
from podplan.model.taints import Taint

HOSTNAME = "kubernetes.io/hostname"
OS, ARCH = "kubernetes.io/os", "kubernetes.io/arch"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
"""The key of a control-plane node's label, and of its taint."""
ZONE, BETA_ZONE = "topology.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/zone"
REGION, BETA_REGION = "topology.kubernetes.io/region", "failure-domain.beta.kubernetes.io/region"


class NodeSpec(Part, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeImage(Part, frozen=True, gc=False):
    names: tuple[str, ...] = ()
    size_bytes: Int64 = 0


class NodeSystemInfo(Part, frozen=True):
    kubelet_version: str = ""


class NodeStatus(Part, frozen=True):
    capacity: dict[str, Quantity] = {}
    allocatable: dict[str, Quantity] = {}
    conditions: tuple[Condition, ...] = ()
    images: tuple[NodeImage, ...] = ()
    node_info: NodeSystemInfo = NodeSystemInfo()
    declared_features: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        amounts(self.allocatable or self.capacity)  # a bad quantity fails here, where its file is still known


class Node(Object, frozen=True):
    KIND = "Node"
    NAMESPACED = False

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = NodeStatus()

    @property
    def allocatable(self) -> Amounts:
        """The resources that pods may request. As in kube-apiserver, the default is the capacity."""
        return amounts(self.status.allocatable or self.status.capacity)

    @property
    def capacity(self) -> Amounts:
        """The node's capacity or, if it has none that is valid, its allocatable."""
        try:
            return amounts(self.status.capacity) or self.allocatable
        except ValueError:  # only the allocatable is validated when a dump is read
            return self.allocatable

    @property
    def zone(self) -> str:
        return self.labels.get(ZONE) or self.labels.get(BETA_ZONE, "")

    @property
    def readiness(self) -> str:
        """The status of the Ready condition: `True`, `False` or `Unknown`. A node that lacks it is Ready."""
        condition = find_condition(self.status.conditions, "Ready")
        return condition.status if condition else "True"

    @property
    def ready(self) -> bool:
        return self.readiness == "True"
