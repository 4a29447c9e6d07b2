"""The descheduler beyond its recorded scenarios. The answers are reasoned from the source of descheduler 0.36."""

from collections import Counter

import pytest
import yaml

from podplan.readers.descheduler import PolicyFile, command_of
from tests.autoscaling.deschedulers import (
    AFFINITY,
    ANTI_AFFINITY,
    DUPLICATES,
    HIGH,
    LOW,
    PREFERRED,
    SPREAD,
    TAINTS,
    installed,
    policy,
    preferring,
)
from tests.check.scenarios import running, written
from tests.manifests import HOSTNAME, ZONE, apart, budget, named_nodes, namespace, spread

WEB = "default/ReplicaSet/web"
TAINT = "taint node a1 repair=disk:NoSchedule"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


@pytest.fixture
def what_if(podplan_cli, tmp_path):
    """Run steps on the nodes a1 and b1 and on more objects. `document` is the text or the value of policy.yaml."""

    def run(objects, *steps, document=None, manifests=()):
        (tmp_path / "policy.yaml").write_text(document if isinstance(document, str) else yaml.safe_dump(document))
        steps = [step.replace("POLICY", str(tmp_path / "policy.yaml")) for step in steps]
        options = written(tmp_path, [*named_nodes("a1 b1"), *objects], manifests)
        return podplan_cli("what-if", *options, *steps, "-o", "json").json()

    return run


def warnings_of(result):
    return " ".join(each["message"] for each in result["warnings"])


def nodes_of(result, workload="ReplicaSet/web"):
    return Counter(pod["node"] for pod in result["pods"] if pod["workload"] == workload)


def evictions(result):
    return [entry for entry in result["timeline"] if entry["kind"] == "stopped" and "descheduler" in entry["text"]]


# One pass


def required_in(zone):
    term = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}


FOUR_ON_A1 = running("web", "a1 a1 a1 a1", cpu="900m")
LOW_ARGS = {"thresholds": {"cpu": 20}, "targetThresholds": {"cpu": 50}}
DEVIATION = {"useDeviationThresholds": True, "thresholds": {"cpu": 30}, "targetThresholds": {"cpu": 30}}


@pytest.mark.parametrize(
    ("objects", "document", "count"),
    [
        (running("web", "a1 b1", affinity=required_in("b")), policy(AFFINITY, {"nodeAffinityType": [REQUIRED]}), 1),
        # No node would take it, or it has only a nodeSelector.
        (running("web", "a1", affinity=required_in("c")), policy(AFFINITY, {"nodeAffinityType": [REQUIRED]}), 0),
        (running("web", "a1", nodeSelector={ZONE: "b"}), policy(AFFINITY, {"nodeAffinityType": [REQUIRED]}), 0),
        (running("web", "a1 a1 a1", affinity=apart("web")), policy(ANTI_AFFINITY), 2),
        # 90% falls to 45% after two pods. The mean is 45%, so with deviations the target is 75%.
        (FOUR_ON_A1, policy(LOW, LOW_ARGS), 2),
        (FOUR_ON_A1, policy(LOW, DEVIATION), 1),
        (FOUR_ON_A1, policy(LOW, LOW_ARGS | {"evictionLimits": {"node": 1}}), 1),
        (FOUR_ON_A1, policy(LOW, LOW_ARGS | {"evictableNamespaces": {"exclude": ["default"]}}), 0),
        (FOUR_ON_A1, policy(DUPLICATES, evictor={"minReplicas": 5}), 0),
        ([*FOUR_ON_A1, namespace("default")], policy(DUPLICATES, evictor={"namespaceLabelSelector": {}}), 2),
        (FOUR_ON_A1, policy(DUPLICATES, evictor={"namespaceLabelSelector": {"matchLabels": {"a": "b"}}}), 0),
        (FOUR_ON_A1, policy(DUPLICATES, evictor={"podProtections": {"extraEnabled": ["PodsWithoutPDB"]}}), 0),
        ([*FOUR_ON_A1, budget("web", minAvailable=1)], policy(DUPLICATES, evictor={"ignorePodsWithoutPDB": True}), 2),
        (running("web", "a1 b1 b1 b1", cpu="500m"), policy(HIGH, {"thresholds": {"cpu": 20}}), 1),
        (
            [*running("web", "a1", cpu=None), *running("db", "b1", cpu="2")],
            policy(HIGH, {"thresholds": {"cpu": 20}, "evictionModes": ["OnlyThresholdingResources"]}),
            0,
        ),
        (running("web", "a1 a1 a1 a1 a1", topologySpreadConstraints=[spread("web", maxSkew=3)]), policy(SPREAD), 1),
    ],
)
def test_one_pass(what_if, objects, document, count):
    (step,) = what_if(objects, "deschedule --policy POLICY", document=document)["steps"]
    assert step["ok"]
    assert step["evicted"] == ({WEB: count} if count else {})


