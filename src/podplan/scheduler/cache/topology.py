"""Topology domains: the groups of nodes that have the same value of a label."""

from functools import cached_property

import numpy as np

from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.node_arrays import Column, NodeArrays, NodeField, cached, label_column


class Domains:
    """The domains of one topology key, and the nodes whose pods count in them. It is compared by identity."""

    def __init__(self, column: Column[str], counted: Mask) -> None:
        self.column = column
        self.counted = counted
        self.codes: Ints = np.bincount(column.codes[counted]).nonzero()[0]
        """The codes of the domains that have a counted node."""

    @cached_property
    def counted_codes(self) -> list[int | None]:
        """For each node, the code of its domain, or None if its pods do not count. A list is quicker to index."""
        codes = zip(self.column.codes.tolist(), self.counted.tolist(), strict=True)
        return [code if counted else None for code, counted in codes]


@cached(NodeField.LABELS)
def domains_of(nodes: NodeArrays, key: str) -> Domains:
    """Return the domains of a topology key, in which every node with that label counts."""
    column = label_column(nodes, key)
    return Domains(column, column.present)
