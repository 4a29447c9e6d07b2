"""The Python API: `Cluster`."""

import copy
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

from msgspec.structs import replace

from podplan.analysis import change, targets
from podplan.analysis.capacity import WorkloadCapacity, capacity_of, workload_named
from podplan.analysis.check.results import CheckResult
from podplan.analysis.cost.results import CostResult
from podplan.analysis.forecast import Forecast
from podplan.analysis.place import NodeState, PodState, Refused, node_states, placement_of
from podplan.analysis.summary import warnings_of
from podplan.analysis.why import Explanation, why
from podplan.cluster.plane import ControlPlane
from podplan.model.errors import InputError
from podplan.model.view import AssumptionName, Assumptions
from podplan.plugin.interface import Rule
from podplan.plugin.loading import PluginSource, load_extensions
from podplan.printers.events import MAX_EVENTS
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
    """Convert an input for the readers. A string is text if it has a line break, and otherwise a path."""
    if isinstance(given, Mapping):
        return dict(given)
    return Text(given) if isinstance(given, str) and "\n" in given else given


def _flags(**options: object) -> list[str]:
    """Convert keyword arguments to flags. None and False leave a flag out, and a mapping is `key=value,key=value`."""

    def text_of(value: object) -> object:
        return ",".join(f"{key}={item}" for key, item in value.items()) if isinstance(value, Mapping) else value

    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return [f"--{name.replace('_', '-')}={text_of(value)}" for name, value in given.items()]


def _require_list(name: str, value: object) -> None:
    if isinstance(value, str | os.PathLike | type):
        raise InputError(f"{name} takes a list, so write {name}=[...]")


def cluster_of(plane: ControlPlane) -> "Cluster":
    """Wrap a settled control plane in a Cluster."""
    cluster = object.__new__(Cluster)
    cluster._plane, cluster._rules, cluster._seed = plane, (), 0
    return cluster


