"""Changes to Karpenter's NodePools: narrower and wider requirements, the consolidation policy, and budgets."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from podplan.analysis.cost.changes.change import ProposedChange, RestingCluster, patch_command
from podplan.analysis.cost.changes.instance_types import alternatives
from podplan.analysis.fixes.commands import is_safe_name
from podplan.autoscaling import catalog, node_pools
from podplan.autoscaling.karpenter import providers
from podplan.autoscaling.karpenter.cluster import cluster_of
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.node_pools import NEVER, NodePoolBudget, PoolRequirement
from podplan.autoscaling.pools import Pool
from podplan.cluster.rendering import to_json
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.instance_types import CAPACITY_TYPE, INSTANCE_TYPE, SPOT, InstanceType
from podplan.model.names import is_number
from podplan.model.nodes import ARCH
from podplan.model.words import some

_REQUIREMENTS = "/spec/template/spec/requirements"
_CONSOLIDATING = "WhenEmptyOrUnderutilized"
_SIZES_TRIED, _TYPES_ADDED = 3, 6
_TYPE_KEYS = ("/instance-type", "/instance-family", "/instance-category", "/instance-size", "/instance-cpu")
_RISKY_VALUES = {
    CAPACITY_TYPE: (SPOT, "the cloud takes spot nodes back at short notice, and their prices change"),
    ARCH: ("arm64", "podplan cannot see whether the images are built for arm64; a pod whose image is not will crash"),
}


class _Proposer:
    """The changes for one NodePool."""

    def __init__(self, cluster: RestingCluster, offerings: NodePool, obj: Object) -> None:
        self._cluster, self._offerings, self._object = cluster, offerings, obj
        self._name, self._spec = offerings.name, offerings.spec
        self._nodes = cluster.of_pool(self._name)
        self._idle = cluster.measure.idle(self._nodes)

    def _change(
        self, summary: str, patch: Json | list[Json], gain: float, setting: str, risk: str | None = None
    ) -> ProposedChange:
        step = patch_command("nodepools.karpenter.sh", self._object, patch)
        return ProposedChange(summary, [step], gain, (self._name, setting), risk)

    def _requiring(self, key: str, operator: str, value: int) -> list[Json]:
        """Return the patch that adds a requirement."""
        requirement = {"key": key, "operator": operator, "values": [str(value)]}
        if self._spec.template.spec.requirements:
            return [{"op": "add", "path": f"{_REQUIREMENTS}/-", "value": requirement}]
        return [{"op": "add", "path": _REQUIREMENTS, "value": [requirement]}]

    def narrower(self) -> Iterator[ProposedChange]:
        """Yield limits on the cpus of a node.

        Karpenter fills a planned node for as long as any type holds its pods, so it tends to the largest types, and a
        maximum can pack better. A minimum can too, where DaemonSets take much of each small node.
        """
        offerings = self._offerings
        key = min((key for key in offerings.label_keys if key.endswith(("/instance-cpu", "/sku-cpu"))), default="")
        offered = sorted(int(text) for text in offerings.values(key, offerings.everything()) if is_number(text))
        spent: dict[int, float] = {}
        for each in self._nodes:
            if is_number(text := each.node.labels.get(key, "")):
                spent[int(text)] = spent.get(int(text), 0) + self._cluster.measure.sum([each])
        if not spent:
            return
        usual = max(spent, key=spent.__getitem__)
        smaller = [cpus for cpus in offered if 4 <= cpus < max(spent) and cpus.bit_count() == 1]  # powers of two
        for rank, cpus in enumerate(sorted(smaller, key=lambda cpus: abs(cpus - usual / 4))[:_SIZES_TRIED]):
            summary = f"limit NodePool {self._name} to nodes of at most {cpus} cpus"
            affected = sum(cost for size, cost in spent.items() if size > cpus) / (sum(spent.values()) or 1)
            yield self._change(summary, self._requiring(key, "Lt", cpus + 1), self._idle * affected / (2 + rank), key)
        if usual <= 8 and offered and usual < offered[-1]:
            summary = f"limit NodePool {self._name} to nodes of more than {usual} cpus"
            yield self._change(summary, self._requiring(key, "Gt", usual), self._idle / 3, key)

    @cached_property
    def _types(self) -> list[InstanceType]:
        """All that the provider has, whatever the pool requires."""
        nodes = [each.node for each in self._nodes]
        return providers.instance_types(self._cluster.plane, self._spec, self._offerings.provider, nodes)

    def _widening(self, requirement: PoolRequirement, values: Sequence[str]) -> list[Json]:
        """Return the patch that adds values to a requirement or, with none, removes the requirement."""
        path = f"{_REQUIREMENTS}/{self._spec.template.spec.requirements.index(requirement)}"
        edits: list[Json] = [{"op": "add", "path": f"{path}/values/-", "value": value} for value in values]
        return [
            {"op": "test", "path": f"{path}/key", "value": requirement.key},
            *(edits or [{"op": "remove", "path": path}]),
        ]

    def wider(self) -> Iterator[ProposedChange]:
        """Yield wider requirements: those that admit the cheapest types for the pods, spot or arm64."""
        bill = self._cluster.measure.sum(self._nodes)
        ranked = sorted(
            alternatives(self._cluster, self._nodes, self._types), key=lambda each: each.cost * max(each.nodes, 1)
        )
        for requirement in self._spec.template.spec.requirements:
            key, label = requirement.key, requirement.key.replace(catalog.AUTO_MODE_PREFIX, catalog.AWS_PREFIX)
            if key.endswith(_TYPE_KEYS):
                best = (each.type.labels.get(label) for each in ranked[:_TYPES_ADDED])
                allowed = self._offerings.requirements[key]
                excluded = [value for value in dict.fromkeys(best) if value and not allowed.allows(value)]
                gain = bill - ranked[0].cost * ranked[0].nodes if ranked else 0
                if excluded and requirement.operator == "In":
                    noun = "instance type" if key == INSTANCE_TYPE else key.rpartition("/")[2]
                    summary = f"let NodePool {self._name} also use the {noun} {some(excluded, _TYPES_ADDED)}"
                    yield self._change(summary, self._widening(requirement, excluded), gain, key)
                elif excluded and requirement.operator != "NotIn":
                    summary = f"drop the requirement {key} {requirement.operator} from NodePool {self._name}"
                    yield self._change(summary, self._widening(requirement, []), gain / 2, key)
            elif key in _RISKY_VALUES and requirement.operator == "In" and self._cluster.measure.priced:
                value, risk = _RISKY_VALUES[key]
                if value not in requirement.values and self._is_sold(value):
                    summary = f"let NodePool {self._name} launch {value} nodes"
                    yield self._change(summary, self._widening(requirement, [value]), bill / 4, key, risk)

    def _is_sold(self, value: str) -> bool:
        """Return True if some priced offering has this architecture or capacity type."""
        priced = ((one, offering) for one in self._types for offering in one.offerings if offering.price is not None)
        return any(value in (one.labels.get(ARCH), offering.capacity_type) for one, offering in priced)

    def disruption(self) -> Iterator[ProposedChange]:
        """Yield the change that turns consolidation on or, if it is on, a higher budget for it."""
        policy = self._spec.disruption
        edits: Json = {}
        if policy.consolidation_policy != _CONSOLIDATING:
            edits["consolidationPolicy"] = _CONSOLIDATING
        if policy.consolidate_after == NEVER:
            edits["consolidateAfter"] = "5m"
        if edits:
            summary = f"let NodePool {self._name} consolidate under-used nodes"
            risk = "running pods are evicted whenever that frees a node"
            yield self._change(summary, {"spec": {"disruption": edits}}, self._idle, "policy", risk)
            return
        applying = [each for each in policy.budgets if each.reasons is None or "Underutilized" in each.reasons]
        forbidding = [each for each in applying if each.nodes in ("0", "0%") and not each.schedule]
        if forbidding:
            budgets = [replace(each, nodes="10%") if each in forbidding else each for each in policy.budgets]
            summary = f"raise the disruption budget of NodePool {self._name} from 0 to 10%"
            yield self._budgets(summary, budgets, self._idle, "nodes are drained, which the budget forbids now")
        elif policy.budgets == (NodePoolBudget(),) and 1 < len(self._nodes) <= 10:
            # Nodes are merged only if the budget lets them go together, and 10% of these is one.
            summary = f"raise the disruption budget of NodePool {self._name} from 10% to 50%"
            yield self._budgets(
                summary, [NodePoolBudget(nodes="50%")], self._idle / 2, "half its nodes may be drained at once"
            )

    def _budgets(self, summary: str, budgets: Sequence[NodePoolBudget], gain: float, risk: str) -> ProposedChange:
        documents = [to_json(each) | {"nodes": each.nodes} for each in budgets]
        return self._change(summary, {"spec": {"disruption": {"budgets": documents}}}, gain, "budgets", risk)


def propose(cluster: RestingCluster, pools: Sequence[Pool]) -> Iterator[ProposedChange]:
    """Yield the changes for those of Karpenter's pools that have nodes, and whose NodePool the dump shows in full."""
    for offerings in cluster_of(cluster.plane, pools).provisioning_pools:
        obj = cluster.plane.store.find(node_pools.KIND, "", offerings.name)
        if obj and is_safe_name(obj.name) and offerings.spec.is_complete and cluster.of_pool(offerings.name):
            proposer = _Proposer(cluster, offerings, obj)
            yield from (*proposer.narrower(), *proposer.wider(), *proposer.disruption())
