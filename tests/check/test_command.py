"""The command: its options, exit codes and formats."""

import contextlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml
from sarif_pydantic import Sarif

from podplan import Cluster, InputError
from podplan.analysis.check import parallel
from podplan.report.line_hash import line_hash
from tests.check.scenarios import checked, found, written
from tests.manifests import HOSTNAME, ZONE, apart, budget, listing, node, nodes, spread, workload, zoned

ROOT = Path(__file__).parents[2]
CROWDED = workload("web", 3, affinity=apart("web"))
TAINTED = node("batch", taints=[{"key": "pool", "effect": "NoSchedule"}])
CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
STRAY = workload("web", tolerations=[{"key": "pool", "operator": "Exists"}])


def waiving(owner, rules):
    return owner | {"metadata": owner["metadata"] | {"annotations": {"podplan.dev/waive": rules}}}


@pytest.fixture
def check(podplan_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(cluster, manifests, *options):
        Path("app.yaml").write_text(yaml.safe_dump_all(manifests))
        return podplan_cli("check", *written(Path(), cluster, ()), *["-f", "app.yaml"] * bool(manifests), *options)

    return run


def rules_in(run):
    return [finding["rule"] for finding in run.json()["findings"]]


def test_a_sound_change_passes_and_says_what_was_checked_and_skipped(check):
    run = check(nodes(3), [workload("web", 3)], "--all")
    assert run.exit_code == 0
    assert "proved absent" in run.stdout
    assert "Skipped zone-loss: the cluster has no second zone." in run.stdout
    assert "Proofs assume: pods arrive in the manifests' order; every node is scored" in run.stdout
    assert run.stdout.endswith("Checked 1 workload: no findings.\n")


def test_a_sound_change_is_a_few_lines(check):
    assert check(zoned("abc", 2), [workload("web", 3)]).stdout.splitlines()[1:] == [
        "",
        "Checked 1 workload: no findings.",
    ]


def test_a_finding_with_no_fix_points_at_its_manifest(check):
    run = check(nodes(3), [workload("first"), CROWDED], "--no-fixes", "-o", "json")
    line = Path("app.yaml").read_text().splitlines().index("---") + 2
    assert run.exit_code == 1
    assert {(f["workload"], f["file"], f["line"]) for f in run.json()["findings"]} == {
        ("Deployment/web", "app.yaml", line)
    }


@pytest.mark.parametrize(
    ("manifests", "rule", "text"),
    [
        ([workload("web", cpu="100")], "unschedulable", "cpu: '100'"),
        ([CROWDED], "node-loss", "requiredDuringSchedulingIgnoredDuringExecution:"),
        ([workload("web", 2), budget("web", minAvailable=2)], "drain-blocked", "minAvailable: 2"),
    ],
)
def test_a_finding_points_at_the_line_that_its_fix_changes(check, manifests, rule, text):
    (finding,) = check(nodes(3), manifests, "--rules", rule, "-o", "json").json()["findings"]
    assert Path("app.yaml").read_text().splitlines()[finding["line"] - 1].strip() == text


@pytest.mark.parametrize("options", [[], ["--no-fixes"]])
@pytest.mark.parametrize(
    ("selector", "waived", "rules"),
    [
        ({HOSTNAME: "a0"}, "", "node-loss, zone-loss, outage"),
        ({HOSTNAME: "a0"}, "node-loss,zone-loss", "outage"),
        ({ZONE: "a"}, "", "zone-loss, outage"),
    ],
)
def test_one_cause_is_one_finding_with_its_rules(check, options, selector, waived, rules):
    case = zoned("ab", 2), [waiving(workload("web", 2, nodeSelector=selector), waived)], *options
    run = check(*case)
    assert (run.exit_code, re.findall(r"(?m)^error (.*?)  ", run.stdout)) == (1, [rules])
    assert run.stdout.endswith(": 1 error.\n")
    assert rules_in(check(*case, "-o", "json")) == rules.split(", ")


@pytest.mark.parametrize("others", [[], [node("cp", taints=[CONTROL_PLANE])]])
def test_the_only_worker_is_not_failed(check, others):
    run = check([*nodes(1), *others], [workload("web", 2)])
    assert (run.exit_code, "Skipped node-loss, outage: the cluster has no second worker" in run.stdout) == (0, True)


def test_a_loss_names_the_worst_zone(check):
    (finding,) = check([*zoned("a"), *zoned("b", 2)], [CROWDED], "--rules", "zone-loss", "-o", "json").json()[
        "findings"
    ]
    assert finding["message"].startswith("if zone b fails, 1 of 3 replicas are ready")
    assert (len(finding["nodes"]), finding["message"].endswith("without zone a")) == (2, True)


def test_the_replay_command_runs_as_printed(check, podplan_cli):
    run = check(nodes(3), [CROWDED], "--rules", "node-loss", "--seed", "7", "-n", "shop", "--without", "growth")
    (line,) = [line for line in run.stdout.splitlines() if "Replay" in line]
    words = shlex.split(line)[2:]
    assert "--without" in words
    replay = podplan_cli(*words, "-o", "json")
    assert [pod["namespace"] for pod in replay.json()["pods"] if pod["state"] == "Pending"] == ["shop"]


@pytest.mark.parametrize(("threshold", "code"), [("note", 1), ("warning", 1), ("error", 0), ("never", 0)])
def test_the_threshold_decides_the_exit_code(check, threshold, code):
    assert check([*nodes(2), TAINTED], [STRAY], "--fail-on", threshold).exit_code == code


def test_rules_are_chosen_and_left_out(check):
    assert rules_in(check(nodes(3), [CROWDED], "-o", "json")) == ["rollout-stuck", "node-loss"]
    assert rules_in(check(nodes(3), [CROWDED], "--rules", "outage,node-loss", "-o", "json")) == ["node-loss"]
    assert rules_in(check(nodes(3), [CROWDED], "--rules=-node-loss", "-o", "json")) == ["rollout-stuck"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--rules", "node-los"], "node-loss"),
        (["--rules", "outage,-outage"], "every rule is left out"),
        (["--rules", "zone-loss"], "nothing was checked"),
        (["--shard", "3/2"], "I/N"),
        (["--shard", "0/2"], "I/N"),
        (["--budget", "-1"], "--budget"),
    ],
)
def test_bad_options_are_refused(check, options, words):
    run = check(nodes(3), [CROWDED], *options)
    assert (run.exit_code, words in run.stderr) == (2, True)


