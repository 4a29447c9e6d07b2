"""The text output of `place`."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from podplan.analysis.faults import Fault
from podplan.analysis.forecast import Forecast, describe_nodes
from podplan.analysis.place import NodeState, Placement, WorkloadState
from podplan.model.words import counted, some
from podplan.report.text.page import Cell, Page, Styled, Subject, workload_title

_MAX_WORKLOADS, _MAX_NODES, _MAX_FAULTS, _MAX_FULLEST = 30, 12, 10, 5
_MAX_MESSAGES = 3
_NEARLY_FULL = 0.9


def _distribution(counts: Counter[str], noun: str) -> str:
    """Describe where a workload's pods are: `worker 2, worker2 1` or, for many, `120 nodes, 1 to 3 each`."""
    named = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
    if len(named) <= 48 or len(counts) == 1:
        return named
    least, most = min(counts.values()), max(counts.values())
    return f"{counted(len(counts), noun)}, {least if least == most else f'{least} to {most}'} each"


def _shown_workloads(placement: Placement, every: bool) -> list[WorkloadState]:
    """Return the workloads that the manifests changed or harmed or, with no manifests, the most notable of all."""
    faulty = {(fault.namespace, fault.workload) for fault in placement.faults if fault.status == "new"}
    chosen = [w for w in placement.workloads if w.changed or (w.namespace, w.workload) in faulty]
    if every:
        return sorted(placement.workloads, key=lambda w: ((w.namespace, w.workload) not in faulty, not w.changed))
    if not any(workload.changed for workload in chosen):
        chosen = placement.workloads
    if len(chosen) > _MAX_WORKLOADS:
        chosen = sorted(chosen, key=lambda w: ((w.namespace, w.workload) not in faulty, -w.wanted))[:_MAX_WORKLOADS]
    return chosen


def _write_workloads(page: Page, placement: Placement, every: bool) -> None:
    """Write a table of each workload's counts of pods, and where they run."""
    chosen = _shown_workloads(placement, every)
    zone_of = {node.name: node.zone for node in placement.nodes}
    places: dict[tuple[str, str], Counter[str]] = {(w.namespace, w.workload): Counter() for w in chosen}
    for pod in placement.pods:
        if pod.node and pod.state == "Running" and (nodes := places.get((pod.namespace, pod.workload))) is not None:
            nodes[pod.node] += 1
    head = ["WORKLOAD", "RUNNING", "PENDING", "ZONES", "NODES"]
    if any(workload.namespace != "default" for workload in chosen):
        head.insert(0, "NAMESPACE")
    if not any(zone_of.values()):
        head.remove("ZONES")
    rows: list[list[Cell]] = []
    for workload in chosen:
        nodes = places[workload.namespace, workload.workload]
        zones = Counter(zone for node in nodes.elements() if (zone := zone_of.get(node)))
        count = f"{workload.running}/{workload.wanted}"
        if workload.ready < workload.running:
            count += f" ({workload.running - workload.ready} not ready)"
        cells: dict[str, Cell] = {
            "NAMESPACE": workload.namespace,
            "WORKLOAD": workload.workload,
            "RUNNING": Styled(count, "good" if workload.ready >= workload.wanted else "caution"),
            "PENDING": Styled(str(workload.pending), "bad" if workload.pending else "plain"),
            "ZONES": _distribution(zones, "zone"),
            "NODES": _distribution(nodes, "node"),
        }
        rows.append([cells[title] for title in head])
    if rows:
        page.table(rows, head)
    if rest := len(placement.workloads) - len(chosen):
        page.line(Styled(f"{counted(rest, 'other workload')} not shown; --all lists them", "dim"))


def _fullness(node: NodeState) -> float:
    """Return the larger of the requested fractions of a node's cpu and memory."""
    return max(node.requested[name] / (node.allocatable[name] or math.inf) for name in ("cpu", "memory"))


def _usage_cells(nodes: Sequence[NodeState], resources: list[str]) -> list[Cell]:
    """Return a cell for each resource, with how much of it is requested on these nodes together."""
    cells: list[Cell] = []
    for resource in resources:
        taken = sum(node.requested[resource] for node in nodes)
        whole = sum(node.allocatable[resource] for node in nodes)
        if not whole:
            text = "-"
        elif resource == "pods" or "/" in resource:
            text = f"{taken:,}/{whole:,}"
        else:
            text = f"{taken * 100 // whole}%"
        cells.append(Styled(text, "caution" if whole and taken >= _NEARLY_FULL * whole else "plain"))
    return cells


