"""The estimator: whether a new node would take a pod, found by adding the node to a fork and running the filters."""

from collections.abc import Collection, Hashable
from functools import lru_cache
from typing import NamedTuple

import msgspec
from boltons.cacheutils import LRU  # type: ignore[import-untyped]
from msgspec.structs import replace

from podplan.cluster.plane import ControlPlane
from podplan.controllers import scheduling
from podplan.controllers.nodes.registration import NodeTemplate, free_names, register_node
from podplan.controllers.workloads import daemonset, daemonset_nodes
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.workloads import DaemonSet
from podplan.scheduler.engine import Scheduler
from podplan.scheduler.hints import QueueingHint
from podplan.scheduler.prepared import Rejection
from podplan.scheduler.simulation import Simulation

_CACHED_NODES, _CACHED_REFUSALS = 4096, 32_768


class Estimate(NamedTuple):
    """What the filters say of a pod on a new node."""

    refusals: list[str]
    """Why the node would reject the pod. Empty if the pod fits."""
    plugins: set[str]
    """The plugins that the refusals come from."""
    reasons: tuple[str, ...]
    """kube-scheduler's words for the refusals of the first plugin that has any."""


def add_nodes(plane: ControlPlane, template: NodeTemplate, names: Collection[str]) -> None:
    """Register nodes, and bind their DaemonSets' pods at once so that no waiting pod takes that room."""
    for name in names:
        register_node(plane, template, name)
    bind_daemon_pods(plane, names)


def bind_daemon_pods(plane: ControlPlane, names: Collection[str]) -> None:
    """Create the DaemonSets' pods for nodes that have just been registered, and bind those that fit."""
    for owner in list(plane.all(DaemonSet)):
        daemonset.sync(plane, owner.key)
        for pod in [pod for pod in plane.store.pods_of(owner).values() if not pod.node]:
            node = daemonset_nodes.node_of(pod)
            if node in names and len(plane.scheduler.best_nodes(pod)):
                scheduling.bind(plane, pod, node)


def _reads_only_the_node(rejection: Rejection) -> bool:
    """Return True if a filter's verdict on a new node depends only on that node and its DaemonSets."""
    keys = rejection.filter.topology_keys(rejection.scope)
    return not rejection.plugin.reads.kinds and keys is not None and not keys


def _rejections_on(scheduler: Scheduler, node: str, pod: Pod) -> list[Rejection]:
    prepared, row = scheduler.prepare(pod), scheduler.nodes.rows[node]
    return [rejection for rejection in prepared.rejections(prepared.scope) if rejection.mask[row]]


class NodeSimulation(Simulation):
    """A simulation to which nodes can be added from templates."""

    def __init__(self, plane: ControlPlane, base: Simulation | None = None) -> None:
        """Begin from the plane's pods and nodes, or from those of `base`."""
        self._plane = plane
        # A new node's CSINode, devices and static pods are objects, which are written to a fork.
        self._fork = plane.fork_without_scheduler()
        super().__init__((base or plane).scheduler, self._fork)
        self._fork.scheduler = self.scheduler

    def add_new_node(self, template: NodeTemplate) -> Node:
        """Add a node with all that it would run from the start."""
        node = register_node(self._fork, template)
        for pod in daemon_pods(self._plane, template):
            key = f"{pod.namespace}/{pod.metadata.generate_name}{node.name}"
            self.place_pod(replace(pod, key=key), node.name)
        return node


def _key_of(plane: ControlPlane, template: NodeTemplate) -> Hashable:
    """Return a value that is equal wherever a new node, with its DaemonSets' pods, would be the same."""
    daemon_sets = tuple((owner.key, owner.spec.template) for owner in plane.all(DaemonSet))
    return msgspec.json.encode(template), daemon_sets


class _Estimator:
    """The caches behind `fits`, `estimate` and `daemon_pods`. A cluster and its forks share one."""

    def __init__(self) -> None:
        self._daemon_pods: dict[Hashable, list[Pod]] = LRU(_CACHED_NODES)
        self._refused: dict[Hashable, QueueingHint | None] = LRU(_CACHED_REFUSALS)
        """By node and shape, the pod's queueing hint while the refusal holds, or None if it always does."""
        self._simulations_of = lru_cache(maxsize=1)(self._no_simulations)

    @staticmethod
    def _no_simulations(plane: ControlPlane, version: int) -> dict[Hashable, tuple[Scheduler, str]]:
        """Return an empty map from template to scheduler and node name. It serves until the plane changes."""
        return {}

    def daemon_pods(self, plane: ControlPlane, template: NodeTemplate) -> list[Pod]:
        key = _key_of(plane, template)
        if key not in self._daemon_pods:
            fork, name = plane.fork(), next(free_names(plane, template))
            add_nodes(fork, template, [name])
            self._daemon_pods[key] = [pod for pod in fork.store.pods_on(name) if not pod.static]
        return self._daemon_pods[key]

    def _with_new_node(self, plane: ControlPlane, template: NodeTemplate, node_key: Hashable) -> tuple[Scheduler, str]:
        """Return a scheduler that has one more node, and that node's name."""
        simulations = self._simulations_of(plane, plane.version)
        if node_key not in simulations:
            simulation = NodeSimulation(plane)
            simulations[node_key] = simulation.scheduler, simulation.add_new_node(template).name
        return simulations[node_key]

    def fits(self, plane: ControlPlane, template: NodeTemplate, pod: Pod) -> bool:
        node_key, hint = _key_of(plane, template), plane.scheduler.queue.hint_of(pod.key)
        key = node_key, plane.scheduler.shape(pod)
        if key in self._refused and (self._refused[key] is None or self._refused[key] is hint):
            return False
        scheduler, name = self._with_new_node(plane, template, node_key)
        rejections = _rejections_on(scheduler, name, pod)
        if any(map(_reads_only_the_node, rejections)):
            self._refused[key] = None
        elif rejections and hint:
            self._refused[key] = hint
        return not rejections

    def estimate(self, plane: ControlPlane, template: NodeTemplate, pod: Pod) -> Estimate:
        scheduler, name = self._with_new_node(plane, template, _key_of(plane, template))
        row, rejections = scheduler.nodes.rows[name], _rejections_on(scheduler, name, pod)
        plugins = {rejection.plugin.name for rejection in rejections}
        reasons = tuple(rejection.reason(row) for rejection in rejections if rejection.plugin is rejections[0].plugin)
        return Estimate([rejection.explain(row) for rejection in rejections], plugins, reasons)


def fits(plane: ControlPlane, template: NodeTemplate, pod: Pod) -> bool:
    """Return True if a new node made from the template would take the pod. Unlike `estimate`, it caches refusals."""
    return plane.cached("estimator", _Estimator).fits(plane, template, pod)


def estimate(plane: ControlPlane, template: NodeTemplate, pod: Pod) -> Estimate:
    """Return what the filters would say of the pod on a new node made from the template. The plane is not changed."""
    return plane.cached("estimator", _Estimator).estimate(plane, template, pod)


def daemon_pods(plane: ControlPlane, template: NodeTemplate) -> list[Pod]:
    """Return the DaemonSets' pods that would run on a new node made from the template."""
    return plane.cached("estimator", _Estimator).daemon_pods(plane, template)
