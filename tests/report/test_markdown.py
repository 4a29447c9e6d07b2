"""`-o markdown`, as a CommonMark parser reads it."""

import pytest
import yaml
from markdown_it import MarkdownIt

from podplan.report import markdown
from tests.check.scenarios import written
from tests.manifests import HOSTNAME, node, nodes, workload, zoned

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
ODD = "<img src=x> [a](b) *c* _d_ ~~e~~ ``` `f` | &amp; \\ $g$ @team #1 https://example.com www.example.com"


def tokens_of(text):
    return [token for block in PARSER.parse(text) for token in (block, *(block.children or ()))]


def test_escaped_text_reads_as_it_was_and_links_nothing():
    (inline,) = PARSER.parseInline(markdown._text(ODD))
    assert {token.type for token in inline.children} == {"text"}
    shown = "".join(token.content for token in inline.children)
    assert shown.replace("\u2060", "") == ODD
    assert not [link for link in ("@team", "#1", "://", "www.") if link in shown]


def test_check_gives_the_verdict_and_then_one_section_for_each_cause(podplan_cli, tmp_path):
    pinned = workload("web", 2, nodeSelector={HOSTNAME: "a0"})
    run = podplan_cli("check", *written(tmp_path, zoned("ab", 2), [pinned]), "-o", "markdown")
    assert run.exit_code == 1
    assert run.stdout.startswith("## podplan check failed\n\n**Checked 1 workload: 1 error**\n\n")
    assert "\n#### error node-loss, zone-loss, outage  Deployment/web  " in run.stdout
    assert "\n| unschedulable | ok | " in run.stdout
    commands = [token.content.split()[:2] for token in tokens_of(run.stdout) if token.type == "fence"]
    assert commands == [["kubectl", "patch"], ["podplan", "what-if"]]


@pytest.mark.parametrize("command", [["check"], ["place"], ["why", "deploy/web"], ["what-if", "wait 1s", "get nodes"]])
def test_odd_names_make_no_markup(podplan_cli, tmp_path, command):
    name = ODD.replace("/", "")
    cluster = [node(f"{name}\n```\n# title\x1b", labels={"disk": "ssd"}), *nodes(1)]
    inputs = written(tmp_path, cluster, [workload("web", nodeSelector={"disk": "ssd"})])
    run = podplan_cli(*command, *inputs, "-o", "markdown")
    tokens = tokens_of(run.stdout)
    assert ("img src" in run.stdout, "\x1b" in run.stdout) == (True, False)
    assert not {token.type for token in tokens} & {"html_inline", "link_open", "em_open", "s_open"}
    assert not [
        token for token in tokens if token.tag == "h1" or (token.type == "html_block" and "img" in token.content)
    ]


def test_a_step_shows_no_secret(podplan_cli, tmp_path):
    (tmp_path / "web.yaml").write_text(yaml.safe_dump(workload("web")))
    steps = "set env deploy/web TOKEN=hunter2", "get deploy web -o yaml"
    arguments = "what-if", "-f", tmp_path / "web.yaml", *steps, "--all"
    assert "hunter2" in podplan_cli(*arguments).stdout
    run = podplan_cli(*arguments, "-o", "markdown")
    assert (run.exit_code, "set env" in run.stdout, "hunter2" in run.stdout) == (0, True, False)


def test_an_error_shows_no_value_that_it_quotes(podplan_cli, tmp_path):
    (tmp_path / "web.yaml").write_text(yaml.safe_dump(workload("web")))
    patch = '{"spec":{"template":{"spec":{"dnsPolicy":"hunter2"}}}}'
    arguments = "what-if", "-f", tmp_path / "web.yaml", f"patch deploy web -p '{patch}'"
    assert "hunter2" in podplan_cli(*arguments, "-o", "json").json()["steps"][0]["errors"][0]
    run = podplan_cli(*arguments, "-o", "markdown")
    assert (run.exit_code, "dnsPolicy is refused" in run.stdout, "hunter2" in run.stdout) == (1, True, False)
