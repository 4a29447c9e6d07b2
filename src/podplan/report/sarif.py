"""`check` as SARIF 2.1.0, which code-scanning services show beside the manifest's line."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from podplan.analysis.check.context import CheckRule
from podplan.analysis.check.results import CheckResult, Finding
from podplan.model.documents import Json
from podplan.report.line_hash import line_hash
from podplan.report.rule_help import full_description, help_text
from podplan.report.text.check import details, undecided_message


def _uri(file: str) -> str:
    """Return a file's URI, relative to the working folder if possible, since services match it to the repository."""
    path = Path(file)
    if path.is_absolute() and path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="replace")


def _fingerprints(finding: Finding, *, shares_line: bool) -> Json:
    """Return what identifies a finding from run to run: its rule and workload and, for GitHub, its line.

    GitHub merges a rule's results that have the same line hash, so one with no line of its own gets its workload's.
    """
    own = hashlib.sha256(f"{finding.rule} {finding.namespace}/{finding.workload}".encode()).hexdigest()[:32]
    of_line = None
    if finding.file and not shares_line and Path(finding.file).is_file():
        of_line = line_hash(Path(finding.file).read_bytes().decode(errors="replace"), finding.line or 1)
    return {"podplan/v1": own, "primaryLocationLineHash": of_line or f"{own[:16]}:1"}


def _result(
    finding: Finding, rule_names: list[str], inputs: Sequence[str], fallback: str | None, *, shares_line: bool
) -> Json:
    name = f"{finding.namespace}/{finding.workload}"
    location: Json = {"logicalLocations": [{"name": finding.workload, "fullyQualifiedName": name, "kind": "resource"}]}
    if file := finding.file or fallback:
        location["physicalLocation"] = {
            "artifactLocation": {"uri": _uri(file)},
            "region": {"startLine": finding.line or 1},
        }
    # Users' text must not read as a link, which SARIF writes as Markdown does.
    text = details(finding, inputs).replace("](", "\\](")
    return {
        "ruleId": finding.rule,
        "ruleIndex": rule_names.index(finding.rule),
        "level": finding.severity,
        "message": {"text": text},
        "locations": [location],
        "partialFingerprints": _fingerprints(finding, shares_line=shares_line),
        "properties": {"steps": finding.steps, "choices": finding.choices},
    }


def sarif_of(
    result: CheckResult, registry: Mapping[str, CheckRule], inputs: Sequence[str] = (), dump: str | None = None
) -> Json:
    """Return the SARIF log. A finding with no manifest is located in the `dump`."""
    from importlib.metadata import version

    rules = [
        {
            "id": rule.name,
            "shortDescription": {"text": rule.description},
            "fullDescription": {"text": full_description(rule)},
            "help": {"text": help_text(rule)},
            "defaultConfiguration": {"level": rule.severity},
        }
        for rule in registry.values()
    ]
    findings = [*result.findings, *result.waived]
    on_line = Counter((one.rule, one.file, one.line) for one in findings)
    results = [
        _result(one, list(registry), inputs, dump, shares_line=on_line[one.rule, one.file, one.line] > 1)
        for one in findings
    ]
    for waived in results[len(result.findings) :]:
        waived["suppressions"] = [{"kind": "inSource"}]
    notifications = [{"level": "warning", "message": {"text": warning.message}} for warning in result.warnings]
    for verdict in result.undecided():
        text = f"{verdict.rule} in {verdict.namespace}/{verdict.workload} is {undecided_message(verdict)}"
        notifications.append({"level": "warning", "message": {"text": text}, "associatedRule": {"id": verdict.rule}})
    run = {
        "tool": {"driver": {"name": "podplan", "version": version("podplan"), "rules": rules}},
        "invocations": [{"executionSuccessful": bool(result.workloads), "toolExecutionNotifications": notifications}],
        "results": results,
    }
    return {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