def test_a_dry_run_evicts_nothing(what_if):
    result = what_if(FOUR_ON_A1, "deschedule --policy POLICY --dry-run=server", document=policy(DUPLICATES))
    assert result["steps"][0]["output"][-1] == "evicted 2 pods (server dry run)"
    assert nodes_of(result) == {"a1": 4}


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ("", "this is not a DeschedulerPolicy"),
        ("profiles: [", "policy.yaml:"),
        (policy("RemoveDuplicate"), "did you mean RemoveDuplicates?"),
        (policy(TAINTS, {"excludeTaints": []}), "does not take the key 'excludeTaints'; did you mean excludedTaints?"),
        (policy(TAINTS, {"namespaces": {"include": ["a"], "exclude": ["b"]}}), "only one of include and exclude"),
        (policy(TAINTS, maxNoOfPodsToEvictTotal=-1), "policy.yaml:3: maxNoOfPodsToEvictTotal"),
        (policy(TAINTS, nodeSelector="a in"), "is not a selector"),
        (policy(AFFINITY), "nodeAffinityType needs to be set"),
        (policy(LOW, {"thresholds": {"cpu": 60}, "targetThresholds": {"cpu": 50}}), "is greater than"),
        (policy(HIGH, {"thresholds": {"cpu": 101}}), "<= 100"),
        ("deschedulerPolicy: {}", "give the output of `helm template`"),
        (yaml.safe_dump_all([installed(policy(TAINTS))[0], installed(PREFERRED)[0]]), "hold 2 policies"),
        (policy(TAINTS, evictor={"minPodAge": "1d"}), "minPodAge is not a length of time"),
        (policy(TAINTS, evictor={"minPodAge": "soon"}), "minPodAge is not a length of time"),
        (policy(TAINTS, evictor={"priorityThreshold": {"name": "gold"}}), "the PriorityClass 'gold'"),
        (
            policy(TAINTS, evictor={"ignorePvcPods": True, "podProtections": {"extraEnabled": ["PodsWithPVC"]}}),
            "cannot be used with older fields",
        ),
    ],
)
def test_a_refused_policy_fails_the_step(what_if, document, words):
    (step,) = what_if(FOUR_ON_A1, "deschedule --policy POLICY", document=document)["steps"]
    assert not step["ok"]
    assert words in step["errors"][0]


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (policy(TAINTS, maxNoOfPodsToEvict=1), "policy.yaml:3: the descheduler ignores the key 'maxNoOfPodsToEvict'"),
        (policy(AFFINITY, {"nodeAffinityType": ["required"]}), "ignores the nodeAffinityType 'required'"),
        (policy("PodLifeTime", {"maxPodLifeTimeSeconds": 60}), "does not model these of its plugins (PodLifeTime)"),
        (policy(LOW, LOW_ARGS | {"metricsUtilization": {"source": "KubernetesMetrics"}}), "with metricsUtilization"),
    ],
)
def test_what_is_ignored_or_not_modelled_gets_a_warning(what_if, document, words):
    result = what_if(FOUR_ON_A1, "deschedule --policy POLICY", document=document)
    assert (result["steps"][0]["ok"], result["steps"][0]["evicted"]) == (True, {})
    assert words in warnings_of(result)


# The cluster's own descheduler


@pytest.mark.parametrize(
    ("flags", "fields", "time"),
    [
        ((), {}, "2026-01-01T00:02:00Z"),
        ((), {"schedule": "@hourly"}, "2026-01-01T01:00:00Z"),
        ((), {"schedule": "30 9 * * ?", "timeZone": "Asia/Tokyo"}, "2026-01-01T00:30:00Z"),
        (("--descheduling-interval=7m",), {"schedule": None}, "2026-01-01T00:07:00Z"),
    ],
)
def test_it_runs_on_its_schedule(what_if, flags, fields, time):
    result = what_if([*running("web", "a1"), *installed(policy(TAINTS), *flags, **fields)], TAINT)
    assert [entry["time"] for entry in evictions(result) if entry["workload"] == "ReplicaSet/web"] == [time]
    assert nodes_of(result) == {"b1": 1}
    assert result["settled"]
    assert "descheduler" in result["cluster"]["optional"]


@pytest.mark.parametrize(
    ("objects", "options"),
    [
        (installed(policy(TAINTS), suspend=True), []),
        (installed(policy(TAINTS), "--dry-run"), []),
        (installed(policy(TAINTS), schedule=None, replicas=0), []),
        (installed(policy(TAINTS)), ["--without", "descheduler"]),
    ],
)
def test_one_that_is_off_evicts_nothing(what_if, objects, options):
    assert nodes_of(what_if([*running("web", "a1"), *objects], TAINT, *options)) == {"a1": 1}


def test_a_policy_alone_runs_too(what_if):
    assert nodes_of(what_if([*FOUR_ON_A1, policy(DUPLICATES)], "wait 2m")) == {"a1": 2, "b1": 2}


