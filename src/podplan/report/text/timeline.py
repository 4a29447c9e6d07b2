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


def _about_pods(text: str, group: list[TimelineEntry], nodes: str, every: bool) -> str:
    """Put the pods and their nodes into an entry's text: `3 pods evicted from worker by the drain`."""
    first = group[0]
    what, colon, why = text.partition(": ")
    if nodes and first.kind == "stopped":
        verb, space, rest = what.partition(" ")
        what = f"{verb} from {nodes}{space}{rest}"
    elif nodes:
        what = f"{what} on {nodes}"
    if len(group) == 1 and (first.workload or "").startswith("Pod/"):  # the row's subject is this pod
        return f"{what}{colon}{why}"
    pods = [entry.pod or "" for entry in group]
    who = ", ".join(pods) if every or len(pods) == 1 else counted(len(pods), "pod")
    return f"{who} {what}{colon}{why}"


def _row(group: list[TimelineEntry], every: bool) -> TimelineRow:
    first, last = group[0], group[-1]
    when = f"+{span(first.seconds)}"
    if last.seconds > first.seconds:
        when += f" to +{span(last.seconds)}"
    texts = Counter(entry.text for entry in group)
    text = without_preemption_part(texts.most_common(1)[0][0])
    if len(texts) > 1:
        text += f" (and {counted(len(texts) - 1, 'other cause')})"
    nodes = sorted({entry.node for entry in group if entry.node})
    places = ", ".join(nodes) if every else names_or_count(nodes, "node", 24 if first.kind == "node" else 36)
    if first.kind == "node":
        return TimelineRow(first.seconds, when, places, Styled(text, "plain"))
    if first.pod:
        text = _about_pods(text, group, places, every)
    workloads = list(dict.fromkeys(workload_title(entry.namespace or "", entry.workload or "") for entry in group))
    subject = workloads[0] if len(workloads) == 1 else counted(len(workloads), "workload")
    return TimelineRow(first.seconds, when, subject, Styled(text, _STYLES.get(first.kind, "plain")))


def rows_of(entries: Sequence[TimelineEntry], *, every: bool) -> list[TimelineRow]:
    return [_row(group, every) for group in _groups(entries, every)]
