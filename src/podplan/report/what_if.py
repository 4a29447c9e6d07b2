"""`what-if`, for people."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse

from msgspec.structs import replace

from podplan.analysis.aftermath import Availability, Moved, Whose
from podplan.analysis.faults import Fault
from podplan.analysis.timeline import Entry, went_with_its_node
from podplan.analysis.what_if import Runs, WhatIf
from podplan.model.words import counted, span
from podplan.report.page import Cell, Page, Style, Styled, listed, titled
from podplan.report.placement import faults_section
from podplan.report.timeline import Row, names_or_count, rows_of
from podplan.verbs.session import Blocker
from podplan.verbs.steps import StepResult

_MOST_WORKLOADS, _MOST_LINES, _MOST_CHANCES, _LAPS_SHOWN = 15, 5, 15, 2
_WIDEST_SUBJECT = 44


def _routine(result: WhatIf) -> Callable[[Entry], bool]:
    """That DaemonSets' pods come and go with their nodes goes without saying."""
    added = {entry.node for entry in result.timeline if entry.kind == "node" and entry.text == "added"}
    rolled = {(e.namespace, e.workload) for e in result.timeline if e.kind == "stopped" and not went_with_its_node(e)}

    def routine(entry: Entry) -> bool:
        arrives = entry.kind in ("started", "ready") and entry.node in added
        daemon = (entry.workload or "").startswith("DaemonSet/") and (entry.namespace, entry.workload) not in rolled
        return went_with_its_node(entry) or (daemon and arrives)

    return routine


def _worth_telling(result: WhatIf, every: bool) -> Iterator[Entry]:
    """A loop is shown for its first laps, and a reason that is given below is not given twice."""
    faults = {(f.namespace, f.workload, f.kind) for f in result.faults if f.status == "new"}
    laps: dict[tuple[str | None, str | None], set[float]] = defaultdict(set)
    for entry in result.timeline if every else filterfalse(_routine(result), result.timeline):
        whose = entry.namespace, entry.workload
        if not every and (*whose, "loop") in faults:
            laps[whose] |= {entry.seconds} if entry.kind == "stopped" else set()
            if len(laps[whose]) > _LAPS_SHOWN:
                continue
        told_below = entry.kind == "pending" and (*whose, "pending") in faults
        yield replace(entry, text="Pending") if told_below and not every else entry


def _chapters(result: WhatIf, every: bool) -> list[list[Entry]]:
    """What came before any step, and then what followed each."""
    chapters: list[list[Entry]] = [[]]
    for entry in _worth_telling(result, every):
        if entry.kind == "step":
            chapters.append([])
        else:
            chapters[-1].append(entry)
    return chapters


def _blocked(step: StepResult) -> Iterator[Row]:
    groups: dict[tuple[str, str, str, bool], list[Blocker]] = defaultdict(list)
    for blocker in step.blockers:
        groups[blocker.namespace, blocker.workload, blocker.reason, blocker.forever].append(blocker)
    for (namespace, workload, reason, forever), blockers in groups.items():
        pods = listed([blocker.pod for blocker in blockers], 30)
        nodes = names_or_count(list(dict.fromkeys(blocker.node for blocker in blockers)), "node")
        how_long = "for ever" if forever else "past the timeout"
        text = f"{pods} {'blocks' if len(blockers) == 1 else 'block'} the drain of {nodes} {how_long}: {reason}"
        yield Row(f"+{span(step.end)}", titled(namespace, workload), Styled(text, "bad"))


def _remarks(step: StepResult, quiet: bool, every: bool) -> list[Row]:
    """kubectl's own lines, where the timeline does not speak for the step."""
    every = every or step.command.removeprefix("kubectl ").startswith("replace node")  # its lines are its report
    lines = [] if step.blockers or (step.ok and not quiet) else step.output
    if not step.ok and not step.blockers:
        lines = [line for line in lines if line.lower().startswith(("error", "the ", "* "))] or lines
    style: Style = "dim" if step.ok or every else "bad"
    rows = [Row(f"+{span(step.end)}", "", Styled(line, style)) for line in (step.output if every else lines)]
    if step.ok and len(rows) > 2 and not every:
        rows = [Row(rows[0].when, "", Styled(f"{lines[0]}, and {len(lines) - 1:,} more", "dim"))]
    rows += _blocked(step)
    if len(rows) > _MOST_LINES + 1 and not every:
        rows[_MOST_LINES:] = [Row(rows[0].when, "", Styled(f"and {len(rows) - _MOST_LINES:,} more", "dim"))]
    return rows


