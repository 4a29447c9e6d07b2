"""`check` as JUnit XML: a suite for each rule, and a case for each workload."""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from podplan.analysis.check.results import CheckResult, Severity
from podplan.report.text.check import details, undecided_message
from podplan.report.text.page import escape_controls, workload_title


def _text(text: str) -> str:
    """Escape or drop what XML cannot hold: most control characters, U+FFFE and U+FFFF."""
    return "\n".join(map(escape_controls, text.split("\n"))).replace("\ufffe", "").replace("\uffff", "")


def _set_totals(element: Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        element.set(attribute, str(sum(1 for _ in element.iter(tag))))


def _suite(result: CheckResult, rule: str, threshold: Severity | None, inputs: Sequence[str]) -> Element:
    """Return a rule's suite. A case is made for each workload as it is first needed."""
    suite = Element("testsuite", name=rule)
    cases: dict[tuple[str, str], Element] = {}

    def case(namespace: str, workload: str) -> Element:
        if (namespace, workload) not in cases:
            name = _text(workload_title(namespace, workload))
            cases[namespace, workload] = SubElement(suite, "testcase", classname=f"podplan.{rule}", name=name)
        return cases[namespace, workload]

    if any(checked.rule == rule for checked in result.checked):
        for subject in result.workloads:
            case(subject.namespace, subject.workload)
    failing = result.failing(threshold) if threshold else []
    for finding in (finding for finding in result.findings if finding.rule == rule):
        parent = case(finding.namespace, finding.workload)
        if finding in failing:
            element = SubElement(parent, "failure", message=_text(finding.message), type=finding.severity)
        else:
            element = SubElement(parent, "system-out")
        element.text = _text(details(finding, inputs))
        if finding.file:
            parent.set("file", _text(finding.file))
    for word, findings in (("waived", result.waived), ("already there", result.already_there)):
        for finding in (finding for finding in findings if finding.rule == rule):
            message = _text(f"{word}: {finding.message}")
            SubElement(case(finding.namespace, finding.workload), "skipped", message=message)
    for skipped in (skipped for skipped in result.skipped if skipped.rule == rule):
        parent = case(skipped.namespace or "", skipped.workload or "cluster")
        SubElement(parent, "skipped", message=_text(skipped.reason))
    for verdict in (verdict for verdict in result.undecided() if verdict.rule == rule):
        SubElement(case(verdict.namespace, verdict.workload), "skipped", message=undecided_message(verdict))
    for failed in suite.iterfind("testcase[failure]"):
        for element in failed.findall("skipped"):  # Jenkins would count the case as skipped, and not as failed
            element.tag, element.text = "system-out", element.attrib.pop("message")
    _set_totals(suite)
    return suite


def junit_of(result: CheckResult, threshold: Severity | None, inputs: Sequence[str] = ()) -> str:
    """Return the XML. A finding below the threshold becomes the output of a passing test case."""
    root = Element("testsuites", name="podplan check")
    for rule in dict.fromkeys([*(one.rule for one in result.checked), *(one.rule for one in result.skipped)]):
        root.append(_suite(result, rule, threshold, inputs))
    if not result.workloads:
        suite = SubElement(root, "testsuite", name="podplan")
        case = SubElement(suite, "testcase", classname="podplan", name="check")
        SubElement(case, "error", message="nothing was checked")
        _set_totals(suite)
    _set_totals(root)
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii", xml_declaration=False).decode()}'
