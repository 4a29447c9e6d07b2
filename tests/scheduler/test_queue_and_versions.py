"""What single recorded decisions cannot show: order, gates, nomination, and the versions that rest on the source."""

import random

import pytest

from podplan import Cluster, InputError
from podplan.scheduler.queue import SchedulingQueue
from tests.controllers.story import Story
from tests.manifests import claim, listing, manifest, node, pod, priority_class, storage_class, workload


def where(cluster):
    return {found.name: found.node for found in cluster.pods()}


def test_the_earlier_of_two_equal_pods_takes_the_last_room():
    cluster = Cluster(node("n", cpu="1")).apply(pod("z-first", cpu="1"), pod("a-second", cpu="1"))
    assert where(cluster) == {"z-first": "n", "a-second": None}


def test_higher_priority_goes_first_even_if_it_never_preempts():
    cluster = Cluster(node("n", cpu="1"), priority_class("patient", 10, preemptionPolicy="Never"))
    cluster.apply(pod("low", cpu="1"), pod("high", cpu="1", priorityClassName="patient"))
    assert where(cluster) == {"low": None, "high": "n"}


def test_a_waiting_pod_is_retried_when_the_pod_it_needs_arrives():
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "db"}}}
    near = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    placed = where(Cluster().apply(pod("client", affinity=near), pod("db", {"app": "db"})))
    assert placed["client"] == placed["db"] is not None


def test_a_message_is_true_of_the_settled_cluster():
    cluster = Cluster(node("n", cpu="1", pods="1")).apply(pod("big", cpu="2"), pod("small"))
    [waiting] = cluster.pods(state="Pending")
    assert waiting.message.startswith("0/1 nodes are available: 1 Insufficient cpu, 1 Too many pods.")


def test_a_gated_pod_waits_until_its_gates_are_removed():
    cluster = Cluster(node("n")).apply(pod("held", schedulingGates=[{"name": "example.com/quota"}]))
    assert [(p.node, p.message) for p in cluster.pods()] == [
        (None, "Scheduling is blocked due to non-empty scheduling gates")
    ]
    assert where(cluster.apply(pod("held"))) == {"held": "n"}


def test_each_replica_preempts_only_what_it_needs():
    cluster = Cluster(node("a", cpu="2"), node("b", cpu="2"), priority_class("high", 10))
    cluster.apply(workload("filler", 4, cpu="1")).apply(workload("urgent", 3, cpu="1", priorityClassName="high"))
    assert len(cluster.pods("urgent", state="Running")) == 3
    assert len(cluster.pods("filler", state="Running")) == 1
    assert len(cluster.pods("filler", state="Pending")) == 3


def test_another_schedulers_pod_waits_with_a_warning():
    cluster = Cluster().apply(pod("batch", schedulerName="yunikorn"))
    assert where(cluster) == {"batch": None}
    assert any("yunikorn" in warning for warning in cluster.warnings)


def test_the_largest_quantities_do_not_overflow():
    most = str(2**63 - 1)
    cluster = Cluster(node("vast", cpu=most, memory=most), node("small"))
    assert where(cluster.apply(pod("a", cpu=most), pod("b", cpu=most))) == {"a": "vast", "b": None}


@pytest.mark.parametrize(("version", "balance"), [("1.35", 87), ("1.36", 68)])
def test_balance_scores_the_change_from_1_36(version, balance):
    # With the pod, shares of 1/4 and 0 give 87. Without it 100, so 1.36 gives 50 + (50 + 87 - 100) / 2.
    cluster = Cluster(node("a"), node("b"), kube_version=version).apply(pod("p", cpu="1"))
    scores = {verdict.scores["NodeResourcesBalancedAllocation"] for verdict in cluster.why("p")[0].nodes}
    assert scores == {balance}


def test_a_newer_version_warns_and_an_older_is_refused():
    assert Cluster(kube_version="1.40").warnings == ["podplan does not know Kubernetes 1.40, and acts as 1.37"]
    with pytest.raises(InputError, match=r"1\.31 to 1\.37"):
        Cluster(kube_version="1.29")


def test_the_version_comes_from_the_dumps_newest_kubelet():
    nodes = [node(name, taints=[{"key": "k", "value": "v", "effect": "NoSchedule"}]) for name in "ab"]
    for each, version in zip(nodes, ["v1.32.9-gke.1", "v1.33.5-eks-113cf36"], strict=True):
        each["status"]["nodeInfo"] = {"kubeletVersion": version}
    [waiting] = Cluster(*nodes).apply(pod("p")).pods()
    assert "2 node(s) had untolerated taint {k: v}" in waiting.message


@pytest.mark.parametrize("whole", [10**9 + 37, 9 * 10**13 + 37, 4 * 10**15 + 37])
def test_a_percentage_one_byte_short_is_rounded_down(whole):
    """kube-scheduler divides integers. Floats would round up on the largest of these nodes."""
    least_for_73 = -(-73 * whole // 100)
    nodes = [node("a", memory=str(whole)), node("b", memory=str(whole))]
    for free, percent in ((least_for_73, 73), (least_for_73 - 1, 72)):
        probe = pod("probe", cpu="3")
        probe["spec"]["containers"][0]["resources"]["requests"]["memory"] = str(whole - free)
        (found,) = Cluster(listing(*nodes, probe)).why("probe", fixes=False)
        assert found.nodes[0].scores["NodeResourcesFit"] == (25 + percent) // 2


def test_the_heaviest_weight_does_not_overflow():
    weight = 2**31 - 1
    configuration = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"plugins": {"score": {"enabled": [{"name": "TaintToleration", "weight": weight}]}}}],
    }
    shunned = node("a", cpu="64", taints=[{"key": "k", "effect": "PreferNoSchedule"}])
    cluster = Cluster(listing(configuration, shunned, node("b"), pod("probe")))
    (found,) = cluster.why("probe", fixes=False)
    assert {each.name: each.scores.get("TaintToleration", 0) for each in found.nodes} == {"a": 0, "b": 100 * weight}
    assert where(cluster) == {"probe": "b"}


