"""Turns timeline entries into rows of text, with similar entries grouped into one row."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence

from podplan.analysis.timeline import TimelineEntry
from podplan.model.scheduler_messages import without_preemption_part
from podplan.model.words import counted, span
from podplan.report.text.page import Style, Styled, TimelineRow, workload_title

_MAX_ROWS = 14
_STYLES: dict[str, Style] = {
    "pending": "bad",
    "failed": "bad",
    "workload": "bad",
    "stopped": "caution",
    "unready": "caution",
    "started": "good",
    "ready": "good",
}


_GROUP_KEYS: tuple[Callable[[TimelineEntry], Hashable], ...] = (
    lambda entry: (entry.seconds, entry.kind, entry.namespace, entry.workload, entry.text),
    lambda entry: (entry.kind, entry.namespace, entry.workload, entry.text),
    lambda entry: (entry.kind, entry.text),
    lambda entry: (entry.kind, entry.reason),
)
"""Ways to group entries, from the finest to the coarsest."""


def _groups(entries: Sequence[TimelineEntry], every: bool) -> list[list[TimelineEntry]]:
    """Group the entries as finely as fits a screen or, with `every`, in the finest way."""
    for key in _GROUP_KEYS:
        groups: dict[Hashable, list[TimelineEntry]] = {}
        for entry in entries:
            groups.setdefault(key(entry), []).append(entry)
        if every or len(groups) <= _MAX_ROWS:
            break
    return list(groups.values())


def names_or_count(names: Sequence[str], noun: str, width: int = 36) -> str:
    """Return the names if they fit the width, and else their count: `12 nodes`."""
    joined = ", ".join(names)
    return joined if len(names) == 1 or len(joined) <= width else counted(len(names), noun)


def _about_pods(typical: TimelineEntry, group: list[TimelineEntry], nodes: str, every: bool) -> str:
    """Word an entry for all the pods of its group, and their nodes: `3 pods evicted from worker by the drain`."""
    pods = [entry.pod or "" for entry in group]
    who = ", ".join(pods) if every or len(pods) == 1 else counted(len(pods), "pod")
    if len(group) == 1 and (typical.workload or "").startswith("Pod/"):  # the row's subject is this pod
        who = ""
    preposition = "from" if typical.kind == "stopped" else "on"
    where = f"{preposition} {nodes}" if nodes else ""
    text = " ".join(filter(None, (who, typical.what, where, typical.how)))
    why = without_preemption_part(typical.why) if typical.kind == "pending" else typical.why
    return f"{text}: {why}" if why else text


def _row(group: list[TimelineEntry], every: bool) -> TimelineRow:
    first, last = group[0], group[-1]
    when = f"+{span(first.seconds)}"
    if last.seconds > first.seconds:
        when += f" to +{span(last.seconds)}"
    texts = Counter(entry.text for entry in group)
    typical = max(group, key=lambda entry: texts[entry.text])
    nodes = sorted({entry.node for entry in group if entry.node})
    places = ", ".join(nodes) if every else names_or_count(nodes, "node", 24 if first.kind == "node" else 36)
    text = _about_pods(typical, group, places, every) if first.pod else typical.text
    if len(texts) > 1:
        text += f" (and {counted(len(texts) - 1, 'other cause')})"
    if first.kind == "node":
        return TimelineRow(first.seconds, when, places, Styled(text, "plain"))
    workloads = list(dict.fromkeys(workload_title(entry.namespace or "", entry.workload or "") for entry in group))
    subject = workloads[0] if len(workloads) == 1 else counted(len(workloads), "workload")
    return TimelineRow(first.seconds, when, subject, Styled(text, _STYLES.get(first.kind, "plain")))


def rows_of(entries: Sequence[TimelineEntry], *, every: bool) -> list[TimelineRow]:
    return [_row(group, every) for group in _groups(entries, every)]
