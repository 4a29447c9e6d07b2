"""Users' plugins and rules, in each command and from Python."""

import json
import textwrap
from pathlib import Path

import pytest

from podplan import Cluster, InputError, Plugin, PluginError, Rule
from tests.check.scenarios import written
from tests.manifests import HOSTNAME, node, nodes, pod, priority_class, workload

EXAMPLES = Path(__file__).parents[1] / "examples/plugins"
LICENCES, CAD = str(EXAMPLES / "licences.py"), str(EXAMPLES / "cad.yaml")


def licensed(name, replicas=1, **spec):
    made = workload(name, replicas, **spec)
    made["spec"]["template"]["metadata"]["labels"] = {"app": name, "licence": "cad"}
    return made


def where(cluster):
    return {found.name: found.node for found in cluster.pods()}


def test_a_filter_adds_its_reason_to_the_schedulers_message(podplan_cli):
    result = podplan_cli("place", "-f", CAD, "--plugin", LICENCES, "-o", "json")
    assert result.exit_code == 1
    (waiting,) = [found for found in result.json()["pods"] if not found["node"]]
    assert "1 node(s) had untolerated taint(s), 3 node(s) had no free licence." in waiting["message"]
    assert result.json()["cluster"]["assumptions"] == ["the scheduler also runs OneLicence"]


