"""`kubectl cordon`, `uncordon` and `drain`."""

from collections.abc import Sequence
from typing import NamedTuple

from podplan.admission.refusals import listed
from podplan.apiserver import writes
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.selectors import Selector, describe, selects
from podplan.model.workloads import DaemonSet
from podplan.readers.selectors import label_selector
from podplan.simulator import clock
from podplan.steps.context import Blocker, StepAction, StepContext, Verb
from podplan.steps.evictor import DrainOptions, Evictor, blocker
from podplan.steps.parsing.flags import DRY_RUN, SELECTOR, TIMEOUT, Arguments, Flag, switch
from podplan.steps.targets import Targets, find_nodes, parse_node_targets


class DrainResult(NamedTuple):
    """Whether a drain finished, the pods that blocked it, and kubectl's output."""

    ok: bool
    blockers: list[Blocker]
    output: list[str]


class _PodFilters(NamedTuple):
    """The flags that say which pods a drain may remove."""

    ignore_daemonsets: bool
    delete_emptydir_data: bool
    force: bool
    pod_selector: Selector = ()
    skip_terminating_after: int = 0


class _PodDeleteStatus(NamedTuple):
    """What kubectl's filters say of one pod. An error for any pod stops the drain of its node before it starts."""

    evict: bool
    warning: str = ""
    error: str = ""
    reason: str = ""
    """The error in podplan's words, for the pod's Blocker."""


_DAEMON = _PodDeleteStatus(
    False,
    error="DaemonSet-managed Pods (use --ignore-daemonsets to ignore)",
    reason="a DaemonSet manages it, and the drain lacks --ignore-daemonsets",
)
_STORAGE = _PodDeleteStatus(
    False,
    error="Pods with local storage (use --delete-emptydir-data to override)",
    reason="it has an emptyDir volume, and the drain lacks --delete-emptydir-data",
)
_BARE = _PodDeleteStatus(
    False,
    error="cannot delete Pods that declare no controller (use --force to override)",
    reason="it has no controller, and the drain lacks --force",
)


def _delete_status(plane: ControlPlane, pod: Pod, filters: _PodFilters) -> _PodDeleteStatus:
    owner, deadline = pod.metadata.controller, pod.metadata.deletion_timestamp
    if deadline and 0 < filters.skip_terminating_after < (plane.now - deadline).total_seconds():
        return _PodDeleteStatus(False)
    if owner and owner.kind == "DaemonSet" and not pod.finished:
        if plane.store.get(DaemonSet, pod.namespace, owner.name) or plane.unknown(DaemonSet):
            if not filters.ignore_daemonsets:
                return _DAEMON
            return _PodDeleteStatus(False, warning="ignoring DaemonSet-managed Pods")
        if not filters.force:
            return _PodDeleteStatus(False, error=f'daemonsets.apps "{owner.name}" not found')
    if pod.static or pod.finished:
        return _PodDeleteStatus(not pod.static)
    if not filters.delete_emptydir_data and any(volume.empty_dir is not None for volume in pod.spec.volumes):
        return _STORAGE
    if owner is None:
        if not filters.force:
            return _BARE
        return _PodDeleteStatus(True, warning="deleting Pods that declare no controller")
    return _PodDeleteStatus(True)


def _group_by_message(messages: list[tuple[str, Pod]]) -> list[str]:
    """Return one line for each distinct message, with the pods that it applies to."""
    groups: dict[str, list[str]] = {}
    for text, pod in messages:
        if text:
            groups.setdefault(text, []).append(pod.key)
    return [f"{text}: {', '.join(keys)}" for text, keys in groups.items()]


def _drain_node(context: StepContext, node: str, filters: _PodFilters, options: DrainOptions) -> tuple[list[str], bool]:
    """Evict a cordoned node's pods. Return kubectl's errors, and whether kubectl would wait for ever."""
    plane = context.plane
    pods = [pod for pod in plane.store.pods_on(node) if selects(filters.pod_selector, pod.labels)]
    statuses = [(_delete_status(plane, pod, filters), pod) for pod in sorted(pods, key=lambda pod: pod.key)]
    if errors := _group_by_message([(status.error, pod) for status, pod in statuses]):
        for status, pod in statuses:
            if status.error:
                context.blockers.append(blocker(plane, pod, status.reason or status.error))
        return [f"cannot delete {error}" for error in errors], False
    if warnings := _group_by_message([(status.warning, pod) for status, pod in statuses]):
        context.print(f"Warning: {'; '.join(warnings)}")
    chosen = {pod.key for status, pod in statuses if status.evict}
    leaving = [pod for pod in pods if pod.key in chosen]  # unsorted, so generated names decide nothing
    if context.dry_run:
        context.print(*(f"evicting pod {pod.key}{context.dry_run}" for pod in leaving))
        return [], False
    errors, blockers, hangs = Evictor(plane, leaving, options, context.output).run()
    context.blockers += blockers
    if errors and not hangs:
        context.print(f'There are pending pods in node "{node}" when an error occurred: {listed(errors)}')
        context.print(*(f"pod/{stuck.pod}" for stuck in blockers))
    return errors, hangs


