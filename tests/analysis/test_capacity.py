import json
import random
from collections import Counter
from pathlib import Path

import pytest

from podplan import Cluster, InputError, Plugin
from podplan.model.scheduler_messages import without_preemption_part
from tests.analysis.pending_cases import commands
from tests.manifests import (
    HOSTNAME,
    ZONE,
    apart,
    beside,
    claim,
    claim_templates,
    listing,
    node,
    pod,
    pod_spec,
    priority_class,
    quota,
    spread,
    storage_class,
    volume,
    workload,
)
from tests.reference.control_plane import read_objects

CLAIMS = [
    (case, *claim.split())
    for case in sorted((Path(__file__).parents[1] / "cases" / "checks").glob("*.yaml"))
    for claim in commands(case, "fits")
]


def two_nodes():
    return Cluster(listing(node("a"), node("b")))


def added(found):
    return [(addition.count, addition.like) for addition in found.add]


@pytest.mark.parametrize(("case", "name", "fits"), CLAIMS, ids=[claim[0].stem for claim in CLAIMS])
def test_known_answers(case, name, fits):
    objects = read_objects(case)
    cluster = Cluster(listing(*(obj for obj in objects if obj["kind"] == "Node")))
    assert cluster.apply(*(obj for obj in objects if obj["kind"] != "Node")).capacity(name).fits == int(fits)


@pytest.mark.parametrize(("kind", "replicas"), [("Deployment", 0), ("Deployment", 9), ("StatefulSet", 1)])
def test_the_count_does_not_depend_on_the_replicas_asked_for(kind, replicas):
    found = two_nodes().apply(workload("web", replicas, kind, cpu="1500m")).capacity("web")
    assert (found.fits, found.nodes, found.running) == (4, {"a": 2, "b": 2}, min(replicas, 4))
    assert "1500m cpu" in found.limit


def test_a_pod_and_a_job_are_copied():
    template = {"spec": pod_spec("1", restartPolicy="Never")}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": template}}
    cluster = two_nodes().apply(pod("single", cpu="1"), job)
    assert (cluster.capacity("single").fits, cluster.capacity("job/once").fits) == (7, 7)
    assert len(cluster.pods()) == 2


def test_a_daemon_set_has_one_a_node():
    found = two_nodes().apply(workload("agent", None, "DaemonSet")).capacity("agent", replicas=3)
    assert (found.fits, found.add) == (2, None)


def test_a_quota_is_a_limit_that_nodes_do_not_lift():
    found = two_nodes().apply(quota("few", {"pods": "5"}), workload("web")).capacity("web", replicas=6)
    assert (found.fits, found.add) == (5, None)
    assert "exceeded quota: few" in found.limit


def test_nothing_is_preempted_not_even_by_the_manifests(podplan_cli, tmp_path):
    (tmp_path / "dump.json").write_text(json.dumps(listing(node("a"), pod("low", cpu="2", nodeName="a"))))
    manifests = listing(priority_class("high", 1000), workload("web", 4, cpu="1", priorityClassName="high"))
    asked = "capacity", "-c", tmp_path / "dump.json", "-f", "-", "-o", "json"
    run = podplan_cli(*asked, stdin=json.dumps(manifests))
    assert (run.exit_code, run.json()["workloads"][0]["fits"]) == (0, 2)
    assert podplan_cli(*asked, "--replicas", 3, stdin=json.dumps(manifests)).exit_code == 1


@pytest.mark.parametrize(("replicas", "nodes"), [(10, []), (11, [(1, "small")]), (35, [(3, "large"), (1, "small")])])
def test_the_fewest_nodes_and_then_the_smallest(replicas, nodes):
    cluster = Cluster(listing(node("small", "2"), node("large", "8"))).apply(workload("web", cpu="1"))
    assert added(cluster.capacity("web", replicas=replicas)) == nodes


def test_a_new_node_gives_its_daemons_their_share():
    cluster = two_nodes().apply(workload("agent", None, "DaemonSet", cpu="2"), workload("web", cpu="1"))
    assert added(cluster.capacity("web", replicas=10)) == [(3, "a")]


def test_one_replica_a_node_needs_a_node_for_each():
    cluster = two_nodes().apply(workload("web", affinity=apart("web")))
    assert added(cluster.capacity("web", replicas=30)) == [(28, "a")]


