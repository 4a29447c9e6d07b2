"""The estimator: whether a new node would take a pod, found by adding the node to a fork and running the filters."""

from collections import Counter
from collections.abc import Collection, Hashable
from functools import lru_cache
from typing import NamedTuple

import msgspec
from boltons.cacheutils import LRU  # type: ignore[import-untyped]

from podplan.cluster.plane import ControlPlane
from podplan.controllers import scheduling
from podplan.controllers.nodes.registration import NodeTemplate, free_names, register_node
from podplan.controllers.workloads import daemonset, daemonset_nodes
from podplan.model.pods import Pod
from podplan.model.workloads import DaemonSet
from podplan.scheduler.prepared import Rejection

_CACHED_ESTIMATES = 4096


class Estimate(NamedTuple):
    """What the filters say of a pod on a new node."""

    refusals: list[str]
    """Why the node would reject the pod. Empty if the pod fits."""
    plugins: set[str]
    """The plugins that the refusals come from."""
    requests: dict[str, int]
    """The sum of the requests of the pod and of the node's DaemonSet and static pods."""
    reasons: tuple[str, ...] = ()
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
        for pod in list(plane.store.pods_of(owner).values()):
            node = daemonset_nodes.node_of(pod)
            if not pod.node and node in names and len(plane.scheduler.best_nodes(pod)):
                scheduling.bind(plane, pod, node)


def _reads_only_the_node(rejection: Rejection) -> bool:
    """Return True if a filter's verdict on a new node depends only on that node and its DaemonSets."""
    keys = rejection.filter.topology_keys(rejection.scope)
    return not rejection.plugin.reads.kinds and keys is not None and not keys


class _Estimator:
    """The caches behind `estimate`. A cluster and its forks share one."""

    def __init__(self) -> None:
        self._estimates: dict[Hashable, Estimate] = LRU(_CACHED_ESTIMATES)
        self._forks_of = lru_cache(maxsize=1)(self._no_forks)

    @staticmethod
    def _no_forks(plane: ControlPlane, version: int) -> dict[bytes, tuple[ControlPlane, str]]:
        """Return an empty map from template to fork and node name. It serves every pod until the plane changes."""
        return {}

    def with_new_node(self, plane: ControlPlane, template: NodeTemplate) -> tuple[ControlPlane, str]:
        """Return a fork that has one node made from the template, and that node's name."""
        forks, template_key = self._forks_of(plane, plane.version), msgspec.json.encode(template)
        if template_key not in forks:
            fork, name = plane.fork(), next(free_names(plane, template))
            add_nodes(fork, template, [name])
            forks[template_key] = fork, name
        return forks[template_key]

    def estimate(self, plane: ControlPlane, template: NodeTemplate, pod: Pod) -> Estimate:
        daemons = tuple(owner.spec.template for owner in plane.all(DaemonSet))
        key = msgspec.json.encode(template), plane.scheduler.shape(pod), daemons
        if cached := self._estimates.get(key):
            return cached
        fork, name = self.with_new_node(plane, template)
        prepared, row = fork.scheduler.prepare(pod), fork.scheduler.nodes.rows[name]
        requests = Counter(prepared.shape.requests)
        for shape in fork.scheduler.pods_on(name).values():
            requests.update(shape.requests)
        rejections = [rejection for rejection in prepared.rejections(prepared.scope) if rejection.mask[row]]
        plugins = {rejection.plugin.name for rejection in rejections}
        reasons = tuple(rejection.reason(row) for rejection in rejections if rejection.plugin is rejections[0].plugin)
        result = Estimate([rejection.explain(row) for rejection in rejections], plugins, requests, reasons)
        if rejections and all(_reads_only_the_node(rejection) for rejection in rejections):
            self._estimates[key] = result
        return result


def estimate(plane: ControlPlane, template: NodeTemplate, pod: Pod) -> Estimate:
    """Return what the filters would say of the pod on a new node made from the template. The plane is not changed."""
    return plane.cached("estimator", _Estimator).estimate(plane, template, pod)


def daemon_pods(plane: ControlPlane, template: NodeTemplate) -> list[Pod]:
    """Return the DaemonSets' pods that would run on a new node made from the template."""
    fork, name = plane.cached("estimator", _Estimator).with_new_node(plane, template)
    return [pod for pod in fork.store.pods_on(name) if not pod.static]
