"""The timeline of `what-if`: each step, what it printed, and what followed it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse

from msgspec.structs import replace

from podplan.analysis.timeline import EntryReason, TimelineEntry, went_with_its_node
from podplan.analysis.what_if import WhatIf
from podplan.model.words import some, span
from podplan.report.text.page import Page, Style, Styled, TimelineRow, workload_title
from podplan.report.text.timeline import names_or_count, rows_of
from podplan.steps.context import Blocker
from podplan.steps.runner import StepResult

_MAX_LINES, _MAX_LOOP_ROUNDS = 5, 2


def _nodes_of_caused_removals(result: WhatIf) -> set[str | None]:
    """Return the nodes that go or come together with one whose removal the steps caused.

    An autoscaler taints at one instant all the nodes that it removes together, and adds their replacement before it
    deletes them.
    """
    tainted, added, deleted = (
        {entry.node: entry.seconds for entry in result.timeline if entry.reason is reason and entry.kind == "node"}
        for reason in (EntryReason.TAINTED, EntryReason.ADDED, EntryReason.DELETED)
    )
    caused = [node.name for node in result.nodes_removed if not node.anyway and node.name in tainted]
    spans = {tainted[name]: deleted.get(name, result.seconds) for name in caused}
    found = {name for name, seconds in tainted.items() if seconds in spans}
    return found | {name for name, seconds in added.items() if any(a < seconds <= b for a, b in spans.items())}


def routine_filter(result: WhatIf) -> Callable[[TimelineEntry], bool]:
    """Return a test for entries that need not be shown.

    Those are DaemonSets' pods that come and go with their nodes, the taints that an autoscaler puts on a node before it
    removes it, and what it would have done anyway. An eviction is still shown if its replacement is, and a removal
    of several nodes is shown whole.
    """
    removed = {node.name for node in result.nodes_removed}
    added = {entry.node for entry in result.timeline if entry.reason is EntryReason.ADDED}
    rolled = {(e.namespace, e.workload) for e in result.timeline if e.kind == "stopped" and not went_with_its_node(e)}
    replaced = {(e.namespace, e.workload) for e in result.timeline if e.kind in ("pending", "started") and not e.anyway}
    together = _nodes_of_caused_removals(result)

    def routine(entry: TimelineEntry) -> bool:
        if entry.kind == "node" and entry.reason in (EntryReason.ADDED, EntryReason.DELETED) and entry.node in together:
            return False
        if entry.anyway and not (entry.kind == "stopped" and (entry.namespace, entry.workload) in replaced):
            return True
        if entry.reason in (EntryReason.TAINTED, EntryReason.UNTAINTED) and entry.node in removed:
            return True
        arrives = entry.kind in ("started", "ready") and entry.node in added
        daemon = (entry.workload or "").startswith("DaemonSet/") and (entry.namespace, entry.workload) not in rolled
        return went_with_its_node(entry) or (daemon and arrives)

    return routine


def _shown_entries(result: WhatIf, every: bool) -> Iterator[TimelineEntry]:
    """Yield the entries worth showing. A loop is cut short, and a reason given under the faults is left out."""
    faults = {(f.namespace, f.workload, f.kind) for f in result.faults if f.status == "new"}
    rounds: dict[tuple[str | None, str | None], set[float]] = defaultdict(set)
    for entry in result.timeline if every else filterfalse(routine_filter(result), result.timeline):
        key = entry.namespace, entry.workload
        if not every and (*key, "loop") in faults:
            if entry.kind == "stopped":
                rounds[key].add(entry.seconds)
            if len(rounds[key]) > _MAX_LOOP_ROUNDS:
                continue
        explained_below = entry.kind == "pending" and (*key, "pending") in faults
        yield replace(entry, text=entry.what, why="") if explained_below and not every else entry


def _entries_by_step(result: WhatIf, every: bool) -> list[list[TimelineEntry]]:
    """Return the entries from before the first step, and then those that followed each step."""
    by_step: list[list[TimelineEntry]] = [[]]
    for entry in _shown_entries(result, every):
        if entry.kind == "step":
            by_step.append([])
        else:
            by_step[-1].append(entry)
    return by_step


def _row(seconds: float, what: Styled, subject: str = "") -> TimelineRow:
    return TimelineRow(seconds, f"+{span(seconds)}", subject, what)


def blocker_rows(step: StepResult) -> Iterator[TimelineRow]:
    """Yield a row for each workload and reason that kept a drain from finishing."""
    groups: dict[tuple[str, str, str, bool], list[Blocker]] = defaultdict(list)
    for blocker in step.blockers:
        groups[blocker.namespace, blocker.workload, blocker.reason, blocker.forever].append(blocker)
    for (namespace, workload, reason, forever), blockers in groups.items():
        pods = some([blocker.pod for blocker in blockers], width=30)
        nodes = names_or_count(list(dict.fromkeys(blocker.node for blocker in blockers)), "node")
        how_long = "for ever" if forever else "past the timeout"
        text = f"{pods} {'blocks' if len(blockers) == 1 else 'block'} the drain of {nodes} {how_long}: {reason}"
        yield _row(step.end, Styled(text, "bad"), workload_title(namespace, workload))


def _output_rows(step: StepResult, *, has_entries: bool, every: bool) -> list[TimelineRow]:
    """Return rows for what a step printed. One that succeeded needs them only if no entry shows its effect."""
    if step.read_only:
        style: Style = "plain" if step.verb else "dim"
        return [_row(step.end, Styled(line.expandtabs(), style)) for line in step.output]
    every = every or step.verb in ("replace node", "replace nodes")  # its output is already a summary
    lines = step.errors or step.output
    if every:
        lines = step.output
    elif step.ok and step.verb == "deschedule":
        lines = step.output[-1:]  # the summary of the pass
    elif step.blockers or (step.ok and has_entries):
        lines = []
    style = "dim" if step.ok or every else "bad"
    rows = [_row(step.end, Styled(line, style)) for line in lines]
    if step.ok and len(rows) > 2 and not every:
        rows = [_row(step.end, Styled(f"{lines[0]}, and {len(lines) - 1:,} more", "dim"))]
    rows += blocker_rows(step)
    if len(rows) > _MAX_LINES + 1 and not every:
        rows[_MAX_LINES:] = [_row(step.end, Styled(f"and {len(rows) - _MAX_LINES:,} more", "dim"))]
    return rows


def _step_rows(step: StepResult, entries: Sequence[TimelineEntry], every: bool) -> list[TimelineRow]:
    """Return a step's command, the entries up to its end, its output, and the entries after that."""
    command = Styled(f"$ {step.command}", "bold")
    during = [entry for entry in entries if entry.seconds <= step.end]
    printed = _output_rows(step, has_entries=bool(during), every=every)
    if not printed and step.output and step.end > step.start:  # its last line shows how long it took
        printed = [_row(step.end, Styled(step.output[-1], "dim"))]
    parts = (during, entries[len(during) :]) if printed else (entries, [])
    before, after = (rows_of(part, every=every) for part in parts)
    return [_row(step.start, command)._replace(is_step=True), *before, *printed, *after]


def _final_row(result: WhatIf) -> TimelineRow:
    if any(fault.kind == "loop" and fault.status != "cured" for fault in result.faults):
        words = "stopped: a loop would go on for ever"
    else:
        words = "end: nothing more is due" if result.settled else "end: more is due later"
    return _row(result.seconds, Styled(words, "dim"))


def write_timeline(page: Page, result: WhatIf, every: bool) -> None:
    """Write each step with what followed it: a summary or, with `every`, each event."""
    if every:
        page.section("Timeline", "evidence")
    else:
        page.section("What happened", "detail")
    opening, *by_step = _entries_by_step(result, every)
    rows = rows_of(opening, every=every)
    for step, entries in zip(result.steps, by_step, strict=True):
        rows += _step_rows(step, entries, every)
    rows.append(_final_row(result))
    page.timeline(rows)
