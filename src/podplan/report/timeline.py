"""A timeline for people. Like entries fold into one row, and fold further until a step's rows fit a screen."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from podplan.analysis.timeline import Entry
from podplan.model.words import counted, span
from podplan.report.page import Style, Styled, titled

_MOST_ROWS = 14
_STYLES: dict[str, Style] = {
    "pending": "bad",
    "failed": "bad",
    "workload": "bad",
    "stopped": "caution",
    "unready": "caution",
    "started": "good",
    "ready": "good",
}


class Row(NamedTuple):
    when: str
    subject: str
    what: Styled


def _first_word(entry: Entry) -> str:
    return entry.text.partition(" ")[0]


_FOLDS: tuple[Callable[[Entry], Hashable], ...] = (
    lambda entry: (entry.seconds, entry.kind, entry.namespace, entry.workload, entry.text),
    lambda entry: (entry.kind, entry.namespace, entry.workload, entry.text),
    lambda entry: (entry.kind, entry.text),
    lambda entry: (entry.kind, _first_word(entry)),
)


def _groups(entries: Sequence[Entry], every: bool) -> list[list[Entry]]:
    for fold in _FOLDS:
        groups: dict[Hashable, list[Entry]] = {}
        for entry in entries:
            groups.setdefault(fold(entry), []).append(entry)
        if every or len(groups) <= _MOST_ROWS:
            break
    return list(groups.values())


def names_or_count(names: Sequence[str], noun: str, width: int = 36) -> str:
    joined = ", ".join(names)
    return joined if len(names) == 1 or len(joined) <= width else counted(len(names), noun)


def _row(group: list[Entry], every: bool) -> Row:
    first, last = group[0], group[-1]
    when = f"+{span(first.seconds)}" + (f" to +{span(last.seconds)}" if last.seconds > first.seconds else "")
    texts = Counter(entry.text for entry in group)
    text = texts.most_common(1)[0][0].partition(" preemption: ")[0]
    text += f" (and {counted(len(texts) - 1, 'other cause')})" if len(texts) > 1 else ""
    nodes = sorted({entry.node for entry in group if entry.node})
    places = ", ".join(nodes) if every else names_or_count(nodes, "node")
    if first.kind == "node":
        return Row(when, places if every else names_or_count(nodes, "node", 24), Styled(text, "plain"))
    workloads = list(dict.fromkeys(titled(entry.namespace or "", entry.workload or "") for entry in group))
    if first.pod:
        pods = [entry.pod or "" for entry in group]
        who = ", ".join(pods) if every or len(pods) == 1 else counted(len(pods), "pod")
        who = "" if workloads[0].startswith("Pod/") and len(pods) == 1 else f"{who} "
        verb, colon, cause = text.partition(": ")
        text = f"{who}{verb}{f' on {places}' * bool(nodes)}{colon}{cause}"
        if first.kind == "stopped" and nodes:
            word, _, how = verb.partition(" ")
            text = f"{who}{word} from {places}{f' {how}' * bool(how)}{colon}{cause}"
    return Row(when, names_or_count(workloads, "workload", 0), Styled(text, _STYLES.get(first.kind, "plain")))


def rows_of(entries: Sequence[Entry], *, every: bool) -> list[Row]:
    return [_row(group, every) for group in _groups(entries, every)]
