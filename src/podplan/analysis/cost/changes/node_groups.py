"""Changes to node groups and to the cluster autoscaler: another instance type, and its flags."""

import math
from collections.abc import Iterator, Sequence

from podplan.analysis.cost.changes.change import ProposedChange, RestingCluster, patch_command
from podplan.analysis.cost.changes.instance_types import alternatives
from podplan.analysis.fixes.commands import is_safe_label, is_safe_name
from podplan.autoscaling.catalog import catalog_of
from podplan.autoscaling.pools import Pool
from podplan.cluster.observed import cluster_autoscaler
from podplan.cluster.rendering import render
from podplan.model import aws
from podplan.model.instance_types import INSTANCE_TYPE, InstanceType
from podplan.model.paths import at
from podplan.model.workloads import Deployment
from podplan.readers.autoscaler_flags import IMAGE

_TYPES_PER_GROUP = 2
_FULLEST = 0.9
"""The share of a node that pods are expected to fill at most."""
_HIGHER_THRESHOLD = 0.7
_WAVES = 5


def _known_types(cluster: RestingCluster, present: str) -> list[InstanceType]:
    """Return the catalog's types or, with no file, the types of the same EC2 series."""
    if cluster.plane.assumptions.instance_types or not aws.from_name(present):
        return list(catalog_of(cluster.plane).values())
    series = present.partition(".")[0][1:]
    names = (name for category in "cmr" for name in aws.names_in(category + series))
    return list(filter(None, map(aws.from_name, names)))


def _other_types(cluster: RestingCluster, pool: Pool) -> Iterator[ProposedChange]:
    """Yield the instance types on which the pool is expected to cost least."""
    nodes = cluster.of_pool(pool.name)
    selector = f"{pool.label}={pool.name}"
    if not nodes or not is_safe_label(pool.label, pool.name) or any(pool.label not in e.node.labels for e in nodes):
        return
    present, bill = nodes[0].node.labels.get(INSTANCE_TYPE, ""), cluster.measure.sum(nodes)
    threshold = cluster_autoscaler.settings(cluster.plane).flags.scale_down_utilization_threshold or 1
    gains = {}
    for one, cost, needed in alternatives(cluster, nodes, _known_types(cluster, present)):
        # Each node is replaced by one. The autoscaler then adds what is missing, and removes what is under-used.
        count = max(math.ceil(needed / _FULLEST), min(len(nodes), math.ceil(needed / threshold)), pool.min_size)
        if one.name != present and (count == len(nodes) or pool.grows) and count <= (pool.max_size or count):
            gains[one.name] = bill - (count if pool.grows else len(nodes)) * cost
    for name in sorted(gains, key=lambda name: -gains[name])[:_TYPES_PER_GROUP]:
        if gains[name] > 0:
            step = f"replace nodes -l {selector} --instance-type {name} --surge {math.ceil(len(nodes) / _WAVES)}"
            manual = f"change the instance type of {pool.name} with your cloud's tools, and replace its nodes"
            risk = None if pool.grows else "no autoscaler grows this pool, and it may have less room to spare"
            yield ProposedChange(
                f"give pool {pool.name} the instance type {name}", [step], gains[name], pool.name, risk, manual
            )


def _add_flag(cluster: RestingCluster, flag: str) -> str | None:
    """Return the command that appends a flag to the autoscaler's arguments, where it overrides an earlier one."""
    ref = cluster_autoscaler.workload(cluster.plane)
    deployment = cluster.plane.store.find(*ref) if ref else None
    if not isinstance(deployment, Deployment) or not all(map(is_safe_name, deployment.key.split("/"))):
        return None
    for index, container in enumerate(at(render(cluster.plane, deployment), ".spec.template.spec.containers", [])):
        runs_a_script = "-c" in (*(container.get("command") or ()), *(container.get("args") or ()))
        if IMAGE in str(container.get("image")) and not runs_a_script:
            path = f"/spec/template/spec/containers/{index}"
            add = {"op": "add", "path": f"{path}/args", "value": [flag]}
            if container.get("args"):
                add = {"op": "add", "path": f"{path}/args/-", "value": flag}
            elif container.get("command"):
                add = {"op": "add", "path": f"{path}/command/-", "value": flag}
            test = {"op": "test", "path": f"{path}/name", "value": container.get("name")}
            return patch_command("deployment", deployment, [test, add])
    return None


def _other_flags(cluster: RestingCluster, pools: Sequence[Pool]) -> Iterator[ProposedChange]:
    """Yield the flags of the cluster autoscaler that may leave less of these pools idle."""
    settings = cluster_autoscaler.settings(cluster.plane)
    nodes = [each for pool in pools for each in cluster.of_pool(pool.name)]
    idle, flags = cluster.measure.idle(nodes), list[tuple[str, float, str | None]]()
    # An expander chooses only when nodes are added.
    added = [each for each in nodes if cluster.plane.loaded.lacks(each.node)]
    if len(pools) > 1 and added:
        others = [name for name in ("least-waste", "most-pods") if settings.expanders != [name]]
        flags += [(f"--expander={name}", cluster.measure.idle(added) / 2, None) for name in others]
    if not settings.flags.scale_down_enabled:
        flags.append(("--scale-down-enabled=true", idle, "the pods of under-used nodes will be evicted"))
    elif settings.flags.scale_down_utilization_threshold < _HIGHER_THRESHOLD:
        risk = "pods are evicted more often, and less room is left for a surge"
        flags.append((f"--scale-down-utilization-threshold={_HIGHER_THRESHOLD}", idle / 3, risk))
    for flag, gain, its_risk in flags:
        if step := _add_flag(cluster, flag):
            yield ProposedChange(
                f"run the cluster autoscaler with {flag}", [step], gain, flag.partition("=")[0], its_risk
            )


def propose(cluster: RestingCluster, pools: Sequence[Pool]) -> Iterator[ProposedChange]:
    """Yield the changes for these pools, none of which is Karpenter's."""
    for pool in pools:
        yield from _other_types(cluster, pool)
    if autoscaled := [pool for pool in pools if pool.grows]:
        yield from _other_flags(cluster, autoscaled)
