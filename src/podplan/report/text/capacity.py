"""The text output of `capacity`."""

from podplan.analysis.capacity import Capacity, WorkloadCapacity
from podplan.model.words import some
from podplan.report.text.page import Cell, Page, Styled, workload_title
from podplan.report.text.why import write_refusing

_MAX_SHARES, _MAX_IN_FULL = 4, 3


def _shares(counts: dict[str, int], every: bool) -> list[str]:
    """Return lines like `8 each on worker, worker2`, with the fullest nodes first."""
    by_count: dict[int, list[str]] = {}
    for name, count in sorted(counts.items(), key=lambda item: -item[1]):
        by_count.setdefault(count, []).append(name)
    lines = [
        f"{count:,} {'each on' if len(names) > 1 else 'on'} {some(names, width=60, every=every)}"
        for count, names in by_count.items()
    ]
    if not every and (rest := list(by_count.values())[_MAX_SHARES:]):
        lines[_MAX_SHARES:] = [f"fewer on {sum(map(len, rest)):,} more; see --all"]
    return lines


def _nodes_needed(found: WorkloadCapacity) -> list[Cell]:
    """Return the row that says which nodes to add for the replicas that were asked about."""
    label = f"For {found.replicas:,}"
    if found.add is None:
        return [label, Styled("more nodes like those that it has would not be enough", "bad")]
    if not found.add:
        return [label, Styled("no more nodes are needed", "good")]
    return [label, Styled(f"add {' and '.join(map(str, found.add))}", "caution")]


def _write_workload(page: Page, found: WorkloadCapacity, every: bool) -> None:
    fits = "1 replica fits" if found.fits == 1 else f"{found.fits:,} replicas fit"
    if not found.exact:
        fits = f"at least {fits}"
    page.gap()
    page.line(
        Styled(workload_title(found.namespace, found.workload), "bold"),
        ": ",
        Styled(fits, "good" if found.fits > found.running else "caution"),
        f" ({found.running:,} now)",
    )
    where = _shares(found.nodes, every)
    if len(found.zones) > 1:
        where.insert(0, ", ".join(f"{count:,} in {zone}" for zone, count in found.zones.items()))
    rows: list[list[Cell]] = [["" if number else "Where", line] for number, line in enumerate(where)]
    rows.append(["Limit", found.limit])
    if found.replicas is not None and not (found.growth and found.add is None):
        rows.append(_nodes_needed(found))
    if found.growth:
        rows.append(["Growth", found.growth])
    page.table(rows, indent=2)


def write_capacity(page: Page, capacity: Capacity, *, every: bool) -> None:
    page.header(capacity.cluster)
    brief = len(capacity.workloads) > _MAX_IN_FULL and not every
    for found in capacity.workloads:
        _write_workload(page, found, every)
        if found.refusing and not brief:
            write_refusing(page, found.refusing, every)
    if brief:
        page.gap()
        page.line(Styled("Name a workload, or use --all, to see what each node holds against its next replica.", "dim"))
