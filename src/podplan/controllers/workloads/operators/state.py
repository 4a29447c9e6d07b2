"""What the operators' controller remembers."""

from typing import TYPE_CHECKING

from podplan.cluster.plane import ControllerState
from podplan.cluster.store import Ref

if TYPE_CHECKING:
    from podplan.controllers.workloads.operators.desired import Desired

KINDS = ControllerState[str, None]("kinds with an adapter that the cluster has")
DESIRED = ControllerState[Ref, tuple["Desired", "Desired"]]("what resources ask for now and in the dump")
"""An entry is dropped when its resource changes, and worked out again at the next sync."""
LOST_PODS = ControllerState[Ref, frozenset[str]]("pods lost since a resource's last sync")
"""The pods' names, by resource. Only adapters with `restarts_groups` have entries."""
PODS_CREATED = ControllerState[tuple[str, str, str], int]("pods created of sets with limited replacements")
"""By the resource's UID, the set's name and its revision."""
REPLICAS = ControllerState[Ref, int]("pods that resources should have")
"""It has no entry for a resource that runs to completion."""
UNREADABLE = ControllerState[Ref, str]("resources that their adapters cannot read")
"""The error, by resource."""
WARNED = ControllerState[Ref, tuple[str, ...]]("warnings that adapters last gave about resources")
