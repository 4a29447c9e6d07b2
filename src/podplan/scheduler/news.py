"""Which waiting pods the latest changes could have helped, so that a long run need not retry them all each time."""

from collections.abc import Hashable, Iterator

from podplan.model.nodes import Node
from podplan.model.selectors import Selector, requirements_of
from podplan.model.taints import HARD_EFFECTS, Taint, untolerated
from podplan.scheduler.shapes import Role, Shape


def only_gains_taints(old: Node, new: Node) -> bool:
    same = (old.labels, old.spec.unschedulable, old.status) == (new.labels, new.spec.unschedulable, new.status)
    return same and set(old.spec.taints) <= set(new.spec.taints)


def _counted(shape: Shape) -> Iterator[Selector]:
    """The selectors of the hard rules that one more or one fewer pod can come to satisfy."""
    for constraint in shape.spec.topology_spread_constraints:
        if constraint.hard:
            yield requirements_of(constraint.label_selector) or ()
    yield from (term.selector or () for term in shape.terms if term.role is Role.REQUIRES)


class News:
    """What has changed since the scheduler was last idle. Where in doubt, it concerns everyone."""

    def __init__(self, *, sweeping: bool = False) -> None:
        self.sweeping = sweeping
        self.labels: set[tuple[str, str]] = set()
        """Those of the pods that were placed or began to terminate."""
        self.tainted: set[tuple[Taint, ...]] = set()
        """For each node that gained a taint, those that it had before."""
        self._pods = False

    def note_pod(self, shape: Shape) -> None:
        self._pods = True
        self.labels.update(shape.labels.items())

    def _may_select(self, selector: Selector) -> bool:
        needed = (term for term in selector if term.operator == "In")
        return self._pods and all(any((term.key, value) in self.labels for value in term.values) for term in needed)

    def concerns(self, group: Hashable) -> bool:
        if self.sweeping or not isinstance(group, Shape):
            return True
        if any(map(self._may_select, _counted(group))):
            return True
        spec = group.spec
        return any(c.hard and c.node_taints_policy == "Honor" for c in spec.topology_spread_constraints) and any(
            not untolerated(taints, spec.tolerations, HARD_EFFECTS) for taints in self.tainted
        )