def _chapter(step: StepResult, entries: Sequence[Entry], every: bool) -> list[Row]:
    command = Styled(f"$ {step.command}", "bold")
    during = [entry for entry in entries if entry.seconds <= step.end]
    waited = step.end > step.start and not step.output
    remarks = _remarks(step, not during, every)
    if not remarks and not waited and step.end > step.start:
        remarks = [Row(f"+{span(step.end)}", "", Styled(step.output[-1], "dim"))]
    parts = (during, entries[len(during) :]) if remarks else (entries, [])
    before, after = (rows_of(part, every=every) for part in parts)
    return [Row(f"+{span(step.start)}", "", command), *before, *remarks, *after]


def _ending(result: WhatIf) -> Row:
    if any(fault.kind == "loop" and fault.status != "cured" for fault in result.faults):
        words = "stopped: a loop would go on for ever"
    else:
        words = "end: nothing more is due" if result.settled else "end: more is due later"
    return Row(f"+{span(result.seconds)}", "", Styled(words, "dim"))


def _timeline(page: Page, result: WhatIf, every: bool) -> None:
    opening, *chapters = _chapters(result, every)
    rows = rows_of(opening, every=every)
    for step, entries in zip(result.steps, chapters, strict=True):
        rows += _chapter(step, entries, every)
    rows.append(_ending(result))
    time_width = max(len(row.when) for row in rows)
    subject_width = min(max(len(row.subject) for row in rows), _WIDEST_SUBJECT)
    last = ""
    for when, subject, what in rows:
        is_step = what.style == "bold"
        time = Styled(("" if when == last and not is_step else when).ljust(time_width), "dim")
        page.line(time, "  " if is_step else "    ", f"{subject:{subject_width}}   " if subject else "", what)
        last = when
    page.gap()


def _lowest(each: Availability) -> Cell:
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
    told = {(entry.namespace, entry.workload) for entry in filterfalse(_routine(result), result.timeline)}
    return [each for each in result.availability if (each.namespace, each.workload) in told]


def _workloads(page: Page, result: WhatIf, every: bool) -> None:
    states = {(state.namespace, state.workload): state for state in result.workloads}
    moves: dict[Whose, list[Moved]] = defaultdict(list)
    for move in result.moved:
        moves[move.namespace, move.workload].append(move)
    losses = Counter((lost.namespace, lost.workload) for lost in result.lost)
    chosen = result.availability if every else _affected(result)
    rest = max(len(chosen) - _MOST_WORKLOADS, 0) * (not every)
    if rest:
        chosen = sorted(chosen, key=_worst_first)[:_MOST_WORKLOADS]
    rows: list[list[Cell]] = []
    for each in chosen:
        whose, ready = (each.namespace, each.workload), each.ready[-1][1]
        wanted, pending = (state.wanted, state.pending) if (state := states.get(whose)) else (0, 0)
        rows.append(
            [
                titled(*whose),
                Styled(f"{ready}/{wanted}", "good" if ready >= wanted else "bad") if wanted else "0/0",
                _lowest(each),
                Styled(f"{pending or ''}", "bad"),
                f"{losses[whose] or ''}",
                _moves(moves[whose]),
            ]
        )
    head = ["WORKLOAD", "READY", "LOWEST", "PENDING", "LOST", "MOVED"]
    used = [n for n in range(len(head)) if any(row[n] if isinstance(row[n], str) else row[n][0] for row in rows)]
    page.table(([row[n] for n in used] for row in rows), [head[n] for n in used])
    if rest:
        page.line(Styled(f"{counted(rest, 'other workload')} fared no worse; --all lists them", "dim"))


