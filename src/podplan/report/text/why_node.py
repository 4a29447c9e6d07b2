"""The text output of `why node/NAME`."""

from podplan.analysis.why_node import NodeExplanation
from podplan.model.quantities import readable
from podplan.model.words import counted, some
from podplan.report.text.page import Cell, Page, Styled, workload_title

_MAX_WORKLOADS = 10


def _write_requests(page: Page, found: NodeExplanation, every: bool) -> None:
    """Write a table of what each workload requests, and what is left."""
    node = found.node
    resources = [name for name, size in node.allocatable.items() if size or node.requested[name]]

    def row(title: Cell, amounts: dict[str, int]) -> list[Cell]:
        return [title, *(readable(name, amounts.get(name, 0)) for name in resources)]

    shown = found.workloads if every else found.workloads[:_MAX_WORKLOADS]
    rows = [row(workload_title(one.namespace, one.workload), one.requested) for one in shown]
    if rest := found.workloads[len(shown) :]:
        sums = {name: sum(one.requested.get(name, 0) for one in rest) for name in resources}
        rows.append(row(f"{len(rest):,} more; see --all", sums))
    free = {name: max(node.allocatable[name] - node.requested[name], 0) for name in resources}
    rows += [row(Styled("free", "bold"), free), row(Styled("allocatable", "bold"), node.allocatable)]
    page.table(rows, ["REQUESTED BY", *resources], indent=2)


def _write_next_pods(page: Page, found: NodeExplanation, every: bool) -> None:
    """Write which workloads' next pods the node would take, and why it rejects the others."""
    by_reason: dict[str, list[str]] = {}
    for pod in found.next_pods:
        title = workload_title(pod.namespace, pod.workload) + (" (Pending)" if pod.pending else "")
        for reason in pod.reasons or [""]:
            by_reason.setdefault(reason, []).append(title)
    fitting = by_reason.pop("", [])
    rows: list[list[Cell]] = [[Styled("fits", "good"), some(fitting, width=70, every=every) if fitting else "none"]]
    for reason, titles in sorted(by_reason.items(), key=lambda item: -len(item[1])):
        rows.append([reason.removeprefix("node(s) "), some(titles, width=70, every=every)])
    page.table(rows, ["ONE MORE POD", "OF"], indent=2)


def write_node(page: Page, found: NodeExplanation, *, every: bool) -> None:
    node = found.node
    page.header(found.cluster)
    facts = [counted(node.requested["pods"], "pod")]
    for name, size in node.allocatable.items():
        if size and name != "pods":
            facts.append(f"{100 * node.requested[name] // size}% of {name} requested")
    state = Styled("Ready", "good") if node.ready else Styled("NotReady", "bad")
    page.line(Styled(f"Node/{node.name}", "bold"), " is ", state, f": {', '.join(facts)}")
    page.headline(f"Node/{node.name} is {state.text}: {', '.join(facts)}", state.style)
    if node.pool:
        page.line("  Pool: ", node.pool, "" if node.price is None else f", at {node.price:g} an hour")
    if node.kept:
        page.prose(node.kept.message, Styled(f" ({node.kept.reason})", "dim"), label="  Stays: ")
    if found.remedy:
        page.prose(found.remedy, label="  To free it: ")
    if found.risk:
        page.prose(Styled(found.risk, "caution"), label="  But: ")
    if node.taints:
        page.line("  Taints: ", ", ".join(node.taints))
    page.gap()
    _write_requests(page, found, every)
    if found.next_pods:
        page.gap()
        _write_next_pods(page, found, every)
