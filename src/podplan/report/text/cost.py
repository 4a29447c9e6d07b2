"""The report of `cost`."""

import math
from collections.abc import Sequence
from typing import TypeVar

from podplan.analysis.cost.results import BlockedNode, CostResult, Saving, Total
from podplan.model.words import counted, some
from podplan.report.text.page import Cell, Page, Styled, Subject

Item = TypeVar("Item")

_MAX_ROWS = 8
_INDENT = " " * 4


def _price(hourly: float | None) -> str:
    if hourly is None:
        return "-"
    return f"{hourly:,.2f}" if abs(hourly) >= 1 else f"{hourly:.3f}"


def _signed(hourly: float | None) -> str:
    if not hourly:
        return "0"
    return f"+{_price(hourly)}" if hourly > 0 else _price(hourly)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def _cpus(millicores: int, sign: str = "") -> str:
    return f"{round(millicores / 1000, 1):{sign},.12g}"


def _gib(size: int, sign: str = "") -> str:
    return f"{round(size / 2**30, 1):{sign},.12g}Gi"


def _amount(hourly: float | None, cpu: int, memory: int) -> str:
    """Return a bill in words: by its price or, with none, by its cpu and memory."""
    return f"{_cpus(cpu)} cpus and {_gib(memory)}" if hourly is None else f"{_price(hourly)} an hour"


def _bill(total: Total) -> str:
    return _amount(total.hourly, total.cpu, total.memory)


def _shown(items: Sequence[Item], every: bool) -> Sequence[Item]:
    return items if every else items[:_MAX_ROWS]


def _write_omitted_count(page: Page, items: Sequence[object], noun: str, every: bool) -> None:
    if not every and len(items) > _MAX_ROWS:
        page.line(Styled(f"and {counted(len(items) - _MAX_ROWS, f'more {noun}')}; see --all", "dim"))


def _write_table(page: Page, head: list[str], rows: list[list[Cell]], result: CostResult) -> None:
    """Write a table without the columns that this result has nothing for."""
    absent = [title for title, value in (("HOURLY", result.hourly), ("CHANGE", result.change)) if value is None]
    shown = [index for index, title in enumerate(head) if title not in absent]
    page.table([[row[index] for index in shown] for row in rows], [head[index] for index in shown])


def _write_bill(page: Page, result: CostResult) -> None:
    """Write the bill, what the manifests add to it, and what it leaves out."""
    fleets = {fleet.name: fleet for fleet in result.fleets}
    now, rest = fleets["now"], fleets["at rest"]
    verdict = f"{counted(rest.nodes, 'node')}: {_bill(rest)}, {result.idle:.0%} idle"
    monthly = "" if result.monthly is None else f" ({result.monthly:,.0f} a month)"
    page.headline(verdict, "plain")
    page.prose(Styled(verdict, "bold"), monthly, label="Bill     ")
    if now.types != rest.types:
        page.prose(
            f"that is once the autoscalers rest; now it is {counted(now.nodes, 'node')}: {_bill(now)}", label=" " * 9
        )
    if before := fleets.get("without the manifests"):
        change = f"{_signed(result.change)} an hour"
        if result.change is None:
            change = f"{_cpus(result.cpu_change or 0, '+')} cpus and {_gib(result.memory_change or 0, '+')}"
        page.prose(
            f"{change} with the manifests, from {counted(before.nodes, 'node')}: {_bill(before)}", label="Change   "
        )
    if result.hourly is None:
        note = "no node has a price, so this counts in cpu and memory; list their instance types in --instance-types"
        page.prose(Styled(note, "caution"), label="Prices   ")
    elif result.unpriced:
        note = f"the bill leaves out {counted(len(result.unpriced), 'node')} with no price: {some(result.unpriced, 3)}"
        page.prose(Styled(note, "caution"), label="Prices   ")
    if result.pending:
        page.prose(
            Styled(f"it leaves out {counted(result.pending, 'pod')} with no node; see podplan why", "caution"),
            label="Pending  ",
        )


def _write_saving(page: Page, number: int, saving: Saving) -> None:
    page.entry(
        f"{number}. ", Styled(f"Save {saving.saves:.0%}", "caution" if saving.risk else "good"), f": {saving.summary}"
    )
    bill = _amount(saving.hourly, saving.cpu, saving.memory)
    runs = f"it saved in each of {saving.runs} runs"
    if saving.hourly_range and len(prices := dict.fromkeys(map(_price, saving.hourly_range))) > 1:
        runs = f"{' to '.join(prices)} over {saving.runs} runs"
    page.prose(f"{bill} ({runs}); pods moved: {saving.moved:,}", label=_INDENT)
    if saving.risk:
        page.prose(Styled(f"Gives up safety: {saving.risk}.", "caution"), label=_INDENT)
    if saving.unchecked:
        page.prose(f"Not checked at this size: {', '.join(saving.unchecked)}.", label=_INDENT)
    if saving.manual:
        page.prose(f"kubectl cannot do this: {saving.manual}. As a step of what-if it is:", label=_INDENT)
    page.commands(saving.steps, label=_INDENT)


