"""The node autoscaler: after a delay, adds a node to a pool where that lets a Pending pod run."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import msgspec

from podplan.cluster import writes
from podplan.cluster.controllers import daemonset, kubelet, scheduling
from podplan.cluster.controllers.base import Controller
from podplan.cluster.plane import POD_STATUS, UNTYPED_KINDS, ControlPlane, Notes
from podplan.cluster.production import autoscaler_events, karpenter, pools
from podplan.cluster.production.pools import Pool, pools_of
from podplan.model.base import Object
from podplan.model.documents import Json
from podplan.model.limits import MAX_GROUP_NODES
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.view import Guess
from podplan.model.workloads import DaemonSet
from podplan.scheduler.scopes import EVERY_NODE

ADDED = Notes[str, str]("nodes that the autoscaler added")
"""Each one's pool, by its name."""
DECLINED = "the autoscaler has declined to add one, perhaps at a maximum or quota that the dump does not show"

_WATCHING = Notes[str, None]("what the autoscaler watches")
"""Empty until some pool can grow, so that the watchers cost nothing in other clusters."""
_SEE_ONE_NODE = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit")
"""What these say of a new node depends on nothing but that node and its DaemonSets, so it need not be tried again."""

_Outcome = tuple[list[str], dict[str, int]]


class Offer(NamedTuple):
    """A new node of a pool, and what it would hold against a pod."""

    pool: Pool
    zone: str
    node: Json
    refusals: list[str]
    hindrance: str | None
    """Why the pool gets no other node, even if that would take the pod."""

    @property
    def stands(self) -> bool:
        return not self.refusals and not self.hindrance


def join(plane: ControlPlane, model: Json, pool: str, cause: str = "") -> Node:
    """Adds a node, on which the DaemonSets' pods start before any other can take their room."""
    names = (f"{pool[:50].rstrip('-.')}-new-{number}" for number in count(1))
    name = next(name for name in names if not plane.get(Node, "", name) and name not in ADDED(plane))
    node = writes.create(plane, pools.named(model, name), verbatim=True, dry_run=True)
    assert isinstance(node, Node)
    node = plane.write(node, cause)
    for owner in list(plane.all(DaemonSet)):
        daemonset.sync(plane, owner.key)
        for pod in list(plane.store.pods_of(owner).values()):
            if not pod.node and daemonset.node_of(pod) == name and len(plane.scheduler.best_nodes(pod)):
                scheduling.bind(plane, pod, name)
    return node


@lru_cache(maxsize=1)
def _trials(plane: ControlPlane, version: int) -> dict[bytes, tuple[ControlPlane, Node]]:
    """Forks that each have one new node. They serve every pod until the plane changes."""
    return {}


def _try(plane: ControlPlane, pool: Pool, model: Json, pod: Pod) -> _Outcome:
    """What the node would hold against the pod, and what the pod and the DaemonSets would ask of it."""
    trials, key = _trials(plane, plane.version), msgspec.json.encode(model)
    daemons = tuple(owner.spec.template for owner in plane.all(DaemonSet))
    case = key, plane.scheduler.table.shapes.of(pod), daemons, plane.scheduler.table.term_kinds
    settled: dict[Hashable, _Outcome] = plane.derive("settled trials", dict)
    if case in settled:
        return settled[case]
    if key not in trials:
        fork = plane.fork()
        trials[key] = fork, join(fork, model, pool.name)
    fork, node = trials[key]
    plan, table = fork.scheduler.plan(pod), fork.scheduler.table
    row = table.facts.rows[node.name]
    needed = Counter(plan.subject.shape.requests)
    for shape in table.pods_on[node.name].values():
        needed.update(shape.requests)
    refusing = [rule for rule, refused in plan.refusals(EVERY_NODE) if refused[row]]
    outcome = [rule.explain(row) for rule in refusing], needed
    if all(rule.plugin in _SEE_ONE_NODE for rule in refusing or plan.rules):
        settled[case] = outcome
    return outcome


def _failed_zones(plane: ControlPlane) -> set[str]:
    nodes = list(plane.all(Node))
    alive = {node.zone for node in nodes if node.ready and node.name not in kubelet.SILENT(plane)}
    # As the dump had them, since a cloud deletes its dead nodes.
    silent = filter(None, (plane.loaded.get(Node, "", name) for name in kubelet.SILENT(plane)))
    # With no zones, the failure of every node says nothing of new ones.
    return {node.zone for node in (*nodes, *silent)} - alive - {""}


def _offers(plane: ControlPlane, pool: Pool, pod: Pod) -> Iterator[Offer]:
    """Zone by zone, the pool's emptiest first."""
    present, failed = pools.members(plane, pool), _failed_zones(plane)
    sizes, provisioner = Counter(node.zone for node in present), pool.provisioner
    zones = karpenter.zones_of(plane, provisioner) if provisioner else list(pool.models)
    most = MAX_GROUP_NODES if pool.most is None else pool.most
    full = f"the pool is at its maximum of {most}" if len(present) >= most else None
    declined = DECLINED if _has_given_up(plane, pool, pod) else None
    for zone in sorted(zones, key=lambda zone: (zone in failed, sizes[zone])):
        hindrance = full or ("the zone has failed" if zone in failed else declined)
        model = pool.models.get(zone)
        if provisioner is None:
            yield Offer(pool, zone, pool.models[zone], _try(plane, pool, pool.models[zone], pod)[0], hindrance)
            continue
        asks = plane.scheduler.table.shapes.of(pod).requests
        for roomiest in karpenter.largest_nodes(pool.name, provisioner, zone, model, pod, asks):
            refusals, needed = _try(plane, pool, roomiest, pod)
            node = karpenter.cut_to_size(provisioner, roomiest, model or next(iter(pool.models.values()), None), needed)
            yield Offer(pool, zone, node, refusals, hindrance or karpenter.over_limit(provisioner, present, node))


