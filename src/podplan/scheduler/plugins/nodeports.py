"""NodePorts: two pods on a node cannot use the same host port."""

from collections.abc import Hashable, Iterable, Iterator

from podplan.scheduler.cache.counters import PodQuery
from podplan.scheduler.cache.node_arrays import NodeField
from podplan.scheduler.cache.shapes import ANY_ADDRESS, HostPort, PodShape
from podplan.scheduler.cache.table import NodeTable
from podplan.scheduler.filters import ConflictFilter, Filter
from podplan.scheduler.framework import NOT_SCHEDULED, PluginContext, PodField, Reads, SchedulerPlugin


def ports_conflict(one: HostPort, other: HostPort) -> bool:
    same_port = (one.protocol, one.port) == (other.protocol, other.port)
    return same_port and (one.address == other.address or ANY_ADDRESS in (one.address, other.address))


class _UsingPort(PodQuery, frozen=True):
    port: HostPort

    def weight(self, shape: PodShape) -> int:
        return any(ports_conflict(self.port, other) for other in shape.host_ports)

    def index_keys(self, table: NodeTable) -> Iterable[Hashable]:
        return [self.port.port]


class NodePorts(SchedulerPlugin):
    name = "NodePorts"
    reads = Reads(PodField.TEMPLATE, NodeField.NONE, kinds=())
    cause_if_running = NOT_SCHEDULED

    def filters(self, context: PluginContext) -> Iterator[Filter]:
        for port in context.pod.host_ports:
            reason = "node(s) didn't have free ports for the requested pod ports"
            yield ConflictFilter(reason, _UsingPort(port), f"host port {port.port}/{port.protocol} is held by")
