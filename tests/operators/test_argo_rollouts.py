"""Argo Rollouts' strategies. Each pod fills a node, so the spare nodes that a rollout needs show its peak."""

import pytest
import yaml

from podplan.model.pods import Pod
from tests.manifests import nodes, workload
from tests.operators.resources import active, as_real_dump
from tests.production.dumps import play

ROUTED = {"trafficRouting": {"nginx": {}}, "steps": [{"setWeight": 25}, {"pause": {}}, {"setWeight": 50}]}


def rollout(strategy, image, cpu="3"):
    document = workload("api", 4, settings={"strategy": strategy}, cpu=cpu, image=image)
    return document | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


def images(plane):
    return [pod.spec.containers[0].image for pod in active(plane) if pod.node]


@pytest.mark.parametrize(
    ("strategy", "spare"),
    [
        ({"canary": {"maxSurge": 1, "maxUnavailable": 0}}, 1),
        ({"canary": {"maxSurge": 1, "maxUnavailable": 0, "steps": [{"setWeight": 10}]}}, 1),
        ({"canary": ROUTED}, 4),
        ({"canary": ROUTED | {"dynamicStableScale": True}}, 2),
        ({"canary": ROUTED | {"steps": [{"setCanaryScale": {"replicas": 5}}]}}, 5),
        ({"blueGreen": {"previewReplicaCount": 1}}, 4),
    ],
)
def test_a_rollout_needs_just_so_many_spare_nodes(strategy, spare):
    versions = rollout(strategy, "api:1"), rollout(strategy, "api:2")
    assert images(play(nodes(4 + spare), *versions)) == ["api:2"] * 4
    assert "api:1" in images(play(nodes(4 + spare - 1), *versions))


def test_a_canary_with_no_surge_never_has_a_fifth_pod():
    strategy = {"canary": {"maxSurge": 0, "steps": [{"setWeight": 50}]}}
    plane = play(nodes(4), rollout(strategy, "api:1"), rollout(strategy, "api:2"))
    count = peak = 0
    for event in plane.log:
        count += sum(sign for pod, sign in ((event.old, -1), (event.new, 1)) if isinstance(pod, Pod) and pod.active)
        peak = max(peak, count)
    assert (images(plane), peak) == (["api:2"] * 4, 4)


def test_anti_affinity_keeps_new_pods_off_the_stable_ones_nodes():
    strategy = {"blueGreen": {"antiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}}}
    assert images(play(nodes(1), *(rollout(strategy, image, "100m") for image in ("api:1", "api:2")))) == ["api:1"] * 4


def test_a_stuck_rollout_goes_on_with_a_template_that_fits():
    strategy = {"blueGreen": {}}
    versions = rollout(strategy, "api:1"), rollout(strategy, "api:2"), rollout(strategy, "api:3", "1")
    assert images(play(nodes(4), *versions)) == ["api:3"] * 4


def test_check_finds_a_stuck_rollout(podplan_cli, tmp_path):
    strategy, dump, change = {"blueGreen": {}}, tmp_path / "dump.yaml", tmp_path / "change.yaml"
    dump.write_text(yaml.safe_dump_all(as_real_dump(play(nodes(5), rollout(strategy, "api:1")))))
    change.write_text(yaml.safe_dump(rollout(strategy, "api:2")))
    result = podplan_cli("check", "-c", str(dump), "-f", str(change), "--rules", "rollout-stuck", "-o", "json")
    assert "its rollout stops with 1 of 4 pods updated" in result.json()["findings"][0]["message"]
