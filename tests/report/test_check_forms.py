"""What the forms of `check` say of the things that it left out."""

from xml.etree.ElementTree import fromstring

from msgspec.structs import replace

from podplan.analysis.check.results import Skipped
from podplan.analysis.summary import NotChecked
from podplan.report.junit import junit_of
from podplan.report.terminal import Terminal
from podplan.report.text.check import CheckWriter, write_check
from podplan.report.text.page import WITHOUT_HINT, Page
from tests.check.scenarios import checked
from tests.manifests import node, workload


def clean_result():
    return checked([node("a")], [workload("web")], "unschedulable")


def headline_style(result):
    page = Page()
    write_check(page, result, [], every=False)
    return page.title.style


def test_a_control_character_in_a_reason_to_skip_leaves_the_xml_valid():
    result = replace(clean_result(), skipped=[Skipped("no-pods", "the queue \x1b is stopped")])
    (skipped,) = fromstring(junit_of(result, "error")).iter("skipped")
    assert skipped.get("message") == "the queue \\x1b is stopped"


def test_a_check_that_left_a_resource_out_is_not_shown_as_good():
    result = clean_result()
    assert headline_style(result) == "good"
    cluster = replace(result.cluster, not_checked=[NotChecked("default", "Database/db", "its kind is unknown")])
    assert headline_style(replace(result, cluster=cluster)) == "caution"


def test_an_assumption_that_comes_up_after_the_header_is_explained():
    result, page, writer = (
        checked([node("a")], [workload("big", cpu="9")], "unschedulable"),
        Page(),
        CheckWriter(every=False),
    )
    writer.write_findings(page, result.cluster, result.findings)
    later = replace(result.cluster, assumptions=["pools grow [growth]"], optional=["growth"])
    writer.write_rest(page, replace(result, cluster=later))
    assert f"Assumed: pools grow [growth]\n         {WITHOUT_HINT}" in Terminal(colour=False).draw(page)
