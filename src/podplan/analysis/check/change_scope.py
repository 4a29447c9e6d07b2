"""Which workloads a change can affect. Drains, failures and restarts are tried only for those.

A change reaches another workload in four ways: it takes room on nodes that the other can use, the other's filters or
budgets count its pods, it uses more of a quota, or it changes an object such as a node. A new image alone does none of
these, unless a quota counts ReplicaSets.
"""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import asdict, replace

from podplan.analysis.check.pods import is_storage
from podplan.analysis.check.proofs.fit_bound import could_fit_if_empty
from podplan.analysis.check.steady_state import SteadyState, tied_to_node
from podplan.analysis.place import active_pods, wanted_of
from podplan.analysis.spreads import newest
from podplan.apiserver.quota import USED
from podplan.autoscaling.node_pools import POOL_LABEL, NodePoolSpec, node_class_hash, read_node_pools
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.policies import HorizontalPodAutoscaler, PodDisruptionBudget, ResourceQuota
from podplan.model.quantities import Amounts
from podplan.model.requests import limits_of, requests_of
from podplan.model.rollout import Rollable, rollout_status
from podplan.model.selectors import selects
from podplan.model.workloads import CronJob, Workload
from podplan.scheduler.bounds import CapacityBound, ConflictBound
from podplan.scheduler.cache.shapes import PodShape

_WHOLE_CLUSTER = ""
"""The namespace of an object that has none."""
_READ_BY_NO_FILTER = ("Service", HorizontalPodAutoscaler.KIND, PodDisruptionBudget.KIND)
_UNUSED_WHEN_NEW = ("Namespace", "PersistentVolumeClaim")


def _content(obj: Object | None) -> object:
    """Return what placement can read of an object. Only the labels of nodes and namespaces are selected on."""
    if obj is None:
        return None
    labels = obj.metadata.labels if obj.KIND in ("Node", "Namespace") else None
    return asdict(obj) | {"metadata": labels, "document": None, "version": None}


def _exceeds(new: Amounts, old: Amounts) -> bool:
    return any(amount > old.get(name, 0) for name, amount in new.items())


def _makes_other_nodes(before: ControlPlane, old: NodePoolSpec, after: ControlPlane, new: NodePoolSpec) -> bool:
    """Return True if a NodePool's template has changed, or its node class has and the dump shows the old one."""
    old_class = node_class_hash(before.store, old)
    return old.template != new.template or old_class not in ("", node_class_hash(after.store, new))


class _Demand:
    """What a workload asks of the scheduler in one state of the cluster."""

    def __init__(self, state: SteadyState, ref: Ref) -> None:
        workload, pods = state.plane.store.find(*ref), state.workloads[ref]
        self.shape = state.plane.scheduler.shape(newest(pods))
        self.replicas = wanted_of(workload, len(pods))
        self.placed = sum(bool(pod.node) for pod in pods)
        # The template is compared, since pods also carry their revision and their own claims.
        template = workload.spec.template if isinstance(workload, Workload) else self.shape
        volumes = tuple(filter(is_storage, template.spec.volumes))
        spec = replace(template.spec, containers=(), init_containers=(), resources=None, volumes=volumes)
        self.labels = template.labels
        containers = template.spec.containers + template.spec.init_containers
        host_ports = [port for container in containers for port in container.ports if port.host_port]
        self.constraints = spec, host_ports, self.shape.host_ports
        self.requests, self.limits = requests_of(template.spec), limits_of(template.spec)
        """Those of the template, which no pod may have yet."""
        self.is_rolled_out = not isinstance(workload, Rollable) or not rollout_status(workload).has_old_pods


