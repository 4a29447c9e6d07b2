"""RemoveDuplicates: evicts an owner's pods from nodes that hold more than their share of them."""

import math
from collections import defaultdict
from collections.abc import Hashable

from podplan.autoscaling.descheduler.args import Namespaces
from podplan.autoscaling.descheduler.framework import DeschedulerPlugin, EvictionCause, Handle
from podplan.autoscaling.descheduler.snapshot import PassSnapshot
from podplan.model.pods import Pod
from podplan.scheduler.cache.shapes import PodShape


def _targets(snapshot: PassSnapshot, duplicates: list[Pod]) -> list[str]:
    """Return the nodes whose labels and taints allow these pods. They need not have room."""
    targets = snapshot.nodes.full(False)
    for pod in {snapshot.shape(pod): pod for pod in duplicates}.values():
        admitting = snapshot.admitting(pod) & snapshot.visible
        if admitting.sum() > 1:
            targets |= admitting
    return [node.name for node in snapshot.nodes.where(targets)]


def _balance(handle: Handle, pods: list[Pod]) -> None:
    """Leave each node its share, rounded up, of one owner's evictable pods."""
    by_node: dict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        by_node[pod.node].append(pod)
    targets = _targets(handle.snapshot, [pod for on_node in by_node.values() for pod in on_node[1:]])
    if len(targets) < 2:
        return
    share = math.ceil(len(pods) / len(targets))
    emptiest = min(targets, key=lambda node: len(by_node.get(node, ())))
    for on_node in by_node.values():
        for pod in on_node[share:]:
            text = f"its node has {len(on_node)} of {len(pods):,} replicas, which {len(targets):,} nodes could share"
            handle.evict(pod, EvictionCause(text, emptiest))


class Duplicates(DeschedulerPlugin, frozen=True):
    NAME = "RemoveDuplicates"
    EXTENSION_POINT = "balance"

    namespaces: Namespaces = Namespaces()
    exclude_owner_kinds: tuple[str, ...] = ()

    def run(self, handle: Handle) -> None:
        replicas: dict[PodShape, list[Pod]] = defaultdict(list)
        for pod in handle.snapshot.pods():
            replicas[handle.snapshot.shape(pod)].append(pod)
        groups: dict[Hashable, list[Pod]] = defaultdict(list)
        for shape, pods in replicas.items():
            owners = pods[0].metadata.owner_references
            if self.namespaces.allows(shape.namespace) and all(o.kind not in self.exclude_owner_kinds for o in owners):
                images = sorted(container.image for container in shape.spec.containers)
                for owner in owners:
                    groups[shape.namespace, owner.kind, owner.name, *images] += pods
        for pods in groups.values():
            if len({pod.node for pod in pods}) < len(pods):
                _balance(handle, list(filter(handle.evictor.allows, pods)))
