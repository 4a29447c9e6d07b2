"""A record of all that the plugins read of each node.

`check` treats nodes that agree in it as interchangeable, and queueing hints wait for the pods that its queries count.
"""

from typing import Any

from numpy.typing import NDArray

from podplan.scheduler.cache.counters import PodQuery
from podplan.scheduler.cache.node_arrays import Column
from podplan.scheduler.cache.topology import Domains


class PluginInputs:
    """What the filters and scorers of some pods read. Each adds its part in `record_inputs`."""

    def __init__(self) -> None:
        self.complete = True
        """False if a filter or scorer did not say what it reads. Nothing is concluded from the rest then."""
        self.volumes = False
        """True if each node's CSI drivers and attached volumes are read."""
        self.resources: set[str] = set()
        """The resources whose allocatable and used amounts are read."""
        self.arrays: dict[bytes, NDArray[Any]] = {}
        """Values for each node that no pod changes. The keys merge equal arrays."""
        self.columns: dict[bytes, Column[str]] = {}
        """The labels that group nodes into domains."""
        self.queries: dict[PodQuery, None] = {}
        """Together with `resources`, these count every pod that is read."""

    def add_array(self, values: NDArray[Any]) -> None:
        self.arrays.setdefault(values.tobytes(), values)

    def add_domains(self, domains: Domains) -> None:
        self.columns.setdefault(domains.column.codes.tobytes(), domains.column)
        self.add_array(domains.column.present)
        self.add_array(domains.counted)

    def add_counter(self, query: PodQuery, domains: Domains | None = None) -> None:
        self.queries[query] = None
        if domains:
            self.add_domains(domains)