class ChangeScope:
    """The difference between the cluster before and after the manifests, as far as placement can tell."""

    def __init__(self, before: SteadyState, after: SteadyState, applied: Collection[Ref], written: Iterable[Ref]):
        """`applied` are the manifests' objects, and `written` the workloads whose pods changed as they were applied."""
        self._after = after
        self.growing: dict[Ref, list[Amounts]] = {}
        """The workloads that are new, or have more replicas, larger requests or other constraints.

        Each has the usage of the pods that it had before, or none if its constraints have changed.
        """
        self._changed_pods: list[PodShape] = []
        self._resized: dict[Ref, list[PodShape]] = {}
        """The workloads whose labels and constraints are as they were, with their part of `_changed_pods`."""
        self._constrained: dict[Ref, bool] = {}
        self._changed_namespaces: set[str] = set()
        """Those in which an object that affects placement has changed, or _WHOLE_CLUSTER."""
        old_pools, pools = read_node_pools(before.plane), read_node_pools(after.plane)
        redefined = {
            name
            for name, old_pool in old_pools.items()
            if name in pools and _makes_other_nodes(before.plane, old_pool, after.plane, pools[name])
        }
        self.changed_pools = redefined | {name for name, pool in pools.items() if pool != old_pools.get(name, pool)}
        """The NodePools that were there before, with another spec or node class."""
        nodes = before.plane.scheduler.nodes
        self.drifted_nodes = [node.name for node in nodes if node.labels.get(POOL_LABEL) in redefined]
        """The nodes that were made from a template which has changed."""
        self._any_object_changed = bool(self.changed_pools)
        if self.changed_pools:
            self._changed_namespaces.add(_WHOLE_CLUSTER)
        for ref in applied:
            old, new = before.plane.store.find(*ref), after.plane.store.find(*ref)
            if new and new.KIND and not isinstance(new, Workload | CronJob | Pod) and _content(old) != _content(new):
                self._any_object_changed = True
                if new.KIND not in _READ_BY_NO_FILTER and (old or new.KIND not in _UNUSED_WHEN_NEW):
                    self._changed_namespaces.add(ref.namespace)
        for ref in dict.fromkeys([*applied, *written]):
            old_demand = _Demand(before, ref) if before.workloads.get(ref) else None
            new_demand = _Demand(after, ref) if after.workloads.get(ref) else None
            self._compare(ref, old_demand, new_demand)
            limits_changed = old_demand and new_demand and old_demand.limits != new_demand.limits
            if (ref in self.growing or limits_changed) and after.plane.store.all(ResourceQuota, ref.namespace):
                self._changed_namespaces.add(ref.namespace)
            if ref in self.growing and new_demand and not new_demand.is_rolled_out:
                self._changed_namespaces.add(_WHOLE_CLUSTER)  # its pods do not show where their replacements would go
        for quota in after.plane.store.all(ResourceQuota):
            if USED(before.plane).get(quota.key) != USED(after.plane).get(quota.key):
                self._changed_namespaces.add(quota.namespace)

    def _compare(self, ref: Ref, old: _Demand | None, new: _Demand | None) -> None:
        if old and new and old.constraints == new.constraints:
            resized = old.shape.usage != new.shape.usage
            larger = _exceeds(new.shape.usage, old.shape.usage) or _exceeds(new.requests, old.requests)
            newly_placed = new.placed > old.placed and (resized or self._any_object_changed)
            if larger or newly_placed or new.replicas > old.replicas:
                self.growing[ref] = [old.shape.usage] * old.placed
            elif old.labels == new.labels and old.replicas == new.replicas:
                return
            if old.labels == new.labels:
                self._resized[ref] = [old.shape, new.shape]
        elif new:
            self.growing[ref] = []
        self._changed_pods += (demand.shape for demand in (old, new) if demand)

    @property
    def is_empty(self) -> bool:
        """True if requests, replicas, constraints and all other objects are as they were."""
        return not self._changed_pods and not self._any_object_changed and not self._changed_namespaces

    @property
    def changes_policies(self) -> bool:
        """True if pods that are made later may be admitted or placed otherwise, whatever their own templates say."""
        return bool(self._changed_namespaces)

    def on_drifted_nodes(self) -> list[Ref]:
        """Return the workloads with a pod on a drifted node."""
        drifted = set(self.drifted_nodes)
        if not drifted:
            return []
        return [ref for ref, pods in self._after.workloads.items() if any(pod.node in drifted for pod in pods)]

    def added_usage(self, plane: ControlPlane) -> Iterator[tuple[Pod, Amounts]]:
        """Yield each placed pod of the growing workloads, with the part of its usage that the change has added."""
        for ref, earlier in self.growing.items():
            placed = (pod for pod in active_pods(plane, plane.store.find(*ref)) if pod.node)
            for number, pod in enumerate(placed):
                old = earlier[number] if number < len(earlier) else {}
                usage = plane.scheduler.shape(pod).usage
                yield pod, {name: max(amount - old.get(name, 0), 0) for name, amount in usage.items()}

    def constrains(self, ref: Ref) -> bool:
        """Return True if the change bears on a workload in some other way than by taking room."""
        if ref not in self._constrained:
            self._constrained[ref] = self._is_constrained(ref, self._changed_pods)
        return self._constrained[ref]

    def changes_only_size(self, ref: Ref) -> bool:
        """Return True if the change bears on a workload only by its own requests or replicas, or by taking room."""
        if ref not in self._resized:
            return False
        return not self._is_constrained(ref, [shape for shape in self._changed_pods if shape not in self._resized[ref]])

    def _is_constrained(self, ref: Ref, changed_pods: list[PodShape]) -> bool:
        if not self._changed_namespaces.isdisjoint((_WHOLE_CLUSTER, ref.namespace)):
            return True
        pods = self._after.workloads.get(ref)
        if not pods or not changed_pods:
            return False
        prepared = self._after.plane.scheduler.prepare(newest(pods))
        for _, one in prepared.filters():
            bound = one.bound(prepared.scope, changed_pods)
            if isinstance(bound, ConflictBound):
                if any(map(bound.keys_against, changed_pods)):
                    return True
            elif not isinstance(bound, CapacityBound):
                return True
        return False

    def _shares_a_budget(self, ref: Ref) -> bool:
        """Return True if a PodDisruptionBudget counts both a workload's pods and pods that have changed."""
        changed = [shape for shape in self._changed_pods if shape.namespace == ref.namespace]
        if not changed or not self._after.workloads[ref]:
            return False
        labels = newest(self._after.workloads[ref]).labels
        for budget in self._after.plane.store.all(PodDisruptionBudget, ref.namespace):
            selector = budget.spec.requirements
            if selects(selector, labels) and any(selects(selector, shape.labels) for shape in changed):
                return True
        return False

    def neighbours(self) -> list[Ref]:
        """Return the workloads that the change constrains, and those that compete for room with any that it affects.

        Competition is followed to the end, since a pod that is crowded out of one pool may take room in another.
        """
        if not self._changed_pods and not self._changed_namespaces:
            return []
        scheduler, workloads = self._after.plane.scheduler, self._after.workloads
        found = {*self.growing, *filter(self.constrains, workloads), *filter(self._shares_a_budget, workloads)}
        if not self.growing and not self._changed_namespaces:
            return [ref for ref in workloads if ref in found]
        usable = {}
        for ref, pods in workloads.items():
            if pods and not tied_to_node(pods[0]):
                usable[ref] = could_fit_if_empty(scheduler.prepare(newest(pods)))
        contested = scheduler.nodes.named(self._after.nodes_of(self.growing))
        while True:
            for ref in found & usable.keys():
                contested |= usable.pop(ref)
            competitors = {ref for ref, nodes in usable.items() if (nodes & contested).any()}
            if not competitors:
                break
            found |= competitors
        return [ref for ref in workloads if ref in found]