def best_offer(plane: ControlPlane, pool: Pool, pod: Pod) -> Offer | None:
    """The first that stands or, if none does, the one that comes nearest."""
    nearest = None
    for offer in _offers(plane, pool, pod):
        if offer.stands:
            return offer
        if nearest is None or len(offer.refusals) < len(nearest.refusals):
            nearest = offer
    return nearest


def _bulk(offer: Offer) -> tuple[int, int, int]:
    size = karpenter.size_of(offer.node)
    devices = sum(amount for resource, amount in size.items() if "/" in resource)
    return devices, size.get("cpu", 0), size.get("memory", 0)


def _has_given_up(plane: ControlPlane, pool: Pool, pod: Pod) -> bool:
    """The dump's autoscaler knows of maximums and quotas that the dump does not show."""
    word = autoscaler_events.latest(plane).get(pod.key)
    in_the_dark = pool.most is None and pool.provisioner is None and pool.name not in dict(plane.assumptions.grow)
    return bool(word and word.reason == "NotTriggerScaleUp" and in_the_dark)


def hopefuls(plane: ControlPlane) -> list[Pod]:
    """One pod of each group that an autoscaler would add a node for, the most important first."""
    heads = filter(None, (plane.store.at(Pod, key) for key in plane.scheduler.queue.heads()))
    pods = (p for p in heads if not p.status.nominated_node and not isinstance(plane.store.owner(p), DaemonSet))
    return sorted(pods, key=lambda pod: -pod.priority)


def _waiting(plane: ControlPlane) -> list[Pod]:
    """Those that have waited out the delay. For the rest, the timer is set."""
    due = []
    for pod in hopefuls(plane):
        when = plane.after(plane.assumptions.grow_seconds, max(pod.status.scheduled_at or plane.now, plane.began))
        if when > plane.now:
            plane.agenda.at(when, grow, "")
        else:
            due.append(pod)
    return due


def add_for(plane: ControlPlane, pod: Pod) -> Node | None:
    """Adds the smallest node that a growing pool has for the pod, if there is one."""
    offers = (best_offer(plane, pool, pod) for pool in pools_of(plane) if pool.grows)
    offer = min((offer for offer in offers if offer and offer.stands), key=_bulk, default=None)
    if offer is None:
        return None
    node = join(plane, offer.node, offer.pool.name, f"pool {offer.pool.name} grew for {pod.key}")
    ADDED(plane)[node.name] = offer.pool.name
    plane.record(pod, "cluster-autoscaler", "TriggeredScaleUp", f"pod triggered scale-up: {offer.pool.name}")
    return node


def grow(plane: ControlPlane, _: str = "") -> None:
    """Adds one node, and comes back once the scheduler has filled it."""
    growing = plane.assumptions.clock_runs and any(pool.grows for pool in pools_of(plane))
    for pod in _waiting(plane) if growing else ():
        if len(plane.scheduler.best_nodes(pod)) or add_for(plane, pod):
            plane.agenda.later(grow, "")
            return


def announce(plane: ControlPlane, _: str = "") -> None:
    """Names the growing pools among the assumptions, and starts the delay for pods that already wait."""
    growing = [p.name if p.most is None else f"{p.name} (to {p.most})" for p in pools_of(plane) if p.grows]
    if growing and plane.assumptions.clock_runs:
        plane.assume(Guess.GROWTH, f"these pools grow after {plane.assumptions.grow_seconds:g}s: {', '.join(growing)}")
        _WATCHING(plane)["pods"] = None
        plane.agenda.later(grow, "")
    elif growing:
        plane.assume(Guess.GROWTH, f"no time passes, so these pools have not yet grown: {', '.join(growing)}")


def on_pod(plane: ControlPlane, old: Pod | None, new: Pod | None) -> None:
    if new and new.status.waiting_reason == scheduling.UNSCHEDULABLE and plane.notes.get(_WATCHING.name):
        plane.agenda.later(grow, "")


def on_other(plane: ControlPlane, old: Object | None, new: Object | None) -> None:
    """A node or a NodePool may make room for growth that there was not."""
    obj = new or old
    if obj and obj.group_kind == karpenter.KIND:
        plane.agenda.soon(announce, "")
    elif isinstance(obj, Node) and plane.notes.get(_WATCHING.name):
        plane.agenda.later(grow, "")


CONTROLLER = Controller(
    watches={Pod.KIND: on_pod, POD_STATUS: on_pod, Node.KIND: on_other, UNTYPED_KINDS: on_other}, state=[ADDED]
)