def test_a_change_with_no_workload_passes(check):
    assert check(nodes(3), [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}]).exit_code == 0


def test_checking_nothing_fails(check):
    run = check(nodes(3), [], "--fail-on", "never")
    assert (run.exit_code, "nothing was checked" in run.stderr) == (2, True)


def test_a_waiver_sets_a_finding_aside_and_a_misspelt_one_warns(check):
    run = check(nodes(3), [waiving(CROWDED, "node-loss, rollout-stuk")], "-o", "json")
    assert (rules_in(run), [f["rule"] for f in run.json()["waived"]]) == (["rollout-stuck"], ["node-loss"])
    assert "rollout-stuck" in run.stderr
    assert check(nodes(3), [waiving(CROWDED, "node-loss,rollout-stuck")]).exit_code == 0


def faulty_cluster():
    owners = [
        workload(f"w{n}", 1, nodeSelector={"kubernetes.io/hostname": f"{'abc'[n % 3]}{n // 3}"}) for n in range(6)
    ]
    spreading = workload("web", 3, topologySpreadConstraints=[spread("web")])
    return [*zoned("abc", 2), *owners, spreading, workload("big", cpu="9"), budget("w1", minAvailable=1)]


def test_the_shards_together_find_what_one_run_does():
    whole, parts = checked(faulty_cluster()), [checked(faulty_cluster(), shard=(part, 3)) for part in (1, 2, 3)]
    assert set.union(*map(found, parts)) == found(whole)
    assert all(found(part) < found(whole) for part in parts)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="sweeps use one core here")
def test_the_bytes_are_the_same_on_any_number_of_cores(tmp_path):
    script = f"import {parallel.__name__} as s, podplan.cli as c; s._WORTH_SHARING_SECONDS = 0; c.main()"
    command = [
        sys.executable,
        "-c",
        script,
        "check",
        *written(tmp_path, faulty_cluster(), ()),
        "-o",
        "json",
        "--no-fixes",
    ]
    one, three = (subprocess.run([*command, "--jobs", jobs], capture_output=True, check=False) for jobs in "13")
    assert (one.returncode, three.returncode, one.stdout) == (1, 1, three.stdout)
    assert b"zone-loss" in one.stdout


def test_a_sarif_library_reads_the_report(check):
    run = check(nodes(3), [waiving(CROWDED, "node-loss")], "-o", "sarif")
    (report,) = Sarif.model_validate_json(run.stdout).runs
    stuck, waived = report.results
    place = stuck.locations[0].physical_location
    assert (stuck.rule_id, stuck.level, place.artifact_location.uri) == ("rollout-stuck", "error", "app.yaml")
    text, line = Path("app.yaml").read_text(), place.region.start_line
    assert (text.splitlines()[line - 1], report.tool.driver.rules[stuck.rule_index].id) == ("spec:", "rollout-stuck")
    assert run.json()["runs"][0]["results"][0]["partialFingerprints"]["primaryLocationLineHash"] == line_hash(
        text, line
    )
    assert "maxUnavailable" in stuck.message.text
    assert waived.rule_id == "node-loss"
    assert [bool(result.get("suppressions")) for result in run.json()["runs"][0]["results"]] == [False, True]


