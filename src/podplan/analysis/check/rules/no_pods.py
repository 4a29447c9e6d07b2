"""no-pods: the scheduler rejects none of the workload's pods, yet it could never run one."""

import json
from collections.abc import Iterator, Sequence

from podplan.analysis.check.context import CheckContext, CheckRule, Violation
from podplan.analysis.check.proofs.fit_bound import could_fit_if_empty
from podplan.analysis.check.search.resumable import run_to_rest
from podplan.analysis.check.steady_state import SteadyState, run_step
from podplan.analysis.check.workload_status import missing_pods
from podplan.analysis.place import active_pods
from podplan.analysis.pools import pool_verdicts
from podplan.apiserver import writes
from podplan.autoscaling.controller import best_option
from podplan.autoscaling.estimator import add_nodes
from podplan.autoscaling.pools import pools_of
from podplan.cluster.plane import ControlPlane
from podplan.cluster.store import Ref
from podplan.controllers.kueue.state import HOLDS, Hold, Prospect
from podplan.controllers.nodes.registration import free_names
from podplan.controllers.workloads.daemonset import eligibility
from podplan.controllers.workloads.pod_control import pod_document
from podplan.model.base import Object
from podplan.model.kueue import QUEUE_LABEL
from podplan.model.pods import Pod
from podplan.model.podspec import DEFAULT_SCHEDULER
from podplan.model.words import close_matches, counted
from podplan.model.workloads import CronJob, DaemonSet, Job
from podplan.steps.parsing.shell import kubectl

_PLATFORM_LABELS = {f"{prefix}kubernetes.io/{name}" for prefix in ("", "beta.") for name in ("os", "arch")}
_PLATFORMS = {"linux", "windows", "amd64", "arm", "arm64", "ppc64le", "s390x"}
_NODE_SELECTING_PLUGINS = ("NodeAffinity", "NodeName", "TaintToleration")


def _is_for_another_platform(plane: ControlPlane, daemon_set: DaemonSet) -> bool:
    """Return True if it asks for an OS or architecture that no node has. Charts often ship one for each."""
    spec = daemon_set.spec.template.spec
    wanted: list[tuple[str, tuple[str, ...]]] = [(key, (value,)) for key, value in spec.node_selector.items()]
    if required := spec.affinity.node_affinity.required:
        needs = (need for term in required.node_selector_terms for need in term.match_expressions)
        wanted += ((need.key, tuple(need.values)) for need in needs if need.operator == "In")
    platforms = [(key, values) for key, values in wanted if key in _PLATFORM_LABELS and _PLATFORMS.issuperset(values)]
    nodes = plane.scheduler.nodes
    return any(all(node.labels.get(key) not in values for node in nodes) for key, values in platforms)


def _why_no_node(plane: ControlPlane, daemon_set: DaemonSet) -> str | None:
    """Return why a DaemonSet is for no node, present or of any pool, or None if it is for some."""
    template = daemon_set.spec.template
    if eligibility(plane.scheduler.nodes, template.spec)[0].any():
        return None
    fork, document = plane.fork(), pod_document(daemon_set, template)
    document["metadata"] |= {"name": daemon_set.name, "namespace": daemon_set.namespace}
    pod = writes.decode(fork, document)
    assert isinstance(pod, Pod)
    for option in filter(None, [best_option(fork, pool, pod) for pool in pools_of(fork)]):
        add_nodes(fork, option.template, [next(free_names(fork, option.template))])
    if eligibility(fork.scheduler.nodes, template.spec)[0].any():
        return None
    nodes, prepared = plane.scheduler.nodes, plane.scheduler.prepare(pod)
    rejections = [one for one in prepared.rejections(prepared.scope) if one.plugin.name in _NODE_SELECTING_PLUGINS]
    message = "it matches no node, and no new node of any pool"
    if not rejections:
        return message
    # A node that it selects, and whose taint keeps it out, tells more than one that it does not select.
    by_node = {name: [one for one in rejections if one.mask[row]] for name, row in nodes.rows.items()}
    name = min(by_node, key=lambda n: (any(r.plugin.name == "NodeAffinity" for r in by_node[n]), len(by_node[n])))
    return f"{message}; {name}: {'; '.join(one.explain(nodes.rows[name]) for one in by_node[name])}"


