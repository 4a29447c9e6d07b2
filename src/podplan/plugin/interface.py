"""The classes that users subclass, and the read-only values that their methods get."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from podplan.analysis.place import PodState
    from podplan.api import Cluster


class PodInfo(NamedTuple):
    """A pod, as a Plugin sees it."""

    name: str
    namespace: str
    labels: Mapping[str, str]
    requests: Mapping[str, int]
    """cpu in millicores, and the rest in bytes or units. cpu and memory are always there."""


class NodeInfo(NamedTuple):
    """A node, as a Plugin sees it."""

    name: str
    labels: Mapping[str, str]
    pods: Sequence[PodInfo]
    """The pods that hold resources on it, by namespace and name. Terminating pods are among them."""


class WorkloadInfo(NamedTuple):
    """A workload, as a Rule sees it."""

    name: str
    """Its kind and name, such as `Deployment/web`."""
    namespace: str
    pods: Sequence["PodState"]
    """Its pods that are running or Pending."""


class Plugin:
    """A scheduler plugin. A subclass defines `filter`, `score` or both, and its class name is the plugin's name.

    Each answer must depend on the arguments alone: podplan asks many times, and also about states that it only tries.
    """

    weight = 1
    """What the scores are multiplied by."""

    def filter(self, pod: PodInfo, node: NodeInfo) -> str | None:
        """Return None if the pod may run on the node, or else the reason for kube-scheduler's message."""
        return None

    def score(self, pod: PodInfo, node: NodeInfo) -> int:
        """Return 0 to 100 for a node that has passed every filter. Higher is better."""
        return 0


class Rule:
    """A rule for `check`. A subclass sets `name` and defines `check`, and its docstring describes the rule."""

    name = ""
    """The name in findings, in `--rules` and in waivers, such as `two-zones`."""
    severity: Literal["note", "warning", "error"] = "warning"

    def check(self, workload: WorkloadInfo, cluster: "Cluster") -> str | None:
        """Return None if the workload keeps the rule, or else the finding's message. The cluster is a private copy."""
        raise NotImplementedError
