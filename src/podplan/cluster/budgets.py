"""The status of each PodDisruptionBudget: its healthy pods, and how many of them may be evicted."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from podplan.cluster.plane import ControllerState, ControlPlane
from podplan.cluster.status import status_condition, update_status
from podplan.model import schema
from podplan.model.pods import Pod
from podplan.model.policies import BudgetStatus, PodDisruptionBudget
from podplan.model.selectors import Selector, selects
from podplan.model.workloads import DaemonSet, Job, ReplicaSet, Scalable, scale_int_or_percent

_LabelPairs = tuple[tuple[str, str], ...]
_Matcher = Callable[[_LabelPairs], tuple[str, ...]]

MATCHERS = ControllerState[str, _Matcher]("budget matchers")
"""By namespace, a function from a pod's labels to its budgets' keys. It must be dropped when a budget changes."""

_CACHED_MATCHERS, _CACHED_LABEL_SETS = 256, 1024
_DELETION_TIMEOUT_SECONDS = 120


@lru_cache(maxsize=_CACHED_MATCHERS)
def _matcher(*budgets: tuple[str, Selector | None]) -> _Matcher:
    """Return the matcher for some budgets' keys and selectors. Forks with the same ones share its results."""

    @lru_cache(maxsize=_CACHED_LABEL_SETS)
    def keys(pairs: _LabelPairs) -> tuple[str, ...]:
        labels = dict(pairs)
        return tuple(key for key, selector in budgets if selects(selector, labels))

    return keys


def budget_keys(plane: ControlPlane, pod: Pod) -> tuple[str, ...]:
    """Return the keys of the budgets that select a pod."""
    namespace = pod.metadata.namespace
    matcher = MATCHERS(plane).get(namespace)
    if matcher is None:
        budgets = plane.store.all(PodDisruptionBudget, namespace)
        if not budgets:
            return ()
        matcher = MATCHERS(plane)[namespace] = _matcher(*((one.key, one.spec.requirements) for one in budgets))
    return matcher(tuple(pod.metadata.labels.items()))


def budgets_over(plane: ControlPlane, pod: Pod) -> list[PodDisruptionBudget]:
    """Return the budgets that select a pod, with their status as it was last written."""
    return [budget for key in budget_keys(plane, pod) if (budget := plane.store.get_by_key(PodDisruptionBudget, key))]


def current_budgets(plane: ControlPlane, pod: Pod) -> list[PodDisruptionBudget]:
    """Bring the status of the budgets that select a pod up to date, and return them."""
    for key in budget_keys(plane, pod):
        sync_budget(plane, key)
    return budgets_over(plane, pod)


def how_to_allow_disruption(budget: PodDisruptionBudget) -> str:
    """Say what would make a budget that allows no disruption allow one."""
    loosen = f"let PodDisruptionBudget {budget.key} allow a disruption"
    if budget.spec.min_available == "100%" or budget.spec.max_unavailable in (0, "0%"):
        return loosen
    if budget.status.current_healthy < budget.status.expected_pods:
        return f"{loosen}, or get its pods ready"
    return f"{loosen}, or add replicas" if budget.spec.min_available is not None else loosen


class _NoScaleError(Exception):
    """The controller of one of a budget's pods does not say how many it wants."""


def _expected_scale(plane: ControlPlane, pods: list[Pod]) -> int:
    """Return the sum of the replicas that the pods' controllers want, as upstream's `getExpectedScale` does."""
    scales: dict[str, int] = {}
    by_owner: dict[str, list[Pod]] = {}
    for _, group in groupby(pods, key=attrgetter("metadata.owner_references")):
        replicas = list(group)
        if reference := replicas[0].metadata.controller:
            by_owner.setdefault(reference.uid, []).extend(replicas)
    for uid, owned in by_owner.items():
        owner = plane.store.owner(owned[0])
        if isinstance(owner, ReplicaSet) and isinstance(parent := plane.store.owner(owner), Scalable):
            owner = parent
        if isinstance(owner, Scalable):
            scales[owner.uid] = owner.spec.replicas
        elif owner is None and _owner_kind_unknown(plane, owned[0]):
            continue  # it was not inferred, so none of its pods is active
        elif isinstance(owner, DaemonSet | Job) or _has_built_in_owner(owned[0]):
            raise _NoScaleError(_no_scale_message(owned[0]))
        else:
            plane.warnings.add("a budget counts a custom owner's present pods as its replicas", owned[0].key)
            scales[uid] = sum(pod.active for pod in owned)
    return sum(scales.values())