def test_nothing_is_loaded_unless_it_is_named(podplan_cli, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    Cluster(plugins=[LICENCES])
    assert podplan_cli("place", "-f", ".").exit_code == 0


def test_why_names_the_plugin_and_tries_fixes_under_it():
    (found,) = Cluster(plugins=[LICENCES]).apply(CAD).why("cad")
    reasons = {(reason.plugin, reason.reason) for verdict in found.nodes for reason in verdict.reasons}
    assert ("OneLicence", "node(s) had no free licence") in reasons
    assert "plugin OneLicence" in found.cause
    assert any(fix.summary.startswith("add 1 node") for fix in found.fixes)


def test_capacity_and_what_if_obey_it(podplan_cli):
    assert Cluster(plugins=[LICENCES]).apply(CAD).capacity("cad").fits == 3
    result = podplan_cli("what-if", "-f", CAD, "--plugin", LICENCES, "add node --like worker", "-o", "json")
    assert sum(bool(found["node"]) for found in result.json()["pods"] if found["workload"] == "Deployment/cad") == 4


def test_check_finds_the_tie_that_it_makes_harmful_and_replays_it(podplan_cli, tmp_path):
    inputs = written(tmp_path, nodes(3), [licensed("free"), licensed("pinned", nodeSelector={HOSTNAME: "n1"})])
    result = podplan_cli("check", *inputs, "--plugin", LICENCES, "--rules", "tie-break")
    assert result.exit_code == 1
    assert "if ties put Deployment/free on n1" in result.stdout
    assert f"--plugin {LICENCES}" in result.stdout


def test_preemption_removes_the_pod_that_the_filter_objects_to():
    cluster = Cluster(node("a"), priority_class("high", 10), plugins=[LICENCES])
    cluster.apply(pod("bystander"), pod("holder", {"licence": "cad"}))
    cluster.apply(pod("urgent", {"licence": "cad"}, priorityClassName="high"))
    assert where(cluster) == {"bystander": "a", "urgent": "a"}


def test_replicas_are_told_apart_by_name():
    class Ordinal(Plugin):
        def filter(self, pod, node):
            return None if pod.name[-1] == node.name[-1] else "node(s) had another ordinal"

    pods = [pod(f"p{number}") for number in (2, 7, 0)]
    assert where(Cluster(*nodes(3), plugins=[Ordinal]).apply(*pods)) == {"p2": "n2", "p7": None, "p0": "n0"}


def test_a_score_is_weighted_and_sees_requests_and_neighbours():
    class Packing(Plugin):
        weight = 3

        def score(self, pod, node):
            return (pod.requests["cpu"] + sum(other.requests["cpu"] for other in node.pods)) / 40

    cluster = Cluster(*nodes(3), plugins=[Packing()]).apply(*(pod(name, cpu="1") for name in "abc"))
    assert len(set(where(cluster).values())) == 1
    assert sorted(verdict.scores["Packing"] for verdict in cluster.why("a")[0].nodes) == [75, 75, 225]


def test_it_is_added_to_every_profile():
    profiles = [{"schedulerName": "batch", "plugins": {"multiPoint": {"enabled": [{"name": "OneLicence"}]}}}]
    head = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    cluster = Cluster(node("a"), head | {"profiles": profiles}, plugins=[LICENCES])
    assert len(cluster.apply(licensed("web", 2, schedulerName="batch")).pods(state="Pending")) == 1
    assert not cluster.warnings


def test_a_rule_gives_findings_that_can_be_chosen_waived_or_already_there(podplan_cli, tmp_path):
    waived = workload("waived")
    waived["metadata"]["annotations"] = {"podplan.dev/waive": "two-nodes"}
    cluster, manifests = [*nodes(3), workload("old")], [workload("new"), workload("fine", 3), workload("old"), waived]
    options = *written(tmp_path, cluster, manifests), "--plugin", LICENCES, "--rules", "two-nodes"
    result = podplan_cli("check", *options, "-o", "json")
    assert result.exit_code == 1
    groups = {key: [one["workload"] for one in result.json()[key]] for key in ("findings", "waived", "already_there")}
    assert groups == {
        "findings": ["Deployment/new"],
        "waived": ["Deployment/waived"],
        "already_there": ["Deployment/old"],
    }
    (run,) = json.loads(podplan_cli("check", *options, "-o", "sarif").stdout)["runs"]
    rule = run["tool"]["driver"]["rules"][run["results"][0]["ruleIndex"]]
    assert (rule["id"], rule["shortDescription"]["text"]) == (
        "two-nodes",
        "A Deployment must run on at least two nodes.",
    )


def test_a_rule_may_change_its_own_copy_of_the_cluster():
    class Drains(Rule):
        name, severity = "drains", "error"

        def check(self, workload, cluster):
            cluster.drain("n0")
            return "it needs n0" if cluster.pods(workload.name, state="Pending") else None

    cluster = Cluster(*nodes(2), plugins=[Drains])
    manifests = workload("pinned", nodeSelector={HOSTNAME: "n0"}), workload("free")
    result = cluster.check(*manifests, rules=["drains"], fixes=False)
    assert [(one.workload, one.severity, one.message) for one in result.findings] == [
        ("Deployment/pinned", "error", "it needs n0")
    ]
    assert not any(found.taints for found in cluster.nodes())


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("class P(Plugin)\n", ":2: SyntaxError"),
        ("import no_such_module\n", ":2: the file raised ModuleNotFoundError"),
        ("x = 1\n", ": it defines no subclass"),
        ("class P(Plugin):\n def allow(self, pod, node): ...", ":2: P defines neither"),
        ("class P(Plugin):\n def Filter(s, p, n): ...\n def score(s, p, n): ...", ":2: P has `Filter`; did you mean"),
        ("class P(Plugin):\n wieght = 5\n def score(s, p, n): ...", ":2: P has `wieght`; did you mean `weight`?"),
        ("class P(Plugin):\n def filter(self, pod): ...", ":3: P.filter() takes 2 positional arguments"),
        (
            "class P(Plugin):\n def filter(self, pod, node):\n  return pod.labels['x']",
            ":4: P.filter raised KeyError: 'x'",
        ),
        ("class P(Plugin):\n def filter(self, pod, node):\n  node.labels['x'] = 'y'", ":4: P.filter raised TypeError"),
        ("class P(Plugin):\n def filter(self, pod, node):\n  return False", ":3: P.filter returned False, but must"),
        ("class P(Plugin):\n def score(self, pod, node):\n  return 101", ":3: P.score returned 101, but must"),
        ("class P(Plugin):\n def score(self, pod, node): ...", ":3: P.score returned None, but must"),
        ("class P(Plugin):\n weight = 0\n def score(self, pod, node): ...", ":2: P needs a `weight`"),
        ("class P(Plugin):\n def __init__(self):\n  1 / 0", ":4: P() raised ZeroDivisionError"),
        ("class NodePorts(Plugin):\n def score(self, pod, node): ...", ":2: NodePorts has the name of another"),
        ("class R(Rule):\n def check(self, workload, cluster): ...", ":2: R needs a `name`"),
        ("class R(Rule):\n name = 'outage'\n def check(self, w, c): ...", ":4: there is a rule named outage"),
        ("class R(Rule):\n name = 'r'\n def check(self, w, c):\n  c.pods(state='x')", ":5: R.check raised InputError"),
    ],
)
def test_a_fault_is_reported_with_its_file_and_line(podplan_cli, tmp_path, source, error):
    path = tmp_path / "mine.py"
    path.write_text("from podplan import Plugin, Rule\n" + textwrap.dedent(source))
    result = podplan_cli("check", "-f", CAD, "--plugin", str(path))
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith(f"error: {path}{error}")


def test_what_a_plugin_prints_goes_to_standard_error(podplan_cli, tmp_path):
    path = tmp_path / "mine.py"
    path.write_text("import podplan\nprint('loaded')\nclass P(podplan.Plugin):\n def filter(s, p, n): print(n.name)")
    result = podplan_cli("place", "-f", CAD, "--plugin", str(path), "-o", "json")
    assert len(result.json()["pods"]) == 4
    assert result.stderr.startswith("loaded\ncontrol-plane\n")


def test_a_fault_during_a_step_is_not_taken_for_a_failed_step():
    class Broken(Plugin):
        def filter(self, pod, node):
            raise RuntimeError("no licence server")

    with pytest.raises(PluginError, match=r"test_plugins\.py:\d+: .*no licence server"):
        Cluster(plugins=[Broken]).run("create deployment web --image=web")


def test_what_is_no_plugin_is_refused():
    with pytest.raises(PluginError, match=r"absent\.py: there is no such file"):
        Cluster(plugins=["absent.py"])
    with pytest.raises(PluginError, match="is not a Python file"):
        Cluster(plugins=[print])
    with pytest.raises(InputError, match=r"plugins=\[\.\.\.\]"):
        Cluster(plugins=LICENCES)
