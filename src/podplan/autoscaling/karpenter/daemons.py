"""What the DaemonSets take of a new node."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from podplan.autoscaling.karpenter.pods import node_terms
from podplan.autoscaling.karpenter.pools import NodePool
from podplan.autoscaling.karpenter.requirements import incompatibility
from podplan.cluster.plane import ControlPlane
from podplan.model.pods import Pod
from podplan.model.requests import requests_of
from podplan.model.taints import HARD_EFFECTS, untolerated
from podplan.model.workloads import DaemonSet, Template
from podplan.scheduler.arrays import Ints, Mask
from podplan.scheduler.cache.shapes import HostPort

_CACHED_REQUESTS = 4096


class DaemonPod(NamedTuple):
    """A DaemonSet's template, with the requests and host ports of one of its pods. Admission may have added to them."""

    template: Template
    requests: tuple[tuple[str, int], ...]
    host_ports: tuple[HostPort, ...]


def daemon_pods(plane: ControlPlane) -> Iterator[DaemonPod]:
    """Yield a pod for each DaemonSet."""
    for owner in plane.all(DaemonSet):
        template, pod = owner.spec.template, next(iter(plane.store.pods_of(owner).values()), None)
        shape = plane.scheduler.shape(pod or Pod(spec=template.spec))
        requests = shape.requests if pod else requests_of(template.spec)
        yield DaemonPod(template, tuple(requests.items()), tuple(shape.host_ports))


class DaemonOverhead:
    """What the DaemonSets take on each of a pool's offerings. One counts on a type if any node of it could run it."""

    def __init__(self, pool: NodePool, daemons: Iterable[DaemonPod]) -> None:
        self.requests: dict[str, Ints] = {}
        self.host_ports: list[tuple[HostPort, Mask]] = []
        self.with_room_for = lru_cache(_CACHED_REQUESTS)(self._with_room_for)
        self._pool = pool
        for template, requests, host_ports in daemons:
            if untolerated(pool.taints, template.spec.tolerations, HARD_EFFECTS):
                continue
            runs = ~pool.everything()
            for term in node_terms(template.spec):
                if not incompatibility(pool.requirements, term, pool.is_well_known):
                    runs |= pool.of_same_types(pool.meeting(term))
            for resource, amount in dict(requests, pods=1).items():
                self.requests[resource] = self.requests.get(resource, 0) + runs * amount
            self.host_ports += [(port, runs) for port in host_ports]

    def _with_room_for(self, *requests: tuple[str, int]) -> Mask:
        """Return a mask of the offerings that hold these requests beside the DaemonSets'. Do not modify it."""
        mask = self._pool.everything()
        for resource, amount in requests:
            mask &= self._pool.allocatable(resource) >= self.requests.get(resource, 0) + amount
        return mask
