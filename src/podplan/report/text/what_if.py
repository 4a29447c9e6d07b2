"""The text output of `what-if`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse

from msgspec.structs import replace

from podplan.analysis.aftermath import Availability, Moved, WorkloadKey
from podplan.analysis.faults import Fault
from podplan.analysis.timeline import EntryReason, TimelineEntry, went_with_its_node
from podplan.analysis.what_if import Runs, WhatIf
from podplan.model.words import counted, some, span
from podplan.report.text.page import Cell, Page, Row, Style, Styled, Subject, workload_title
from podplan.report.text.place import new_faults, write_faults
from podplan.report.text.timeline import names_or_count, rows_of
from podplan.steps.context import Blocker
from podplan.steps.runner import StepResult

_MAX_WORKLOADS, _MAX_LINES, _MAX_CHANCES, _MAX_LOOP_ROUNDS = 15, 5, 15, 2


def _routine_filter(result: WhatIf) -> Callable[[TimelineEntry], bool]:
    """Return a test for entries that need not be shown.

    Those are DaemonSets' pods that come and go with their nodes, the taints that an autoscaler puts on a node before it
    removes it, and what it would have done anyway. An eviction is still shown if its replacement is.
    """
    removed = {node.name for node in result.nodes_removed}
    added = {entry.node for entry in result.timeline if entry.reason is EntryReason.ADDED}
    rolled = {(e.namespace, e.workload) for e in result.timeline if e.kind == "stopped" and not went_with_its_node(e)}
    replaced = {(e.namespace, e.workload) for e in result.timeline if e.kind in ("pending", "started") and not e.anyway}

    def routine(entry: TimelineEntry) -> bool:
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
    for entry in result.timeline if every else filterfalse(_routine_filter(result), result.timeline):
        key = entry.namespace, entry.workload
        if not every and (*key, "loop") in faults:
            if entry.kind == "stopped":
                rounds[key].add(entry.seconds)
            if len(rounds[key]) > _MAX_LOOP_ROUNDS:
                continue
        explained_below = entry.kind == "pending" and (*key, "pending") in faults
        yield replace(entry, text="Pending") if explained_below and not every else entry


def _entries_by_step(result: WhatIf, every: bool) -> list[list[TimelineEntry]]:
    """Return the entries from before the first step, and then those that followed each step."""
    by_step: list[list[TimelineEntry]] = [[]]
    for entry in _shown_entries(result, every):
        if entry.kind == "step":
            by_step.append([])
        else:
            by_step[-1].append(entry)
    return by_step


def _row(seconds: float, what: Styled, subject: str = "") -> Row:
    return Row(seconds, f"+{span(seconds)}", subject, what)


def _blocker_rows(step: StepResult) -> Iterator[Row]:
    groups: dict[tuple[str, str, str, bool], list[Blocker]] = defaultdict(list)
    for blocker in step.blockers:
        groups[blocker.namespace, blocker.workload, blocker.reason, blocker.forever].append(blocker)
    for (namespace, workload, reason, forever), blockers in groups.items():
        pods = some([blocker.pod for blocker in blockers], width=30)
        nodes = names_or_count(list(dict.fromkeys(blocker.node for blocker in blockers)), "node")
        how_long = "for ever" if forever else "past the timeout"
        text = f"{pods} {'blocks' if len(blockers) == 1 else 'block'} the drain of {nodes} {how_long}: {reason}"
        yield _row(step.end, Styled(text, "bad"), workload_title(namespace, workload))


def _output_rows(step: StepResult, quiet: bool, every: bool) -> list[Row]:
    """Return rows for kubectl's output, if the step failed or is `quiet`, which is to have caused no entry."""
    if step.read_only:
        style: Style = "plain" if step.verb else "dim"
        return [_row(step.end, Styled(line.expandtabs(), style)) for line in step.output]
    every = every or step.verb in ("replace node", "replace nodes")  # its output is already a summary
    lines = step.errors or step.output
    if every:
        lines = step.output
    elif step.ok and step.verb == "deschedule":
        lines = step.output[-1:]  # the summary of the pass
    elif step.blockers or (step.ok and not quiet):
        lines = []
    style = "dim" if step.ok or every else "bad"
    rows = [_row(step.end, Styled(line, style)) for line in lines]
    if step.ok and len(rows) > 2 and not every:
        rows = [_row(step.end, Styled(f"{lines[0]}, and {len(lines) - 1:,} more", "dim"))]
    rows += _blocker_rows(step)
    if len(rows) > _MAX_LINES + 1 and not every:
        rows[_MAX_LINES:] = [_row(step.end, Styled(f"and {len(rows) - _MAX_LINES:,} more", "dim"))]
    return rows


