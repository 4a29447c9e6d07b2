import json

import pytest

from podplan.intake.redaction import redact
from tests.live.objects import node, pod, stored


def with_environment(*variables, **metadata):
    made = pod("p")
    made["spec"]["containers"][0]["env"] = list(variables)
    made["metadata"] |= metadata
    return made


def test_digests_differ_by_salt_and_by_variable_and_are_left_as_they_are():
    made = with_environment({"name": "A", "value": "x"}, {"name": "B", "value": "x"}, annotations={"a/b": "x"})
    one, other = redact(made, "one"), redact(made, "other")
    assert len({entry["value"] for form in (one, other) for entry in form["spec"]["containers"][0]["env"]}) == 4
    assert redact(one, "one") == one


def test_labels_that_are_named_like_hidden_fields_stay():
    labels = {"env": "prod", "command": "x", "args": "y", "annotations": "z"}
    assert redact(pod("p", labels=labels), "salt")["metadata"]["labels"] == labels


def test_a_containers_last_words_and_an_unreadable_note_go():
    made = with_environment(annotations={"kubectl.kubernetes.io/last-applied-configuration": "{PLANTED"})
    made["status"] = {"containerStatuses": [{"lastState": {"terminated": {"message": "PLANTED", "exitCode": 1}}}]}
    assert "PLANTED" not in json.dumps(redact(made, "salt"))


@pytest.mark.parametrize(
    "faulty",
    [
        with_environment({"name": "PORT", "value": 80}),
        with_environment({"name": "A=B"}),
        with_environment({"name": "A", "vaule": "x"}),
        with_environment(annotations={"example.com/port": 80}),
        with_environment(annotations={"two words": "x"}),
    ],
)
def test_a_faulty_manifest_is_still_refused_on_a_snapshot(podplan_cli, server, tmp_path, faulty):
    def deployment(made):
        metadata = made["metadata"] | {"labels": {"app": "web"}}
        spec = {"selector": {"matchLabels": {"app": "web"}}, "template": {"metadata": metadata, "spec": made["spec"]}}
        return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}

    server.items.update(nodes=[stored(node("n"))], deployments=[stored(deployment(pod("p")))])
    podplan_cli("snapshot", "--live", tmp_path / "snapshot.json")
    sound, refused = (
        podplan_cli("place", "-c", tmp_path / "snapshot.json", "-f", "-", stdin=json.dumps(deployment(made)))
        for made in (with_environment({"name": "A", "value": "x"}), faulty)
    )
    assert (sound.exit_code, refused.exit_code) == (0, 2)


@pytest.mark.parametrize("flags", [None, (), ("--anonymize",)])
def test_a_pool_grows_to_the_maximum_in_the_autoscalers_arguments(podplan_cli, server, flags):
    autoscaler = pod("scaler", cpu="0", nodeName="first")
    autoscaler["spec"]["containers"][0] |= {
        "image": "registry.example/cluster-autoscaler:v1.33.0",
        "args": ["--nodes=1:3:eks-general-4ac9", "--token=PLANTED"],
    }
    first = node("first", cpu="1", **{"eks.amazonaws.com/nodegroup": "general"})
    server.items.update(nodes=[stored(first)], pods=list(map(stored, [autoscaler, *map(pod, "abcde")])))
    snapshot = None if flags is None else podplan_cli("snapshot", "--live", *flags).stdout
    source = ("-c", "-") if snapshot else ("--live",)
    assert len(podplan_cli("what-if", *source, "wait 1h", "-o", "json", stdin=snapshot).json()["nodes"]) == 3
    assert "PLANTED" not in (snapshot or "")
