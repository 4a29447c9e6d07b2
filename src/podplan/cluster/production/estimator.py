"""The estimator: whether a new node would take a pod, found by adding the node to a fork and running the filters."""

from collections import Counter
from collections.abc import Collection, Hashable
from functools import lru_cache
from typing import NamedTuple

import msgspec
from boltons.cacheutils import LRU  # type: ignore[import-untyped]

from podplan.cluster.controllers import daemonset, scheduling
from podplan.cluster.controllers.registration import NodeTemplate, free_names, register_node
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.model.workloads import DaemonSet
from podplan.scheduler.scopes import EVERY_NODE

_SEE_ONE_NODE = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit")
"""The plugins whose result for a new node depends only on that node and its DaemonSets, and so can be cached."""
_CACHED_ESTIMATES = 4096


class Estimate(NamedTuple):
    """What the filters say of a pod on a new node."""

    refusals: list[str]
    """Why the node would reject the pod. Empty if the pod fits."""
    plugins: set[str]
    """The plugins that the refusals come from."""
    requests: dict[str, int]
    """The sum of the requests of the pod and of the node's DaemonSet and static pods."""


def add_nodes(plane: ControlPlane, template: NodeTemplate, names: Collection[str]) -> None:
    """Register nodes, and bind their DaemonSets' pods at once so that no waiting pod takes that room."""
    for name in names:
        register_node(plane, template, name)
    for owner in list(plane.all(DaemonSet)):
        daemonset.sync(plane, owner.key)
        for pod in list(plane.store.pods_of(owner).values()):
            node = daemonset.node_of(pod)
            if not pod.node and node in names and len(plane.scheduler.best_nodes(pod)):
                scheduling.bind(plane, pod, node)


class _Estimator:
    """The caches behind `estimate`. A cluster and its forks share one."""

    def __init__(self) -> None:
        self._estimates: dict[Hashable, Estimate] = LRU(_CACHED_ESTIMATES)
        self._forks_of = lru_cache(maxsize=1)(self._no_forks)

    @staticmethod
    def _no_forks(plane: ControlPlane, version: int) -> dict[bytes, tuple[ControlPlane, str]]:
        """Return an empty map from template to fork and node name. It serves every pod until the plane changes."""
        return {}

    def estimate(self, plane: ControlPlane, template: NodeTemplate, pod: Pod) -> Estimate:
        template_key = msgspec.json.encode(template)
        daemons = tuple(owner.spec.template for owner in plane.all(DaemonSet))
        key = template_key, plane.scheduler.table.shapes.of(pod), daemons, plane.scheduler.table.term_kinds
        if cached := self._estimates.get(key):
            return cached
        forks = self._forks_of(plane, plane.version)
        if template_key not in forks:
            fork, name = plane.fork(), next(free_names(plane, template))
            add_nodes(fork, template, [name])
            forks[template_key] = fork, name
        fork, name = forks[template_key]
        plan, table = fork.scheduler.plan(pod), fork.scheduler.table
        row = table.facts.rows[name]
        requests = Counter(plan.subject.shape.requests)
        for shape in table.pods_on[name].values():
            requests.update(shape.requests)
        refusing = [rule for rule, refused in plan.refusals(EVERY_NODE) if refused[row]]
        result = Estimate([rule.explain(row) for rule in refusing], {rule.plugin for rule in refusing}, requests)
        if all(rule.plugin in _SEE_ONE_NODE for rule in refusing or plan.rules):
            self._estimates[key] = result
        return result


def estimate(plane: ControlPlane, template: NodeTemplate, pod: Pod) -> Estimate:
    """Return what the filters would say of the pod on a new node made from the template. The plane is not changed."""
    return plane.derive("estimator", _Estimator).estimate(plane, template, pod)