def _no_scale_message(pod: Pod) -> str:
    reference = pod.metadata.controller
    if reference and reference.kind in ("DaemonSet", "Job", "Node"):
        return f"{schema.resource_name(reference.api_version, reference.kind)} does not implement the scale subresource"
    return f'found no controllers for pod "{pod.name}"'


def _owner_kind_unknown(plane: ControlPlane, pod: Pod) -> bool:
    """Return True if the pod's controller is of a scalable kind that the dump leaves out."""
    unknown = plane.dump_info.unknown_kinds & {"ReplicaSet.apps", "ReplicationController", "StatefulSet.apps"}
    return any(owner.controller and owner.group_kind in unknown for owner in pod.metadata.owner_references)


def _has_built_in_owner(pod: Pod) -> bool:
    return any(owner.api_version in ("v1", "apps/v1", "batch/v1") for owner in pod.metadata.owner_references)


def _expected_and_desired(plane: ControlPlane, budget: PodDisruptionBudget, pods: list[Pod]) -> tuple[int, int]:
    """Return how many pods the budget expects, and how many must be healthy."""
    min_available, max_unavailable = budget.spec.min_available, budget.spec.max_unavailable
    if max_unavailable is None and not isinstance(min_available, str):
        return (0, 0) if min_available is None else (len(pods), min_available)
    expected = _expected_scale(plane, pods)
    if max_unavailable is not None:
        return expected, max(expected - scale_int_or_percent(max_unavailable, expected, round_up=True), 0)
    return expected, scale_int_or_percent(min_available or 0, expected, round_up=True)


def _disrupted_pods(plane: ControlPlane, budget: PodDisruptionBudget) -> dict[str, datetime]:
    """Return the pods whose eviction the dump shows as granted but not yet carried out, with its time.

    They count as unhealthy for two minutes. This sets a timer for the end of that.
    """
    disrupted = {}
    for name, granted in budget.status.disrupted_pods.items():
        pod, expires = plane.store.get(Pod, budget.namespace, name), plane.after(_DELETION_TIMEOUT_SECONDS, granted)
        if pod and not pod.terminating and expires > plane.now and not plane.loaded.lacks(pod):
            disrupted[name] = granted
            plane.workqueue.add_at(expires, sync_budget, budget.key)
    return disrupted


def sync_budget(plane: ControlPlane, key: str) -> None:
    """Count a budget's pods, and write its status."""
    budget = plane.store.get_by_key(PodDisruptionBudget, key)
    if budget is None:
        return
    pods = plane.store.select(budget.namespace, budget.spec.requirements)
    disrupted = _disrupted_pods(plane, budget)
    ready = [pod.metadata for pod in pods if pod.status.ready]
    healthy = len([one for one in ready if one.deletion_timestamp is None and one.name not in disrupted])
    allowed_condition = partial(status_condition, plane, budget.status.conditions, "DisruptionAllowed")
    try:
        expected, desired = _expected_and_desired(plane, budget, pods)
    except _NoScaleError as error:
        failed = allowed_condition("False", "SyncFailed", str(error))
        update_status(plane, budget, replace(budget.status, disruptions_allowed=0, conditions=(failed,)))
        return
    allowed = max(healthy - desired, 0) if expected else 0
    status = BudgetStatus(
        observed_generation=budget.metadata.generation,
        disruptions_allowed=allowed,
        current_healthy=healthy,
        desired_healthy=desired,
        expected_pods=expected,
        disrupted_pods=disrupted,
        conditions=(allowed_condition(str(allowed > 0), "SufficientPods" if allowed else "InsufficientPods"),),
    )
    update_status(plane, budget, status)