def _resume_step(job: Job) -> str:
    spec: dict[str, object] = {"suspend": False}
    if QUEUE_LABEL in job.metadata.labels:  # Kueue adds the tolerations of the flavor that it picks
        spec["template"] = {"spec": {"tolerations": [{"operator": "Exists"}]}}
    return kubectl("patch", "job", job.name, "-n", job.namespace, "-p", json.dumps({"spec": spec}))


def _why_never_starts(plane: ControlPlane, ref: Ref, job: Job) -> str | None:
    """Return why a suspended Job could not start even on empty nodes, or None if it could."""
    fork = plane.fork()
    run_step(fork, _resume_step(job))
    run_to_rest(fork)
    missing, pods = missing_pods(fork).get(ref), active_pods(fork, fork.store.find(*ref))
    if missing is None or any(pod.node for pod in pods):
        return None
    if pods and could_fit_if_empty(fork.scheduler.prepare(pods[0])).any():
        return None
    if pods and any(pool.grows and pool.takes for pool in pool_verdicts(fork, pods[0])):
        return None
    return f"it is suspended, and could never start: once it is resumed, {missing.message}"


def _misspelt_scheduler(plane: ControlPlane, pods: Sequence[Pod]) -> str | None:
    """Describe a schedulerName that is nearly that of a known scheduler, and under which no pod has a node."""
    name = pods[0].spec.scheduler_name if pods else DEFAULT_SCHEDULER
    if name in plane.scheduler.profiles:
        return None
    meant = close_matches(name, plane.scheduler.profiles, cutoff=0.85)
    if not meant or any(pod.node and pod.spec.scheduler_name == name for pod in plane.store.all(Pod)):
        return None
    return f"no scheduler is known by the name {name}, so its pods stay Pending; did you mean {meant[0]}?"


def _violation(state: SteadyState, ref: Ref) -> Violation | None:
    plane, workload = state.plane, state.plane.store.find(*ref)
    if pods := state.workloads.get(ref):
        message = _misspelt_scheduler(plane, [pod for pod in pods if not pod.node])
        return Violation(ref, message) if message else None
    if isinstance(workload, DaemonSet) and (message := _why_no_node(plane, workload)):
        return Violation(ref, message, severity="note" if _is_for_another_platform(plane, workload) else None)
    if not isinstance(workload, Job) or not workload.spec.suspend or workload.key in HOLDS(plane):
        return None
    if message := _why_never_starts(plane, ref, workload):
        return Violation(ref, message, [_resume_step(workload)])
    return None


def _hold_on(plane: ControlPlane, workload: Object | None) -> Hold | None:
    """Return why Kueue holds a Job, or the Job of a CronJob."""
    jobs = plane.store.owned(Job, workload) if isinstance(workload, CronJob) else [workload]
    return next((HOLDS(plane)[job.key] for job in jobs if isinstance(job, Job) and job.key in HOLDS(plane)), None)


def _examine(context: CheckContext) -> Iterator[Violation]:
    run, state = context.apply_run, context.steady_state
    # Only the manifests' own: a cloud installs DaemonSets for every kind of node that a cluster might have.
    own = [ref for ref in run.subjects if ref in run.applied]
    idle = [ref for ref in own if not state.workloads.get(ref) or _violation(state, ref)]
    if not context.is_first_shard or not idle:
        return
    context.add_checked(RULE.name, f"{counted(len(idle), 'workload')} with no pod to schedule")
    for ref in idle:
        workload = state.plane.store.find(*ref)
        if isinstance(workload, CronJob) and workload.spec.suspend:
            context.add_skipped(RULE.name, "it is suspended, so its pods were not placed", ref)
        elif (hold := _hold_on(state.plane, workload)) and hold.prospect is not Prospect.NEVER:
            context.add_skipped(RULE.name, f"its pods were not placed, as {hold.message}", ref)
        elif violation := _violation(state, ref):
            yield violation


RULE = CheckRule(
    "no-pods",
    "warning",
    "A DaemonSet matches no node, a suspended Job could never start, or a schedulerName is misspelt.",
    _examine,
    recurs=lambda state, violation: _violation(state, violation.workload) is not None,
)
