"""Causes that the scheduler's filters do not show: a pod that waits on its node, a partial dump, no pods at all."""

import msgspec

from podplan.analysis.faults import faults_since
from podplan.cluster.owners import workload_of
from podplan.cluster.plane import ControlPlane
from podplan.controllers.kueue.controller import is_installed
from podplan.controllers.kueue.state import HOLDS, Hold
from podplan.controllers.scheduling import unseen_obstacle
from podplan.model.base import Object
from podplan.model.pods import Pod
from podplan.model.scheduler_messages import unseen_reason
from podplan.model.workloads import CronJob, DaemonSet, Deployment, Job, Scalable
from podplan.simulator.load.partial_dumps import ADD_DEVICES, kubectl_hint
from podplan.simulator.phases import start_cluster

_ADD_STORAGE = ": add what `kubectl get pvc,pv,sc,csinodes,csidrivers,csistoragecapacities -A -o json` prints"
_ADD_VOLUMES = ": add what `kubectl get pvc,pv,sc -A -o json` prints"


def waits_on_its_node(pod: Pod) -> str | None:
    """Say what a pod that has a node is waiting for: a volume, or what the dump records of a container."""
    if pod.status.mount_error:
        return f"it has a node, and its kubelet cannot start it. {pod.status.mount_error}"
    status = msgspec.json.decode(pod.document).get("status") or {}
    for container in (*(status.get("initContainerStatuses") or ()), *(status.get("containerStatuses") or ())):
        waiting = (container.get("state") or {}).get("waiting") or {}
        if waiting.get("reason") not in (None, "PodInitializing"):
            why = ": ".join(str(waiting[field]) for field in ("reason", "message") if waiting.get(field))
            return f"it has a node, and its container {container.get('name')} is waiting: {why}"
    return None


def beyond_the_dump(plane: ControlPlane, pod: Pod, recorded: str) -> str | None:
    """Return the cause if the cluster's own message blames something that podplan cannot see."""
    unseen = unseen_reason(recorded, plane.dump_info.unknown_kinds)
    if unseen is None:
        cause = "the cluster blames a volume that the dump lacks" + kubectl_hint(plane, _ADD_VOLUMES)
        return cause if unseen_obstacle(plane, pod) else None
    reason, kind = unseen
    if kind is None:
        return f'the cluster says "{reason}", which comes from a scheduler plugin that podplan does not have'
    lacking = f"the dump has no {kind.partition('.')[0]} objects to check that by"
    hint = ADD_DEVICES if kind.endswith(".resource.k8s.io") else _ADD_STORAGE
    return f'the cluster says "{reason}", and {lacking}{kubectl_hint(plane, hint)}'


def _hold_on(plane: ControlPlane, job: Job, *, started: bool) -> Hold | None:
    """Return why Kueue does not admit a Job, if it does not."""
    if not started and is_installed(plane):
        plane = plane.fork()
        start_cluster(plane)
    return HOLDS(plane).get(job.key)


def why_no_pods(plane: ControlPlane, workload: Object, *, started: bool) -> str:
    """Say why a workload has no pods. If the controllers have not `started`, they are started on a fork."""
    if isinstance(workload, Job) and (hold := _hold_on(plane, workload, started=started)):
        return hold.message
    if isinstance(workload, Job | CronJob) and workload.spec.suspend:
        return "it is suspended (spec.suspend is true)"
    if isinstance(workload, CronJob):
        return "none of its Jobs is running"
    if isinstance(workload, Job) and workload.finishing:
        return "it has finished"
    if isinstance(workload, Scalable) and not workload.spec.replicas:
        return "it is scaled to 0 replicas"
    if isinstance(workload, Deployment) and workload.spec.paused:
        return "it is paused"
    if not started:
        plane = plane.fork()
        start_cluster(plane)
    top = workload_of(plane.store, workload)
    for fault in faults_since(None, plane):
        if (fault.namespace, fault.workload, fault.kind) == (top.namespace, str(top), "refused"):
            return f"admission refuses them: {fault.messages[0]}"
    if isinstance(workload, DaemonSet) and not plane.store.pods_of(workload):
        return "no node matches its nodeSelector, affinity and tolerations"
    return "its controller has not created any yet; `podplan place` shows where they would go"