def test_a_spread_needs_nodes_in_every_zone():
    cluster = Cluster(listing(*(node(zone, labels={ZONE: zone}) for zone in "abc")))
    cluster.apply(workload("web", cpu="1", topologySpreadConstraints=[spread("web")]))
    assert sorted(added(cluster.capacity("web", replicas=120))) == [(9, "a"), (9, "b"), (9, "c")]


def test_the_count_says_when_it_stopped_short(monkeypatch):
    monkeypatch.setattr("podplan.analysis.replicas.MAX_COUNTED", 20)
    found = two_nodes().apply(workload("web")).capacity("web")
    assert (found.fits, found.exact) == (20, False)


def test_there_must_be_something_to_count(podplan_cli):
    run = podplan_cli("capacity", "-c", "-", stdin="apiVersion: v1\nkind: Node\nmetadata: {name: a}\n")
    assert (run.exit_code, "no workload to count" in run.stderr) == (2, True)
    with pytest.raises(InputError, match="replicas must be"):
        two_nodes().apply(workload("web")).capacity("web", replicas=0)


class TwoOnANode(Plugin):
    def filter(self, pod, node):
        if sum(other.labels.get("app") == "web" for other in node.pods) >= 2 or pod.name.endswith("-7"):
            return "two are enough"
        return None


def random_case(draw):
    """Return a cluster with the workload `web`, limited in random ways, and that workload's kind."""
    nodes = [
        node(f"{zone}{number}", str(draw.randint(2, 6)), labels={ZONE: zone}, pods=str(draw.randint(4, 12)))
        for zone in "abc"
        for number in range(draw.randint(1, 2))
    ]
    kind = draw.choice(["Deployment", "Deployment", "ReplicaSet", "StatefulSet"])
    spec, settings = {"cpu": draw.choice(["300m", "700m", "1"])}, {}
    others = [workload("other", draw.randint(1, 4), cpu="900m", affinity=draw.choice([{}, apart("web")]))]
    if draw.random() < 0.4:
        spec["topologySpreadConstraints"] = [spread("web", draw.choice([ZONE, HOSTNAME]), maxSkew=draw.randint(1, 2))]
    if draw.random() < 0.2:
        spec["affinity"] = apart("web", draw.choice([ZONE, HOSTNAME]))
    if draw.random() < 0.2:
        others.append(quota("few", {"pods": str(draw.randint(6, 14))}))
    if draw.random() < 0.3:  # it waits until a replica lands on its node, and then takes room there
        others.append(pod("follower", cpu="1", on=nodes[-1]["metadata"]["name"], affinity=beside("web")))
    if draw.random() < 0.3:
        others += [storage_class("fast"), *(volume(f"v{n}", "fast", draw.choice("abc")) for n in range(7))]
        if kind == "StatefulSet":
            settings = claim_templates()
        else:
            template = {"spec": claim("data", "fast")["spec"]}
            spec["volumes"] = [{"name": "data", "ephemeral": {"volumeClaimTemplate": template}}]
    plugins = [TwoOnANode] if draw.random() < 0.15 else []
    version = draw.choice(["1.34", "1.35"])
    cluster = Cluster(listing(*nodes), seed=draw.randrange(100), plugins=plugins, kube_version=version)
    return cluster.apply(*others).apply(workload("web", draw.randint(0, 2), kind, settings, **spec)), kind


@pytest.mark.parametrize("seed", range(60))
def test_the_count_is_what_scaling_up_gives(seed):
    cluster, kind = random_case(random.Random(seed))
    found = cluster.capacity("web")
    replicas = len(cluster.pods("web"))
    while len(cluster.pods("web", state="Running")) == replicas:
        replicas += 1
        assert cluster.scale(f"{kind}/web", replicas).ok
    assert found.fits == len(cluster.pods("web", state="Running"))
    assert found.nodes == Counter(pod.node for pod in cluster.pods("web", state="Running"))
    if pending := cluster.pods("web", state="Pending"):
        assert without_preemption_part(found.message) == without_preemption_part(pending[0].message)
    else:
        assert found.limit.endswith(cluster.refused()[0].message.partition(" is forbidden: ")[2])


def test_replicas_that_share_a_disk_count_only_on_its_node():
    cluster = two_nodes().apply(storage_class("disk", "ebs.csi.aws.com"), claim("data", "disk"))
    found = cluster.apply(workload("web", cpu="1", claim="data")).capacity("web", replicas=6)
    assert (found.fits, len(found.nodes), found.add) == (4, 1, None)
    assert "Multi-Attach" in found.limit