def _cordon(context: StepContext, nodes: Sequence[Node], unschedulable: bool) -> None:
    word = "cordoned" if unschedulable else "uncordoned"
    for node in nodes:
        if node.spec.unschedulable == unschedulable:
            context.print_result(node, f"already {word}")
        else:
            writes.patch(context.plane, node, {"spec": {"unschedulable": unschedulable or None}})
            context.print_result(node, word)


def _drain(context: StepContext, nodes: Sequence[Node], filters: _PodFilters, options: DrainOptions) -> None:
    _cordon(context, nodes, unschedulable=True)
    clock.settle(context.plane)
    failed: dict[str, list[str]] = {}
    for node in nodes:
        errors, hangs = _drain_node(context, node.name, filters, options)
        context.ok &= not errors
        if hangs:
            context.print(f'error: node "{node.name}" can never be drained, and kubectl would wait for ever')
            return
        if errors:
            error = listed(errors)
            context.print(f'error: unable to drain node "{node.name}" due to error: {error}, continuing command...')
            failed[node.name] = errors
        else:
            context.print_result(node, "drained")
    if failed:
        context.print("There are pending nodes to be drained:", *(f" {name}" for name in failed))
        context.print(*(error for errors in failed.values() for error in errors))


def drain(
    plane: ControlPlane,
    nodes: Sequence[str],
    *,
    ignore_daemonsets: bool = False,
    delete_emptydir_data: bool = False,
    force: bool = False,
    timeout: float | None = None,
    disable_eviction: bool = False,
) -> DrainResult:
    """Cordon the nodes, and drain each in turn, starting now. The timeout applies to each node.

    With no timeout, a drain that can never finish stops once nothing is left to happen, and later nodes are not tried.
    """
    context = StepContext(plane)
    filters = _PodFilters(ignore_daemonsets, delete_emptydir_data, force)
    found = find_nodes(context, Targets([("node", name) for name in nodes]))
    _drain(context, found, filters, DrainOptions(timeout or None, None, disable_eviction))
    return DrainResult(context.ok, context.blockers, context.output)


def _selected_nodes(context: StepContext, targets: Targets) -> list[Node]:
    nodes = find_nodes(context, targets)
    if not nodes and context.ok:  # kubectl does not fail, so a typo would pass for a drain that does no harm
        context.plane.warnings.add("a step's selector matches no node", describe(targets.labels))
    return nodes


def _prepare_drain(arguments: Arguments) -> StepAction:
    targets, grace = parse_node_targets(arguments, arguments.words), arguments.number("grace-period")
    options = DrainOptions(
        arguments.seconds("timeout") or None, None if grace < 0 else grace, arguments.boolean("disable-eviction")
    )
    filters = _PodFilters(
        arguments.boolean("ignore-daemonsets"),
        arguments.boolean("delete-emptydir-data"),
        arguments.boolean("force"),
        label_selector(arguments.text("pod-selector")),
        arguments.number("skip-wait-for-delete-timeout", 0),
    )
    return lambda context: _drain(context, _selected_nodes(context, targets), filters, options)


def _prepare_cordon(arguments: Arguments, unschedulable: bool = True) -> StepAction:
    targets = parse_node_targets(arguments, arguments.words)
    return lambda context: _cordon(context, _selected_nodes(context, targets), unschedulable)


VERBS = (
    Verb("cordon", (SELECTOR, DRY_RUN), _prepare_cordon),
    Verb("uncordon", (SELECTOR, DRY_RUN), lambda arguments: _prepare_cordon(arguments, unschedulable=False)),
    Verb(
        "drain",
        (
            *map(switch, ("ignore-daemonsets", "delete-emptydir-data", "force", "disable-eviction")),
            *map(Flag, ("grace-period", "pod-selector", "skip-wait-for-delete-timeout", "chunk-size")),
            SELECTOR,
            TIMEOUT,
            DRY_RUN,
        ),
        _prepare_drain,
    ),
)
