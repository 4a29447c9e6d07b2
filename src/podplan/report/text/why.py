"""The text output of `why`."""

from collections import Counter

from podplan.analysis.fixes import FixKind, Impact
from podplan.analysis.pools import PoolVerdict
from podplan.analysis.rejections import NodeSet
from podplan.analysis.why import Case, ExplainedPreemption, Explanation, NodeVerdict, Why
from podplan.model.words import counted, some
from podplan.report.text.page import Cell, Page, Styled, Subject, workload_title

_MAX_CASES = 10
_MAX_CASES_PER_WORKLOAD = 2
_MAX_SETS = 8
_MAX_RANKS = 5
_MAX_ATTEMPTS = 5
_MIN_ROWS_OF_SUMMARY = 3
_PLUGIN_LABELS = {
    "TaintToleration": "taints",
    "NodeAffinity": "node affinity",
    "NodeResourcesFit": "resources",
    "PodTopologySpread": "spread",
    "InterPodAffinity": "pod affinity",
    "NodeResourcesBalancedAllocation": "balance",
    "ImageLocality": "images",
    "VolumeBinding": "storage",
    "DynamicResources": "devices",
}


def _title(case: Case) -> list[Cell]:
    """Return a title such as `Deployment/web: 2 of 5 pods are Pending`."""
    found = case.explanation
    name = Styled(workload_title(found.namespace, found.workload), "bold")
    bare = found.workload.startswith("Pod/")
    if found.node:
        return [name, " is " if bare else f": {found.name} is ", Styled(f"on {found.node}", "good")]
    if bare:
        return [name, " is ", Styled("Pending", "bad")]
    waiting = max(case.workload_waiting, len(case.pods))
    whole = max(case.workload_pods, waiting)
    verb = "is" if waiting == 1 else "are"
    share = "its only pod is" if whole == 1 else f"{waiting:,} of {whole:,} pods {verb}"
    which = ""
    if waiting > len(case.pods):
        which = f"; this is about {some(case.pods, width=40)}"
    elif waiting == 1:
        which = f" ({case.pods[0]})"
    return [name, f": {share} ", Styled("Pending", "bad"), which]


def write_refusing(page: Page, refusing: list[NodeSet], every: bool) -> None:
    """Write a table of the nodes that reject a pod, grouped by reason."""
    rows: list[list[Cell]] = []
    for group in refusing if every else refusing[:_MAX_SETS]:
        names = some(group.nodes, width=32, every=every)
        details = [f"{detail} (on {group.example})" if group.example else detail for detail in group.details]
        rows += [[names if not line else "", detail] for line, detail in enumerate(details)]
    page.gap()
    page.table(rows, indent=2)
    if not every and (rest := refusing[_MAX_SETS:]):
        page.line(
            Styled(f"  and {counted(sum(len(g.nodes) for g in rest), 'node')} with other causes; see --all", "dim")
        )


def _margin(best: NodeVerdict, second: NodeVerdict) -> str:
    """Say by how many points the best node wins, and from which plugins."""
    gaps = Counter(
        {_PLUGIN_LABELS.get(plugin, plugin): score - second.scores[plugin] for plugin, score in best.scores.items()}
    )
    parts = ", ".join(f"{name} {gap:+}" for name, gap in gaps.most_common() if gap)
    return f"{sum(gaps.values())} ahead of {second.name} ({parts})"


def _write_ranking(page: Page, found: Explanation, every: bool) -> None:
    """Say where a schedulable pod goes, with a table of scores. Nodes with equal scores share a row."""
    ranks: dict[tuple[int, ...], list[NodeVerdict]] = {}
    for node in sorted((node for node in found.nodes if node.feasible), key=lambda node: -sum(node.scores.values())):
        ranks.setdefault(tuple(node.scores.values()), []).append(node)
    leaders = [nodes[0] for nodes in ranks.values()]
    behind = next((node for node in leaders if sum(node.scores.values()) < sum(leaders[0].scores.values())), None)
    opening = "Placed afresh, it" if found.node else "It"
    if sum(map(len, ranks.values())) == 1:
        page.line(f"  {opening} fits only on {found.best[0]}.")
        return
    if len(found.best) > 1:
        verdict = (
            f"{opening} goes to one of {len(found.best):,} nodes that tie, by chance: {some(found.best, width=40)}"
        )
    else:
        verdict = f"{opening} goes to {found.best[0]}"
    ending = f"; {_margin(leaders[0], behind)}." if behind and leaders[0].name in found.best else "."
    page.prose(verdict, ending, label="  ")
    rows = [
        [some([node.name for node in nodes], width=32), str(sum(scores)), *map(str, scores)]
        for number, (scores, nodes) in enumerate(ranks.items())
        if every or number < _MAX_RANKS or any(node.name == found.node for node in nodes)
    ]
    page.gap()
    page.table(
        rows, ["NODE", "TOTAL", *(_PLUGIN_LABELS.get(plugin, plugin).upper() for plugin in leaders[0].scores)], indent=2
    )


def _write_preemption(page: Page, preemption: ExplainedPreemption) -> None:
    text = f" {some(preemption.victims, width=80)} on {preemption.node}."
    if preemption.budgets_broken:
        text += f" That breaks a disruption budget for {preemption.budgets_broken}."
    if others := [tie.node for tie in preemption.ties if tie.node != preemption.node]:
        text += f" As good, and as likely: {some(others, width=40)}."
    page.prose(Styled("It preempts", "caution"), text, label="  ")


def _label(word: str) -> Styled:
    return Styled(f"  {word:7}", "bold")