def test_results_with_no_line_of_their_own_have_distinct_fingerprints(check):
    pinned = [workload(name, nodeSelector={HOSTNAME: "a0"}) for name in ("web", "db")]
    (report,) = check([*zoned("ab"), *pinned], [], "--rules", "node-loss", "-o", "sarif").json()["runs"]
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in report["results"]}) == 2


def test_junit_has_a_case_for_each_rule_and_workload(check):
    root = ElementTree.fromstring(check(nodes(3), [CROWDED, workload("db")], "-o", "junit").stdout)
    failed = {(case.get("classname"), case.get("name")) for case in root.iterfind(".//testcase[failure]")}
    assert failed == {("podplan.rollout-stuck", "Deployment/web"), ("podplan.node-loss", "Deployment/web")}
    assert (root.get("failures"), root.find("testsuite[@name='node-loss']").get("tests")) == ("2", "2")


@pytest.mark.parametrize("form", ["text", "junit", "sarif"])
def test_odd_names_in_a_dump_stay_text(check, form):
    run = check([node("<b>\x1b[2J&'x y"), TAINTED, workload("web")], [], "-o", form)
    assert (run.exit_code, "\x1b" in run.stdout) == (1, False)
    assert form != "junit" or ElementTree.fromstring(run.stdout).get("failures") == "1"


def test_the_pre_commit_hook_runs(podplan_cli, tmp_path, monkeypatch):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    monkeypatch.chdir(tmp_path)
    Path("k8s/web").mkdir(parents=True)
    Path("k8s/web/app.yaml").write_text(yaml.safe_dump(CROWDED))
    run = podplan_cli(*hook["entry"].split()[1:], *hook["args"])
    assert (run.exit_code, "rollout-stuck" in run.stdout) == (1, True)


def test_from_python():
    cluster = Cluster(listing(*nodes(3)))
    assert [finding.rule for finding in cluster.check(CROWDED).findings] == ["rollout-stuck", "node-loss"]
    assert cluster.pods() == []
    assert found(cluster.apply(CROWDED).check(rules=["node-loss"])) == {("node-loss", "Deployment/web")}
    with pytest.raises(InputError, match="no rule"):
        cluster.check(rules=["nonsense"])


def test_a_need_for_nodes_is_checked_like_any_other_rule(check):
    full = [node("n", cpu="1", labels={"eks.amazonaws.com/nodegroup": "general"})]
    arguments = full, [workload("web", 2, cpu="1")], "--rules", "needs-nodes", "--grow", "general"
    assert check(*arguments).exit_code == 0
    report = ElementTree.fromstring(check(*arguments, "--fail-on", "note", "-o", "junit").stdout)
    assert [failure.get("message") for failure in report.iter("failure")] == ["needs 1 more node of pool general"]


def test_the_replay_of_a_skew_shows_it(check, podplan_cli):
    """Three pods in three zones are within maxSkew 1 unless a zone is empty."""
    run = check(
        zoned("abc"), [workload("web", 3, topologySpreadConstraints=[spread("web")])], "--rules", "rollout-skew"
    )
    (line,) = [line for line in run.stdout.splitlines() if "Replay" in line]
    replay = podplan_cli(*shlex.split(line)[2:])
    assert re.search(r"Deployment/web +is left with 2 in ., 1 in ., 0 in ., though maxSkew .* is 1", replay.stdout)


def test_a_rollout_that_keeps_its_spread_gets_no_remark(podplan_cli, tmp_path):
    keyed = workload("web", 3, topologySpreadConstraints=[spread("web", matchLabelKeys=["pod-template-hash"])])
    run = podplan_cli("what-if", *written(tmp_path, zoned("abc"), [keyed]), "rollout restart deploy/web")
    assert (run.exit_code, "maxSkew" in run.stdout) == (0, False)


