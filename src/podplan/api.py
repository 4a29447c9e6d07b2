"""podplan from Python."""

import os
from collections.abc import Mapping
from typing import Any, Self

from podplan.analysis import change
from podplan.analysis.placement import NodeState, PodState, Refused, node_states, placement_of
from podplan.analysis.setting import warnings_of
from podplan.analysis.why import Explanation, why
from podplan.cluster import clock
from podplan.cluster.loading import Settings, open_cluster
from podplan.intake.manifests import read_manifests
from podplan.intake.sources import Source, Text

Input = str | os.PathLike[str] | Mapping[str, Any]
"""A file or folder, YAML or JSON text of more than one line, or one object."""


def _source(given: Input) -> Source:
    if isinstance(given, Mapping):
        return dict(given)
    return Text(given) if isinstance(given, str) and "\n" in given else given


class Cluster:
    """A model of a cluster. It is always settled: whatever is due has been done."""

    def __init__(self, *dumps: Input, kube_version: str | None = None, seed: int = 0) -> None:
        """Loads dumps or node groups, as `-c` does. With none it is the built-in cluster. Raises InputError."""
        self._plane = open_cluster([_source(dump) for dump in dumps], Settings(seed, kube_version))
        change.bring_up(self._plane)

    @classmethod
    def load(cls, *dumps: Input, **options: Any) -> Self:
        """The same as `Cluster(...)`."""
        return cls(*dumps, **options)

    def fork(self) -> Self:
        """An independent copy, which costs little however large the cluster is."""
        twin = object.__new__(type(self))
        twin._plane = self._plane.fork()
        return twin

    def apply(self, *manifests: Input, namespace: str | None = None) -> Self:
        """Applies manifests, as `-f` does. If one is bad it raises InputError, and none is applied."""
        plane = self._plane.fork()
        change.begin(plane, read_manifests([_source(given) for given in manifests], plane.warnings), namespace)
        clock.settle(plane)
        self._plane = plane
        return self

    def pods(
        self, workload: str | None = None, *, namespace: str | None = None, state: str | None = None
    ) -> list[PodState]:
        """All pods, or those of a workload (`Deployment/web`, or just `web`), a namespace or a state."""
        return [
            pod
            for pod in placement_of(self._plane, change.NO_CHANGE).pods
            if workload in (None, pod.workload, pod.workload.partition("/")[2])
            and namespace in (None, pod.namespace)
            and state in (None, pod.state)
        ]

    def nodes(self) -> list[NodeState]:
        return node_states(self._plane)

    def refused(self) -> list[Refused]:
        """The workloads whose pods admission refuses."""
        return placement_of(self._plane, change.NO_CHANGE).refused

    def why(self, name: str | None = None, *, namespace: str | None = None) -> list[Explanation]:
        """Explains a pod, a workload's waiting pods (or else one that runs) or, with no name, all that wait."""
        return why(self._plane, change.NO_CHANGE, name, namespace, every_node=True).each_pod()

    @property
    def warnings(self) -> list[str]:
        """What podplan has had to assume or could not model."""
        return [warning.message for warning in warnings_of(self._plane)]
