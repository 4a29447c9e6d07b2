"""NodePorts: two pods cannot hold one host port."""

from collections.abc import Iterable, Iterator

from podplan.scheduler.rules import Rule, Subject, some
from podplan.scheduler.shapes import ANY_ADDRESS, HostPort, Shape
from podplan.scheduler.table import NodeTable
from podplan.scheduler.tallies import Question, tally

REASON = "node(s) didn't have free ports for the requested pod ports"


def clash(one: HostPort, other: HostPort) -> bool:
    same_port = (one.protocol, one.port) == (other.protocol, other.port)
    return same_port and (one.address == other.address or ANY_ADDRESS in (one.address, other.address))


class _Holding(Question, frozen=True):
    port: HostPort

    def weight(self, shape: Shape) -> int:
        return any(clash(self.port, held) for held in shape.host_ports)

    def candidates(self, table: NodeTable) -> Iterable[Shape]:
        return table.tagged[self.port.port]


def _rule(table: NodeTable, port: HostPort) -> Rule:
    holders = tally(table, _Holding(port))
    return Rule(
        reason=REASON,
        test=lambda scope: scope.shifted(holders.by_node(), holders.weight) > 0,
        explain=lambda row: f"host port {port.port}/{port.protocol} is held by {some(holders.culprits(row))}",
        about=port,
    )


def rules(subject: Subject) -> Iterator[Rule]:
    for port in subject.shape.host_ports:
        yield _rule(subject.table, port)