class Cluster:
    """A simulated Kubernetes cluster, with its scheduler and controllers.

    After each call it has settled: the controllers and the scheduler have done all that is due. The methods that stand
    for a kubectl command return a StepResult, whose `ok` is False if kubectl would fail. They take objects as
    `TYPE/NAME`, and times as on a command line: `40s`, `5m`.
    """

    def __init__(
        self,
        *dumps: Input,
        kube_version: str | None = None,
        feature_gates: Mapping[str, bool] | None = None,
        instance_types: Input | Sequence[Input] = (),
        seed: int = 0,
        grow: Mapping[str, int | None] | None = None,
        without: Sequence[str] = (),
        plugins: Sequence[PluginSource] = (),
    ) -> None:
        """Load dumps or node groups, as `-c` does or, with none, the built-in cluster. Bad input raises InputError.

        `feature_gates` turns Kubernetes' feature gates on or off: `{"DRADeviceTaints": True}`.
        `instance_types` is a file of machine sizes and prices, as for `--instance-types`, or a list of such files.
        `seed` decides ties. `grow` names the pools that an autoscaler may grow, each with its maximum size or None.
        `without` names assumptions to drop. `plugins` are Python files, as for `--plugin`, or subclasses of Plugin and
        Rule, or instances of those.
        """
        _require_list("without", without)
        _require_list("plugins", plugins)
        if unknown := [name for name in without if name not in list(AssumptionName)]:
            raise InputError(f"{unknown[0]!r} is not an assumption; they are {', '.join(AssumptionName)}")
        assumptions = Assumptions(grow=tuple((grow or {}).items()), without=frozenset(map(AssumptionName, without)))
        if not isinstance(feature_gates, Mapping | None):
            raise InputError('feature_gates must be a dict, such as {"DRADeviceTaints": True}')
        extensions = load_extensions(plugins)
        catalogs = [instance_types] if isinstance(instance_types, str | os.PathLike | Mapping) else instance_types
        settings = Settings(
            seed,
            kube_version,
            assumptions,
            plugins=extensions.plugins,
            feature_gates=feature_gates or {},
            instance_types=[_source(given) for given in catalogs],
        )
        self._seed = seed
        self._rules: Sequence[Rule] = extensions.rules
        self._plane = open_cluster([_source(dump) for dump in dumps], settings)
        start_cluster(self._plane)

    @classmethod
    def load(cls, *dumps: Input, **options: Any) -> Self:
        """Return `Cluster(*dumps, **options)`."""
        return cls(*dumps, **options)

    def fork(self) -> Self:
        """Return an independent copy. This is cheap, even for a large cluster."""
        fork = copy.copy(self)
        fork._plane = self._plane.fork()
        return fork

    def apply(self, *manifests: Input, namespace: str | None = None) -> Self:
        """Apply manifests, as `-f` does, and return the cluster. If one is invalid, raise InputError and apply none."""
        plane = self._plane.fork()
        change.apply(plane, read_manifests([_source(given) for given in manifests], plane.warnings), namespace)
        clock.settle(plane)
        self._plane = plane
        return self

    def pods(
        self, workload: str | None = None, *, namespace: str | None = None, state: str | None = None
    ) -> list[PodState]:
        """Return all pods, or those of a workload (`Deployment/web`, `deploy/web` or `web`), namespace or state."""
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
        """Return all nodes, with their allocatable and requested resources."""
        return node_states(self._plane)

    def refused(self) -> list[Refused]:
        """Return the workloads whose pods admission refuses, such as for a quota."""
        return placement_of(self._plane, change.NO_CHANGE).refused

    def _at_an_instant(self) -> ControlPlane:
        """Return a fork on which no time passes, as in `podplan why`: no autoscaler has time to act."""
        plane = self._plane.fork()
        plane.assumptions = replace(plane.assumptions, clock_runs=False)
        return plane

    def forecasts(self) -> list[Forecast]:
        """Return the nodes that an autoscaler should add for each workload with Pending pods, as `place` does."""
        return placement_of(self._at_an_instant(), change.NO_CHANGE).forecasts

    def why(self, name: str | None = None, *, namespace: str | None = None, fixes: bool = True) -> list[Explanation]:
        """Explain a pod, a workload's waiting pods (or else one that runs) or, with no name, all waiting pods.

        With `fixes`, changes are tried on forks, and each explanation lists those that work.
        """
        return why(self._at_an_instant(), change.NO_CHANGE, name, namespace, every_node=True, fixes=fixes).each_pod()

    def capacity(self, name: str, *, namespace: str | None = None, replicas: int | None = None) -> WorkloadCapacity:
        """Count the replicas of a workload that fit. With `replicas`, also say which nodes to add for that many."""
        return capacity_of(self._at_an_instant(), workload_named(self._plane, name, namespace), replicas)

    def check(
        self,
        *manifests: Input,
        namespace: str | None = None,
        rules: Sequence[str] = (),
        budget: int | None = None,
        fixes: bool | Literal["all"] = True,
    ) -> CheckResult:
        """Run `podplan check` on the manifests or, with none, on every workload. The cluster is not changed.

        `rules` and `budget` are as their flags. `fixes=False` is `--no-fixes`, and `"all"` is `--all-fixes`.
        """
        from podplan.analysis.check.runner import Options, check
        from podplan.plugin.rules import registry_with

        _require_list("rules", rules)
        plane = self._plane.fork()
        read = read_manifests([_source(given) for given in manifests], plane.warnings) if manifests else []
        registry = registry_with(self._rules, cluster_of)
        return check(plane, read, namespace, Options(rules, budget, fixes=fixes, jobs=1, registry=registry))

    def cost(self, *manifests: Input, namespace: str | None = None, trials: int | None = None) -> CostResult:
        """Run `podplan cost`, with the manifests applied if there are any. The cluster is not changed.

        `trials` is the number of savings to try, as for `--trials`.
        """
        from podplan.analysis.cost.runner import cost

        if trials is not None and trials < 0:
            raise InputError("trials must be 0 or more")
        plane = self._plane.fork()
        read = read_manifests([_source(given) for given in manifests], plane.warnings) if manifests else []
        return cost(plane, read, namespace, trials=trials, seed=self._seed).result

    @property
    def warnings(self) -> list[str]:
        """What podplan has had to assume or could not model, in sentences."""
        return [warning.message for warning in warnings_of(self._plane)]

    def run(self, step: str | Sequence[str]) -> StepResult:
        """Run any step of `what-if`, given as a line or as a list of words. Raise InputError if it cannot be parsed."""
        result = runner.run(self._plane, runner.parse(step))
        self._plane.log = []
        del self._plane.events[:-MAX_EVENTS]
        return result

    def create(self, path: str | os.PathLike[str], *, namespace: str | None = None) -> StepResult:
        """Create the objects of a file, as `kubectl create -f` does."""
        return self.run(["create", *_flags(filename=os.fspath(path), namespace=namespace)])

    def delete(self, *objects: str, namespace: str | None = None, force: bool = False) -> StepResult:
        """Delete objects, as `kubectl delete` does."""
        return self.run(["delete", *objects, *_flags(namespace=namespace, force=force)])

    def label(self, obj: str, *changes: str, namespace: str | None = None, overwrite: bool = False) -> StepResult:
        """Change an object's labels, as `kubectl label` does. Each change is `key=value` or `key-`."""
        return self.run(["label", obj, *changes, *_flags(namespace=namespace, overwrite=overwrite)])

    def annotate(self, obj: str, *changes: str, namespace: str | None = None, overwrite: bool = False) -> StepResult:
        """Change an object's annotations, as `kubectl annotate` does. Each change is `key=value` or `key-`."""
        return self.run(["annotate", obj, *changes, *_flags(namespace=namespace, overwrite=overwrite)])

    def taint(self, node: str, *changes: str, overwrite: bool = False) -> StepResult:
        """Change a node's taints, as `kubectl taint` does. Each change is `key=value:Effect` or `key-`."""
        return self.run(["taint", "nodes", node, *changes, *_flags(overwrite=overwrite)])

    def cordon(self, *nodes: str) -> StepResult:
        """Mark nodes unschedulable."""
        return self.run(["cordon", *nodes])

    def uncordon(self, *nodes: str) -> StepResult:
        """Mark nodes schedulable."""
        return self.run(["uncordon", *nodes])

    def drain(
        self,
        *nodes: str,
        ignore_daemonsets: bool = False,
        delete_emptydir_data: bool = False,
        force: bool = False,
        timeout: str | None = None,
    ) -> StepResult:
        """Cordon nodes and evict their pods. If that cannot finish, the result's `blockers` say why."""
        flags = _flags(ignore_daemonsets=ignore_daemonsets, delete_emptydir_data=delete_emptydir_data, force=force)
        return self.run(["drain", *nodes, *flags, *_flags(timeout=timeout)])

    def scale(self, obj: str, replicas: int, *, namespace: str | None = None) -> StepResult:
        """Set a workload's number of replicas."""
        return self.run(["scale", obj, *_flags(replicas=replicas, namespace=namespace)])

    def set_image(self, obj: str, image: str, *, container: str = "*", namespace: str | None = None) -> StepResult:
        """Set the image of one of a workload's containers, or by default of all."""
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
        """Set the requests and limits of one of a workload's containers, or by default of all."""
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
        """Patch an object, as `kubectl patch` does. A JSON patch is a list of operations."""
        return self.run(["patch", obj, *_flags(patch=json.dumps(patch), type=type, namespace=namespace)])

    def rollout(
        self, action: Literal["restart", "status", "undo", "pause", "resume"], obj: str, *, namespace: str | None = None
    ) -> StepResult:
        """Run `kubectl rollout ACTION` on a workload."""
        return self.run(["rollout", action, obj, *_flags(namespace=namespace)])

    def wait(self, time: str) -> StepResult:
        """Advance the cluster's clock, and do all that falls due in that time."""
        return self.run(["wait", time])

    def fail(self, *nodes: str, condition: str | None = None, remove_after: str | None = None) -> StepResult:
        """Make nodes unreachable or, given a condition such as `MemoryPressure`, make them report that.

        With `remove_after`, the nodes are deleted after that time, as a cloud provider would delete them.
        """
        return self.run(["fail", "node", *nodes, *_flags(condition=condition, remove_after=remove_after)])

    def recover(self, *nodes: str) -> StepResult:
        """Make failed nodes healthy again."""
        return self.run(["recover", "node", *nodes])

    def add_node(self, *names: str, like: str, zone: str | None = None) -> StepResult:
        """Add copies of the node `like`, in its zone or in `zone`. With no names, add one."""
        return self.run(["add", "node", *names, *_flags(like=like, zone=zone)])