def _step_rows(step: StepResult, entries: Sequence[TimelineEntry], every: bool) -> list[Row]:
    command = Styled(f"$ {step.command}", "bold")
    during = [entry for entry in entries if entry.seconds <= step.end]
    waited = step.end > step.start and not step.output
    printed = _output_rows(step, not during, every)
    if not printed and not waited and step.end > step.start:
        printed = [_row(step.end, Styled(step.output[-1], "dim"))]
    parts = (during, entries[len(during) :]) if printed else (entries, [])
    before, after = (rows_of(part, every=every) for part in parts)
    return [_row(step.start, command)._replace(is_step=True), *before, *printed, *after]


def _final_row(result: WhatIf) -> Row:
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


def _lowest(each: Availability) -> Cell:
    """Describe the lowest number of ready pods, and how long it lasted: `2 for 5m`."""
    if each.lowest_seconds is None:
        return ""
    if each.ready[-1][1] == each.lowest:
        how_long = f"from +{span(each.ready[-1][0])} on"
    else:
        how_long = f"for {span(each.lowest_seconds)}" if each.lowest_seconds else "for a moment"
    return Styled(f"{each.lowest} {how_long}", "caution" if each.lowest else "bad")


def _moves(moves: Sequence[Moved]) -> str:
    if not moves:
        return ""
    origins, targets = (sorted({getattr(move, end) for move in moves}) for end in ("node", "to"))
    return f"{len(moves):,}: {names_or_count(origins, 'node', 24)} -> {names_or_count(targets, 'node', 24)}"


def _affected(result: WhatIf) -> list[Availability]:
    changed = {(entry.namespace, entry.workload) for entry in filterfalse(_routine_filter(result), result.timeline)}
    return [each for each in result.availability if (each.namespace, each.workload) in changed]


def _is_empty(cell: Cell) -> bool:
    return not (cell if isinstance(cell, str) else cell.text)


def _write_workloads(page: Page, result: WhatIf, every: bool) -> None:
    states = {(state.namespace, state.workload): state for state in result.workloads}
    moves: dict[WorkloadKey, list[Moved]] = defaultdict(list)
    for move in result.moved:
        moves[move.namespace, move.workload].append(move)
    losses = Counter((lost.namespace, lost.workload) for lost in result.lost)
    chosen = result.availability if every else _affected(result)
    rest = 0 if every else max(len(chosen) - _MAX_WORKLOADS, 0)
    if rest or every:
        chosen = sorted(chosen, key=_worst_first)[: len(chosen) - rest]
    rows: list[list[Cell]] = []
    for each in chosen:
        key, ready = (each.namespace, each.workload), each.ready[-1][1]
        wanted, pending = (state.wanted, state.pending) if (state := states.get(key)) else (0, 0)
        ready_cell = Styled(f"{ready}/{wanted}", "good" if ready >= wanted else "bad")
        rows.append(
            [
                workload_title(*key),
                ready_cell if wanted else "0/0",
                _lowest(each),
                Styled(f"{pending or ''}", "bad"),
                f"{losses[key] or ''}",
                _moves(moves[key]),
            ]
        )
    head = ["WORKLOAD", "READY", "LOWEST", "PENDING", "LOST", "MOVED"]
    used = [n for n in range(len(head)) if not all(_is_empty(row[n]) for row in rows)]
    page.table(([row[n] for n in used] for row in rows), [head[n] for n in used])
    if rest:
        page.line(Styled(f"{counted(rest, 'other workload')} fared no worse; --all lists them", "dim"))
    if any(each.lowest_seconds == 0 and each.ready[-1][1] > each.lowest for each in chosen):
        page.line(Styled("A moment is as long as new pods take to be ready; --startup-time sets it.", "dim"))


def _worst_first(each: Availability) -> tuple[float, ...]:
    """Return a sort key: the smallest share of ready pods at the end, then at the lowest, then the longest dip."""
    most = max(count for _, count in each.ready) or 1
    lowest = 1 if each.lowest_seconds is None else each.lowest / most
    kept = min(each.ready[-1][1] / (each.ready[0][1] or 1), 1)
    return kept, lowest, -(each.lowest_seconds or 0)


