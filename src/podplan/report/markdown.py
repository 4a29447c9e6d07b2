"""Results as GitHub-flavoured Markdown, for a pull request's comment or a job summary. Users' text stays text."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from podplan.analysis.check.results import CheckResult, Finding
from podplan.analysis.summary import WarningSummary
from podplan.report.text import check
from podplan.report.text.page import Page, cluster_title, escape_controls, workload_title

_WIDTH = 110
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$]")
_AUTOLINK = re.compile(r"@|#|:(?=//)|\bwww(?=\.)|\bGH(?=-\d)", re.IGNORECASE)
_WORD_JOINER = "&#8288;"


def _text(text: str) -> str:
    """Escape text for the middle of a line. GitHub links mentions and URLs even if escaped, so they are broken up."""
    escaped = _MARKUP.sub(r"\\\g<0>", escape_controls(text))
    return _AUTOLINK.sub(rf"\g<0>{_WORD_JOINER}", escaped)


def _backquotes(text: str, least: int) -> str:
    """Return a run of backquotes that is longer than any in the text."""
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    """Return the text as an inline code span."""
    quotes = _backquotes(text, 1)
    padding = " " if "`" in text else ""
    return f"{quotes}{padding}{escape_controls(text)}{padding}{quotes}"


def _block(lines: Iterable[str], language: str) -> str:
    """Return the lines as a fenced code block."""
    text = "\n".join(map(escape_controls, lines))
    fence = _backquotes(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _folded(summary: str, body: str) -> str:
    """Return a collapsed section. Both parts must be escaped already."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _warnings(warnings: Iterable[WarningSummary]) -> list[str]:
    return [f"> **Warning:** {_text(warning.message)}" for warning in warnings]


def _cause(findings: Sequence[Finding], inputs: Sequence[str], every: bool) -> Iterator[str]:
    """Yield the paragraphs for the findings of one cause."""
    first, *others = findings
    yield f"### {first.severity.capitalize()}: {_code(workload_title(first.namespace, first.workload))}"
    where = f" at {_code(source)}" if (source := check.source_of(first)) else ""
    yield f"Breaks {', '.join(_code(finding.rule) for finding in findings)}{where}: {_text(first.message)}"
    if fix := check.first_fix(findings):
        yield f"**Fix:** {_text(check.fix_summary(fix))}"
        yield _block(fix.steps, "sh")
    if others:
        yield "\n".join(f"- {_code(finding.rule)}: {_text(finding.message)}" for finding in others)
    if replays := check.replays(findings, inputs, every=every):
        yield _folded("Replay", _block(replays, "sh"))


def check_markdown(result: CheckResult, inputs: Sequence[str], *, passed: bool, every: bool) -> str:
    """Return the report of `check`: the verdict, each cause with its fix, and then what was checked."""
    parts = [f"## podplan check {'passed' if passed else 'failed'}", f"{check.headline(result)}."]
    causes = check.by_cause(result.findings)
    shown = causes if every else causes[: check.MAX_FINDINGS]
    for findings in shown:
        parts += _cause(findings, inputs, every)
    if len(shown) < len(causes):
        parts.append(f"And {len(causes) - len(shown):,} more; `--all` lists them.")
    parts += _warnings(result.warnings)
    parts += map(_text, check.left_out(result, every=every))
    covered = [f"Cluster: {_text(cluster_title(result.cluster))}"]
    covered += [f"Assumed: {_text(assumption)}" for assumption in result.cluster.assumptions]
    covered += [f"{_code(checked.rule)}: {_text(checked.summary)}" for checked in result.checked]
    if assumed := check.assumed_by_proofs(result):
        covered.append(f"Proofs assume: {_text(assumed)}")
    parts.append(_folded("What was checked", "\n".join(f"- {line}" for line in covered)))
    return "\n\n".join(parts)


def text_markdown(
    command: str, write_text: Callable[[Page], None], warnings: Iterable[WarningSummary], *, ok: bool
) -> str:
    """Return a verdict, and under it a command's text in a code block, which keeps its columns."""
    page = Page(colour=False, width=_WIDTH)
    write_text(page)
    heading = f"## podplan {command} found {'no problem' if ok else 'a problem'}"
    return "\n\n".join([heading, _block(str(page).splitlines(), "text"), *_warnings(warnings)])