@pytest.mark.parametrize(("fields", "skews"), [({}, True), ({"matchLabelKeys": ["pod-template-hash"]}, False)])
def test_a_skew_that_needs_pods_to_take_time_is_a_warning_until_that_time_is_given(check, podplan_cli, fields, skews):
    """Three new pods come at once and count the old ones too, which then go in any order."""
    case = zoned("aabbcc"), [workload("web", 6, topologySpreadConstraints=[spread("web", **fields)])]
    at_once = check(*case, "--rules", "rollout-skew", "--all")
    assert (at_once.exit_code, "--startup-time" in at_once.stderr) == (0, skews)
    assert "pods are ready at once" in " ".join(at_once.stdout.split())
    slow = check(*case, "--rules", "rollout-skew", "--startup-time", "10s", "--all")
    assert (slow.exit_code, slow.stderr) == (int(skews), "")
    replays = [shlex.split(line)[2:] for line in slow.stdout.splitlines() if "Replay" in line]
    assert ["though maxSkew" in podplan_cli(*words).stdout for words in replays] == [True] * skews


def test_an_undecided_search_is_never_shown_as_ok(check):
    cluster = [node(f"n{n}", memory=f"{8_000_000 + n}Ki", labels={ZONE: "abc"[n % 3]}) for n in range(30)]
    web = workload("web", 9, topologySpreadConstraints=[spread("web"), spread("web", HOSTNAME)])
    arguments = cluster, [web], "--rules", "tie-break", "--budget", "5", "-o"
    text = check(*arguments, "text")
    assert (text.exit_code, "Undecided: tie-break in Deployment/web" in text.stdout) == (0, True)
    assert re.search(r"tie-break +undecided", check(*arguments, "text", "--all").stdout)
    assert text.stdout.endswith("no findings; 1 of the searches undecided.\n")
    assert "undecided" in ElementTree.fromstring(check(*arguments, "junit").stdout).find(".//skipped").get("message")
    (invocation,) = check(*arguments, "sarif").json()["runs"][0]["invocations"]
    assert "undecided" in invocation["toolExecutionNotifications"][0]["message"]["text"]
    assert "1 of the searches undecided" in check(*arguments, "html").stdout
    (verdict,) = check(*arguments[:4], "-o", "json").json()["verdicts"]
    assert (verdict["verdict"], verdict["states"] < 2000) == ("not found within the budget", True)


@pytest.mark.skipif(os.name != "posix", reason="it needs a terminal and signals")
def test_a_terminal_gets_findings_at_once_and_ctrl_c_says_what_is_left(tmp_path):
    script = """
import os, signal
from podplan.__main__ import main
from podplan.analysis.check.rules import BUILT_IN_RULES as rules

def interrupt(context):
    os.write(1, b"<node-loss begins>")
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
rules["node-loss"] = rules["node-loss"]._replace(examine=interrupt)
main()
"""
    ours, theirs = os.openpty()
    command = [sys.executable, "-c", script, "check", *written(tmp_path, nodes(3), [CROWDED]), "--no-fixes"]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"NO_COLOR": "1"}) as process:
        os.close(theirs)
        shown = b""
        with contextlib.suppress(OSError):  # Linux ends a terminal's output with an error
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    before, after = shown.decode().split("<node-loss begins>")
    assert (process.returncode, "error rollout-stuck" in before, "rollout-stuck" in after) == (-2, True, False)
    assert re.search(r"Skipped node-loss, zone-loss, .*needs-nodes: the check was interrupted", " ".join(after.split()))
    assert "Interrupted: 1 error so far." in after


def test_a_large_failure_gets_fixes_only_on_request(check, monkeypatch):
    monkeypatch.setattr("podplan.analysis.check.suggest_fix._WRITES_FOR_TRIALS", 1)
    arguments = nodes(3), [CROWDED], "--rules", "node-loss", "-o", "json"
    bounded, unbounded = check(*arguments), check(*arguments, "--all-fixes")
    assert bounded.json()["findings"][0]["fix"] is None
    assert "--all-fixes tries them (default/Deployment/web)" in bounded.stderr
    assert "anti-affinity" in unbounded.json()["findings"][0]["fix"]["summary"]
    assert "--all-fixes" not in unbounded.stderr


@pytest.mark.parametrize(
    ("replicas", "form", "shown"),
    [(40, "markdown", True), (200, "markdown", False), (200, "text", True), (200, "junit", True), (900, "text", False)],
)
def test_a_log_gets_a_longer_replay_than_a_comment(check, replicas, form, shown):
    """The replay names each pod of the lost zone, which has half of them, in about 25 characters."""
    cluster = zoned("ab", cpu=f"{replicas * 6}m", pods="1000")
    run = check(cluster, [workload("web", replicas, cpu="10m")], "--rules", "zone-loss", "--no-fixes", "-o", form)
    assert ("podplan what-if" in run.stdout, "the command is long" in run.stdout) == (shown, not shown)