def _left_short(result: WhatIf) -> list[Availability]:
    """Return the workloads that end with fewer ready pods than they want, and than they began with."""
    wanted = {(state.namespace, state.workload): state.wanted for state in result.workloads}
    return [
        each
        for each in result.availability
        if each.ready[-1][1] < min(each.ready[0][1], wanted.get((each.namespace, each.workload), 0))
    ]


def _write_totals(page: Page, result: WhatIf) -> None:
    if not result.settled and (short := _left_short(result)):
        has = "has" if len(short) == 1 else "have"
        warning = f"{counted(len(short), 'workload')} {has} fewer ready pods than before, and more is due later."
        page.line(Styled(warning, "caution"))
    pending = sum(fault.pods for fault in result.faults if fault.kind == "pending" and fault.status == "new")
    terminating = sum(pod.state == "Terminating" for pod in result.pods)
    counts = {"moved": len(result.moved), "lost": len(result.lost), "Pending": pending, "Terminating": terminating}
    parts = [f"{count:,} {word}" for word, count in counts.items() if count]
    failed = sum(not step.ok for step in result.steps)
    which = "The step" if len(result.steps) == 1 else f"{failed:,} of {len(result.steps):,} steps"
    page.line(
        f"Pods: {', '.join(parts)}." if parts else "No pod was moved, lost or left Pending.",
        Styled(f" {which} failed." if failed else "", "bad"),
    )


def _write_failures(page: Page, result: WhatIf, every: bool) -> None:
    """Give the first cause of each step's failure, which a long timeline buries."""
    failed = [(number, step) for number, step in enumerate(result.steps, 1) if not step.ok]
    for number, step in failed[: None if every else _MAX_LINES]:
        causes = [*(row.what.text for row in _blocker_rows(step)), *step.errors]
        if causes:
            page.prose(Styled(causes[0], "bad"), label=f"Step {number}: ")


def _scaling(result: WhatIf, *, anyway: bool) -> str:
    """Describe the nodes that the autoscalers added and removed: `2 added to general, 1 removed from spot`."""
    parts = []
    for verb, nodes in (("added to", result.nodes_added), ("removed from", result.nodes_removed)):
        pools = Counter(node.pool for node in nodes if node.anyway == anyway)
        parts += [f"{count:,} {verb} {pool}" for pool, count in pools.most_common()]
    return ", ".join(parts)


def _write_scaling(page: Page, result: WhatIf) -> None:
    if caused := _scaling(result, anyway=False):
        page.prose(f"Nodes: {caused}.")
    if anyway := _scaling(result, anyway=True):
        page.prose(Styled(f"Nodes, with or without the steps: {anyway}. --all shows the pods that this moves.", "dim"))


def _write_losses(page: Page, result: WhatIf, every: bool) -> None:
    """Name the lost pods, and say why nothing replaces them."""
    lingering = {(pod.namespace, pod.name) for pod in result.pods if pod.state == "Terminating"}
    held: list[str] = []
    bare: list[str] = []
    others: dict[str, list[str]] = defaultdict(list)
    for lost in result.lost:
        name = workload_title(lost.namespace, lost.pod)
        if lost.workload.startswith("StatefulSet/") and (lost.namespace, lost.pod) in lingering:
            held.append(name)
        elif lost.workload.startswith("Pod/"):
            bare.append(name)
        else:
            others[lost.cause].append(name)
    if held:
        page.line("Not replaced by their StatefulSet while still Terminating: ", some(held, width=60, every=every))
    if bare:
        page.line("Lost for good, having no controller: ", some(bare, width=70, every=every))
    for cause, names in list(others.items())[: None if every else _MAX_LINES]:
        page.prose(f"Not replaced: {some(names, width=60, every=every)} ({cause})")


def _write_forced(page: Page, result: WhatIf, every: bool) -> None:
    """Write an entry for each workload whose pods an upgrade deleted although they could not be evicted."""
    by_workload: dict[WorkloadKey, list[Blocker]] = defaultdict(list)
    for step in result.steps:
        for pod in step.forced:
            by_workload[pod.namespace, pod.workload].append(pod)
    for (namespace, workload), pods in by_workload.items():
        what = f"{counted(len(pods), 'pod')} deleted by force"
        if budgets := sorted({budget for pod in pods for budget in pod.budgets}):
            what += f", which broke the disruption budget {some(budgets, width=60, every=every)}"
        subject = Subject(workload=f"{namespace}/{workload}")
        page.gap()
        page.entry(Styled(workload_title(namespace, workload), "bold"), ": ", Styled(what, "bad"), subject=subject)