def test_a_new_deployment_makes_a_pass_as_it_starts(what_if):
    result = what_if(FOUR_ON_A1, manifests=installed(policy(DUPLICATES), "--descheduling-interval=1h", schedule=None))
    assert [entry["seconds"] for entry in evictions(result)] == [0, 0]


def test_manifests_can_install_it(what_if):
    result = what_if(FOUR_ON_A1, manifests=installed(policy(DUPLICATES))[::-1])
    assert nodes_of(result) == {"a1": 2, "b1": 2}
    assert len(result["moved"]) == 2


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        (installed(policy(TAINTS))[1:], "its policy is missing: add policy.yaml of the ConfigMap rules"),
        (installed(policy(AFFINITY)), "version 0.36 refuses its policy"),
    ],
)
def test_one_that_cannot_be_run_gets_a_warning(what_if, objects, words):
    assert words in warnings_of(what_if(objects, TAINT))


def test_a_pod_is_evicted_once_it_is_old_enough(what_if):
    objects = [*running("web", "a1"), *installed(policy(TAINTS, evictor={"minPodAge": "1h"}))]
    result = what_if(objects, "cordon b1", "delete pod web-0", "uncordon b1", TAINT)
    assert [entry["time"] for entry in evictions(result)] == ["2026-01-01T01:02:00Z"]


def test_a_budget_slows_it_without_making_a_loop(what_if):
    objects = [*running("web", "a1 " * 30), budget("web", maxUnavailable=1), *installed(policy(TAINTS))]
    result = what_if(objects, TAINT)
    assert (nodes_of(result), result["faults"]) == ({"b1": 30}, [])


def test_what_it_would_do_anyway_is_not_laid_to_the_steps(what_if):
    objects = [*named_nodes("c1"), *running("web", "a1 a1 a1"), *running("db", "b1"), *installed(policy(DUPLICATES))]
    result = what_if(objects, "delete pod db-0")
    assert [entry["anyway"] for entry in evictions(result)] == [True, True]
    assert {each["workload"] for each in result["moved"] + result["availability"]} == {"ReplicaSet/db"}


LOOPING = [*running("web", "a1", affinity=preferring(HOSTNAME, "b1")), *installed(PREFERRED)]


def test_a_loop_is_reported_and_does_not_hang_the_clock(what_if):
    result = what_if([*LOOPING, *running("filler", "b1", cpu="4")], "label node a1 unrelated=yes", "wait 8760h")
    assert [(fault["workload"], fault["kind"], fault["status"]) for fault in result["faults"]] == [
        ("ReplicaSet/web", "loop", "already there")
    ]


def test_a_step_can_end_a_loop(what_if):
    result = what_if([*LOOPING, *running("filler", "b1", cpu="4")], "wait 2h", "delete replicaset filler")
    assert nodes_of(result) == {"b1": 1}
    assert not [fault for fault in result["faults"] if fault["status"] != "cured"]


@pytest.mark.parametrize(
    ("mount", "volume", "key"),
    [
        ({"mountPath": "/policy-dir/"}, {"configMap": {"name": "rules"}}, "policy.yaml"),
        ({"mountPath": "/policy-dir/policy.yaml", "subPath": "mine"}, {"configMap": {"name": "rules"}}, "mine"),
        ({"mountPath": "/policy-dir"}, {"projected": {"sources": [{"configMap": {"name": "rules"}}]}}, "policy.yaml"),
        (
            {"mountPath": "/policy-dir"},
            {"configMap": {"name": "rules", "items": [{"key": "prod", "path": "policy.yaml"}]}},
            "prod",
        ),
    ],
)
def test_the_policy_is_found_through_its_mount(mount, volume, key):
    owner = installed({}, schedule=None)[1]
    spec = owner["spec"]["template"]["spec"]
    spec["containers"][0]["volumeMounts"], spec["volumes"] = [{"name": "v"} | mount], [{"name": "v"} | volume]
    assert command_of(owner).policy_files == [PolicyFile("rules", key)]


def test_the_policy_may_be_in_a_rendered_chart(what_if):
    chart = yaml.safe_dump_all(reversed(installed(policy(DUPLICATES))))
    assert what_if(FOUR_ON_A1, "deschedule --policy POLICY", document=chart)["steps"][0]["evicted"] == {WEB: 2}


def test_its_cron_job_is_not_said_to_have_no_schedule(what_if):
    result = what_if(FOUR_ON_A1, "apply -f POLICY", document=yaml.safe_dump_all(installed(policy(DUPLICATES))))
    assert len(evictions(result)) == 2
    assert "keeps no schedule" not in warnings_of(result)


def test_an_eviction_that_would_happen_anyway_is_shown_if_its_replacement_is(podplan_cli, tmp_path):
    objects = [*named_nodes("a1 b1"), *running("web", "a1 a1 a1 a1 a1 a1"), *installed(policy(DUPLICATES))]
    result = podplan_cli("what-if", *written(tmp_path, objects, ()), "delete pod web-0")
    assert "by the descheduler" in result.stdout
