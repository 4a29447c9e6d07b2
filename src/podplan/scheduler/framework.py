"""The plugin interface, after kube-scheduler's scheduling framework.

To add a plugin, subclass SchedulerPlugin in a file of `plugins/`, and list it in `registry`.
"""

from collections.abc import Iterable
from enum import Flag, auto
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct

from podplan.model.base import Object, Part
from podplan.model.devices import ResourceClaim
from podplan.model.pods import Pod
from podplan.model.storage import PersistentVolume, PersistentVolumeClaim
from podplan.model.view import ClusterView
from podplan.scheduler.arrays import Ints
from podplan.scheduler.cache.devices import DeviceCache
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField
from podplan.scheduler.cache.shapes import PodShape
from podplan.scheduler.filters import Filter
from podplan.scheduler.scorers import Scorer

NOT_SCHEDULED = "a pod was put on the node past the scheduler, or by a second one at the same moment"
"""The usual `cause_if_running` of a plugin that keeps pods from overlapping."""


class PodField(Flag):
    """The parts of a pod in which pods can differ and still share a plugin's work."""

    TEMPLATE = auto()
    """The namespace, labels, owner and spec, but for the requests."""
    REQUESTS = auto()
    NAME = auto()
    ALL = TEMPLATE | REQUESTS | NAME


class Reads(NamedTuple):
    """What a plugin's answers depend on. The defaults say "everything", which is always correct and shares no work.

    A plugin's filters and scorer are reused for every pod that agrees in `pod_fields`. They are made again, and waiting
    pods are retried, when one of `node_fields` or an object of `kinds` changes.
    """

    pod_fields: PodField = PodField.ALL
    node_fields: NodeField = NodeField.ALL
    kinds: tuple[type[Object], ...] = (Object,)
    """The kinds besides Pod and Node. Filters and scorers read the placed pods from their scope."""


class PluginContext(Struct):
    """A pod to be scheduled, and what a plugin may read while it prepares for it.

    The plugin's filters and scorer may keep `pod`, `nodes` and any object. They must not keep `view` or `devices`,
    because they also serve other forks of the cluster.
    """

    pod: PodShape
    nodes: NodeArrays
    view: ClusterView
    devices: DeviceCache
    warnings: list[str] = []
    """A plugin adds to this what it has to say about the pod."""


class ClaimBinding(NamedTuple):
    """A claim that is to be bound together with its pod."""

    claim: PersistentVolumeClaim
    volume: PersistentVolume | None
    """None if a volume is to be provisioned."""


Reservation = ClaimBinding | ResourceClaim
"""What is written together with a pod's binding. A ResourceClaim is as it should be stored; a new one has no name."""


class PostFilterStatus(NamedTuple):
    """What a plugin says of a pod that fits nowhere, before preemption is tried."""

    message: str
    deallocated: ResourceClaim | None = None
    """A claim to be written without its allocation, after which the pod is worth another attempt."""


class SchedulerPlugin:
    """A kube-scheduler plugin. Each profile has its own instance, which must not change after it is made."""

    name: str
    """The name in a KubeSchedulerConfiguration."""
    args_type: ClassVar[type[Part]] = Part
    """The type of its `args` in a profile's pluginConfig."""
    reads: Reads = Reads()
    default_weight = 1
    reports_every_reason = False
    """True if kube-scheduler reports all the filters of this plugin that reject a node, and not only the first."""
    cause_if_running = ""
    """What must have happened if a running pod fails its filters, for `audit`. Empty if that is normal."""

    def __init__(self, args: Any = None) -> None:
        self.args = self.args_type() if args is None else args

    def filters(self, context: PluginContext) -> Iterable[Filter]:
        """Return the pod's filters, in the order in which they are checked. This is PreFilter."""
        return ()

    def scorer(self, context: PluginContext) -> Scorer | None:
        """Return the pod's scorer, or None if the plugin does not score it. This is PreScore."""
        return None

    def post_filter(self, context: PluginContext, pod: Pod, rows: Ints) -> PostFilterStatus | None:
        """Return what the plugin adds to a failed attempt, in which it rejected these nodes. This is PostFilter."""
        return None

    def reserve(self, context: PluginContext, pod: Pod, row: int) -> Iterable[Reservation]:
        """Return what must be bound with the pod on the chosen node. This is Reserve, and the caller writes it."""
        return ()

    def unreserve(self, context: PluginContext, pod: Pod) -> Iterable[ResourceClaim]:
        """Return the claims that a pod gives up when it leaves its node, as they then are. Volumes stay bound."""
        return ()

    def is_affected_by(self, old: Object | None, new: Object | None) -> bool:
        """Return True if a write to an object of `reads.kinds` changes something that the plugin reads."""
        return True

    def node_fields_for(self, pod: PodShape) -> NodeField:
        """Return those of `reads.node_fields` on which the plugin's filters and scorer for this pod depend."""
        return self.reads.node_fields

    def is_helped_by_taints(self, pod: PodShape) -> bool:
        """Return True if adding a taint to a node could make some node pass for a waiting pod."""
        return NodeField.TAINTS in self.node_fields_for(pod)
