"""The text output of `what-if`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import filterfalse

from msgspec.structs import replace

from podplan.analysis.aftermath import Availability, Moved, WorkloadKey
from podplan.analysis.faults import Fault
from podplan.analysis.what_if import Runs, WhatIf
from podplan.model.words import counted, some, span
from podplan.report.text.page import Cell, Page, Styled, Subject, workload_title
from podplan.report.text.place import new_faults, write_faults
from podplan.report.text.timeline import names_or_count
from podplan.report.text.what_if_timeline import blocker_rows, routine_filter, write_timeline
from podplan.steps.context import Blocker

_MAX_WORKLOADS, _MAX_LINES, _MAX_CHANCES = 15, 5, 15


def describe_dip(each: Availability) -> Styled:
    """Describe the lowest number of ready pods, and how long it lasted: `2 for 5m`."""
    if each.lowest_seconds is None:
        return Styled("", "plain")
    if each.lowest_since is not None:
        how_long = f"from +{span(each.lowest_since)} on"
    else:
        how_long = f"for {span(each.lowest_seconds)}" if each.lowest_seconds else "for a moment"
    if not each.depth:
        return Styled(f"{each.lowest} {how_long}", "plain")
    return Styled(f"{each.lowest} {how_long}", "caution" if each.lowest else "bad")


def _moves(moves: Sequence[Moved]) -> str:
    """Describe the pods that moved: `3: worker -> worker2, worker3`."""
    if not moves:
        return ""
    origins, targets = sorted({move.node for move in moves}), sorted({move.to for move in moves})
    return f"{len(moves):,}: {names_or_count(origins, 'node', 24)} -> {names_or_count(targets, 'node', 24)}"


def _affected(result: WhatIf) -> list[Availability]:
    """Return the workloads to which something other than a routine entry happened."""
    changed = {(entry.namespace, entry.workload) for entry in filterfalse(routine_filter(result), result.timeline)}
    return [each for each in result.availability if (each.namespace, each.workload) in changed]


def _worst_first(workloads: Sequence[Availability], faults: Sequence[Fault]) -> list[Availability]:
    """Sort the workloads. One that only has the faults that it began with comes last."""
    old = {(fault.namespace, fault.workload) for fault in faults if fault.status == "already there"}
    return sorted(workloads, key=lambda w: ((w.namespace, w.workload) in old and not w.depth, w.worst_first()))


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
        chosen = _worst_first(chosen, result.faults)[: len(chosen) - rest]
    rows: list[list[Cell]] = []
    for each in chosen:
        key, ready = (each.namespace, each.workload), each.ready[-1][1]
        wanted, pending = (state.wanted, state.pending) if (state := states.get(key)) else (0, 0)
        ready_cell = Styled(f"{ready}/{wanted}", "good" if ready >= wanted else "bad")
        rows.append(
            [
                workload_title(*key),
                ready_cell if wanted else "0/0",
                describe_dip(each),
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
    if any(each.lowest_seconds == 0 and each.lowest_since is None for each in chosen):
        page.line(Styled("A moment is as long as new pods take to be ready; --startup-time sets it.", "dim"))


def _write_totals(page: Page, result: WhatIf) -> None:
    if not result.settled and (short := sum(each.short for each in result.availability)):
        has = "has" if short == 1 else "have"
        warning = f"{counted(short, 'workload')} {has} fewer ready pods than before, and more is due later."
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
        causes = [*(row.what.text for row in blocker_rows(step)), *step.errors]
        if causes:
            page.prose(Styled(causes[0], "bad"), label=f"Step {number}: ")


def _write_unready(page: Page, result: WhatIf, every: bool) -> None:
    """Name the workloads that the headline counts. One that is short is left to its fault or loss, if it has one."""
    explained = {(fault.namespace, fault.workload) for fault in result.faults if fault.status == "new"}
    explained |= {(lost.namespace, lost.workload) for lost in result.lost}
    down, short = [], []
    for each in sorted(result.availability, key=Availability.worst_first):
        title = workload_title(each.namespace, each.workload)
        if each.down:
            down.append(f"{title} ({describe_dip(each).text})")
        elif each.short and (each.namespace, each.workload) not in explained:
            short.append(f"{title} ({each.ready[-1][1]}/{each.wanted})")
    for label, names in (("Down to none ready: ", down), ("Left short of ready pods: ", short)):
        if names:
            page.prose(Styled(some(names, width=100, every=every), "caution"), label=label)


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
    held: list[str] = []
    bare: list[str] = []
    others: dict[str, list[str]] = defaultdict(list)
    for lost in result.lost:
        name = workload_title(lost.namespace, lost.pod)
        if lost.reason == "StillTerminating":
            held.append(name)
        elif lost.reason == "NoController":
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
    down, short = sum(each.down for each in result.availability), sum(each.short for each in result.availability)
    phrases = {
        f"{counted(failed, 'step')} failed": failed,
        f"{counted(len(result.broken_budgets), 'disruption budget')} broken": result.broken_budgets,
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
    if left_out := result.cluster.not_checked:
        text += f"; {counted(len(left_out), 'resource')} not checked"
    if not result.ok:
        return Styled(text, "bad")
    dipped = any(each.depth and each.lowest_seconds for each in result.availability)
    is_in_doubt = left_out or not result.settled
    return Styled(text, "caution" if result.lost or short or dipped or is_in_doubt else "good")


def write_what_if(page: Page, result: WhatIf, *, every: bool) -> None:
    page.headline(*_headline(result))
    page.header(result.cluster)
    write_timeline(page, result, every)
    page.section("Workloads", "detail")
    _write_workloads(page, result, every)
    page.section("Outcome")
    _write_totals(page, result)
    _write_failures(page, result, every)
    _write_unready(page, result, every)
    _write_scaling(page, result)
    _write_losses(page, result, every)
    for hindrance in result.hindrances:
        page.line(Styled(f"{hindrance[0].upper()}{hindrance[1:]}.", "caution"))
    _write_forced(page, result, every)
    write_faults(page, result.faults if every else _merge_similar(result.faults), every)
    if result.runs:
        _write_runs(page, result.runs, every)
