"""The nodes that the cluster has at one instant, as masks over the scheduler's rows."""

from collections.abc import Mapping
from functools import cached_property
from itertools import compress
from operator import attrgetter

import numpy as np

from podplan.autoscaling.base import DRAINS
from podplan.autoscaling.karpenter.memo import Memo
from podplan.autoscaling.karpenter.offerings import INITIALIZED
from podplan.autoscaling.karpenter.pods import NodeNeeds
from podplan.autoscaling.karpenter.requirements import Requirements, Values, one_of
from podplan.autoscaling.node_pools import POOL_LABEL, NodePoolSpec
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.taints import EFFECTS, Taint, Toleration, untolerated
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.matching import with_untolerated_taint
from podplan.scheduler.cache.node_arrays import NodeArrays, NodeField, allocatable, cached, label_column

_DELETION_TIME = attrgetter("metadata.deletion_timestamp")


@cached(NodeField.LABELS)
def _allowing(nodes: NodeArrays, key: str, values: Values) -> Mask:
    return label_column(nodes, key).where(values.allows)


@cached(NodeField.NONE)
def _rows_by_name(nodes: NodeArrays) -> Ints:
    return np.array([nodes.rows[name] for name in sorted(nodes.rows)], np.int64)


class ExistingNodes:
    """Which nodes stay, which are still starting, and which suit a pod."""

    def __init__(self, plane: ControlPlane, specs: Mapping[str, NodePoolSpec]) -> None:
        self._scope = plane.scheduler.scope
        self._nodes = plane.scheduler.nodes
        self._specs = specs
        self._memo = Memo()
        deleted = compress(self._nodes.rows, self._nodes.each(_DELETION_TIME))
        self.staying = ~self._nodes.named([*DRAINS(plane), *deleted])
        """A mask of the nodes that are not being removed."""

    def members(self, pool_name: str) -> Mask:
        """Return a mask of a pool's nodes."""
        return _allowing(self._nodes, POOL_LABEL, one_of(pool_name))

    def staying_in(self, pool_name: str) -> Mask:
        """Return a mask of those of a pool's nodes that are not being removed."""
        return self.members(pool_name) & self.staying

    def startup_taints(self, node: Node) -> list[Taint]:
        """Return the startup taints that keep a node from being initialized."""
        spec = self._specs.get(node.labels.get(POOL_LABEL, ""))
        if spec is None or INITIALIZED in node.labels:
            return []
        listed = {(taint.key, taint.effect) for taint in spec.template.spec.startup_taints}
        return [taint for taint in node.spec.taints if (taint.key, taint.effect) in listed]

    @cached_property
    def starting(self) -> Mask:
        """A mask of the nodes that still have startup taints."""
        if not any(spec.template.spec.startup_taints for spec in self._specs.values()):
            return self._nodes.full(False)
        return self._nodes.named(node.name for node in self._nodes if self.startup_taints(node))

    @cached_property
    def order(self) -> Ints:
        """The rows of the nodes in the order in which they are tried: initialized ones first, and then by name."""
        by_name = _rows_by_name(self._nodes)
        return by_name[np.argsort(self.starting[by_name], kind="stable")]

    def free(self, resource: str) -> Ints:
        """Return a new array of each node's allocatable amount, less its pods' requests."""
        return allocatable(self._nodes, resource) - self._scope.used(resource)

    def meeting(self, requirements: Requirements) -> Mask:
        """Return a new mask of the nodes whose labels meet the requirements."""
        mask = self._nodes.full(True)
        for key, values in requirements.items():
            mask &= _allowing(self._nodes, key, values)
        return mask

    def tolerated(self, tolerations: tuple[Toleration, ...]) -> Mask:
        """Return a new mask of the nodes with no untolerated taint of any effect, startup taints aside."""
        mask = ~with_untolerated_taint(self._nodes, tolerations, EFFECTS)
        for node in self._nodes.where(self.starting):
            lasting = [taint for taint in node.spec.taints if taint not in self.startup_taints(node)]
            mask[self._nodes.rows[node.name]] = not untolerated(lasting, tolerations, EFFECTS)
        return mask

    def suitable(self, needs: NodeNeeds) -> Mask:
        """Return a mask of the nodes whose taints and labels suit a pod. Do not modify it."""

        def find() -> Mask:
            tolerated = self._memo(needs.tolerations, lambda: self.tolerated(needs.tolerations))
            return tolerated & self.meeting(needs.requirements)

        return self._memo(needs, find)