def _write_savings(page: Page, result: CostResult, every: bool) -> None:
    page.section("Savings")
    for number, saving in enumerate(result.savings, 1):
        _write_saving(page, number, saving)
    if not result.savings:
        tried = f"{counted(len(result.rejected), 'change')} tried, and none saves without harm"
        page.line(f"No saving: {tried if result.rejected else 'no change was tried'}.")
    if result.untried:
        page.line(
            Styled(f"{counted(len(result.untried), 'change')} left untried to save time; --trials N tries N.", "dim")
        )
    if every and (result.rejected or result.untried):
        page.section("Other changes", "evidence")
        rows = [[each.summary, each.because] for each in result.rejected]
        page.table([*rows, *([summary, "left untried"] for summary in result.untried)], ["NOT ADVISED", "BECAUSE"])


def _write_blocked(page: Page, result: CostResult, every: bool) -> None:
    """Write the nodes that an autoscaler cannot remove, grouped by cause."""
    if not result.blocked:
        return
    page.section("Blocked nodes")
    by_cause: dict[tuple[str, str], list[BlockedNode]] = {}
    for node in result.blocked:
        by_cause.setdefault((node.message, node.remedy), []).append(node)
    for (message, remedy), nodes in _shown(list(by_cause.items()), every):
        names, hourly = [node.node for node in nodes], sum(node.price or 0 for node in nodes)
        price = f" ({_price(hourly)} an hour)" if hourly else ""
        page.entry(
            Styled("Blocked", "caution"), f": {some(names, 3, every=every)}{price}", subject=Subject(nodes=names)
        )
        page.prose(message, label=_INDENT)
        if remedy:
            page.prose(f"To free {'it' if len(nodes) == 1 else 'them'}, {remedy}.", label=_INDENT)
            risks = [node.risk for node in nodes if node.risk]
            for risk in _shown(risks, every):
                page.prose(Styled(f"But {risk}.", "caution"), label=_INDENT)
            _write_omitted_count(page, risks, "such node", every)
    _write_omitted_count(page, list(by_cause), "cause", every)


def _write_pools(page: Page, result: CostResult, every: bool) -> None:
    page.section("By pool", "detail")
    rows: list[list[Cell]] = [
        [
            pool.pool or "(none)",
            f"{pool.nodes:,}",
            _cpus(pool.cpu),
            _gib(pool.memory),
            _price(pool.hourly),
            _signed(pool.change),
            _percent(pool.idle),
        ]
        for pool in _shown(result.pools, every)
    ]
    _write_table(page, ["POOL", "NODES", "CPU", "MEMORY", "HOURLY", "CHANGE", "IDLE"], rows, result)
    _write_omitted_count(page, result.pools, "pool", every)


def _write_namespaces(page: Page, result: CostResult, every: bool) -> None:
    page.section("By namespace", "detail")
    rows: list[list[Cell]] = [
        [
            each.namespace,
            f"{each.pods:,}",
            _cpus(each.cpu),
            _gib(each.memory),
            _price(each.hourly),
            _signed(each.change),
            f"{each.share:.0%}",
        ]
        for each in _shown(result.namespaces, every)
    ]
    rows.append([Styled("(idle)", "dim"), "", "", "", _price(result.idle_hourly), "", _percent(result.idle)])
    _write_table(page, ["NAMESPACE", "PODS", "CPU", "MEMORY", "HOURLY", "CHANGE", "SHARE"], rows, result)
    _write_omitted_count(page, result.namespaces, "namespace", every)


def _write_fleets(page: Page, result: CostResult, every: bool) -> None:
    """Write a column for each fleet, and say how close the cheapest is to the best possible."""
    page.section("Fleets", "detail")
    fleets = result.fleets
    rows: list[list[Cell]] = [
        ["nodes", *(f"{fleet.nodes:,}" for fleet in fleets)],
        ["cpu", *(_cpus(fleet.cpu) for fleet in fleets)],
        ["memory", *(_gib(fleet.memory) for fleet in fleets)],
        ["idle", *(_percent(fleet.idle) for fleet in fleets)],
    ]
    if result.hourly is not None:
        rows.insert(0, ["hourly", *(Styled(_price(fleet.hourly), "bold") for fleet in fleets)])
    types = sorted(
        {name for fleet in fleets for name in fleet.types},
        key=lambda name: (-max(fleet.types.get(name, 0) for fleet in fleets), name),
    )
    rows += [
        [Styled(name, "dim"), *(str(fleet.types.get(name, "-")) for fleet in fleets)] for name in _shown(types, every)
    ]
    page.table(rows, ["FLEET", *(fleet.name.upper() for fleet in fleets)])
    _write_omitted_count(page, types, "type", every)

    cheapest = result.cheapest
    bound = f"none costs less than {_price(cheapest.lower_bound)}"
    if cheapest.lower_bound is None:
        bound = f"none is more than {math.ceil(cheapest.gap * 100)}% smaller" if cheapest.gap else "none is smaller"
    unchanged = f" It leaves {counted(len(cheapest.unchanged), 'node')} unchanged." if cheapest.unchanged else ""
    page.gap()
    page.prose(
        f"The cheapest fleet is for comparison: an autoscaler will not pack so well. It holds every running pod under "
        f"its hard rules on nodes that the pools offer, and of such fleets {bound}.{unchanged}"
    )


def write_cost(page: Page, result: CostResult, *, every: bool) -> None:
    page.header(result.cluster)
    _write_bill(page, result)
    _write_savings(page, result, every)
    _write_blocked(page, result, every)
    _write_pools(page, result, every)
    _write_namespaces(page, result, every)
    _write_fleets(page, result, every)
