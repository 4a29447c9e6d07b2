"""cordon, uncordon and drain."""

from collections.abc import Sequence
from typing import NamedTuple

from podplan.admission.refusals import listed
from podplan.cluster import clock, writes
from podplan.cluster.plane import ControlPlane
from podplan.model.nodes import Node
from podplan.model.pods import Pod
from podplan.model.selectors import Selector, describe, selects
from podplan.model.workloads import DaemonSet
from podplan.verbs.evacuation import Evacuation, Manner, blocker
from podplan.verbs.flags import DRY_RUN, SELECTOR, TIMEOUT, Arguments, Flag, switch
from podplan.verbs.selectors import label_selector
from podplan.verbs.session import Action, Blocker, Session, Verb
from podplan.verbs.targets import Targets, find_nodes, node_targets

_DAEMON = "DaemonSet-managed Pods (use --ignore-daemonsets to ignore)"
_STORAGE = "Pods with local storage (use --delete-emptydir-data to override)"
_BARE = "cannot delete Pods that declare no controller (use --force to override)"
_REASONS = {
    _DAEMON: "a DaemonSet manages it, and the drain lacks --ignore-daemonsets",
    _STORAGE: "it has an emptyDir volume, and the drain lacks --delete-emptydir-data",
    _BARE: "it has no controller, and the drain lacks --force",
}


class DrainResult(NamedTuple):
    ok: bool
    blockers: list[Blocker]
    output: list[str]


class _Consent(NamedTuple):
    """Which pods the drain may take."""

    ignore_daemonsets: bool
    delete_emptydir_data: bool
    force: bool
    pod_selector: Selector = ()
    skip_terminating_after: int = 0


class _Verdict(NamedTuple):
    evict: bool
    warning: str = ""
    error: str = ""


def _verdict(plane: ControlPlane, pod: Pod, consent: _Consent) -> _Verdict:
    owner, deadline = pod.metadata.controller, pod.metadata.deletion_timestamp
    if deadline and 0 < consent.skip_terminating_after < (plane.now - deadline).total_seconds():
        return _Verdict(False)
    if owner and owner.kind == "DaemonSet" and not pod.finished:
        if plane.store.get(DaemonSet, pod.namespace, owner.name) or plane.unknown(DaemonSet):
            ignored = _Verdict(False, warning="ignoring DaemonSet-managed Pods")
            return ignored if consent.ignore_daemonsets else _Verdict(False, error=_DAEMON)
        if not consent.force:
            return _Verdict(False, error=f'daemonsets.apps "{owner.name}" not found')
    if pod.static or pod.finished:
        return _Verdict(not pod.static)
    if not consent.delete_emptydir_data and any(volume.empty_dir is not None for volume in pod.spec.volumes):
        return _Verdict(False, error=_STORAGE)
    if owner is None:
        return (
            _Verdict(True, "deleting Pods that declare no controller") if consent.force else _Verdict(False, "", _BARE)
        )
    return _Verdict(True)


def _grouped(said: list[tuple[str, Pod]]) -> list[str]:
    groups: dict[str, list[str]] = {}
    for text, pod in said:
        if text:
            groups.setdefault(text, []).append(pod.key)
    return [f"{text}: {', '.join(keys)}" for text, keys in groups.items()]


