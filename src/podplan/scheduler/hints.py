"""Queueing hints: what has changed since the scheduler was last idle, so that it retries only pods that it may help."""

from podplan.model.selectors import Selector
from podplan.model.taints import Taint
from podplan.scheduler.cache.shapes import PodShape


class QueueingHints:
    """The pods that were placed and the taints that were added. Any other change sets `requeue_all`."""

    def __init__(self, *, requeue_all: bool = False) -> None:
        self.requeue_all = requeue_all
        self.earlier_taints: set[tuple[Taint, ...]] = set()
        """For each node that gained a taint, the taints that it had before."""
        self._any_pod = False
        self._pod_labels: set[tuple[str, str]] = set()

    def add_pod(self, shape: PodShape) -> None:
        """Record a pod that was placed, or that began to terminate."""
        self._any_pod = True
        self._pod_labels.update(shape.labels.items())

    def may_match_a_pod(self, selector: Selector | None) -> bool:
        """Return False only if the selector matches none of the recorded pods."""
        for requirement in selector or ():
            wanted = [(requirement.key, value) for value in requirement.values]
            if requirement.operator == "In" and self._pod_labels.isdisjoint(wanted):
                return False
        return self._any_pod