def _worst_first(each: Availability) -> tuple[float, ...]:
    most = max(count for _, count in each.ready) or 1
    lowest = 1 if each.lowest_seconds is None else each.lowest / most
    return each.ready[-1][1] / most, lowest, -(each.lowest_seconds or 0)


def _totals(page: Page, result: WhatIf) -> None:
    pending = sum(fault.pods for fault in result.faults if fault.kind == "pending" and fault.status == "new")
    terminating = sum(pod.state == "Terminating" for pod in result.pods)
    counts = {"moved": len(result.moved), "lost": len(result.lost), "Pending": pending, "Terminating": terminating}
    said = [f"{count:,} {word}" for word, count in counts.items() if count]
    failed = sum(not step.ok for step in result.steps)
    which = "The step" if len(result.steps) == 1 else f"{failed:,} of {len(result.steps):,} steps"
    page.line(
        f"Pods: {', '.join(said)}." if said else "No pod was moved, lost or left Pending.",
        Styled(f" {which} failed." if failed else "", "bad"),
    )
    if any(each.lowest_seconds == 0 and each.ready[-1][1] > each.lowest for each in result.availability):
        page.line(Styled("A moment is as long as new pods take to be ready; --startup-time sets it.", "dim"))


def _never_back(page: Page, result: WhatIf, every: bool) -> None:
    losses, lingering = result.lost, {(pod.namespace, pod.name) for pod in result.pods if pod.state == "Terminating"}
    stateful = [lost for lost in losses if lost.workload.startswith("StatefulSet/")]
    if held := [titled(lost.namespace, lost.pod) for lost in stateful if (lost.namespace, lost.pod) in lingering]:
        page.line("Not replaced by their StatefulSet while still Terminating: ", listed(held, 60, every=every))
    if bare := [titled(lost.namespace, lost.pod) for lost in losses if lost.workload.startswith("Pod/")]:
        page.line("Lost for good, having no controller: ", listed(bare, 70, every=every))


def _alike_together(faults: Sequence[Fault]) -> list[Fault]:
    """One event tends to leave many workloads waiting for the same reason."""
    groups: dict[object, list[Fault]] = defaultdict(list)
    for fault in faults:
        groups[(fault.kind, fault.messages) if fault.status == "new" else fault].append(fault)

    def together(group: list[Fault]) -> Fault:
        names = listed([titled(fault.namespace, fault.workload) for fault in group], 60)
        return replace(group[0], namespace="", workload=names, pods=sum(fault.pods for fault in group))

    return sorted(map(together, groups.values()), key=lambda fault: -fault.pods)


def _runs(page: Page, runs: Runs, every: bool) -> None:
    page.gap()
    if not runs.chances:
        page.line(f"In {counted(runs.count, 'run')}, every workload and step fared the same.")
        return
    page.line(Styled(f"In {runs.count:,} runs, these depended on chance. The run above is the first.", "bold"))
    rows: list[list[Cell]] = []
    for chance in runs.chances if every else runs.chances[:_MOST_CHANCES]:
        for number, outcome in enumerate(chance.outcomes):
            subject = "" if number else titled(chance.namespace or "", chance.subject)
            share = f"{len(outcome.seeds)} of {runs.count}"
            rows.append([subject, share, outcome.text, Styled(f"--seed {outcome.seeds[0]}", "dim")])
    page.table(rows, indent=2)
    if not every and len(runs.chances) > _MOST_CHANCES:
        page.line(Styled(f"  and {len(runs.chances) - _MOST_CHANCES:,} more; --all lists them", "dim"))


def write_what_if(page: Page, result: WhatIf, *, every: bool) -> None:
    page.header(result.cluster)
    _timeline(page, result, every)
    _workloads(page, result, every)
    page.gap()
    _totals(page, result)
    _never_back(page, result, every)
    for hindrance in result.hindrances:
        page.line(Styled(f"{hindrance[0].upper()}{hindrance[1:]}.", "caution"))
    faults_section(page, result.faults if every else _alike_together(result.faults), every)
    if result.runs:
        _runs(page, result.runs, every)
