"""podplan from Python."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from msgspec.structs import replace

from podplan.analysis import change, targets
from podplan.analysis.capacity import WorkloadCapacity, capacity_of, workload_named
from podplan.analysis.check.results import CheckResult
from podplan.analysis.place import NodeState, PodState, Refused, node_states, placement_of
from podplan.analysis.summary import warnings_of
from podplan.analysis.why import Explanation, why
from podplan.cluster.plane import ControlPlane
from podplan.model.errors import InputError
from podplan.model.view import AssumptionName, Assumptions
from podplan.plugin.interface import Rule
from podplan.plugin.loading import PluginSource, load_extensions
from podplan.readers.manifests import read_manifests
from podplan.readers.sources import Source, Text
from podplan.simulator import clock
from podplan.simulator.load.loader import Settings, open_cluster
from podplan.simulator.phases import start_cluster
from podplan.steps import runner
from podplan.steps.runner import StepResult

Input = str | os.PathLike[str] | Mapping[str, Any]
"""A file or folder, YAML or JSON text of more than one line, or one object."""

_STATES = ("Running", "Pending", "Terminating", "Succeeded", "Failed")


def _source(given: Input) -> Source:
    if isinstance(given, Mapping):
        return dict(given)
    return Text(given) if isinstance(given, str) and "\n" in given else given


def _flags(**options: object) -> list[str]:
    """None and False leave a flag out, and a mapping is `key=value,key=value`."""

    def spelt(value: object) -> object:
        return ",".join(f"{key}={item}" for key, item in value.items()) if isinstance(value, Mapping) else value

    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return [f"--{name.replace('_', '-')}={spelt(value)}" for name, value in given.items()]


def _require_list(name: str, value: object) -> None:
    if isinstance(value, str | os.PathLike | type):
        raise InputError(f"{name} takes a list, so write {name}=[...]")


def cluster_of(plane: ControlPlane) -> "Cluster":
    """Return the public face of a settled control plane."""
    cluster = object.__new__(Cluster)
    cluster._plane, cluster._rules = plane, ()
    return cluster


class Cluster:
    """A model of a cluster. It is always settled: whatever is due has been done."""

    def __init__(
        self,
        *dumps: Input,
        kube_version: str | None = None,
        seed: int = 0,
        grow: Mapping[str, int | None] | None = None,
        without: Sequence[str] = (),
        plugins: Sequence[PluginSource] = (),
    ) -> None:
        """Loads dumps or node groups, as `-c` does. With none it is the built-in cluster. Raises InputError.

        `grow` gives pools that may grow, each with its maximum, and `without` the assumptions to drop. `plugins` are
        Python files, as for `--plugin`, or subclasses of Plugin and Rule, or their instances.
        """
        for name, value in {"without": without, "plugins": plugins}.items():
            _require_list(name, value)
        if strangers := [name for name in without if name not in list(AssumptionName)]:
            raise InputError(f"{strangers[0]!r} is not an assumption; they are {', '.join(AssumptionName)}")
        assumptions = Assumptions(grow=tuple((grow or {}).items()), without=frozenset(map(AssumptionName, without)))
        extensions = load_extensions(plugins)
        settings = Settings(seed, kube_version, assumptions, plugins=extensions.plugins)
        self._rules: Sequence[Rule] = extensions.rules
        self._plane = open_cluster([_source(dump) for dump in dumps], settings)
        start_cluster(self._plane)

    @classmethod
    def load(cls, *dumps: Input, **options: Any) -> Self:
        """The same as `Cluster(...)`."""
        return cls(*dumps, **options)

    def fork(self) -> Self:
        """An independent copy, which costs little however large the cluster is."""
        fork = copy.copy(self)
        fork._plane = self._plane.fork()
        return fork

    def apply(self, *manifests: Input, namespace: str | None = None) -> Self:
        """Applies manifests, as `-f` does. If one is bad it raises InputError, and none is applied."""
        plane = self._plane.fork()
        change.apply(plane, read_manifests([_source(given) for given in manifests], plane.warnings), namespace)
        clock.settle(plane)
        self._plane = plane
        return self

    def pods(
        self, workload: str | None = None, *, namespace: str | None = None, state: str | None = None
    ) -> list[PodState]:
        """All pods, or those of a workload (`Deployment/web`, `deploy/web` or `web`), a namespace or a state."""
        if state not in (None, *_STATES):
            raise InputError(f"{state!r} is not a pod's state; they are {', '.join(_STATES)}")
        return [
            pod
            for pod in placement_of(self._plane, change.NO_CHANGE).pods
            if (workload is None or targets.is_named(pod.workload, workload))
            and namespace in (None, pod.namespace)
            and state in (None, pod.state)
        ]

    def nodes(self) -> list[NodeState]:
        return node_states(self._plane)

    def refused(self) -> list[Refused]:
        """The workloads whose pods admission refuses."""
        return placement_of(self._plane, change.NO_CHANGE).refused

    def _at_an_instant(self) -> ControlPlane:
        """As the commands ask: pods start at once, and no pool has time to grow."""
        plane = self._plane.fork()
        plane.assumptions = replace(plane.assumptions, clock_runs=False)
        return plane

    def why(self, name: str | None = None, *, namespace: str | None = None, fixes: bool = True) -> list[Explanation]:
        """Explains a pod, a workload's waiting pods (or else one that runs) or, with no name, all that wait.

        With `fixes`, changes are tried on forks, and each explanation has those that work.
        """
        return why(self._at_an_instant(), change.NO_CHANGE, name, namespace, every_node=True, fixes=fixes).each_pod()

    def capacity(self, name: str, *, namespace: str | None = None, replicas: int | None = None) -> WorkloadCapacity:
        """How many replicas of a workload fit and, with `replicas`, which nodes to add for so many."""
        return capacity_of(self._at_an_instant(), workload_named(self._plane, name, namespace), replicas)

    def check(
        self,
        *manifests: Input,
        namespace: str | None = None,
        rules: Sequence[str] = (),
        budget: int | None = None,
        fixes: bool = True,
    ) -> CheckResult:
        """What `podplan check` finds in the manifests or, with none, in every workload. The cluster is not changed."""
        from podplan.analysis.check.runner import Options, check
        from podplan.plugin.rules import registry_with

        _require_list("rules", rules)
        plane = self._plane.fork()
        read = read_manifests([_source(given) for given in manifests], plane.warnings) if manifests else []
        registry = registry_with(self._rules, cluster_of)
        return check(plane, read, namespace, Options(rules, budget, fixes=fixes, jobs=1, registry=registry))

    @property
    def warnings(self) -> list[str]:
        """What podplan has had to assume or could not model."""
        return [warning.message for warning in warnings_of(self._plane)]

    # Steps. Objects are named `TYPE/NAME`, and times are written as on a command line: `40s`, `5m`.

    def run(self, step: str | Sequence[str]) -> StepResult:
        """Carries out any step of `what-if`, given as a line or as words. The methods below are short for this.

        A step that cannot be parsed raises InputError. One that kubectl would fail has `ok` false.
        """
        result = runner.run(self._plane, runner.parse(step))
        self._plane.log, self._plane.events = [], []
        return result

    def create(self, path: str | os.PathLike[str], *, namespace: str | None = None) -> StepResult:
        return self.run(["create", *_flags(filename=os.fspath(path), namespace=namespace)])

    def delete(self, *objects: str, namespace: str | None = None, force: bool = False) -> StepResult:
        return self.run(["delete", *objects, *_flags(namespace=namespace, force=force)])

    def label(self, obj: str, *changes: str, namespace: str | None = None, overwrite: bool = False) -> StepResult:
        """Each change is `key=value` or `key-`."""
        return self.run(["label", obj, *changes, *_flags(namespace=namespace, overwrite=overwrite)])

    def annotate(self, obj: str, *changes: str, namespace: str | None = None, overwrite: bool = False) -> StepResult:
        return self.run(["annotate", obj, *changes, *_flags(namespace=namespace, overwrite=overwrite)])

    def taint(self, node: str, *changes: str, overwrite: bool = False) -> StepResult:
        """Each change is `key=value:Effect` or `key-`."""
        return self.run(["taint", "nodes", node, *changes, *_flags(overwrite=overwrite)])

    def cordon(self, *nodes: str) -> StepResult:
        return self.run(["cordon", *nodes])

    def uncordon(self, *nodes: str) -> StepResult:
        return self.run(["uncordon", *nodes])

    def drain(
        self,
        *nodes: str,
        ignore_daemonsets: bool = False,
        delete_emptydir_data: bool = False,
        force: bool = False,
        timeout: str | None = None,
    ) -> StepResult:
        """If it cannot finish, the result's `blockers` say why."""
        consent = _flags(ignore_daemonsets=ignore_daemonsets, delete_emptydir_data=delete_emptydir_data, force=force)
        return self.run(["drain", *nodes, *consent, *_flags(timeout=timeout)])

    def scale(self, obj: str, replicas: int, *, namespace: str | None = None) -> StepResult:
        return self.run(["scale", obj, *_flags(replicas=replicas, namespace=namespace)])

    def set_image(self, obj: str, image: str, *, container: str = "*", namespace: str | None = None) -> StepResult:
        return self.run(["set", "image", obj, f"{container}={image}", *_flags(namespace=namespace)])

    def set_resources(
        self,
        obj: str,
        *,
        requests: Mapping[str, str] | None = None,
        limits: Mapping[str, str] | None = None,
        container: str = "*",
        namespace: str | None = None,
    ) -> StepResult:
        flags = _flags(requests=requests, limits=limits, containers=container, namespace=namespace)
        return self.run(["set", "resources", obj, *flags])

    def patch(
        self,
        obj: str,
        patch: Mapping[str, Any] | Sequence[Mapping[str, Any]],
        *,
        type: Literal["strategic", "merge", "json"] = "strategic",
        namespace: str | None = None,
    ) -> StepResult:
        return self.run(["patch", obj, *_flags(patch=json.dumps(patch), type=type, namespace=namespace)])

    def rollout(
        self, action: Literal["restart", "status", "undo", "pause", "resume"], obj: str, *, namespace: str | None = None
    ) -> StepResult:
        return self.run(["rollout", action, obj, *_flags(namespace=namespace)])

    def wait(self, time: str) -> StepResult:
        return self.run(["wait", time])

    def fail(self, *nodes: str, condition: str | None = None, remove_after: str | None = None) -> StepResult:
        """The nodes fall silent or, with a condition such as `MemoryPressure`, report that."""
        return self.run(["fail", "node", *nodes, *_flags(condition=condition, remove_after=remove_after)])

    def recover(self, *nodes: str) -> StepResult:
        return self.run(["recover", "node", *nodes])

    def add_node(self, *names: str, like: str, zone: str | None = None) -> StepResult:
        return self.run(["add", "node", *names, *_flags(like=like, zone=zone)])
