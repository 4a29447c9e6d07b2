"""Whatever is wrong with a dump or a manifest, each command gives an answer or names the line."""

import json
import shlex

import pytest

from tests.hardening.mutants import COMMANDS, SOUND, answer, examine, manifests, objects


def changed(kind, path, value, items=None):
    items = items or objects()
    holder = next(obj for obj in items if obj["kind"] == kind)
    *parents, last = [int(key) if key.isdecimal() else key for key in path.split(".")]
    for key in parents:
        holder = holder[key]
    holder[last] = value
    return json.dumps(items, indent=1)


def assert_answers(options, text):
    """Assert what follows from the dump: only `large` cannot run, since no node or pool has the label size=4."""
    placed = answer(["place", "-o", "json"], options, text).json()
    assert [pod["name"] for pod in placed["pods"] if pod["state"] == "Pending"] == ["large"]
    assert "nodeSelector needs size=4, but the node has size=2" in answer(["why"], options, text).stdout
    # db-0 can mount its volume on n2. A failed node never confirms that its pod queue-0 has ended.
    drained, failed, restarted = (answer([*step, "-o", "json"], options, text).json() for step in COMMANDS[2:5])
    assert [pod["node"] for pod in drained["pods"] if pod["name"] == "db-0"] == ["n2"]
    assert {pod["state"] for pod in failed["pods"] if pod["name"] == "queue-0"} == {"Terminating"}
    assert [pod["state"] for pod in restarted["pods"] if pod["name"] == "db-0"] == ["Running"]


@pytest.mark.parametrize("applied", [False, True])
def test_the_unspoilt_input_is_answered(applied):
    options, text = (["-c", SOUND, "-f", "-"], json.dumps(manifests())) if applied else (["-c", SOUND], None)
    assert_answers(options, text)
    assert "Deployment/web" in answer(COMMANDS[5], options, text).stdout
    # `large` is a fault of the cluster, which a change that leaves it alone is not blamed for.
    assert answer(COMMANDS[6], options, text).exit_code == (0 if applied else 1)


@pytest.mark.parametrize("seed", range(24))
def test_a_spoilt_field(seed):
    examine(seed)


@pytest.mark.parametrize(
    ("kind", "path", "value", "cause"),
    [
        ("Pod", "spec.priority", 2**70, "spec.priority"),
        ("Deployment", "spec.replicas", -1, "spec.replicas"),
        ("Deployment", "spec.strategy.rollingUpdate.maxSurge", "9" * 5000, "maxSurge"),
        ("DaemonSet", "spec.template.metadata", [None], "spec.template.metadata"),
        ("StatefulSet", "spec.template.spec.overhead", {"cpu": "1x"}, "quantities must match"),
        ("StatefulSet", "spec.volumeClaimTemplates.0.metadata", "data", "volumeClaimTemplates[0].metadata"),
        ("Job", "spec.podFailurePolicy.rules.0.onPodConditions", [[]], "onPodConditions[0]"),
        ("CronJob", "spec.jobTemplate.spec", 1, "spec.jobTemplate.spec"),
        ("Node", "metadata.name", "--all", "cannot start with -"),
        ("Pod", "metadata.name", "deploy/web", "or contain /"),
        ("PodDisruptionBudget", "metadata.name", "a/b", "or contain /"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_no_cluster_holds_is_refused_with_its_line(kind, path, value, cause):
    run = answer(["place"], ["-c", "-"], changed(kind, path, value))
    assert run.exit_code == 2
    assert run.stderr.startswith("error: <stdin>:")
    assert cause in run.stderr


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        ("Node", "status.allocatable.memory", None),
        ("ReplicaSet", "metadata.creationTimestamp", "0001-01-01T00:00:00+14:00"),
        ("Pod", "status.conditions.0.lastTransitionTime", "9999-12-31T23:59:59Z"),
        ("Pod", "status.conditions", [None]),
        ("Pod", "status.containerStatuses", [None]),
        ("Deployment", "spec", None),
        ("Node", "status.conditions", [None]),
        ("Job", "spec.podFailurePolicy.rules", [None]),
        ("Job", "status.completedIndexes", "-1," + "9" * 5000),
        ("Job", "spec.parallelism", 2**31 - 1),
        ("NodePool", "spec.template.spec.requirements.1.values.0", "9" * 5000),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_only_odd_leaves_the_other_answers_alone(kind, path, value):
    assert_answers(["-c", "-"], changed(kind, path, value))


@pytest.mark.parametrize("form", ["text", "json", "sarif", "junit", "html"])
def test_check_prints_no_control_character(form):
    text = json.dumps(objects()).replace('"n1"', json.dumps("n\x1b\x9b\x7f\u202e")).replace('"large"', '"l\\u009b"')
    assert answer([*COMMANDS[-1], "-o", form], ["-c", "-"], text).exit_code == 1


def test_a_zone_that_no_selector_can_name_is_checked():
    text = json.dumps(objects()).replace('zone": "b"', 'zone": "--all"')
    assert answer(COMMANDS[-1], ["-c", "-"], text).exit_code == 1


def test_a_name_stays_one_word_in_the_steps_of_a_finding():
    name = "a; rm $(b) 'c'"
    text = json.dumps(objects()).replace('"n1"', json.dumps(name))
    findings = answer([*COMMANDS[-1], "-o", "json"], ["-c", "-"], text).json()["findings"]
    steps = [step for finding in findings for step in finding["steps"] if "rm" in step]
    assert steps
    assert all(name in shlex.split(step) for step in steps)


@pytest.mark.parametrize(
    ("kind", "path", "value"),
    [
        ("Secret", "data.key", "hunter2!"),
        ("Secret", "data", "hunter2"),
        ("Secret", "stringData.password", ["hunter2"]),
        ("Deployment", "spec.template.spec.containers.0.env", ["PASSWORD=hunter2"]),
        ("Deployment", "spec.template.spec.containers.0.env.0.value", {"hunter2": "hunter2"}),
        ("Deployment", "spec.template.spec.containers.0.env.0.valueFrom", {"fieldRef": {"fieldPath": "spec.nodeName"}}),
        ("Job", "spec.template.spec.containers.0.env", [{"name": "PASSWORD", "value": "hunter2"}]),
    ],
)
def test_an_error_repeats_no_secret(kind, path, value):
    answer(["place"], ["-c", SOUND, "-f", "-"], changed(kind, path, value, manifests()))
