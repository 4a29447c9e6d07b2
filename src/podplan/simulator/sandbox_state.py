"""Carries what a control plane knows beyond its objects into a saved sandbox, and back."""

from podplan.cluster.dump_info import DumpInfo
from podplan.cluster.inventory import NeverReady, SandboxState
from podplan.cluster.plane import ControlPlane
from podplan.cluster.rendering import render
from podplan.cluster.store import Ref
from podplan.controllers import podgc
from podplan.controllers.base import Controller
from podplan.controllers.nodes import kubelet, lifecycle, taint_eviction
from podplan.model.errors import InputError
from podplan.model.nodes import Node
from podplan.model.pods import Pod


def capture(plane: ControlPlane) -> SandboxState:
    """Return the state to save beside the plane's objects."""
    dump, store, timers = plane.dump_info, plane.store, plane.workqueue.due
    former_nodes = {node.name: node for node in (*dump.deleted_nodes, *plane.loaded.all(Node))}
    return SandboxState(
        time=plane.now,
        has_pods=dump.has_pods,
        partial_kinds=tuple(sorted(dump.unknown_kinds.intersection(obj.group_kind for obj in store.all_objects()))),
        priorities=dict(dump.priorities),
        claim_zones=tuple((namespace, name, zone) for (namespace, name), zone in dump.claim_zones.items()),
        never_ready=tuple(
            NeverReady(kind=workload.kind, namespace=workload.namespace, name=workload.name, images=images)
            for workload, images in sorted(dump.never_ready)
        ),
        deleted_nodes=tuple(
            render(plane, node) for name, node in former_nodes.items() if not store.get(Node, "", name)
        ),
        instance_types=plane.assumptions.instance_types,
        failed_nodes=dict(kubelet.UNREACHABLE_SINCE(plane)),
        unreachable_pods=tuple(kubelet.MARKED_NOT_READY(plane)),
        starting_pods=dict(kubelet.READY_AT(plane)),
        stopping_pods=tuple(pod.key for pod in store.all(Pod) if pod.terminating and (kubelet.sync, pod.key) in timers),
        taint_evictions=dict(taint_eviction.DEADLINES(plane)),
        pod_collections={node: time for (task, node), time in timers.items() if task is podgc.collect},
    )


def restore_dump_info(plane: ControlPlane, state: SandboxState) -> DumpInfo:
    """Return the plane's facts about its dump, corrected by what the sandbox knew."""
    dump = plane.dump_info
    try:
        deleted = [
            plane.decoder.from_document(node | {"apiVersion": "v1", "kind": "Node"}) for node in state.deleted_nodes
        ]
    except ValueError as error:
        raise InputError(f"the dump's Inventory cannot be read: one of its deletedNodes: {error}") from None
    return dump._replace(
        has_pods=state.has_pods,
        unknown_kinds=dump.unknown_kinds.union(state.partial_kinds),
        priorities={**dump.priorities, **state.priorities},
        claim_zones={**dump.claim_zones, **{(namespace, name): zone for namespace, name, zone in state.claim_zones}},
        never_ready=frozenset((Ref(each.kind, each.namespace, each.name), each.images) for each in state.never_ready),
        deleted_nodes=tuple(node for node in deleted if isinstance(node, Node)),
    )


def _resume(plane: ControlPlane) -> None:
    """Give the controllers back the work that was under way, in place of what they guessed from the objects."""
    state = plane.dump_info.inventory.sandbox
    if state is None:
        return
    kubelet.MARKED_NOT_READY(plane).clear()
    kubelet.MARKED_NOT_READY(plane).update(dict.fromkeys(state.unreachable_pods))
    kubelet.UNREACHABLE_SINCE(plane).update(state.failed_nodes)
    for name in state.failed_nodes:
        if node := plane.store.get(Node, "", name):
            lifecycle.stop_heartbeats(plane, node)
    kubelet.READY_AT(plane).update(state.starting_pods)
    for key in (*state.starting_pods, *state.stopping_pods):
        plane.workqueue.add(kubelet.sync, key)
    taint_eviction.DEADLINES(plane).update(state.taint_evictions)
    for key in state.taint_evictions:
        plane.workqueue.add(taint_eviction.sync, key)
    for name, time in state.pod_collections.items():
        plane.workqueue.add_at(time, podgc.collect, name)


CONTROLLER = Controller(watches=[], start=_resume)
