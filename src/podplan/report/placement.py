"""`place`, for people."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from podplan.analysis.faults import Fault
from podplan.analysis.forecast import Forecast
from podplan.analysis.placement import NodeState, Placement, WorkloadState
from podplan.model.words import counted
from podplan.report.page import Cell, Page, Styled, listed, titled

_MOST_WORKLOADS, _MOST_NODES, _MOST_FAULTS, _FULLEST = 30, 12, 10, 5
_WORDS = {"pending": "Pending", "failed": "Failed"}

Outlook = Mapping[tuple[str, str], Forecast]


def _spread(counts: Counter[str], noun: str) -> str:
    """`worker 2, worker2 1` or, for many, `120 nodes, 1 to 3 on each`."""
    named = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
    if len(named) <= 48 or len(counts) == 1:
        return named
    least, most = min(counts.values()), max(counts.values())
    return f"{counted(len(counts), noun)}, {least if least == most else f'{least} to {most}'} each"


def _chosen_workloads(placement: Placement, every: bool) -> list[WorkloadState]:
    troubled = {(fault.namespace, fault.workload) for fault in placement.faults if fault.status == "new"}
    chosen = [w for w in placement.workloads if w.changed or (w.namespace, w.workload) in troubled]
    if every or not any(workload.changed for workload in chosen):
        chosen = placement.workloads
    if len(chosen) > _MOST_WORKLOADS and not every:
        chosen = sorted(chosen, key=lambda w: ((w.namespace, w.workload) not in troubled, -w.wanted))[:_MOST_WORKLOADS]
    return chosen


def _workloads(page: Page, placement: Placement, every: bool) -> None:
    chosen = _chosen_workloads(placement, every)
    zone_of = {node.name: node.zone for node in placement.nodes}
    places: dict[tuple[str, str], Counter[str]] = {(w.namespace, w.workload): Counter() for w in chosen}
    for pod in placement.pods:
        if pod.node and pod.state == "Running" and (nodes := places.get((pod.namespace, pod.workload))) is not None:
            nodes[pod.node] += 1
    head = ["NAMESPACE", "WORKLOAD", "RUNNING", "PENDING", "ZONES", "NODES"]
    rows: list[list[Cell]] = []
    for workload in chosen:
        nodes = places[workload.namespace, workload.workload]
        zones = Counter(zone for node in nodes.elements() if (zone := zone_of.get(node)))
        unready = f" ({workload.running - workload.ready} not ready)" * (workload.ready < workload.running)
        whole = workload.ready >= workload.wanted
        running = Styled(f"{workload.running}/{workload.wanted}{unready}", "good" if whole else "caution")
        pending = Styled(str(workload.pending), "bad" if workload.pending else "plain")
        rows.append(
            [workload.namespace, workload.workload, running, pending, _spread(zones, "zone"), _spread(nodes, "node")]
        )
    hidden = {0} if all(workload.namespace == "default" for workload in chosen) else set()
    hidden |= set() if any(zone_of.values()) else {4}
    if rows:
        head = [title for n, title in enumerate(head) if n not in hidden]
        page.table(([cell for n, cell in enumerate(row) if n not in hidden] for row in rows), head)
    if rest := len(placement.workloads) - len(chosen):
        page.line(Styled(f"{counted(rest, 'other workload')} not shown; --all lists them", "dim"))


def _share(nodes: Sequence[NodeState], resource: str) -> float:
    whole = sum(node.allocatable[resource] for node in nodes)
    return sum(node.requested[resource] for node in nodes) / whole if whole else 0


def _load(nodes: Sequence[NodeState], resources: list[str]) -> list[Cell]:
    cells: list[Cell] = []
    for resource in resources:
        taken, whole = (sum(getattr(node, side)[resource] for node in nodes) for side in ("requested", "allocatable"))
        counts = resource == "pods" or "/" in resource
        text = "-" if not whole else f"{taken:,}/{whole:,}" if counts else f"{taken * 100 // whole}%"
        cells.append(Styled(text, "caution" if taken >= 0.9 * whole > 0 else "plain"))
    return cells


def _nodes(page: Page, nodes: list[NodeState], every: bool) -> None:
    if not nodes:
        return
    resources = list(nodes[0].allocatable)
    titles = [resource.upper() for resource in resources]
    shown = nodes
    if len(nodes) > _MOST_NODES and not every:
        zones: dict[str, list[NodeState]] = defaultdict(list)
        for node in nodes:
            zones[node.zone or "(none)"].append(node)
        rows = [[zone, f"{len(members):,}", *_load(members, resources)] for zone, members in sorted(zones.items())]
        page.table(rows[:_MOST_NODES], ["ZONE", "NODES", *titles])
        page.gap()
        shown = sorted(nodes, key=lambda node: -max(_share([node], "cpu"), _share([node], "memory")))[:_FULLEST]
    page.table(
        ([node.name, *_load([node], resources), listed(node.taints, 70)] for node in shown),
        ["NODE" if shown is nodes else "FULLEST NODES", *titles, "TAINTS" * any(node.taints for node in shown)],
    )


def _headline(fault: Fault) -> str:
    if fault.kind in _WORDS:
        return f"{counted(fault.pods, 'pod')} {_WORDS[fault.kind]}"
    return "refused" if fault.kind == "refused" else "never settles"


def _outlook(forecast: Forecast) -> Styled:
    if forecast.left is None:
        return Styled(
            f"The autoscaler should add at least {forecast.nodes}; `podplan what-if` plays it out.", "caution"
        )
    opening = f"The autoscaler should add {forecast.nodes}"
    if forecast.left:
        return Styled(f"{opening}, which still leaves {counted(forecast.left, 'pod')} Pending.", "caution")
    return Styled(f"{opening}, and then none is Pending.", "good")


def faults_section(page: Page, faults: list[Fault], every: bool, outlook: Outlook | None = None) -> None:
    new = [fault for fault in faults if fault.status == "new"]
    for fault in new if every else new[:_MOST_FAULTS]:
        page.gap()
        page.line(Styled(titled(fault.namespace, fault.workload), "bold"), ": ", Styled(_headline(fault), "bad"))
        if outlook and fault.kind == "pending" and (forecast := outlook.get((fault.namespace, fault.workload))):
            page.line("  ", _outlook(forecast))
        for message in fault.messages[:3]:
            page.line("  ", message)
    page.gap()
    if not every and len(new) > _MOST_FAULTS:
        page.line(f"And {counted(len(new) - _MOST_FAULTS, 'more fault')}; --all lists them.")
    for status in ("cured", "already there"):
        if said := [f"{titled(f.namespace, f.workload)} ({_headline(f)})" for f in faults if f.status == status]:
            title = Styled(f"{status.capitalize()}: ", "good" if status == "cured" else "dim")
            page.line(title, listed(said, 100, every=every))


def write_placement(page: Page, placement: Placement, *, every: bool, outlook: Outlook | None = None) -> None:
    page.header(placement.cluster)
    _workloads(page, placement, every)
    page.gap()
    _nodes(page, placement.nodes, every)
    faults_section(page, placement.faults, every, outlook)
    if any(fault.kind == "pending" and fault.status == "new" for fault in placement.faults):
        page.line(Styled("`podplan why`, with the same options, says what each node holds against them.", "dim"))