def _write_nodes(page: Page, nodes: list[NodeState], every: bool) -> None:
    """Write how full each node is or, for many, each zone and the fullest nodes."""
    if not nodes:
        return
    resources = list(nodes[0].allocatable)
    titles = [resource.upper() for resource in resources]
    shown = nodes
    if len(nodes) > _MAX_NODES and not every:
        zones: dict[str, list[NodeState]] = defaultdict(list)
        for node in nodes:
            zones[node.zone or "(none)"].append(node)
        rows = [
            [zone, f"{len(members):,}", *_usage_cells(members, resources)] for zone, members in sorted(zones.items())
        ]
        page.table(rows[:_MAX_NODES], ["ZONE", "NODES", *titles])
        page.gap()
        shown = sorted(nodes, key=_fullness, reverse=True)[:_MAX_FULLEST]
    head = ["NODE" if shown is nodes else "FULLEST NODES", *titles, "TAINTS" if any(n.taints for n in shown) else ""]
    page.table(([node.name, *_usage_cells([node], resources), some(node.taints, width=70)] for node in shown), head)


def _fault_label(fault: Fault) -> str:
    if fault.kind in ("pending", "failed"):
        return f"{counted(fault.pods, 'pod')} {fault.kind.capitalize()}"
    return "refused" if fault.kind == "refused" else "never settles"


def _forecast_line(forecast: Forecast) -> Styled:
    nodes = describe_nodes(forecast.nodes)
    if forecast.pending is None:
        return Styled(f"The autoscaler should add at least {nodes}; `podplan what-if` plays it out.", "caution")
    opening = f"The autoscaler should add {nodes}"
    if forecast.pending:
        return Styled(f"{opening}, which still leaves {counted(forecast.pending, 'pod')} Pending.", "caution")
    return Styled(f"{opening}, and then none is Pending.", "good")


def write_faults(page: Page, faults: list[Fault], every: bool, forecasts: Sequence[Forecast] = ()) -> None:
    """Write each new fault with its messages, and then list those that were cured or already there."""
    forecast_for = {(each.namespace, each.workload): each for each in forecasts}
    new = [fault for fault in faults if fault.status == "new"]
    page.section("Faults")
    for fault in new if every else new[:_MAX_FAULTS]:
        page.gap()
        title = Styled(workload_title(fault.namespace, fault.workload), "bold")
        subject = Subject(workload=f"{fault.namespace}/{fault.workload}")
        page.entry(title, ": ", Styled(_fault_label(fault), "bad"), subject=subject)
        if fault.kind == "pending" and (forecast := forecast_for.get((fault.namespace, fault.workload))):
            page.prose(_forecast_line(forecast), label="  ")
        for message in fault.messages if every else fault.messages[:_MAX_MESSAGES]:
            page.prose(message, label="  ")
    page.gap()
    if not every and len(new) > _MAX_FAULTS:
        page.line(f"And {counted(len(new) - _MAX_FAULTS, 'more fault')}; --all lists them.")
    for status in ("cured", "already there"):
        if names := [
            f"{workload_title(f.namespace, f.workload)} ({_fault_label(f)})" for f in faults if f.status == status
        ]:
            title = Styled(f"{status.capitalize()}: ", "good" if status == "cured" else "dim")
            page.line(title, some(names, width=100, every=every))


def new_faults(placement: Placement) -> list[str]:
    """Return a phrase for each kind of new fault, such as `3 pods Pending`."""
    new = [fault for fault in placement.faults if fault.status == "new"]
    pending, failed = (sum(fault.pods for fault in new if fault.kind == kind) for kind in ("pending", "failed"))
    refused, looping = (sum(fault.kind == kind for fault in new) for kind in ("refused", "loop"))
    counts = {
        f"{counted(pending, 'pod')} Pending": pending,
        f"{counted(failed, 'pod')} Failed": failed,
        f"{counted(refused, 'workload')} refused": refused,
        f"{counted(looping, 'workload')} never settling": looping,
    }
    return [words for words, count in counts.items() if count]


def _headline(placement: Placement) -> Styled:
    if phrases := new_faults(placement):
        return Styled(", ".join(phrases), "bad")
    if left_out := placement.cluster.not_checked:
        return Styled(f"No new fault; {counted(len(left_out), 'resource')} not checked", "caution")
    has_old_fault = any(fault.status == "already there" for fault in placement.faults)
    return Styled("No new fault" if has_old_fault else "Every pod has a node", "good")


def write_placement(page: Page, placement: Placement, *, every: bool) -> None:
    page.headline(*_headline(placement))
    page.header(placement.cluster)
    page.section("Workloads", "detail")
    _write_workloads(page, placement, every)
    write_faults(page, placement.faults, every, placement.forecasts)
    if any(fault.kind == "pending" and fault.status == "new" for fault in placement.faults):
        page.line(Styled("`podplan why`, with the same options, says what each node holds against them.", "dim"))
    page.section("Nodes", "evidence")
    _write_nodes(page, placement.nodes, every)
