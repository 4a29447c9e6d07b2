"""The interface of a descheduler plugin, and what it is given."""

from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple

from podplan.autoscaling.descheduler.args import PluginArgs
from podplan.autoscaling.descheduler.default_evictor import PREFER_NO_EVICTION, DefaultEvictor
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.model.pods import Pod
from podplan.model.requests import qos_class

ExtensionPoint = Literal["deschedule", "balance"]
EXTENSION_POINTS: tuple[ExtensionPoint, ...] = ("deschedule", "balance")
"""In the order in which they run."""

_QOS_ORDER = ("BestEffort", "Burstable", "Guaranteed")


class EvictionCause(NamedTuple):
    """Why a plugin evicts a pod."""

    text: str
    destination: str = ""
    """A node on which the plugin would have the replacement, if it has one in mind. The scheduler is not told."""


class Handle(NamedTuple):
    """What a plugin works with during a pass."""

    snapshot: PassSnapshot
    evictor: DefaultEvictor
    evict: Callable[[Pod, EvictionCause], bool]
    """Evicts a pod. Returns False if a limit or a budget refuses."""


class DeschedulerPlugin(PluginArgs, frozen=True):
    """A plugin with its `args`."""

    NAME: ClassVar[str]
    EXTENSION_POINT: ClassVar[ExtensionPoint]

    def run(self, handle: Handle) -> None:
        """Evict the pods that the plugin objects to."""
        raise NotImplementedError


def eviction_order(pod: Pod) -> tuple[int, int, bool]:
    """Return a key that sorts pods by priority and then by QoS class, with those that prefer no eviction last."""
    return pod.priority, _QOS_ORDER.index(qos_class(pod.spec)), PREFER_NO_EVICTION in pod.metadata.annotations