def test_pods_that_differ_only_in_requests_count_together_and_fit_apart():
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "db"}}}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    sizes = {"huge": "9", "large": "3", "small": "1", "tiny": "100m"}
    cluster = Cluster(node("a", cpu="2"), node("b", cpu="4"))
    cluster.apply(*(pod(name, {"app": "db"}, cpu=cpu, affinity=apart) for name, cpu in sizes.items()))
    assert where(cluster) == {"huge": None, "large": "b", "small": "a", "tiny": None}


@pytest.mark.parametrize("seed", range(20))
def test_the_queue_gives_the_best_first_pod_of_the_groups_that_are_not_unschedulable(seed):
    dice, queue = random.Random(seed), SchedulingQueue()
    ranks, groups, unschedulable = {}, {}, set()
    for moment in range(300):
        name, move = f"pod-{dice.randrange(12)}", dice.choice(["put", "put", "remove", "park", "wake", "fork"])
        if move == "put":
            group, priority = dice.randrange(4), dice.choice([-(2**31), 0, 2**31 - 1])
            queue.add(name, group, priority)
            ranks.setdefault(name, (-priority, moment))
            if groups.get(name) != group:
                left = groups.pop(name, None)
                unschedulable -= {left} - set(groups.values())
                groups[name] = group
                unschedulable.discard(group)  # a new pod gets an attempt
        elif move == "remove" and name in groups:
            queue.remove(name)
            del ranks[name], groups[name]
            unschedulable &= set(groups.values())
        elif move == "park" and name in groups:
            queue.mark_unschedulable(name, moment)
            unschedulable.add(groups[name])
        elif move == "wake":
            queue.retry_unschedulable()
            unschedulable.clear()
        elif move == "fork":
            queue = queue.fork()
        firsts = {group: name for name, group in reversed(groups.items()) if group not in unschedulable}
        queued = queue.peek()
        assert (queued and queued.key) == min(firsts.values(), key=ranks.get, default=None)


@pytest.mark.parametrize(("version", "score"), [("1.35", 0), ("1.36", 48), ("1.37", 24)])
def test_image_volumes_count_in_image_locality(version, score):
    # Half the nodes have the 1000 MiB, so the sum is 500. It is scaled from 23 to 1000, or from 1.37 to 2000.
    cached = node("cached")
    cached["status"]["images"] = [{"names": ["model:1"], "sizeBytes": 1000 * 2**20}]
    serving = pod("p", volumes=[{"name": "model", "image": {"reference": "model:1"}}])
    [found] = Cluster(cached, node("bare"), kube_version=version).apply(serving).why("p")
    assert {verdict.name: verdict.scores["ImageLocality"] for verdict in found.nodes} == {"cached": score, "bare": 0}


@pytest.mark.parametrize(
    ("version", "feasible"), [("1.35", ["declares", "lacks", "old", "by-hand"]), ("1.36", ["declares", "by-hand"])]
)
def test_a_node_must_declare_the_features_that_a_pod_needs(version, feasible):
    statuses = {
        "declares": {"declaredFeatures": ["RestartAllContainersOnContainerExits"]},
        "lacks": {"declaredFeatures": ["ExtendWebSocketsToKubelet"]},
        "old": {"nodeInfo": {"kubeletVersion": "v1.34.1"}},
        "by-hand": {},
    }
    machines = [node(name) | {"status": node(name)["status"] | status} for name, status in statuses.items()]
    rule = {"action": "RestartAllContainers", "exitCodes": {"operator": "In", "values": [88]}}
    restarting = pod("p")
    restarting["spec"]["containers"][0] |= {"restartPolicy": "Never", "restartPolicyRules": [rule]}
    [found] = Cluster(*machines, kube_version=version).apply(restarting).why("p")
    assert {verdict.name for verdict in found.nodes if verdict.feasible} == set(feasible)


@pytest.mark.parametrize(("version", "says_so"), [("1.36", False), ("1.37", True)])
def test_from_1_37_a_pods_message_says_what_it_preempts(version, says_so):
    story = Story([node("n"), priority_class("high", 9)], pod("low", cpu="3"), version=version, use_grace_periods=True)
    story.apply(pod("high", cpu="3", priorityClassName="high"))
    ending = "preemption: found a potential placement for pod on node n, preempting 1 victims"
    assert any(event.message.endswith(ending) for event in story.plane.events) is says_so


@pytest.mark.parametrize(("version", "feasible"), [("1.36", {"with", "without"}), ("1.37", {"with"})])
def test_a_driver_can_keep_pods_off_the_nodes_that_lack_it(version, feasible):
    name, group = "disks.example.com", "storage.k8s.io/v1"
    driver = manifest(group, "CSIDriver", name, spec={"preventPodSchedulingIfMissing": True})
    installed = manifest(group, "CSINode", "with", spec={"drivers": [{"name": name, "nodeID": "with"}]})
    dump = [node("with"), node("without"), driver, installed, storage_class("fast", name), claim("data", "fast")]
    cluster = Cluster(*dump, kube_version=version).apply(pod("p", claim="data", schedulingGates=[{"name": "wait"}]))
    assert {verdict.name for verdict in cluster.why("p")[0].nodes if verdict.feasible} == feasible