def write_fixes(page: Page, found: Explanation, every: bool) -> None:
    """Write the fixes that worked and, if the user can run none of them, what was tried in vain."""

    for number, fix in enumerate(found.fixes):
        summary = Styled(fix.summary, "good" if fix.impact is Impact.NONE else "caution")
        result = "; ".join([fix.result, *fix.moves])
        page.prose(summary, f"; tried: {result}", label=_label("Or" if number else "Fix"))
        page.commands(fix.steps, label=" " * 9)
    if every or all(fix.kind is FixKind.NODES for fix in found.fixes):
        for number, attempt in enumerate(found.tried if every else found.tried[:_MAX_ATTEMPTS]):
            page.prose(Styled(f"{attempt.summary}: {attempt.result}", "dim"), label=_label("" if number else "Tried"))
        if not every and (rest := found.tried[_MAX_ATTEMPTS:]):
            page.prose(Styled(f"and {len(rest)} more in vain; see --all", "dim"), label=_label(""))


def _write_pools(page: Page, pools: list[PoolVerdict]) -> None:
    """Write a table that says whether a new node of each pool would take the pod."""
    rows: list[list[Cell]] = []
    for pool in pools:
        lines: list[Cell] = [*pool.reasons]
        if pool.takes:
            obstacle = pool.hindrance or (None if pool.grows else "no autoscaler is known to grow the pool")
            verdict = "would take it" + (f", in {pool.zone}" if pool.zone else "")
            lines = [Styled(f"{verdict}, but {obstacle}", "caution") if obstacle else Styled(verdict, "good")]
        rows += [[f"a new node of {pool.name}" if not number else "", line] for number, line in enumerate(lines)]
    page.gap()
    page.table(rows, indent=2)


def _write_case(page: Page, case: Case, every: bool, *, with_advice: bool) -> None:
    """Write an entry that explains some equal pods. `with_advice` adds the cause and the fixes."""
    found = case.explanation
    subject = Subject(workload=f"{found.namespace}/{found.workload}", pod=f"{found.namespace}/{case.pods[0]}")
    page.gap()
    page.entry(*_title(case), subject=subject)
    if found.cause and with_advice:
        page.prose(found.cause, label=_label("Cause"))
        write_fixes(page, found, every)
        page.gap()
    write_evidence(page, found, every)


def write_evidence(page: Page, found: Explanation, every: bool) -> None:
    """Write what the scheduler and the autoscaler say of a pod, and what each node and pool holds against it."""
    for line in filter(None, (found.autoscaler, found.message, *found.notes)):
        page.prose(line, label="  ")
    if found.recorded_message:
        page.prose(Styled("The cluster's own message differs: ", "caution"), found.recorded_message, label="  ")
    if found.preemption:
        _write_preemption(page, found.preemption)
    elif found.best:
        _write_ranking(page, found, every)
    elif found.node:
        page.line("  ", Styled("If it were deleted, no node would take it back.", "caution"))
    if found.refusing:
        write_refusing(page, found.refusing, every)
    if found.pools:
        _write_pools(page, found.pools if every else found.pools[:_MAX_SETS])


def _write_summary(page: Page, cases: list[Case]) -> None:
    """List each workload's cause ahead of the cases, since several cases fill more than a screen."""
    causes = dict.fromkeys(
        (workload_title(c.explanation.namespace, c.explanation.workload), c.explanation.cause) for c in cases
    )
    rows = [[name, cause] for name, cause in causes if cause]
    if len(rows) >= _MIN_ROWS_OF_SUMMARY:
        page.gap()
        page.table(rows, ["PENDING", "CAUSE"])


def _headline(why: Why) -> Styled:
    waiting = sum(len(case.pods) for case in why.cases if not case.explanation.node)
    problems = []
    if waiting:
        problems.append(f"{counted(waiting, 'pod')} Pending")
    if why.refused:
        problems.append(f"{counted(len(why.refused), 'workload')} refused")
    if problems:
        return Styled(", ".join(problems), "bad")
    if why.cases:
        found = why.cases[0].explanation
        return Styled(f"{found.name} is on {found.node}", "caution" if found.cause else "good")
    if why.no_pods:
        return Styled("The workload has no pods", "caution")
    if left_out := why.cluster.not_checked:
        return Styled(f"No pod is Pending; {counted(len(left_out), 'resource')} not checked", "caution")
    return Styled("No pod is Pending", "good")


def write_why(page: Page, why: Why, *, every: bool) -> None:
    """Write the whole answer. Unless `every` is set, long lists are cut short."""
    page.headline(*_headline(why))
    page.header(why.cluster)
    seen: Counter[tuple[str, str]] = Counter()
    shown: list[Case] = []
    left_out: list[str] = []
    for case in why.cases:
        key = case.explanation.namespace, case.explanation.workload
        if every or (seen[key] < _MAX_CASES_PER_WORKLOAD and seen.total() < _MAX_CASES):
            seen[key] += 1
            shown.append(case)
        else:
            left_out += case.pods
    _write_summary(page, shown)
    given: set[object] = set()
    for case in shown:
        advice = case.explanation.namespace, case.explanation.workload, case.explanation.cause
        _write_case(page, case, every, with_advice=advice not in given)
        given.add(advice)
    if left_out:
        page.gap()
        page.line(f"Also Pending: {some(left_out, width=80)}. Name one, or use --all.")
    for refusal in why.refused:
        page.gap()
        title = Styled(workload_title(refusal.namespace, refusal.workload), "bold")
        subject = Subject(workload=f"{refusal.namespace}/{refusal.workload}")
        page.entry(title, ": ", Styled("refused", "bad"), subject=subject)
        page.prose(refusal.message, label="  ")
    if not why.cases and not why.refused:
        page.line(why.no_pods or "No pod is waiting for a node. Name a pod or a workload to see why it is where it is.")