def _empty(session: Session, node: str, consent: _Consent, manner: Manner) -> tuple[list[str], bool]:
    """Returns kubectl's errors, and whether kubectl would never come back."""
    plane = session.plane
    pods = [pod for pod in plane.store.pods_on(node) if selects(consent.pod_selector, pod.labels)]
    verdicts = [(_verdict(plane, pod, consent), pod) for pod in sorted(pods, key=lambda pod: pod.key)]
    if errors := _grouped([(verdict.error, pod) for verdict, pod in verdicts]):
        session.blockers += [blocker(plane, pod, _REASONS.get(v.error, v.error)) for v, pod in verdicts if v.error]
        return [f"cannot delete {error}" for error in errors], False
    if warnings := _grouped([(verdict.warning, pod) for verdict, pod in verdicts]):
        session.say(f"Warning: {'; '.join(warnings)}")
    chosen = {pod.key for verdict, pod in verdicts if verdict.evict}
    leaving = [pod for pod in pods if pod.key in chosen]  # not by name: a generated name must decide nothing
    if session.dry_run:
        session.say(*(f"evicting pod {pod.key}{session.dry_run}" for pod in leaving))
        return [], False
    evacuation = Evacuation(plane, leaving, manner, session.output)
    errors, blockers, hangs = evacuation.run()
    session.blockers += blockers
    if errors and not hangs:
        session.say(f'There are pending pods in node "{node}" when an error occurred: {listed(errors)}')
        session.say(*(f"pod/{stuck.pod}" for stuck in blockers))
    return errors, hangs


def _cordon(session: Session, nodes: Sequence[Node], closed: bool) -> None:
    word = "cordoned" if closed else "uncordoned"
    for node in nodes:
        if node.spec.unschedulable != closed:
            writes.amend(session.plane, node, {"spec": {"unschedulable": closed or None}})
        session.done(node, word if node.spec.unschedulable != closed else f"already {word}")


def _drain(session: Session, nodes: Sequence[Node], consent: _Consent, manner: Manner) -> None:
    _cordon(session, nodes, True)
    clock.settle(session.plane)
    failed: dict[str, list[str]] = {}
    for node in nodes:
        errors, hangs = _empty(session, node.name, consent, manner)
        session.ok &= not errors
        if hangs:
            session.say(f'error: node "{node.name}" can never be drained, and kubectl would wait for ever')
            return
        if errors:
            error = listed(errors)
            session.say(f'error: unable to drain node "{node.name}" due to error: {error}, continuing command...')
            failed[node.name] = errors
        else:
            session.done(node, "drained")
    if failed:
        session.say("There are pending nodes to be drained:", *(f" {name}" for name in failed))
        session.say(*(error for errors in failed.values() for error in errors))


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
    """Cordons the nodes and drains each in turn, starting now, and ends settled. The timeout is for each node.

    With no timeout, a drain that can never finish stops once nothing is left to happen, and later nodes are not tried.
    """
    session = Session(plane)
    consent = _Consent(ignore_daemonsets, delete_emptydir_data, force)
    found = find_nodes(session, Targets([("node", name) for name in nodes]))
    _drain(session, found, consent, Manner(timeout or None, None, disable_eviction))
    return DrainResult(session.ok, session.blockers, session.output)


def _chosen(session: Session, targets: Targets) -> list[Node]:
    nodes = find_nodes(session, targets)
    if not nodes and session.ok:  # kubectl does not fail, so a typo would pass for a drain that does no harm
        session.plane.warnings.add("a step's selector matches no node", describe(targets.labels))
    return nodes


def _prepare_drain(arguments: Arguments) -> Action:
    targets, grace = node_targets(arguments, arguments.words), arguments.number("grace-period")
    manner = Manner(
        arguments.seconds("timeout") or None, None if grace < 0 else grace, arguments.on("disable-eviction")
    )
    consent = _Consent(
        arguments.on("ignore-daemonsets"),
        arguments.on("delete-emptydir-data"),
        arguments.on("force"),
        label_selector(arguments.text("pod-selector")),
        arguments.number("skip-wait-for-delete-timeout", 0),
    )
    return lambda session: _drain(session, _chosen(session, targets), consent, manner)


def _prepare_cordon(arguments: Arguments, closed: bool = True) -> Action:
    targets = node_targets(arguments, arguments.words)
    return lambda session: _cordon(session, _chosen(session, targets), closed)


VERBS = (
    Verb("cordon", (SELECTOR, DRY_RUN), _prepare_cordon),
    Verb("uncordon", (SELECTOR, DRY_RUN), lambda arguments: _prepare_cordon(arguments, closed=False)),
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