def _merge_similar(faults: Sequence[Fault]) -> list[Fault]:
    """Merge the new faults that have the same messages, since one event often leaves many workloads Pending."""
    groups: dict[object, list[Fault]] = defaultdict(list)
    for fault in faults:
        groups[(fault.kind, fault.messages) if fault.status == "new" else fault].append(fault)

    def merged(group: list[Fault]) -> Fault:
        names = some([workload_title(fault.namespace, fault.workload) for fault in group], width=60)
        return replace(group[0], namespace="", workload=names, pods=sum(fault.pods for fault in group))

    return sorted(map(merged, groups.values()), key=lambda fault: -fault.pods)


def _write_runs(page: Page, runs: Runs, every: bool) -> None:
    page.section("Other seeds")
    if not runs.chances:
        page.line(f"In {counted(runs.count, 'run')}, every workload and step fared the same.")
        return
    page.line(Styled(f"In {runs.count:,} runs, these depended on chance. The run above is the first.", "bold"))
    rows: list[list[Cell]] = []
    for chance in runs.chances if every else runs.chances[:_MAX_CHANCES]:
        for number, outcome in enumerate(chance.outcomes):
            subject = "" if number else workload_title(chance.namespace or "", chance.subject)
            share = f"{len(outcome.seeds)} of {runs.count}"
            rows.append([subject, share, outcome.text, Styled(f"--seed {outcome.seeds[0]}", "dim")])
    page.table(rows, indent=2)
    if not every and len(runs.chances) > _MAX_CHANCES:
        page.line(Styled(f"  and {len(runs.chances) - _MAX_CHANCES:,} more; --all lists them", "dim"))


def _headline(result: WhatIf) -> Styled:
    failed = sum(not step.ok for step in result.steps)
    failing_runs = len(result.runs.failing_seeds) if result.runs else 0
    wanted = {(each.namespace, each.workload) for each in result.workloads if each.wanted}
    emptied = (each for each in result.availability if each.lowest == 0 and each.lowest_seconds)
    down = sum((each.namespace, each.workload) in wanted for each in emptied)
    short = len(_left_short(result))
    broken = {(pod.namespace, budget) for step in result.steps for pod in step.forced for budget in pod.budgets}
    phrases = {
        f"{counted(failed, 'step')} failed": failed,
        f"{counted(len(broken), 'disruption budget')} broken": broken,
        f"{counted(short, 'workload')} left short of ready pods": short,
        f"{counted(down, 'workload')} down to none ready": down,
        f"{counted(len(result.moved), 'pod')} moved": result.moved,
        f"{counted(len(result.lost), 'pod')} lost": result.lost,
        f"{counted(failing_runs, 'run')} with a fault": failing_runs,
    }
    parts = [*new_faults(result), *(words for words, holds in phrases.items() if holds)]
    text = ", ".join(parts) or "No pod was moved, lost or left Pending"
    if not result.settled:
        text += f" at +{span(result.seconds)}"
    for verb, nodes in (("added", result.nodes_added), ("removed", result.nodes_removed)):
        if count := sum(not node.anyway for node in nodes):
            text += f"; {counted(count, 'node')} {verb}"
    if not result.settled:
        text += "; more is due later"
    if broken or not result.ok:
        return Styled(text, "bad")
    dipped = any(each.lowest_seconds for each in result.availability)
    return Styled(text, "caution" if result.lost or short or dipped or not result.settled else "good")


def write_what_if(page: Page, result: WhatIf, *, every: bool) -> None:
    page.headline(*_headline(result))
    page.header(result.cluster)
    write_timeline(page, result, every)
    page.section("Workloads", "detail")
    _write_workloads(page, result, every)
    page.section("Outcome")
    _write_totals(page, result)
    _write_failures(page, result, every)
    _write_scaling(page, result)
    _write_losses(page, result, every)
    for hindrance in result.hindrances:
        page.line(Styled(f"{hindrance[0].upper()}{hindrance[1:]}.", "caution"))
    _write_forced(page, result, every)
    write_faults(page, result.faults if every else _merge_similar(result.faults), every)
    if result.runs:
        _write_runs(page, result.runs, every)
